"""Formats that tag each token: BIO and PARSEME's .cupt. Each tagged expression becomes one row."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from .cells import parse_literal

_BIO_TAG = re.compile(r"O|[BIESLU](?:[-_]\S+)?")
_TAG_COLUMNS = ("tags", "ner_tags", "bio_tags", "labels")

type Record = dict[str, Any]
type Span = tuple[int, int]


def merge_token_spans(token_spans: list[Span], token_indices: list[int]) -> list[Span]:
    """Return the character spans of the tokens at `token_indices`, with one span for each run of neighbours."""
    spans: list[Span] = []
    previous_index = -2
    for index in sorted(set(token_indices)):
        start, end = token_spans[index]
        if index == previous_index + 1:
            start = spans.pop()[0]
        spans.append((start, end))
        previous_index = index
    return spans


def _join_tokens(tokens: list[str]) -> tuple[str, list[Span]]:
    """Concatenate tokens that include their trailing spaces, and return the text and each token's span."""
    spans = []
    offset = 0
    for token in tokens:
        spans.append((offset, offset + len(token.rstrip())))
        offset += len(token)
    return "".join(tokens).rstrip(), spans


def _decode_bio(tokens: list[str], tags: list[str], has_spacing: bool) -> Record:
    """Return a sentence's text with its annotations. An I tag after a gap continues the last B of its type."""
    text, token_spans = _join_tokens(tokens if has_spacing else [f"{token.strip()} " for token in tokens])
    groups: list[tuple[str, list[int]]] = []
    open_groups: dict[str, list[int]] = {}
    for index, tag in enumerate(tags):
        if tag == "O":
            continue
        label = tag[2:] or "B"
        indices = open_groups.get(label, [])
        continues_group = indices and (indices[-1] == index - 1 or tags[indices[0]][0] == "B")
        if tag[0] in "BSU" or not continues_group:
            indices = open_groups[label] = []
            groups.append((label, indices))
        indices.append(index)
    annotations = [{"spans": merge_token_spans(token_spans, indices), "label": label} for label, indices in groups]
    return {"text": text, "spans": annotations}


def _split_sentences(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the lines of each block between blank lines."""
    lines: list[str] = []
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], start=1):
        if line.strip():
            lines.append(line)
        elif lines:
            yield number - len(lines), lines
            lines = []


def parse_bio(text: str) -> list[tuple[int, Record]] | None:
    """Parse a file with one token on each line, its BIO or BIOES tag last, and blank lines between sentences.

    Args:
        text: Content of the file. Comments and one header line are skipped.

    Returns:
        The line number and record of each sentence, or None if `text` is in another format. A record's `spans`
        is its list of annotations.

    Raises:
        ValueError: The file is BIO, but one of its lines has no valid tag.
    """
    sentences: list[tuple[int, list[str], list[str]]] = []
    invalid_lines = []
    for first_number, lines in _split_sentences(text):
        tokens: list[str] = []
        tags = []
        for number, line in enumerate(lines, start=first_number):
            fields = line.rstrip().split("\t") if "\t" in line else line.split()
            tag = fields[-1].strip()
            if len(fields) > 1 and _BIO_TAG.fullmatch(tag):
                has_token_number = len(fields) > 2 and fields[0] == str(len(tokens) + 1)
                tokens.append(fields[1 if has_token_number else 0])
                tags.append(tag)
            elif not line.startswith("#") and (sentences or tokens or number > first_number):
                invalid_lines.append(number)
        if tokens:
            sentences.append((first_number, tokens, tags))

    all_tokens = [token for _, tokens, _ in sentences for token in tokens]
    has_outside_tag = any("O" in tags for _, _, tags in sentences)
    sentence_cell_count = sum(" " in token.strip() for token in all_tokens)
    if not has_outside_tag or 4 * (len(invalid_lines) + sentence_cell_count) > len(all_tokens):
        return None
    if invalid_lines:
        raise ValueError(f"line {invalid_lines[0]} needs a token and then a tag such as O, B-IDIOM or I-IDIOM.")
    has_spacing = 2 * sum(token.endswith(" ") for token in all_tokens) >= len(all_tokens) - 2 * len(sentences) > 0
    return [(number, _decode_bio(tokens, tags, has_spacing)) for number, tokens, tags in sentences]


def decode_tag_columns(cells: pd.DataFrame) -> list[tuple[int, Record]] | None:
    """Decode a table whose rows have a list of `tokens` and a list of BIO `tags`.

    Args:
        cells: The table, indexed by row number.

    Returns:
        Records as from `parse_bio`, with the row's other cells, or None if the table has no such columns.

    Raises:
        ValueError: A row's tags are not BIO tags, or are not as many as its tokens.
    """
    tag_column = next((name for name in _TAG_COLUMNS if name in cells), None)
    if "tokens" not in cells or tag_column is None or "spans" in cells:
        return None
    first_tags = parse_literal(cells[tag_column].iloc[0])
    if not isinstance(first_tags, list) or not all(_BIO_TAG.fullmatch(str(tag)) for tag in first_tags):
        return None
    records = []
    for number, record in zip(cells.index, cells.to_dict("records"), strict=True):
        tokens = [str(token) for token in parse_literal(record.pop("tokens"))]
        tags = [str(tag) for tag in parse_literal(record.pop(tag_column))]
        if len(tokens) != len(tags) or not all(map(_BIO_TAG.fullmatch, tags)):
            raise ValueError(f"row {number} needs one BIO tag in `{tag_column}` for each of its `tokens`.")
        if "text" in record:
            record["text_original"] = record.pop("text")
        records.append((number, _decode_bio(tokens, tags, any(token.endswith(" ") for token in tokens)) | record))
    return records


def _decode_cupt_sentence(words: list[dict[str, Any]]) -> Record:
    tokens: list[str] = []
    token_indices = defaultdict(list)
    categories = {}
    contraction_end = 0
    for word in words:
        word_id = word["id"]
        if isinstance(word_id, tuple) and word_id[1] == ".":  # an empty node
            continue
        # The line "3-4 ins" is the surface token, and the words 3 ("in") and 4 ("das") carry its tags.
        if isinstance(word_id, tuple) or word_id > contraction_end:
            has_space = (word["misc"] or {}).get("SpaceAfter") != "No"
            tokens.append(word["form"] + " " * has_space)
        if isinstance(word_id, tuple):
            contraction_end = word_id[2]
        for expression_id, category in re.findall(r"(\d+)(?::([^;]+))?", word["parseme:mwe"] or ""):
            token_indices[expression_id].append(len(tokens) - 1)
            if category:
                categories[expression_id] = category

    text, token_spans = _join_tokens(tokens)
    annotations = []
    for expression_id, indices in token_indices.items():
        category = categories.get(expression_id, "")
        label = "figurative" if category.endswith("ID") else ""  # VID, NID, AdjID and AdvID are idioms.
        annotations.append({"spans": merge_token_spans(token_spans, indices), "label": label, "category": category})
    return {"text": text, "spans": annotations}


def parse_cupt(text: str) -> list[tuple[int, Record]]:
    """Parse a PARSEME .cupt file.

    Args:
        text: Content of the file.

    Returns:
        Records as from `parse_bio`. Each annotation has its `category`, and only idioms have a label.

    Raises:
        ValueError: A sentence is malformed.
    """
    import conllu

    fields = [*conllu.parser.DEFAULT_FIELDS, "parseme:mwe"]
    if declaration := re.match(r"\s*# global\.columns = (.*)", text):
        fields = declaration[1].lower().split()
    records = []
    for number, lines in _split_sentences(text):
        try:
            for sentence in conllu.parse("\n".join(lines), fields=fields):
                records.append((number, _decode_cupt_sentence(list(sentence))))
        except (conllu.exceptions.ParseException, KeyError) as error:
            raise ValueError(f"the sentence at line {number} lacks a valid .cupt column ({error}).") from None
    return records
