"""One reader per usage corpus, from its file format to the usages table.

The reader of a corpus with two official splits takes the scheme, "random" or "typebased".
"""

import csv
import html
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ..text.grammar import lemmatize
from ..text.locate import join_spans, locate
from ..text.words import Span
from .downloads import fetch_corpus_file, guard_corpus_file
from .tables import LABELS, SPLITS
from .targets import strip_bold, strip_brackets

STARTER_DIRECTORY = Path(__file__).with_name("starter")

# The split, file name suffix and encoding of each VUA file.
_VUA_FILES = (("train", "train", "latin-1"), ("dev", "val", "latin-1"), ("test", "test", "utf-8"))
_VUA_UNANNOTATED_TEXT_ID = "b1g-fragment02"
_VUA_UNANNOTATED_SENTENCE_IDS = [str(sentence_id) for sentence_id in range(766, 1485)]


def _make_row(text: str, expression: str, spans: list[Span], label_id: int, **columns: str) -> dict[str, object]:
    """Return one row of the usages table, or raise ValueError if `spans` is empty or outside `text`."""
    if not spans or not all(0 <= start < end <= len(text) for start, end in spans):
        raise ValueError(f"{expression!r} has no valid span in {text!r}")
    return {"text": text, "expression": expression, "spans": spans, "label": LABELS[label_id], **columns}


def _read_lines(path: Path) -> list[str]:
    """Return the non-empty lines. `splitlines` would also split at U+0085, which occurs inside these texts."""
    return [line for line in path.read_text(encoding="utf-8").split("\n") if line]


def _find_token_spans(text: str) -> list[Span]:
    """Return the character range of each space-separated token."""
    return [token.span() for token in re.finditer(r"[^ ]+", text)]


def read_starter_usages(file_name: str) -> pd.DataFrame:
    """Read a bundled TSV file with the columns expression, label and text with a bracketed target."""
    rows = []
    for line in _read_lines(STARTER_DIRECTORY / file_name)[1:]:
        expression, label, marked_text = line.split("\t")
        text, spans = strip_brackets(marked_text)
        rows.append(_make_row(text, expression, spans, LABELS.index(label)))
    return pd.DataFrame(rows)


def read_magpie(scheme: str) -> pd.DataFrame:
    """Read the MAGPIE records on which all annotators agreed, each with the idiom's sentence only."""
    split_names = {"training": "train", "development": "dev", "test": "test"}
    label_ids = {"l": 0, "i": 1}
    rows = []
    with guard_corpus_file(f"magpie/MAGPIE_filtered_split_{scheme}.jsonl") as path:
        for record in map(json.loads, _read_lines(path)):
            if record["confidence"] != 1:
                continue
            text = record["context"][2]
            spans = join_spans(text, [(start, end) for start, end in record["offsets"]])
            split = split_names[record["split"]]
            rows.append(_make_row(text, record["idiom"], spans, label_ids[record["label"]], split=split))
    return pd.DataFrame(rows)


def read_semeval5b(scheme: str) -> pd.DataFrame:
    """Read SemEval-2013 task 5b without the rows labelled `both`."""
    subtask = {"random": "lexsample", "typebased": "allwords"}[scheme]
    label_ids = {"literally": 0, "figuratively": 1}
    rows = []
    for split in SPLITS:
        with guard_corpus_file(f"semeval5b/subtask5b_en_{subtask}_{split}.txt") as path:
            for line in _read_lines(path):
                _, expression, label, marked_text = line.split("\t", 3)
                if label == "both":
                    continue
                text, spans = strip_bold(marked_text)
                rows.append(_make_row(text, expression, spans, label_ids[label], split=split))
    return pd.DataFrame(rows)


def read_vnc() -> pd.DataFrame:
    """Read VNC without the undecided rows. The file has no spans, so the closest verb and noun are located."""
    label_ids = {"L": 0, "I": 1}
    rows = []
    with guard_corpus_file("vnc/cook_dataset.tok") as path:
        for line in _read_lines(path):
            label, verb, noun, escaped_text = line.split("||", 3)
            if label == "Q":
                continue
            text = html.unescape(escaped_text)
            expression = f"{verb} {noun}"
            spans = locate(expression, text, max_gap=len(text))[0]
            rows.append(_make_row(text, expression, spans, label_ids[label]))
    return pd.DataFrame(rows)


def _iterate_vua_files(file_prefix: str) -> Iterator[tuple[str, str, str]]:
    """Yield the split, file name and encoding of each VUA file."""
    fetch_corpus_file("vua18/2541.xml")  # the licence requires this header with every copy
    for split, suffix, encoding in _VUA_FILES:
        yield split, f"{file_prefix}_{suffix}.csv", encoding


def read_vua18() -> pd.DataFrame:
    """Read VUA-18 with one row per token, including the unannotated sentences."""
    rows = []
    for split, file_name, encoding in _iterate_vua_files("vua18/VUA_seq_formatted"):
        with guard_corpus_file(file_name) as path, path.open(encoding=encoding, newline="") as file:
            for record in csv.DictReader(file):
                text = record["sentence"]
                label_ids = json.loads(record["label_seq"])
                pos_tags = re.findall(r"\w+", record["pos_seq"])
                columns = {"genre": record["genre"], "text_id": record["txt_id"], "sentence_id": record["sen_ix"]}
                for span, label_id, pos_tag in zip(_find_token_spans(text), label_ids, pos_tags, strict=True):
                    lemma = lemmatize(text[slice(*span)])
                    rows.append(_make_row(text, lemma, [span], label_id, split=split, pos=pos_tag, **columns))
    return pd.DataFrame(rows)


def _find_verb_span(text: str, first_token_index: int, occurrence_index: int) -> Span:
    """Return the span of one occurrence of the word form at `first_token_index`, or of its last occurrence."""
    token_spans = _find_token_spans(text)[first_token_index:]
    word_form = text[slice(*token_spans[0])]
    occurrences = [span for span in token_spans if text[slice(*span)] == word_form]
    return occurrences[min(occurrence_index, len(occurrences) - 1)]


def read_vua_verb() -> pd.DataFrame:
    """Read VUA-verb, including the unannotated sentences.

    `verb_idx` is the first occurrence of the word form, so the nth row with that index is its nth occurrence.
    """
    row_counts: Counter[tuple[str, str, str]] = Counter()  # across files, because train and dev share sentences
    rows = []
    for split, file_name, encoding in _iterate_vua_files("vua_verb/VUA_formatted"):
        with guard_corpus_file(file_name) as path, path.open(encoding=encoding, newline="") as file:
            for record in csv.DictReader(file):
                text = record["sentence"]
                key = (record["text_idx"], record["sentence_idx"], record["verb_idx"])
                span = _find_verb_span(text, int(record["verb_idx"]), row_counts[key])
                row_counts[key] += 1
                columns = {"split": split, "text_id": record["text_idx"], "sentence_id": record["sentence_idx"]}
                rows.append(_make_row(text, record["verb"], [span], int(record["label"]), **columns))
    return pd.DataFrame(rows)


def find_unannotated_vua_rows(usages: pd.DataFrame) -> pd.Series:
    """Return a mask of the train and dev rows from the sentences that VUA ships as literal without annotation."""
    in_text = usages["text_id"] == _VUA_UNANNOTATED_TEXT_ID
    in_range = usages["sentence_id"].isin(_VUA_UNANNOTATED_SENTENCE_IDS)
    return in_text & in_range & (usages["split"] != "test")


def read_mohx() -> pd.DataFrame:
    """Read MOH-X, with the verb as the target."""
    rows = []
    with guard_corpus_file("mohx/MOH-X_formatted_svo_cleaned.csv") as path:
        for record in csv.DictReader(_read_lines(path)):
            text = record["sentence"].strip()
            span = _find_token_spans(text)[int(record["verb_idx"])]
            rows.append(_make_row(text, record["verb"], [span], int(record["label"])))
    return pd.DataFrame(rows)
