"""The specification of one run. Importing this module does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..io.frames import Rows
from .results import RUN_KEYS

if TYPE_CHECKING:
    from ..usage.classifier import UsageClassifier


@dataclass
class Trial:
    """One run: a classifier configuration, and the data that it is trained and scored on.

    Attributes:
        corpus: Name of a built-in corpus or path of a file. If `table` is given, only a label.
        scheme: "random" or "typebased".
        fold: Index of the test fold, for a corpus without a fixed split.
        arm: Label of the configuration in the results.
        seed: Seed of the model and of the training sample.
        share: Fraction of the training texts to train on.
        recipe: Recipe of the `UsageClassifier`.
        encoder: Hub id or directory of the encoder. None selects the recipe's.
        settings: Other keyword arguments of the `UsageClassifier`, callables included.
        table: Labelled usages, with or without a `split` column.
        extra: Names or paths of corpora whose training rows are added, without the rows that overlap this trial's
            dev and test splits.
    """

    corpus: str
    scheme: str = "random"
    fold: int = 0
    arm: str = "CLCL"
    seed: int = 0
    share: float = 1.0
    recipe: str = "fast"
    encoder: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    table: Rows | None = None
    extra: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        is_single_value = isinstance(self.extra, str | Path | pd.DataFrame | Mapping)
        corpora = [self.extra] if is_single_value else list(self.extra)
        if not all(isinstance(corpus, str | Path) for corpus in corpora):
            raise ValueError(
                "`extra` takes names of built-in corpora and file paths, not tables. "
                "For a table, pass extra=cu.export(table, 'extra.csv')."
            )
        self.extra = tuple(dict.fromkeys(map(str, corpora)))

    def get_key(self) -> dict[str, Any]:
        """Return the columns that identify this run in a results table: `RUN_KEYS` and `extra`."""
        key = {name: getattr(self, name) for name in RUN_KEYS}
        key["extra"] = ", ".join(self.extra)
        return key

    def build_model(self) -> "UsageClassifier":
        """Return the untrained classifier, or raise ValueError if a setting is invalid."""
        from ..usage.classifier import UsageClassifier

        return UsageClassifier(self.encoder, self.recipe, self.seed, **self.settings)
