"""Two real CPU processes against one."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time

import filelock
import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from conftest import assert_same_model

import clcl_utils as cu
from clcl_utils.training import distributed

# 33 texts leave one for the last batch, so that one process has no row of it. Sense batches are odd too.
SCRIPT = """
import sys, torch, clcl_utils as cu
from torch.optim.optimizer import register_optimizer_step_pre_hook
tiny, directory = sys.argv[1:]
gradients = []  # Adam would hide a wrong scale, so they are compared themselves
def record_gradients(optimizer, *_):
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    gradients.append(torch.cat([weight.grad.ravel() for weight in weights]))
register_optimizer_step_pre_hook(record_gradients)
usages, senses = cu.parts(cu.load_usages("starter_idioms")), cu.parts(cu.load_senses("starter"))
settings = {"dropout": 0.0, "precision": "fp32", "epochs": 2, "learning_rate": 1e-4}
for recipe in ("fast", "paper"):
    model = cu.UsageClassifier(tiny, recipe, **settings).fit(usages[0].head(33), usages[1].head(31))
    model.save_pretrained(f"{directory}/UsageClassifier-{recipe}")
    model = cu.SenseEncoder(tiny, recipe, batch_size=13, **settings).fit(senses[1], senses[0].head(61))
    model.save_pretrained(f"{directory}/SenseEncoder-{recipe}")
arms = {"short": settings}
runs = cu.run_grid("starter_idioms", arms, shares=[0.05], encoder=tiny, folder=f"{directory}/cache")
assert runs.split.tolist() == ["dev", "test"]
torch.save(gradients, f"{directory}.pt")
"""


def test_ranks_partition_the_rows_and_do_not_split_a_passage():
    rng = np.random.default_rng(0)
    for process_count in rng.integers(1, 9, 50):
        lengths = rng.integers(1, 50, 12)
        passages = rng.integers(0, 12, rng.integers(1, 40))
        masks = [
            distributed.assign_rows_to_rank(passages, lengths, rank, process_count) for rank in range(process_count)
        ]
        assert sum(masks).tolist() == [1] * len(passages)
        passage_counts = [len(set(passages[mask])) for mask in masks]
        assert sum(passage_counts) == len(set(passages))
        assert max(passage_counts) - min(passage_counts) <= 1


def test_accelerate_launch_on_two_machines_matches_one_process(tiny, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    launch += ["--num_machines=2", "--main_process_ip=127.0.0.1", f"--main_process_port={port}", "--same_network"]
    commands = [[*launch, f"--machine_rank={rank}", "train.py", tiny, f"machine{rank}"] for rank in (0, 1)]
    commands.append([sys.executable, "train.py", tiny, "single"])
    environment = {**os.environ, "ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1"}
    running = [subprocess.Popen(command, cwd=tmp_path, env=environment) for command in commands]
    assert [process.wait(300) for process in running] == [0, 0, 0]
    assert not (tmp_path / "machine1").exists()
    for parallel, single in zip(*(torch.load(tmp_path / f"{name}.pt") for name in ("machine1", "single")), strict=True):
        assert (parallel - single).norm() < 0.01 * single.norm()
    directories = list((tmp_path / "single").glob("[US]*"))
    assert len(directories) == 4
    for directory in directories:
        load = getattr(cu, directory.name.partition("-")[0]).from_pretrained
        parallel = load(tmp_path / "machine0" / directory.name)
        assert parallel.details["hardware"].startswith("2 × ")
        assert_same_model(parallel, load(directory), atol=1e-3)


def run_after_first_checkpoint(cache_directory, action):
    """Call `action` in a thread once the workers have written a checkpoint."""

    def wait_and_run():
        while not list(cache_directory.glob("*.unfinished/checkpoint*")):
            time.sleep(0.02)
        action()

    threading.Thread(target=wait_and_run, daemon=True).start()


def test_workers_can_be_interrupted_and_killed_and_resume_exactly(tiny, idioms, tmp_path):
    def build_model():
        return cu.UsageClassifier(tiny, epochs=15, dropout=0.1, precision="fp32")

    def fit_in_workers(model):
        return cu.fit_cached(model, *idioms[:2], folder=tmp_path, processes=2, checkpoint_seconds=0)

    run_after_first_checkpoint(tmp_path, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        fit_in_workers(stopped := build_model())
    assert stopped.is_interrupted
    with pytest.warns(UserWarning, match="interrupted"):
        assert len(stopped.predict(idioms[1])) == len(idioms[1])

    def kill_a_worker():
        (checkpoint,) = tmp_path.glob("*.unfinished/checkpoint*")
        written = checkpoint.stat().st_mtime_ns
        while checkpoint.stat().st_mtime_ns == written:
            time.sleep(0.02)
        next(child for child in psutil.Process().children(True) if child.environ().get("RANK") == "1").kill()

    run_after_first_checkpoint(tmp_path, kill_a_worker)
    with pytest.raises(RuntimeError, match="worker process was killed"):
        fit_in_workers(build_model())
    assert_same_model(fit_in_workers(build_model()), build_model().fit(*idioms[:2], processes=2))


def test_a_workers_error_is_raised_in_the_caller(tiny, senses):
    with pytest.raises(FloatingPointError, match="Lower `learning_rate`"):
        cu.SenseEncoder(tiny, learning_rate=1e30).fit(senses[0], processes=2)


def test_main_process_polls_a_held_lock_between_collectives(tmp_path, monkeypatch):
    """Every poll ends in a broadcast, so that no other process waits in one collective for the whole time."""
    other_run = filelock.FileLock(tmp_path / ".run.lock", thread_local=False)
    holder = threading.Thread(target=other_run.acquire)
    holder.start()
    holder.join()
    broadcasts = []

    def record_broadcast(value):
        broadcasts.append(value)
        if len(broadcasts) == 4:
            other_run.release()
        return value

    monkeypatch.setattr(distributed, "broadcast_from_main", record_broadcast)
    monkeypatch.setattr(distributed, "LOCK_POLL_SECONDS", 0.01)
    with distributed.lock_in_main_process(tmp_path / "run"):
        assert broadcasts == [False, False, False, False, True]


def test_interrupted_grid_workers_write_checkpoints(tiny, idioms, tmp_path):
    started = tmp_path / "started"

    def signal_start(anchor, positive, negative):
        if anchor.requires_grad:
            started.touch()
        return anchor.sum(dim=1) * 0

    def interrupt_after_start():
        while not started.exists():
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_after_start, daemon=True).start()
    arms = {"long": {"epochs": 1000, "contrastive_loss": signal_start}}
    with pytest.raises(KeyboardInterrupt, match="Run them again to resume"):
        cu.run_grid({"mine": pd.concat(idioms)}, arms, encoder=tiny, folder=tmp_path, processes=2)
    assert list(tmp_path.glob("*.unfinished/checkpoint*"))
