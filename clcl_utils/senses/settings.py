"""The settings of the sense encoder, and its recipes."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

from ..training.settings import Flag, NonNegativeFloat, PositiveFloat, PositiveInt, Settings

SMALL_TABLE_SENSE_COUNT = 1_000


class SenseSettings(Settings):
    """The defaults are the fast recipe. docs/api.md describes each setting."""

    always_keyed: ClassVar[tuple[str, ...]] = (
        *Settings.always_keyed,
        *("loss", "temperature", "margin", "hard_negatives", "curriculum", "debias", "pooling", "size", "activation"),
        "steps",
    )

    loss: Literal["infonce", "graded", "triplet"] | Callable[..., Any] = "infonce"
    temperature: PositiveFloat = 0.05
    margin: NonNegativeFloat | None = None
    hard_negatives: Flag = True
    curriculum: Literal["none", "epoch", "reversed"] = "none"
    debias: Flag = True
    pooling: Literal["auto", "mean", "max", "min", "cls"] = "auto"
    size: PositiveInt | None = None
    activation: Literal["elu", "relu", "leaky_relu", "sigmoid", "tanh"] = "leaky_relu"
    steps: PositiveInt | None = None

    def apply_user_overrides(self, **overrides: Any) -> Self:
        if overrides.get("batch_size") == 1:
            raise ValueError("`batch_size` must be 2 or more, because negatives are the other senses of a batch.")
        if overrides.get("epochs"):  # It replaces the recipe's `steps`.
            overrides.setdefault("steps", None)
        return super().apply_user_overrides(**overrides)

    def get_inactive_settings(self) -> dict[str, str]:
        causes = super().get_inactive_settings()
        if self.steps:
            causes["epochs"] = f"steps={self.steps}"
        if self.size is None:
            causes["activation"] = "size=None"
        if self.loss == "graded":
            causes["hard_negatives"] = "loss='graded'"
        if self.loss == "triplet":
            causes |= dict.fromkeys(["temperature", "debias"], "loss='triplet'")
        if callable(self.loss):
            causes |= dict.fromkeys(["temperature", "margin"], "loss")
        return causes

    def resolve_defaults(self, sense_count: int, layer_count: int) -> Self:
        """Replace each None, other than `size` and `steps`, with a value that suits the data and the encoder.

        Args:
            sense_count: Number of training senses. A small table needs more and smaller steps.
            layer_count: Number of the encoder's layers that can be frozen.

        Returns:
            A copy with `epochs`, `batch_size`, `learning_rate`, `frozen_layers` and `margin` set.
        """
        is_small = sense_count < SMALL_TABLE_SENSE_COUNT
        default_margin = 1.0 if self.loss == "triplet" else 0.1  # a distance, or a cosine
        return self.with_overrides(
            epochs=self.epochs or (4 if is_small else 2),
            batch_size=self.batch_size or (32 if is_small else 96),
            learning_rate=self.learning_rate or 1e-4,
            frozen_layers=layer_count // 6 if self.frozen_layers is None else self.frozen_layers,
            margin=default_margin if self.margin is None else self.margin,
        )


RECIPES = {
    "fast": SenseSettings(),
    "paper": SenseSettings(
        loss="triplet",
        hard_negatives=False,
        debias=False,
        pooling="mean",
        size=64,
        steps=1000,
        batch_size=64,
        learning_rate=1e-5,
        warmup=0.0,
        decay=False,
        weight_decay=0.1,
        clip=0.0,
        dropout=0.1,
        frozen_layers=0,
        train_embeddings=True,
    ),
}
ENCODERS = {"fast": "sentence-transformers/LaBSE", "paper": "FacebookAI/xlm-roberta-base"}
