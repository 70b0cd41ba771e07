"""The data directory, and verified downloads of corpus files into it."""

import csv
import gzip
import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pooch

_TIMEOUT_SECONDS = 30


def get_data_directory() -> Path:
    """Return `$CLCL_DATA`, or else a directory in the user's cache."""
    return Path(os.environ.get("CLCL_DATA") or pooch.os_cache("clcl_utils") / "data").expanduser()


@cache
def load_sources() -> dict[str, dict[str, str]]:
    """Return the pinned `url` and `checksum` of each file, keyed by its path in the data directory."""
    with Path(__file__).with_name("sources.tsv").open(encoding="utf-8") as file:
        return {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}


def _verify_checksum(content: bytes, checksum: str) -> None:
    """Raise ValueError unless `content` matches `checksum`, which has the form `algorithm:digest`."""
    algorithm, expected_digest = checksum.split(":")
    if algorithm == "gzip":  # no digest is pinned, and decompressing verifies the file's CRC
        is_intact = bool(gzip.decompress(content))
    elif algorithm == "git-blob":
        is_intact = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == expected_digest
    else:
        is_intact = hashlib.sha256(content).hexdigest() == expected_digest
    if not is_intact:
        raise ValueError(f"the response does not match its {algorithm} checksum")


def fetch_corpus_file(file_name: str) -> Path:
    """Return the path of a corpus file, and download it first if it is missing.

    A download gets its final name only after its checksum is verified. An existing file is used as it is.

    Args:
        file_name: Path relative to the data directory, as in sources.tsv.

    Returns:
        The file's path.

    Raises:
        FileNotFoundError: If the download fails. The message has the cause, the URL and the expected path.
    """
    path = get_data_directory() / file_name
    source = load_sources()[file_name]
    if path.exists():
        return path

    def download_and_verify(url: str, temporary_path: str, _: object) -> None:
        pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)(url, temporary_path, None)
        _verify_checksum(Path(temporary_path).read_bytes(), source["checksum"])

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(source["url"], None, path.name, path.parent, downloader=download_and_verify)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise FileNotFoundError(
            f"{file_name} is not in the data directory, and downloading it failed ({error}). Get it from "
            f"{source['url']} and save it as {path}, or set CLCL_DATA to a directory that contains it."
        ) from None
    return path


@contextmanager
def guard_corpus_file(file_name: str) -> Iterator[Path]:
    """Fetch a corpus file for a block that parses it, and report parse errors in the block as a damaged file.

    Args:
        file_name: Path relative to the data directory, as in sources.tsv.

    Yields:
        The file's path.

    Raises:
        FileNotFoundError: If the download fails.
        ValueError: If the file is empty or the block cannot parse it.
    """
    path = fetch_corpus_file(file_name)
    try:
        if not path.stat().st_size:
            raise ValueError("it is empty")
        yield path
    except (ValueError, LookupError, TypeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged ({error}). Delete it, and it is downloaded again.") from error
