"""Atomic file writes, and locks between writers."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


def get_file_lock(path: Path) -> FileLock:
    """Return the lock that a writer of `path` holds.

    The lock is reentrant, and the operating system releases it when its process exits.

    Args:
        path: File or directory to be written. Its parent directory is created.

    Returns:
        A lock on the hidden sibling file `.<name>.lock`.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"), is_singleton=True)


@contextmanager
def replace_file_atomically(path: Path) -> Iterator[Path]:
    """Replace `path` with the file that the `with` block writes. If the block raises, `path` is unchanged.

    Args:
        path: Destination. Its parent directory is created, a symbolic link is followed, and an existing file
            keeps its permissions.

    Yields:
        The temporary path to write to. It has the name of `path` and is on the same file system.

    Raises:
        OSError: The block wrote no file, or `path` cannot be replaced.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as temporary_directory:
        temporary_path = Path(temporary_directory) / path.name
        yield temporary_path
        with temporary_path.open("r+b") as file:  # Windows needs write access for fsync.
            os.fsync(file.fileno())
        if path.is_file():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)


def write_bytes_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path`, or leave `path` unchanged on failure.

    Args:
        path: Destination. Its parent directory is created.
        content: New content of the file.

    Raises:
        OSError: `path` cannot be written.
    """
    with replace_file_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
