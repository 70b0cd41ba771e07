"""CLCL's Algorithm 1. The trainer calls the methods of `UsageModule` in the order in which they are defined."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from ..encoding.batch import Batch, BatchTensor, EncoderBatch
from ..encoding.tokenization import TokenizedDataset
from ..training.callables import check_output_shape, copy_callable
from ..training.curriculum import Curriculum
from ..training.module import Schedule, StepOutput, TrainingModule
from .losses import compute_contrastive_loss, compute_difficulty
from .metrics import score_classes
from .network import UsageNetwork
from .samplers import PairSampler, TripletIndices, TripletVectors
from .settings import UsageSettings

_SCORING_CHUNK_SIZE = 4096  # rows, which bounds the memory of scoring a whole corpus


@dataclass(frozen=True)
class UsageBatch(Batch):
    """The input of one step.

    Attributes:
        encoder_batch: The step's rows, followed by any positives and negatives that must be encoded.
        row_indices: [row_count] indices of the step's rows among the encoded rows.
        sense_ids: [row_count] sense of each of those rows. Its lowest bit is the label.
        row_mask: [row_count] whether a row counts towards the loss.
        triplets: The triplets of the rows that have one.
    """

    encoder_batch: EncoderBatch
    row_indices: BatchTensor
    sense_ids: BatchTensor
    row_mask: BatchTensor
    triplets: TripletIndices


class UsageModule(TrainingModule[np.ndarray, UsageBatch]):
    """Contrastive and curriculum learning of a usage classifier.

    Args:
        network: The network, with its frozen layers configured.
        settings: The settings, with the values that depend on the data resolved.
        dataset: The training rows.
        sampler: The source of positives and negatives.
        dev: The dev rows and their [dev_row_count] label ids, if there is a dev set.
        rng: Source of randomness.
    """

    network: UsageNetwork

    def __init__(
        self,
        network: UsageNetwork,
        settings: UsageSettings,
        dataset: TokenizedDataset,
        sampler: PairSampler,
        dev: tuple[TokenizedDataset, np.ndarray] | None,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        assert settings.epochs and settings.batch_size and settings.learning_rate
        self.network = network
        self.settings = settings
        self.dataset = dataset
        self.sampler = sampler
        self.dev = dev
        device = network.encoder.device
        default_loss = partial(compute_contrastive_loss, temperature=settings.temperature)
        self.contrastive_loss = copy_callable(settings.contrastive_loss or default_loss, device)
        self.difficulty = copy_callable(settings.difficulty or compute_difficulty, device)
        self.supports_cuda_graphs = not settings.get_callables()
        # The ablation without the contrastive loss needs no triplets in its steps, unless they update the scores.
        self.uses_triplets = settings.contrastive or settings.curriculum == "step" or sampler.is_approximate

        labels = sampler.sense_ids % 2
        class_weights = torch.bincount(torch.from_numpy(labels)).float() ** -settings.balance
        self.class_weights = (class_weights / class_weights[labels].mean()).to(device)
        self.units = sampler.group_rows(dataset)
        self.stratum_ids = np.array([settings.stratify and labels[rows].any() for rows in self.units])
        self.batch_size = settings.batch_size
        steps_per_epoch = math.ceil(len(self.units) / self.batch_size)
        total_steps = settings.epochs * steps_per_epoch
        self.schedule = Schedule(settings.epochs, steps_per_epoch, total_steps, settings.learning_rate)

        self.curriculum = Curriculum(settings.curriculum, sampler.sense_ids // 2, rng, settings.jitter)
        if settings.curriculum != "none":
            self.curriculum.difficulty_scores = self.compute_difficulty_scores()
        # For the `difficulty` table. Both are [1 + epochs, row_count], and index 0 is the state before training.
        self.score_history = np.full((1 + settings.epochs, len(dataset)), np.nan)
        self.score_history[0] = self.curriculum.difficulty_scores
        self.step_history = np.zeros(self.score_history.shape, dtype=int)
        self.last_epoch = 0

    def compute_difficulty_scores(self) -> np.ndarray:
        """Return [row_count] d of Eq. 3 for all training rows, with NaN for a row without a triplet."""
        vectors = self.network.encode_rows(self.dataset, self.settings.pooling, self.sampler.is_approximate)
        chunk_count = len(vectors) // _SCORING_CHUNK_SIZE + 1
        row_chunks = np.array_split(np.flatnonzero(self.sampler.has_triplet), chunk_count)
        scores = np.full(len(vectors), np.nan)
        for rows, triplets in zip(row_chunks, self.sampler.get_dataset_triplets(vectors, row_chunks), strict=True):
            scores[rows] = self._score_triplets(triplets).cpu().numpy()
        return scores

    def iterate_samples(self, epoch: int, completed_steps: int) -> Iterator[np.ndarray]:
        """Yield the rows of each step, from easy to hard."""
        return self.curriculum.iterate_batches(self.units, self.batch_size, self.stratum_ids, completed_steps)

    def collate_batch(self, sample: np.ndarray) -> UsageBatch:
        encoded_rows, triplets = self.sampler.collate_triplets(sample, self._select_anchors(sample))
        return UsageBatch(
            encoder_batch=self.network.collate_batch(self.dataset, encoded_rows),
            row_indices=np.arange(len(sample)),
            sense_ids=self.sampler.sense_ids[sample],
            row_mask=np.ones(len(sample), dtype=bool),
            triplets=triplets,
        )

    def forward(self, batch: UsageBatch) -> StepOutput:
        """Compute Eq. 2: the classification loss and the contrastive loss, both divided by the number of rows."""
        vectors, logits = self.network(self.dataset, batch.encoder_batch)
        row_count = batch.row_mask.sum()

        labels = batch.sense_ids % 2
        row_logits = logits.index_select(0, batch.row_indices)
        cross_entropies = F.cross_entropy(row_logits, labels, self.class_weights, reduction="none")
        losses = {"classification_loss": (cross_entropies * batch.row_mask).sum() / row_count}

        reference_vectors = self.sampler.get_reference_vectors(vectors)
        anchor = vectors.index_select(0, batch.triplets.anchors)
        positive = reference_vectors.index_select(0, batch.triplets.positives)
        negative = reference_vectors.index_select(0, batch.triplets.negatives)
        if self.settings.contrastive:
            terms = self.contrastive_loss(anchor, positive, negative)
            check_output_shape("contrastive_loss", terms, (len(anchor),))
            contrastive_loss = (terms * batch.triplets.mask).sum() / row_count
            losses["contrastive_loss"] = self.settings.contrastive_weight * contrastive_loss

        self.sampler.on_forward(batch.sense_ids, vectors.index_select(0, batch.row_indices), batch.row_mask)
        return StepOutput(losses, self._score_triplets((anchor, positive, negative)))

    def on_step_end(self, sample: np.ndarray, difficulty_scores: np.ndarray, epoch: int, step: int) -> None:
        anchor_rows = sample[self._select_anchors(sample)]
        difficulty_scores = difficulty_scores[: len(anchor_rows)]
        self.curriculum.update_scores(anchor_rows, difficulty_scores)
        self.sampler.on_step_end(sample)
        self.score_history[epoch, anchor_rows] = difficulty_scores
        self.step_history[epoch, sample] = step
        self.last_epoch = epoch

    def on_epoch_end(self, epoch: int) -> dict[str, float]:
        """Score all rows again with the current model (Eq. 4), and evaluate on dev."""
        if not self.sampler.is_approximate and self.settings.curriculum not in ("none", "static"):
            self.curriculum.difficulty_scores = self.compute_difficulty_scores()
            self.score_history[epoch] = self.curriculum.difficulty_scores
        if self.dev is None:
            return {}
        dev_dataset, dev_labels = self.dev
        metrics = score_classes(dev_labels, self.network.predict_probabilities(dev_dataset) > 0.5)
        return {"dev_score": metrics["f1_fig"], "dev_macro_f1": metrics["macro_f1"]}

    def _select_anchors(self, rows: np.ndarray) -> np.ndarray:
        return self.sampler.select_anchors(rows) & self.uses_triplets

    @torch.no_grad()
    def _score_triplets(self, triplets: TripletVectors) -> torch.Tensor:
        scores = self.difficulty(*triplets)
        check_output_shape("difficulty", scores, (len(triplets[0]),))
        return scores.detach().float()

    def get_difficulty_table(self) -> pd.DataFrame:
        """Return the columns `row`, `epoch`, `step` and `d`, with one row per training row and epoch."""
        epochs, rows = np.indices((self.last_epoch + 1, len(self.dataset))).reshape(2, -1)
        steps = self.step_history[epochs, rows]
        scores = self.score_history[epochs, rows].round(5)
        return pd.DataFrame({"row": rows, "epoch": epochs, "step": steps, "d": scores})

    def training_state_dict(self) -> dict[str, Any]:
        state = {"epoch": self.last_epoch, "d_by_epoch": self.score_history, "met": self.step_history}
        return state | self.curriculum.state_dict() | self.sampler.state_dict()

    def load_training_state_dict(self, state: dict[str, Any]) -> None:
        self.last_epoch = state["epoch"]
        self.score_history = state["d_by_epoch"]
        self.step_history = state["met"]
        self.curriculum.load_state_dict(state)
        self.sampler.load_state_dict(state)
