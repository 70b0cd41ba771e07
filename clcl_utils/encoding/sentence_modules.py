"""Read and write the modules that sentence-transformers applies around a transformer."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors.torch import load_file, save_file
from torch import nn

from .hub import ModelSource

# The activations of a Dense module that can be read, by class name.
ACTIVATIONS: dict[str, type[nn.Module]] = {
    activation.__name__: activation
    for activation in (nn.Identity, nn.Tanh, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.Sigmoid)
}
_LEGACY_POOLING_KEYS = {"cls": "cls_token", "mean": "mean_tokens", "max": "max_tokens"}
_SENTENCE_FEATURE = "sentence_embedding"


class SentenceConfig(BaseModel, frozen=True):
    """What a checkpoint computes in addition to its transformer. The field names are keys of a saved model.

    Attributes:
        pooling: Name of the pooling.
        dense: Input size, output size, whether there is a bias, and the activation, of each dense layer.
        normalize_before: Indices of the dense layers whose input is scaled to unit length.
        truncate_dim: Number of leading dimensions that are kept of the final vector.
        prompt: Prefix of every text.
        lowercase: Whether texts are lowercased.
        max_length: Token count at which a text is truncated.
    """

    pooling: str = "mean"
    dense: list[tuple[int, int, bool, str]] = []
    normalize_before: list[int] = []
    truncate_dim: int | None = None
    prompt: str = ""
    lowercase: bool = False
    max_length: int | None = None


def _get_pooling_name(module_config: dict[str, Any]) -> str:
    if "pooling_mode" in module_config:
        modes = module_config["pooling_mode"]
        return modes if isinstance(modes, str) else "+".join(modes)
    names = {f"pooling_mode_{key}": name for name, key in _LEGACY_POOLING_KEYS.items()}
    modes = [names.get(key, key) for key, value in module_config.items() if key.startswith("pooling_mode_") and value]
    return "+".join(modes) or "mean"


def read_sentence_config(source: ModelSource, pooling: str) -> tuple[SentenceConfig, list[dict[str, torch.Tensor]]]:
    """Read what sentence-transformers computes for a checkpoint.

    Args:
        source: The checkpoint. A plain transformer has mean pooling and no further modules.
        pooling: "auto" for the checkpoint's modules. Another pooling replaces every module after the transformer.

    Returns:
        The configuration, and the state dictionary of each of its dense layers.

    Raises:
        ValueError: The checkpoint has a module whose output cannot be reproduced.
    """
    modules = source.read_json("modules.json") or []
    if not modules:
        return SentenceConfig(pooling="mean" if pooling == "auto" else pooling), []
    model_config = source.read_json("config_sentence_transformers.json") or {}
    transformer_config = source.read_json("sentence_bert_config.json") or {}
    config: dict[str, Any] = {
        "prompt": (model_config.get("prompts") or {}).get(model_config.get("default_prompt_name")) or "",
        "lowercase": transformer_config.get("do_lower_case", False),
        "max_length": transformer_config.get("max_seq_length"),
    }
    if pooling != "auto":
        return SentenceConfig(pooling=pooling, **config), []

    dense_layers: list[tuple[int, int, bool, str]] = []
    dense_weights = []
    normalize_before = []
    for module in modules:
        module_type = module["type"].rpartition(".")[2]
        is_supported = module_type == "Transformer"
        if module_type == "Normalize":
            normalize_before.append(len(dense_layers))
            is_supported = "pooling" in config
        elif module_type == "Pooling":
            module_config = source.read_json(f"{module['path']}/config.json")
            config["pooling"] = _get_pooling_name(module_config)
            excludes_prompt = config["prompt"] and not module_config.get("include_prompt", True)
            is_supported = config["pooling"] in _LEGACY_POOLING_KEYS and not excludes_prompt
        elif module_type == "Dense":
            module_config = source.read_json(f"{module['path']}/config.json")
            activation = module_config["activation_function"].rpartition(".")[2]
            sizes = module_config["in_features"], module_config["out_features"]
            dense_layers.append((*sizes, module_config["bias"], activation))
            weights_path = source.get_file(f"{module['path']}/model.safetensors")
            features = {module_config.get(f"module_{side}_name") or _SENTENCE_FEATURE for side in ("input", "output")}
            is_plain = features == {_SENTENCE_FEATURE} and not module_config.get("use_residual")
            is_supported = is_plain and activation in ACTIVATIONS and weights_path is not None
            if weights_path:
                weights = load_file(weights_path)
                dense_weights.append({key.removeprefix("linear."): value for key, value in weights.items()})
        if not is_supported or not module["type"].startswith("sentence_transformers."):
            raise ValueError(
                f"{source.name} has a {module_type} module that is not supported. "
                "Set `pooling` to use its transformer without its modules."
            )
    config |= {"dense": dense_layers, "normalize_before": normalize_before}
    return SentenceConfig(truncate_dim=model_config.get("truncate_dim"), **config), dense_weights


def write_sentence_modules(
    directory: Path, config: SentenceConfig, hidden_size: int, layers: Sequence[tuple[nn.Linear, nn.Module] | None]
) -> None:
    """Write the files with which `SentenceTransformer(directory)` computes the same unit vectors.

    Args:
        directory: A directory that holds the transformer.
        config: Provides the pooling and the preprocessing of the text.
        hidden_size: Size of the transformer's output.
        layers: The layers after the pooling: a linear layer with its activation, or None for a normalization.
    """
    modules = [{"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}]

    def write_json(path: Path, content: Any) -> None:
        path.write_text(json.dumps(content, indent=2), "utf-8")

    def add_module(module_type: str, module_config: dict[str, Any]) -> Path:
        index = len(modules)
        path = f"{index}_{module_type}"
        modules.append(
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{module_type}"}
        )
        (directory / path).mkdir()
        write_json(directory / path / "config.json", module_config)
        return directory / path

    def add_dense(weight: torch.Tensor, bias: torch.Tensor | None, activation: nn.Module, **options: str) -> None:
        module_config = {
            "in_features": weight.shape[1],
            "out_features": weight.shape[0],
            "bias": bias is not None,
            "activation_function": f"{type(activation).__module__}.{type(activation).__name__}",
        }
        weights = {"linear.weight": weight} if bias is None else {"linear.weight": weight, "linear.bias": bias}
        save_file(weights, add_module("Dense", module_config | options) / "model.safetensors")

    # The library has no min pooling, so it is written as min(x) = -max(-x).
    is_min = config.pooling == "min"
    if is_min:
        add_dense(-torch.eye(hidden_size), None, nn.Identity(), module_input_name="token_embeddings")
    pooling = "max" if is_min else config.pooling
    pooling_flags = {f"pooling_mode_{key}": name == pooling for name, key in _LEGACY_POOLING_KEYS.items()}
    add_module("Pooling", {"word_embedding_dimension": hidden_size, **pooling_flags})
    if is_min:
        add_dense(-torch.eye(hidden_size), None, nn.Identity())
    for layer in [*layers, None]:
        if layer is None:
            add_module("Normalize", {})
        else:
            linear, activation = layer
            add_dense(linear.weight, linear.bias, activation)

    write_json(directory / "modules.json", modules)
    transformer_config = {"max_seq_length": config.max_length, "do_lower_case": config.lowercase}
    write_json(directory / "sentence_bert_config.json", transformer_config)
    prompts = {"prompts": {"default": config.prompt}, "default_prompt_name": "default"} if config.prompt else {}
    write_json(directory / "config_sentence_transformers.json", prompts)
