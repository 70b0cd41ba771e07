"""The order of the training examples: the sorting step of CLCL's Algorithm 1, and its variations."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import torch

from ..encoding.packing import concatenate_ranges

CurriculumMode = Literal["none", "static", "epoch", "step", "reversed"]
RERANKED_UNIT_COUNT = 2048  # Mode "step" re-ranks this many pending units, so the cost of a step is constant.


def compute_difficulty_from_cosines(positive_cosines: torch.Tensor, negative_cosines: torch.Tensor) -> torch.Tensor:
    """Return d of Eq. 3, exp(positive) / (exp(positive) + exp(negative)), for tensors of equal shape."""
    return torch.sigmoid(positive_cosines - negative_cosines)


class Curriculum:
    """Orders the examples by descending d (Eq. 3), which is from easy to hard.

    Examples that must share a batch, such as the targets of one sentence, form a unit. A unit's score is the mean of
    its known d values. A unit without any gets the score of a random other unit, which spreads such units evenly over
    the epoch.

    Args:
        mode: "none" shuffles. "static" keeps the initial scores. "epoch" sorts by the current scores before each
            epoch, and "reversed" does so with the hardest first. "step" also re-ranks before each step.
        group_ids: [example_count] expression of each example. Mode "step" moves a group's pending examples when
            its latest examples were easier or harder than predicted.
        rng: Source of randomness.
        rank_noise_std: Standard deviation of normal noise on a unit's percentile, which is from 0 to 1.

    Attributes:
        difficulty_scores: [example_count] current d of each example, or NaN if it has none.
    """

    def __init__(
        self, mode: CurriculumMode, group_ids: np.ndarray, rng: np.random.Generator, rank_noise_std: float = 0.0
    ) -> None:
        self.mode = mode
        self.group_ids = group_ids
        self.rng = rng
        self.rank_noise_std = rank_noise_std
        self.difficulty_scores = np.full(len(group_ids), np.nan)
        self._group_offsets = np.zeros(group_ids.max() + 1)
        # These are drawn at the start of an epoch. Each is [unit_count].
        self._unit_order = np.zeros(0, dtype=np.int64)
        self._unit_scores = np.zeros(0)
        self._is_unscored = np.zeros(0, dtype=bool)
        self._rank_noise = np.zeros(0)

    def iterate_batches(
        self, units: list[np.ndarray], batch_size: int, stratum_ids: np.ndarray | None = None, completed_steps: int = 0
    ) -> Iterator[np.ndarray]:
        """Yield the example indices of each batch of one epoch.

        Args:
            units: The example indices of each unit.
            batch_size: Number of units in a batch.
            stratum_ids: [unit_count]. Units are ranked within their stratum, so the mix is constant over the epoch.
            completed_steps: If above 0, the current epoch continues after this many batches.
        """
        stratum_ids = np.zeros(len(units)) if stratum_ids is None else stratum_ids
        examples = np.concatenate(units)
        unit_sizes = np.array([len(unit) for unit in units])
        unit_starts = np.cumsum(unit_sizes) - unit_sizes

        def get_examples(unit_indices: np.ndarray) -> np.ndarray:
            return examples[concatenate_ranges(unit_starts[unit_indices], unit_sizes[unit_indices])]

        if not completed_steps:
            self._start_epoch(examples, unit_sizes, stratum_ids)
        is_sorted = not self._is_unscored.all()
        reference_scores = {
            stratum: np.sort(self._unit_scores[stratum_ids == stratum]) for stratum in np.unique(stratum_ids)
        }
        if is_sorted and not completed_steps:
            self._sort_units(self._unit_order, self._unit_scores[self._unit_order], stratum_ids, reference_scores)

        for start in range(completed_steps * batch_size, len(units), batch_size):
            if is_sorted and self.mode == "step":
                pending_units = self._unit_order[start : start + RERANKED_UNIT_COUNT]
                scores = self._compute_unit_scores(get_examples(pending_units), unit_sizes[pending_units])
                scores = np.where(self._is_unscored[pending_units], self._unit_scores[pending_units], scores)
                self._sort_units(pending_units, scores, stratum_ids, reference_scores)
            yield get_examples(self._unit_order[start : start + batch_size])

    def update_scores(self, examples: np.ndarray, difficulty_scores: np.ndarray) -> None:
        """Update the scores of `examples` with the d values that a training step has computed for them.

        The model improves during an epoch, so the earliest examples would seem the hardest. The batch therefore keeps
        its mean score, and only the differences within it are used.
        """
        if self.mode in ("none", "static") or not len(examples):
            return
        previous_scores = np.nan_to_num(self.difficulty_scores[examples], nan=0.5)
        self.difficulty_scores[examples] = difficulty_scores - difficulty_scores.mean() + previous_scores.mean()
        groups = self.group_ids[examples]
        offsets = self._group_offsets[groups] + self.difficulty_scores[examples] - previous_scores
        self._group_offsets[groups] = offsets / 2

    def _compute_unit_scores(self, examples: np.ndarray, unit_sizes: np.ndarray) -> np.ndarray:
        """Return the mean known score, or NaN, of units that are consecutive ranges of `examples`."""
        scores = self.difficulty_scores[examples] + self._group_offsets[self.group_ids[examples]]
        unit_starts = np.cumsum(unit_sizes) - unit_sizes
        sums = np.add.reduceat(np.nan_to_num(scores), unit_starts)
        counts = np.add.reduceat(~np.isnan(scores), unit_starts, dtype=int)
        with np.errstate(invalid="ignore"):
            return sums / counts

    def _start_epoch(self, examples: np.ndarray, unit_sizes: np.ndarray, stratum_ids: np.ndarray) -> None:
        """Draw all random values of an epoch."""
        self._group_offsets[:] = 0
        self._unit_order = self.rng.permutation(len(unit_sizes))  # This also breaks ties in the stable sort.
        self._unit_scores = self._compute_unit_scores(examples, unit_sizes)
        self._is_unscored = np.isnan(self._unit_scores) | (self.mode == "none")
        self._rank_noise = np.zeros(len(unit_sizes))
        if self._is_unscored.all():
            return
        for stratum in np.unique(stratum_ids):
            known_scores = self._unit_scores[~self._is_unscored & (stratum_ids == stratum)]
            if not len(known_scores):
                known_scores = self._unit_scores[~self._is_unscored]
            is_missing = self._is_unscored & (stratum_ids == stratum)
            self._unit_scores[is_missing] = self.rng.choice(known_scores, is_missing.sum())
        self._rank_noise = self.rng.normal(0, self.rank_noise_std, len(unit_sizes))

    def _sort_units(
        self, units: np.ndarray, scores: np.ndarray, stratum_ids: np.ndarray, reference_scores: dict[Any, np.ndarray]
    ) -> None:
        """Sort `units` in place, by the percentile of `scores` among the sorted `reference_scores` of their stratum."""
        percentiles = np.empty(len(units))
        for stratum, reference in reference_scores.items():
            in_stratum = stratum_ids[units] == stratum
            lower_ranks = reference.searchsorted(scores[in_stratum], "left")
            upper_ranks = reference.searchsorted(scores[in_stratum], "right")
            percentiles[in_stratum] = (lower_ranks + upper_ranks) / 2 / len(reference)
        sort_keys = (percentiles if self.mode == "reversed" else 1 - percentiles) + self._rank_noise[units]
        units[:] = units[np.argsort(sort_keys, kind="stable")]

    def state_dict(self) -> dict[str, Any]:
        """Return the state, with the keys of checkpoint format 1."""
        return {
            "curriculum.rng.bit_generator.state": self.rng.bit_generator.state,
            "curriculum.d": self.difficulty_scores,
            "curriculum.drift": self._group_offsets,
            "curriculum.order": self._unit_order,
            "curriculum.ease": self._unit_scores,
            "curriculum.unknown": self._is_unscored,
            "curriculum.noise": self._rank_noise,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`. Other keys in `state` are ignored."""
        self.rng.bit_generator.state = state["curriculum.rng.bit_generator.state"]
        self.difficulty_scores = state["curriculum.d"]
        self._group_offsets = state["curriculum.drift"]
        self._unit_order = state["curriculum.order"]
        self._unit_scores = state["curriculum.ease"]
        self._is_unscored = state["curriculum.unknown"]
        self._rank_noise = state["curriculum.noise"]
