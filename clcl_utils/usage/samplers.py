"""The source of each anchor's positive and negative. `TripletSampler` is the paper's.

A usage's sense id is `2 * expression_id + label_id`, so `sense_id ^ 1` is the other sense of the same expression.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch

from ..data.tables import Rows, as_usages, encode_labels, get_expression_ids
from ..encoding.batch import Batch, BatchTensor
from ..encoding.tokenization import TokenizedDataset

# An anchor, a positive and a negative, each [triplet_count, hidden_size]
type TripletVectors = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def get_sense_ids(usages: pd.DataFrame) -> np.ndarray:
    """Return [row_count] sense ids of a labelled usages table."""
    return 2 * get_expression_ids(usages) + encode_labels(usages)


def count_sense_rows(sense_ids: np.ndarray) -> np.ndarray:
    """Return [sense_count] row counts, which include both senses of every expression."""
    return np.bincount(sense_ids, minlength=(sense_ids.max() | 1) + 1)


def sample_triplets(sense_ids: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Sample a positive and a negative for every row.

    Args:
        sense_ids: [row_count] sense of each row.
        rng: Source of randomness.

    Returns:
        [row_count] index of another row of the same sense, and [row_count] index of a row of the opposite sense.
        An index is -1 if there is no such row.
    """
    row_counts = count_sense_rows(sense_ids)
    rows_by_sense = np.argsort(sense_ids, kind="stable")
    sense_starts = np.cumsum(row_counts) - row_counts
    same_counts = row_counts[sense_ids]
    opposite_counts = row_counts[sense_ids ^ 1]

    # The positive is the anchor rotated by a nonzero distance among the rows of its sense.
    anchor_offsets = np.argsort(rows_by_sense) - sense_starts[sense_ids]
    positive_offsets = (anchor_offsets + rng.integers(1, np.maximum(same_counts, 2))) % same_counts
    negative_offsets = rng.integers(0, np.maximum(opposite_counts, 1))
    positives = rows_by_sense[sense_starts[sense_ids] + positive_offsets]
    negatives = rows_by_sense.take(sense_starts[sense_ids ^ 1] + negative_offsets, mode="clip")
    return np.where(same_counts > 1, positives, -1), np.where(opposite_counts > 0, negatives, -1)


def add_triplets(usages: Rows, seed: int = 0) -> pd.DataFrame:
    """Sample the paper's triplets.

    Args:
        usages: A labelled usages table.
        seed: Seed of the sampling.

    Returns:
        The table with the columns `positive` and `negative`. They are row positions, or -1 if there is no such row.

    Raises:
        ValueError: The table is invalid or has no labels.
    """
    usages = as_usages(usages)
    positives, negatives = sample_triplets(get_sense_ids(usages), np.random.default_rng(seed))
    return usages.assign(positive=positives, negative=negatives)


@dataclass(frozen=True)
class TripletIndices(Batch):
    """The triplets of a batch. Each tensor is [triplet_count].

    Attributes:
        anchors: Indices into the encoded rows.
        positives: Indices into the sampler's reference vectors.
        negatives: Likewise.
        mask: Whether the triplet counts towards the loss.
    """

    anchors: BatchTensor
    positives: BatchTensor
    negatives: BatchTensor
    mask: BatchTensor


class PairSampler(ABC):
    """Provides a positive and a negative for each anchor.

    Args:
        sense_ids: [row_count] sense of each training row.
        rng: Source of randomness.

    Attributes:
        positives: [row_count] a random positive row of each row, or -1 if it has none.
        negatives: Likewise.
        has_triplet: [row_count] whether a row has both.
        is_approximate: Whether d is estimated from the frozen layers and then from the training steps. Otherwise the
            full model computes it for all rows before training and after each epoch (Eq. 4).
    """

    is_approximate: ClassVar[bool]

    def __init__(self, sense_ids: np.ndarray, rng: np.random.Generator) -> None:
        self.sense_ids = sense_ids
        self.positives, self.negatives = sample_triplets(sense_ids, rng)
        self.has_triplet = (self.positives >= 0) & (self.negatives >= 0)

    @abstractmethod
    def group_rows(self, dataset: TokenizedDataset) -> list[np.ndarray]:
        """Return the units of rows that the curriculum orders and that `batch_size` counts."""

    @abstractmethod
    def select_anchors(self, rows: np.ndarray) -> np.ndarray:
        """Return [row_count], whether each of a step's `rows` has a triplet in that step."""

    @abstractmethod
    def collate_triplets(self, rows: np.ndarray, is_anchor: np.ndarray) -> tuple[np.ndarray, TripletIndices]:
        """Return the rows to encode, which start with `rows`, and the triplets of `rows[is_anchor]`."""

    @abstractmethod
    def get_reference_vectors(self, vectors: torch.Tensor) -> torch.Tensor:
        """Return the vectors that `TripletIndices.positives` and `negatives` index, given those of the encoded rows."""

    @abstractmethod
    def get_dataset_triplets(self, vectors: torch.Tensor, row_chunks: list[np.ndarray]) -> Iterator[TripletVectors]:
        """Yield the `TripletVectors` of each chunk of anchor rows, given the vectors of all training rows."""

    def on_forward(self, sense_ids: torch.Tensor, vectors: torch.Tensor, row_mask: torch.Tensor) -> None:  # noqa: B027
        """Update the state on the device with the vectors of a step's rows."""

    def on_step_end(self, rows: np.ndarray) -> None:  # noqa: B027
        """Update the state on the host after a step on `rows`."""

    def state_dict(self) -> dict[str, Any]:
        """Return the state that training changes, with the keys of checkpoint format 1."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Restore the result of `state_dict`. Other keys in `state` are ignored."""


class TripletSampler(PairSampler):
    """Algorithm 1's triplets. They are sampled once, and each step encodes all three rows of its triplets."""

    is_approximate = False

    def group_rows(self, dataset: TokenizedDataset) -> list[np.ndarray]:
        return list(np.arange(len(dataset))[:, None])

    def select_anchors(self, rows: np.ndarray) -> np.ndarray:
        return self.has_triplet[rows]

    def collate_triplets(self, rows: np.ndarray, is_anchor: np.ndarray) -> tuple[np.ndarray, TripletIndices]:
        anchor_rows = rows[is_anchor]
        encoded_rows = np.concatenate([rows, self.positives[anchor_rows], self.negatives[anchor_rows]])
        positives, negatives = np.split(np.arange(len(rows), len(encoded_rows)), 2)
        mask = np.ones(len(anchor_rows), dtype=bool)
        return encoded_rows, TripletIndices(np.flatnonzero(is_anchor), positives, negatives, mask)

    def get_reference_vectors(self, vectors: torch.Tensor) -> torch.Tensor:
        return vectors

    def get_dataset_triplets(self, vectors: torch.Tensor, row_chunks: list[np.ndarray]) -> Iterator[TripletVectors]:
        for rows in row_chunks:
            yield vectors[rows], vectors[self.positives[rows]], vectors[self.negatives[rows]]
