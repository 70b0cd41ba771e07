"""CLCL's equations, triplets and metrics against values computed independently."""

import math

import numpy as np
import pandas as pd
import pytest
import torch

import clcl_utils as cu
from clcl_utils.training.trainer import get_learning_rate_factor
from clcl_utils.usage.losses import compute_contrastive_loss, compute_difficulty
from clcl_utils.usage.memory_bank import MemoryBankSampler
from clcl_utils.usage.samplers import sample_triplets
from clcl_utils.usage.settings import RECIPES

# Cosines with the positive are 1 and 0.6, and with the negative 0 and 0.8.
TRIPLETS = torch.tensor([[[2.0, 0], [1, 0]], [[5, 0], [3, 4]], [[0, 1], [4, 3]]])


def test_difficulty():
    expected = [math.e / (math.e + 1), math.exp(0.6) / (math.exp(0.6) + math.exp(0.8))]
    assert compute_difficulty(*TRIPLETS).tolist() == pytest.approx(expected)


def test_contrastive_loss():
    assert compute_contrastive_loss(*TRIPLETS).tolist() == pytest.approx([0.313262, 0.798139], abs=1e-5)
    assert compute_contrastive_loss(*TRIPLETS, temperature=0.2).tolist() == pytest.approx(
        [0.006715, 1.313262], abs=1e-5
    )


@pytest.mark.parametrize("seed", range(20))
def test_triplets_follow_the_definition(seed):
    rng = np.random.default_rng(seed)
    senses = rng.integers(0, 12, rng.integers(1, 25))
    for row, (positive, negative) in enumerate(zip(*sample_triplets(senses, rng), strict=True)):
        positives = [other for other, sense in enumerate(senses) if sense == senses[row] and other != row]
        negatives = np.flatnonzero((senses != senses[row]) & (senses // 2 == senses[row] // 2)).tolist()
        assert positive in (positives or [-1])
        assert negative in (negatives or [-1])


def test_memory_bank_is_a_moving_average_of_unit_vectors():
    bank = MemoryBankSampler(np.array([0, 1]), np.random.default_rng(0), 2, torch.device("cpu"))
    bank.on_forward(torch.tensor([1]), torch.tensor([[9.0, 0]]), torch.tensor([True]))
    bank.on_forward(
        torch.tensor([1, 1, 1]), torch.tensor([[0, 2.0], [0, 5], [7, 0]]), torch.tensor([True, True, False])
    )
    assert bank.centroids.ravel().tolist() == pytest.approx([0, 0, 0.7 * 0.3, 0.3])


def test_scores_are_for_the_figurative_class():
    words = {"f": "figurative", "l": "literal"}
    table = pd.DataFrame({"label": list("ffffl"), "prediction": list("fflll")}).replace(words)
    expected = {"accuracy": 60, "precision": 100, "recall": 50, "f1_fig": 200 / 3, "macro_f1": (200 / 3 + 50) / 2}
    assert cu.score_usages(table).to_dict() == pytest.approx(expected)


def test_learning_rate_schedule():
    settings = RECIPES["fast"].with_overrides(warmup=0.3)
    assert [get_learning_rate_factor(step, 6, settings) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
    assert {get_learning_rate_factor(step, 6, RECIPES["paper"]) for step in range(6)} == {1}
