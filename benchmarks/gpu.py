"""Training and prediction on an NVIDIA GPU, with roberta-base and the real corpora."""

import pandas as pd

import clcl_utils as cu

from .inference import compare_with_pipeline
from .measuring import ROBERTA, Row, record_benchmark, run_isolated
from .peers import measure_trainer
from .training import measure_fit

_STEP_MODES = {"eager": {"cuda_graphs": False}, "CUDA graphs": {"cuda_graphs": True}}
_SEED_COUNT = 3


def benchmark_magpie_epoch() -> None:
    """Compare a MAGPIE epoch at batch 32 with Trainer's, with and without CUDA graphs."""
    train, dev, _ = cu.parts(cu.load_usages("magpie"))
    settings = {"epochs": 1, "batch_size": 32}
    systems = {"Trainer": run_isolated(measure_trainer, ROBERTA, train, dev, {**settings, "learning_rate": 3e-5})}
    for mode, fit_options in _STEP_MODES.items():
        systems[f"fast, {mode}"] = run_isolated(measure_fit, ROBERTA, train, dev, settings, fit_options)
    record_benchmark("GPU epoch", systems)


def benchmark_precisions() -> None:
    """Compare the dev F1 on SemEval5B of bf16 and fp16, with and without CUDA graphs, over three seeds."""
    train, dev, _ = cu.parts(cu.load_usages("semeval5b"))
    systems: dict[str, Row] = {}
    for precision in ("bf16", "fp16"):
        for mode, fit_options in _STEP_MODES.items():
            runs = [
                measure_fit(ROBERTA, train, dev, {"seed": seed, "precision": precision}, fit_options)
                for seed in range(_SEED_COUNT)
            ]
            systems[f"{precision}, {mode}"] = pd.DataFrame(runs).mean().to_dict()
    record_benchmark("GPU learning", systems)


def benchmark_predict() -> None:
    """Compare `predict` with the transformers pipeline on 20,000 rows of MAGPIE."""
    train = cu.parts(cu.load_usages("magpie"))[0]
    compare_with_pipeline("GPU predict", ROBERTA, train.sample(20_000, random_state=0))
