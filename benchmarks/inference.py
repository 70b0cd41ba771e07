"""`predict`, `encode` and `nearest`, compared with the transformers pipeline and sentence-transformers."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import pandas as pd
import torch

import clcl_utils as cu
from clcl_utils.encoding.hub import suppress_transformers_logging
from clcl_utils.training.hardware import get_device

from .measuring import LABSE, ROBERTA, Row, measure_seconds, record_benchmark, record_step_times, run_isolated

_WARMUP_ROW_COUNT = 40
_SINGLE_ROW_COUNT = 30


def _measure_inference(infer: Callable[[Any], object], rows: pd.DataFrame | list[str]) -> Row:
    """Return the time for all `rows` in one call, and the median time for a single row, after a warm-up."""
    infer(rows[-_WARMUP_ROW_COUNT:])
    batch_seconds = measure_seconds(partial(infer, rows))
    row_seconds = [measure_seconds(partial(infer, rows[index : index + 1])) for index in range(_SINGLE_ROW_COUNT)]
    return {"batch_seconds": batch_seconds, "row_seconds": median(row_seconds)}


def measure_pipeline(encoder: str, usages: pd.DataFrame, dtype: torch.dtype) -> Row:
    """Time the text-classification pipeline on the texts of `usages`."""
    from transformers import pipeline

    with suppress_transformers_logging():
        classify = pipeline("text-classification", encoder, dtype=dtype, device=get_device())
    # The pipeline pads without sorting by length, so small batches are faster on a CPU.
    batch_size = 8 if get_device().type == "cpu" else 256
    return _measure_inference(partial(classify, batch_size=batch_size, truncation=True), usages["text"].tolist())


def measure_predict(encoder: str, usages: pd.DataFrame) -> Row:
    """Time `UsageClassifier.predict` on `usages`, after a fit on four of them."""
    train = usages.groupby("label").head(2).drop(columns="split", errors="ignore")
    model = cu.UsageClassifier(encoder, epochs=1).fit(train)
    return _measure_inference(model.predict, usages)


def _measure_sentence_transformers(phrases: list[str], dtype: torch.dtype) -> Row:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(LABSE).to(dtype)
    return _measure_inference(lambda rows: model.encode(rows, batch_size=64, convert_to_tensor=True).cpu(), phrases)


def _measure_encode(phrases: list[str]) -> Row:
    return _measure_inference(cu.SenseEncoder(LABSE).encode, phrases)


def _record_inference(benchmark: str, row_count: int, systems: dict[str, Row]) -> None:
    for key, size in (("batch_seconds", f"{row_count:,} rows"), ("row_seconds", "1 row")):
        rows = {name: {"seconds": row[key], "peak_mb": row["peak_mb"]} for name, row in systems.items()}
        record_benchmark(f"{benchmark}, {size}", rows)


def compare_with_pipeline(benchmark: str, encoder: str, usages: pd.DataFrame) -> None:
    """Record `predict` and the pipeline on `usages`, under the name `benchmark`."""
    systems = {
        "pipeline": run_isolated(measure_pipeline, encoder, usages, torch.float32),
        "pipeline in bf16": run_isolated(measure_pipeline, encoder, usages, torch.bfloat16),
        "ours": run_isolated(measure_predict, encoder, usages),
    }
    _record_inference(benchmark, len(usages), systems)


def benchmark_predict() -> None:
    """Time roberta-base on MAGPIE's dev sentences. Our peak memory includes a short `fit`."""
    dev = cu.parts(cu.load_usages("magpie"))[1]
    compare_with_pipeline("predict", ROBERTA, dev.sample(500, random_state=0))


def benchmark_encode() -> None:
    """Time LaBSE on Ding's idioms."""
    phrases = cu.load_senses("ding")["text"].drop_duplicates().sample(2000, random_state=0).tolist()
    systems = {
        "sentence-transformers": run_isolated(_measure_sentence_transformers, phrases, torch.float32),
        "sentence-transformers in bf16": run_isolated(_measure_sentence_transformers, phrases, torch.bfloat16),
        "ours": run_isolated(_measure_encode, phrases),
    }
    _record_inference("encode", len(phrases), systems)


def _measure_nearest(corpus: pd.DataFrame) -> Row:
    encoder = cu.SenseEncoder("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    encoder.encode("warm-up")
    seconds_by_step = {}
    for step, query_count in {"first query": 1, "next query": 1, "next 1,000 queries": 1000}.items():
        seconds_by_step[step] = measure_seconds(partial(encoder.nearest, corpus["text"].head(query_count), corpus))
    return seconds_by_step


def benchmark_nearest() -> None:
    """Time searches among 10,000 and 100,000 phrases, with paraphrase-multilingual-MiniLM-L12-v2."""
    phrases = pd.concat([cu.load_senses("ding"), cu.load_senses("ding_plain")])
    suffixes = ["", ".", "?", "!", " …"]  # Ding alone has fewer than 100,000 distinct phrases
    phrases = pd.concat([phrases.assign(text=phrases["text"] + suffix) for suffix in suffixes]).drop_duplicates("text")
    for phrase_count in (10_000, 100_000):
        measurements = run_isolated(_measure_nearest, phrases.sample(phrase_count, random_state=0))
        record_step_times("nearest", f"{phrase_count:,} phrases, {{}}", measurements)
