"""The recorded results: small tables of metrics that are part of the package."""

from pathlib import Path

import pandas as pd

from ..io.atomic import get_file_lock, write_bytes_atomically
from ..io.validation import check_choice

RESULTS_DIRECTORY = Path(__file__).parent.parent / "results"
RUN_KEYS = ["corpus", "scheme", "share", "fold", "seed", "arm", "recipe"]  # these columns identify a CLCL run
_KEY_COLUMNS = {
    "corpora": ["corpus", "scheme"],
    "usage": [*RUN_KEYS, "split"],
    "dev_errors": ["corpus", "scheme"],
    "transfer": ["source", "target", "system"],
    "published": [],  # quoted from papers, so no command writes it
    "retrieval": ["system", "direction", "pool"],
    "clustering": ["system", "method"],
    "sense_systems": ["system"],
    "sense_choices": ["sweep", "choice"],
    "speed": ["benchmark", "system"],
}
_UNPRINTED_COLUMNS = ["hardware", "settings", "data", "blocks"]


def recorded(name: str) -> pd.DataFrame:
    """Load a table of results on the real corpora.

    Args:
        name: A table that docs/results.md lists, such as "usage" or "published".

    Returns:
        The table.

    Raises:
        ValueError: If no table has this name.
    """
    check_choice("table", name, _KEY_COLUMNS)
    path = RESULTS_DIRECTORY / f"{name}.csv"
    table = pd.read_csv(path, dtype={"pool": str, "choice": str, "data": str, "extra": str})
    return table.fillna({"extra": ""})


def record_rows(name: str, rows: pd.DataFrame) -> None:
    """Print `rows` and add them to a recorded table, replacing the rows with the same key.

    Args:
        name: Name of the table.
        rows: New rows, with the table's key columns.
    """
    print(rows.drop(columns=_UNPRINTED_COLUMNS, errors="ignore").round(3).to_string(), flush=True)
    path = RESULTS_DIRECTORY / f"{name}.csv"
    with get_file_lock(path):
        table = pd.concat([recorded(name), rows]) if path.exists() else rows
        table = table.drop_duplicates(_KEY_COLUMNS[name], keep="last")
        write_bytes_atomically(path, table.round(4).to_csv(index=False).encode())
