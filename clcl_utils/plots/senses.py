"""Figures of sense vectors and of sense encoder sweeps."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..data.tables import require_columns
from ..io.frames import Rows, to_dataframe
from ..senses.retrieval import Vectors, normalize_vectors
from ..text.languages import normalize_language
from .projection import project_vectors
from .style import MARKERS, PALETTE, create_figure, disable_mathtext

MAX_MAP_PHRASES = 3000
_MAX_LEGEND_LENGTH = 32


def _sample_rows(senses: pd.DataFrame, marked_senses: pd.Index, seed: int) -> np.ndarray:
    """Return the indices of at most `MAX_MAP_PHRASES` random rows, with priority for `marked_senses`."""
    shuffled_rows = np.random.default_rng(seed).permutation(len(senses))
    is_unmarked = ~senses["sense"].isin(marked_senses).to_numpy()[shuffled_rows]
    return np.sort(shuffled_rows[np.argsort(is_unmarked, kind="stable")][:MAX_MAP_PHRASES])


def _draw_senses(
    panel: Axes, senses: pd.DataFrame, points: np.ndarray, colours: Mapping[object, str], markers: Mapping[str, str]
) -> None:
    """Draw every phrase in grey, and the senses in `colours` in colour, with lines to their centroids."""
    language_masks = {language: (senses["language"] == language).to_numpy() for language in markers}
    for language, in_language in language_masks.items():
        x, y = points[in_language].T
        panel.scatter(x, y, marker=markers[language], s=14, color="#CCCCCC", linewidths=0)
    for sense, colour in colours.items():
        in_sense = (senses["sense"] == sense).to_numpy()
        for language, in_language in language_masks.items():
            x, y = points[in_sense & in_language].T
            panel.scatter(x, y, marker=markers[language], s=45, color=colour, zorder=3)
        for point in points[in_sense]:
            line = np.stack([point, points[in_sense].mean(axis=0)])
            panel.plot(*line.T, color=colour, linewidth=0.8, alpha=0.6)


@disable_mathtext
def sense_map(senses: Rows, systems: Mapping[str, Vectors], marked: int = 8, seed: int = 0) -> Figure:
    """Plot a UMAP projection of each system's vectors, with one marker shape per language.

    Args:
        senses: A senses table. Above 3,000 rows a sample is drawn, which the title states.
        systems: The [row_count, size] vectors for each panel title.
        marked: Number of senses, the largest first, that get a colour and lines to their centroid.
        seed: Seed of the projection and of the sample.

    Returns:
        The figure.

    Raises:
        ValueError: If there are fewer than 4 rows, a cell is blank, or a system's row count differs.
    """
    table = to_dataframe(senses)
    require_columns(table, "text", "language", "sense")
    table = table.assign(language=[normalize_language(language) for language in table["language"]])
    sense_sizes = table.groupby("sense", sort=False).size().sort_values(ascending=False, kind="stable")
    marked_senses = sense_sizes.index[:marked]
    colours = dict(zip(marked_senses, cycle(PALETTE)))
    markers = dict(zip(sorted(table["language"].unique()), cycle(MARKERS)))
    rows = _sample_rows(table, marked_senses, seed)

    title = "Each colour is one sense: the shorter its lines, the tighter its cluster"
    if len(rows) < len(table):
        title += f"\n(a sample of {len(rows):,} of {len(table):,} phrases)"
    figure, axes = create_figure(title, len(systems), height=5.4)
    for panel, (name, vectors) in zip(axes[0], systems.items(), strict=True):
        points = project_vectors(normalize_vectors(table, vectors)[rows], "UMAP", seed)
        _draw_senses(panel, table.iloc[rows], points, colours, markers)
        panel.set(title=name, xlabel="UMAP 1", ylabel="UMAP 2", xticks=[], yticks=[])

    example_phrases = table.groupby("sense")["text"].last()
    labels = [example_phrases[sense][:_MAX_LEGEND_LENGTH] for sense in colours] + list(markers)
    handles = [Line2D([], [], color=colour, linewidth=4) for colour in colours.values()]
    handles += [Line2D([], [], color="#888888", marker=marker, linestyle="") for marker in markers.values()]
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    return figure


@disable_mathtext
def sweeps(runs: Rows, title: str) -> Figure:
    """Plot the dev MRR and dev loss of each choice in each sweep, with the best one in green.

    Args:
        runs: Rows of `run_sweeps`, with `sweep`, `choice`, `dev_mrr` and `dev_loss`.
        title: Title of the figure.

    Returns:
        The figure, with one column per sweep.

    Raises:
        ValueError: If `sweep` is missing or blank.
    """
    table = to_dataframe(runs)
    require_columns(table, "sweep")
    groups = table.groupby("sweep", sort=False)
    figure, axes = create_figure(title, groups.ngroups, row_count=2, height=5, sharex="col", sharey="row")
    for (name, choices), column in zip(groups, axes.T, strict=True):
        positions = np.arange(len(choices))
        for panel, score, aggregation in zip(column, ("dev_mrr", "dev_loss"), ("max", "min"), strict=True):
            colours = np.where(choices[score] == choices[score].agg(aggregation), PALETTE[0], "#BBBBBB")
            panel.bar_label(panel.bar(positions, choices[score], color=colours), fmt="%.2f", fontsize=8)
            panel.margins(y=0.12)
        column[1].set_xticks(positions, [str(choice) for choice in choices["choice"]], rotation=40)
        column[1].set_xlabel(str(name).replace("_", " "))
    axes[0, 0].set_ylabel("dev MRR\n(higher is better)")
    axes[1, 0].set_ylabel("dev loss\n(lower is better)")
    figure.align_xlabels()
    return figure
