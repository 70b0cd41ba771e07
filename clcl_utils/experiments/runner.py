"""Train and score trials, in this process or in a pool of workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.splits import parts, sample_texts
from ..io.frames import to_dataframe
from ..training.launch import run_in_workers
from ..training.progress import track_progress
from ..usage.classifier import UsageClassifier
from ..usage.metrics import add_predictions, compute_all_metrics
from .cache import get_or_compute_metrics
from .hashing import hash_tables
from .intervals import serialize_block_counts
from .trial import Trial
from .trial_data import (
    CorpusLoader,
    is_corpus_file,
    load_corpus,
    load_extra_rows,
    split_user_table,
    validate_built_in_split,
)

_CACHED_TABLE_COUNT = 12  # the ten folds of a corpus, and two extra corpora

# Only workers use this cache. They exit with their `run_trials` call, so a later call sees a file's later edits.
_load_in_worker = lru_cache(_CACHED_TABLE_COUNT)(load_corpus)


@dataclass(frozen=True)
class TrialPredictions:
    """The outcome of one trial.

    Attributes:
        train: The corpus's rows that the model was trained on, without those of `Trial.extra`.
        dev: The dev rows, with `prediction` and `p_figurative`.
        test: The test rows, with the same columns.
        provenance: The model's `get_provenance()`.
    """

    train: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame
    provenance: dict[str, Any]


def predict_trial(
    trial: Trial, cache_directory: str | Path | None = None, load: CorpusLoader = load_corpus
) -> TrialPredictions:
    """Train a trial's model, unless its predictions are cached, and predict the dev and test rows.

    Args:
        trial: The run. If it has a `table`, that table has all three splits.
        cache_directory: Directory of the run cache. None selects the default.
        load: `load_corpus`, or a cached version of it.

    Returns:
        The predictions.

    Raises:
        ValueError: If the trial's data or settings are invalid.
    """
    usages = load(trial.corpus, trial.scheme, trial.fold) if trial.table is None else to_dataframe(trial.table)
    train, dev, test = parts(usages)
    train = sample_texts(train, trial.share, trial.seed)
    tables: tuple[pd.DataFrame, ...] = (train, dev)
    if trial.extra:
        tables = (train, dev, load_extra_rows(trial, dev, test, load))

    def predict_held_out_rows(model: UsageClassifier) -> dict[str, Any]:
        probabilities = [model.predict(rows)["p_figurative"].tolist() for rows in (dev, test)]
        return {"p": probabilities, "about": model.get_provenance()}  # the keys of existing cache entries

    model = trial.build_model()
    cached = get_or_compute_metrics(model, tables, hash_tables(test), predict_held_out_rows, cache_directory)
    dev_probabilities, test_probabilities = cached["p"]
    return TrialPredictions(
        train=train,
        dev=add_predictions(dev, dev_probabilities),
        test=add_predictions(test, test_probabilities),
        provenance=cached["about"],
    )


def _score_trial(trial: Trial, cache_directory: str | Path | None, load: CorpusLoader | None = None) -> pd.DataFrame:
    """Return the trial's dev and test result rows. A worker passes no `load`."""
    predictions = predict_trial(trial, cache_directory, load or _load_in_worker)
    data_hash = hash_tables(predictions.train, predictions.dev, predictions.test)
    rows = []
    for split, predicted in {"dev": predictions.dev, "test": predictions.test}.items():
        rows.append(
            {
                **trial.get_key(),
                "split": split,
                **compute_all_metrics(predicted),
                **predictions.provenance,
                "blocks": serialize_block_counts(predicted),
                "train_rows": len(predictions.train),
                "data": data_hash,
            }
        )
    return pd.DataFrame(rows)


def _validate_corpus(corpus: str, scheme: str, fold: int, load: CorpusLoader) -> None:
    if is_corpus_file(corpus):
        load(corpus, scheme, fold)
    else:
        validate_built_in_split(corpus, scheme, fold)


def _prepare_trials(trials: Sequence[Trial], load: CorpusLoader) -> list[Trial]:
    """Validate all trials before the first is trained, and give each in-memory table its splits."""
    split_tables: dict[tuple[int, str, int], pd.DataFrame] = {}
    prepared_trials = []
    for trial in trials:
        trial.build_model()
        if not 0 < trial.share <= 1:
            raise ValueError(f"`share` must be above 0 and at most 1, not {trial.share}.")
        if trial.corpus in trial.extra:
            raise ValueError(f"`extra` names {trial.corpus}, which is the corpus of the run itself.")
        for corpus in trial.extra:
            _validate_corpus(corpus, "random", 0, load)
        if trial.table is None:
            _validate_corpus(trial.corpus, trial.scheme, trial.fold, load)
            prepared_trials.append(trial)
            continue
        key = (id(trial.table), trial.scheme, trial.fold)
        if key not in split_tables:
            split_tables[key] = split_user_table(trial.table, trial.corpus, trial.scheme, trial.fold)
        prepared_trials.append(replace(trial, table=split_tables[key]))
    return prepared_trials


def run_trials(trials: Sequence[Trial], folder: str | Path | None = None, processes: int = 1) -> Iterator[pd.DataFrame]:
    """Run trials, reusing those that are cached.

    Args:
        trials: The runs.
        folder: Directory of the run cache. None selects the default.
        processes: Number of concurrent runs. Each has one GPU, or an equal part of the CPU's threads.

    Yields:
        A table with a dev row and a test row for each trial, in order of completion.

    Raises:
        ValueError: Before any training, if a trial's corpus, scheme, fold, share or settings are invalid.
    """
    if processes < 1:
        raise ValueError(f"`processes` must be at least 1, not {processes}.")
    load = lru_cache(_CACHED_TABLE_COUNT)(load_corpus)
    trials = _prepare_trials(list(trials), load)
    results: Iterator[pd.DataFrame]
    if processes == 1:
        results = (_score_trial(trial, folder, load) for trial in trials)
    else:
        results = run_in_workers([partial(_score_trial, trial, folder) for trial in trials], processes)
    yield from track_progress(results, "runs", len(trials))
