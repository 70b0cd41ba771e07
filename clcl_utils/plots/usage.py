"""Figures of usages tables and of their vectors."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..data.splits import get_split_names
from ..data.tables import LABELS, SPLITS, as_usages, encode_labels, get_column_values, get_expression_ids
from ..io.frames import Rows, to_dataframe
from ..text.expressions import group_expressions
from .projection import project_vectors
from .style import LABEL_COLOURS, MARKERS, SPLIT_COLOURS, create_figure, disable_mathtext


class _UsageEncoder(Protocol):
    def encode(self, rows: pd.DataFrame, /) -> np.ndarray: ...


def _fill_expressions(usages: Rows) -> pd.DataFrame:
    """Return the table with an `expression` in every row, derived from the target where it is missing."""
    table = to_dataframe(usages)
    if table.empty or None in get_column_values(table, "expression"):
        return as_usages(table)
    return table.assign(expression=table["expression"].astype(str))


@disable_mathtext
def label_balance(usages: Rows) -> Figure:
    """Plot the label counts of each split, and a histogram of the expressions' figurative percentages.

    Args:
        usages: A usages table. Rows with a blank label are left out, and counted in the title. `split` is optional.

    Returns:
        The figure.

    Raises:
        ValueError: If no row has a label, or a label or split name is unknown.
    """
    table = _fill_expressions(usages)
    labelled = table[[label is not None for label in get_column_values(table, "label")]]
    if labelled.empty:
        raise ValueError("No row has a `label`. It must be 'figurative' or 'literal'.")
    label_ids = pd.Series(encode_labels(labelled))
    figurative_fractions = label_ids.groupby(get_expression_ids(labelled)).mean()
    ambiguous_fraction = figurative_fractions.between(0, 1, inclusive="neither").mean()
    title = f"{label_ids.mean():.0%} of usages are figurative, and "
    title += f"{ambiguous_fraction:.0%} of expressions occur in both senses"
    if len(labelled) < len(table):
        title += f"\n(without {len(table) - len(labelled):,} unlabelled of {len(table):,} rows)"

    figure, axes = create_figure(title, 2)
    count_axes, histogram_axes = axes[0]
    has_split = "split" in labelled
    splits = get_split_names(labelled).to_numpy() if has_split else "all"
    sns.countplot(
        pd.DataFrame({"split": splits, "label": np.array(LABELS)[label_ids]}),
        x="split",
        hue="label",
        order=SPLITS if has_split else None,
        hue_order=LABELS,
        palette=LABEL_COLOURS,
        saturation=1,
        ax=count_axes,
    )
    count_axes.set(ylabel="usages")
    histogram_axes.hist(100 * figurative_fractions, np.linspace(-2.5, 102.5, 22), color="#777777")
    histogram_axes.set(xlabel="figurative share of an expression's usages (%)", ylabel="expressions")
    return figure


@disable_mathtext
def split_map(schemes: Mapping[str, Rows], expressions: int = 14) -> Figure:
    """Plot how the usages of some expressions are divided among the splits.

    Args:
        schemes: A usages table with `split` for each panel title. Variants of an expression count as one.
        expressions: Number of expressions per panel, taken at even intervals in alphabetical order.

    Returns:
        The figure.

    Raises:
        ValueError: If a row has no valid split name.
    """
    figure, axes = create_figure("Where each expression's usages go", len(schemes), height=4.2, sharex=True)
    for panel, (scheme, usages) in zip(axes[0], schemes.items(), strict=True):
        table = _fill_expressions(usages)
        names = np.array(group_expressions(table["expression"], ["en"] * len(table)))
        counts = pd.crosstab(names, get_split_names(table).to_numpy()).reindex(columns=SPLITS, fill_value=0)
        divided_fraction = ((counts > 0).sum(axis=1) > 1).mean()
        shown_counts = counts.iloc[:: max(1, len(counts) // expressions)].head(expressions)
        shown_counts[::-1].plot.barh(stacked=True, color=SPLIT_COLOURS, width=0.8, legend=False, ax=panel)
        panel.set(title=f"{scheme}: {divided_fraction:.0%} are in several splits", xlabel="usages", ylabel="")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


@disable_mathtext
def usage_maps(usages: Rows, models: Mapping[str, _UsageEncoder], title: str, seed: int = 0) -> Figure:
    """Plot t-SNE and UMAP projections of usages under each model.

    Args:
        usages: A labelled usages table with both labels, of 4 to 10,000 rows.
        models: A `UsageClassifier`, fitted or not, for each column title.
        title: Title of the figure.
        seed: Seed of the projections.

    Returns:
        The figure. A column's "separation" is the cosine silhouette score of the labels, before projection.

    Raises:
        ValueError: If a label is blank or unknown, only one label occurs, or the row count is out of range.
    """
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import normalize

    table = to_dataframe(usages)
    label_ids = encode_labels(table)
    if len(set(label_ids)) < len(LABELS):
        raise ValueError("`usages` needs both literal and figurative rows to show their separation.")
    figure, axes = create_figure(title, len(models), row_count=2, height=4.8)
    for column, (name, model) in zip(axes.T, models.items(), strict=True):
        vectors = normalize(model.encode(table))
        for panel, method in zip(column, ("t-SNE", "UMAP"), strict=True):
            points = project_vectors(vectors, method, seed)
            for label_id, label in enumerate(LABELS):
                style = {"color": LABEL_COLOURS[label], "marker": MARKERS[label_id], "s": 28}
                panel.scatter(*points[label_ids == label_id].T, label=label, **style)
            panel.set(xticks=[], yticks=[], ylabel=method if panel in axes[:, 0] else "")
        column[0].set_title(f"{name}\nseparation {silhouette_score(vectors, label_ids, metric='cosine'):.2f}")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure
