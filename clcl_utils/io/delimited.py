"""CSV and TSV with any common separator, with or without quoting."""

import csv
import io
from collections import Counter
from collections.abc import Callable

from .cells import unescape_formula

HEADER_SEARCH_ROWS = 20
_SEPARATORS = "\t,;|"  # The tab wins ties, so that a single column of sentences keeps its commas.

type HeaderScorer = Callable[[list[str]], int]


def find_header(rows: list[list], score_header: HeaderScorer) -> tuple[int, int]:
    """Return the highest score among the first rows, and the index of the first row with that score."""
    scores = [score_header([str(cell).strip() for cell in row]) for row in rows[:HEADER_SEARCH_ROWS]] or [0]
    return max(scores), scores.index(max(scores))


def get_modal_width(rows: list[list]) -> int:
    """Return the most frequent number of cells among the non-empty `rows`."""
    width_counts = Counter(len(row) for row in rows if row)
    return max(width_counts, key=width_counts.__getitem__, default=0)


def _has_unquoted_fields(quoted_rows: list[list[str]], raw_rows: list[list[str]], is_csv: bool) -> bool:
    """Return whether the quotation marks of a tab-separated file are text, given its rows as read either way."""
    first_row = next((row for row in raw_rows if row), [])
    if first_row and all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in first_row):
        return False
    if len(quoted_rows) == len(raw_rows):
        # A writer that quotes would have quoted a cell with an inner mark, and pads no quoted cell with spaces.
        raw_cells = (cell for row in raw_rows for cell in row if '"' in cell and '""' not in cell)
        has_same_widths = list(map(len, quoted_rows)) == list(map(len, raw_rows))
        return has_same_widths and any(not cell.startswith('"') or cell.startswith('" ') for cell in raw_cells)
    if get_modal_width(raw_rows) == 1 and max(map(len, quoted_rows)) == 1:
        return not is_csv
    # A cell with both a tab and a line break is several rows between two unrelated quotation marks.
    return any("\t" in cell and ("\n" in cell or "\r" in cell) for row in quoted_rows for cell in row)


def parse_delimited(text: str, score_header: HeaderScorer | None, is_csv: bool) -> list[list[str]]:
    """Split the text of a CSV or TSV file into rows.

    Args:
        text: Content of the file.
        score_header: Scores a row as the header. The separator that gives the best header is used. If None,
            the file has no header, and the first separator that occurs in most rows is used.
        is_csv: Whether the file name ends in .csv, which implies quoting even in a single column.

    Returns:
        The rows, including blank ones, with `escape_formula` undone.

    Raises:
        ValueError: A quoted cell is not closed, or text follows its closing quotation mark.
    """
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text, newline="").readlines()

    def score_separator(separator: str) -> tuple[int, bool]:
        quotechar = None if separator == "\t" and not score_header else '"'
        rows = list(
            csv.reader(lines[:HEADER_SEARCH_ROWS], delimiter=separator, skipinitialspace=True, quotechar=quotechar)
        )
        if score_header:
            return find_header(rows, score_header)[0], False
        return get_modal_width(rows) > 1, separator == "\t" or len({len(row) for row in rows if row}) == 1

    separator = max(_SEPARATORS, key=score_separator)
    # Spans count a text's leading spaces, so they are skipped only if the header has them too, as in "a, b".
    first_rows = list(csv.reader(lines[:HEADER_SEARCH_ROWS], delimiter=separator)) or [[]]
    header = first_rows[find_header(first_rows, score_header)[1] if score_header else 0]
    is_padded = separator != "\t" and len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])

    raw_rows = list(csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)) if separator == "\t" else []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_padded, strict=True)
    try:
        rows = list(reader)
    except csv.Error as error:
        if not raw_rows:
            raise ValueError(f"a quotation mark at or before line {reader.line_num} is unpaired ({error}).") from None
        rows = raw_rows
    if raw_rows and rows != raw_rows and _has_unquoted_fields(rows, raw_rows, is_csv):
        rows = raw_rows
    return [[unescape_formula(cell) for cell in row] for row in rows]
