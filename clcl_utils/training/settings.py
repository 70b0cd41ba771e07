"""The settings that both models have, the options of `fit`, and their validation."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NoReturn, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from ..io.validation import check_choice
from ..text.languages import normalize_language


def _convert_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _convert_flag(value: Any) -> Any:
    return bool(value) if value in (0, 1) else value


def _convert_languages(languages: Any) -> tuple[str, ...]:
    names = [languages] if isinstance(languages, str) else languages
    return tuple(sorted({normalize_language(name) for name in names}))


Flag = Annotated[bool, Field(strict=True), BeforeValidator(_convert_flag)]
PositiveInt = Annotated[int, Field(strict=True, gt=0), BeforeValidator(_convert_scalar)]
NonNegativeInt = Annotated[int, Field(strict=True, ge=0), BeforeValidator(_convert_scalar)]
NonNegativeFloat = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False), BeforeValidator(_convert_scalar)]
PositiveFloat = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False), BeforeValidator(_convert_scalar)]
Fraction = Annotated[float, Field(strict=True, ge=0, lt=1), BeforeValidator(_convert_scalar)]
Languages = Annotated[tuple[str, ...], BeforeValidator(_convert_languages)]


def _raise_invalid_value(name: str, value: Any, error: ValidationError) -> NoReturn:
    problems = [problem["msg"] for problem in error.errors() if problem["loc"][:1] in ((), (name,))]
    requirement = ", or ".join(problem.removeprefix("Input should be ") for problem in problems)
    if not problems[0].startswith("Input should be "):
        raise ValueError(f"`{name}` is {value!r}: {requirement.removeprefix('Value error, ')}") from None
    raise ValueError(f"`{name}` must be {requirement}, not {value!r}.") from None


def validate_setting(name: str, value: Any, annotation: Any) -> Any:
    """Return `value` converted to `annotation`, or raise a ValueError that names the parameter `name`."""
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        _raise_invalid_value(name, value, error)


def get_callable_name(function: Callable[..., Any]) -> str:
    """Return the name of a function or class, or the class name of another callable."""
    return getattr(function, "__name__", type(function).__name__)


@dataclass(frozen=True)
class MissingCallable:
    """Replaces a user's callable in a loaded model, because a saved model stores only its name."""

    setting: str
    __name__: str

    def __call__(self, *_: Any) -> NoReturn:
        raise ValueError(
            f"The model was trained with `{self.setting}={self.__name__}`, and a saved model stores no code. "
            f"Pass it again: `from_pretrained(name, {self.setting}={self.__name__})`."
        )


class ValidatedOptions(BaseModel):
    """An immutable set of named values."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    value_description: ClassVar[str] = "setting"

    def with_overrides(self, **overrides: Any) -> Self:
        """Return a validated copy with `overrides`.

        Raises:
            ValueError: A name is unknown, or a value is invalid.
        """
        for name in overrides:
            check_choice(self.value_description, name, type(self).model_fields)
        try:
            return type(self)(**{**dict(self), **overrides})
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            _raise_invalid_value(name, overrides[name], error)


class Settings(ValidatedOptions):
    """The settings of both models. docs/api.md describes each one. None selects a value by the size of the data."""

    # The settings that are always part of a run's cache key. A later setting is part of it only if it differs from its
    # default, so that adding one does not invalidate cached runs.
    always_keyed: ClassVar[tuple[str, ...]] = (
        *("epochs", "batch_size", "learning_rate", "warmup", "decay", "weight_decay", "clip", "dropout"),
        *("frozen_layers", "train_embeddings", "precision"),
    )

    epochs: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    warmup: Fraction = 0.1
    decay: Flag = True
    weight_decay: NonNegativeFloat = 0.01
    clip: NonNegativeFloat = 1.0
    dropout: Fraction = 0.0
    frozen_layers: NonNegativeInt | None = None
    train_embeddings: Flag = False
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    revision: str | None = None
    languages: Languages | None = None

    def apply_user_overrides(self, **overrides: Any) -> Self:
        """Like `with_overrides`, but every override must have an effect.

        Raises:
            ValueError: An override is invalid, or another setting would make it have no effect.
        """
        settings = self.with_overrides(**overrides)
        if overrides.get("train_embeddings") and not settings.frozen_layers:
            settings = settings.with_overrides(frozen_layers=0)
        for name, cause in settings.get_inactive_settings().items():
            if overrides.get(name):  # Switching an inactive feature off is consistent.
                raise ValueError(f"`{name}` has no effect with `{cause}`. Remove one of them.")
        return settings

    def get_inactive_settings(self) -> dict[str, str]:
        """Return the settings that have no effect, each with the assignment that causes this."""
        return {"train_embeddings": f"frozen_layers={self.frozen_layers}"} if self.frozen_layers else {}

    def get_callables(self) -> dict[str, Callable[..., Any]]:
        """Return the settings that hold a user's callable."""
        return {name: value for name, value in self if callable(value)}

    def to_json_dict(self) -> dict[str, Any]:
        """Return the settings as JSON values. A callable becomes `{"callable": its name}`."""
        names = {name: {"callable": get_callable_name(value)} for name, value in self.get_callables().items()}
        return dict(self) | names

    def with_json_dict(self, values: dict[str, Any]) -> Self:
        """Return a copy with the result of `to_json_dict`. A callable becomes a `MissingCallable`."""
        callables = {
            name: MissingCallable(name, value["callable"]) for name, value in values.items() if isinstance(value, dict)
        }
        return self.with_overrides(**values | callables)


class FitOptions(ValidatedOptions):
    """How `fit` is executed. docs/training.md describes each option. None changes what the model learns."""

    value_description: ClassVar[str] = "option"

    processes: PositiveInt = 1
    cuda_graphs: Flag = False
    log_with: Any = None
    log_dir: Path = Path("outputs/logs")
    checkpoints: Path | None = None  # this run's checkpoint directory, which `fit_cached` sets
    checkpoint_seconds: NonNegativeFloat = 120.0
