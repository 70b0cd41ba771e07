import numpy as np
import pandas as pd
import pytest

from clcl_utils.experiments.dev_errors import analyse_errors, apply_cross_validated_threshold, classify_sense_frequency
from clcl_utils.usage.metrics import add_predictions

LABEL_BY_CODE = {"f": "figurative", "l": "literal"}


def build_usages(codes, probabilities=None):
    """The codes "af bl" are a figurative row of expression a, and a literal row of expression b."""
    rows = [(code[0], LABEL_BY_CODE[code[1]]) for code in codes.split()]
    table = pd.DataFrame(rows, columns=["expression", "label"])
    table.index = table.index[::-1] + 10
    return table if probabilities is None else add_predictions(table, probabilities)


TRAIN = build_usages("af af al bl cf cl")


def test_sense_frequency_follows_the_training_majority():
    frequencies = classify_sense_frequency(TRAIN, build_usages("af al bf bl cf cl df"))
    expected = ["usual sense", "rarer sense", "rarer sense", "usual sense", "usual sense", "usual sense", "unseen"]
    assert frequencies.tolist() == expected


def test_threshold_is_not_tuned_on_the_scored_rows():
    # Each expression is separable, but only by a threshold that misclassifies half of the other one.
    tuned = apply_cross_validated_threshold(build_usages("al af bl bf", [0.1, 0.2, 0.8, 0.9]))
    assert tuned.sort_values("p_figurative").prediction.tolist() == ["literal", "literal", "figurative", "figurative"]


@pytest.mark.parametrize("seed", range(3))
def test_tuned_threshold_corrects_a_constant_offset(seed):
    labels = np.random.default_rng(seed).choice(list(LABEL_BY_CODE), 60)
    codes = " ".join("abcdef"[index % 6] + label for index, label in enumerate(labels))
    tuned = apply_cross_validated_threshold(build_usages(codes, np.where(labels == "f", 0.9, 0.7)))
    assert len(tuned) == 60
    assert tuned.prediction.tolist() == tuned.label.tolist()


def test_error_analysis_matches_manual_computation():
    codes = "af al bf bl df dl el gl"
    first = build_usages(codes, [0.9, 0.6, 0.4, 0.1, 0.9, 0.6, 0.6, 0.1])  # misclassifies al, bf, dl and el
    second = build_usages(codes, [0.9, 0.1, 0.9, 0.1, 0.9, 0.1, 0.6, 0.1])  # the mean misclassifies only el
    correct = build_usages("af bl", [0.9, 0.1])
    analysis = analyse_errors([(TRAIN, first, second), (TRAIN, correct, correct)])
    expected = {
        "errors, literal": 100 * 3 / 6,
        "errors, figurative": 100 * 1 / 4,
        "errors, usual sense": 0,
        "errors, rarer sense": 100,
        "errors, unseen": 50,
        "errors in three expressions": 75,
        "f1_fig": (100 * 4 / 8 + 100) / 2,
        "averaged": (100 * 6 / 7 + 100) / 2,
    }
    assert {name: analysis[name] for name in expected} == pytest.approx(expected)
    assert np.isnan(analyse_errors([(TRAIN, correct, correct)])["errors, unseen"])
