"""Figures of tables, models and runs. Each function returns an object that a notebook displays."""

from .experiments import gains, learning_curve, transfer, versus_published
from .senses import sense_map, sweeps
from .text import highlight
from .training import difficulty, losses
from .usage import label_balance, split_map, usage_maps

__all__ = [
    "difficulty",
    "gains",
    "highlight",
    "label_balance",
    "learning_curve",
    "losses",
    "sense_map",
    "split_map",
    "sweeps",
    "transfer",
    "usage_maps",
    "versus_published",
]
