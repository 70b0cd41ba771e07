"""Export result tables to LaTeX."""

import re
from collections.abc import Collection

import pandas as pd

from ..io.validation import check_choice
from .claims import NOT_APPLICABLE, get_benchmark_names
from .intervals import ARM_COLUMNS, SCORES

# Styler's escaping omits captions, and the last seven of these characters.
_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # at the start of a row, "[" and "*" would be arguments of the preceding "\\"
        "*": "{*}",
        "±": r"$\pm$",
        "–": "--",
    }
)
_SCORE_CELL = re.compile(r"([+-]?\d+(?:\.\d+)?)( ± .*| \(.*\)|)")  # a number and its optional interval
_MINUS_SIGN = re.compile(r"(?<![\w-])-(?=\d)")
_MAX_UNWRAPPED_LENGTH = 40


def _escape_text(value: object) -> str:
    return " ".join(str(value).split()).translate(_ESCAPES)


def _escape_axis(axis: pd.Index) -> pd.Index:
    """Return the escaped labels, without the axis names."""
    if axis.nlevels == 1:
        return pd.Index([_escape_text(label) for label in axis])
    return pd.MultiIndex.from_tuples([tuple(map(_escape_text, labels)) for labels in axis])


def _pivot_arms(table: pd.DataFrame, score: str, precision: int) -> pd.DataFrame:
    """Arrange the rows of `summarise` or `compare_arms` as text, with a row per arm and a column per benchmark."""
    number_format = f"{'+' if score == 'gain' else ''}.{precision}f"
    cells = []
    for row in table.to_dict("records"):
        cell = format(row[score], number_format) if pd.notna(row[score]) else NOT_APPLICABLE
        if score in ("f1_fig", "gain"):
            cell += f" ({row['low']:{number_format}}, {row['high']:{number_format}})"
        cells.append(cell)
    share_order = table["share"].to_numpy().argsort(kind="stable")
    percentages = (100 * table["share"]).map("{:g}%".format)
    table = table.assign(cell=cells, benchmark=get_benchmark_names(table), share=percentages)

    row_levels = ["recipe", "arm"] if table["recipe"].nunique() > 1 else ["arm"]
    column_levels = ["benchmark", *(name for name in ("share", "split") if table[name].nunique() > 1)]
    pivoted = table.pivot(index=row_levels, columns=column_levels, values="cell")
    return pivoted.reindex(
        index=_get_ordered_labels(table, row_levels),
        columns=_get_ordered_labels(table.iloc[share_order], column_levels),
    )


def _get_ordered_labels(table: pd.DataFrame, levels: list[str]) -> pd.Index:
    """Return the distinct values of `levels` in order of appearance, grouped by the first level."""
    grouped = pd.concat(group for _, group in table.groupby(levels[0], sort=False))
    return grouped.set_index(levels).index.unique()


def _format_column(column: pd.Series, precision: int, best_sign: int, min_best: float) -> list[str]:
    """Return LaTeX cells. The numbers that maximise `best_sign * number` are bold if it exceeds `min_best`."""
    texts = []
    for value in column.tolist():
        if pd.api.types.is_scalar(value) and pd.isna(value):
            texts.append(NOT_APPLICABLE)
        else:
            texts.append(f"{value:.{precision}f}" if isinstance(value, float) else str(value))
    matches = [_SCORE_CELL.fullmatch(text) for text in texts]
    signed_numbers = [best_sign * float(match[1]) for match in matches if match]
    has_best = best_sign != 0 and len(signed_numbers) > 1 and max(signed_numbers) > min_best

    cells = []
    for text, match in zip(texts, matches, strict=True):
        if match is None:
            cells.append(_escape_text(text))
            continue
        number, interval = match.groups()
        if has_best and best_sign * float(number) == max(signed_numbers):
            number = rf"\textbf{{{number}}}"
        cells.append(_MINUS_SIGN.sub("$-$", f"{number} {_escape_text(interval)}".strip()))
    return cells


def to_latex(
    table: pd.DataFrame,
    *,
    caption: str | None = None,
    label: str | None = None,
    score: str | None = None,
    precision: int | None = None,
    bold_best: bool = True,
    lower_is_better: Collection[object] = (),
) -> str:
    """Format a table for a paper. The result needs only `\\usepackage{booktabs}`.

    The tables of `summarise` and `compare_arms` get a row per arm and a column per benchmark, with 95% intervals in
    parentheses. Any other table keeps its rows and columns.

    Args:
        table: The result of `summarise`, `compare_arms` or `build_comparison_table`, or any other DataFrame.
        caption: Plain text, which is escaped like the cells.
        label: The key for `\\ref`. With a `caption` or a `label` the result is a `table`, and otherwise a `tabular`.
        score: The score to show of a `summarise` table. The default is "f1_fig", which alone has an interval.
        precision: Number of decimals. The default is 1, or 3 for another table with all floats between -1 and 1.
        bold_best: Whether each column's best number is bold, with all that tie as printed. Integer columns are
            taken as counts, and a gain is only best if it is positive.
        lower_is_better: The columns in which the smallest number is best, such as a loss.

    Returns:
        LaTeX source.

    Raises:
        ValueError: If `table` is empty, or if `score` or `lower_is_better` does not apply to it.
    """
    if table.empty:
        raise ValueError("`table` is empty: there is nothing to export.")
    has_intervals = {*ARM_COLUMNS, "low", "high"} <= set(table.columns)
    has_gains = has_intervals and "gain" in table
    if score is not None and (has_gains or not has_intervals):
        raise ValueError("`score` applies only to the result of `summarise`. Select the columns of other tables.")
    if precision is None:
        has_percentages = (table.select_dtypes("floating").abs().to_numpy(na_value=0) > 1).any()
        precision = 1 if has_percentages or has_intervals else 3
    if has_intervals:
        check_choice("score", score or "f1_fig", SCORES)
        table = _pivot_arms(table, "gain" if has_gains else score or "f1_fig", precision)
    for name in lower_is_better:
        check_choice("`lower_is_better` column", name, table.columns)

    columns = []
    alignments = []
    for name, column in table.items():
        best_sign = -1 if name in lower_is_better else 1
        if not bold_best or pd.api.types.is_integer_dtype(column):
            best_sign = 0
        columns.append(_format_column(column, precision, best_sign, min_best=0 if has_gains else float("-inf")))
        is_long_text = max(len(str(value)) for value in column) > _MAX_UNWRAPPED_LENGTH
        alignments.append(rf"p{{{0.6 / table.shape[1]:.2f}\linewidth}}" if is_long_text else "r")

    cells = pd.DataFrame(columns, index=_escape_axis(table.columns), columns=_escape_axis(table.index)).T
    styler = cells.style
    shows_index = table.index.name is not None or not pd.api.types.is_integer_dtype(table.index)
    if shows_index:
        alignments.insert(0, "l" * table.index.nlevels)
    else:  # row numbers
        styler = styler.hide(axis="index")
    return styler.to_latex(
        column_format="".join(alignments),
        hrules=True,
        multirow_align="naive",
        multicol_align="c",
        caption=None if caption is None else _escape_text(caption),
        label=label,
        position_float=None if caption is None and label is None else "centering",
    )
