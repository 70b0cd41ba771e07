"""Step 1 of `annotate`: find the idioms and words of a document that a model may judge."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self

from ..text.grammar import get_candidate_lemmas, lemmatize
from ..text.languages import detect_languages
from ..text.words import APOSTROPHES, Span, Word, remove_layout, split_words
from ..usage.vocabulary import TargetVocabulary
from .finder import IdiomFinder, split_sentences
from .idiom_lists import ListedIdiom

type CandidateKind = Literal["idiom", "word", "sentence"]

_get_finder = lru_cache(maxsize=8)(IdiomFinder)


@dataclass(frozen=True)
class Sentence:
    """A sentence as it is written, its character offset in the document, and its language code."""

    text: str
    start: int
    language: str


@dataclass(frozen=True, slots=True)
class Candidate:
    """A target in a document.

    Attributes:
        kind: What the target is. A "sentence" stands for all its words, in a language that the model does not know.
        expression: The dictionary form of the target.
        language: The language code of its sentence.
        offsets: Its character spans in the document.
        text: Its sentence without line breaks, hyphenation and ligatures, as a model reads it.
        spans: Its character spans in `text`.
    """

    kind: CandidateKind
    expression: str
    language: str
    offsets: list[Span]
    text: str
    spans: list[Span]

    @classmethod
    def from_spans(cls, kind: CandidateKind, expression: str, sentence: Sentence, spans: list[Span]) -> Self:
        """Build the candidate whose `spans` count characters in `sentence.text`."""
        offsets = [(sentence.start + start, sentence.start + end) for start, end in spans]
        text, text_spans = remove_layout(sentence.text, spans, sentence.language)
        return cls(kind, expression, sentence.language, offsets, text, text_spans)


def split_document(text: str, language: str | None) -> list[Sentence]:
    """Split `text` into sentences. Each has the code `language`, or its detected language if that is None."""
    spans = list(split_sentences(text))
    texts = [text[start:end] for start, end in spans]
    languages = detect_languages(texts) if language is None else [language] * len(spans)
    starts = [start for start, _ in spans]
    return list(map(Sentence, texts, starts, languages))


def find_idiom_candidates(sentences: Sequence[Sentence], idioms: Sequence[ListedIdiom]) -> Iterator[Candidate]:
    """Yield the occurrences in `sentences` of those `idioms` that may be in the sentence's language."""
    finders = {}
    for language in {sentence.language for sentence in sentences}:
        expressions = tuple(idiom.expression for idiom in idioms if idiom.language in (language, None))
        finders[language] = _get_finder(expressions, language)
    for sentence in sentences:
        for expression, spans in finders[sentence.language].find(sentence.text):
            yield Candidate.from_spans("idiom", expression, sentence, spans)


def _group_contractions(sentence: Sentence) -> list[list[Word]]:
    """Split a sentence into whole words, each a list of its parts: "don't" and "plan's" have two."""
    groups: list[list[Word]] = []
    for word in split_words(sentence.text, sentence.language):
        separator = sentence.text[groups[-1][-1].end : word.start] if groups else " "
        is_negation = not separator and word.form == "not"
        if is_negation or separator in APOSTROPHES:
            groups[-1].append(word)
        elif sentence.text[word.start] != "&":
            groups.append([word])
    return groups


def find_word_candidates(
    sentences: Iterable[Sentence], vocabulary: TargetVocabulary, languages: frozenset[str] | None
) -> Iterator[Candidate]:
    """Find the words that a metaphor model judges.

    Args:
        sentences: The sentences of a document.
        vocabulary: The targets that the model was trained on.
        languages: The codes of the languages that the model knows, or None for any.

    Yields:
        Each word that `vocabulary` accepts, and each sentence in a language outside `languages`.
    """
    for sentence in sentences:
        if languages is not None and sentence.language not in languages:
            yield Candidate.from_spans("sentence", "", sentence, [(0, len(sentence.text))])
            continue
        for parts in _group_contractions(sentence):
            # The longest part carries the meaning, in "plan's" as in "l'eau".
            form = max((part.form for part in parts if part.form != "not" or len(parts) == 1), key=len, default="not")
            lemmas = [lemmatize(form, sentence.language), *sorted(get_candidate_lemmas(form, sentence.language))]
            if lemma := next(filter(vocabulary.accepts_word, lemmas), None):
                yield Candidate.from_spans("word", lemma, sentence, [(parts[0].start, parts[-1].end)])
