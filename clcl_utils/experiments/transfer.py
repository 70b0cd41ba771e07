"""Table 5: train on one corpus and test on another."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.splits import parts, remove_overlap, sample_texts
from ..io.frames import Rows
from ..io.validation import check_choice
from ..usage.classifier import UsageClassifier
from ..usage.metrics import add_predictions, compute_all_metrics, find_best_threshold
from ..usage.settings import get_default_epoch_count
from .cache import Tables, get_fitted_directory, get_or_compute_metrics
from .hashing import hash_tables
from .transfer_systems import FEW_SHOT_TEXT_COUNT, TRANSFER_SPECS, TRANSFER_SYSTEMS, TransferSystem
from .trial_data import split_user_table


@dataclass(frozen=True)
class _TransferExperiment:
    """The arguments of `run_transfer` that all systems share."""

    train: Mapping[str, pd.DataFrame]
    dev: Mapping[str, pd.DataFrame]
    encoder: str | None
    seed: int
    cache_directory: str | Path | None
    processes: int

    def _select_training_tables(self, system: TransferSystem, source: str, target: str) -> Tables:
        if system.training_data == "both":
            return pd.concat(self.train.values(), ignore_index=True), pd.concat(self.dev.values(), ignore_index=True)
        if system.training_data == "target_sample":
            train_fraction = min(1, FEW_SHOT_TEXT_COUNT / self.train[target]["text"].nunique())
            return (sample_texts(self.train[target], train_fraction, self.seed),)
        corpus = source if system.training_data == "source" else target
        return self.train[corpus], self.dev[corpus]

    def _build_model(self, system: TransferSystem, source: str) -> UsageClassifier:
        settings = dict(system.settings)
        if system.training_data == "both":  # the default for the combined size would undertrain the smaller corpus
            settings["epochs"] = round(
                np.mean([get_default_epoch_count(train["text"].nunique()) for train in self.train.values()])
            )
        model = UsageClassifier(self.encoder, seed=self.seed, **settings)
        if not system.pretrain_on_source:
            return model
        source_tables = (self.train[source], self.dev[source])
        model_directory = get_fitted_directory(model, source_tables, self.cache_directory, self.processes)
        return UsageClassifier(model_directory, seed=self.seed, **settings)

    def _compute_probabilities(
        self, system: TransferSystem, source: str, target: str, rows: pd.DataFrame
    ) -> tuple[np.ndarray, dict[str, Any]]:
        def predict_rows(model: UsageClassifier) -> tuple[list[float], dict[str, Any]]:
            return model.predict(rows)["p_figurative"].tolist(), model.get_provenance()

        probabilities, provenance = get_or_compute_metrics(
            self._build_model(system, source),
            self._select_training_tables(system, source, target),
            f"transfer-{hash_tables(rows)}",
            predict_rows,
            self.cache_directory,
            self.processes,
            keep_model=True,  # other systems and the other direction reuse the model
        )
        return np.array(probabilities), provenance

    def score_system(self, system: TransferSystem, source: str, target: str, test: pd.DataFrame) -> dict[str, Any]:
        """Return the system's metrics on `test`, and its model's provenance."""
        if system.training_data is None:
            return compute_all_metrics(add_predictions(test, np.ones(len(test))))
        threshold = 0.5
        if system.tune_threshold:
            dev_probabilities, _ = self._compute_probabilities(system, source, target, self.dev[target])
            threshold = find_best_threshold(add_predictions(self.dev[target], dev_probabilities))
        probabilities, provenance = self._compute_probabilities(system, source, target, test)
        # After pretraining, the model's encoder is a cache directory. The result names the original one.
        provenance["encoder"] = UsageClassifier(self.encoder).get_provenance()["encoder"]
        return compute_all_metrics(add_predictions(test, probabilities, threshold)) | provenance


def run_transfer(
    tables: Mapping[str, Rows],
    systems: Iterable[str] = TRANSFER_SYSTEMS,
    encoder: str | None = None,
    seed: int = 0,
    folder: str | Path | None = None,
    processes: int = 1,
) -> Iterator[dict[str, Any]]:
    """Score each system in both directions between two corpora, reusing the runs that are cached.

    A test text that the source corpus has in train or dev is not scored, for any system.

    Args:
        tables: Two labelled usages tables by name. One without a `split` column is split at random.
        systems: Any of `TRANSFER_SYSTEMS`.
        encoder: Hub id or directory of the encoder. None selects the fast recipe's.
        seed: Seed of the models and of the few-shot sample.
        folder: Directory of the run cache. None selects the default.
        processes: Number of processes that train each model.

    Yields:
        `source`, `target`, `system`, the test scores and the provenance, for each system and direction.

    Raises:
        ValueError: Before any training, if there are not two valid tables, if a system is unknown, or if one corpus
            has all test texts of the other.
    """
    if len(tables) != 2:
        raise ValueError(f"`tables` must have two different corpora, not {list(tables)}.")
    systems = list(dict.fromkeys(systems))
    for system in systems:
        check_choice("system", system, TRANSFER_SYSTEMS)

    split_tables = {name: split_user_table(rows, name) for name, rows in tables.items()}
    train = {}
    dev = {}
    test = {}
    for name, usages in split_tables.items():
        train[name], dev[name], test[name] = parts(usages)
    directions = list(permutations(tables))
    for source, target in directions:
        test[target] = remove_overlap(test[target], pd.concat([train[source], dev[source]]))
        if test[target].empty:
            raise ValueError(f"Every test text of {target} is a train or dev text of {source}.")

    experiment = _TransferExperiment(train, dev, encoder, seed, folder, processes)
    data_hash = hash_tables(*split_tables.values())
    for system, (source, target) in product(systems, directions):
        row: dict[str, Any] = {"source": source, "target": target, "system": system}
        row |= experiment.score_system(TRANSFER_SPECS[system], source, target, test[target])
        yield row | {"test_rows": len(test[target]), "data": data_hash}
