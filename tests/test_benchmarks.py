"""The benchmarks run on the tiny encoder. No test depends on a duration."""

import pandas as pd
import pytest
import torch

import clcl_utils as cu
from clcl_utils.annotation.finder import IdiomFinder
from clcl_utils.experiments import results

pytest.importorskip("sentence_transformers")

from benchmarks import __main__ as command  # noqa: E402
from benchmarks import epoch_timer, inference, measuring, peers, product, training  # noqa: E402
from benchmarks import senses as sense_benchmarks  # noqa: E402


def test_unknown_part_is_rejected(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["speed", "peak", "trainer"])
    with pytest.raises(SystemExit):
        command.main()
    assert "unknown part: trainer" in capsys.readouterr().err


def test_speedup_is_relative_to_the_first_system(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "RESULTS_DIRECTORY", tmp_path)
    measuring.record_benchmark("fit", {"peer": {"seconds": 6}, "ours": {"seconds": 2}})
    measuring.record_step_times("growth", "{}, 10x", {"predict": 4, "peak_mb": 100})
    rows = cu.recorded("speed").set_index("system")
    assert rows.speedup.dropna().to_dict() == {"peer": 1, "ours": 3}
    assert rows.loc["predict, 10x", ["seconds", "peak_mb"]].tolist() == [4, 100]


def test_peer_is_timed_up_to_its_best_epoch():
    timer = epoch_timer.EpochTimer(lambda: 0.0)
    timer.durations = [1, 2, 4]
    timer.scores = [70, 80, 75]
    assert timer.get_best_epoch("dev_f1") == {"seconds": 3, "dev_f1": 80, "epochs": 2}


def test_trainer_peer_fits_its_training_rows(tiny, idioms):
    train = idioms[0].groupby("label").head(16)
    settings = {"epochs": 15, "batch_size": 16, "learning_rate": 1e-2, "precision": "fp32"}
    assert peers.measure_trainer(str(tiny), train, train, settings)["dev_f1"] > 90


def test_usage_benchmarks_return_their_columns(tiny, idioms):
    train, dev, _ = idioms
    assert set(training.measure_fit(str(tiny), train, dev, {"epochs": 1})) == {"seconds", "epochs", "dev_f1"}
    assert set(peers.measure_authors_epoch(str(tiny), train)) == {"seconds"}
    pipeline_row = inference.measure_pipeline(str(tiny), train, torch.float32)
    assert set(pipeline_row) == set(inference.measure_predict(str(tiny), train)) == {"batch_seconds", "row_seconds"}
    assert set(product.measure_scaling("starter_metaphors", 1)) == {"read_usages", "tokenise", "schedule", "predict"}


def test_sense_benchmarks_return_an_mrr(tiny, senses):
    train, dev, _ = senses
    pairs = sense_benchmarks.build_translation_pairs(train)
    assert {*pairs["anchor"], *pairs["positive"]} == set(train.text)
    assert 0 < sense_benchmarks.measure_sentence_transformers_fit(str(tiny), train, dev)["dev_mrr"] <= 1
    assert 0 < sense_benchmarks.measure_sense_fit(str(tiny), train, dev, {"epochs": 1})["dev_mrr"] <= 1


def test_finder_recall_counts_overlapping_matches():
    texts = ["It rained. Mia broke the ice and spilled the beans.", "Nobody spoke."]
    usages = pd.DataFrame({"text": texts, "expression": "break the ice", "spans": [[(15, 28)], [(7, 12)]]})
    measurements, other_matches = product.measure_finder(
        IdiomFinder(["break the ice", "spill the beans"], "en"), usages
    )
    assert measurements["located"] == 0.5
    assert other_matches[["expression", "start", "end"]].to_numpy().tolist() == [["spill the beans", 33, 50]]
