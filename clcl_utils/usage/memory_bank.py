"""The fast recipe's source of positives and negatives: a running mean of each sense's vectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from ..encoding.tokenization import TokenizedDataset
from .samplers import PairSampler, TripletIndices, TripletVectors, count_sense_rows

MOMENTUM = 0.7


def _sum_unit_vectors(group_ids: torch.Tensor, vectors: torch.Tensor, group_count: int) -> torch.Tensor:
    """Return [group_count, hidden_size], the sum of the normalized `vectors` of each group."""
    return vectors.new_zeros(group_count, vectors.shape[1]).index_add_(0, group_ids, F.normalize(vectors))


class MemoryBankSampler(PairSampler):
    """Uses the centroid of the anchor's sense as the positive, and that of the opposite sense as the negative.

    A step therefore encodes only its own rows, and each text is encoded once per epoch with all its targets.

    Args:
        sense_ids: [row_count] sense of each training row.
        rng: Source of randomness.
        hidden_size: Size of a vector.
        device: Device of the model.

    Attributes:
        centroids: [sense_count, hidden_size] exponential moving averages. No gradient flows into them.
        has_centroid: [sense_count] whether a step has contained the sense.
    """

    is_approximate = True

    def __init__(self, sense_ids: np.ndarray, rng: np.random.Generator, hidden_size: int, device: torch.device) -> None:
        super().__init__(sense_ids, rng)
        sense_count = len(count_sense_rows(sense_ids))
        self.centroids = torch.zeros(sense_count, hidden_size, device=device)
        self.has_centroid = np.zeros(sense_count, dtype=bool)

    def group_rows(self, dataset: TokenizedDataset) -> list[np.ndarray]:
        return dataset.group_rows_by_passage()

    def select_anchors(self, rows: np.ndarray) -> np.ndarray:
        sense_ids = self.sense_ids[rows]
        return self.has_triplet[rows] & self.has_centroid[sense_ids] & self.has_centroid[sense_ids ^ 1]

    def collate_triplets(self, rows: np.ndarray, is_anchor: np.ndarray) -> tuple[np.ndarray, TripletIndices]:
        sense_ids = self.sense_ids[rows[is_anchor]]
        mask = np.ones(len(sense_ids), dtype=bool)
        return rows, TripletIndices(np.flatnonzero(is_anchor), sense_ids, sense_ids ^ 1, mask)

    def get_reference_vectors(self, vectors: torch.Tensor) -> torch.Tensor:
        return self.centroids

    def get_dataset_triplets(self, vectors: torch.Tensor, row_chunks: list[np.ndarray]) -> Iterator[TripletVectors]:
        sense_ids = torch.as_tensor(self.sense_ids, device=vectors.device)
        sums = _sum_unit_vectors(sense_ids, vectors, len(self.centroids))
        for rows in row_chunks:
            positives = sums[sense_ids[rows]] - F.normalize(vectors[rows])  # An anchor is not its own positive.
            yield vectors[rows], positives, sums[sense_ids[rows] ^ 1]

    def on_forward(self, sense_ids: torch.Tensor, vectors: torch.Tensor, row_mask: torch.Tensor) -> None:
        # One row of the batch represents each sense, which avoids a sum over the whole bank.
        rows = torch.arange(len(sense_ids), device=sense_ids.device)
        representatives = sense_ids.new_empty(len(self.centroids)).scatter_(0, sense_ids, rows)[sense_ids]
        sums = _sum_unit_vectors(representatives, vectors.detach() * row_mask[:, None], len(sense_ids))
        centroids = MOMENTUM * self.centroids[sense_ids] + (1 - MOMENTUM) * F.normalize(sums[representatives])
        self.centroids.index_copy_(0, sense_ids, centroids)

    def on_step_end(self, rows: np.ndarray) -> None:
        self.has_centroid[self.sense_ids[rows]] = True

    def state_dict(self) -> dict[str, Any]:
        return {"bank.means": self.centroids, "bank.filled": self.has_centroid}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.centroids.copy_(state["bank.means"])
        self.has_centroid = state["bank.filled"]
