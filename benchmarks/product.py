"""Benchmarks without a peer: matrix multiplication, loading, scaling, the idiom finder and the notebooks."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import clcl_utils as cu
from clcl_utils.annotation.finder import IdiomFinder, split_sentences
from clcl_utils.data.corpora import CORPUS_SPECS
from clcl_utils.experiments.record import REAL_CORPORA
from clcl_utils.notebook.tiny import build_tiny_encoder
from clcl_utils.training.curriculum import Curriculum
from clcl_utils.training.hardware import get_device, get_dtype

from .measuring import Row, measure_seconds, record_benchmark, record_step_times, run_isolated

PROJECT_DIRECTORY = Path(__file__).parent.parent


def _multiply_matrix(matrix: torch.Tensor) -> float:
    return (matrix @ matrix)[0, 0].item()  # reading an element waits for a GPU to finish


def benchmark_matrix_multiplication() -> None:
    """Measure the device's matrix multiplication rate, which is the upper bound for all other parts."""
    size = 2048 if get_device().type == "cpu" else 8192
    systems = {}
    for dtype in {torch.float32, get_dtype("auto", get_device())}:
        matrix = torch.randn(size, size, dtype=dtype, device=get_device())
        seconds = measure_seconds(partial(_multiply_matrix, matrix), repeat_count=9)
        systems[str(dtype).removeprefix("torch.")] = {"seconds": seconds, "gflops": 2 * size**3 / seconds / 1e9}
    record_benchmark("matrix peak", systems, add_speedup=False)


def _measure_loading(corpus: str) -> Row:
    load = cu.load_senses if CORPUS_SPECS[corpus].task == "sense" else cu.load_usages
    return {"seconds": measure_seconds(lambda: load(corpus))}


def benchmark_loading() -> None:
    """Time `import clcl_utils` with the interpreter's start-up, and loading each corpus from disk."""
    import_package = partial(subprocess.run, [sys.executable, "-c", "import clcl_utils"], check=True)
    systems = {"import": {"seconds": measure_seconds(import_package, repeat_count=5)}}
    for corpus in [*REAL_CORPORA, "ding"]:
        systems[corpus] = run_isolated(_measure_loading, corpus)
    record_benchmark("loading", systems, add_speedup=False)


def _measure_curriculum_epoch(usages: pd.DataFrame) -> float:
    """Time one epoch of the per-step curriculum, with random difficulty scores and no model."""
    curriculum = Curriculum("step", pd.factorize(usages["expression"])[0], np.random.default_rng(0), 0.3)
    curriculum.difficulty_scores = np.random.default_rng(0).random(len(usages))

    def run_epoch() -> None:
        units = list(np.arange(len(usages))[:, None])
        for row_indices in curriculum.iterate_batches(units, 32):
            curriculum.update_scores(row_indices, curriculum.difficulty_scores[row_indices])

    return measure_seconds(run_epoch)


def measure_scaling(corpus: str, copy_count: int) -> Row:
    """Return the seconds of each step on `copy_count` copies of `corpus`, with the tiny encoder.

    The copies differ in their texts and share their expressions, so the row count per expression grows too.
    """
    original = cu.load_usages(corpus).drop(columns="split")
    copies = [original.assign(text=original["text"] + f" {index}") for index in range(copy_count)]
    usages = pd.concat(copies, ignore_index=True)
    with tempfile.TemporaryDirectory() as directory:
        encoder = build_tiny_encoder(Path(directory) / "tiny")
        model = cu.UsageClassifier(encoder, epochs=1).fit(usages.sample(64, random_state=0))
        path = cu.export(usages, Path(directory) / "usages.csv")
        texts = usages["text"].tolist()
        spans = usages["spans"].tolist()
        return {
            "read_usages": measure_seconds(partial(cu.read_usages, path)),
            "tokenise": measure_seconds(partial(model.network.encoder.tokenize, texts, spans, model.settings.window)),
            "schedule": _measure_curriculum_epoch(usages),
            "predict": measure_seconds(partial(model.predict, usages)),
        }


def benchmark_scaling() -> None:
    """Time reading, tokenization, the curriculum and prediction at MAGPIE's size and at ten times that."""
    for copy_count in (1, 10):
        record_step_times("growth", f"{{}}, {copy_count}x", run_isolated(measure_scaling, "magpie", copy_count))


def measure_finder(finder: IdiomFinder, usages: pd.DataFrame) -> tuple[Row, pd.DataFrame]:
    """Run `finder` on the raw texts of `usages`.

    Args:
        finder: A finder with the expressions to search for.
        usages: The annotated occurrences.

    Returns:
        The measurements, in which `located` is the fraction of `usages` that a match of the same expression
        overlaps, and the matches that overlap none.
    """
    texts = usages["text"].unique()
    rows = []
    start_time = time.perf_counter()
    for text in texts:
        for sentence_start, sentence_end in split_sentences(text):
            for expression, spans in finder.find(text[sentence_start:sentence_end]):
                rows.append((text, expression, sentence_start + spans[0][0], sentence_start + spans[-1][1]))
    seconds = time.perf_counter() - start_time

    matches = pd.DataFrame(rows, columns=["text", "expression", "start", "end"]).reset_index(names="match")
    pairs = usages.reset_index(names="row").merge(matches, on=["text", "expression"])
    target_starts = pairs["spans"].map(lambda spans: spans[0][0])
    target_ends = pairs["spans"].map(lambda spans: spans[-1][1])
    overlaps = pairs[(pairs["start"] < target_ends) & (target_starts < pairs["end"])]
    other_matches = matches[~matches["match"].isin(overlaps["match"])]
    measurements = {
        "seconds": seconds,
        "words": sum(len(text.split()) for text in texts),
        "located": overlaps["row"].nunique() / len(usages),
        "other_matches": len(other_matches),
    }
    return measurements, other_matches


def benchmark_finder() -> None:
    """Find MAGPIE's idioms in its raw test sentences, and write the other matches to outputs/other_matches.csv."""
    usages = cu.load_usages("magpie")
    measurements, other_matches = measure_finder(IdiomFinder(usages["expression"], "en"), cu.parts(usages)[2])
    cu.export(other_matches, PROJECT_DIRECTORY / "outputs" / "other_matches.csv")
    record_benchmark("finding idioms", {"MAGPIE test": measurements}, add_speedup=False)


def _measure_notebook(number: str, output_directory: str) -> Row:
    command = [str(PROJECT_DIRECTORY / "run_all.sh"), number, "--output", output_directory]
    return {"seconds": measure_seconds(partial(subprocess.run, command, check=True))}


def benchmark_notebooks() -> None:
    """Time each notebook through `run_all.sh` in the quick profile, in order, from an empty run cache."""
    systems = {}
    with tempfile.TemporaryDirectory() as output_directory:
        for path in sorted(PROJECT_DIRECTORY.glob("notebooks/0*.ipynb")):
            systems[path.stem] = run_isolated(_measure_notebook, path.name[:2], output_directory)
    record_benchmark("notebooks", systems, add_speedup=False)
