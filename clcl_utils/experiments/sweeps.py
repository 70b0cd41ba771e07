"""Vary one setting of the sense encoder at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..io.frames import Rows, to_dataframe
from ..senses.encoder import SenseEncoder
from ..senses.retrieval import score_neighbours
from .cache import get_or_compute_metrics

# Absar, section 4.
PAPER_SWEEPS: dict[str, Sequence[Any]] = {
    "size": [16, 32, 64, 128, 256],
    "activation": ["elu", "relu", "leaky_relu", "sigmoid", "tanh"],
    "learning_rate": [1e-3, 1e-4, 1e-5],
    "pooling": ["mean", "max", "min", "cls"],
}
# The paper's recipe, shortened so that its 14 distinct runs take minutes and not hours on a CPU.
SHORT_PAPER_SETTINGS: dict[str, Any] = {"recipe": "paper", "steps": 76, "frozen_layers": 8, "dropout": 0.0}
FAST_SWEEPS: dict[str, Sequence[Any]] = {
    "loss": ["infonce", "graded", "triplet"],
    "hard_negatives": [False, True],
    "debias": [False, True],
    "curriculum": ["none", "epoch"],
}


def _score_best_epoch(encoder: SenseEncoder, dev: pd.DataFrame) -> dict[str, Any]:
    best_epoch = encoder.history.query("kept").iloc[0]
    return {
        "dev_mrr": best_epoch["dev_score"],
        "dev_loss": best_epoch["dev_loss"],
        "train_loss": best_epoch["loss"],
        **score_neighbours(dev, encoder.encode(dev)),
        **encoder.get_provenance(),
    }


def run_sweeps(
    train: Rows,
    dev: Rows,
    choices: Mapping[str, Sequence[Any]],
    folder: str | Path | None = None,
    processes: int = 1,
    **base: Any,
) -> Iterator[dict[str, Any]]:
    """Train a sense encoder with each value of each setting. The scores are cached, and the models are not.

    Args:
        train: Senses to train on.
        dev: Senses to select the epoch and to score on.
        choices: Maps a `SenseEncoder` argument to the values to try, which may be callables.
        folder: Directory of the run cache. None selects the default.
        processes: Number of processes that train each model.
        **base: The `SenseEncoder` arguments that all runs share.

    Yields:
        The setting's name as `sweep`, its value as `choice`, the dev scores and the provenance of each run.

    Raises:
        ValueError: Before any training, if a setting is invalid.
    """
    dev = to_dataframe(dev)
    tables = (to_dataframe(train), dev)
    runs = []
    for name, values in choices.items():
        for value in values:
            settings = {**base, name: value}
            SenseEncoder(**settings)  # validates the settings
            runs.append(({"sweep": name, "choice": getattr(value, "__name__", str(value))}, settings))

    compute_scores = partial(_score_best_epoch, dev=dev)
    for run_key, settings in runs:
        scores = get_or_compute_metrics(SenseEncoder(**settings), tables, "sweep", compute_scores, folder, processes)
        yield run_key | scores
