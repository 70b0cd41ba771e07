"""`UsageClassifier.fit`, compared with Trainer and with the authors' procedure."""

import pandas as pd

import clcl_utils as cu
from clcl_utils.usage.settings import UsageSettings

from .measuring import ROBERTA, Row, record_benchmark, run_isolated
from .peers import measure_authors_epoch, measure_trainer

_ROBERTA_LAYER_COUNT = 12
_SMALL_CORPUS_SETTINGS = {"epochs": 3, "batch_size": 16, "learning_rate": 3e-5}  # Trainer's usual settings
_LARGE_CORPUS_SETTINGS = {"epochs": 3, "batch_size": 32, "learning_rate": 5e-5}


def measure_fit(
    encoder: str, train: pd.DataFrame, dev: pd.DataFrame | None, settings: Row, fit_options: Row | None = None
) -> Row:
    """Time `fit`, including tokenization and the frozen layers, and excluding the loading of the encoder.

    As for Trainer, the time excludes evaluation. So `fit` gets no dev set, and its last epoch is scored.

    Args:
        encoder: Hub id or directory.
        train: Training rows.
        dev: Rows to score, or None.
        settings: Keyword arguments of `UsageClassifier`.
        fit_options: Keyword arguments of `fit`.

    Returns:
        `seconds`, `epochs` and, with `dev`, `dev_f1`.
    """
    model = cu.UsageClassifier(encoder, **settings).fit(train, **(fit_options or {}))
    row = {"seconds": model.details["seconds"], "epochs": len(model.history)}
    if dev is not None:
        row["dev_f1"] = cu.score_usages(model.predict(dev))["f1_fig"]
    return row


def _compare_with_trainer(corpus_name: str, train: pd.DataFrame, dev: pd.DataFrame, trainer_settings: Row) -> None:
    defaults = UsageSettings().resolve_defaults(train["text"].nunique(), len(train), _ROBERTA_LAYER_COUNT)
    matched_settings = trainer_settings | {
        "frozen_layers": defaults.frozen_layers,
        "window": defaults.window,
        "learning_rate": defaults.learning_rate,
    }
    systems = {
        "Trainer": run_isolated(measure_trainer, ROBERTA, train, dev, trainer_settings),
        "Trainer with our frozen layers, window and rate": run_isolated(
            measure_trainer, ROBERTA, train, dev, matched_settings
        ),
        "fast": run_isolated(measure_fit, ROBERTA, train, dev, {}),
    }

    # Cheaper settings, up to the first that reaches Trainer's score.
    two_epochs = {"epochs": 2, "frozen_layers": 6} if (defaults.frozen_layers or 0) < 6 else {"epochs": 2}
    for settings in ({"epochs": 1}, two_epochs):
        name = "fast, " + ", ".join(f"{key}={value}" for key, value in settings.items())
        systems[name] = run_isolated(measure_fit, ROBERTA, train, dev, settings)
        if systems[name]["dev_f1"] >= systems["Trainer"]["dev_f1"]:
            break
    record_benchmark(f"fit, {corpus_name}", systems)


def benchmark_semeval() -> None:
    """Measure the time to Trainer's dev F1 on SemEval5B's type-based split."""
    train, dev, _ = cu.parts(cu.load_usages("semeval5b", "typebased"))
    _compare_with_trainer("SemEval5B", train, dev, _SMALL_CORPUS_SETTINGS)


def benchmark_vua() -> None:
    """Measure the time to Trainer's dev F1 on VUA-18."""
    train, dev, _ = cu.parts(cu.load_usages("vua18"))
    _compare_with_trainer("VUA-18", train, dev, _LARGE_CORPUS_SETTINGS)


def benchmark_magpie() -> None:
    """Measure the time to Trainer's dev F1 on 1,500 training rows and 1,000 dev rows of MAGPIE."""
    train, dev, _ = cu.parts(cu.load_usages("magpie"))
    train = train.sample(1500, random_state=0)
    dev = dev.sample(1000, random_state=0)
    _compare_with_trainer("MAGPIE sample", train, dev, _SMALL_CORPUS_SETTINGS)


def benchmark_magpie_epoch() -> None:
    """Compare a MAGPIE epoch with the authors' procedure. Ours is extrapolated from an eighth of the rows."""
    train = cu.parts(cu.load_usages("magpie"))[0]
    authors_row = run_isolated(measure_authors_epoch, ROBERTA, train)
    # An eighth of MAGPIE resolves to the same default settings as all of it.
    fast_row = run_isolated(measure_fit, ROBERTA, train.sample(frac=1 / 8, random_state=0), None, {"epochs": 1})
    fast_row["seconds"] *= 8
    record_benchmark("MAGPIE epoch", {"the authors' way": authors_row, "fast": fast_row})


def benchmark_fp32() -> None:
    """Time one epoch on 320 MAGPIE rows in float32, as on a CPU without native bf16."""
    train = cu.parts(cu.load_usages("magpie"))[0].sample(320, random_state=1)
    settings = {"epochs": 1, "batch_size": 16, "precision": "fp32"}
    systems = {
        "Trainer": run_isolated(measure_trainer, ROBERTA, train, None, {**settings, "learning_rate": 3e-5}),
        "fast": run_isolated(measure_fit, ROBERTA, train, None, settings),
    }
    record_benchmark("fit in fp32", systems)
