"""The runs that reproduce the CLCL paper."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from ..data.corpora import FOLDS
from ..io.validation import check_choice
from .arms import ARMS, CURRICULA
from .results import RUN_KEYS
from .trial import Trial

RECIPE_NAMES = ("fast", "paper", "best")
BENCHMARKS = [
    *product(("magpie", "semeval5b", "vnc"), ("random", "typebased")),
    *product(("vua18", "vua_verb", "mohx"), ("random",)),
]
FULL_PROTOCOL_SEED_COUNT = 5
LEARNING_CURVE_SHARES = (0.1, 0.3)
LEARNING_CURVE_ARMS = ("vanilla, span", "CLCL")
ONE_EPOCH_ARM = "CLCL, 1 epoch"  # for `best` on MAGPIE, where three epochs take about three hours on 2 cores


def _list_configurations(recipe: str, corpus: str, scheme: str) -> list[Trial]:
    """Return seed 0 and fold 0 of each arm and share that `recipe` runs on one benchmark."""
    full_clcl = Trial(corpus, scheme, recipe=recipe)
    if recipe == "best" and corpus == "magpie":
        return [replace(full_clcl, arm=ONE_EPOCH_ARM, settings={"epochs": 1}), full_clcl]
    if recipe == "best":
        return [full_clcl]

    has_analyses = (recipe, corpus, scheme) == ("fast", "semeval5b", "typebased")
    arms = ARMS | CURRICULA if has_analyses else ARMS
    trials = [replace(full_clcl, arm=arm, settings=settings) for arm, settings in arms.items()]
    if has_analyses:
        for share, arm in product(LEARNING_CURVE_SHARES, LEARNING_CURVE_ARMS):
            trials.append(replace(full_clcl, arm=arm, settings=ARMS[arm], share=share))
    return trials


def _get_cpu_seed_count(trial: Trial) -> int:
    """Return the number of seeds of a configuration that is feasible on a CPU. Each seed runs on every fold."""
    if trial.recipe == "paper":
        if (trial.corpus, trial.scheme) == ("semeval5b", "typebased"):
            return 2
        return int(trial.arm == "CLCL" and trial.corpus in ("semeval5b", "mohx"))
    if trial.recipe == "best" or trial.corpus in FOLDS:
        return 1
    if trial.corpus == "magpie":
        return int(trial.arm in LEARNING_CURVE_ARMS)
    return 3 if trial.corpus == "semeval5b" or trial.arm in LEARNING_CURVE_ARMS else 1


def iterate_protocol(whole: bool = False) -> Iterator[Trial]:
    """Enumerate the runs that reproduce the paper.

    Args:
        whole: Whether to run five seeds of every arm on every benchmark, and not the subset for a CPU.

    Yields:
        One trial for each recipe, benchmark, arm, share, seed and fold.
    """
    for recipe, (corpus, scheme) in product(RECIPE_NAMES, BENCHMARKS):
        for trial in _list_configurations(recipe, corpus, scheme):
            seed_count = FULL_PROTOCOL_SEED_COUNT if whole else _get_cpu_seed_count(trial)
            for seed, fold in product(range(seed_count), range(FOLDS.get(corpus, 1))):
                yield replace(trial, seed=seed, fold=fold)


def select_trials(whole: bool = False, **filters: Collection[Any] | None) -> list[Trial]:
    """Select runs of the protocol.

    Args:
        whole: As for `iterate_protocol`.
        **filters: The accepted values of any of `RUN_KEYS`, as in `corpus=["mohx"]`. None or [] accepts all.

    Returns:
        The trials that pass every filter.

    Raises:
        ValueError: If a filter or one of its values is unknown, or if no trial passes.
    """
    active_filters = {name: values for name, values in filters.items() if values}
    all_trials = list(iterate_protocol(whole=True))
    trials = all_trials if whole else list(iterate_protocol())
    for name, values in active_filters.items():
        check_choice("filter", name, RUN_KEYS)
        known_values = dict.fromkeys(getattr(trial, name) for trial in all_trials)
        for value in values:
            check_choice(name, value, known_values)
        trials = [trial for trial in trials if getattr(trial, name) in values]
    if not trials:
        hint = "" if whole else " The whole protocol has more runs."
        raise ValueError(f"The protocol has no run with {active_filters}.{hint}")
    return trials


def is_trial_recorded(trial: Trial, runs: pd.DataFrame) -> bool:
    """Return whether `runs`, a table such as `recorded("usage")`, has a row with the trial's `RUN_KEYS` and `extra`."""
    key = trial.get_key()
    run_keys = runs.reindex(columns=list(key), fill_value="")
    return bool((run_keys == list(key.values())).all(axis=1).any())
