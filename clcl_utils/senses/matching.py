"""The similarity threshold above which the nearest known idiom names the sense of an unknown one."""

import numpy as np
import pandas as pd

from ..data.tables import Rows
from .retrieval import RetrievalIndex, Vectors


def _compute_match_similarities(senses: Rows, vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
    """Look each phrase up among the others, once with its sense present and once with that sense removed.

    Returns:
        The similarity of the best match in each case. In the first, a wrong match counts as -inf, and a phrase that
        is alone in its sense is omitted.
    """
    index = RetrievalIndex(senses, vectors)
    phrase_ids = np.arange(len(index.vectors))
    known_similarities = []
    unknown_similarities = []
    for query_ids, similarities, is_same_sense in index.iterate_comparisons(phrase_ids, phrase_ids):
        similarities[np.arange(len(query_ids)), query_ids] = -np.inf  # a phrase must not match itself
        best_correct = np.where(is_same_sense, similarities, -np.inf).max(axis=1)
        best_wrong = np.where(is_same_sense, -np.inf, similarities).max(axis=1)
        has_correct_candidate = best_correct > -np.inf
        known_similarities.append(np.where(best_correct > best_wrong, best_correct, -np.inf)[has_correct_candidate])
        unknown_similarities.append(best_wrong)
    return np.concatenate(known_similarities), np.concatenate(unknown_similarities)


def choose_threshold(senses: Rows, vectors: Vectors) -> float:
    """Choose the threshold that maximizes accuracy if half of all queries have a known sense.

    Args:
        senses: A senses table, normally the dev split.
        vectors: [row_count, size] one vector per row.

    Returns:
        A cosine similarity with three decimals. Among equally accurate thresholds it is the median.

    Raises:
        ValueError: If the table is invalid or the row counts differ.
    """
    known_similarities, unknown_similarities = _compute_match_similarities(senses, vectors)
    thresholds = np.linspace(-1, 1, 2001)
    miss_rates = np.searchsorted(np.sort(known_similarities), thresholds) / len(known_similarities)
    rejection_rates = np.searchsorted(np.sort(unknown_similarities), thresholds) / len(unknown_similarities)
    gains = rejection_rates - miss_rates
    best_thresholds = thresholds[gains == gains.max()]
    return round(float(best_thresholds[len(best_thresholds) // 2]), 3)


def score_matching(senses: Rows, vectors: Vectors, threshold: float) -> pd.Series:
    """Score sense inference at a threshold, by looking each phrase up among the others.

    Args:
        senses: A senses table.
        vectors: [row_count, size] one vector per row.
        threshold: Minimum cosine similarity of a match.

    Returns:
        `known_found`, the fraction of phrases that get their correct sense, and `unknown_rejected`, the fraction that
        get "no match" when their sense is removed.

    Raises:
        ValueError: If the table is invalid or the row counts differ.
    """
    known_similarities, unknown_similarities = _compute_match_similarities(senses, vectors)
    return pd.Series(
        {
            "known_found": np.mean(known_similarities >= threshold),
            "unknown_rejected": np.mean(unknown_similarities < threshold),
        }
    )
