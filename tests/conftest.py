import os
import re
import signal

import numpy as np
import pandas as pd
import pytest
import torch

import clcl_utils as cu
from clcl_utils.notebook.tiny import build_tiny_encoder

os.environ["MPLBACKEND"] = "Agg"
os.environ.pop("CLCL_CACHE", None)
# The tiny encoder gains nothing from threads, and the threads of concurrent test processes slow each other down.
torch.set_num_threads(int(os.environ.setdefault("OMP_NUM_THREADS", "1")))
os.environ.setdefault("ACCELERATE_USE_CPU", "true")  # A seed repeats exactly only on a CPU.


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return build_tiny_encoder(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def idioms():
    """Ten idioms in three splits."""
    usages = cu.load_usages("starter_idioms")
    return cu.parts(usages[usages.expression.isin(usages.expression.unique()[:10])])


@pytest.fixture(scope="session")
def classifier(tiny, idioms):
    return cu.UsageClassifier(tiny, epochs=2, head="melbert", precision="fp32").fit(*idioms[:2])


@pytest.fixture(scope="session")
def senses():
    return cu.parts(cu.load_senses("starter"))


@pytest.fixture(scope="session")
def sense_encoder(tiny, senses):
    return cu.SenseEncoder(tiny, epochs=2, precision="fp32").fit(*senses[:2])


@pytest.fixture
def write_data_file(tmp_path, monkeypatch):
    """Writes files into an empty data directory."""
    monkeypatch.setenv("CLCL_DATA", str(tmp_path))

    def write(name, content, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))

    return write


def get_target_texts(usages):
    return [[text[start:end] for start, end in spans] for text, spans in zip(usages.text, usages.spans, strict=True)]


def add_first_word_targets(usages):
    """The same texts and labels, with the first word as the target."""
    words = [re.search(r"[\w']+", text) for text in usages.text]
    return usages.assign(spans=[[word.span()] for word in words], expression=[word[0] for word in words])


def build_module(model, *tables):
    return model._build_module(model.network, model.validate_fit_inputs(*tables), np.random.default_rng(0))


def assert_same_model(actual, expected, atol=0.0):
    torch.testing.assert_close(actual.network.state_dict(), expected.network.state_dict(), atol=atol, rtol=0)
    for name in ("history", "steps", "difficulty"):
        tables = [getattr(model, name).drop(columns="seconds", errors="ignore") for model in (actual, expected)]
        pd.testing.assert_frame_equal(*tables, check_exact=False, atol=atol / 10, rtol=0, check_column_type=False)


def pytest_configure(config):
    # The tiny encoder has random weights, so most of its short runs predict one class.
    config.addinivalue_line("filterwarnings", "ignore:The trained model predicts")


@pytest.fixture(autouse=True, scope="session")
def enable_interrupts():
    """A shell's background job starts with Ctrl-C ignored, and some tests send it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
