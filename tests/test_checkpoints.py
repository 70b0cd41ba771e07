"""Crashes, interrupts, full disks and concurrent runs."""

import random
import resource
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pandas as pd
import pytest
import torch
from conftest import assert_same_model
from make_saved_models import SAVED_DIRECTORY, fit_checkpointed_run
from training_hooks import count_steps, crash_after_steps, run_before_step, send_interrupt

import clcl_utils as cu
from clcl_utils.training import checkpoints
from clcl_utils.usage.module import UsageModule

TRAINING_SCRIPT = """
import sys, clcl_utils as cu
train, dev, _ = cu.parts(cu.load_usages("starter_metaphors"))
model = cu.UsageClassifier(sys.argv[1], epochs=int(sys.argv[3]), dropout=0.1, learning_rate=1e-3)
cu.fit_cached(model, train, dev, folder=sys.argv[2], checkpoint_seconds=0)
"""


@pytest.mark.parametrize(
    ("class_name", "settings"),
    [
        ("UsageClassifier", {"recipe": "fast"}),
        ("UsageClassifier", {"recipe": "paper"}),
        ("UsageClassifier", {"precision": "fp16", "curriculum": "none"}),
        ("SenseEncoder", {"recipe": "fast", "curriculum": "epoch"}),
        ("SenseEncoder", {"recipe": "paper"}),
    ],
)
def test_run_interrupted_at_every_step_equals_an_uninterrupted_run(
    tiny, idioms, senses, tmp_path, class_name, settings
):
    def build_model():
        return getattr(cu, class_name)(tiny, epochs=3, batch_size=16, dropout=0.1, learning_rate=3e-3, **settings)

    tables = (idioms[0].head(40), idioms[1]) if class_name == "UsageClassifier" else (senses[1], senses[0].head(40))
    expected = build_model().fit(*tables)
    for _ in range(len(expected.steps)):
        with run_before_step(0, send_interrupt), pytest.raises(KeyboardInterrupt):
            cu.fit_cached(build_model(), *tables, folder=tmp_path)
    with count_steps() as steps:
        assert_same_model(cu.fit_cached(build_model(), *tables, folder=tmp_path), expected)
    assert not steps
    assert not list(tmp_path.glob("*.unfinished"))


def test_interrupt_during_evaluation_writes_a_checkpoint(tiny, idioms, tmp_path, monkeypatch):
    def build_model():
        return cu.UsageClassifier(tiny, "paper", epochs=2)

    tables = idioms[0].head(40), idioms[1]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="step 3 of 6. A checkpoint is saved"):
        patch.setattr("clcl_utils.usage.module.score_classes", lambda *_: send_interrupt())
        cu.fit_cached(build_model(), *tables, folder=tmp_path)
    assert_same_model(cu.fit_cached(build_model(), *tables, folder=tmp_path), build_model().fit(*tables))


@pytest.mark.parametrize("step_count", [2, 9])
def test_interrupted_model_is_usable_marked_and_not_cached(tiny, idioms, tmp_path, capsys, step_count):
    model = cu.UsageClassifier(tiny, learning_rate=3e-3)
    with run_before_step(step_count - 1, send_interrupt), pytest.raises(KeyboardInterrupt) as interrupt:
        cu.fit_cached(model, *idioms[:2], folder=tmp_path)
    assert len(interrupt.value._render_traceback_()) == 1
    assert [path.suffix for path in tmp_path.glob("Usage*")] == [".unfinished"]
    assert len(model.steps) == step_count
    assert model.history.kept.sum() == 1
    assert model.details["interrupted"]
    assert repr(model).endswith("(interrupted)")

    model.save_pretrained(tmp_path / "partial")
    with pytest.warns(UserWarning, match=f"interrupted after {step_count} steps"):
        predicted = cu.UsageClassifier.from_pretrained(tmp_path / "partial").predict(idioms[1])
        pd.testing.assert_frame_equal(predicted, model.predict(idioms[1]))
    if step_count == 9:  # The first epoch is complete, and is the best one so far.
        assert cu.score_usages(predicted).f1_fig == model.history.dev_score[0]

    cu.fit_cached(model, *idioms[:2], folder=tmp_path)
    assert f"Resuming from a checkpoint at step {step_count} of" in capsys.readouterr().err
    assert not model.is_interrupted


def load_only_model(cache_directory):
    (path,) = cache_directory.glob("Usage*")
    return cu.UsageClassifier.from_pretrained(path)


@pytest.mark.parametrize("kill_count", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_run_survives_kills(tiny, tmp_path, kill_count):
    def start_run(cache_name):
        return subprocess.Popen(
            [sys.executable, "-c", TRAINING_SCRIPT, tiny, tmp_path / cache_name, str(2 + kill_count)]
        )

    def list_partial_checkpoints():
        return set(tmp_path.glob("killed/*.unfinished/.partial*"))

    rng = random.Random(0)
    kills_during_save = 0
    for kill_index in range(kill_count):
        earlier_files = list_partial_checkpoints()
        process = start_run("killed")
        while list_partial_checkpoints() <= earlier_files:
            assert process.poll() is None
        if kill_index % 2:
            time.sleep(rng.uniform(0, 0.4))
        process.kill()
        assert process.wait() == -9
        kills_during_save += list_partial_checkpoints() > earlier_files
    assert kills_during_save
    processes = [start_run("killed"), start_run("killed"), start_run("uninterrupted")]  # Two share a cache.
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert_same_model(load_only_model(tmp_path / "killed"), load_only_model(tmp_path / "uninterrupted"))


@contextmanager
def limit_file_size():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_full_disk_corrupts_neither_a_model_nor_a_checkpoint(classifier, tmp_path):
    classifier.save_pretrained(tmp_path / "model")
    checkpoints.write_checkpoint(tmp_path / "run", {"weights": torch.ones(3)})
    with limit_file_size():
        with pytest.raises(OSError, match="is unchanged"):
            classifier.save_pretrained(tmp_path / "model")
        with pytest.warns(UserWarning, match="Could not write a checkpoint"):
            checkpoints.write_checkpoint(tmp_path / "run", {"weights": torch.ones(100_000)})
    assert_same_model(cu.UsageClassifier.from_pretrained(tmp_path / "model"), classifier)
    assert checkpoints.read_checkpoint(tmp_path / "run")["weights"].tolist() == [1, 1, 1]


def test_corrupt_checkpoint_is_named_and_training_restarts(tiny, idioms, tmp_path):
    with crash_after_steps(2):
        cu.fit_cached(cu.UsageClassifier(tiny, epochs=1), idioms[0], folder=tmp_path, checkpoint_seconds=0)
    (path,) = tmp_path.glob("*.unfinished/*.safetensors")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.warns(UserWarning, match=f"{path.parent.name}.* is corrupt"):
        model = cu.fit_cached(cu.UsageClassifier(tiny, epochs=1), idioms[0], folder=tmp_path)
    assert_same_model(model, cu.UsageClassifier(tiny, epochs=1).fit(idioms[0]))


def test_out_of_memory_error_gives_advice_and_leaves_the_model_unchanged(tiny, idioms, monkeypatch):
    model = cu.UsageClassifier(tiny, epochs=1).fit(idioms[0])
    expected = model.predict(idioms[1])

    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    monkeypatch.setattr(UsageModule, "forward", raise_out_of_memory)
    with pytest.raises(torch.OutOfMemoryError, match="Lower `batch_size`"):
        model.fit(idioms[0])
    pd.testing.assert_frame_equal(model.predict(idioms[1]), expected)


@pytest.mark.parametrize("version", range(1, checkpoints.FORMAT_VERSION + 1))
def test_checkpoints_of_every_released_format_resume(version, tmp_path):
    shutil.copytree(SAVED_DIRECTORY / f"checkpoint{version}", tmp_path / "run")
    with count_steps() as steps:
        resumed = fit_checkpointed_run(checkpoints=tmp_path / "run")
    assert 0 < len(steps) < len(resumed.steps)
    assert_same_model(resumed, fit_checkpointed_run(), atol=1e-3)


def test_new_checkpoint_has_the_keys_of_the_released_one(tmp_path):
    with crash_after_steps(4):
        fit_checkpointed_run(checkpoints=tmp_path, checkpoint_seconds=0)
    state = checkpoints.read_checkpoint(tmp_path)
    expected = checkpoints.read_checkpoint(SAVED_DIRECTORY / f"checkpoint{checkpoints.FORMAT_VERSION}")
    assert state.keys() == expected.keys()
    assert state["task"].keys() == expected["task"].keys()
    torch.testing.assert_close(state["learnt"], expected["learnt"], atol=1e-3, rtol=0)


def test_tensorboard_receives_every_step(tiny, idioms, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    model = cu.UsageClassifier(tiny, epochs=1).fit(*idioms[:2], log_with="tensorboard", log_dir=tmp_path)
    events = EventAccumulator(str(next(tmp_path.iterdir()))).Reload()
    logged_losses = [event.value for event in events.Scalars("classification_loss")]
    assert logged_losses == pytest.approx(model.steps.classification_loss.tolist())
    assert events.Scalars("dev_score")[0].value == pytest.approx(model.history.dev_score.item())
    with pytest.raises(ValueError, match="not installed"), pytest.warns(UserWarning):
        model.fit(idioms[0], log_with="dvclive")
