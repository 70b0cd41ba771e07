"""The encoder, its pooling, and the layers that produce a sense vector."""

import copy
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from ..encoding.hub import ModelSource
from ..encoding.sentence_modules import ACTIVATIONS, SentenceConfig, read_sentence_config, write_sentence_modules
from ..encoding.tokenization import TokenizedDataset, tokenize_targets
from ..training.network import Network
from .settings import SenseSettings

_PROJECTION_ACTIVATIONS = {
    "elu": nn.ELU,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
}


class Normalize(nn.Module):
    """Scales each row to unit length."""

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return F.normalize(vectors)


class Truncate(nn.Module):
    """Keeps the first `output_size` of `input_size` columns."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        self.input_size = input_size
        self.output_size = output_size

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return vectors[:, : self.output_size]


def _fold_batch_norm(batch_norm: Any, linear: nn.Linear) -> nn.Linear:
    """Return one linear layer that equals `linear(batch_norm(x))` in evaluation mode."""
    scale = batch_norm.weight / (batch_norm.running_var + batch_norm.eps).sqrt()
    folded = copy.deepcopy(linear)
    folded.weight.mul_(scale)
    folded.bias.add_(linear.weight @ (batch_norm.bias - batch_norm.running_mean * scale))
    return folded


class SenseNetwork(Network):
    """The network of `SenseEncoder`. The positions of the head's layers are keys of a saved model.

    Args:
        source: The encoder's directory or Hub repository.
        settings: Provides the pooling, the projection and the precision.
        head_config: The result of `get_head_config` for a saved model. If None, it is read from the checkpoint.
    """

    head: nn.Sequential

    def __init__(self, source: ModelSource, settings: SenseSettings, head_config: dict[str, Any] | None) -> None:
        super().__init__(source, settings.precision)
        dense_weights: list[dict[str, torch.Tensor]] = []
        if head_config is None:
            config, dense_weights = read_sentence_config(source, settings.pooling)
        else:
            config = SentenceConfig(**head_config)
        max_length = min(config.max_length or self.encoder.max_length, self.encoder.max_length)
        self.config = config.model_copy(update={"max_length": max_length})
        self.poolings = [config.pooling]

        self.head = nn.Sequential()
        size = self.encoder.hidden_size
        for index, (input_size, size, has_bias, activation) in enumerate(config.dense):
            if index in config.normalize_before:
                self.head.append(Normalize())
            linear = nn.Linear(input_size, size, has_bias)
            if dense_weights:
                linear.load_state_dict(dense_weights[index])
            self.head.extend([linear, ACTIVATIONS[activation]()])
        if config.truncate_dim and config.truncate_dim < size:
            self.head.append(Truncate(size, config.truncate_dim))
            size = config.truncate_dim
        if settings.size:  # Figure 1 of the paper
            activation_layer = _PROJECTION_ACTIVATIONS[settings.activation]()
            self.head.extend([nn.BatchNorm1d(size), nn.Linear(size, settings.size), activation_layer])

    def tokenize(self, texts: list[str]) -> TokenizedDataset:
        """Tokenize phrases as sentence-transformers does for this checkpoint. Each whole phrase is its target."""
        assert self.config.max_length
        texts = [self.config.prompt + text for text in texts]
        if self.config.lowercase:
            texts = [text.lower() for text in texts]
        spans = [[(0, len(text))] for text in texts]
        return tokenize_targets(self.encoder.tokenizer, texts, spans, self.config.max_length, self.config.max_length)

    def get_head_config(self) -> dict[str, Any]:
        return self.config.model_dump()

    @torch.no_grad()
    def save_for_other_libraries(self, directory: Path) -> None:
        """Write the head as modules of sentence-transformers, which has only dense layers and normalization."""
        layers: list[tuple[nn.Linear, nn.Module] | None] = []
        for index, layer in enumerate(self.head):
            if isinstance(layer, Normalize):
                layers.append(None)
            elif isinstance(layer, Truncate):
                selection = nn.utils.skip_init(nn.Linear, layer.input_size, layer.output_size, bias=False)
                nn.init.eye_(selection.weight)
                layers.append((selection, nn.Identity()))
            elif isinstance(layer, nn.Linear):
                if index and isinstance(self.head[index - 1], nn.BatchNorm1d):
                    layer = _fold_batch_norm(self.head[index - 1], layer)
                layers.append((layer, self.head[index + 1]))
        write_sentence_modules(directory, self.config, self.encoder.hidden_size, layers)
