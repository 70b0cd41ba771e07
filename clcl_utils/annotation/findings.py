"""The table that `annotate` returns."""

import re
from collections.abc import Sequence
from html import escape

import pandas as pd

from ..plots.text import mark
from .equivalents import Equivalents
from .judgements import NOT_JUDGED, Judgement

_MAX_SHOWN_ROWS = 60
_CONTEXT_LENGTH = 200  # characters on each side of a finding
_COLUMNS = ["start", "end", "match", "expression", "language", "prediction", "p_figurative", "offsets", "text", "spans"]


def _render_context(text: str) -> str:
    """Return HTML for the text between two findings, without the middle of a long one."""
    if len(text) >= 3 * _CONTEXT_LENGTH:
        text = f"{text[:_CONTEXT_LENGTH]} … {text[-_CONTEXT_LENGTH:]}"
    return escape(text)


def _render_highlights(source: str, table: pd.DataFrame) -> str:
    highlights = []
    for offsets, expression, prediction in table[["offsets", "expression", "prediction"]].to_numpy():
        highlights += [(start, end, expression, prediction) for start, end in offsets]
    pieces = []
    cursor = 0
    for start, end, expression, prediction in sorted(highlights):
        if end > cursor:
            pieces.append(_render_context(source[cursor:start]))
            pieces.append(mark(source[max(start, cursor) : end], prediction, expression))
            cursor = end
    pieces.append(_render_context(source[cursor:]))
    return re.sub(r"\n\s*\n", "<br><br>", "".join(pieces))


class Findings(pd.DataFrame):
    """A DataFrame that a notebook displays as highlighted text, above its main columns.

    Attributes:
        source: The text that `start`, `end` and `offsets` refer to.
    """

    _metadata = ["source"]
    source: str | None = None

    @property
    def _constructor(self) -> type["Findings"]:
        return Findings

    def _repr_html_(self) -> str:
        if self.source is None or not {"offsets", "expression", "prediction"} <= set(self):
            return super()._repr_html_()
        shown = pd.DataFrame(self).head(_MAX_SHOWN_ROWS)
        labels = ["figurative", "literal"]
        if (shown["prediction"] == NOT_JUDGED).any():
            labels.append(NOT_JUDGED)
        caption = " ".join(mark(label, label) for label in labels) + f" · {len(self):,} found"
        if len(self) > _MAX_SHOWN_ROWS:
            caption += f", of which the first {_MAX_SHOWN_ROWS} are shown"
        body = f'<p style="line-height: 1.8">{_render_highlights(self.source, shown)}</p><p>{caption}</p>'
        if len(shown):
            main_columns = shown.drop(columns=["offsets", "text", "spans"], errors="ignore")
            body += main_columns.to_html(float_format="{:.2f}".format, na_rep="", border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def build_findings(source: str, judgements: Sequence[Judgement], equivalents: Sequence[Equivalents] | None) -> Findings:
    """Build the table of findings.

    Args:
        source: The annotated text.
        judgements: One for each row.
        equivalents: One for each row, or None to omit the columns `equivalents` and `equivalents_are`.
    """
    rows = []
    for judgement in judgements:
        candidate = judgement.candidate
        row = {
            "start": candidate.offsets[0][0],
            "end": candidate.offsets[-1][1],
            "match": candidate.text[candidate.spans[0][0] : candidate.spans[-1][1]],
            "expression": candidate.expression,
            "language": candidate.language,
            "prediction": judgement.prediction,
            "p_figurative": judgement.p_figurative,
            "offsets": candidate.offsets,
            "text": candidate.text,
            "spans": candidate.spans,
        }
        rows.append(row)
    findings = Findings(pd.DataFrame(rows, columns=_COLUMNS).astype({"start": int, "end": int, "p_figurative": float}))
    if equivalents is not None:
        findings["equivalents"] = ["; ".join(result.phrases) for result in equivalents]
        findings["equivalents_are"] = [result.source for result in equivalents]
    findings.source = source
    return findings
