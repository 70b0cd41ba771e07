"""Means and paired differences of F1-fig, with 95% confidence intervals.

Several folds give a t interval over the folds. One fold gives a bootstrap over its scored texts, combined with a
t interval over the seeds. A method that observes no variance is replaced by the next, and the last is an exact
binomial interval, so that no interval has zero width.
"""

import json
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..data.tables import encode_labels
from ..io.validation import check_choice

BLOCK_COUNT = 40
RESAMPLE_COUNT = 2000
ARM_COLUMNS = ["corpus", "scheme", "recipe", "share", "split", "arm"]  # runs that agree in these are averaged
PAIRING_COLUMNS = ["corpus", "scheme", "share", "split", "fold", "seed"]  # runs that agree in these are paired
SCORES = ["f1_fig", "accuracy", "precision", "recall", "macro_f1", "auc", "mcc", "always_figurative"]
_CONFIGURATION_COLUMNS = ["encoder", "settings", "extra"]
_MIN_WIDTH = 1e-6  # a narrower interval is zero plus rounding error


@dataclass(frozen=True)
class Interval:
    """A mean, the distances from it to the 95% bounds, and the name of the method."""

    mean: float
    below: float
    above: float
    method: str

    def to_columns(self) -> dict[str, Any]:
        """Return the columns `low`, `high` and `interval`."""
        return {"low": self.mean - self.below, "high": self.mean + self.above, "interval": self.method}


def serialize_block_counts(predicted: pd.DataFrame) -> str:
    """Count the true positives and the errors in each pseudo-random block of texts, which suffices to bootstrap F1.

    Args:
        predicted: Rows with `text`, `label` and `prediction`.

    Returns:
        A JSON array of shape [2, BLOCK_COUNT], which is the `blocks` column of a run.
    """
    block_ids = np.array([zlib.crc32(text.encode()) % BLOCK_COUNT for text in predicted["text"]])
    labels = encode_labels(predicted)
    predictions = encode_labels(predicted, "prediction")
    true_positives = np.bincount(block_ids[(labels == 1) & (predictions == 1)], minlength=BLOCK_COUNT)
    errors = np.bincount(block_ids[labels != predictions], minlength=BLOCK_COUNT)
    return json.dumps([true_positives.tolist(), errors.tolist()], separators=(",", ":"))


def _parse_block_counts(blocks: pd.Series) -> np.ndarray:
    """Return [run_count, 2, BLOCK_COUNT] true positives and errors."""
    return np.array([json.loads(run_blocks) for run_blocks in blocks])


def _resample_f1(blocks: pd.Series) -> np.ndarray:
    """Return [RESAMPLE_COUNT] mean F1-fig of the runs. Every call draws the same blocks, so differences are paired."""
    sampled_blocks = np.random.default_rng(0).integers(0, BLOCK_COUNT, (RESAMPLE_COUNT, BLOCK_COUNT))
    counts = _parse_block_counts(blocks)[:, :, sampled_blocks].sum(axis=3)
    true_positives = counts[:, 0]
    errors = counts[:, 1]
    return np.mean(200 * true_positives / np.maximum(2 * true_positives + errors, 1), axis=0)


def _compute_t_half_width(values: pd.Series) -> float:
    if len(values) < 2:
        return 0.0
    return stats.t.ppf(0.975, len(values) - 1) * values.sem()


def _compute_binomial_distances(blocks: pd.Series, folds: pd.Series) -> np.ndarray:
    """Return the distances from F1-fig to its lower and upper Clopper-Pearson bound.

    F1 = 2J / (1 + J), where J is the proportion of true positives among the true positives and errors.
    """
    run_totals = pd.DataFrame(_parse_block_counts(blocks).sum(axis=2), index=folds.index)
    true_positives, errors = run_totals.groupby(folds).mean().sum().round().astype(int)
    if true_positives + errors == 0:
        return np.array([0.0, 100.0])
    test = stats.binomtest(true_positives, true_positives + errors)
    proportions = np.array([test.proportion_ci().low, test.statistic, test.proportion_ci().high])
    return np.diff(200 * proportions / (1 + proportions))


def _estimate_interval(runs: pd.DataFrame, is_paired: bool = False) -> Interval:
    """Estimate the mean `f1_fig` of one arm's runs or, if `is_paired`, of `f1_fig` minus `f1_fig_baseline`."""
    values = runs["f1_fig"] - runs["f1_fig_baseline"] if is_paired else runs["f1_fig"]
    fold_means = values.groupby(runs["fold"]).mean()
    mean = fold_means.mean()

    # Folds differ in their scored texts and in their training, so their variance covers both.
    half_width = _compute_t_half_width(fold_means)
    if half_width > _MIN_WIDTH:
        return Interval(mean, half_width, half_width, "t")

    # Seeds share their scored texts, so the bootstrap adds the sampling variance of those.
    resampled = _resample_f1(runs["blocks"])
    if is_paired:
        resampled -= _resample_f1(runs["blocks_baseline"])
    seed_means = values.groupby(runs["seed"]).mean()
    below, above = np.hypot(np.percentile(resampled, [2.5, 97.5]) - mean, _compute_t_half_width(seed_means))
    if np.ptp(resampled) + _compute_t_half_width(seed_means) > _MIN_WIDTH:
        return Interval(mean, below, above, "bootstrap" if len(seed_means) == 1 else "bootstrap and t")

    # A score of 0 or 100, or two arms with the same predictions. Newcombe's method combines two arms' bounds.
    distances = _compute_binomial_distances(runs["blocks"], runs["fold"])
    if is_paired:
        distances = np.hypot(distances, _compute_binomial_distances(runs["blocks_baseline"], runs["fold"])[::-1])
    return Interval(mean, distances[0], distances[1], "binomial")


def _describe_arm(run: pd.Series) -> str:
    return f"arm {run['arm']!r} on {run['corpus']} ({run['scheme']})"


def _validate_arm_runs(runs: pd.DataFrame) -> None:
    """Raise ValueError unless `runs` are independent repetitions of one experiment."""
    description = _describe_arm(runs.iloc[0])
    for column in runs.columns.intersection(_CONFIGURATION_COLUMNS):
        values = runs[column].unique().tolist()
        if len(values) > 1:
            raise ValueError(f"The runs of {description} differ in `{column}`: {values}. Name each arm differently.")
    if runs.duplicated(["fold", "seed"]).any():
        raise ValueError(f"The runs of {description} have two results for one `fold` and `seed`. Keep one.")
    if "data" not in runs:
        return
    if runs.dropna(subset="data").duplicated(["seed", "data"]).any():
        raise ValueError(f"The folds of {description} have the same `data`, so they are copies of one run. Keep one.")
    # With a smaller share, the training sample and its hash depend on the seed.
    if runs["share"].iloc[0] == 1 and runs.groupby("fold")["data"].nunique().max() > 1:
        raise ValueError(f"The seeds of {description} were run on different `data`. Run them again on one version.")


def _select_distinct_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Validate a table of runs, and drop the repeated rows that concatenating overlapping grids creates."""
    missing_columns = [name for name in [*ARM_COLUMNS, "fold", "seed", "blocks", *SCORES] if name not in runs]
    if missing_columns:
        raise ValueError(f"`runs` must be a table from `run_grid`. It lacks the columns {missing_columns}.")
    for column in runs.columns.intersection(_CONFIGURATION_COLUMNS):  # a CSV file reads "" back as NaN
        runs = runs.assign(**{column: runs[column].astype("string").fillna("")})
    identity_columns = runs.columns.intersection([*ARM_COLUMNS, *PAIRING_COLUMNS, *_CONFIGURATION_COLUMNS, "data"])
    runs = runs.drop_duplicates([*identity_columns, "blocks"], ignore_index=True)
    for _, arm_runs in runs.groupby(ARM_COLUMNS, sort=False):
        _validate_arm_runs(arm_runs)
    return runs


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Average each arm's scores over its seeds, and then over its folds.

    Args:
        runs: Rows of `run_grid` or of `recorded("usage")`. A repeated row counts once.

    Returns:
        One row for each corpus, scheme, recipe, share, split and arm, with the mean scores, the 95% bounds `low` and
        `high` of F1-fig, the number of `runs`, and the method in `interval`.

    Raises:
        ValueError: If one arm's runs differ in configuration or data, or if its folds are copies of one run.
    """
    rows = []
    for key, arm_runs in _select_distinct_runs(runs).groupby(ARM_COLUMNS, sort=False):
        row = dict(zip(ARM_COLUMNS, key, strict=True))
        row |= arm_runs.groupby("fold")[SCORES].mean().mean().to_dict()
        row |= _estimate_interval(arm_runs).to_columns()
        row["runs"] = len(arm_runs)
        rows.append(row)
    summary = pd.DataFrame(rows, columns=[*ARM_COLUMNS, *SCORES, "low", "high", "runs", "interval"])
    return summary.assign(low=summary["low"].clip(lower=0), high=summary["high"].clip(upper=100))


def _pair_runs(runs: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Join each run to the baseline's run with the same fold and seed, whose columns end in `_baseline`."""
    is_baseline = runs["arm"] == baseline
    pairs = runs[~is_baseline].merge(runs[is_baseline], on=PAIRING_COLUMNS, suffixes=("", "_baseline"))
    if runs.groupby("arm")["recipe"].nunique().max() > 1:
        pairs = pairs[pairs["recipe"] == pairs["recipe_baseline"]]
    if "data" in runs:
        hashed_pairs = pairs.dropna(subset=["data", "data_baseline"])
        mismatched = hashed_pairs[hashed_pairs["data"] != hashed_pairs["data_baseline"]]
        if not mismatched.empty:
            raise ValueError(
                f"The baseline {baseline!r} and {_describe_arm(mismatched.iloc[0])} were run on different `data`, "
                "so they cannot be paired. Run both again on one version."
            )
    return pairs


def compare_arms(runs: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Compute each arm's F1-fig minus that of `baseline`, on the seeds and folds that both have.

    If an arm occurs with several recipes, arms are compared within each recipe. Otherwise the recipe is part of the
    arm, and arms with different recipes are compared too.

    Args:
        runs: Rows of `run_grid` or of `recorded("usage")`. A repeated row counts once.
        baseline: Name of the arm to subtract.

    Returns:
        One row for each corpus, scheme, recipe, share, split and other arm, with the mean `gain`, its 95% bounds
        `low` and `high`, the number of paired `runs`, the method in `interval`, the `verdict` ("better", "worse" or
        "within noise") and the `baseline_recipe`.

    Raises:
        ValueError: If `baseline` is not in `runs`, if paired runs have different data, or as `summarise` does.
    """
    runs = _select_distinct_runs(runs)
    check_choice("baseline", baseline, runs["arm"].unique())
    group_columns = [*ARM_COLUMNS, "recipe_baseline"]
    rows = []
    for key, pairs in _pair_runs(runs, baseline).groupby(group_columns, sort=False):
        interval = _estimate_interval(pairs, is_paired=True)
        row = dict(zip([*ARM_COLUMNS, "baseline_recipe"], key, strict=True))
        row |= {"gain": interval.mean, "runs": len(pairs), **interval.to_columns()}
        if row["low"] > 0:
            row["verdict"] = "better"
        elif row["high"] < 0:
            row["verdict"] = "worse"
        else:
            row["verdict"] = "within noise"
        rows.append(row)
    columns = [*ARM_COLUMNS, "gain", "low", "high", "runs", "interval", "verdict", "baseline_recipe"]
    return pd.DataFrame(rows, columns=columns)
