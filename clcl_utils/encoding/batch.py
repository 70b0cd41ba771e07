"""Typed batches. They are collated on the host, so that the work on the device depends only on their shapes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch


@dataclass(frozen=True)
class Batch:
    """Base class of a dataclass whose fields are tensors, nested batches, dictionaries of batches, or None."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                object.__setattr__(self, field.name, torch.from_numpy(value))

    def iterate_tensors(self) -> Iterator[torch.Tensor]:
        """Yield every tensor, including those of nested batches, in a fixed order."""
        for field in fields(self):
            value = getattr(self, field.name)
            for part in value.values() if isinstance(value, dict) else [value]:
                if isinstance(part, Batch):
                    yield from part.iterate_tensors()
                elif part is not None:
                    yield part

    def map_fields(self, transform: Callable[[str, Any], Any]) -> Self:
        """Return a copy in which each tensor and nested batch is replaced by `transform(name, value)`."""
        changes = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, dict):
                changes[field.name] = {key: transform(f"{field.name}.{key}", part) for key, part in value.items()}
            elif value is not None:
                changes[field.name] = transform(field.name, value)
        return replace(self, **changes)

    def to(self, device: torch.device, non_blocking: bool = False) -> Self:
        """Return a copy whose tensors are on `device`."""
        non_blocking = non_blocking or device.type == "cuda"
        return self.map_fields(lambda _, value: value.to(device, non_blocking=non_blocking))


# The type of a `Batch` field. The constructor also accepts a NumPy array, which it converts without copying.
type BatchTensor = torch.Tensor | Any


@dataclass(frozen=True)
class AttentionLayout(Batch):
    """The arrangement of a flat list of tokens in the rows of an attention matrix.

    Attributes:
        packed_indices: [token_count] index of each token in the flattened `segment_ids`.
        segment_ids: [packed_row_count, width] passage that occupies each slot, or -1 for an unused slot.
    """

    packed_indices: BatchTensor
    segment_ids: BatchTensor


@dataclass(frozen=True)
class PackedTokens(Batch):
    """Concatenated passages, the input of the packed backend.

    Attributes:
        layout: The attention layout.
        input_ids: [token_count].
        position_ids: [token_count].
        dataset_indices: [token_count] index of each token in `TokenizedDataset.token_ids`.
    """

    layout: AttentionLayout
    input_ids: BatchTensor
    position_ids: BatchTensor
    dataset_indices: BatchTensor


@dataclass(frozen=True)
class PaddedTokens(Batch):
    """Right-padded passages, the input of the padded backend. Both tensors are [passage_count, width]."""

    input_ids: BatchTensor
    attention_mask: BatchTensor


@dataclass(frozen=True)
class PoolingIndices(Batch):
    """The tokens that one pooling reduces to one vector per row.

    Attributes:
        source_indices: [pooled_token_count] index into the output tokens, or the token id for "word" pooling.
        row_indices: [pooled_token_count] row of each token.
        token_mask: [pooled_token_count] whether the token counts towards a mean.
        token_counts: [row_count] number of tokens of each row.
    """

    source_indices: BatchTensor
    row_indices: BatchTensor
    token_mask: BatchTensor
    token_counts: BatchTensor


@dataclass(frozen=True)
class EncoderBatch(Batch):
    """The input of `PooledEncoder.forward`.

    Attributes:
        tokens: The passages.
        output_token_indices: [output_token_count] tokens that a pooling reads, counted over the concatenated
            passages. The last layer is computed for these tokens only.
        poolings: The indices of each pooling, by its name.
        rank_mask: [global_row_count] rows that this process encodes, or None in a single process.
    """

    tokens: PackedTokens | PaddedTokens
    output_token_indices: BatchTensor
    poolings: dict[str, PoolingIndices]
    rank_mask: BatchTensor | None = None
