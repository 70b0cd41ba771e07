"""The base class of `UsageClassifier` and `SenseEncoder`: recipes, fitting, saving and loading."""

import copy
import tempfile
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file

from ..encoding.hub import ModelSource
from ..io.validation import check_choice
from . import storage
from .card import build_model_card
from .distributed import get_distributed_state
from .hardware import describe_hardware, disable_malloc_trim, get_device, wrap_out_of_memory_error
from .interrupts import TrainingInterrupted
from .launch import run_data_parallel
from .module import TrainingModule
from .network import Network
from .settings import FitOptions, Languages, NonNegativeInt, Settings, get_callable_name, validate_setting
from .trainer import Trainer

_TRAINING_TABLES = ("history", "steps", "difficulty")


@dataclass(frozen=True)
class FitInputs:
    """The validated arguments of `fit`.

    Attributes:
        train: The training rows.
        dev: The rows that select the epoch.
        extra: Further training rows.
        encoder_name: The encoder that is trained on these rows.
        training_languages: The language codes of `train` and `extra`.
        languages: The languages that the trained model answers for, or None for any.
    """

    train: pd.DataFrame
    dev: pd.DataFrame | None
    extra: pd.DataFrame | None
    encoder_name: str
    training_languages: frozenset[str]
    languages: frozenset[str] | None


class BaseEstimator[SettingsType: Settings, NetworkType: Network](ABC):
    """A model with a recipe, which can be trained, saved and loaded.

    Attributes:
        encoder_name: Hub id or directory of the pretrained encoder.
        settings: The recipe's settings with the user's overrides.
        history: One row per epoch.
        steps: One row per step.
        difficulty: One row per training row and epoch.
        details: Facts about the training run. They do not affect inference.
    """

    recipes: Mapping[str, SettingsType]
    default_encoders: ClassVar[Mapping[str, str]]  # by recipe
    recipe_version: ClassVar[int]  # Incremented when a change alters what training computes.
    saved_class_name: ClassVar[str]
    dev_score_description: ClassVar[str]
    card_summary: ClassVar[str]
    card_example: ClassVar[str]
    card_compatibility_note: ClassVar[str]

    def __init__(self, encoder: str | Path | None, recipe: str, seed: int, settings: dict[str, Any]) -> None:
        check_choice("recipe", recipe, self.recipes)
        self.recipe = recipe
        self.seed: int = validate_setting("seed", seed, NonNegativeInt)
        self.settings = self.recipes[recipe].apply_user_overrides(**settings)
        self.is_encoder_named = bool(encoder)
        self.encoder_name = str(encoder or self.default_encoders[recipe])
        if self.encoder_name.startswith("~"):
            self.encoder_name = str(Path(self.encoder_name).expanduser())
        self.has_local_encoder = Path(self.encoder_name).is_absolute() or Path(self.encoder_name).is_dir()
        self._languages: frozenset[str] | None = None
        self.history = pd.DataFrame()
        self.steps = pd.DataFrame()
        self.difficulty = pd.DataFrame()
        self.details: dict[str, Any] = {}
        self._network: NetworkType | None = None
        self._is_encoder_path_lost = False

    @abstractmethod
    def validate_fit_inputs(self, train: Any, dev: Any = None, extra: Any = None) -> FitInputs:
        """Return the arguments of `fit` in their standard form, or raise a ValueError. No weights are loaded."""

    @abstractmethod
    def _build_network(self, source: ModelSource, head_config: dict[str, Any] | None) -> NetworkType:
        """Build the network. `head_config` is that of a saved model, or None for a new one."""

    @abstractmethod
    def _build_module(self, network: NetworkType, inputs: FitInputs, rng: np.random.Generator) -> TrainingModule:
        """Freeze the lower layers of `network`, and build the module that trains it."""

    @abstractmethod
    def _on_training_end(self, module: Any) -> None:
        """Store what `module` has computed in addition to the weights."""

    def _on_fit_end(self, inputs: FitInputs) -> None:
        """Store what follows from the inputs alone. This also runs when the weights come from a cache or a worker."""
        self.encoder_name = inputs.encoder_name
        self.languages = inputs.languages

    @abstractmethod
    def _get_inference_state(self) -> dict[str, Any]:
        """Return the JSON values, other than the settings and `languages`, that inference depends on."""

    @abstractmethod
    def _load_inference_state(self, description: dict[str, Any]) -> None:
        """Restore the result of `_get_inference_state` from the description of a saved model of any format."""

    @property
    def network(self) -> NetworkType:
        """The torch module. Before `fit`, it is the pretrained encoder with a new head."""
        if self._network is None:
            self._network = self._initialize_network(self.encoder_name)
        return self._network

    @property
    def languages(self) -> frozenset[str] | None:
        """The codes of the languages that the model answers for, or None for any. Names or codes may be assigned."""
        return self._languages

    @languages.setter
    def languages(self, languages: Iterable[str] | None) -> None:
        self._languages = frozenset(validate_setting("languages", languages, Languages)) if languages else None

    @property
    def is_interrupted(self) -> bool:
        """Whether the last `fit` was interrupted, so that the model is only partly trained."""
        return bool(self.details.get("interrupted"))

    def _format_overrides(self) -> list[str]:
        recipe_settings = self.recipes[self.recipe]
        return [
            f"{name}={get_callable_name(value) if callable(value) else repr(value)}"
            for name, value in self.settings
            if value != getattr(recipe_settings, name)
        ]

    def __repr__(self) -> str:
        arguments = [repr(self.encoder_name), f"recipe={self.recipe!r}", f"seed={self.seed}", *self._format_overrides()]
        suffix = " (interrupted)" if self.is_interrupted else ""
        return f"{type(self).__name__}({', '.join(arguments)}){suffix}"

    def get_provenance(self) -> dict[str, Any]:
        """Return what is recorded with a result. "settings" lists the overrides, and "encoder" is never a path."""
        return {
            "recipe": self.recipe,
            "encoder": Path(self.encoder_name).name if self.has_local_encoder else self.encoder_name,
            "seed": self.seed,
            "settings": ", ".join(self._format_overrides()),
            "seconds": self.details.get("seconds"),
            "hardware": self.details.get("hardware"),
        }

    def require_fit(self, action: str) -> None:
        """Raise a RuntimeError that names `action` unless the model is trained."""
        if self.history.empty:
            raise RuntimeError(f"The model cannot {action} yet. Call `fit`, or load one with `from_pretrained`.")

    def require_encoder_path(self) -> None:
        """Raise a ValueError if the model cannot be trained again, because its encoder's path was not saved."""
        if self._is_encoder_path_lost:
            raise ValueError(
                f"The model was trained from the local directory {self.encoder_name!r}, whose path is not saved. "
                f"Create a {self.saved_class_name} with that directory, or with the saved model's to continue from it."
            )

    def _warn_if_interrupted(self) -> None:
        if self.is_interrupted:
            message = f"These results are from a model whose training was interrupted after {len(self.steps)} steps."
            warnings.warn(message, stacklevel=3)

    def _initialize_network(self, encoder_name: str) -> NetworkType:
        """Return the network before training. It depends only on the encoder, the settings and the seed."""
        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            network = self._build_network(ModelSource(encoder_name, self.settings.revision), None)
        return network.to(get_device()).eval()

    def _fit(self, train: Any, dev: Any, extra: Any, options: dict[str, Any]) -> Self:
        """Train a new network. After an error the model is unchanged, and after an interrupt it is partly trained."""
        fit_options = FitOptions().with_overrides(**options)
        self.require_encoder_path()
        inputs = self.validate_fit_inputs(train, dev, extra)
        if fit_options.processes == 1 or get_distributed_state().num_processes > 1:
            interrupt = self._train(inputs, fit_options)
            self._on_fit_end(inputs)
        else:
            untrained_model = copy.copy(self)
            untrained_model._network = None
            with tempfile.TemporaryDirectory() as directory:
                job = partial(untrained_model._train_and_save, inputs, fit_options, Path(directory, "model"))
                interrupt = run_data_parallel(job, fit_options.processes)
                self.load_fitted_state(Path(directory, "model"), inputs)
        if interrupt:
            raise interrupt from None
        return self

    def _train(self, inputs: FitInputs, options: FitOptions) -> TrainingInterrupted | None:
        """Train in this process. Return the interrupt, if one has ended training after at least one step."""
        state = get_distributed_state()
        run_name = f"{type(self).__name__}-{time.strftime('%Y%m%d-%H%M%S')}-seed{self.seed}"
        advice = "Lower `batch_size`, raise `frozen_layers`, use a smaller encoder, or remove other models from it."
        trainer = None
        interrupt = None
        with torch.random.fork_rng(), disable_malloc_trim(), wrap_out_of_memory_error(advice):
            try:
                network = self._initialize_network(inputs.encoder_name)
                network.process_count = state.num_processes
                start_time = time.perf_counter()
                torch.manual_seed(self.seed + state.process_index)
                module = self._build_module(network, inputs, np.random.default_rng(self.seed))
                trainer = Trainer(module, self.settings, options, run_name)
                trainer.train()
            except KeyboardInterrupt as error:
                if trainer is None or not trainer.steps:
                    raise TrainingInterrupted("Training stopped before its first step.") from None
                interrupt = TrainingInterrupted(str(error) or f"Training stopped after step {len(trainer.steps)}.")
            self.history = trainer.finish()

        network.process_count = 1
        self._network = network.eval()
        self.steps = pd.DataFrame(trainer.steps)
        self.details = {
            "seconds": trainer.resumed_seconds + time.perf_counter() - start_time,
            "hardware": describe_hardware(self.settings.precision),
            "rows": len(inputs.train),
            "corpus": inputs.train.attrs.get("corpus"),
            "licence": inputs.train.attrs.get("licence"),
            "training_languages": sorted(inputs.training_languages),
        }
        if interrupt:
            self.details["interrupted"] = True
        self._on_training_end(module)
        return interrupt

    def _train_and_save(self, inputs: FitInputs, options: FitOptions, directory: Path) -> TrainingInterrupted | None:
        """The job of a worker process."""
        interrupt = self._train(inputs, options)
        with suppress(KeyboardInterrupt):
            self.save_pretrained(directory)
        return interrupt

    def load_fitted_state(self, directory: Path, inputs: FitInputs) -> None:
        """Load the result of `fit` on `inputs`, which a worker or an earlier run has saved in `directory`."""
        self._load_state(directory, storage.read_description(directory, self.saved_class_name))
        self._on_fit_end(inputs)

    def _load_state(self, directory: Path, description: dict[str, Any]) -> None:
        with torch.random.fork_rng():
            network = self._build_network(ModelSource(str(directory)), description["shape"])
        network.head.load_state_dict(load_file(directory / storage.HEAD_FILENAME))
        self._network = network.to(get_device()).eval()
        self.details = description["details"]
        for name in _TRAINING_TABLES:
            setattr(self, name, pd.DataFrame(description[name]))
        self.languages = description.get("languages")
        self._load_inference_state(description)

    def save_pretrained(self, folder: str | Path) -> None:
        """Save the model. An earlier model in the directory is replaced only once the new one is complete.

        Args:
            folder: The output directory.

        Raises:
            RuntimeError: The model is not trained.
            FileExistsError: The directory is neither empty nor a saved model.
            OSError: The model cannot be written.
        """
        self.require_fit("be saved")
        if not get_distributed_state().is_main_process:
            return
        output_directory = Path(folder).expanduser()
        description = {
            "encoder": self.get_provenance()["encoder"],
            "has_local_encoder": self.has_local_encoder,
            "recipe": self.recipe,
            "seed": self.seed,
            "settings": self.settings.to_json_dict(),
            "shape": self.network.get_head_config(),
            "languages": sorted(self.languages) if self.languages else None,
            **self._get_inference_state(),
            "details": self.details,
            **{name: getattr(self, name).to_dict("list") for name in _TRAINING_TABLES},
        }
        with storage.replace_model_directory(output_directory) as new_directory:
            self.network.encoder.save(new_directory)
            save_file(self.network.head.state_dict(), new_directory / storage.HEAD_FILENAME)
            self.network.save_for_other_libraries(new_directory)
            storage.write_card(new_directory, output_directory, build_model_card(self))
            storage.write_description(new_directory, self.saved_class_name, description)

    @classmethod
    def from_pretrained(cls, name: str | Path, *, revision: str | None = None, **callables: Callable[..., Any]) -> Self:
        """Load a saved model. No pickle and no stored code is run.

        Args:
            name: Its directory or Hub id.
            revision: Branch, tag or commit on the Hub.
            **callables: The callables that it was trained with, by the name of their setting. A custom `head` is
                required. The others are needed only to call `fit` again.

        Returns:
            The trained model.

        Raises:
            FileNotFoundError: There is no such directory, or the download failed.
            ValueError: It is not a saved model of this class, or its custom `head` is not given.
        """
        directory = storage.get_model_directory(name, revision)
        description = storage.read_description(directory, cls.saved_class_name)
        model = cls(description["encoder"], description["recipe"], description["seed"])  # type: ignore[call-arg]
        model.settings = model.settings.with_json_dict(description["settings"])
        for setting in callables:
            if setting not in model.settings.get_callables():
                raise ValueError(f"`{setting}` is given, but {name} was not trained with a callable for it.")
        model.settings = model.settings.with_overrides(**callables)
        if "has_local_encoder" in description:  # Format 1 stores the path itself.
            model.has_local_encoder = description["has_local_encoder"]
            model._is_encoder_path_lost = description["has_local_encoder"]
        model._load_state(directory, description)
        return model
