"""Link expression names that may be one idiom, although `group_expressions` keeps them apart.

One irregularly marked row in train, such as "make or" for "make or break", leaks a whole idiom. A wrong link only
moves two idioms into the same split, so these rules accept many more wrong links than naming could.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..text.expressions import get_expression_stems, group_expressions
from .duplicates import find_connected_components

_MAX_CANDIDATES_PER_STEM = 50  # keeps the number of comparisons linear in the number of names
_MAX_RARE_ROW_COUNT = 3
_MIN_RARE_OVERLAP = 0.4
_MIN_SUSPICIOUS_JACCARD = 0.5


@dataclass(frozen=True)
class _NamePair:
    """Two names that share a stem. Stems are weighted by their inverse frequency among the names.

    Attributes:
        name: The name with fewer rows.
        candidate: The name with more rows.
        overlap: Weight of the shared stems, as a fraction of the lighter name's.
        jaccard: Weight of the shared stems, as a fraction of the union's.
        shared_stem_count: Number of shared stems.
        is_subset: Whether all stems of `name` are in `candidate`.
        is_superset: Whether all stems of `candidate` are in `name`.
        is_rare: Whether `name` has very few rows, and at most half as many as `candidate`.
    """

    name: str
    candidate: str
    overlap: float
    jaccard: float
    shared_stem_count: int
    is_subset: bool
    is_superset: bool
    is_rare: bool

    @property
    def is_extension(self) -> bool:
        """Whether one name is a phrase and the other adds words to it."""
        return self.shared_stem_count > 1 and (self.is_subset or self.is_superset)

    @property
    def is_suspicious(self) -> bool:
        """Whether one name extends the other, is a rare fragment of it, or has mostly the same stems."""
        is_fragment = self.is_rare and self.is_subset
        is_similar = self.shared_stem_count > 1 and self.jaccard > _MIN_SUSPICIOUS_JACCARD
        return self.is_extension or is_fragment or is_similar


def _iterate_name_pairs(names: Sequence[str], languages: Sequence[str]) -> Iterator[list[_NamePair]]:
    """Yield, for each distinct name, its pairs with the more frequent names that share a stem."""
    row_counts = Counter(names)
    stems = {name: get_expression_stems(name, code) for name, code in dict(zip(names, languages, strict=True)).items()}
    name_counts = Counter(stem for name_stems in stems.values() for stem in name_stems)
    stem_weights = {stem: math.log(1 + len(stems) / count) for stem, count in name_counts.items()}

    def sum_weights(selected_stems: frozenset[str]) -> float:
        return math.fsum(map(stem_weights.__getitem__, selected_stems))  # exact, so set order does not matter

    weights = {name: sum_weights(name_stems) for name, name_stems in stems.items()}
    names_by_stem: dict[str, list[str]] = defaultdict(list)
    for name, row_count in row_counts.most_common():
        pairs = []
        for candidate in dict.fromkeys(other for stem in sorted(stems[name]) for other in names_by_stem[stem]):
            shared_stems = stems[name] & stems[candidate]
            shared_weight = sum_weights(shared_stems)
            pair = _NamePair(
                name=name,
                candidate=candidate,
                overlap=shared_weight / min(weights[name], weights[candidate]),
                jaccard=shared_weight / (weights[name] + weights[candidate] - shared_weight),
                shared_stem_count=len(shared_stems),
                is_subset=shared_stems == stems[name],
                is_superset=shared_stems == stems[candidate],
                is_rare=row_count <= min(_MAX_RARE_ROW_COUNT, row_counts[candidate] / 2),
            )
            pairs.append(pair)
        yield pairs
        for stem in stems[name]:
            if len(names_by_stem[stem]) < _MAX_CANDIDATES_PER_STEM:
                names_by_stem[stem].append(name)


def group_similar_expressions(names: Iterable[str], languages: Sequence[str]) -> np.ndarray:
    """Group the rows that a type-based split keeps together.

    These are the variants of `group_expressions`, a phrase and its extensions ("on the shelf", "on the top shelf"),
    and a rare name and the most similar frequent one.

    Args:
        names: One expression name per row.
        languages: ISO 639-1 code of each row.

    Returns:
        [row_count] group ids, numbered in order of first appearance.
    """
    canonical_names = group_expressions(names, languages)
    linked_names = {name: [name] for name in canonical_names}
    for pairs in _iterate_name_pairs(canonical_names, languages):
        links = [pair for pair in pairs if pair.is_extension]
        rare_pairs = [pair for pair in pairs if pair.is_rare and pair.overlap >= _MIN_RARE_OVERLAP]
        if rare_pairs:
            links.append(max(rare_pairs, key=lambda pair: (pair.overlap, pair.jaccard)))
        for pair in links:
            linked_names[pair.name].append(pair.candidate)
    return find_connected_components(linked_names[name] for name in canonical_names)


def find_known_expressions(names: Iterable[str], languages: Sequence[str], is_reference: np.ndarray) -> np.ndarray:
    """Find the rows that may have the expression of a reference row.

    Beyond variants and extensions, this matches what `group_similar_expressions` can miss: a rare fragment and every
    name that contains it, and names with mostly the same words.

    Args:
        names: One expression name per row.
        languages: ISO 639-1 code of each row.
        is_reference: [row_count] mask of the reference rows, such as the training rows.

    Returns:
        [row_count] mask of the rows that match a reference row, including those rows.
    """
    canonical_names = group_expressions(names, languages)
    reference_names = {name for name, flag in zip(canonical_names, is_reference, strict=True) if flag}
    known_names = set(reference_names)
    for pairs in _iterate_name_pairs(canonical_names, languages):
        for pair in pairs:
            if pair.is_suspicious and (pair.name in reference_names or pair.candidate in reference_names):
                known_names.update([pair.name, pair.candidate])
    return np.array([name in known_names for name in canonical_names], dtype=bool)
