"""Writes a run's outputs without overwriting one that the user has edited.

A manifest in each output directory holds the digest of every output as it was written. A file or directory whose
digest differs from the manifest's, or that the manifest does not list, is the user's.
"""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..io.atomic import get_file_lock, write_bytes_atomically

MANIFEST_NAME = ".outputs.json"


def _compute_digest(path: Path) -> str:
    """Return the SHA-256 of a file, or of a directory's entries.

    Hidden entries are ignored, because JupyterLab and file managers create them when a directory is only viewed.
    """
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256()
    for entry in sorted(path.glob("[!.]*")):
        digest.update(f"{entry.name}/{_compute_digest(entry)}\n".encode())
    return digest.hexdigest()


def _read_manifest(manifest_path: Path) -> dict[str, str]:
    """Return the digests by output name. Without a readable manifest, every existing output counts as edited."""
    try:
        return json.loads(manifest_path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


@contextmanager
def reserve_output_path(path: Path) -> Iterator[Path]:
    """Select the path of an output, and record the digest of what the `with` block writes there.

    Args:
        path: Preferred path of the output, which is a file or a directory.

    Yields:
        The first of `name.ext`, `name-2.ext`, `name-3.ext`, ... that does not exist or is an unedited output.
        If that is not `path`, a message on stderr names it.
    """
    manifest_path = path.with_name(MANIFEST_NAME)
    with get_file_lock(manifest_path):
        manifest = _read_manifest(manifest_path)
        output_path = path
        version = 1
        while output_path.exists() and _compute_digest(output_path) != manifest.get(output_path.name):
            version += 1
            output_path = path.with_stem(f"{path.stem}-{version}")
        yield output_path
        manifest[output_path.name] = _compute_digest(output_path)
        write_bytes_atomically(manifest_path, json.dumps(manifest, indent=1).encode())
    if output_path != path:
        print(f"Kept {path}, which may hold your edits. The new version is {output_path}.", file=sys.stderr)


def write_output(path: Path, content: bytes) -> Path:
    """Write an output file atomically, under another name if the user has edited `path`.

    Args:
        path: Preferred path of the file.
        content: Content of the file.

    Returns:
        The path that was written.

    Raises:
        OSError: The file cannot be written.
    """
    with reserve_output_path(path) as output_path:
        write_bytes_atomically(output_path, content)
    return output_path
