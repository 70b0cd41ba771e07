"""A user's loss, difficulty measure and head."""

import functools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import assert_same_model
from torch import nn
from torch.nn import functional as F

import clcl_utils as cu
from clcl_utils.experiments.hashing import hash_callable
from clcl_utils.senses.losses import compute_infonce_loss

NOTEBOOK_CELL = """
import torch
from torch.nn import functional as F
MARGIN = 0.3
def get_margin():
    return MARGIN
def compute_loss(anchor, positive, negative, scale=2):
    return scale * F.relu(get_margin() - F.cosine_similarity(anchor, positive) + F.cosine_similarity(anchor, negative))
class Head(torch.nn.Linear):
    def __init__(self, size):
        super().__init__(size, 2)
"""


def run_cell(source=NOTEBOOK_CELL, filename="cell"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, filename, "exec"), namespace)
    return namespace


def compute_equation_3(anchor, positive, negative):
    f_positive = F.cosine_similarity(anchor, positive).exp()
    return f_positive / (f_positive + F.cosine_similarity(anchor, negative).exp())


def test_callables_that_restate_the_paper_train_its_model(tiny, idioms):
    settings = {"epochs": 2, "precision": "fp32"}
    custom = cu.UsageClassifier(
        tiny,
        "paper",
        contrastive_loss=lambda *triplet: -4 * compute_equation_3(*triplet).log(),
        contrastive_weight=0.25,
        difficulty=compute_equation_3,
        head=lambda hidden_size: nn.Linear(hidden_size, 2),
        **settings,
    )
    expected = cu.UsageClassifier(tiny, "paper", **settings).fit(*idioms[:2])
    assert_same_model(custom.fit(*idioms[:2]), expected, atol=1e-3)


def test_difficulty_callable_orders_the_rows(tiny, idioms):
    def get_first_epoch(**settings):
        model = cu.UsageClassifier(tiny, "paper", epochs=1, **settings).fit(idioms[0])
        return model.difficulty.query("epoch == 1").step.tolist()

    inverted = get_first_epoch(difficulty=lambda *triplet: -compute_equation_3(*triplet))
    assert inverted == get_first_epoch(curriculum="reversed")


def test_sense_loss_that_restates_infonce_trains_the_default_model(tiny, senses, sense_encoder):
    loss = functools.partial(compute_infonce_loss, temperature=0.05, margin=0.1)
    assert_same_model(cu.SenseEncoder(tiny, epochs=2, precision="fp32", loss=loss).fit(*senses[:2]), sense_encoder)


class ScaledLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, anchor, positive, negative):
        return self.scale.square() * torch.ones(len(anchor))


def test_parameters_of_a_loss_module_are_trained_on_a_copy(tiny, idioms):
    loss = ScaledLoss()
    model = cu.UsageClassifier(tiny, "paper", contrastive_loss=loss, learning_rate=0.03).fit(idioms[0])
    assert model.history.contrastive_loss.iloc[-1] < model.history.contrastive_loss.iloc[0] / 2
    assert loss.scale.item() == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"contrastive_loss": lambda anchor, *_: anchor.mean()}, r"`contrastive_loss` must return .* the shape \[\]"),
        ({"difficulty": lambda *_: 0.5}, "`difficulty` must return .* float"),
        ({"head": lambda size: nn.Linear(size, 3)}, r"`head` must return a tensor of shape \[16, 2\]"),
        ({"head": lambda size: None}, "`head` must return a torch.nn.Module"),
    ],
)
def test_callable_with_a_wrong_result_is_named(tiny, idioms, settings, cause):
    with pytest.raises(ValueError, match=cause):
        cu.UsageClassifier(tiny, **settings).fit(idioms[0])


def test_saved_model_stores_no_code_and_asks_for_the_head(tiny, idioms, tmp_path):
    cell = run_cell()
    model = cu.UsageClassifier(tiny, epochs=1, head=cell["Head"], contrastive_loss=cell["compute_loss"]).fit(idioms[0])
    model.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r"from_pretrained\(name, head=Head\)"):
        cu.UsageClassifier.from_pretrained(tmp_path)
    with pytest.raises(ValueError, match="not trained with a callable"):
        cu.UsageClassifier.from_pretrained(tmp_path, difficulty=print)
    loaded = cu.UsageClassifier.from_pretrained(tmp_path, head=cell["Head"])
    pd.testing.assert_frame_equal(loaded.predict(idioms[1]), model.predict(idioms[1]))


@pytest.mark.parametrize("name", ["compute_loss", "Head"])
def test_hash_ignores_the_cell_and_the_process(name):
    expected = hash_callable(run_cell()[name])
    assert hash_callable(run_cell("\n\n# a comment\n" + NOTEBOOK_CELL, "another cell")[name]) == expected
    script = f"{NOTEBOOK_CELL}\nfrom clcl_utils.experiments.hashing import hash_callable\nprint(hash_callable({name}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == expected


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("compute_loss", "MARGIN = 0.3", "MARGIN = 0.4"),
        ("compute_loss", "return MARGIN", "return -MARGIN"),
        ("compute_loss", "scale=2", "scale=3"),
        ("compute_loss", "F.relu", "F.softplus"),
        ("compute_loss", "class Head", "compute_loss.scale = 3\nclass Head"),
        ("Head", "(size, 2)", "(size, 2, False)"),
    ],
)
def test_hash_changes_with_the_code_and_its_globals(name, old, new):
    assert hash_callable(run_cell(NOTEBOOK_CELL.replace(old, new))[name]) != hash_callable(run_cell()[name])


@pytest.mark.parametrize(
    "build_callable",
    [
        lambda value: lambda: value,
        lambda value: functools.partial(compute_infonce_loss, margin=value),
        lambda value: nn.TripletMarginLoss(margin=value, reduction="none"),
        lambda value: torch.no_grad()(lambda: value),
        lambda value: functools.partial(torch.add, other=torch.full((3,), value, dtype=torch.bfloat16)),
        lambda value: np.full(3, value).__add__,
    ],
)
def test_hash_follows_the_captured_values(build_callable):
    assert hash_callable(build_callable(1.0)) == hash_callable(build_callable(1.0))
    assert hash_callable(build_callable(1.0)) != hash_callable(build_callable(2.0))


def test_notebook_callables_work_in_grid_workers_and_key_the_cache(tiny, idioms, tmp_path):
    def run_arms(cell, **options):
        arms = {"baseline": {"epochs": 1}, "hinge": {"epochs": 1, "contrastive_loss": cell["compute_loss"]}}
        arms["head"] = {"epochs": 1, "head": cell["Head"]}
        runs = cu.run_grid({"mine": pd.concat(idioms)}, arms, encoder=tiny, folder=tmp_path, **options)
        return runs, len(list(tmp_path.glob("*.json")))

    runs, run_count = run_arms(run_cell(), processes=2)
    assert run_count == 3
    assert "contrastive_loss=compute_loss" in runs.query("arm == 'hinge'").settings.iloc[0]
    assert run_arms(run_cell())[1] == 3
    assert run_arms(run_cell(NOTEBOOK_CELL.replace("0.3", "0.4")))[1] == 4


def test_notebook_callables_work_in_data_parallel_training(tiny, idioms):
    cell = run_cell()

    def build_model():
        return cu.UsageClassifier(
            tiny, epochs=1, precision="fp32", head=cell["Head"], contrastive_loss=cell["compute_loss"]
        )

    assert_same_model(build_model().fit(idioms[0], processes=2), build_model().fit(idioms[0]), atol=1e-3)


@pytest.mark.parametrize(
    "cell",
    [
        "import my_package.losses\ndef compute_loss(x): return my_package.losses.scale(x)",
        "def compute_loss(x):\n from my_package.losses import scale\n return scale(x)",
        "def compute_loss(x):\n from my_package import losses\n return losses.scale(x)",
        "from my_package.losses import scale as compute_loss",
    ],
)
def test_hash_changes_with_a_function_in_the_users_module(tmp_path, monkeypatch, cell):
    (tmp_path / "my_package").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def get_hash(factor):
        (tmp_path / "my_package" / "losses.py").write_text(f"def scale(x): return {factor} * x")
        try:
            return hash_callable(run_cell(cell)["compute_loss"])
        finally:
            sys.modules.pop("my_package", None)
            sys.modules.pop("my_package.losses", None)

    assert get_hash(1) == get_hash(1) != get_hash(100)
