"""The shared style of all figures, in Okabe and Ito's colour-blind-safe palette."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.text import Text

LABEL_COLOURS = {"literal": "#0072B2", "figurative": "#D55E00"}
SPLIT_COLOURS = {"train": "#BBBBBB", "dev": "#009E73", "test": "#CC79A7"}
PALETTE = ["#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#0072B2", "#D55E00", "#B8AA00"]
MARKERS = "o^sDPXv*"


def use_style() -> None:
    """Set the global matplotlib theme and pandas display options for a notebook."""
    # Without these math options, "$" in a user's text would start a formula.
    sns.set_theme("notebook", "ticks", PALETTE, font_scale=0.9, rc={"text.parse_math": False, "figure.dpi": 90})
    pd.set_option("display.max_colwidth", 120, "display.precision", 3, "display.html.use_mathjax", False)


def disable_mathtext[**P](draw_figure: Callable[P, Figure]) -> Callable[P, Figure]:
    """Decorate a plot function so that its figure shows "$" literally, even without `use_style`."""

    @wraps(draw_figure)
    def draw_with_plain_text(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with plt.rc_context({"text.parse_math": False}):
            figure = draw_figure(*args, **kwargs)
            figure.findobj(Text)  # creates the tick labels, which would otherwise take the setting at draw time
        return figure

    return draw_with_plain_text


def create_figure(
    title: str, column_count: int = 1, *, row_count: int = 1, height: float = 3.6, **subplot_options: Any
) -> tuple[Figure, np.ndarray]:
    """Create a figure that pyplot does not track, so that a notebook displays it only as a cell's value.

    Args:
        title: Title of the figure.
        column_count: Number of axes per row.
        row_count: Number of rows of axes.
        height: Height in inches. The width is 10.
        **subplot_options: Passed to `plt.subplots`.

    Returns:
        The figure, and its [row_count, column_count] axes.
    """
    figure, axes = plt.subplots(
        row_count, column_count, figsize=(10, height), layout="constrained", squeeze=False, **subplot_options
    )
    figure.suptitle(title, fontweight="bold")
    sns.despine(figure)
    plt.close(figure)
    return figure, axes
