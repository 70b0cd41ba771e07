"""Timing, peak memory and recording, for all benchmarks."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from typing import Any

import pandas as pd

from clcl_utils.experiments.results import record_rows
from clcl_utils.training.hardware import describe_hardware

ROBERTA = "FacebookAI/roberta-base"
LABSE = "sentence-transformers/LaBSE"
type Row = dict[str, Any]


def get_peak_memory_mb() -> int:
    """Return the largest resident set size of this process or of one of its children, in MiB."""
    peak = max(resource.getrusage(scope).ru_maxrss for scope in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return round(peak / (1024**2 if sys.platform == "darwin" else 1024))


def _call_with_peak_memory(measure: Callable[..., Row], *arguments: Any) -> Row:
    return {**measure(*arguments), "peak_mb": get_peak_memory_mb()}


def run_isolated(measure: Callable[..., Row], *arguments: Any) -> Row:
    """Return `measure(*arguments)` and its `peak_mb`, from a new process that shares no state with other systems."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(_call_with_peak_memory, measure, *arguments).result()


def measure_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median wall time of `repeat_count` calls of `function`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return median(durations)


def record_benchmark(benchmark: str, systems: dict[str, Row], add_speedup: bool = True) -> None:
    """Write measurements to `recorded("speed")`.

    Args:
        benchmark: Value of the `benchmark` column.
        systems: Each system's measurements, which include `seconds`.
        add_speedup: Whether to add each system's speed relative to the first.
    """
    table = pd.DataFrame([{"system": name, **row} for name, row in systems.items()])
    if add_speedup:
        table["speedup"] = table["seconds"].iloc[0] / table["seconds"]
    record_rows("speed", table.assign(benchmark=benchmark, hardware=describe_hardware()))


def record_step_times(benchmark: str, system_template: str, measurements: Row) -> None:
    """Record one process's `peak_mb` and seconds by step, as one system `system_template.format(step)` per step."""
    systems = {}
    for step, seconds in measurements.items():
        if step != "peak_mb":
            systems[system_template.format(step)] = {"seconds": seconds, "peak_mb": measurements["peak_mb"]}
    record_benchmark(benchmark, systems, add_speedup=False)
