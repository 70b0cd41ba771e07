"""`setup`, the first call of every notebook, and the context that it returns."""

from __future__ import annotations

import io
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..data.corpora import CORPUS_SPECS
from ..data.senses import load_senses, read_senses
from ..data.splits import split_senses
from ..experiments.trial_data import is_corpus_file, load_corpus
from ..io.atomic import replace_file_atomically
from ..io.export import export
from ..io.validation import check_choice
from .outputs import reserve_output_path, write_output
from .profiles import PROFILES, TINY_ENCODER

if TYPE_CHECKING:  # The models import torch, which a notebook that only draws tables does not need.
    from matplotlib.figure import Figure

    from ..senses.encoder import SenseEncoder
    from ..usage.classifier import UsageClassifier

type Model = UsageClassifier | SenseEncoder


@dataclass
class NotebookContext:
    """A notebook's resolved parameters, and the methods that load its data and save its results.

    No method overwrites an output that the user has edited. See `outputs.reserve_output_path`.

    Attributes:
        profile: Name of the profile.
        output_directory: Directory of this notebook's tables, figures and models.
        cache_directory: Run cache that all notebooks share.
        corpus: Name or path of the usage corpus.
        metaphor_corpus: Name or path of the metaphor corpus.
        encoder: Hub id or directory of the classifier's encoder. Empty for the recipe's default.
        sense_corpus: Name or path of the sense corpus.
        sense_encoder: Hub id or directory of the sense model's encoder. Empty for the recipe's default.
        scheme: Split scheme of `corpus`, "random" or "typebased".
        processes: Number of training processes.
    """

    profile: str
    output_directory: Path
    cache_directory: Path
    corpus: str
    metaphor_corpus: str
    encoder: str
    sense_corpus: str
    sense_encoder: str
    scheme: str
    processes: int

    def load_usages(self, corpus: str = "", scheme: str = "") -> pd.DataFrame:
        """Load the same labelled usages as `run_grid`. Rows without a label are left out, with a warning.

        Args:
            corpus: Name of a corpus, or path of a file with labels. Empty for `self.corpus`.
            scheme: Split scheme. Empty for `self.scheme`.

        Returns:
            A usages table with train, dev and test rows.

        Raises:
            ValueError: The corpus is unknown, or the file is invalid, has no labels or contradicts `scheme`.
        """
        corpus = corpus or self.corpus
        usages = load_corpus(corpus, scheme or self.scheme)
        if is_corpus_file(corpus):
            usages.attrs["corpus"] = Path(corpus).name  # for the model card
        return usages

    def load_senses(self) -> pd.DataFrame:
        """Load `self.sense_corpus`.

        Returns:
            A senses table with a `split` column. A file's own splits are kept.

        Raises:
            ValueError: The corpus is unknown, or the file is invalid.
        """
        if not Path(self.sense_corpus).suffix:
            return load_senses(self.sense_corpus)
        senses = read_senses(self.sense_corpus)
        return senses if "split" in senses else split_senses(senses)

    def fit[M: Model](self, model: M, *tables: pd.DataFrame | None) -> M:
        """Call `fit_cached` with this context's cache directory and number of processes.

        Args:
            model: Model to train, or to load from the cache, in place.
            *tables: Positional arguments of `model.fit`.

        Returns:
            `model`.

        Raises:
            KeyboardInterrupt: Training was interrupted. The same call resumes from the checkpoint.
        """
        from ..experiments.cache import fit_cached

        return fit_cached(model, *tables, folder=self.cache_directory, processes=self.processes)

    def report_if_interrupted(self, model: Model | None) -> bool:
        """Print a notice on stderr if the training of `model` did not finish.

        Args:
            model: Model whose results a cell shows, or None.

        Returns:
            Whether the notice was printed.
        """
        # An interrupt before the first step leaves the model untrained, with an empty history.
        if model is None or not (model.is_interrupted or model.history.empty):
            return False
        print("INTERRUPTED MODEL: its training did not finish. Rerun the training cell to resume.", file=sys.stderr)
        return True

    def _get_output_path(self, file_name: str, model: Model | None) -> Path:
        """Return an output's preferred path. An interrupted model's outputs never replace a finished model's."""
        path = self.output_directory / file_name
        return path.with_stem(f"{path.stem}-interrupted") if self.report_if_interrupted(model) else path

    def save_artifact[A: (pd.DataFrame, Figure)](self, name: str, artifact: A, model: Model | None = None) -> A:
        """Save a table as `<name>.csv`, or a figure as `<name>.png`.

        Args:
            name: File name without its extension.
            artifact: Table or figure.
            model: Model that produced `artifact`. If its training did not finish, the file is named
                `<name>-interrupted`, and a figure gets a label that says so.

        Returns:
            `artifact`, for the notebook to display.

        Raises:
            OSError: The file cannot be written.
        """
        if isinstance(artifact, pd.DataFrame):
            write_output(self._get_output_path(f"{name}.csv", model), artifact.to_csv().encode())
            return artifact
        path = self._get_output_path(f"{name}.png", model)
        if path.name != f"{name}.png":
            artifact.text(0.5, 1.0, "Interrupted model", color="firebrick", weight="bold", ha="center", va="bottom")
        image = io.BytesIO()
        artifact.savefig(image, format="png", dpi=150, bbox_inches="tight")
        write_output(path, image.getvalue())
        return artifact

    def export_table(self, file_name: str, table: pd.DataFrame, model: Model | None = None) -> Path:
        """Write a table with `export`.

        Args:
            file_name: File name, whose extension selects the format.
            table: Table to write.
            model: Model that produced `table`, as for `save_artifact`.

        Returns:
            The path that was written.

        Raises:
            ValueError: `export` does not support the format or a value.
        """
        with (
            reserve_output_path(self._get_output_path(file_name, model)) as path,
            replace_file_atomically(path) as temporary_path,
        ):
            export(table, temporary_path)
        return path

    def save_model(self, name: str, model: Model) -> Path:
        """Save a model with `save_pretrained`.

        Args:
            name: Directory name. It is `<name>-interrupted` if the model's training did not finish.
            model: Trained model.

        Returns:
            The directory that was written.

        Raises:
            RuntimeError: The model has not been trained.
        """
        with reserve_output_path(self._get_output_path(name, model)) as directory:
            model.save_pretrained(directory)
        return directory


def _expand_user(name_or_path: str | Path) -> str:
    """Expand a leading `~`. Unlike `Path`, this leaves an empty string and the slash of a Hub id unchanged."""
    return os.path.expanduser(name_or_path)  # noqa: PTH111


def _get_default_scheme(corpus: str) -> str:
    spec = CORPUS_SPECS.get(corpus)
    return "typebased" if spec and (spec.task == "idiom" or spec.bundled) else "random"


def _resolve_encoder(encoder: str | Path, cache_directory: Path) -> str:
    if encoder != TINY_ENCODER:
        return _expand_user(encoder)
    from .tiny import build_tiny_encoder

    return build_tiny_encoder(cache_directory / "tiny-encoder")


def setup(
    notebook: str,
    profile: str = "quick",
    output: str | Path = "",
    *,
    corpus: str | Path = "",
    metaphor_corpus: str | Path = "",
    encoder: str | Path = "",
    sense_corpus: str | Path = "",
    sense_encoder: str | Path = "",
    scheme: str = "",
    processes: int = 1,
) -> NotebookContext:
    """Resolve a notebook's parameters, create its output directory and set the plot style.

    An empty corpus or encoder takes the profile's. Paths may start with `~`.

    Args:
        notebook: Name of the notebook's subdirectory of `output`.
        profile: "quick", "benchmark" or "tiny".
        output: Directory of all notebooks' outputs and of the run cache. Empty for the project's `outputs`.
        corpus: Name or path of the usage corpus.
        metaphor_corpus: Name or path of the metaphor corpus.
        encoder: Hub id or directory of the classifier's encoder.
        sense_corpus: Name or path of the sense corpus.
        sense_encoder: Hub id or directory of the sense model's encoder.
        scheme: Split scheme. Empty for "typebased" on the idiom and starter corpora, and otherwise "random".
        processes: Number of training processes.

    Returns:
        The notebook's context.

    Raises:
        ValueError: `profile` is unknown.
    """
    from ..plots.style import use_style

    check_choice("profile", profile, PROFILES)
    defaults = PROFILES[profile]
    default_output = "../outputs" if Path.cwd().name == "notebooks" else "outputs"
    output_root = Path(_expand_user(output or default_output))
    cache_directory = output_root / "cache"
    corpus = _expand_user(corpus or defaults.corpus)
    context = NotebookContext(
        profile=profile,
        output_directory=output_root / notebook,
        cache_directory=cache_directory,
        corpus=corpus,
        metaphor_corpus=_expand_user(metaphor_corpus or defaults.metaphor_corpus),
        encoder=_resolve_encoder(encoder or defaults.encoder, cache_directory),
        sense_corpus=_expand_user(sense_corpus or defaults.sense_corpus),
        sense_encoder=_resolve_encoder(sense_encoder or defaults.sense_encoder, cache_directory),
        scheme=scheme or _get_default_scheme(corpus),
        processes=processes,
    )
    context.output_directory.mkdir(parents=True, exist_ok=True)
    use_style()
    return context
