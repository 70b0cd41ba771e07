"""Training of sense vectors. The trainer calls the methods of `SenseModule` in the order in which they are defined."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from ..encoding.batch import Batch, BatchTensor, EncoderBatch
from ..encoding.tokenization import TokenizedDataset
from ..training.callables import check_output_shape, copy_callable
from ..training.curriculum import Curriculum, compute_difficulty_from_cosines
from ..training.module import Schedule, StepOutput, TrainingModule
from .batching import group_hard_negatives, group_related_senses, sample_phrases, sample_triplets
from .losses import compute_infonce_loss, compute_triplet_loss
from .network import SenseNetwork
from .retrieval import compute_mean_reciprocal_rank, get_family_ids
from .settings import SenseSettings


class PhraseDataset:
    """A tokenized senses table. Each `*_ids` attribute is [row_count], numbered in the order of first occurrence."""

    def __init__(self, table: pd.DataFrame, tokens: TokenizedDataset) -> None:
        self.table = table
        self.tokens = tokens
        self.sense_ids = pd.factorize(table["sense"])[0]
        self.language_ids = pd.factorize(table["language"])[0]
        self.family_ids = get_family_ids(table)
        self.rows_by_sense = list(pd.Series(self.sense_ids).groupby(self.sense_ids).indices.values())


@dataclass(frozen=True)
class PhraseSample(Batch):
    """The phrases of one step. Every tensor but `negatives` is [phrase_count].

    Attributes:
        rows: Row indices in the dataset. For the triplet loss, the anchors are followed by the positives.
        row_mask: Whether a phrase counts towards the loss.
        text_ids: Equal for phrases with the same text.
        negatives: [triplet_count] indices into `rows`, for the triplet loss.
    """

    rows: BatchTensor
    row_mask: BatchTensor
    sense_ids: BatchTensor
    language_ids: BatchTensor
    family_ids: BatchTensor
    text_ids: BatchTensor
    negatives: BatchTensor | None


@dataclass(frozen=True)
class SenseBatch(Batch):
    """The input of one step."""

    encoder_batch: EncoderBatch
    sample: PhraseSample


def _compare_pairwise(ids: torch.Tensor) -> torch.Tensor:
    return ids[:, None] == ids


class SenseModule(TrainingModule[PhraseSample, SenseBatch]):
    """Metric learning over senses.

    Args:
        network: The network, with its frozen layers configured.
        settings: The settings, with the values that depend on the data resolved.
        train: The training phrases.
        repeated_sense_count: This many leading senses are in every epoch. Each later sense is in one epoch only, and
            the last senses come first.
        dev: The dev phrases, if there is a dev set.
        rng: Source of randomness.
    """

    network: SenseNetwork

    def __init__(
        self,
        network: SenseNetwork,
        settings: SenseSettings,
        train: PhraseDataset,
        repeated_sense_count: int,
        dev: PhraseDataset | None,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        assert settings.epochs and settings.batch_size and settings.learning_rate and settings.margin is not None
        self.network = network
        self.settings = settings
        self.phrases = train
        self.dev = dev
        self.rng = rng
        self.batch_size = settings.batch_size
        self.margin = settings.margin
        self.custom_loss = copy_callable(settings.loss, network.encoder.device) if callable(settings.loss) else None
        # The triplet loss and batch normalization would count the padding.
        self.supports_cuda_graphs = settings.loss in ("infonce", "graded") and not settings.size

        sense_count = len(train.rows_by_sense)
        extra_senses = np.arange(repeated_sense_count, sense_count)[::-1]
        epochs = settings.epochs
        if settings.steps:
            repeated_draws = settings.steps * self.batch_size - len(extra_senses)
            epochs = max(1, math.ceil(repeated_draws / max(repeated_sense_count, self.batch_size)))
        self.senses_by_epoch = [
            np.concatenate([np.arange(repeated_sense_count), senses]) for senses in np.array_split(extra_senses, epochs)
        ]
        epoch_size = len(self.senses_by_epoch[-1])
        steps_per_epoch = min(math.ceil(epoch_size / self.batch_size), epoch_size // 2)
        total_steps = settings.steps or epochs * steps_per_epoch
        epochs = math.ceil(total_steps / steps_per_epoch)
        self.schedule = Schedule(epochs, steps_per_epoch, total_steps, settings.learning_rate)

        self.curriculum = Curriculum(settings.curriculum, np.zeros(sense_count, dtype=int), rng)
        self.sense_order = np.zeros(0, dtype=np.int64)
        self.initial_sense_vectors = self._compute_initial_sense_vectors() if settings.hard_negatives else None

    def _compute_initial_sense_vectors(self) -> np.ndarray:
        """Return [sense_count, hidden_size] centred unit vectors, by which hard negatives are grouped."""
        vectors = self.network.encode_rows(self.phrases.tokens, "span", use_frozen_cache=True)
        sums = np.zeros((len(self.phrases.rows_by_sense), vectors.shape[1]), dtype=np.float32)
        np.add.at(sums, self.phrases.sense_ids, (vectors - vectors.mean(dim=0)).cpu().numpy())
        return F.normalize(torch.from_numpy(sums)).numpy()

    def iterate_samples(self, epoch: int, completed_steps: int) -> Iterator[PhraseSample]:
        if not completed_steps:
            self.sense_order = self._order_senses(self.senses_by_epoch[(epoch - 1) % len(self.senses_by_epoch)])
        for sense_ids in np.array_split(self.sense_order, self.schedule.steps_per_epoch)[completed_steps:]:
            yield self._sample_phrases(self.phrases, sense_ids, self.rng)

    def _order_senses(self, sense_ids: np.ndarray) -> np.ndarray:
        if self.settings.loss == "graded":
            first_rows = [rows[0] for rows in self.phrases.rows_by_sense]
            units = group_related_senses(self.phrases.family_ids[first_rows], sense_ids, self.rng)
        elif self.initial_sense_vectors is not None:
            units = group_hard_negatives(self.initial_sense_vectors, sense_ids, self.rng)
        else:
            units = list(sense_ids[:, None])
        return next(self.curriculum.iterate_batches(units, batch_size=len(units)))

    def _sample_phrases(self, phrases: PhraseDataset, sense_ids: np.ndarray, rng: np.random.Generator) -> PhraseSample:
        rows_by_sense = [phrases.rows_by_sense[sense_id] for sense_id in sense_ids]
        negatives = None
        if self.settings.loss == "triplet":
            rows, negatives = sample_triplets(rows_by_sense, rng)
        else:
            rows = sample_phrases(rows_by_sense, rng)
        return PhraseSample(
            rows=rows,
            row_mask=np.ones(len(rows), dtype=bool),
            sense_ids=phrases.sense_ids[rows],
            language_ids=phrases.language_ids[rows],
            family_ids=phrases.family_ids[rows],
            text_ids=phrases.tokens.passage_indices[rows],
            negatives=negatives,
        )

    def collate_batch(self, sample: PhraseSample) -> SenseBatch:
        return SenseBatch(self.network.collate_batch(self.phrases.tokens, sample.rows.numpy()), sample)

    def forward(self, batch: SenseBatch) -> StepOutput:
        _, vectors = self.network(self.phrases.tokens, batch.encoder_batch)
        with torch.autocast(vectors.device.type, enabled=False):
            return self._compute_step_output(batch.sample, vectors)

    def _compute_step_output(self, sample: PhraseSample, vectors: torch.Tensor) -> StepOutput:
        """Compute the loss of [phrase_count, size] `vectors`. Every mask is [phrase_count, phrase_count]."""
        pair_mask = sample.row_mask[:, None] & sample.row_mask
        other_language_mask = ~_compare_pairwise(sample.language_ids) & pair_mask
        # A text that is listed under two senses translates the phrases of both.
        same_sense_mask = _compare_pairwise(sample.sense_ids).float() @ _compare_pairwise(sample.text_ids).float() > 0
        same_sense_mask = same_sense_mask | same_sense_mask.T
        candidate_mask = other_language_mask
        if self.settings.debias:  # Without negatives in its own language, a phrase drifts towards that language.
            candidate_mask = candidate_mask | (~same_sense_mask & pair_mask)

        if self.custom_loss:
            loss = self.custom_loss(vectors, same_sense_mask, candidate_mask)
            check_output_shape("loss", loss, ())
        elif sample.negatives is not None:
            anchor, positive = vectors.chunk(2)
            loss = compute_triplet_loss(anchor, positive, vectors.index_select(0, sample.negatives), self.margin)
        else:
            related_mask = _compare_pairwise(sample.family_ids) if self.settings.loss == "graded" else None
            temperature = self.settings.temperature
            loss = compute_infonce_loss(
                vectors, same_sense_mask, candidate_mask, temperature, self.margin, related_mask
            )

        # CLCL's d, from the nearest translation and the nearest other phrase in another language
        unit_vectors = F.normalize(vectors.detach())
        cosines = (unit_vectors @ unit_vectors.T).masked_fill(~other_language_mask, -1)
        positive_cosines = cosines.masked_fill(~same_sense_mask, -1).amax(dim=1)
        negative_cosines = cosines.masked_fill(same_sense_mask, -1).amax(dim=1)
        return StepOutput({"loss": loss}, compute_difficulty_from_cosines(positive_cosines, negative_cosines))

    def on_step_end(self, sample: PhraseSample, difficulty_scores: np.ndarray, epoch: int, step: int) -> None:
        sense_ids, row_to_sense = np.unique(sample.sense_ids.numpy(), return_inverse=True)
        score_sums = np.bincount(row_to_sense, difficulty_scores[: len(row_to_sense)])
        self.curriculum.update_scores(sense_ids, score_sums / np.bincount(row_to_sense))

    @torch.no_grad()
    def on_epoch_end(self, epoch: int) -> dict[str, float]:
        if self.dev is None:
            return {}
        vectors = self.network.predict_head_outputs(self.dev.tokens)
        rng = np.random.default_rng(0)  # The dev batches are the same in every epoch and run.
        sense_count = len(self.dev.rows_by_sense)
        losses = []
        for sense_ids in np.array_split(rng.permutation(sense_count), math.ceil(sense_count / self.batch_size)):
            sample = self._sample_phrases(self.dev, sense_ids, rng).to(vectors.device)
            losses.append(self._compute_step_output(sample, vectors[sample.rows]).losses["loss"].item())
        mean_reciprocal_rank = compute_mean_reciprocal_rank(self.dev.table, vectors.cpu().numpy())
        return {"dev_loss": float(np.mean(losses)), "dev_score": mean_reciprocal_rank}

    def training_state_dict(self) -> dict[str, Any]:
        return {"order": self.sense_order} | self.curriculum.state_dict()

    def load_training_state_dict(self, state: dict[str, Any]) -> None:
        self.sense_order = state["order"]
        self.curriculum.load_state_dict(state)
