"""Helpers for the callables that users pass as settings."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import nn


def copy_callable(function: Callable[..., Any], device: torch.device) -> Callable[..., Any]:
    """Return `function` or, for a torch module, a copy on `device`. Training then updates the copy's parameters."""
    return copy.deepcopy(function).to(device) if isinstance(function, nn.Module) else function


def check_output_shape(setting: str, output: object, expected_shape: tuple[int, ...]) -> None:
    """Raise a ValueError unless `output`, the result of the callable `setting`, is a tensor of `expected_shape`."""
    if not isinstance(output, torch.Tensor) or output.shape != expected_shape:
        actual = f"the shape {list(output.shape)}" if isinstance(output, torch.Tensor) else type(output).__name__
        raise ValueError(f"`{setting}` must return a tensor of shape {list(expected_shape)}, but returned {actual}.")
