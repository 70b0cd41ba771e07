"""Checkpoints: a nested dictionary of tensors, arrays and JSON values, in one safetensors file."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from ..io.atomic import replace_file_atomically

FORMAT_VERSION = 1
CHECKPOINT_FILENAME = "checkpoint.safetensors"


def write_checkpoint(directory: Path, state: dict[str, Any]) -> bool:
    """Replace the checkpoint in `directory` atomically.

    Args:
        directory: The run's checkpoint directory.
        state: The content.

    Returns:
        Whether it was written. A failure, such as a full disk, is only a warning, so that training can continue.
    """
    tensors: dict[str, torch.Tensor] = {}

    def store_tensor(value: torch.Tensor | np.ndarray) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = torch.as_tensor(value).detach().contiguous()
        return {"tensor" if isinstance(value, torch.Tensor) else "array": name}

    metadata = {"state": json.dumps({"format": FORMAT_VERSION, **state}, default=store_tensor)}
    try:
        with replace_file_atomically(directory / CHECKPOINT_FILENAME) as temporary_path:
            save_file(tensors, temporary_path, metadata)
    except (OSError, SafetensorError) as error:
        warnings.warn(f"Could not write a checkpoint to {directory}: {error}", stacklevel=1)
        return False
    return True


def read_checkpoint(directory: Path) -> dict[str, Any] | None:
    """Read the checkpoint in `directory`.

    Returns:
        Its content, or None if there is no checkpoint. A corrupt one gives a warning and None.

    Raises:
        ValueError: A later release wrote the checkpoint.
    """
    path = directory / CHECKPOINT_FILENAME
    if not path.exists():
        return None

    def load_tensor(value: dict[str, Any]) -> Any:
        if value.keys() == {"tensor"}:
            return file.get_tensor(value["tensor"]).clone()
        if value.keys() == {"array"}:
            return file.get_tensor(value["array"]).numpy().copy()
        return value

    try:
        with safe_open(path, "pt") as file:
            state = json.loads(file.metadata()["state"], object_hook=load_tensor)
    except (SafetensorError, json.JSONDecodeError) as error:
        warnings.warn(f"The checkpoint {path} is corrupt ({error}). Training starts from step 0.", stacklevel=1)
        return None
    if state["format"] > FORMAT_VERSION:
        raise ValueError(f"The checkpoint {path} has format {state['format']}. Upgrade clcl_utils to resume it.")
    return state
