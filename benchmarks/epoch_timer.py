"""A Trainer callback that measures the time to the best dev score."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from transformers import TrainerCallback

from .measuring import Row


class EpochTimer(TrainerCallback):
    """Times each epoch of a Trainer, and then calls `compute_dev_score` outside the timed interval."""

    def __init__(self, compute_dev_score: Callable[[], float]) -> None:
        self.compute_dev_score = compute_dev_score
        self.durations: list[float] = []
        self.scores: list[float] = []
        self.start_time = 0.0

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        self.start_time = time.perf_counter()

    def on_epoch_end(self, *_: Any, **__: Any) -> None:
        self.durations.append(time.perf_counter() - self.start_time)
        self.scores.append(self.compute_dev_score())
        print(f"  dev score {self.scores[-1]:.3f} after {sum(self.durations):.0f} s", flush=True)

    def get_best_epoch(self, score_name: str) -> Row:
        """Return the best score as `score_name`, and the `epochs` and training `seconds` that reach it."""
        epoch_count = int(np.argmax(self.scores)) + 1
        seconds = sum(self.durations[:epoch_count])
        return {"seconds": seconds, score_name: self.scores[epoch_count - 1], "epochs": epoch_count}
