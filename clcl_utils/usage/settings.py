"""The settings of CLCL, and its recipes."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

from ..training.curriculum import CurriculumMode
from ..training.settings import Flag, NonNegativeFloat, PositiveFloat, PositiveInt, Settings

SMALL_CORPUS_TEXT_COUNT = 4_000


def get_default_epoch_count(text_count: int) -> int:
    """Return the 1 to 3 epochs in which about 45,000 texts are trained on."""
    return min(3, max(1, round(45_000 / text_count)))


class UsageSettings(Settings):
    """The defaults are the fast recipe. docs/api.md describes each setting."""

    always_keyed: ClassVar[tuple[str, ...]] = (
        *Settings.always_keyed,
        *("contrastive", "curriculum", "stratify", "jitter", "pooling", "head", "pairs", "temperature", "balance"),
        "window",
    )

    contrastive: Flag = True
    curriculum: CurriculumMode = "step"
    stratify: Flag = True
    jitter: NonNegativeFloat = 0.3
    pooling: Literal["span", "cls"] = "span"
    head: Literal["linear", "melbert"] | Callable[..., Any] = "melbert"
    pairs: Literal["bank", "triplets"] = "bank"
    temperature: PositiveFloat = 0.2
    balance: NonNegativeFloat = 0.33
    window: PositiveInt = 56
    contrastive_weight: NonNegativeFloat = 1.0
    contrastive_loss: Callable[..., Any] | None = None
    difficulty: Callable[..., Any] | None = None

    def get_inactive_settings(self) -> dict[str, str]:
        causes = super().get_inactive_settings()
        if self.contrastive_loss:
            causes["temperature"] = "contrastive_loss"
        if not self.contrastive:
            causes |= dict.fromkeys(["temperature", "contrastive_weight", "contrastive_loss"], "contrastive=False")
        if self.curriculum == "none":
            causes |= dict.fromkeys(["stratify", "jitter"], "curriculum='none'")
        return causes

    def resolve_defaults(self, text_count: int, target_count: int, layer_count: int) -> Self:
        """Replace each None with a value that suits the training set and the encoder.

        A step with few targets is noisy, and at a high learning rate it can collapse the encoder. So the rate grows
        with the square root of the targets per step, and a small corpus trains fewer layers.

        Args:
            text_count: Number of units that `batch_size` counts.
            target_count: Number of training rows.
            layer_count: Number of the encoder's layers that can be frozen.

        Returns:
            A copy with `epochs`, `batch_size`, `learning_rate` and `frozen_layers` set.
        """
        is_small = text_count < SMALL_CORPUS_TEXT_COUNT
        batch_size = self.batch_size or (16 if is_small else 32)
        targets_per_step = batch_size * target_count / text_count
        default_frozen_layers = layer_count // (2 if is_small else 3)
        return self.with_overrides(
            epochs=self.epochs or get_default_epoch_count(text_count),
            batch_size=batch_size,
            learning_rate=self.learning_rate or min(2e-4, max(8e-5, 1.5e-5 * math.sqrt(targets_per_step))),
            frozen_layers=default_frozen_layers if self.frozen_layers is None else self.frozen_layers,
        )


RECIPES = {
    "fast": UsageSettings(),
    "best": UsageSettings(epochs=3, learning_rate=4e-5),
    "paper": UsageSettings(
        curriculum="epoch",
        stratify=False,
        jitter=0.0,
        head="linear",
        pairs="triplets",
        temperature=1.0,
        balance=0.0,
        window=126,
        epochs=3,
        batch_size=16,
        learning_rate=3e-5,
        warmup=0.0,
        decay=False,
        weight_decay=0.0,
        clip=0.0,
        dropout=0.1,
        frozen_layers=0,
        train_embeddings=True,
    ),
}
ENGLISH_ENCODERS = {
    "fast": "FacebookAI/roberta-base",
    "paper": "FacebookAI/roberta-base",
    "best": "FacebookAI/roberta-large",
}
MULTILINGUAL_ENCODERS = {
    "fast": "FacebookAI/xlm-roberta-base",
    "paper": "FacebookAI/xlm-roberta-base",
    "best": "FacebookAI/xlm-roberta-large",
}
