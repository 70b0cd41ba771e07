"""The command that writes the recorded results. Each row is saved as soon as its run ends.

./run_all.sh python -m clcl_utils.experiments.record --help
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ..data.corpora import CORPORA, CORPUS_SPECS, load_usages
from ..data.splits import leakage, parts
from ..usage.samplers import add_triplets
from .arms import ARMS
from .dev_errors import analyse_errors
from .protocol import BENCHMARKS, is_trial_recorded, select_trials
from .record_senses import RECIPE_SWEEPS, SENSE_SYSTEMS, record_sense_choices, record_sense_system
from .results import record_rows, recorded
from .runner import predict_trial, run_trials
from .transfer import run_transfer
from .transfer_systems import TRANSFER_SYSTEMS
from .trial import Trial

REAL_CORPORA = [corpus for corpus in CORPORA if not CORPUS_SPECS[corpus].bundled]
_FILTER_TYPES = {"scheme": str, "recipe": str, "arm": str, "seed": int, "fold": int, "share": float}


def record_corpus_statistics() -> None:
    """Record the size, class balance and leakage of each benchmark."""
    for corpus, scheme in BENCHMARKS:
        usages = load_usages(corpus, scheme)
        triplets = add_triplets(parts(usages)[0])
        row = {
            "corpus": corpus,
            "scheme": scheme,
            "rows": len(usages),
            "expressions": usages["expression"].nunique(),
            "figurative (%)": 100 * (usages["label"] == "figurative").mean(),
            "no negative (%)": 100 * (triplets["negative"] < 0).mean(),
            "test texts seen in train": leakage(usages).loc["test", "text seen in train"],
        }
        record_rows("corpora", pd.DataFrame([row]))


def record_usage_runs(whole: bool, again: bool, processes: int, **filters: Any) -> None:
    """Record runs of the CLCL protocol.

    Args:
        whole: Whether to select from the whole protocol. A `seed` filter implies it.
        again: Whether to include the runs that are already recorded.
        processes: Number of concurrent runs.
        **filters: As for `select_trials`.
    """
    trials = select_trials(whole or bool(filters.get("seed")), **filters)
    if not again:
        recorded_runs = recorded("usage")
        trials = [trial for trial in trials if not is_trial_recorded(trial, recorded_runs)]
    print(f"{len(trials)} runs to record.", flush=True)
    for rows in run_trials(trials, processes=processes):
        record_rows("usage", rows)


def record_dev_errors(corpus: list[str]) -> None:
    """Record the error analysis of seed 0 of the best recipe, on those corpora of `corpus` where it is recorded."""
    recorded_runs = recorded("usage")
    trials_by_benchmark: dict[tuple[str, str], list[Trial]] = {}
    for trial in select_trials(corpus=corpus, recipe=["best"], arm=["CLCL"], seed=[0]):
        trials_by_benchmark.setdefault((trial.corpus, trial.scheme), []).append(trial)

    for (corpus_name, scheme), trials in trials_by_benchmark.items():
        if not any(is_trial_recorded(trial, recorded_runs) for trial in trials):
            continue
        folds = []
        for trial in trials:
            second_trial = replace(trial, recipe="fast", arm="vanilla, span", settings=ARMS["vanilla, span"], extra=())
            predictions = predict_trial(trial)
            folds.append((predictions.train, predictions.dev, predict_trial(second_trial).dev))
        record_rows("dev_errors", pd.DataFrame([{"corpus": corpus_name, "scheme": scheme, **analyse_errors(folds)}]))


def record_transfer(system: list[str] | None, processes: int) -> None:
    """Record the systems in `system`, or all systems, between VUA-18 and MAGPIE."""
    tables = {corpus: load_usages(corpus) for corpus in ("vua18", "magpie")}
    for row in run_transfer(tables, system or TRANSFER_SYSTEMS, processes=processes):
        record_rows("transfer", pd.DataFrame([row]))


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Its result has the subcommand's function as `handler`, and that function's arguments."""
    parser = argparse.ArgumentParser(description="Run on the real corpora, and write clcl_utils/results/.")
    subparsers = parser.add_subparsers(required=True)
    corpus_help = f"any of {', '.join(REAL_CORPORA)} (default: all)"

    def add_command(name: str, handler: Callable[..., None], description: str) -> argparse.ArgumentParser:
        command = subparsers.add_parser(name, help=description)
        command.set_defaults(handler=handler)
        return command

    add_command("corpora", record_corpus_statistics, "statistics of the usage corpora")

    command = add_command("usage", record_usage_runs, "the runs of the CLCL protocol that are not recorded yet")
    command.add_argument("corpus", nargs="*", help=corpus_help)
    for name, value_type in _FILTER_TYPES.items():
        command.add_argument(f"--{name}", type=value_type, nargs="+", help="run only these values")
    command.add_argument("--whole", action="store_true", help="five seeds of every arm on every benchmark")
    command.add_argument("--again", action="store_true", help="include the runs that are already recorded")
    command.add_argument("--processes", type=int, default=1, help="number of concurrent runs, one per GPU")

    command = add_command("dev_errors", record_dev_errors, "error analysis of the best recipe on dev")
    command.add_argument("corpus", nargs="*", help=corpus_help)

    command = add_command("transfer", record_transfer, "transfer between VUA-18 and MAGPIE")
    command.add_argument("--system", choices=TRANSFER_SYSTEMS, nargs="+", help="run only these systems")
    command.add_argument("--processes", type=int, default=1, help="number of processes that train each model")

    command = add_command("senses", record_sense_system, "one system's scores on Ding's test split")
    command.add_argument("system", choices=list(SENSE_SYSTEMS))

    command = add_command("choices", record_sense_choices, "one recipe's sweeps on Ding's dev split")
    command.add_argument("recipe", choices=list(RECIPE_SWEEPS))
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the subcommand in `arguments`, which default to the command line."""
    options = vars(build_parser().parse_args(arguments))
    handler = options.pop("handler")
    handler(**options)


if __name__ == "__main__":
    main()
