"""A very small RoBERTa with random weights, so that tests and CI need no download."""

import tempfile
from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import RobertaConfig, RobertaModel, RobertaTokenizer

from ..data.corpora import STARTER_DIRECTORY
from ..encoding.hub import suppress_transformers_logging
from ..io.atomic import get_file_lock

_SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def build_tiny_encoder(directory: Path, vocabulary_size: int = 3000, hidden_size: int = 32) -> str:
    """Build the encoder and a tokenizer trained on the starter corpora, unless `directory` has them already.

    Args:
        directory: Destination, in Hugging Face's layout.
        vocabulary_size: Number of BPE tokens.
        hidden_size: Size of the token vectors. It must be even, for the two attention heads.

    Returns:
        `directory` as a string, for the `encoder` argument of a model.
    """
    with get_file_lock(directory):
        if (directory / "model.safetensors").exists():
            return str(directory)
        corpus_files = sorted(str(path) for path in STARTER_DIRECTORY.glob("*.tsv"))
        bpe_tokenizer = ByteLevelBPETokenizer()
        bpe_tokenizer.train(corpus_files, vocabulary_size, show_progress=False, special_tokens=_SPECIAL_TOKENS)
        config = RobertaConfig(
            vocab_size=vocabulary_size,
            hidden_size=hidden_size,
            num_hidden_layers=4,
            num_attention_heads=2,
            intermediate_size=2 * hidden_size,
            max_position_embeddings=130,
        )
        with tempfile.TemporaryDirectory() as bpe_directory, torch.random.fork_rng(), suppress_transformers_logging():
            torch.manual_seed(0)
            RobertaTokenizer(*bpe_tokenizer.save_model(bpe_directory)).save_pretrained(directory)
            RobertaModel(config, add_pooling_layer=False).save_pretrained(directory)
    return str(directory)
