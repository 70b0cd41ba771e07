"""Run BERT-style layers on concatenated passages, so that no arithmetic is spent on padding.

Nearly all the work is in the linear layers, which receive one flat list of tokens. Only attention needs the passage
boundaries. For it, the passages are packed into a few rows under a block-diagonal mask.
"""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from .batch import AttentionLayout

SIZE_MULTIPLE = 16  # Sizes are rounded up to this, because CPU backends prepare a kernel for every new shape.
MIN_ROW_WIDTH = 32
_CUDA_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]  # cuDNN's kernel is recompiled for each shape.


def round_up(size: float) -> int:
    """Return the smallest multiple of `SIZE_MULTIPLE` that is at least `size`."""
    return math.ceil(size / SIZE_MULTIPLE) * SIZE_MULTIPLE


def get_token_positions(lengths: np.ndarray) -> np.ndarray:
    """Return each token's position in its passage. Lengths 2, 3 give 0, 1, 0, 1, 2."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return consecutive integers from each start. Starts 5, 20 and lengths 2, 3 give 5, 6, 20, 21, 22."""
    return np.repeat(starts, lengths) + get_token_positions(lengths)


def pack_passages(lengths: np.ndarray, min_width: int = MIN_ROW_WIDTH) -> AttentionLayout:
    """Assign passages to attention rows by first-fit decreasing bin packing.

    Args:
        lengths: [passage_count] token count of each passage.
        min_width: Lower bound of the row width, which is otherwise that of the longest passage.

    Returns:
        The layout. Passage `i` has the segment id `i`.
    """
    width = round_up(max(int(lengths.max()), min_width))
    row_lengths: list[int] = []
    starts = np.zeros_like(lengths)
    row = 0
    previous_length = 0
    for passage in np.argsort(-lengths, kind="stable"):
        length = int(lengths[passage])
        if length != previous_length:  # For an equal length, the earlier rows are known to be too full.
            row = 0
        while row < len(row_lengths) and row_lengths[row] + length > width:
            row += 1
        if row == len(row_lengths):
            row_lengths.append(0)
        starts[passage] = row * width + row_lengths[row]
        row_lengths[row] += length
        previous_length = length

    packed_indices = concatenate_ranges(starts, lengths)
    segment_ids = np.full((len(row_lengths), width), -1)
    segment_ids.flat[packed_indices] = np.repeat(np.arange(len(lengths)), lengths)
    return AttentionLayout(packed_indices, segment_ids)


def build_attention_bias(layout: AttentionLayout) -> torch.Tensor:
    """Return [packed_row_count, 1, width, width], which is 0 within a passage and -inf between passages."""
    is_same_passage = layout.segment_ids[:, None, :, None] == layout.segment_ids[:, None, None, :]
    return torch.where(is_same_passage, 0.0, -torch.inf)


def _compute_attention(
    attention: Any, hidden_states: torch.Tensor, packed_indices: torch.Tensor, bias: torch.Tensor, dropout: float
) -> torch.Tensor:
    """Apply self-attention within each passage. The input and the result are [token_count, hidden_size]."""
    row_count, _, width, _ = bias.shape
    device_type = hidden_states.device.type
    if torch.is_autocast_enabled(device_type):  # Cast once. Autocast would cast for each of the three projections.
        hidden_states = hidden_states.to(torch.get_autocast_dtype(device_type))

    def project_to_heads(projection: torch.nn.Module) -> torch.Tensor:
        """Return [packed_row_count, head_count, width, head_size]."""
        packed = hidden_states.new_zeros(row_count * width, hidden_states.shape[1])
        packed.index_copy_(0, packed_indices, projection(hidden_states))
        return packed.view(row_count, width, attention.num_attention_heads, -1).transpose(1, 2)

    query = project_to_heads(attention.query)
    key = project_to_heads(attention.key)
    value = project_to_heads(attention.value)
    bias = bias.to(query.dtype)
    if query.is_cpu and query.dtype == torch.bfloat16:  # The fused kernel is several times slower in this case.
        logits = torch.add(bias, query @ key.transpose(2, 3), alpha=query.shape[-1] ** -0.5)
        context = F.dropout(logits.softmax(-1), dropout) @ value
    else:
        with sdpa_kernel(_CUDA_KERNELS) if query.is_cuda else nullcontext():
            context = F.scaled_dot_product_attention(query, key, value, bias, dropout)
    return context.transpose(1, 2).reshape(row_count * width, -1).index_select(0, packed_indices)


def run_packed_layer(
    layer: Any,
    hidden_states: torch.Tensor,
    packed_indices: torch.Tensor,
    bias: torch.Tensor,
    dropout: float,
    output_token_indices: torch.Tensor | None = None,
) -> torch.Tensor:
    """Apply one transformer layer to concatenated passages.

    Args:
        layer: A BERT, RoBERTa or XLM-R layer of transformers.
        hidden_states: [token_count, hidden_size].
        packed_indices: [token_count], from the `AttentionLayout`.
        bias: The result of `build_attention_bias`.
        dropout: Dropout probability of the attention weights.
        output_token_indices: [output_token_count] tokens to compute the output for. By default, all.

    Returns:
        [output_token_count, hidden_size].
    """
    context = _compute_attention(layer.attention.self, hidden_states, packed_indices, bias, dropout)
    if output_token_indices is not None:
        context = context.index_select(0, output_token_indices)
        hidden_states = hidden_states.index_select(0, output_token_indices)
    hidden_states = layer.attention.output(context, hidden_states.float())
    return layer.output(layer.intermediate(hidden_states), hidden_states)
