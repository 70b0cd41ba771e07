import numpy as np
import pandas as pd
import pytest

import clcl_utils as cu
from clcl_utils.data.splits import remove_overlap
from clcl_utils.experiments import TRANSFER_SYSTEMS, run_sweeps, run_transfer
from clcl_utils.senses.retrieval import compute_mean_reciprocal_rank
from clcl_utils.usage.metrics import compute_all_metrics


def test_overlap_ignores_case_spacing_and_punctuation():
    source = pd.DataFrame({"text": ["The ice , broke", "Other", "The ice , broke"]})
    assert remove_overlap(source, pd.DataFrame({"text": ["the ice, broke."]})).text.tolist() == ["Other"]


def test_systems_are_scored_on_the_same_unseen_rows_and_cached(tiny, idioms, tmp_path, monkeypatch):
    leaked_rows = idioms[2].head(3).assign(split="train")
    metaphors = pd.concat([cu.load_usages("starter_metaphors").head(100), leaked_rows])
    tables = {"metaphors": metaphors, "idioms": pd.concat(idioms)}
    results = pd.DataFrame(run_transfer(tables, encoder=tiny, folder=tmp_path))
    rows = results.query("target == 'idioms'").set_index("system")
    unseen_rows = idioms[2][3:]
    assert list(rows.index) == TRANSFER_SYSTEMS
    assert set(rows.test_rows) == {len(unseen_rows)}
    assert rows.loc["always figurative", ["auc", "mcc"]].tolist() == [50, 0]

    def compute_auc(model):
        return compute_all_metrics(model.predict(unseen_rows))["auc"]

    source_tables = cu.parts(metaphors)[:2]
    source_model = cu.UsageClassifier(tiny).fit(*source_tables)
    assert rows.auc["CLCL"] == rows.auc["CLCL, new threshold"] == compute_auc(source_model)
    source_model.save_pretrained(tmp_path / "source")
    assert rows.auc["CLCL, then all"] == compute_auc(cu.UsageClassifier(tmp_path / "source").fit(*idioms[:2]))
    joint_tables = [pd.concat(split_rows) for split_rows in zip(source_tables, idioms[:2], strict=True)]
    assert rows.auc["joint"] == compute_auc(cu.UsageClassifier(tiny).fit(*joint_tables))

    for name in ("fit", "predict"):
        monkeypatch.delattr(cu.UsageClassifier, name)
    pd.testing.assert_frame_equal(pd.DataFrame(run_transfer(tables, encoder=tiny, folder=tmp_path)), results)


def test_corpus_without_unseen_test_rows_is_rejected(idioms):
    rotated = [rows.assign(split=split) for rows, split in zip(idioms, ("test", "dev", "train"), strict=True)]
    with pytest.raises(ValueError, match="Every test text of second"):
        next(run_transfer({"first": pd.concat(idioms), "second": pd.concat(rotated)}))


def test_training_starts_from_a_saved_model(classifier, idioms, tmp_path):
    classifier.save_pretrained(tmp_path / "first")
    second = cu.UsageClassifier(tmp_path / "first", seed=5, learning_rate=1e-12, precision="fp32").fit(idioms[1])
    expected = classifier.predict(idioms[2]).p_figurative
    np.testing.assert_allclose(second.predict(idioms[2]).p_figurative, expected, atol=1e-5)


def test_sweep_matches_a_plain_fit(tiny, senses, tmp_path):
    train, dev, _ = senses
    rows = list(run_sweeps(train, dev, {"seed": [0, 1]}, tmp_path, encoder=tiny, epochs=1, precision="fp32"))
    assert [(row["sweep"], row["choice"]) for row in rows] == [("seed", "0"), ("seed", "1")]
    encoder = cu.SenseEncoder(tiny, seed=1, epochs=1, precision="fp32").fit(train, dev)
    assert rows[1]["dev_mrr"] == pytest.approx(compute_mean_reciprocal_rank(dev, encoder.encode(dev)))
