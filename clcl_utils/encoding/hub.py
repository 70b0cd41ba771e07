"""The files of a model, in a local directory or on the Hugging Face Hub."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@contextmanager
def suppress_transformers_logging() -> Iterator[None]:
    """Hide the progress bars and the loading report of transformers. `load_encoder` checks that report itself."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    had_progress_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()


def _describe_causes(error: BaseException | None) -> str:
    """Return one line for `error` and for each exception that it wraps."""
    lines: list[str] = []
    while error is not None:
        lines.append(f"  {type(error).__name__}: {error}")
        error = error.__cause__ or error.__context__
    return "\n".join(dict.fromkeys(lines))


@dataclass(frozen=True)
class ModelSource:
    """A local directory, or a repository on the Hub.

    Attributes:
        name: The path or the Hub id.
        revision: Branch, tag or commit of a repository. None is the main branch.
    """

    name: str
    revision: str | None = None

    def __post_init__(self) -> None:
        if self.revision and self.is_local:
            raise ValueError(f"`revision` is {self.revision!r}, but {self.name} is a directory and has no revisions.")

    @property
    def is_local(self) -> bool:
        """Whether `name` is a directory."""
        return Path(self.name).is_dir()

    def load[Result](self, loader: Callable[..., Result], **options: Any) -> Result:
        """Call `loader` on the cached files, which needs no network, and download them if that fails.

        Args:
            loader: A function like `from_pretrained`, which takes the name, `revision` and `local_files_only`.
            **options: Further arguments of `loader`.

        Returns:
            The result of `loader`.

        Raises:
            FileNotFoundError: The model cannot be loaded. The message lists the underlying exceptions.
        """
        with suppress_transformers_logging():
            if not self.is_local:
                with suppress(OSError, ValueError):
                    return loader(self.name, revision=self.revision, local_files_only=True, **options)
            try:
                return loader(self.name, revision=self.revision, local_files_only=False, **options)
            except Exception as error:  # The Hub's client raises the exceptions of its HTTP library.
                message = f"Could not load {self.name!r}:\n{_describe_causes(error)}"
                if not self.is_local:
                    message += (
                        "\nIt must be a directory, or a model on huggingface.co with safetensors weights. "
                        "The first use of a model needs the network."
                    )
                raise FileNotFoundError(message) from error

    def get_file(self, filename: str) -> Path | None:
        """Return the local path of one file of the model, or None if the model has no such file.

        Raises:
            FileNotFoundError: The file is not cached, and the repository cannot be reached.
        """
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

        def download_file(name: str, **options: Any) -> Path | None:
            try:
                return Path(hf_hub_download(name, filename, **options))
            except RemoteEntryNotFoundError:
                return None

        if self.is_local:
            path = Path(self.name, filename)
            return path if path.exists() else None
        with suppress(ValueError):  # `load` reports a name that is not a valid Hub id.
            cached_path = try_to_load_from_cache(self.name, filename, revision=self.revision)
            if not isinstance(cached_path, str | None):  # The cache has recorded that the file does not exist.
                return None
        return self.load(download_file)

    def read_json(self, filename: str) -> Any:
        """Return the content of a JSON file of the model, or None if the model has no such file."""
        path = self.get_file(filename)
        return json.loads(path.read_text("utf-8")) if path else None

    def get_version(self) -> object:
        """Return a value that changes with the weights: the commit, or the size and time of each local file."""
        if not self.is_local:
            return Path(str(self.get_file("config.json"))).parent.name
        files = sorted(path for path in Path(self.name).rglob("*") if path.is_file())
        return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
