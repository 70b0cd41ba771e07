"""Figures that compare runs."""

import math
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..experiments.arms import ARMS, CURRICULA
from ..experiments.claims import get_benchmark_names
from ..io.frames import Rows, to_dataframe
from .style import MARKERS, PALETTE, create_figure, disable_mathtext

_VERDICT_COLOURS = {"better": PALETTE[0], "worse": PALETTE[1], "within noise": "#777777"}
_REFERENCE_SYSTEM_COLOURS = {"always figurative": "#BBBBBB", "specialist": "#555555"}
_TRANSFER_SCORE_NAMES = {"f1_fig": "F1-fig", "auc": "AUC", "mcc": "MCC"}
_MAX_PANEL_COLUMNS = 3


def _qualify_names(names: pd.Series, table: pd.DataFrame, position_columns: list[str]) -> pd.Series:
    """Append to `names` each run column of `table` that differs between rows with the same name and position.

    Otherwise rows such as the dev and test scores of one arm would be drawn on top of each other.
    """
    for column in ("corpus", "scheme", "recipe", "share", "split"):
        if column in table and table.groupby([names, *position_columns])[column].nunique().max() > 1:
            names = names + f", {column} " + table[column].astype(str)
    return names


@disable_mathtext
def gains(differences: Rows, title: str) -> Figure:
    """Plot each arm's difference in F1-fig with its interval, coloured by its verdict.

    Args:
        differences: Rows of `compare_arms`.
        title: Title of the figure.

    Returns:
        The figure, with one panel per benchmark. If `differences` is empty, the title ends in "not run".
    """
    table = to_dataframe(differences).reset_index(drop=True)
    if table.empty:
        return create_figure(f"{title}: not run", height=1)[0]
    table["series"] = _qualify_names(table["arm"].astype(str), table, ["corpus", "scheme"])
    arm_order = list(dict.fromkeys([*ARMS, *CURRICULA, *table["arm"]]))
    series = table.sort_values("arm", key=lambda arms: arms.map(arm_order.index), kind="stable")["series"]
    series_names = series.unique().tolist()
    benchmarks = table.groupby(get_benchmark_names(table))

    column_count = min(_MAX_PANEL_COLUMNS, benchmarks.ngroups)
    row_count = math.ceil(benchmarks.ngroups / column_count)
    height = 0.6 + row_count * (0.9 + 0.35 * len(series_names))
    figure, axes = create_figure(title, column_count, row_count=row_count, height=height, sharey=True)
    for panel in axes.flat[benchmarks.ngroups :]:
        panel.set_visible(False)
    for panel, (benchmark, rows) in zip(axes.flat, benchmarks, strict=False):
        panel.axvline(0, color="#999999", linestyle=":")
        for row in rows.itertuples():
            y = series_names.index(row.series)
            panel.plot([row.low, row.high], [y, y], color=_VERDICT_COLOURS[row.verdict], linewidth=1.5)
            panel.plot(row.gain, y, "o", color=_VERDICT_COLOURS[row.verdict])
        panel.set(title=benchmark, xlabel="difference in F1-fig", ylim=(len(series_names) - 0.5, -0.5))
        panel.set_yticks(range(len(series_names)), series_names)
    handles = [Line2D([], [], color=colour, marker="o", label=name) for name, colour in _VERDICT_COLOURS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    return figure


@disable_mathtext
def learning_curve(summary: Rows, title: str) -> Figure:
    """Plot each arm's F1-fig and its interval against the fraction of the training texts.

    Args:
        summary: Rows of `summarise` with several values of `share`, normally for one benchmark and split.
        title: Title of the figure.

    Returns:
        The figure.
    """
    table = to_dataframe(summary).sort_values("share").reset_index(drop=True)
    series_names = _qualify_names(table["arm"].astype(str), table, ["share"])
    figure, axes = create_figure(title)
    panel = axes[0, 0]
    for (name, rows), colour in zip(table.groupby(series_names), cycle(PALETTE)):
        panel.plot(100 * rows["share"], rows["f1_fig"], "o-", color=colour, label=name)
        panel.fill_between(100 * rows["share"], rows["low"], rows["high"], color=colour, alpha=0.15, linewidth=0)
    panel.axhline(table["always_figurative"].mean(), color="#999999", linestyle=":", label="always figurative")
    panel.set(xlabel="share of the training texts (%)", ylabel="F1-fig, with its 95% interval")
    panel.set_xticks(100 * table["share"].unique())
    labels = [line.get_label() for line in panel.lines]
    figure.legend(panel.lines, labels, loc="outside right center", frameon=False)
    return figure


@disable_mathtext
def transfer(rows: Rows, title: str) -> Figure:
    """Plot the F1-fig, AUC and MCC of each transfer system.

    Args:
        rows: Rows of `run_transfer` or of `recorded("transfer")`.
        title: Title of the figure.

    Returns:
        The figure, with one row of panels per direction.
    """
    table = to_dataframe(rows)
    directions = table.groupby(["source", "target"], sort=False)
    height = directions.ngroups * (1 + 0.25 * table["system"].nunique())
    figure, axes = create_figure(title, 3, row_count=directions.ngroups, height=height, sharey=True, sharex="col")
    for panels, ((source, target), systems) in zip(axes, directions, strict=True):
        colours = systems["system"].map(_REFERENCE_SYSTEM_COLOURS).fillna(PALETTE[3])
        for panel, score in zip(panels, _TRANSFER_SCORE_NAMES, strict=True):
            bars = panel.barh(systems["system"], systems[score], color=colours)
            panel.bar_label(bars, fmt="%.0f", fontsize=8, padding=2)
            panel.set_xlim(min(0, 1.5 * table[score].min()), 112)
        panels[1].set_title(f"from {source} to {target}")
    for panel, score_name in zip(axes[-1], _TRANSFER_SCORE_NAMES.values(), strict=True):
        panel.set_xlabel(score_name)
    axes[0, 0].invert_yaxis()
    return figure


def _draw_our_scores(panel: Axes, ours: pd.DataFrame) -> None:
    """Draw each series at its own height within a benchmark's band, with one colour per recipe.

    `ours` has `series`, the band's centre `y`, and the `reference` score that is subtracted.
    """
    series_count = ours["series"].nunique()
    spacing = min(0.22, 0.8 / max(1, series_count))
    y_offsets = iter(spacing * (np.arange(series_count) - (series_count - 1) / 2))
    for (_, recipe_rows), colour in zip(ours.groupby("recipe", sort=False), cycle(PALETTE)):
        for (name, rows), marker in zip(recipe_rows.groupby("series", sort=False), cycle(MARKERS)):
            y = rows["y"] + next(y_offsets)
            fill_colour = colour if rows["arm"].iloc[0] == "CLCL" else "white"
            panel.hlines(y, rows["low"] - rows["reference"], rows["high"] - rows["reference"], colour, linewidth=1.5)
            x = rows["f1_fig"] - rows["reference"]
            panel.plot(x, y, marker, color=colour, markerfacecolor=fill_colour, label=name)


@disable_mathtext
def versus_published(ours: Rows, published: Rows) -> Figure:
    """Plot our F1-fig and its interval as a difference from the paper's CLCL on each benchmark.

    Args:
        ours: Rows of `summarise` for the test split.
        published: Rows of `recorded("published")`.

    Returns:
        The figure.

    Raises:
        ValueError: If `published` has no CLCL score for a benchmark of `ours`.
    """
    published = to_dataframe(published).dropna(subset="f1_fig").reset_index(drop=True)
    published["benchmark"] = get_benchmark_names(published)
    paper_rows = published[published["system"] == "CLCL"].drop_duplicates("benchmark")
    paper_scores = paper_rows.set_index("benchmark")["f1_fig"]
    positions = pd.Series(range(len(paper_scores)), paper_scores.index)

    ours = to_dataframe(ours).reset_index(drop=True)
    benchmarks = get_benchmark_names(ours)
    if unpublished := sorted(set(benchmarks) - set(paper_scores.index)):
        raise ValueError(f"`published` has no CLCL score for {'; '.join(unpublished)}. Remove those rows from `ours`.")
    arm_suffixes = (", " + ours["arm"].astype(str)).str.replace(r"^, CLCL(?=,|$)", "", regex=True)
    names = "ours, " + ours["recipe"].astype(str) + " recipe" + arm_suffixes
    ours["series"] = _qualify_names(names, ours, ["corpus", "scheme"])
    ours["y"] = benchmarks.map(positions)
    ours["reference"] = benchmarks.map(paper_scores)

    height = max(4.6, 1.2 + 0.11 * len(paper_scores) * ours["series"].nunique())
    figure, axes = create_figure("Our test F1-fig beside the published figures", height=height)
    panel = axes[0, 0]
    panel.axvline(0, color="#555555", linewidth=1, label="the paper's CLCL")
    for boundary in np.arange(0.5, len(paper_scores) - 1):
        panel.axhline(boundary, color="#EEEEEE", linewidth=0.8, zorder=0)
    others = published[~published["source"].isin(paper_rows["source"])]
    differences = others["f1_fig"] - others["benchmark"].map(paper_scores)
    panel.plot(differences, others["benchmark"].map(positions), "k*", label="higher, in other papers")
    _draw_our_scores(panel, ours)
    panel.set_yticks(positions, [f"{benchmark} ({score:.1f})" for benchmark, score in paper_scores.items()])
    panel.set_xlabel("F1-fig minus the paper's, which is beside each name, with 95% intervals")
    panel.set_ylim(len(paper_scores) - 0.5, -0.6)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
