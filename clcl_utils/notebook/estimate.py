"""Estimates a notebook's duration in the benchmark profile, on 2 CPU cores with native bf16."""

import math
from collections.abc import Mapping
from typing import Any

from .. import experiments
from .profiles import PROFILES

FLOAT32_SLOWDOWN = 4  # training time on a CPU without native bf16, relative to one with it

# Mean seconds of one full CLCL run, by recipe and corpus, measured with release 0.3.1 and scaled to this hardware.
_CLASSIFIER_SECONDS = {
    "fast": {"magpie": 710, "semeval5b": 100, "vnc": 75, "vua18": 310, "vua_verb": 340, "mohx": 15},
    "best": {"magpie": 12_150, "semeval5b": 330, "vnc": 545, "vua18": 955, "vua_verb": 1_095, "mohx": 40},
    "paper": {"semeval5b": 755, "mohx": 35},
}
_ONE_EPOCH_FRACTION = 1 / 3  # of the time of the `best` recipe
# Seconds on Ding. In notebook 05, the fast recipe also trains on the plain pairs.
_NOTEBOOK_05_SECONDS = {"fast": 175, "paper": 1_325}
_NOTEBOOK_06_SECONDS = 485
_NOTEBOOK_08_SENSE_ENCODER_SECONDS = 70
_OVERHEAD_SECONDS = 60  # imports, prediction and figures


def _get_run_seconds(recipe: str, corpus: str) -> float:
    return _CLASSIFIER_SECONDS.get(recipe, {}).get(corpus, math.nan)


def _count_ablation_runs(parameters: Mapping[str, Any]) -> float:
    """Count notebook 03's runs. A run on a fraction of the data counts as that fraction."""
    runs_per_seed: float = len(experiments.ARMS)
    if parameters["everything"] is not False:
        runs_per_seed = len({*experiments.ARMS, *experiments.CURRICULA})
        runs_per_seed += len(experiments.LEARNING_CURVE_ARMS) * sum(experiments.LEARNING_CURVE_SHARES)
    return runs_per_seed * (parameters["seeds"] or 3)


def _estimate_protocol_seconds(parameters: Mapping[str, Any]) -> float:
    """Sum the seconds of the trials that notebook 07 reruns."""
    filters = {}
    for field in ("corpus", "recipe", "arm"):
        if value := parameters[f"rerun_{field}"]:
            filters[field] = [value]
    seconds = 0.0
    for trial in experiments.select_trials(parameters["whole"], **filters):
        epoch_fraction = _ONE_EPOCH_FRACTION if trial.arm == experiments.ONE_EPOCH_ARM else 1
        seconds += trial.share * epoch_fraction * _get_run_seconds(trial.recipe, trial.corpus)
    return seconds


def _estimate_training_seconds(notebook_number: str, parameters: Mapping[str, Any]) -> float:
    profile = PROFILES["benchmark"]
    recipe = parameters.get("recipe", "fast")
    default_corpus = "magpie" if notebook_number == "04" else profile.corpus
    idiom_seconds = _get_run_seconds(recipe, parameters.get("corpus") or default_corpus)
    metaphor_seconds = _get_run_seconds(recipe, parameters.get("metaphor_corpus") or profile.metaphor_corpus)
    match notebook_number:
        case "02":
            return idiom_seconds
        case "03":
            return idiom_seconds * _count_ablation_runs(parameters)
        case "04":  # Each corpus trains the direct systems, the sequential system and the joint system.
            return (idiom_seconds + metaphor_seconds) * (len(experiments.DIRECT_SYSTEMS) + 2)
        case "05":
            return _NOTEBOOK_05_SECONDS.get(recipe, math.nan)
        case "06":
            return _NOTEBOOK_06_SECONDS
        case "07":
            return _estimate_protocol_seconds(parameters)
        case "08":
            return idiom_seconds + metaphor_seconds + _NOTEBOOK_08_SENSE_ENCODER_SECONDS
    return 0


def estimate_minutes(notebook_number: str, parameters: Mapping[str, Any]) -> float:
    """Estimate the duration of one notebook, without its downloads.

    Args:
        notebook_number: Two digits, such as "02".
        parameters: Values of all the notebook's parameters.

    Returns:
        Minutes, or NaN if the notebook trains a recipe on a corpus for which no time was measured.

    Raises:
        ValueError: Notebook 07's parameters select no trial of the protocol.
    """
    return (_OVERHEAD_SECONDS + _estimate_training_seconds(notebook_number, parameters)) / 60
