"""Progress bars and status messages, for a terminal, JupyterLab and Colab. Only the main process shows them."""

import os
import sys
from collections.abc import Iterable, Iterator

from tqdm import tqdm


def _is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def track_progress[Item](items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` with a progress bar that appears after 2 seconds. TQDM_DISABLE=1 hides it."""
    if _is_main_process():
        items = tqdm(items, title, total, leave=False, delay=2, mininterval=1)
    yield from items


def print_status(message: str) -> None:
    """Print one line to standard error, without breaking a progress bar."""
    if _is_main_process():
        tqdm.write(message, file=sys.stderr)
