"""Checks on the real corpora and on pretrained encoders, which are downloaded if they are missing."""

import zlib

import numpy as np
import pandas as pd
import pytest

import clcl_utils as cu
from clcl_utils.data.tables import as_usages
from clcl_utils.experiments.hashing import hash_tables
from clcl_utils.experiments.trial_data import load_corpus
from clcl_utils.text.grammar import get_candidate_lemmas, get_required_words
from clcl_utils.text.phrases import get_content_lemmas

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("corpus", "scheme", "sizes"),
    [
        ("magpie", "random", [35542, 4458, 4451]),
        ("magpie", "typebased", [35540, 4462, 4449]),
        ("semeval5b", "random", [1421, 357, 593]),
        ("semeval5b", "typebased", [1111, 341, 517]),
        ("vua18", "random", [103018, 34175, 50175]),
        ("vua_verb", "random", [14200, 1581, 5873]),
    ],
)
def test_official_splits(corpus, scheme, sizes):
    assert [len(part) for part in cu.parts(as_usages(cu.load_usages(corpus, scheme)))] == sizes


@pytest.mark.parametrize(("corpus", "sizes"), [("vua18", [116622, 38628, 50175]), ("vua_verb", [15516, 1724, 5873])])
def test_vua_as_shipped(corpus, sizes):
    assert [len(part) for part in cu.parts(cu.load_usages(corpus, keep_unannotated=True))] == sizes


@pytest.mark.parametrize(("corpus", "figurative", "literal"), [("vnc", 2016, 550), ("mohx", 315, 332)])
def test_folded_corpora(corpus, figurative, literal):
    usages = cu.load_usages(corpus, "typebased", fold=3)
    assert usages.label.value_counts().to_dict() == {"figurative": figurative, "literal": literal}
    for column in ("text", "expression"):
        assert usages.groupby(column).split.nunique().max() == 1


def get_lemmas(text):
    return {lemma for word in get_required_words(text) for lemma in get_candidate_lemmas(word)}


@pytest.mark.parametrize("corpus", ["magpie", "semeval5b", "vnc", "vua_verb", "mohx"])
def test_spans_contain_a_word_of_their_expression(corpus):
    matches = []
    for row in cu.load_usages(corpus).itertuples():
        marked_lemmas = set().union(*(get_lemmas(row.text[start:end]) for start, end in row.spans))
        matches.append(not marked_lemmas.isdisjoint(get_lemmas(row.expression)))
    assert np.mean(matches) > 0.98  # the others are irregular forms and the corpora's own lemmas


@pytest.mark.parametrize("corpus", ["vnc", "mohx", "semeval5b"])
def test_splits_are_those_of_the_recorded_runs(corpus):
    runs = cu.recorded("usage").query("share == 1 and corpus == @corpus")
    assert len(runs)
    for (scheme, fold), fold_runs in runs.groupby(["scheme", "fold"]):
        assert set(fold_runs["data"]) == {hash_tables(*cu.parts(load_corpus(corpus, scheme, fold)))}


def insert_brackets(text, spans):
    for start, end in reversed(spans):
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    return text


@pytest.mark.parametrize("seed", range(3))
def test_typebased_split_of_bracketed_magpie_idioms_leaks_under_three_percent(seed):
    magpie = cu.load_usages("magpie")
    idioms = pd.Series(magpie.expression.unique()).sample(250, random_state=seed)
    magpie = magpie[magpie.expression.isin(idioms) & ~magpie.text.str.contains(r"[\[\]]")]
    texts = [insert_brackets(row.text, row.spans) for row in magpie.itertuples()]
    usages = pd.DataFrame({"text": texts, "label": magpie.label, "true_idiom": magpie.expression})
    train, _, test = cu.parts(cu.split_usages(usages, "typebased", seed=seed))
    assert test.true_idiom.isin(train.true_idiom).mean() < 0.03


def test_ding_splits_are_fixed_and_disjoint():
    senses = cu.load_senses("ding")
    assert [part.sense.nunique() for part in cu.parts(senses)] == [2301, 493, 493]
    assert zlib.crc32(" ".join(senses.split).encode()) == 1342206918
    for column in (senses.sense, senses.line, senses.text.str.casefold()):
        assert senses.groupby(column).split.nunique().max() == 1
    plain = cu.load_senses("ding_plain")
    held_out = senses[senses.split != "train"]
    assert set(plain.line).isdisjoint(held_out.line)
    assert set(plain.text).isdisjoint(held_out.text)


def test_untrained_labse_matches_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/LaBSE"
    texts = ["ins Gras beißen", "kick the bucket"]
    vectors = cu.SenseEncoder(name, precision="fp32").encode(texts)
    np.testing.assert_allclose(vectors, SentenceTransformer(name).encode(texts), atol=1e-5)


def test_model_trained_on_starter_idioms_generalizes_to_semeval():
    starter = cu.load_usages("starter_idioms")
    semeval = cu.load_usages("semeval5b", "typebased")
    starter_lemmas = {get_content_lemmas(expression, "en") for expression in starter.expression}
    is_unseen = semeval.expression.map(lambda expression: get_content_lemmas(expression, "en") not in starter_lemmas)
    unseen = semeval[(semeval.split != "test") & is_unseen]
    scores = cu.score_usages(cu.UsageClassifier().fit(*cu.parts(starter)[:2]).predict(unseen))
    print(len(unseen), scores.round(1).to_dict())
    assert scores.macro_f1 >= 78
