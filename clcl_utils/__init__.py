"""Helpers behind the notebooks. Each name loads its libraries when it is first used."""

from importlib import import_module
from typing import Any

_HOMES = {
    "load_usages": "data.corpora",
    "read_usages": "data.usages",
    "export": "io.export",
    "load_senses": "data.senses",
    "read_senses": "data.senses",
    "split_usages": "data.splits",
    "split_senses": "data.splits",
    "parts": "data.splits",
    "leakage": "data.splits",
    "UsageClassifier": "usage.classifier",
    "score_usages": "usage.metrics",
    "SenseEncoder": "senses.encoder",
    "score_retrieval": "senses.retrieval",
    "cluster_senses": "senses.clustering",
    "fit_cached": "experiments.cache",
    "annotate": "annotation.annotate",
    "run_grid": "experiments.grid",
    "summarise": "experiments.intervals",
    "compare_arms": "experiments.intervals",
    "recorded": "experiments.results",
    "setup": "notebook.profiles",
}
__all__ = [*_HOMES, "plots"]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(".plots", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
