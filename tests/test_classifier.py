"""Training and prediction of `UsageClassifier`."""

import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from conftest import add_first_word_targets, assert_same_model, build_module
from torch.nn import functional as F

import clcl_utils as cu
from clcl_utils.encoding.encoder import PooledEncoder
from clcl_utils.usage.classifier import SingleClassWarning
from clcl_utils.usage.module import UsageModule


def make_cue_table():
    """The first word determines the label."""
    rows = [
        (f"{cue} {filler} they [{verb}]", label)
        for cue, label in [("water", "literal"), ("money", "figurative")]
        for verb in ["sank", "rose", "fell", "ran"]
        for filler in ["and", "so", "but", "then", "when", "if", "as", "or"]
    ]
    return pd.DataFrame(rows, columns=["text", "label"])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_learns_a_cue_in_the_context(tiny, recipe):
    table = make_cue_table()
    is_held_out = table.text.str.contains(" or ")
    model = cu.UsageClassifier(tiny, recipe, epochs=25, learning_rate=3e-3, precision="fp32").fit(table[~is_held_out])
    assert cu.score_usages(model.predict(table[is_held_out])).accuracy == 100


def test_model_that_predicts_one_class_warns(tiny):
    table = make_cue_table().assign(text="they [sank]").head(36)  # 32 literal and 4 figurative rows with one text
    with pytest.warns(SingleClassWarning, match="predicts 'literal' for all 36 rows"):
        cu.UsageClassifier(tiny, learning_rate=3e-3).fit(table)


def test_paper_step_is_equation_2(tiny, idioms):
    train = idioms[0].head(40)
    model = cu.UsageClassifier(tiny, "paper", dropout=0.0, precision="fp32")
    module = build_module(model, train)
    x = torch.tensor(model.encode(train))
    f_positive = F.cosine_similarity(x, x[module.sampler.positives]).exp()
    f_negative = F.cosine_similarity(x, x[module.sampler.negatives]).exp()
    d = f_positive / (f_positive + f_negative)
    labels = torch.tensor((train.label == "figurative").to_numpy()).long()

    rows = np.arange(16)
    losses = module(module.collate_batch(rows)).losses
    assert module.curriculum.difficulty_scores[rows] == pytest.approx(d[rows].numpy(), abs=1e-5)
    assert losses["contrastive_loss"].item() == pytest.approx(-d[rows].log().mean().item(), abs=1e-5)
    expected = F.cross_entropy(model.network.head(x[rows]), labels[rows])
    assert losses["classification_loss"].item() == pytest.approx(expected.item(), abs=1e-5)


def test_collating_changes_no_state(tiny, idioms):
    module = build_module(cu.UsageClassifier(tiny), idioms[0])
    expected = copy.deepcopy(module.training_state_dict())
    module.collate_batch(np.arange(16))
    np.testing.assert_equal(module.training_state_dict()["bank.filled"], expected["bank.filled"])
    assert not len(module.collate_batch(np.arange(16)).triplets.anchors)


@pytest.mark.parametrize("curriculum", ["epoch", "static", "reversed"])
def test_paper_recipe_sorts_each_epoch(tiny, idioms, curriculum):
    model = cu.UsageClassifier(tiny, "paper", curriculum=curriculum, learning_rate=1e-3).fit(idioms[0])
    by_epoch = model.difficulty.pivot(index="row", columns="epoch")
    for epoch in (1, 2, 3):
        scores = by_epoch.d[0 if curriculum == "static" else epoch - 1] * (-1 if curriculum == "reversed" else 1)
        batches = scores.groupby(by_epoch.step[epoch])
        assert (batches.min().to_numpy()[:-1] >= batches.max().to_numpy()[1:]).all()


def test_fast_recipe_starts_with_easy_rows(classifier):
    by_epoch = classifier.difficulty.pivot(index="row", columns="epoch")
    assert by_epoch.d[0].corr(by_epoch.step[1], method="spearman") < -0.4


def test_fast_recipe_encodes_each_sentence_once_per_epoch(tiny, idioms, monkeypatch):
    train = pd.concat([idioms[0].head(40), add_first_word_targets(idioms[0].head(40))])
    encoded_passages = []
    collate_passages = PooledEncoder._collate_passages

    def record_passages(self, dataset, passages, *arguments):
        encoded_passages.extend(passages if self.training else [])
        return collate_passages(self, dataset, passages, *arguments)

    monkeypatch.setattr(PooledEncoder, "_collate_passages", record_passages)
    cu.UsageClassifier(tiny, epochs=2, curriculum="step").fit(train)
    assert np.bincount(encoded_passages).tolist() == [2] * 40


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_each_setting_changes_the_model_and_a_seed_repeats(tiny, idioms, recipe):
    def get_probabilities(**settings):
        model = cu.UsageClassifier(tiny, recipe, **{"epochs": 2, "learning_rate": 3e-3, **settings})
        return tuple(model.fit(idioms[0]).predict(idioms[1]).p_figurative)

    changes = [{"curriculum": mode} for mode in ("none", "static", "epoch", "step", "reversed")]
    changes += [{"contrastive": False}, {"contrastive_weight": 0.1}, {"pooling": "cls"}, {"head": "melbert"}]
    changes += [{"seed": 1}]
    assert len({get_probabilities(**{"head": "linear", **change}) for change in changes}) == len(changes)
    assert get_probabilities() == get_probabilities()


def test_extra_rows_are_trained_on(tiny, idioms):
    train = idioms[0]
    with_extra = cu.UsageClassifier(tiny, epochs=1).fit(train[:50], extra=train[50:])
    assert_same_model(with_extra, cu.UsageClassifier(tiny, epochs=1).fit(train))


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_anchors_without_a_triplet_get_the_classification_loss(tiny, recipe):
    words = ["sank", "rose", "fell", "ran", "flew", "swam", "grew", "shone"]
    train = pd.DataFrame({"text": [f"They [{word}]." for word in words], "label": ["literal", "figurative"] * 4})
    model = cu.UsageClassifier(tiny, recipe, epochs=1).fit(train)
    assert model.details["no_negative"] == model.details["no_positive"] == 8
    assert model.history.contrastive_loss.item() == 0 < model.history.classification_loss.item()


def test_best_dev_epoch_is_kept(tiny, idioms, monkeypatch):
    dev_scores = iter([1, 3, 2])
    snapshots = []

    def evaluate_epoch(module, _):
        snapshots.append(copy.deepcopy(module.network.state_dict()))
        return {"dev_score": next(dev_scores)}

    monkeypatch.setattr(UsageModule, "on_epoch_end", evaluate_epoch)
    model = cu.UsageClassifier(tiny, epochs=3).fit(*idioms[:2])
    assert model.history.kept.tolist() == [False, True, False]
    torch.testing.assert_close(model.network.state_dict(), snapshots[1], rtol=0, atol=0)


def test_loss_scaling_trains_like_float32(tiny, idioms):
    def get_steps(precision):
        return cu.UsageClassifier(tiny, epochs=1, curriculum="none", precision=precision).fit(idioms[0]).steps

    np.testing.assert_allclose(get_steps("fp16"), get_steps("fp32"), atol=0.02)


def test_process_wide_mixed_precision_has_no_effect(tiny, idioms):
    def get_steps():
        return cu.UsageClassifier(tiny, epochs=1, precision="fp32").fit(idioms[0]).steps

    expected = get_steps()
    AcceleratorState._reset_state()
    Accelerator(mixed_precision="bf16")
    try:
        pd.testing.assert_frame_equal(get_steps(), expected, check_exact=True)
    finally:
        AcceleratorState._reset_state()


def test_predict_keeps_rows_and_is_independent_of_other_rows(classifier, idioms):
    context = "Some words go by. " * 400
    long_rows = pd.DataFrame({"text": [context + "It broke." + context] * 2, "spans": [[(7203, 7208)], [(7196, 7198)]]})
    table = pd.concat([idioms[2].sample(9, random_state=0), long_rows]).assign(note="user's")
    predicted = classifier.predict(table)
    assert predicted.index.equals(table.index)
    assert predicted.text.tolist() == table.text.tolist()
    assert set(predicted.note) == {"user's"}
    expected = [classifier.predict(table.iloc[[row]]).p_figurative.item() for row in range(len(table))]
    assert predicted.p_figurative.tolist() == pytest.approx(expected, abs=1e-5)


def test_predict_keeps_an_existing_prediction_column(classifier):
    predicted = classifier.predict(pd.DataFrame({"text": ["It [sank]."], "prediction": ["user's"]}))
    assert predicted.prediction.item() in ("literal", "figurative")
    assert "user's" in predicted.iloc[0].tolist()


def test_target_beyond_the_window_is_read_in_its_own_context(classifier):
    prefix = "Some words go by. " * 400
    sentence = "and so " * 30 + "he [broke the ice]"
    first, second, other = classifier.encode([prefix + sentence, "Well. " * 50 + sentence, prefix + "[sank]"])
    np.testing.assert_allclose(first, second, atol=1e-5)
    assert not np.allclose(first, other, atol=1e-2)
    assert 0 < classifier.predict(f"[broke] {prefix} [ice]").p_figurative.item() < 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.head(0), "empty"),
        (lambda table: table[table.label == "literal"], "training rows have one class only"),
        (lambda table: table.assign(spans=[[(0, 999)]] * len(table)), "outside"),
        (lambda table: table.assign(split="test"), "test rows"),
        (lambda table: table.drop(columns="label"), "`label` column"),
        (lambda table: table.assign(label=None), "`label` is blank"),
    ],
)
def test_invalid_training_table_is_refused_before_loading_the_encoder(idioms, change, cause):
    with pytest.raises(ValueError, match=cause):
        cu.UsageClassifier("no such encoder").fit(change(idioms[0]))


@pytest.mark.parametrize(
    ("make_dev", "cause"),
    [
        (lambda train, dev: dev[dev.label == "literal"], "dev rows have one class only"),
        (lambda train, dev: train, "also a training row"),
        (lambda train, dev: train.assign(text=train.text + " !").reset_index(), "also a training row"),
        (lambda train, dev: pd.concat([dev, train.head(1)]), "also a training row"),
        (lambda train, dev: pd.concat([dev, train.tail(9)], ignore_index=True), "also a training row"),
    ],
)
def test_invalid_dev_table_is_refused_before_loading_the_encoder(idioms, make_dev, cause):
    with pytest.raises(ValueError, match=cause):
        cu.UsageClassifier("no such encoder").fit(idioms[0], make_dev(*idioms[:2]))


def test_untrained_model_refuses_to_predict():
    with pytest.raises(RuntimeError, match="Call `fit`"):
        cu.UsageClassifier().predict(["a [word]"])


def test_infinite_loss_stops_training_with_advice(tiny, idioms):
    with pytest.raises(FloatingPointError, match="Lower `learning_rate`"):
        cu.UsageClassifier(tiny, learning_rate=1e30).fit(idioms[0])


def test_import_loads_no_large_library():
    code = "import sys, clcl_utils; print({'torch', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_uncached_frozen_layers_train_the_same_model(tiny, idioms, monkeypatch):
    def get_probabilities():
        model = cu.UsageClassifier(tiny, epochs=2, frozen_layers=1, curriculum="none", precision="fp32")
        return model.fit(idioms[0].head(64)).predict(idioms[1]).p_figurative.tolist()

    expected = get_probabilities()
    monkeypatch.setattr("clcl_utils.encoding.encoder.MAX_FROZEN_CACHE_BYTES", 0)
    assert get_probabilities() == pytest.approx(expected, abs=1e-4)
