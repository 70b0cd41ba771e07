"""The base class of both papers' networks: an encoder, poolings and a head."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..encoding.batch import EncoderBatch
from ..encoding.encoder import PooledEncoder
from ..encoding.hub import ModelSource
from ..encoding.tokenization import TokenizedDataset
from .distributed import all_gather_with_gradient, assign_rows_to_rank, get_distributed_state
from .hardware import autocast, get_dtype, wrap_out_of_memory_error
from .progress import track_progress


class Network(nn.Module):
    """An encoder with a head, which a subclass adds.

    Args:
        source: The encoder's directory or Hub repository.
        precision: The `precision` setting.

    Attributes:
        head: Takes one [row_count, size] tensor per pooling.
        poolings: Names of the head's inputs, in order.
        process_count: Number of processes that divide each batch. It is above 1 only during `fit`.
    """

    head: nn.Module
    poolings: list[str]

    def __init__(self, source: ModelSource, precision: str) -> None:
        super().__init__()
        self.encoder = PooledEncoder(source)
        self.precision = precision
        self.process_count = 1

    def get_head_config(self) -> dict[str, Any]:
        """Return what a saved model needs, in addition to the settings, to rebuild the head."""
        return {}

    def save_for_other_libraries(self, directory: Path) -> None:
        """Add the files with which another library can load the head, if there is such a library."""

    def collate_batch(self, dataset: TokenizedDataset, rows: np.ndarray, poolings: Sequence[str] = ()) -> EncoderBatch:
        """Collate the part of `rows` that this process encodes. `poolings` defaults to those of the head."""
        poolings = poolings or self.poolings
        if self.process_count == 1:
            return self.encoder.collate_batch(dataset, rows, poolings)
        rank = get_distributed_state().process_index
        rank_mask = assign_rows_to_rank(
            dataset.passage_indices[rows], dataset.passage_lengths, rank, self.process_count
        )
        # Every process must take part in the backward pass, so one without rows encodes a row and discards it.
        local_rows = rows[rank_mask] if rank_mask.any() else rows[:1]
        return replace(self.encoder.collate_batch(dataset, local_rows, poolings), rank_mask=rank_mask)

    def _pool(
        self, dataset: TokenizedDataset, batch: EncoderBatch, stop_after_frozen_layers: bool = False
    ) -> dict[str, torch.Tensor]:
        pooled = self.encoder(dataset, batch, stop_after_frozen_layers)
        return pooled if batch.rank_mask is None else all_gather_with_gradient(pooled, batch.rank_mask)

    def forward(self, dataset: TokenizedDataset, batch: EncoderBatch) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the first pooling's vectors, [row_count, hidden_size], and the head's output in float32."""
        pooled = self._pool(dataset, batch)
        head_inputs = [pooled[pooling] for pooling in self.poolings]
        with torch.autocast(self.encoder.device.type, enabled=False):
            return head_inputs[0], self.head(*head_inputs)

    def _run_inference(
        self, dataset: TokenizedDataset, poolings: Sequence[str], compute: Callable[[EncoderBatch], torch.Tensor]
    ) -> torch.Tensor:
        """Apply `compute` to all rows, without gradients or dropout. The result is in the order of the rows."""
        if self.training:
            self.eval()
        outputs = torch.empty(0)
        row_batches = self.encoder.split_for_inference(dataset, self.process_count)
        advice = "Remove other models from it, or use a smaller encoder."
        with torch.no_grad(), autocast(self.precision), wrap_out_of_memory_error(advice):
            for rows in track_progress(row_batches, "encoding"):
                row_indices = torch.from_numpy(rows).to(self.encoder.device)
                values = compute(self.collate_batch(dataset, rows, poolings).to(self.encoder.device))
                if not len(outputs):
                    outputs = values.new_empty(len(dataset), *values.shape[1:])
                outputs[row_indices] = values
        return outputs

    def predict_head_outputs(self, dataset: TokenizedDataset) -> torch.Tensor:
        """Return the head's output for all rows, [row_count, output_size]."""
        return self._run_inference(dataset, self.poolings, lambda batch: self(dataset, batch)[1])

    def encode_rows(self, dataset: TokenizedDataset, pooling: str, use_frozen_cache: bool = False) -> torch.Tensor:
        """Return the pooled vectors of all rows, [row_count, hidden_size].

        With `use_frozen_cache`, the cached output of the frozen layers is pooled if `dataset` has it. That is a
        cheap approximation of the full encoder.
        """
        stop_early = use_frozen_cache and dataset.frozen_hidden_states is not None
        return self._run_inference(dataset, [pooling], lambda batch: self._pool(dataset, batch, stop_early)[pooling])

    def cache_frozen_layers(self, dataset: TokenizedDataset) -> TokenizedDataset:
        """Return a copy of `dataset` with the output of the frozen layers, if it can be cached."""
        self.eval()
        row_batches = track_progress(self.encoder.split_for_inference(dataset), "frozen layers")
        dtype = get_dtype(self.precision, self.encoder.device)
        with torch.no_grad(), autocast(self.precision):
            return self.encoder.cache_frozen_layers(dataset, row_batches, dtype)
