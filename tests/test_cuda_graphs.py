"""Padded and replayed steps against eager ones. A CPU checks only the padding. To check the graphs:

ACCELERATE_USE_CPU=false ./run_all.sh test tests/test_cuda_graphs.py
"""

import gc
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import add_first_word_targets, assert_same_model
from make_saved_models import SAVED_DIRECTORY, fit_checkpointed_run
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from training_hooks import count_steps, crash_after_steps

import clcl_utils as cu
from clcl_utils.encoding.batch import PackedTokens
from clcl_utils.encoding.packing import pack_passages
from clcl_utils.training import trainer
from clcl_utils.training.cuda_graphs import EagerStepRunner, StaticShapePadding
from clcl_utils.training.hardware import get_device

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:The trained model predicts")
HAS_GPU = get_device().type == "cuda"
requires_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")
SETTINGS = {"epochs": 2, "batch_size": 12, "learning_rate": 3e-4, "dropout": 0.0, "precision": "fp32"}


class PaddedStepRunner(EagerStepRunner):
    """Pads like `CudaGraphStepRunner`, but runs every step eagerly."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.padding = StaticShapePadding()

    def run_forward(self, batch):
        return super().run_forward(self.padding.pad(batch))


@pytest.fixture
def replays(monkeypatch):
    """One entry per replayed graph."""
    entries = []
    replay = torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: entries.append(replay(graph)))
    return entries


def fit_padded_and_eager(build_model, tables, monkeypatch):
    eager = build_model().fit(*tables, cuda_graphs=False)
    if not HAS_GPU:
        monkeypatch.setattr(trainer, "EagerStepRunner", PaddedStepRunner)
    return build_model().fit(*tables, cuda_graphs=True), eager


@pytest.mark.parametrize(
    "settings",
    [{}, {"recipe": "paper"}, {"contrastive": False, "curriculum": "none", "pooling": "cls"}, {"frozen_layers": 0}],
    ids=str,
)
def test_padded_classifier_equals_eager(tiny, idioms, monkeypatch, replays, settings):
    train = pd.concat([idioms[0], add_first_word_targets(idioms[0].head(30))])
    padded, eager = fit_padded_and_eager(
        lambda: cu.UsageClassifier(tiny, **SETTINGS, **settings), (train, idioms[1]), monkeypatch
    )
    assert_same_model(padded, eager, atol=1e-3)
    assert (len(replays) > len(padded.steps)) == HAS_GPU


@pytest.mark.parametrize("settings", [{}, {"loss": "graded", "curriculum": "epoch"}, {"pooling": "max"}], ids=str)
def test_padded_sense_encoder_equals_eager(tiny, senses, monkeypatch, replays, settings):
    tables = senses[1], senses[0].head(61)
    padded, eager = fit_padded_and_eager(lambda: cu.SenseEncoder(tiny, **SETTINGS, **settings), tables, monkeypatch)
    pd.testing.assert_frame_equal(padded.steps, eager.steps, atol=1e-3, rtol=0)
    np.testing.assert_allclose(padded.encode(senses[2]), eager.encode(senses[2]), atol=1e-2)
    assert bool(replays) == HAS_GPU


class OperationRecorder(TorchDispatchMode):
    """Records each operation with its arguments. Of a tensor it records only the shape."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, _, arguments=(), options=None):
        self.operations.append((str(operation), tree_map_only(torch.Tensor, torch.Tensor.size, arguments)))
        return operation(*arguments, **options or {})


def test_steps_of_equal_shapes_run_equal_operations_without_synchronizing(tiny, idioms, senses, monkeypatch):
    """A replay is correct only under this condition."""
    forward = trainer.Trainer._forward
    traces_by_shapes = {}

    def record_forward(self, batch):
        with OperationRecorder() as recorder:
            output = forward(self, batch)
        shapes = (self.settings, *(tensor.shape for tensor in batch.iterate_tensors()))
        traces_by_shapes.setdefault(shapes, []).append(recorder.operations)
        return output

    monkeypatch.setattr(trainer.Trainer, "_forward", record_forward)
    monkeypatch.setattr(trainer, "EagerStepRunner", PaddedStepRunner)
    for recipe in ("fast", "paper"):
        cu.UsageClassifier(tiny, recipe, **SETTINGS).fit(idioms[0].head(90), cuda_graphs=False)
    cu.SenseEncoder(tiny, **SETTINGS).fit(senses[1], cuda_graphs=False)
    assert 2 * len(traces_by_shapes) < sum(map(len, traces_by_shapes.values()))
    for first_trace, *other_traces in traces_by_shapes.values():
        assert all(trace == first_trace for trace in other_traces)
        assert not [name for name, _ in first_trace if re.search("scalar_dense|nonzero|lift_fresh|masked_select", name)]


def test_padding_keeps_passages_apart_and_shapes_converge():
    rng = np.random.default_rng(0)
    padding = StaticShapePadding()
    shapes = set()
    for _ in range(300):
        lengths = rng.integers(0, rng.integers(20, 70), 32)
        token_count = lengths.sum()
        tokens = padding.pad(PackedTokens(pack_passages(lengths), *[np.arange(token_count)] * 3))
        segment_ids = tokens.layout.segment_ids.numpy()
        token_segments = segment_ids.flat[tokens.layout.packed_indices.numpy()]
        assert len(token_segments) == len(tokens.input_ids)
        assert token_segments[:token_count].tolist() == np.repeat(np.arange(32), lengths).tolist()
        assert (token_segments[token_count:] == -1).all()
        assert (segment_ids >= 0).sum() == token_count
        assert all(len(set(np.nonzero(segment_ids == passage)[0])) == 1 for passage in np.flatnonzero(lengths))
        shapes.add(segment_ids.shape)
    assert len(shapes) <= 8


@requires_gpu
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_replayed_half_precision_equals_eager(tiny, idioms, monkeypatch, precision):
    settings = SETTINGS | {"precision": precision, "curriculum": "none", "learning_rate": 3e-3}
    replayed, eager = fit_padded_and_eager(lambda: cu.UsageClassifier(tiny, **settings), idioms[:2], monkeypatch)
    pd.testing.assert_frame_equal(replayed.steps, eager.steps, atol=0.03, rtol=0)


@requires_gpu
def test_each_replay_draws_a_new_dropout_mask(tiny, idioms, replays):
    settings = {"epochs": 8, "learning_rate": 1e-12, "dropout": 0.3, "curriculum": "none"}
    model = cu.UsageClassifier(tiny, **settings).fit(idioms[0].groupby("label").head(1), cuda_graphs=True)
    assert model.steps.classification_loss.round(5).nunique() == 8 < len(replays)


@requires_gpu
def test_replayed_run_resumes(tiny, idioms, tmp_path):
    def fit_model():
        model = cu.UsageClassifier(tiny, **SETTINGS)
        return cu.fit_cached(model, *idioms[:2], folder=tmp_path, checkpoint_seconds=0, cuda_graphs=True)

    with crash_after_steps(9):
        fit_model()
    with count_steps() as steps:
        resumed = fit_model()
    assert len(steps) == len(resumed.steps) - 9
    assert_same_model(resumed, cu.UsageClassifier(tiny, **SETTINGS).fit(*idioms[:2], cuda_graphs=False), atol=1e-3)


@requires_gpu
def test_checkpoint_from_a_cpu_resumes(tmp_path):
    shutil.copytree(SAVED_DIRECTORY / "checkpoint1", tmp_path / "run")
    with count_steps() as steps:
        resumed = fit_checkpointed_run(checkpoints=tmp_path / "run")
    assert 0 < len(steps) < len(resumed.steps)


@requires_gpu
def test_repeated_fits_do_not_leak_memory(tiny, idioms):
    allocated_bytes = []
    for _ in range(3):
        cu.UsageClassifier(tiny, **SETTINGS).fit(idioms[0], cuda_graphs=True)
        gc.collect()
        allocated_bytes.append(torch.cuda.memory_allocated())
    assert allocated_bytes == sorted(allocated_bytes, reverse=True)
