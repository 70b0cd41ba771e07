"""The Ding dictionary as a senses table. docs/data.md describes the filter and the split."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ..text.phrases import NearDuplicates, get_citation_form, get_content_lemmas, strip_notes
from ..text.words import WORD
from .downloads import guard_corpus_file, load_sources
from .splits import split_senses

RELEASE = "1.9"
PLAIN_SENSE_COUNT = 10_000  # of about 40,000: the more literal remainder does not improve dev MRR

_FILE_NAME = "ding/de-en.txt.gz"
_MAX_PLAIN_WORD_COUNT = 9
_FIGURATIVE_TAG = re.compile(r"\[(?:übtr|fig|Sprw|prov)\.\]")
_COLLOQUIAL_TAG = re.compile(r"\[(?:ugs|coll)\.\]")
_NOUN_TAG = re.compile(r"\{(?:[mfn]|pl)[,}]")
_SUBJECT_TAG = re.compile(r"\[(?!übtr|fig|ugs|coll|geh|pej|humor|slang|formal|dated|veralt|rare|selten|vulg)[a-z]")
# An English verb phrase, prepositional phrase or sentence.
_PLAIN_PHRASE = re.compile(r"\s*(?:(?:to|as|at|by|for|in|like|not|off|on|out|under|up|with|without) |[A-Z].*[.!?])")
_WORD_WITH_PLACEHOLDERS = re.compile(r"(?:(?:etwas|jemand\w*|sich) )*\S+(?: some(?:one|thing))*")


class _Phrase(NamedTuple):
    text: str
    language: str

    @property
    def is_multiword(self) -> bool:
        """Whether the phrase has several words apart from placeholders."""
        return " " in self.text and not _WORD_WITH_PLACEHOLDERS.fullmatch(self.text)


@dataclass
class _Entry:
    """One aligned sub-entry of a dictionary line."""

    line_number: int
    index_in_line: int
    german: str
    english: str

    @property
    def sense_name(self) -> str:
        return f"{self.line_number}.{self.index_in_line}"

    def has_tag(self, tag: re.Pattern[str]) -> bool:
        return bool(tag.search(self.german) or tag.search(self.english))

    def parse_phrases(self) -> list[_Phrase]:
        """Return the distinct synonyms of both sides, in citation form."""
        phrases = []
        for side, language in ((self.german, "de"), (self.english, "en")):
            for synonym in strip_notes(side).split(";"):
                text = get_citation_form(synonym)
                if WORD.search(text):
                    phrases.append(_Phrase(text, language))
        return list(dict.fromkeys(phrases))


class _Sense(NamedTuple):
    entry: _Entry
    phrases: list[_Phrase]


def _parse_entries(lines: Iterable[str], first_line_number: int) -> Iterator[_Entry]:
    """Yield the sub-entries of every `German :: English` line whose sides have equally many."""
    for line_number, line in enumerate(lines, start=first_line_number):
        german_side, separator, english_side = line.partition("::")
        german_parts = german_side.split("|")
        english_parts = english_side.split("|")
        if separator and not line.startswith("#") and len(german_parts) == len(english_parts):
            for index, (german, english) in enumerate(zip(german_parts, english_parts, strict=True)):
                yield _Entry(line_number, index, german, english)


def _read_dictionary() -> tuple[str, list[_Entry]]:
    """Return the version string and the entries, or raise ValueError if the file is not `RELEASE`."""
    with guard_corpus_file(_FILE_NAME) as path, gzip.open(path, "rt", encoding="utf-8") as file:
        header = re.match(r"# Version ::\s*(\S.*)", file.readline())
        if not header:
            raise ValueError("its first line is not '# Version :: ...'")
        version = header[1].strip()
        if version.split()[0] == RELEASE:
            return version, list(_parse_entries(file, first_line_number=2))
    raise ValueError(
        f"{path} is Ding version {version!r}, but the split is defined on release {RELEASE}, and another version has "
        f"other test phrases. Replace the file with release {RELEASE}, which is published at "
        f"{load_sources()[_FILE_NAME]['url']}."
    )


def _build_table(senses: Iterable[_Sense], version: str) -> pd.DataFrame:
    """Return a senses table of the senses that have phrases in both languages."""
    rows = []
    for entry, phrases in senses:
        if len({phrase.language for phrase in phrases}) == 2:
            rows += [(*phrase, entry.sense_name, entry.line_number) for phrase in phrases]
    table = pd.DataFrame(rows, columns=["text", "language", "sense", "line"])
    table.attrs["version"] = version
    return table


def _iterate_idioms(entries: list[_Entry]) -> Iterator[_Sense]:
    """Yield the multiword phrases of each figurative entry and each colloquial non-noun, without repeats."""
    seen_phrase_sets = set()
    for entry in entries:
        if entry.has_tag(_FIGURATIVE_TAG) or (entry.has_tag(_COLLOQUIAL_TAG) and not entry.has_tag(_NOUN_TAG)):
            phrases = [phrase for phrase in entry.parse_phrases() if phrase.is_multiword]
            if frozenset(phrases) not in seen_phrase_sets:
                seen_phrase_sets.add(frozenset(phrases))
                yield _Sense(entry, phrases)


def load_idioms() -> pd.DataFrame:
    """Load Ding's idioms.

    Returns:
        A senses table with `line` and `split`, and with the dictionary's version in `attrs["version"]`.

    Raises:
        ValueError: If the file is damaged or is not release `RELEASE`.
        FileNotFoundError: If the file is missing and its download fails.
    """
    version, entries = _read_dictionary()
    return split_senses(_build_table(_iterate_idioms(entries), version))


def _build_glossary(entries: list[_Entry]) -> dict[str, set[str]]:
    """Map each German headword to its single-word English translations."""
    glossary: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        if entry.index_in_line:
            continue
        words: dict[str, list[str]] = {"de": [], "en": []}
        for phrase in entry.parse_phrases():
            if not phrase.is_multiword:
                words[phrase.language].append(phrase.text.split()[-1].lower())
        for german_word in words["de"]:
            glossary[german_word].update(words["en"])
    return glossary


def _compute_literalness(phrases: list[_Phrase], glossary: dict[str, set[str]]) -> float:
    """Return the fraction of English lemmas that a word-for-word translation produces, smoothed towards 1/2."""
    lemmas: dict[str, set[str]] = {"de": set(), "en": set()}
    for text, language in phrases:
        lemmas[language].update(get_content_lemmas(text, language))
    translations = lemmas["de"].union(*(glossary.get(lemma, ()) for lemma in lemmas["de"]))
    return (len(lemmas["en"] & translations) + 0.5) / (len(lemmas["en"]) + 1)


def _iterate_plain_senses(entries: list[_Entry], idioms: pd.DataFrame) -> Iterator[_Sense]:
    """Yield the general-language senses that share no line and no near-duplicate with a held-out idiom."""
    held_out = idioms[idioms["split"] != "train"]
    near_duplicates = NearDuplicates(held_out["text"], held_out["language"])
    held_out_keys = set().union(*map(near_duplicates.keys, held_out["text"], held_out["language"]))
    held_out_lines = set(held_out["line"])
    idiom_senses = set(idioms["sense"])
    for entry in entries:
        if not _PLAIN_PHRASE.match(entry.english) or entry.has_tag(_SUBJECT_TAG) or entry.has_tag(_NOUN_TAG):
            continue
        if entry.line_number in held_out_lines or entry.sense_name in idiom_senses:
            continue
        phrases = [phrase for phrase in entry.parse_phrases() if phrase.text.count(" ") < _MAX_PLAIN_WORD_COUNT]
        has_multiword_phrase = any(phrase.is_multiword for phrase in phrases)
        if has_multiword_phrase and all(held_out_keys.isdisjoint(near_duplicates.keys(*phrase)) for phrase in phrases):
            yield _Sense(entry, phrases)


def load_plain() -> pd.DataFrame:
    """Load the `PLAIN_SENSE_COUNT` least literal translations that have no idiom tag, as extra training data.

    Returns:
        A senses table whose `split` is "train", sorted from the least to the most literal sense.

    Raises:
        ValueError: If the file is damaged or is not release `RELEASE`.
        FileNotFoundError: If the file is missing and its download fails.
    """
    version, entries = _read_dictionary()
    idioms = split_senses(_build_table(_iterate_idioms(entries), version))
    glossary = _build_glossary(entries)
    senses = sorted(
        _iterate_plain_senses(entries, idioms), key=lambda sense: _compute_literalness(sense.phrases, glossary)
    )
    return _build_table(senses[:PLAIN_SENSE_COUNT], version).assign(split="train")
