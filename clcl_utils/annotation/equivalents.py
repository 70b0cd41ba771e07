"""Step 3 of `annotate`: offer equivalents in other languages for the figurative findings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ..senses.encoder import NO_MATCH, SenseEncoder
from ..text.grammar import get_required_words
from .judgements import Judgement

MAX_EQUIVALENT_COUNT = 3


@dataclass(frozen=True)
class Equivalents:
    """The `phrases` for one finding, and their `source`: "listed", "nearest", `NO_MATCH`, or "" if not looked up."""

    phrases: tuple[str, ...] = ()
    source: str = ""


def _look_up_expressions(
    expressions: list[str], language: str, senses: pd.DataFrame, encoder: SenseEncoder | None
) -> dict[str, Equivalents]:
    """Return the listed translations of each expression, or else its nearest phrases above the encoder's threshold."""
    is_source = senses["language"] == language
    foreign_senses = senses[~is_source]
    sense_by_words = {}
    for text, sense in zip(senses["text"][is_source], senses["sense"][is_source], strict=True):
        sense_by_words[tuple(get_required_words(text, language))] = sense

    results = dict.fromkeys(expressions, Equivalents(source=NO_MATCH))
    unlisted = []
    for expression in expressions:
        sense = sense_by_words.get(tuple(get_required_words(expression, language)))
        phrases = foreign_senses["text"][foreign_senses["sense"] == sense]
        if len(phrases):
            results[expression] = Equivalents(tuple(phrases.head(MAX_EQUIVALENT_COUNT)), "listed")
        else:
            unlisted.append(expression)

    if encoder is not None and unlisted:
        neighbors = encoder.nearest(unlisted, foreign_senses, k=MAX_EQUIVALENT_COUNT)
        if encoder.threshold is not None:
            neighbors = neighbors[neighbors["similarity"] >= encoder.threshold]
        for query, phrases in neighbors.groupby("query")["text"]:
            results[str(query)] = Equivalents(tuple(phrases), "nearest")
    return results


def find_equivalents(
    judgements: Sequence[Judgement], senses: pd.DataFrame, encoder: SenseEncoder | None
) -> list[Equivalents]:
    """Find equivalents for the figurative judgements.

    Args:
        judgements: The judged candidates.
        senses: A validated senses table.
        encoder: Finds the nearest phrases for an expression that `senses` does not list.

    Returns:
        One result for each judgement, which is empty unless the judgement is figurative.
    """
    expressions_by_language = defaultdict(set)
    for judgement in judgements:
        if judgement.prediction == "figurative":
            expressions_by_language[judgement.candidate.language].add(judgement.candidate.expression)
    results = {
        language: _look_up_expressions(sorted(expressions), language, senses, encoder)
        for language, expressions in expressions_by_language.items()
    }
    return [
        results[judgement.candidate.language][judgement.candidate.expression]
        if judgement.prediction == "figurative"
        else Equivalents()
        for judgement in judgements
    ]
