"""`fit_cached` and the keys of runs."""

import dataclasses
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import assert_same_model
from make_saved_models import SAVED_DIRECTORY
from training_hooks import count_steps

import clcl_utils as cu
from clcl_utils.experiments.cache import _get_keyed_settings, get_or_compute_metrics, get_run_directory
from clcl_utils.training.storage import read_description


def test_key_depends_on_data_settings_and_seed(tiny, idioms, tmp_path):
    def get_directory(*tables, **settings):
        model = cu.UsageClassifier(tiny, **settings)
        return get_run_directory(model, model.validate_fit_inputs(*tables), tmp_path)

    train, dev, _ = idioms
    directories = [
        get_directory(train),
        get_directory(train, seed=1),
        get_directory(train, pooling="cls"),
        get_directory(train, contrastive_weight=0.5),
        get_directory(train.assign(label=train.label.to_numpy()[::-1])),
        get_directory(train, dev),
        get_directory(train, None, dev),
    ]
    assert len(set(directories)) == len(directories)
    assert get_directory(train, contrastive_weight=1) == directories[0]


@pytest.mark.parametrize(("class_name", "directory"), [("UsageClassifier", "usage"), ("SenseEncoder", "senses")])
def test_settings_added_after_format_1_are_not_keyed_at_their_default(class_name, directory):
    directory = SAVED_DIRECTORY / "format1" / directory
    model = getattr(cu, class_name).from_pretrained(directory)
    assert _get_keyed_settings(model.settings) == read_description(directory)["settings"]


def test_hit_and_miss_both_train_the_argument(tiny, idioms, senses, tmp_path):
    train = idioms[0].copy()
    train.attrs = {}  # A saved model omits the idioms of a user's table, but a cache hit must have them.
    models = [cu.UsageClassifier(tiny, epochs=1) for _ in range(2)]
    encoders = [cu.SenseEncoder(tiny, epochs=1) for _ in range(2)]
    for model, encoder, expects_training in zip(models, encoders, [True, False], strict=True):
        with count_steps() as steps:
            assert cu.fit_cached(model, train, folder=tmp_path) is model
            assert cu.fit_cached(encoder, senses[0], dev=senses[1], folder=tmp_path) is encoder
        assert bool(steps) == expects_training
    assert_same_model(*models)
    assert len(models[1].vocabulary.idioms) == 10
    assert dataclasses.asdict(models[0].vocabulary) == dataclasses.asdict(models[1].vocabulary)
    assert repr(models[0]) == repr(models[1])
    assert encoders[0].threshold == encoders[1].threshold is not None
    np.testing.assert_array_equal(encoders[0].encode(senses[2]), encoders[1].encode(senses[2]))


@pytest.mark.parametrize("filename", ["clcl.json", "config.json", "model.safetensors", "head.safetensors"])
def test_corrupt_model_is_named_and_trained_again(tiny, idioms, tmp_path, filename):
    expected = cu.fit_cached(cu.UsageClassifier(tiny, epochs=1), idioms[0], folder=tmp_path)
    (path,) = tmp_path.glob(f"Usage*/{filename}")
    path.write_bytes(path.read_bytes()[:50])
    with pytest.warns(UserWarning, match=f"{path.parent.name} is corrupt"):
        model = cu.fit_cached(cu.UsageClassifier(tiny, epochs=1), idioms[0], folder=tmp_path)
    assert_same_model(model, expected)
    assert_same_model(cu.UsageClassifier.from_pretrained(path.parent), expected)


def test_metrics_are_cached_without_the_model_and_recomputed_if_corrupt(tiny, idioms, tmp_path):
    def get_metrics():
        model = cu.UsageClassifier(tiny, epochs=1)
        with count_steps() as steps:
            metrics = get_or_compute_metrics(model, idioms[:2], "steps", lambda model: len(model.steps), tmp_path)
        return metrics, len(steps)

    step_count, _ = get_metrics()
    assert get_metrics() == (step_count, 0)
    (path,) = tmp_path.glob("Usage*")
    path.write_text("[1,")
    with pytest.warns(UserWarning, match=f"{path.name} is corrupt"):
        assert get_metrics() == (step_count, step_count)


def test_tilde_and_braces_work_in_paths(tiny, idioms, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(tiny, tmp_path / "my {encoder}")
    model = cu.fit_cached(cu.UsageClassifier("~/my {encoder}", epochs=1), idioms[0], folder="~/{cache}")
    model.save_pretrained("~/{model}")
    assert len(list((tmp_path / "{cache}").glob("Usage*"))) == 1
    loaded = cu.UsageClassifier.from_pretrained("~/{model}")
    pd.testing.assert_frame_equal(loaded.predict(idioms[1]), model.predict(idioms[1]))


def test_interrupt_while_scoring_does_not_lose_the_training(tiny, idioms, tmp_path):
    def interrupt_scoring(_):
        raise KeyboardInterrupt

    def get_dev_score(model):
        return cu.score_usages(model.predict(idioms[1])).f1_fig

    with pytest.raises(KeyboardInterrupt):
        get_or_compute_metrics(cu.UsageClassifier(tiny), idioms[:2], "f1", interrupt_scoring, tmp_path)
    with count_steps() as steps:
        get_or_compute_metrics(resumed := cu.UsageClassifier(tiny), idioms[:2], "f1", get_dev_score, tmp_path)
    assert not steps
    assert_same_model(resumed, cu.UsageClassifier(tiny).fit(*idioms[:2]))
    assert not list(tmp_path.glob("*.unfinished"))
