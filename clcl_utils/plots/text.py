"""Usages as an HTML table with highlighted targets."""

from html import escape

import pandas as pd
from IPython.display import HTML

from ..data.tables import as_usages, normalize_label
from ..io.frames import Rows, to_dataframe
from ..io.validation import check_choice
from ..text.locate import join_spans
from ..text.words import Span
from .style import LABEL_COLOURS

_CONTEXT_LENGTH = 130  # characters shown on each side of the target


def mark(text: str, label: str, title: str = "") -> str:
    """Return `text` as an escaped `<mark>` element in the colour of `label`, with the tooltip `title`.

    A label that is neither literal nor figurative gives grey.
    """
    colour = LABEL_COLOURS.get(normalize_label(label) or "", "#888888")
    style = f"background: {colour}33; border-bottom: 2px solid {colour}; color: inherit"
    return f'<mark style="{style}" title="{escape(title)}">{escape(text)}</mark>'


def _render_usage(text: str, spans: list[Span], label: str) -> str:
    """Return HTML for the target and its context, with an ellipsis where `text` is truncated."""
    spans = join_spans(text, spans)
    cursor = max(0, spans[0][0] - _CONTEXT_LENGTH)
    context_end = spans[-1][1] + _CONTEXT_LENGTH
    pieces = ["…"] if cursor else []
    for start, end in spans:
        pieces += [escape(text[cursor:start]), mark(text[start:end], label)]
        cursor = end
    pieces.append(escape(text[cursor:context_end]))
    if context_end < len(text):
        pieces.append("…")
    return "".join(pieces)


def _render_value(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return f"{value:.2f}" if pd.api.types.is_float(value) else escape(str(value))


def _render_row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{cell}</{tag}>' for cell in cells) + "</tr>"


def highlight(usages: Rows, *columns: str) -> HTML:
    """Show usages with each target in the colour of its `label`, or else of its `prediction`.

    Args:
        usages: A usages table, which may be empty, or texts with marked targets.
        *columns: Further columns to show. `label` and `prediction` are always shown.

    Returns:
        An HTML table for a notebook. Its `data` attribute has the source.

    Raises:
        ValueError: If a row has no valid target, or one of `columns` does not exist.
    """
    table = to_dataframe(usages)
    if len(table):
        table = as_usages(table)
        for column in columns:
            check_choice("column", column, table.columns)
    label_columns = [column for column in ("label", "prediction") if column in table]
    shown_columns = list(dict.fromkeys([*columns, *label_columns]))
    html_rows = [_render_row("th", [escape(str(name)) for name in ["text", *shown_columns]])]
    for row in table.to_dict("records"):
        label = next(filter(None, (normalize_label(row[column]) for column in label_columns)), "")
        values = [_render_value(row[column]) for column in shown_columns]
        html_rows.append(_render_row("td", [_render_usage(row["text"], row["spans"], label), *values]))
    return HTML(f'<table class="tex2jax_ignore mathjax_ignore">{"".join(html_rows)}</table>')
