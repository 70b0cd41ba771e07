import tracemalloc
import unicodedata

import numpy as np
import pandas as pd
import pytest
from conftest import build_module
from torch import nn

import clcl_utils as cu
from clcl_utils.senses.retrieval import compute_mean_reciprocal_rank


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "graded"},
        {"hard_negatives": True, "curriculum": "epoch"},
        {"recipe": "paper", "dropout": 0.0, "pooling": "max", "activation": "elu"},
    ],
)
def test_learns_its_training_translations(tiny, senses, settings):
    train = senses[0].head(60)
    encoder = cu.SenseEncoder(tiny, steps=100, learning_rate=5e-3, frozen_layers=0, precision="fp32", **settings)
    before = compute_mean_reciprocal_rank(train, encoder.encode(train))
    assert compute_mean_reciprocal_rank(train, encoder.fit(train).encode(train)) > before + 0.35
    assert len(encoder.steps) == 100


def test_paper_recipe(tiny):
    assert cu.SenseEncoder(recipe="paper").encoder_name == "FacebookAI/xlm-roberta-base"
    encoder = cu.SenseEncoder(tiny, "paper")
    assert [type(layer) for layer in encoder.network.head][:3] == [nn.BatchNorm1d, nn.Linear, nn.LeakyReLU]
    assert encoder.encode("kick the bucket").shape == (1, 64)


def test_extra_senses_are_trained_on_once_and_the_first_in_the_last_epoch(tiny, senses):
    train, extra = (table.assign(sense=pd.factorize(table.sense)[0]) for table in senses[:2])
    module = build_module(cu.SenseEncoder(tiny, epochs=3), train, None, extra)
    senses_by_epoch = [
        np.concatenate([np.unique(sample.sense_ids) for sample in module.iterate_samples(epoch, 0)])
        for epoch in (1, 2, 3)
    ]
    sense_count = train.sense.nunique()
    assert np.bincount(np.concatenate(senses_by_epoch)).tolist() == [3] * sense_count + [1] * extra.sense.nunique()
    assert sense_count in senses_by_epoch[-1]


def test_dev_with_training_rows_is_refused(senses):
    with pytest.raises(ValueError, match="also a training row"):
        cu.SenseEncoder("no such encoder").fit(senses[0], pd.concat([senses[1], senses[0].head(2)]))


def test_a_seed_repeats(tiny, senses, sense_encoder):
    again = cu.SenseEncoder(tiny, epochs=2, precision="fp32").fit(*senses[:2])
    np.testing.assert_array_equal(again.encode(senses[2]), sense_encoder.encode(senses[2]))


def test_decomposed_unicode_gives_the_same_unit_vector(sense_encoder):
    phrase = "kalte Füße für Öl"
    composed, decomposed = sense_encoder.encode([phrase, unicodedata.normalize("NFD", phrase)])
    np.testing.assert_array_equal(composed, decomposed)
    assert np.linalg.norm(composed) == pytest.approx(1)


def test_nearest_agrees_with_sorting_everything(sense_encoder, senses):
    among = senses[2]
    queries = ["ins Gras beißen", "auf dem Holzweg sein"]
    english = among[among.language == "en"]
    cosines = sense_encoder.encode(queries) @ sense_encoder.encode(english).T
    results = sense_encoder.nearest(queries, among, language="English", k=3)
    assert results.text.tolist() == english.text.to_numpy()[np.argsort(-cosines)[:, :3]].ravel().tolist()
    assert results["query"].tolist() == [query for query in queries for _ in range(3)]
    assert sense_encoder.nearest(queries[0], ["only one"], k=9).text.tolist() == ["only one"]


def test_nearest_encodes_its_corpus_once_and_holds_no_full_matrix(sense_encoder, monkeypatch):
    encoded = []
    rng = np.random.default_rng(0)
    monkeypatch.setattr(sense_encoder, "encode", lambda rows: encoded.append(len(rows)) or rng.random((len(rows), 4)))
    among = pd.DataFrame({"text": [f"phrase {n}" for n in range(100_000)]})
    sense_encoder.nearest("first", among)
    tracemalloc.start()
    sense_encoder.nearest(among.head(1000), among.copy())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 100_000 * 8 / 4
    among.loc[5, "text"] = "changed"
    sense_encoder.nearest("third", among)
    assert encoded == [100_000, 1, 1000, 100_000, 1]


def test_infer_names_a_sense_or_no_match(sense_encoder, senses):
    known = senses[0]
    results = sense_encoder.infer([known.text.iloc[0], "zzz 123"], known, threshold=0.9999)
    assert results.sense.tolist() == [known.sense.iloc[0], "no match"]
    assert sense_encoder.infer(known.text.iloc[0], known).sense.item() == known.sense.iloc[0]
    with pytest.raises(ValueError, match="no threshold"):
        cu.SenseEncoder().infer("a phrase", known)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.head(0), "empty"),
        (lambda table: table[table.language == "de"], "one language only"),
        (lambda table: table.assign(sense=1), "one sense only"),
        (lambda table: table.assign(split="test"), "test rows"),
    ],
)
def test_invalid_table_is_refused_before_loading_the_encoder(senses, change, cause):
    with pytest.raises(ValueError, match=cause):
        cu.SenseEncoder("no such encoder").fit(change(senses[0]))


def test_unknown_language(sense_encoder, senses):
    with pytest.raises(ValueError, match="Unknown language 'fr'.*de, en"):
        sense_encoder.nearest("a phrase", senses[0], language="fr")
