"""Find idioms or metaphors in raw text, judge them, and offer equivalents."""

import os
import re
from pathlib import Path

from ..data.tables import as_senses
from ..io.files import read_text
from ..io.frames import Rows
from ..senses.encoder import SenseEncoder
from ..text.languages import normalize_language
from ..usage.classifier import UsageClassifier
from .candidates import Candidate, find_idiom_candidates, find_word_candidates, split_document
from .equivalents import find_equivalents
from .findings import Findings, build_findings
from .idiom_lists import IdiomSource, get_default_idioms, load_idioms
from .judgements import judge_candidates

MAX_TEXT_LENGTH = 50_000_000  # characters, about a hundred novels

_MAX_PATH_LENGTH = 4096
_SENTENCE_MARKER = r"\b(?:I|you|s?he|it|we|they|ich|du|er|sie|es|wir) |\w{4}[.!?:;] "  # a subject or a clause end
_FILE_NAME = re.compile(
    rf"(?:\S+|(?:[~.]*/|[a-z]:\\|\S+[/\\]).*|(?!.*(?:{_SENTENCE_MARKER}))(?:\S+ +){{1,9}}\S+)"
    r"\.(?:txt|text|md|rtf|docx?|odt|pdf|epub|html?|xml|[ct]sv|xlsx|jsonl?|conllu)",
    re.IGNORECASE,
)


def _is_file_name(text: str) -> bool:
    """Return whether `text` has the form of a document's path, or names an existing file or directory."""
    if len(text) > _MAX_PATH_LENGTH or "\0" in text:
        return False
    # Unlike the methods of `Path`, these functions accept any string.
    path = os.path.expanduser(text)  # noqa: PTH111
    is_directory = bool(re.search(r"\w[/\\]|[/\\]\w", text)) and os.path.isdir(path)  # noqa: PTH112
    return bool(_FILE_NAME.fullmatch(text)) or os.path.isfile(path) or is_directory  # noqa: PTH113


def _load_text(text: str | os.PathLike[str]) -> str:
    if isinstance(text, os.PathLike):
        path = Path(text).expanduser()
        try:
            text = read_text(path)
        except ValueError as error:
            raise ValueError(f"Cannot read {path}: {error}") from None
    elif isinstance(text, str) and _is_file_name(text):
        # Reading it would let any text that a program passes on open a local file.
        raise ValueError(f"`text` is the file name {text!r}, but a string is annotated itself. Pass Path({text!r}).")
    if not isinstance(text, str) or len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"`text` must be one string of at most {MAX_TEXT_LENGTH:,} characters, or a Path.")
    return text


def annotate(
    text: str | os.PathLike[str],
    model: UsageClassifier,
    senses: Rows | None = None,
    encoder: SenseEncoder | None = None,
    *,
    idioms: IdiomSource | None = None,
    language: str | None = None,
) -> Findings:
    """Find the listed idioms in a text and judge them. A model that was trained on words finds metaphors.

    Args:
        text: A string, or the `Path` of a text file.
        model: A trained classifier. Matches in a language that it does not know are "not judged".
        senses: A senses table. Its idioms are searched for too, and figurative findings get `equivalents` from it.
        encoder: Finds the nearest phrases of `senses` for an idiom that the table does not list.
        idioms: The only idioms to search for: a list, a table, the path of a table or of a .txt file, or the name of
            a corpus. By default the bundled idioms, those of `senses` and those that `model` was trained on.
        language: A language code or name for the entire text. By default it is detected for each sentence.

    Returns:
        A usages table with one row for each idiom and each figurative word, in text order. `start`, `end` and
        `offsets` count characters in the original text.

    Raises:
        ValueError: `text` is too long or is a file name as a string, `language` is unknown, `senses` or `idioms` is
            invalid, or `encoder` is given without `senses`.
    """
    text = _load_text(text)
    if encoder is not None and senses is None:
        raise ValueError("`encoder` looks for equivalents among `senses`. Pass those too.")
    language = None if language is None else normalize_language(language)
    sense_table = None if senses is None else as_senses(senses)
    listed_idioms = None if idioms is None else load_idioms(idioms)
    model.require_fit("annotate")

    sentences = split_document(text, language)
    vocabulary = model.vocabulary
    candidates: list[Candidate] = []
    if listed_idioms is None and vocabulary.has_words:
        candidates += find_word_candidates(sentences, vocabulary, model.languages)
    if listed_idioms is None and vocabulary.has_idioms:
        listed_idioms = get_default_idioms(vocabulary.idioms, sense_table)
    if listed_idioms:
        candidates += find_idiom_candidates(sentences, listed_idioms)
    candidates.sort(key=lambda candidate: candidate.offsets)

    judgements = [
        judgement
        for judgement in judge_candidates(candidates, model)
        if judgement.candidate.kind != "word" or judgement.prediction != "literal"
    ]
    equivalents = None if sense_table is None else find_equivalents(judgements, sense_table, encoder)
    return build_findings(text, judgements, equivalents)
