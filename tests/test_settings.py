"""Every setting and option is applied or refused."""

import numpy as np
import pytest
import torch

import clcl_utils as cu


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"recipe": "fastest"}, "Did you mean 'fast'"),
        ({"epoch": 2}, "Did you mean 'epochs'"),
        ({"curriculum": "easy"}, "`curriculum` must be 'none', .* not 'easy'"),
        ({"contrastive": "false"}, "`contrastive` must be a valid boolean"),
        ({"epochs": 0}, "`epochs` must be greater than 0, not 0"),
        ({"epochs": True}, "`epochs` must be a valid integer"),
        ({"batch_size": 2.5}, "`batch_size` must be a valid integer"),
        ({"dropout": 1}, "`dropout` must be less than 1"),
        ({"learning_rate": float("nan")}, "`learning_rate` must be"),
        ({"seed": -1}, "`seed` must be greater than or equal to 0"),
        ({"head": "deep"}, "`head` must be 'linear' or 'melbert', or callable"),
        ({"languages": ["englsh"]}, "englsh"),
        ({"train_embeddings": True, "frozen_layers": 2}, "`train_embeddings` has no effect with `frozen_layers=2`"),
        ({"recipe": "paper", "train_embeddings": True, "frozen_layers": 2}, "`train_embeddings` has no effect"),
        ({"contrastive": False, "temperature": 0.5}, "`temperature` has no effect"),
        ({"contrastive": False, "contrastive_weight": 0.5}, "`contrastive_weight` has no effect"),
        ({"contrastive_loss": print, "temperature": 0.5}, "`temperature` has no effect"),
        ({"curriculum": "none", "jitter": 0.1}, "`jitter` has no effect"),
    ],
)
def test_invalid_classifier_settings(settings, cause):
    with pytest.raises(ValueError, match=cause):
        cu.UsageClassifier(**settings)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"loss": "triplet", "temperature": 0.1}, "`temperature` has no effect with `loss='triplet'`"),
        ({"recipe": "paper", "temperature": 0.1}, "`temperature` has no effect"),
        ({"recipe": "paper", "debias": True}, "`debias` has no effect"),
        ({"epochs": 2, "steps": 10}, "`epochs` has no effect with `steps=10`"),
        ({"activation": "elu"}, "`activation` has no effect with `size=None`"),
        ({"batch_size": 1}, "2 or more"),
    ],
)
def test_invalid_sense_settings(settings, cause):
    with pytest.raises(ValueError, match=cause):
        cu.SenseEncoder(**settings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"processes": 0}, "greater than 0"), ({"process": 2}, "Did you mean"), ({"cuda_graphs": "on"}, "valid boolean")],
)
def test_invalid_fit_options(idioms, options, cause):
    with pytest.raises(ValueError, match=cause):
        cu.UsageClassifier("no such encoder").fit(idioms[0], **options)


def test_numpy_scalars_equal_python_values():
    from_numpy = cu.UsageClassifier(seed=np.int64(1), epochs=np.int64(2), clip=np.float32(2), decay=np.False_)
    assert repr(from_numpy) == repr(cu.UsageClassifier(seed=1, epochs=2, clip=2, decay=False))


@pytest.mark.parametrize("train_embeddings", [False, True])
def test_train_embeddings_applies_with_the_default_frozen_layers(tiny, idioms, train_embeddings):
    model = cu.UsageClassifier(tiny, epochs=1, train_embeddings=train_embeddings)
    before = model.network.encoder.model.get_input_embeddings().weight.clone()
    after = model.fit(idioms[0]).network.encoder.model.get_input_embeddings().weight
    assert torch.equal(before, after) != train_embeddings


def test_revision_is_refused_for_a_directory(tiny, classifier, tmp_path):
    with pytest.raises(ValueError, match="has no revisions"):
        cu.UsageClassifier(tiny, revision="v1").encode("It [sank].")
    classifier.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="has no revisions"):
        cu.UsageClassifier.from_pretrained(tmp_path, revision="v1")
