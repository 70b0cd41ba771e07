"""Validation errors in the wording that all layers share."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

MAX_LISTED_ROWS = 5
MAX_LISTED_CAUSES = 20


def check_choice(what: str, value: object, choices: Collection[object]) -> None:
    """Check that `value` is one of `choices`.

    Args:
        what: Name of the parameter, for the message.
        value: Value to check.
        choices: Valid values.

    Raises:
        ValueError: `value` is not in `choices`. The message suggests the most similar choice.
    """
    if value not in list(choices):
        names = [str(choice) for choice in choices]
        suggestions = get_close_matches(str(value).lower(), names, n=1)
        hint = f" Did you mean {suggestions[0]!r}?" if suggestions else ""
        raise ValueError(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}.")


def _format_rows(rows: Iterable[object]) -> str:
    names = list(dict.fromkeys(map(str, rows)))
    listed = ", ".join(names[:MAX_LISTED_ROWS])
    if len(names) > MAX_LISTED_ROWS:
        listed += f" and {len(names) - MAX_LISTED_ROWS:,} more"
    return f"Rows {listed}" if len(names) > 1 else f"Row {listed}"


def reject_rows(rows: Iterable[object], problem: str) -> None:
    """Raise an error that names the first few of `rows`, unless `rows` is empty.

    Args:
        rows: Index labels or row numbers of the invalid rows.
        problem: The cause and how to fix it.

    Raises:
        ValueError: `rows` is not empty.
    """
    rows = list(rows)
    if rows:
        raise ValueError(f"{_format_rows(rows)}: {problem}")


class RowErrors:
    """Collects the problems of a table's rows, so that one error can report all of them.

    Args:
        row_labels: What messages call each row: its number in the file, or its index label.
    """

    def __init__(self, row_labels: Iterable[object]) -> None:
        self.row_labels = list(row_labels)
        self.causes_by_position: defaultdict[int, list[str]] = defaultdict(list)

    def add(self, position: int, cause: str) -> None:
        """Record `cause` for the row at the zero-based `position`."""
        self.causes_by_position[position].append(cause)

    def add_where(self, mask: Iterable[object], cause: str) -> None:
        """Record `cause` for each row whose element of `mask` is true."""
        for position, is_invalid in enumerate(mask):
            if is_invalid:
                self.add(position, cause)

    def format_report(self) -> str:
        """Return one line for each cause, with its rows and their count."""
        rows_by_cause = defaultdict(list)
        for position, causes in sorted(self.causes_by_position.items()):
            for cause in causes:
                rows_by_cause[cause].append(self.row_labels[position])
        if len(rows_by_cause) == 1:
            [(cause, rows)] = rows_by_cause.items()
            return f"{_format_rows(rows)}: {cause}"

        lines = [f"{len(self.causes_by_position):,} of {len(self.row_labels):,} rows are invalid."]
        most_frequent_first = sorted(rows_by_cause.items(), key=lambda item: -len(item[1]))
        for cause, rows in most_frequent_first[:MAX_LISTED_CAUSES]:
            lines.append(f"- {len(rows):,} × {_format_rows(rows)}: {cause}")
        if len(rows_by_cause) > MAX_LISTED_CAUSES:
            lines.append(f"- and {len(rows_by_cause) - MAX_LISTED_CAUSES:,} more causes")
        return "\n".join(lines)

    def raise_if_any(self) -> None:
        """Raise a ValueError with the report if any problem was recorded."""
        if self.causes_by_position:
            raise ValueError(self.format_report())


@contextmanager
def name_file_in_errors(path: Path) -> Iterator[None]:
    """Prefix the message of a ValueError from the `with` block with `path`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
