"""A pretrained transformer that turns the rows of a table into pooled vectors. Both papers use it."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from ..text.words import Span
from .batch import EncoderBatch, PackedTokens, PaddedTokens, PoolingIndices
from .hub import ModelSource, suppress_transformers_logging
from .packing import build_attention_bias, get_token_positions, pack_passages, round_up, run_packed_layer
from .pooling import pool_token_vectors, select_pooled_tokens
from .pretrained import PACKED_MODEL_TYPES, load_encoder
from .tokenization import TokenizedDataset, tokenize_targets

CPU_INFERENCE_TOKENS = 1536  # per forward pass without gradients
GPU_INFERENCE_TOKENS = 8192
MAX_FROZEN_CACHE_BYTES = 4 * 1024**3  # for one table's output of the frozen layers
MAX_PASSAGE_LENGTH = 512


def _set_dropout(module: nn.Module, probability: float) -> None:
    for submodule in module.modules():
        if isinstance(submodule, nn.Dropout):
            submodule.p = probability


class PooledEncoder(nn.Module):
    """An encoder with its tokenizer. BERT, RoBERTa and XLM-R run packed, and other encoders run padded.

    Args:
        source: The encoder's directory or Hub repository.

    Attributes:
        is_packed: Whether the packed backend is used. Only that one can cache the output of frozen layers.
        max_length: Maximum token count of a passage.
        frozen_layer_count: Number of lower layers that are not trained.
    """

    def __init__(self, source: ModelSource) -> None:
        super().__init__()
        self.model, self.tokenizer = load_encoder(source)
        config = self.model.config
        self.hidden_size: int = config.hidden_size
        self.layer_count: int = config.num_hidden_layers
        self.is_packed = config.model_type in PACKED_MODEL_TYPES
        # RoBERTa counts positions from its padding id + 1, and BERT from 0.
        self._first_position = getattr(getattr(self.model, "embeddings", None), "padding_idx", -1) + 1
        position_count = getattr(config, "max_position_embeddings", MAX_PASSAGE_LENGTH) - self._first_position
        self.max_length: int = min(position_count, self.tokenizer.model_max_length, MAX_PASSAGE_LENGTH)
        self.frozen_layer_count = 0
        self._attention_dropout = 0.0
        self._half_precision_layers: dict[int, tuple[Any, nn.Module]] = {}

    @property
    def device(self) -> torch.device:
        """The device of the weights."""
        return self.model.device

    def train(self, mode: bool = True) -> Self:
        """Set the training mode. Training frees the half-precision copies that inference has made."""
        if mode:
            self._half_precision_layers = {}
        return super().train(mode)

    def get_freezable_layers(self) -> list[nn.Module]:
        """Return the transformer layers in order. The list is empty if they share weights, as in ALBERT."""
        for module in self.model.modules():
            if isinstance(module, nn.ModuleList) and len(module) == self.layer_count:
                return list(module)
        return []

    def configure_training(self, frozen_layers: int, train_embeddings: bool, dropout: float) -> None:
        """Freeze the lower layers, and set the dropout of the others.

        Args:
            frozen_layers: Number of lower layers to freeze.
            train_embeddings: Whether the embeddings are trained. They are always frozen below a frozen layer.
            dropout: Dropout probability of the trained modules. Frozen modules have no dropout.

        Raises:
            ValueError: The encoder does not have `frozen_layers` separate layers.
        """
        layers = self.get_freezable_layers()
        if frozen_layers > len(layers):
            reason = f"has only {len(layers)} layers" if layers else "shares its weights between layers"
            raise ValueError(f"`frozen_layers` is {frozen_layers}, but the encoder {reason}.")
        self.frozen_layer_count = frozen_layers
        self._attention_dropout = dropout
        _set_dropout(self.model, dropout)
        if frozen_layers or not train_embeddings:
            embeddings = getattr(self.model, "embeddings", self.model.get_input_embeddings())
            for module in [embeddings, *layers[:frozen_layers]]:
                module.requires_grad_(False)
                _set_dropout(module, 0.0)

    def save(self, directory: Path) -> None:
        """Write the model and the tokenizer to `directory` in the layout of transformers."""
        with suppress_transformers_logging():
            self.model.save_pretrained(directory)
            self.tokenizer.save_pretrained(directory)

    def tokenize(
        self, texts: Sequence[str], spans: Sequence[list[Span]], window: int, merge_windows: bool = False
    ) -> TokenizedDataset:
        """Call `tokenize_targets` with this encoder's tokenizer and `max_length`."""
        return tokenize_targets(self.tokenizer, texts, spans, window, self.max_length, merge_windows)

    def split_for_inference(self, dataset: TokenizedDataset, process_count: int = 1) -> list[np.ndarray]:
        """Return the row indices of batches that cover `dataset`. A batch has passages of similar length."""
        token_budget = process_count * (CPU_INFERENCE_TOKENS if self.device.type == "cpu" else GPU_INFERENCE_TOKENS)
        longest_first = np.argsort(-dataset.passage_lengths, kind="stable")
        batch_indices = np.cumsum(dataset.passage_lengths[longest_first]) // token_budget
        rows_by_passage = dataset.group_rows_by_passage()
        return [
            np.concatenate([rows_by_passage[passage] for passage in passages])
            for passages in np.split(longest_first, np.flatnonzero(np.diff(batch_indices)) + 1)
        ]

    def _collate_passages(
        self, dataset: TokenizedDataset, passages: np.ndarray, output_token_indices: np.ndarray
    ) -> EncoderBatch:
        """Build a batch without poolings. `output_token_indices` count over the concatenated `passages`."""
        if not self.is_packed:
            input_ids = [dataset.passages[passage] for passage in passages]
            padded = self.tokenizer.pad({"input_ids": input_ids}, padding_side="right", return_tensors="np")
            return EncoderBatch(PaddedTokens(padded["input_ids"], padded["attention_mask"]), output_token_indices, {})

        # One filler passage of repeated tokens rounds the token count up. No pooling reads it.
        lengths = dataset.passage_lengths[passages]
        token_count = round_up(lengths.sum())
        lengths = np.append(lengths, token_count - lengths.sum())
        dataset_indices = np.resize(dataset.get_token_indices(passages), token_count)
        tokens = PackedTokens(
            layout=pack_passages(lengths),
            input_ids=dataset.token_ids[dataset_indices],
            position_ids=get_token_positions(lengths) + self._first_position,
            dataset_indices=dataset_indices,
        )
        return EncoderBatch(tokens, np.resize(output_token_indices, round_up(len(output_token_indices))), {})

    def collate_batch(self, dataset: TokenizedDataset, rows: np.ndarray, poolings: Sequence[str]) -> EncoderBatch:
        """Build the input of `forward` on the host.

        Args:
            dataset: The tokenized table.
            rows: [row_count] row indices, which may repeat. Each distinct passage is encoded once.
            poolings: Names of the poolings to compute.

        Returns:
            The batch.
        """
        passages, row_to_passage = np.unique(dataset.passage_indices[rows], return_inverse=True)
        lengths = dataset.passage_lengths[passages]
        row_starts = (np.cumsum(lengths) - lengths)[row_to_passage]
        token_indices = {}
        token_counts = {}
        for pooling in poolings:
            positions, token_counts[pooling] = select_pooled_tokens(dataset, rows, pooling)
            token_indices[pooling] = np.repeat(row_starts, token_counts[pooling]) + positions
        output_token_indices = np.unique(np.concatenate(list(token_indices.values())))

        pooling_indices = {}
        for pooling, indices in token_indices.items():
            if pooling == "word":
                source_indices = dataset.token_ids[dataset.get_token_indices(passages)[indices]]
            else:
                source_indices = output_token_indices.searchsorted(indices)
            pooling_indices[pooling] = PoolingIndices(
                source_indices=source_indices,
                row_indices=np.repeat(np.arange(len(rows)), token_counts[pooling]),
                token_mask=np.ones(len(indices), dtype=bool),
                token_counts=token_counts[pooling],
            )
        return replace(self._collate_passages(dataset, passages, output_token_indices), poolings=pooling_indices)

    def _get_layer(self, index: int) -> Any:
        """Return a layer or, for inference under autocast, a copy whose weights need no cast in each call."""
        layer = self.model.encoder.layer[index]
        if self.training or torch.is_grad_enabled() or not torch.is_autocast_enabled(self.device.type):
            return layer
        dtype = torch.get_autocast_dtype(self.device.type)
        version = dtype, self.device, *(weight._version for weight in layer.parameters())
        if index not in self._half_precision_layers or self._half_precision_layers[index][0] != version:
            cast_weights = {}
            for module in layer.modules():
                for weight in module.parameters() if isinstance(module, nn.Linear) else ():
                    cast_weights[id(weight)] = nn.Parameter(weight.to(dtype), requires_grad=False)
            self._half_precision_layers[index] = version, copy.deepcopy(layer, memo=cast_weights)
        return self._half_precision_layers[index][1]

    def _compute_hidden_states(self, dataset: TokenizedDataset, batch: EncoderBatch, layer_count: int) -> torch.Tensor:
        """Return [output_token_count, hidden_size], the output tokens after the first `layer_count` layers."""
        tokens = batch.tokens
        if isinstance(tokens, PaddedTokens):
            output = self.model(input_ids=tokens.input_ids, attention_mask=tokens.attention_mask)
            return output.last_hidden_state[tokens.attention_mask.bool()][batch.output_token_indices]

        if dataset.frozen_hidden_states is None:
            first_layer = 0
            input_ids = tokens.input_ids[None]
            hidden_states = self.model.embeddings(
                input_ids, position_ids=tokens.position_ids[None], token_type_ids=torch.zeros_like(input_ids)
            )[0]
        else:
            first_layer = self.frozen_layer_count
            hidden_states = dataset.frozen_hidden_states.index_select(0, tokens.dataset_indices)
        if first_layer == layer_count:
            return hidden_states.index_select(0, batch.output_token_indices)

        bias = build_attention_bias(tokens.layout)
        for index in range(first_layer, layer_count):
            hidden_states = run_packed_layer(
                self._get_layer(index),
                hidden_states,
                tokens.layout.packed_indices,
                bias,
                dropout=self._attention_dropout if self.training and index >= self.frozen_layer_count else 0.0,
                output_token_indices=batch.output_token_indices if index == layer_count - 1 else None,
            )
        return hidden_states

    def forward(
        self, dataset: TokenizedDataset, batch: EncoderBatch, stop_after_frozen_layers: bool = False
    ) -> dict[str, torch.Tensor]:
        """Encode and pool a batch.

        Args:
            dataset: The table that `batch` was collated from.
            batch: The result of `collate_batch`, on the encoder's device.
            stop_after_frozen_layers: Whether to pool the output of the frozen layers instead of the last layer.

        Returns:
            For each pooling of the batch, [row_count, hidden_size] in float32.
        """
        layer_count = self.frozen_layer_count if stop_after_frozen_layers else self.layer_count
        hidden_states = self._compute_hidden_states(dataset, batch, layer_count).float()
        pooled = {}
        for pooling, indices in batch.poolings.items():
            if pooling == "word":
                token_vectors = self.model.get_input_embeddings()(indices.source_indices)
            else:
                token_vectors = hidden_states.index_select(0, indices.source_indices)
            pooled[pooling] = pool_token_vectors(token_vectors, indices, pooling)
        return pooled

    def cache_frozen_layers(
        self, dataset: TokenizedDataset, row_batches: Iterable[np.ndarray], dtype: torch.dtype
    ) -> TokenizedDataset:
        """Run the frozen layers once, so that no epoch has to repeat them.

        Args:
            dataset: The tokenized table.
            row_batches: The result of `split_for_inference`.
            dtype: Type of the cached values.

        Returns:
            A copy of `dataset` with `frozen_hidden_states`. It is `dataset` itself if no layer is frozen, if the
            backend is padded, or if the cache would exceed `MAX_FROZEN_CACHE_BYTES`.
        """
        byte_count = len(dataset.token_ids) * self.hidden_size * dtype.itemsize
        if not self.is_packed or not self.frozen_layer_count or byte_count > MAX_FROZEN_CACHE_BYTES:
            return dataset
        cache = torch.empty(len(dataset.token_ids), self.hidden_size, dtype=dtype, device=self.device)
        for rows in row_batches:
            passages = np.unique(dataset.passage_indices[rows])
            token_indices = dataset.get_token_indices(passages)
            batch = self._collate_passages(dataset, passages, np.arange(len(token_indices))).to(self.device)
            hidden_states = self._compute_hidden_states(dataset, batch, self.frozen_layer_count)
            cache[torch.from_numpy(token_indices)] = hidden_states[: len(token_indices)].to(dtype)
        return replace(dataset, frozen_hidden_states=cache)
