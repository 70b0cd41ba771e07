"""`SenseEncoder` against sentence-transformers, in both directions."""

import json

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, LayerNorm, Normalize, Pooling, Transformer
from torch import nn

import clcl_utils as cu

TEXTS = ["ins Gras beißen", "Kick The Bucket", "to let the cat out of the bag, and then some more words after that"]
PROMPT = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}


def save_checkpoint(tiny, directory, modules, transformer_config=None, **options):
    SentenceTransformer(modules=[Transformer(tiny), *modules], **options).save(str(directory), create_model_card=False)
    path = directory / "sentence_bert_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | (transformer_config or {})))


def assert_same_vectors(encoder, directory, **options):
    expected = SentenceTransformer(str(directory)).encode(TEXTS, **options)
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("build_modules", "options"),
    [
        (lambda: [Pooling(32, "cls"), Dense(32, 8), Normalize()], {}),
        (lambda: [Pooling(32, "max"), Normalize(), Dense(32, 8, activation_function=nn.GELU()), Dense(8, 6)], {}),
        (lambda: [Pooling(32, "mean"), Normalize()], {"truncate_dim": 5, **PROMPT}),
        (lambda: [Pooling(32, "mean")], {"transformer_config": {"do_lower_case": True, "max_seq_length": 9}}),
    ],
    ids=["dense", "normalize before dense", "prompt and truncate_dim", "lowercase and max_seq_length"],
)
def test_checkpoint_gives_the_librarys_vectors_before_and_after_training(
    tiny, senses, tmp_path, build_modules, options
):
    save_checkpoint(tiny, tmp_path / "peer", build_modules(), **options)
    encoder = cu.SenseEncoder(tmp_path / "peer", steps=2, precision="fp32")
    assert_same_vectors(encoder, tmp_path / "peer", normalize_embeddings=True)
    encoder.fit(senses[0]).save_pretrained(tmp_path / "ours")
    assert_same_vectors(encoder, tmp_path / "ours")
    np.testing.assert_array_equal(
        cu.SenseEncoder.from_pretrained(tmp_path / "ours").encode(TEXTS), encoder.encode(TEXTS)
    )


@pytest.mark.parametrize("settings", [{}, {"pooling": "min", "activation": "elu"}, {"pooling": "cls"}], ids=str)
def test_library_loads_the_papers_head(tiny, senses, tmp_path, settings):
    encoder = cu.SenseEncoder(tiny, "paper", steps=5, learning_rate=0.01, precision="fp32", **settings)
    encoder.fit(senses[0]).save_pretrained(tmp_path)
    assert_same_vectors(encoder, tmp_path)


@pytest.mark.parametrize(
    ("build_modules", "options"),
    [
        (lambda: [Pooling(32, "lasttoken")], {}),
        (lambda: [Pooling(32, ("mean", "max"))], {}),
        (lambda: [Pooling(32, "mean", include_prompt=False)], PROMPT),
        (lambda: [Pooling(32, "mean"), Dense(32, 32, use_residual=True)], {}),
        (lambda: [Pooling(32, "mean"), LayerNorm(32)], {}),
    ],
)
def test_unsupported_module_is_refused_unless_pooling_is_set(tiny, tmp_path, build_modules, options):
    save_checkpoint(tiny, tmp_path, build_modules(), **options)
    with pytest.raises(ValueError, match="module that is not supported"):
        cu.SenseEncoder(tmp_path).encode(TEXTS)
    assert cu.SenseEncoder(tmp_path, pooling="mean").encode(TEXTS).shape == (3, 32)
