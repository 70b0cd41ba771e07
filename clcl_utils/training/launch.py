"""Worker processes, for one data-parallel `fit` or for independent runs.

Workers are spawned, because a fork breaks once CUDA or OpenMP has started in a notebook's kernel. Jobs are serialized
with cloudpickle, so they may refer to functions that a notebook defines.
"""

import _thread
import os
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from .hardware import get_device
from .interrupts import TrainingInterrupted

_POLL_SECONDS = 0.05


def _get_worker_environment(process_count: int) -> dict[str, str]:
    """Return the variables that give a worker its part of the CPU."""
    if get_device().type != "cuda":
        return {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // process_count)), "ACCELERATE_USE_CPU": "true"}
    if process_count > torch.cuda.device_count():
        raise ValueError(f"`processes` is {process_count}, but there are {torch.cuda.device_count()} GPUs.")
    return {"OMP_NUM_THREADS": "1"}


def _run_job[Result](job: Callable[[], Result], stop_file: Path | None, parent_pid: int) -> Result:
    """Run `job` in a worker. It is interrupted when `stop_file` appears, and the worker exits if its parent dies."""
    if hasattr(os, "setpgrp"):
        os.setpgrp()  # Ctrl-C must reach only the parent, which forwards it once.
    is_finished = threading.Event()

    def watch_parent(stop_file: Path | None) -> None:
        while not is_finished.wait(_POLL_SECONDS):
            if os.getppid() != parent_pid:
                os._exit(1)
            if stop_file and stop_file.exists():
                stop_file = None
                _thread.interrupt_main()

    threading.Thread(target=watch_parent, args=[stop_file], daemon=True).start()
    try:
        return job()
    finally:
        is_finished.set()


@contextmanager
def _start_workers(environments: list[dict[str, str]]) -> Iterator[tuple[list[Any], Path]]:
    """Yield one single-process executor per environment, and the path of the stop file. Kill them afterwards."""
    from joblib.externals.loky import ProcessPoolExecutor

    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        executors = [ProcessPoolExecutor(1, env=environment) for environment in environments]
        for executor in executors:
            stack.callback(executor.shutdown, kill_workers=True)
        try:
            yield executors, Path(directory, "stop")
        except BrokenExecutor as error:
            raise RuntimeError("A worker process was killed, possibly because memory ran out.") from error


def run_in_workers[Result](jobs: Iterable[Callable[[], Result]], process_count: int) -> Iterator[Result]:
    """Run independent jobs in parallel. Each worker has one GPU, or an equal part of the CPU.

    Args:
        jobs: Callables without arguments.
        process_count: Number of workers.

    Yields:
        The result of each job, in the order of completion. A job's exception is raised here.

    Raises:
        TrainingInterrupted: The user interrupted. The running jobs were interrupted too, and have ended.
        RuntimeError: A worker was killed.
    """
    environment = _get_worker_environment(process_count) | {"TQDM_DISABLE": "1"}
    environments = [environment] * process_count
    if get_device().type == "cuda":
        all_gpus = ",".join(map(str, range(torch.cuda.device_count())))
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", all_gpus).split(",")
        environments = [environment | {"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus[:process_count]]

    pending_jobs = iter(jobs)
    running: dict[Future[Result], Any] = {}
    with _start_workers(environments) as (idle_executors, stop_file):
        try:
            while True:
                while idle_executors and (job := next(pending_jobs, None)):
                    executor = idle_executors.pop()
                    running[executor.submit(_run_job, job, stop_file, os.getpid())] = executor
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    idle_executors.append(running.pop(future))
                    yield future.result()
        except KeyboardInterrupt:
            stop_file.touch()
            wait(running)
            raise TrainingInterrupted("The runs were stopped. Run them again to resume.") from None


def run_data_parallel[Result](job: Callable[[], Result], process_count: int) -> Result:
    """Run the same job in the processes of one torch.distributed group.

    An interrupt is forwarded to the main worker, whose job decides what it returns or raises.

    Args:
        job: A callable without arguments.
        process_count: Number of workers.

    Returns:
        The result of the main worker. The first exception of any worker is raised here.

    Raises:
        RuntimeError: A worker was killed.
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    environment = _get_worker_environment(process_count) | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    environment |= {"WORLD_SIZE": str(process_count), "LOCAL_WORLD_SIZE": str(process_count)}
    environments = [environment | {"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(process_count)]

    with _start_workers(environments) as (executors, stop_file):
        futures = [
            executor.submit(_run_job, job, stop_file if rank == 0 else None, os.getpid())
            for rank, executor in enumerate(executors)
        ]
        while not futures[0].done() and not any(future.done() and future.exception() for future in futures):
            try:
                time.sleep(_POLL_SECONDS)
            except KeyboardInterrupt:
                if stop_file.exists():
                    raise
                stop_file.touch()
        if not futures[0].done() or futures[0].exception():
            wait(futures, timeout=1)  # A killed worker makes the collectives of the others fail. Report the cause.
            errors = [error for future in futures if future.done() and (error := future.exception())]
            raise max(errors, key=lambda error: isinstance(error, BrokenExecutor))
        return futures[0].result()
