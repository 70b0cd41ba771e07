"""Load a pretrained encoder, and verify that it is the model that it claims to be."""

from contextlib import suppress
from typing import Any

import torch

from ..text.languages import normalize_language
from .hub import ModelSource

PACKED_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")
_UNUSED_WEIGHTS = ("pooler.", "position_ids", "token_type_ids")
# The default English encoders, whose language must be known without a network.
_ENGLISH_ENCODERS = ("FacebookAI/roberta-base", "FacebookAI/roberta-large", "distilbert/distilroberta-base")


def _check_architecture(name: str, config: Any) -> None:
    from transformers import MODEL_FOR_MASKED_LM_MAPPING

    has_decoder = getattr(config, "is_encoder_decoder", False) or getattr(config, "is_decoder", False)
    if has_decoder or type(config) not in MODEL_FOR_MASKED_LM_MAPPING:
        raise ValueError(
            f"{name} has the architecture {config.model_type!r}, which is not supported. Use a bidirectional encoder "
            "such as BERT, RoBERTa, XLM-R or ModernBERT, not a decoder or an encoder-decoder model."
        )


def _check_weights(name: str, model: Any, loading_info: dict[str, Any]) -> None:
    """Refuse a checkpoint whose weights transformers has replaced with random ones, or has dropped."""
    submodules = dict(model.named_children())
    unexpected_keys = [key.removeprefix(f"{model.base_model_prefix}.") for key in loading_info["unexpected_keys"]]
    keys_by_problem = {
        "missing": loading_info["missing_keys"],
        "of another shape": [key for key, *_ in loading_info["mismatched_keys"]],
        "unused": [key for key in unexpected_keys if key.partition(".")[0] in submodules],
    }
    for problem, keys in keys_by_problem.items():
        keys = sorted(key for key in keys if not any(part in key for part in _UNUSED_WEIGHTS))
        if keys:
            raise ValueError(
                f"The weights of {name} do not match its declared architecture {model.config.model_type!r}: "
                f"{len(keys)} tensors are {problem}, such as {keys[0]}. It may need remote code, which is never run."
            )


def load_encoder(source: ModelSource) -> tuple[Any, Any]:
    """Load an encoder in float32, without running a pickle or code from the checkpoint.

    Args:
        source: Its directory or Hub repository.

    Returns:
        The model and the tokenizer.

    Raises:
        FileNotFoundError: The files cannot be read or downloaded.
        ValueError: The architecture is not supported, or the weights do not match it.
    """
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    def load_tokenizer(name: str, **options: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        if len(tokenizer) <= len(tokenizer.all_special_tokens):  # transformers does not raise for missing files.
            raise OSError("The tokenizer's files are missing.")
        return tokenizer

    config = source.load(AutoConfig.from_pretrained, trust_remote_code=False)
    _check_architecture(source.name, config)
    tokenizer = source.load(load_tokenizer, config=config, trust_remote_code=False)
    model_options = {"add_pooling_layer": False} if config.model_type in PACKED_MODEL_TYPES else {}
    model, loading_info = source.load(
        AutoModel.from_pretrained,
        config=config,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        **model_options,
    )
    _check_weights(source.name, model, loading_info)
    return model, tokenizer


def is_default_english_encoder(name: str) -> bool:
    """Return whether `name` is the Hub id of an English encoder that this package uses by default."""
    return any(name in (hub_id, hub_id.partition("/")[2]) for hub_id in _ENGLISH_ENCODERS)


def get_declared_languages(source: ModelSource) -> frozenset[str]:
    """Return the language codes in the metadata of an encoder's model card.

    The set is empty if the card lists no language or cannot be read.
    """
    from huggingface_hub import metadata_load

    if is_default_english_encoder(source.name):
        return frozenset({"en"})
    names: Any = []
    with suppress(Exception):  # A card is optional, and its YAML is often malformed.
        names = metadata_load(source.get_file("README.md"))["language"]  # type: ignore[arg-type,index]
    languages = set()
    for name in names if isinstance(names, list) else [names]:
        with suppress(ValueError):  # such as "multilingual"
            languages.add(normalize_language("no" if name is False else name))  # YAML reads `no` as a boolean.
    return frozenset(languages)
