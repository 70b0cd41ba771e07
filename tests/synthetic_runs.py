"""Tables of runs with simulated predictions, for the tests of statistics and result tables."""

import numpy as np
import pandas as pd

from clcl_utils.experiments.intervals import serialize_block_counts
from clcl_utils.usage.metrics import add_predictions, compute_all_metrics

BENCHMARK = {"corpus": "mohx", "scheme": "random", "recipe": "fast", "share": 1.0, "split": "test", "fold": 0}


def build_usages(is_figurative):
    texts = [str(index) for index in range(len(is_figurative))]
    return pd.DataFrame({"text": texts, "label": np.where(is_figurative, "figurative", "literal")})


def simulate_predictions(seed, noise_std, row_count=1500):
    is_figurative = np.random.default_rng(0).random(row_count) < 0.4
    noise = np.random.default_rng(seed).normal(0, noise_std, row_count)
    return add_predictions(build_usages(is_figurative), is_figurative + noise)


def build_run(predicted, arm, seed=0):
    scores = compute_all_metrics(predicted)
    return {**BENCHMARK, "arm": arm, "seed": seed, **scores, "blocks": serialize_block_counts(predicted)}


def simulate_runs(noise_std_by_arm, seeds):
    rows = []
    for arm, noise_std in noise_std_by_arm.items():
        rows += [build_run(simulate_predictions(seed, noise_std), arm, seed) for seed in seeds]
    return pd.DataFrame(rows)
