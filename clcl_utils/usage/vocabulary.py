"""The targets that a classifier was trained on. `annotate` uses them to select what the classifier judges."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

# Idiom corpora contain a few single-word idioms. From this fraction of the rows on, single words are a task.
MIN_SINGLE_WORD_FRACTION = 0.1


def hash_word(word: str) -> str:
    """Return a 32-bit hash of the lowercased `word`, so that a saved model need not contain the word."""
    return hashlib.sha256(word.lower().encode()).hexdigest()[:8]


@dataclass(frozen=True)
class TargetVocabulary:
    """The idioms and the single words of a training set.

    Attributes:
        has_idioms: Whether the training set had multiword targets.
        idioms: The lowercased multiword expressions. A saved model omits those from a user's table.
        word_hashes: `hash_word` of each single-word expression.
        has_all_words: Whether most words of the training texts were targets, as in VUA-18.
    """

    has_idioms: bool = True
    idioms: tuple[str, ...] = ()
    word_hashes: tuple[str, ...] = ()
    has_all_words: bool = False

    @property
    def has_words(self) -> bool:
        """Whether the classifier judges single words."""
        return self.has_all_words or bool(self.word_hashes)

    @cached_property
    def _word_hash_set(self) -> frozenset[str]:
        return frozenset(self.word_hashes)

    def accepts_word(self, lemma: str) -> bool:
        """Return whether the classifier judges a single word whose dictionary form is `lemma`."""
        return self.has_all_words or hash_word(lemma) in self._word_hash_set

    def restrict_idioms(self, allowed_idioms: Collection[str]) -> Self:
        """Return a copy that lists only the idioms in `allowed_idioms`."""
        return replace(self, idioms=tuple(idiom for idiom in self.idioms if idiom in allowed_idioms))

    @classmethod
    def from_usages(cls, usages: pd.DataFrame) -> Self:
        """Collect the vocabulary of a usages table with `text` and `expression` columns."""
        expressions = usages["expression"].str.lower()
        is_single_word = expressions.str.split().str.len() == 1
        idioms = tuple(sorted(expressions[~is_single_word].unique()))
        if is_single_word.mean() < MIN_SINGLE_WORD_FRACTION:
            return cls(idioms=idioms)
        word_count = sum(len(text.split()) for text in usages["text"][is_single_word].unique())
        if is_single_word.sum() > word_count / 2:
            return cls(bool(idioms), idioms, has_all_words=True)
        word_hashes = sorted(map(hash_word, expressions[is_single_word].unique()))
        return cls(bool(idioms), idioms, tuple(word_hashes))

    @classmethod
    def from_json_dict(cls, values: dict[str, Any]) -> Self:
        """Restore the result of `dataclasses.asdict` from JSON."""
        return cls(values["has_idioms"], tuple(values["idioms"]), tuple(values["word_hashes"]), values["has_all_words"])

    @classmethod
    def from_format_1(cls, targets: str, expressions: list[str]) -> Self:
        """Convert `details["targets"]` and `details["expressions"]` of a model that was saved in format 1."""
        idioms = tuple(expression for expression in expressions if len(expression.split()) > 1)
        if targets == "idioms":
            return cls(idioms=idioms)
        word_hashes = sorted(hash_word(word) for word in expressions if len(word.split()) == 1)
        return cls(bool(idioms), idioms, tuple(word_hashes), has_all_words=targets == "all words")
