"""Run every combination of corpora, arms and seeds, and return the scores as one table."""

from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.usages import read_usages
from ..io.frames import Dataset, Rows, to_dataframe
from .arms import ARMS
from .results import RUN_KEYS
from .runner import run_trials
from .trial import Trial
from .trial_data import is_corpus_file

type Corpora = str | Path | pd.DataFrame | Dataset | Iterable[str | Path] | Mapping[str, Rows | Path]


def _list_distinct_values[Value](parameter: str, values: Iterable[Value]) -> list[Value]:
    """Return `values` without repeats, which would be copies of one run."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"`{parameter}` must be a list of values, such as [{values!r}].")
    distinct_values = list(dict.fromkeys(values))
    if not distinct_values:
        raise ValueError(f"The grid is empty: `{parameter}` needs at least one value.")
    return distinct_values


def _get_tables_by_name(corpora: Any) -> dict[str, pd.DataFrame | None]:
    """Map each corpus's name to its table, or to None if it is loaded by that name."""
    if isinstance(corpora, str | Path):
        return {str(corpora): None}
    # A DatasetDict has `column_names`. It is a mapping, but of one corpus's splits.
    if isinstance(corpora, pd.DataFrame | Dataset) or hasattr(corpora, "column_names"):
        return {"table": to_dataframe(corpora)}
    if not isinstance(corpora, Mapping):
        names = list(corpora)
        if not all(isinstance(name, str | Path) for name in names):
            raise ValueError("`corpora` lists names and paths only. Pass several tables as {'name': table, ...}.")
        return dict.fromkeys(map(str, names))
    if {"train", "test"} <= corpora.keys():
        raise ValueError("The keys of `corpora` name corpora, not splits. Pass one table with a `split` column.")
    tables: dict[str, pd.DataFrame | None] = {}
    for name, rows in corpora.items():
        tables[str(name)] = read_usages(rows) if isinstance(rows, str | Path) else to_dataframe(rows)
    return tables


def _reject_schemes_for_fixed_split(corpus: str, table: pd.DataFrame | None, schemes: list[str]) -> None:
    """Raise ValueError if several `schemes` would label one test split as different runs."""
    if len(schemes) == 1:
        return
    if table is None and is_corpus_file(corpus):
        table = read_usages(corpus)
    if table is not None and "split" in table:
        raise ValueError(
            f"{corpus} has its own `split` column, so `schemes` {schemes} would repeat one run. "
            "Remove that column to have the table split by `schemes` and `folds`."
        )


def run_grid(
    corpora: Corpora,
    arms: Mapping[str, Mapping[str, Any]] = ARMS,
    seeds: Iterable[int] = (0,),
    *,
    schemes: Iterable[str] = ("random",),
    folds: Iterable[int] = (0,),
    shares: Iterable[float] = (1.0,),
    recipe: str = "fast",
    encoder: str | None = None,
    folder: str | Path | None = None,
    processes: int = 1,
) -> pd.DataFrame:
    """Train and score every combination of the arguments, reusing the runs that are cached.

    Args:
        corpora: A built-in corpus's name, a path, a list of those, a table, or a mapping of names to tables. A table
            is a DataFrame, or a Hugging Face `Dataset` or `DatasetDict`. Its `split` column is kept if it has one.
        arms: Maps each arm's name to its `UsageClassifier` arguments, which may be callables. An arm may also set
            its own `recipe` and `encoder`, and give names or paths of additional training corpora in `extra`.
        seeds: Seeds of the models and of the training samples.
        schemes: Any of "random" and "typebased". A table with a `split` column accepts one scheme, and "typebased"
            only if no test expression or variant of one is in train.
        folds: Indices of the test folds. A corpus with a fixed split accepts only 0. A user's table without a
            `split` column has six folds.
        shares: Fractions of the training texts to train on.
        recipe: Recipe of the arms that name none.
        encoder: Encoder of the arms that name none. None selects the recipe's.
        folder: Directory of the run cache. None selects the default.
        processes: Number of concurrent runs.

    Returns:
        A dev row and a test row for each combination, with its scores and provenance. A repeated value is run once.

    Raises:
        ValueError: Before any training, if an argument is empty or invalid, or does not apply to a corpus.
    """
    tables = _get_tables_by_name(corpora)
    schemes = _list_distinct_values("schemes", schemes)
    for corpus, table in tables.items():
        _reject_schemes_for_fixed_split(corpus, table, schemes)
    combinations = product(
        _list_distinct_values("corpora", tables),
        schemes,
        _list_distinct_values("shares", shares),
        _list_distinct_values("folds", folds),
        _list_distinct_values("seeds", seeds),
        _list_distinct_values("arms", arms),
    )

    trials = []
    for corpus, scheme, share, fold, seed, arm in combinations:
        settings = dict(arms[arm])
        if "seed" in settings:
            raise ValueError(f"Arm {arm!r} sets `seed`. Pass `seeds` to `run_grid`, so that the arms are paired.")
        trials.append(
            Trial(
                corpus=corpus,
                scheme=scheme,
                fold=fold,
                arm=arm,
                seed=seed,
                share=share,
                recipe=settings.pop("recipe", recipe),
                encoder=settings.pop("encoder", encoder),
                extra=settings.pop("extra", ()),
                settings=settings,
                table=tables[corpus],
            )
        )

    runs = pd.concat(run_trials(trials, folder, processes))
    trial_order = pd.DataFrame([trial.get_key() for trial in trials])[RUN_KEYS]
    return trial_order.merge(runs, on=RUN_KEYS)
