"""The encoder, the pooling that gives x, and the head that classifies it."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from ..encoding.batch import EncoderBatch
from ..encoding.hub import ModelSource
from ..encoding.tokenization import TokenizedDataset
from ..training.callables import check_output_shape
from ..training.network import Network
from .settings import UsageSettings


class MelbertHead(nn.Module):
    """Compares the target in context with the word alone and with the sentence, after Choi et al. (2021).

    The attribute names are keys of a saved model.

    Args:
        hidden_size: Size of the encoder's output.
        embedding_size: Size of its input embeddings.
    """

    def __init__(self, hidden_size: int, embedding_size: int) -> None:
        super().__init__()
        self.with_word = nn.Linear(hidden_size + embedding_size, hidden_size // 2)
        self.with_sentence = nn.Linear(2 * hidden_size, hidden_size // 2)
        self.out = nn.Linear(hidden_size // 2 * 2, 2)

    def forward(self, target: torch.Tensor, word: torch.Tensor, sentence: torch.Tensor) -> torch.Tensor:
        """Map three [row_count, size] tensors to [row_count, 2] logits."""
        word = F.layer_norm(word, word.shape[1:])
        word_features = self.with_word(torch.cat([target, word], dim=1))
        sentence_features = self.with_sentence(torch.cat([target, sentence], dim=1))
        return self.out(F.gelu(torch.cat([word_features, sentence_features], dim=1)))


class UsageNetwork(Network):
    """The network of `UsageClassifier`.

    Args:
        source: The encoder's directory or Hub repository.
        settings: Provides the pooling, the head and the precision.

    Raises:
        ValueError: A custom `head` does not return a torch module.
    """

    def __init__(self, source: ModelSource, settings: UsageSettings) -> None:
        super().__init__(source, settings.precision)
        hidden_size = self.encoder.hidden_size
        self.poolings = [settings.pooling]
        if callable(settings.head):
            self.head = settings.head(hidden_size)
            if not isinstance(self.head, nn.Module):
                raise ValueError(f"`head` must return a torch.nn.Module, but returned {type(self.head).__name__}.")
        elif settings.head == "melbert":
            self.head = MelbertHead(hidden_size, self.encoder.model.get_input_embeddings().embedding_dim)
            self.poolings += ["word", "cls"]
        else:
            self.head = nn.Linear(hidden_size, 2)

    def forward(self, dataset: TokenizedDataset, batch: EncoderBatch) -> tuple[torch.Tensor, torch.Tensor]:
        """Return x, [row_count, hidden_size], and the logits of literal and figurative, [row_count, 2]."""
        vectors, logits = super().forward(dataset, batch)
        check_output_shape("head", logits, (len(vectors), 2))
        return vectors, logits

    def predict_probabilities(self, dataset: TokenizedDataset) -> np.ndarray:
        """Return [row_count], the probability that each row is figurative."""
        return self.predict_head_outputs(dataset).softmax(dim=1)[:, 1].cpu().numpy()
