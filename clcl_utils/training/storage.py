"""Saved models: the encoder in the layout of transformers, the head as safetensors, and the rest as JSON."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from ..encoding.hub import ModelSource
from ..io.atomic import get_file_lock

FORMAT_VERSION = 2
DESCRIPTION_FILENAME = "clcl.json"
HEAD_FILENAME = "head.safetensors"
_GENERATED_CARD_FILENAME = ".card.md"


@contextmanager
def replace_model_directory(directory: Path) -> Iterator[Path]:
    """Replace a saved model with the one that the `with` block writes. The user's other files in it are kept.

    Args:
        directory: Destination. It is unchanged if the block raises.

    Yields:
        An empty temporary directory.

    Raises:
        FileExistsError: `directory` is neither empty nor a saved model.
        OSError: The model cannot be written.
    """
    directory = directory.resolve()
    is_occupied = directory.is_file() or (directory.exists() and any(directory.iterdir()))
    if is_occupied and not (directory / DESCRIPTION_FILENAME).exists():
        raise FileExistsError(f"{directory} exists and is not a saved model. Choose a new or an empty directory.")
    staging_directory = directory.with_name(f".{directory.name}.saving")
    new_directory = staging_directory / "new"
    old_directory = staging_directory / "old"

    def recover_interrupted_save() -> None:
        if old_directory.exists() and not directory.exists():
            old_directory.rename(directory)
        shutil.rmtree(staging_directory, ignore_errors=True)

    def get_replaced_files(parent: str, names: list[str]) -> list[str]:
        new_parent = new_directory / Path(parent).relative_to(directory)
        return [name for name in names if (new_parent / name).is_file()]

    with get_file_lock(directory):
        recover_interrupted_save()
        try:
            new_directory.mkdir(parents=True)
            yield new_directory
            if directory.exists():
                shutil.copytree(directory, new_directory, symlinks=True, ignore=get_replaced_files, dirs_exist_ok=True)
                directory.rename(old_directory)
            new_directory.rename(directory)
        except SafetensorError as error:
            raise OSError(f"Could not save to {directory}, which is unchanged: {error}") from None
        finally:
            recover_interrupted_save()


def write_card(new_directory: Path, directory: Path, card: str) -> None:
    """Write the model card to `new_directory` as README.md, unless the user has edited that file in `directory`."""
    readme = directory / "README.md"
    previous_card = directory / _GENERATED_CARD_FILENAME
    (new_directory / previous_card.name).write_text(card, "utf-8")
    if not readme.exists() or (previous_card.exists() and readme.read_bytes() == previous_card.read_bytes()):
        (new_directory / readme.name).write_text(card, "utf-8")


def write_description(directory: Path, class_name: str, description: dict[str, Any]) -> None:
    """Write clcl.json, with the format version and the name of the model's class."""
    content = json.dumps({"format": FORMAT_VERSION, "kind": class_name, **description})
    (directory / DESCRIPTION_FILENAME).write_text(content, "utf-8")


def read_description(directory: Path, class_name: str | None = None) -> dict[str, Any]:
    """Read clcl.json.

    Args:
        directory: A saved model.
        class_name: The class that the model must have. By default, any.

    Returns:
        The content. Its "format" may be any released version.

    Raises:
        ValueError: The file is missing or corrupt, is from a later release, or describes another class.
    """
    try:
        description = json.loads((directory / DESCRIPTION_FILENAME).read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise ValueError(f"{directory} is not a saved model: cannot read {DESCRIPTION_FILENAME} ({error}).") from None
    if description["format"] > FORMAT_VERSION:
        raise ValueError(f"{directory} has format {description['format']}. Upgrade clcl_utils to open it.")
    if class_name not in (None, description["kind"]):
        raise ValueError(f"{directory} holds a {description['kind']}. Use {description['kind']}.from_pretrained.")
    return description


def _download_model(name: str, **options: Any) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download

    hf_hub_download(name, DESCRIPTION_FILENAME, **options)  # Fails before the weights of an unrelated model download.
    directory = Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"], **options))
    if not (directory / HEAD_FILENAME).exists() or not any(directory.glob("model*.safetensors")):
        raise FileNotFoundError("The download is incomplete.")
    return directory


def get_model_directory(name: str | Path, revision: str | None = None) -> Path:
    """Return the directory of a saved model, after downloading it if `name` is a Hub id.

    Raises:
        FileNotFoundError: There is no such directory, or the download failed.
        ValueError: `revision` is given for a directory.
    """
    path = Path(name).expanduser()
    if ModelSource(str(path), revision).is_local:
        return path
    if isinstance(name, Path) or name.count("/") != 1 or path.parent.is_dir():
        raise FileNotFoundError(f"{name} is neither a directory nor the id of a model on the Hub.")
    return ModelSource(name, revision).load(_download_model)
