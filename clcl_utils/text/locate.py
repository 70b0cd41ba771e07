"""Locate an expression in a text, with its inflections and gaps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from .function_words import get_function_words
from .grammar import PARTICLES, Term, get_candidate_lemmas, parse_expression
from .words import Span, Word, split_words

type WordOrder = tuple[Term, ...]

_REORDERING_COST = 2  # in words of gap


@dataclass(frozen=True)
class Match:
    """The words of a text that match the terms of an expression.

    Attributes:
        terms: The expression's terms, in the order of the text.
        indices: For each term, the index of its word in `LemmaIndex.words`.
        is_reordered: Whether the order differs from that of the dictionary form.
    """

    terms: WordOrder
    indices: tuple[int, ...]
    is_reordered: bool


def join_spans(text: str, spans: list[Span]) -> list[Span]:
    """Sort `spans`, and merge those that overlap or have only white space of `text` between them."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not text[joined[-1][1] : start].strip():
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


@lru_cache(maxsize=50_000)
def get_word_orders(expression: str, language: str) -> tuple[WordOrder, ...]:
    """Return the orders in which the terms of `expression` may occur, that of the dictionary form first."""
    terms = parse_expression(expression, language)
    if not terms:
        return ()
    orders = [terms, terms[1:] + terms[:1]]  # "the ice was broken"
    if language != "en":
        orders.append(terms[-1:] + terms[:-1])  # "das Eis brechen", but "er brach das Eis"
    verb = terms[-1].form
    if language == "de" and (prefix := PARTICLES.match(verb)) and len(verb) > prefix.end() + 3:
        orders.append((Term(verb[prefix.end() :]), *terms[:-1], Term(prefix[0])))  # "er gab den Löffel ab"
    return tuple(dict.fromkeys(orders))


def _build_chains(indices_by_term: list[list[int]], max_gap: int) -> list[tuple[int, ...]]:
    """Extend each index of the first term with the nearest following index of every other term in turn."""
    chains: list[tuple[int, ...]] = [(index,) for index in indices_by_term[0]]
    for indices in indices_by_term[1:]:
        extended_chains = []
        for chain in chains:
            position = bisect_right(indices, chain[-1])
            if position < len(indices) and indices[position] - chain[-1] <= max_gap + 1:
                extended_chains.append((*chain, indices[position]))
        chains = extended_chains
    return chains


class LemmaIndex:
    """The words of a text, indexed by their candidate lemmas.

    Args:
        text: A sentence or a passage.
        language: ISO 639-1 code.
    """

    def __init__(self, text: str, language: str) -> None:
        self.text = text
        self.language = language
        self.words = split_words(text, language)
        self.indices_by_lemma: dict[str, list[int]] = defaultdict(list)
        for index, word in enumerate(self.words):
            for lemma in get_candidate_lemmas(word.form, language):
                self.indices_by_lemma[lemma].append(index)

    def _get_indices(self, term: Term) -> list[int]:
        lemmas = get_candidate_lemmas(term.form, self.language)
        return sorted({index for lemma in lemmas for index in self.indices_by_lemma.get(lemma, ())})

    def find_matches(self, expression: str, max_gap: int, accept: Callable[[Match], bool] | None = None) -> list[Match]:
        """Find the occurrences of an expression.

        Args:
            expression: Its dictionary form.
            max_gap: The maximum number of words between two consecutive terms.
            accept: A filter, applied before overlapping matches are resolved.

        Returns:
            Matches that share no word, the shortest first.
        """
        candidates = []
        for order_index, terms in enumerate(get_word_orders(expression, self.language)):
            for chain in _build_chains([self._get_indices(term) for term in terms], max_gap):
                match = Match(terms, chain, is_reordered=order_index > 0)
                if accept is None or accept(match):
                    candidates.append(match)

        def get_cost(match: Match) -> tuple[int, tuple[int, ...]]:
            return match.indices[-1] - match.indices[0] + _REORDERING_COST * match.is_reordered, match.indices

        used_indices: set[int] = set()
        matches = []
        for match in sorted(candidates, key=get_cost):
            if used_indices.isdisjoint(match.indices):
                used_indices.update(match.indices)
                matches.append(match)
        return matches

    def get_gaps(self, match: Match) -> list[list[Word]]:
        """Return the words between each two consecutive terms of `match`, without articles."""
        articles = get_function_words(self.language, "article")
        return [
            [word for word in self.words[left + 1 : right] if word.form not in articles]
            for left, right in pairwise(match.indices)
        ]

    def is_exact(self, match: Match) -> bool:
        """Return whether `match` has the usual word order, and no gap but for articles and filled placeholders."""
        if match.is_reordered and self.language != "de":
            return False
        gaps = self.get_gaps(match)
        return all(not gap or term.slot_after for gap, term in zip(gaps, match.terms, strict=False))

    def get_spans(self, match: Match) -> list[Span]:
        """Return the character spans of `match`. A term includes its article if the expression has one there."""
        words = [self.words[index] for index in match.indices]
        articles = get_function_words(self.language, "article")
        for term, index in zip(match.terms, match.indices, strict=True):
            if term.article and index > 0 and self.words[index - 1].form in articles:
                words.append(self.words[index - 1])
        return join_spans(self.text, [(word.start, word.end) for word in words])


def locate(
    expression: str, text: str, max_gap: int = 5, language: str = "en", *, prefer_exact: bool = False
) -> list[list[Span]]:
    """Locate an expression in a text that is expected to contain it.

    Args:
        expression: Its dictionary form.
        text: A sentence or a passage.
        max_gap: The maximum number of words between two terms. It is doubled for German, whose verbs move far.
        language: ISO 639-1 code.
        prefer_exact: Whether to omit gapped and reordered occurrences if there is an exact one.

    Returns:
        The spans of each occurrence, the shortest occurrence first.
    """
    index = LemmaIndex(text, language)
    matches = index.find_matches(expression, max_gap * 2 if language == "de" else max_gap)
    if prefer_exact:
        matches = list(filter(index.is_exact, matches)) or matches
    return [index.get_spans(match) for match in matches]
