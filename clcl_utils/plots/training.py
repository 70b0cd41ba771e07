"""Figures of a fitted model's training history."""

from itertools import cycle
from typing import Protocol

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .style import PALETTE, create_figure, disable_mathtext

_MAX_SCATTER_POINTS = 2000


class _FittedModel(Protocol):
    """The attributes of both estimators that are drawn. Importing the estimators would import torch."""

    @property
    def history(self) -> pd.DataFrame: ...
    @property
    def steps(self) -> pd.DataFrame: ...
    @property
    def difficulty(self) -> pd.DataFrame: ...
    @property
    def is_interrupted(self) -> bool: ...


def _require_training_steps(model: _FittedModel) -> None:
    if model.steps.empty:
        raise ValueError("`model` has no training steps to plot. Call `fit` first.")


def _mark_interruption(title: str, model: _FittedModel) -> str:
    return f"Interrupted run. {title}" if model.is_interrupted else title


def _draw_step_losses(panel: Axes, steps: pd.DataFrame) -> None:
    steps = steps.set_index("step")
    window_size = max(3, len(steps) // 20)
    for name, colour in zip(steps.columns.drop("epoch"), cycle(PALETTE)):
        moving_mean = steps[name].rolling(window_size, center=True, min_periods=1).mean()
        panel.plot(steps[name], color=colour, alpha=0.2, linewidth=0.8)
        panel.plot(moving_mean, color=colour, label=name.replace("_", " "))
    for first_step in steps.index[steps["epoch"].diff() > 0]:
        panel.axvline(first_step - 0.5, color="#999999", linestyle=":")
    panel.set(xlabel="step (dotted lines end an epoch)", ylabel="loss", title="pale: each step; bold: a moving mean")
    panel.legend()


def _draw_dev_scores(panel: Axes, history: pd.DataFrame, score_name: str) -> None:
    kept = history[history["kept"]]
    panel.plot(history["epoch"], history["dev_score"], "o-", color="#555555")
    panel.plot(kept["epoch"], kept["dev_score"], "*", color=PALETTE[2], markersize=18)
    panel.set(xlabel="epoch", ylabel=score_name, title="the star marks the best")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    # The axis spans at least 5% of the score, so that one dev row's change does not fill it.
    panel.update_datalim([(1, 0.95 * history["dev_score"].max())])
    panel.margins(0.15)


@disable_mathtext
def losses(model: _FittedModel, score: str = "dev F1-fig") -> Figure:
    """Plot the losses at each step and, if the model had a dev set, its dev score after each epoch.

    Args:
        model: A fitted `UsageClassifier` or `SenseEncoder`.
        score: Axis label of the dev score, such as "dev MRR" for a `SenseEncoder`.

    Returns:
        The figure.

    Raises:
        ValueError: If the model has no training steps.
    """
    _require_training_steps(model)
    history = model.history
    kept_epochs = history.loc[history["kept"], "epoch"].tolist() if len(history) else []
    title = f"Training keeps epoch {kept_epochs[0]} of {len(history)}" if kept_epochs else "No epoch was completed"
    has_dev_scores = bool(kept_epochs) and "dev_score" in history
    figure, axes = create_figure(_mark_interruption(title, model), 2 if has_dev_scores else 1)
    _draw_step_losses(axes[0, 0], model.steps)
    if has_dev_scores:
        _draw_dev_scores(axes[0, 1], history, score)
    return figure


def _draw_rank_changes(panel: Axes, scores: pd.DataFrame) -> None:
    last_epochs = scores.pivot(index="row", columns="epoch", values="d").iloc[:, -2:]
    percentiles = 100 * last_epochs.dropna().rank(pct=True)
    earlier_epoch, later_epoch = percentiles.columns
    sample = percentiles.sample(min(len(percentiles), _MAX_SCATTER_POINTS), random_state=0)
    panel.axline((0, 0), slope=1, color=PALETTE[2])
    panel.scatter(sample[earlier_epoch], sample[later_epoch], s=6, alpha=0.5, color="#555555", linewidths=0)
    panel.set(xlabel=f"percentile of d in epoch {earlier_epoch}", ylabel=f"percentile of d in epoch {later_epoch}")
    panel.set_title(f"rank correlation {percentiles.corr().iloc[0, 1]:.2f}")


@disable_mathtext
def difficulty(model: _FittedModel) -> Figure:
    """Plot the distribution of d (Eq. 3) in each epoch, and each row's percentile in the last two epochs.

    Args:
        model: A fitted `UsageClassifier`.

    Returns:
        The figure, which has only a title if no row has a d.

    Raises:
        ValueError: If the model has no training steps.
    """
    _require_training_steps(model)
    scores = model.difficulty.dropna(subset="d") if len(model.difficulty) else model.difficulty
    if scores.empty:
        return create_figure(_mark_interruption("No example has a d, which needs a positive and a negative", model))[0]
    medians = scores.groupby("epoch")["d"].median()
    title = f"The median d goes from {medians.iloc[0]:.2f} to {medians.iloc[-1]:.2f}"
    has_two_epochs = len(medians) > 1
    figure, axes = create_figure(_mark_interruption(title, model), 2 if has_two_epochs else 1)
    sns.boxplot(scores, x="epoch", y="d", color=PALETTE[3], fliersize=1.5, ax=axes[0, 0])
    axes[0, 0].axhline(0.5, color="#999999", linestyle=":")
    axes[0, 0].set(xlabel="epoch (0 is before training)", ylabel="d (higher is easier)")
    if has_two_epochs:
        _draw_rank_changes(axes[0, 1], scores)
    return figure
