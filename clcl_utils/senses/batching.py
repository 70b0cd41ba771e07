"""Select the senses that share a batch, and their phrases."""

import numpy as np

MAX_HARD_NEGATIVE_GROUP_SIZE = 8
RELATED_GROUP_SIZE = 3
MAX_PHRASES_PER_SENSE = 8  # in one step


def group_hard_negatives(vectors: np.ndarray, sense_ids: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Partition senses into small groups of similar ones, by recursive balanced 2-means in O(n log n).

    Args:
        vectors: [all_sense_count, size] unit vector of each sense id.
        sense_ids: The senses to partition.
        rng: Source of randomness.

    Returns:
        The sense ids of each group.
    """
    if len(sense_ids) <= MAX_HARD_NEGATIVE_GROUP_SIZE:
        return [sense_ids]
    points = vectors[sense_ids]
    direction = np.subtract(*points[rng.choice(len(points), 2, replace=False)])
    for _ in range(3):
        lower_half, upper_half = np.array_split(np.argsort(points @ direction), 2)
        direction = points[upper_half].mean(axis=0) - points[lower_half].mean(axis=0)
    lower_groups = group_hard_negatives(vectors, sense_ids[lower_half], rng)
    return lower_groups + group_hard_negatives(vectors, sense_ids[upper_half], rng)


def group_related_senses(family_ids: np.ndarray, sense_ids: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Partition senses into small groups of one family, so that a batch has related senses for the graded loss.

    Args:
        family_ids: [all_sense_count] family of each sense id.
        sense_ids: The senses to partition.
        rng: Source of randomness.

    Returns:
        The sense ids of each group.
    """
    sense_ids = rng.permutation(sense_ids)
    sense_ids = sense_ids[np.argsort(family_ids[sense_ids], kind="stable")]
    groups = []
    for family in np.split(sense_ids, np.flatnonzero(np.diff(family_ids[sense_ids])) + 1):
        groups += np.split(family, range(RELATED_GROUP_SIZE, len(family), RELATED_GROUP_SIZE))
    return groups


def sample_phrases(rows_by_sense: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Return up to `MAX_PHRASES_PER_SENSE` random rows of each sense."""
    return np.concatenate([rng.permutation(rows)[:MAX_PHRASES_PER_SENSE] for rows in rows_by_sense])


def sample_triplets(rows_by_sense: list[np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Sample one triplet per sense. A negative is the positive of another sense, so it needs no forward pass.

    Args:
        rows_by_sense: The row indices of each sense of a batch.
        rng: Source of randomness.

    Returns:
        [2 * sense_count] rows, the anchors followed by the positives, and [sense_count] index of each negative in them.
    """
    sense_count = len(rows_by_sense)
    pairs = np.array([rng.choice(rows, 2, replace=len(rows) < 2) for rows in rows_by_sense])
    other_senses = (np.arange(sense_count) + rng.integers(1, max(sense_count, 2), sense_count)) % sense_count
    return pairs.T.ravel(), sense_count + other_senses
