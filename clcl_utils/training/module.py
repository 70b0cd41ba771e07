"""The interface between a paper's method and the trainer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from ..encoding.batch import Batch
from .network import Network


@dataclass(frozen=True)
class StepOutput:
    """The result of a forward pass.

    Attributes:
        losses: Scalar losses by name. Their sum is minimized.
        difficulty_scores: [scored_row_count] d of Eq. 3, without gradients.
    """

    losses: dict[str, torch.Tensor]
    difficulty_scores: torch.Tensor


@dataclass(frozen=True)
class Schedule:
    """The length and the learning rate of a run. `total_steps` may end the last epoch early."""

    epochs: int
    steps_per_epoch: int
    total_steps: int
    learning_rate: float


class TrainingModule[Sample, BatchType: Batch](nn.Module, ABC):
    """A training method. For each step the trainer calls `collate_batch`, `forward` and `on_step_end`.

    Attributes:
        network: The network, which is trained in place.
        schedule: The length and the learning rate of the run.
        supports_cuda_graphs: Whether `forward` never reads a value back to the host, and ignores the repeated
            entries that `StaticShapePadding` adds to a batch.
    """

    network: Network
    schedule: Schedule
    supports_cuda_graphs: bool

    @abstractmethod
    def iterate_samples(self, epoch: int, completed_steps: int) -> Iterator[Sample]:
        """Yield the selection of rows for each step of `epoch`, which counts from 1, after `completed_steps`."""

    @abstractmethod
    def collate_batch(self, sample: Sample) -> BatchType:
        """Build the input of `forward` on the host, without changing any state."""

    @abstractmethod
    def forward(self, batch: BatchType) -> StepOutput:
        """Compute the losses of a batch on the device."""

    @abstractmethod
    def on_step_end(self, sample: Sample, difficulty_scores: np.ndarray, epoch: int, step: int) -> None:
        """Update the state on the host. `step` counts from 1 over all epochs."""

    @abstractmethod
    def on_epoch_end(self, epoch: int) -> dict[str, float]:
        """Return the metrics of `epoch`. The epoch with the highest "dev_score" is kept, or else the last."""

    @abstractmethod
    def training_state_dict(self) -> dict[str, Any]:
        """Return the state that a checkpoint needs in addition to the weights. Its keys are part of the format."""

    @abstractmethod
    def load_training_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `training_state_dict`."""
