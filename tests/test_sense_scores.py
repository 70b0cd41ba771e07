"""Sense losses, scores and clusterings, against analytic values and scikit-learn."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score, label_ranking_average_precision_score

import clcl_utils as cu
from clcl_utils.senses import clustering, retrieval
from clcl_utils.senses.batching import group_hard_negatives, sample_triplets
from clcl_utils.senses.clustering import CLUSTERING_METHODS, choose_clustering, score_clusters
from clcl_utils.senses.losses import compute_infonce_loss, compute_triplet_loss
from clcl_utils.senses.matching import choose_threshold, score_matching


def make_pairs(count, **columns):
    """Return `count` German phrases, followed by their translations."""
    languages = ["de"] * count + ["en"] * count
    texts = [f"phrase {index}" for index in range(2 * count)]
    return pd.DataFrame({"text": texts, "language": languages, "sense": [*range(count)] * 2, **columns})


def make_unit_vectors(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 1)


def test_triplet_loss():
    anchor, positive, negative = torch.tensor([[[0.0, 0], [0, 0]], [[3, 4], [1, 0]], [[0, 2], [0, 9]]])
    assert compute_triplet_loss(anchor, positive, negative, 1.0).item() == pytest.approx((5 - 2 + 1 + 0) / 2, abs=1e-4)


def test_infonce_and_its_graded_form():
    vectors = torch.tensor([[2.0, 0], [0, 1], [1, 0], [0, 3]])
    sense = torch.tensor([0, 1, 0, 1])
    language = torch.tensor([0, 0, 1, 1])
    same = sense[:, None] == sense
    foreign = language[:, None] != language
    positive_loss = math.log(1 + math.exp(-1.6))  # 1.6 = (1 - 0.2 - 0) / 0.5
    related_loss = math.log(1 + math.exp(1.6))
    assert compute_infonce_loss(vectors, same, foreign, 0.5, 0.2).item() == pytest.approx(positive_loss)
    graded = compute_infonce_loss(vectors, same, foreign, 0.5, 0.2, related_mask=torch.ones(4, 4, dtype=torch.bool))
    assert graded.item() == pytest.approx(0.8 * positive_loss + 0.2 * related_loss)


def test_triplets_follow_the_definition():
    members = list(np.arange(30).reshape(10, 3))
    for seed in range(20):
        rows, negatives = sample_triplets(members, np.random.default_rng(seed))
        anchor, positive = np.split(rows, 2)
        assert (anchor != positive).all() and (anchor // 3 == positive // 3).all()
        assert (rows[negatives] // 3 != anchor // 3).all()


def test_hard_negatives_are_similar():
    rng = np.random.default_rng(0)
    vectors = np.repeat(make_unit_vectors(0, 10, 170, 180), 8, axis=0)
    groups = group_hard_negatives(vectors, rng.permutation(32), rng)
    assert sorted(np.concatenate(groups)) == list(range(32))
    assert all(len(set(group // 16)) == 1 for group in groups)


def test_mrr_matches_analytic_values():
    scores = cu.score_retrieval(make_pairs(3), make_unit_vectors(0, 40, 80, 10, 100, 50), pools=[3, 4], draws=2)
    assert scores[["direction", "pool"]].to_numpy().tolist() == [
        [direction, pool] for direction in ("de-en", "en-de") for pool in ("all", "3")
    ]
    assert scores.mrr.tolist() == pytest.approx([(1 + 1 / 3 + 1 / 2) / 3] * 2 + [(1 + 1 / 2 + 1 / 2) / 3] * 2)
    assert scores.recall_1.tolist() == pytest.approx([1 / 3] * 4)


def test_ties_rank_last_and_any_translation_is_correct():
    assert cu.score_retrieval(make_pairs(4), np.ones((8, 3))).mrr.tolist() == [0.25, 0.25]
    shared = make_pairs(2, text=["a", "b", "same", "same"])
    assert cu.score_retrieval(shared, np.ones((4, 3))).mrr.tolist() == [1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_mrr_agrees_with_scikit_learn(seed, monkeypatch):
    monkeypatch.setattr(retrieval, "_MAX_CHUNK_ELEMENTS", 100)
    vectors = np.random.default_rng(seed).normal(size=(60, 4))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = label_ranking_average_precision_score(np.eye(30), vectors[:30] @ vectors[30:].T)
    assert cu.score_retrieval(make_pairs(30), vectors).mrr[0] == pytest.approx(expected)


def test_random_vectors_score_chance_in_a_pool():
    scores = cu.score_retrieval(make_pairs(400), np.random.default_rng(0).normal(size=(800, 16)), pools=[26])
    assert scores.mrr[1] == pytest.approx(sum(1 / rank for rank in range(1, 27)) / 26, abs=0.025)


def test_language_bias_and_relatedness():
    table = make_pairs(3, theme=list("aabaab"))
    assert retrieval.score_neighbours(table, make_unit_vectors(0, 1, 5, 90, 91, 99), k=2).same_language == 1
    assert retrieval.score_neighbours(table, make_unit_vectors(0, 10, 90, 1, 11, 91)).related_auc == 1
    assert retrieval.score_neighbours(table, make_unit_vectors(0, 90, 45, 1, 91, 46)).related_auc == 0


def test_threshold_lies_between_translations_and_other_senses():
    table = make_pairs(2)
    vectors = make_unit_vectors(0, 70, 10, 80)
    threshold = choose_threshold(table, vectors)
    assert math.cos(math.radians(60)) < threshold < math.cos(math.radians(10))
    assert score_matching(table, vectors, threshold).tolist() == [1, 1]
    assert score_matching(table, vectors, 0.4).tolist() == [1, 0.5]


def test_cluster_scores_match_analytic_values():
    precision = (2 / 3 + 1 / 3 + 2 / 3 + 1) / 4
    recall = (1 + 1 / 2 + 1 + 1 / 2) / 4
    expected = [0, 2 * precision * recall / (precision + recall), 1]  # a singleton cluster is not counted
    assert score_clusters(make_pairs(2, cluster=[0, 0, 0, 1])).tolist() == pytest.approx(expected)
    assert score_clusters(make_pairs(3, cluster=[0, 0, 1, 1, 2, 3])).mixed_languages == 0.5


@pytest.mark.parametrize("method", CLUSTERING_METHODS)
def test_separated_clusters_are_recovered(method):
    table = make_pairs(4)
    vectors = make_unit_vectors(0, 60, 180, 240, 2, 63, 184, 245)
    option = choose_clustering(table, vectors, method)
    assert score_clusters(cu.cluster_senses(table, vectors, method, **option)).bcubed_f1 > 0.9


def test_dbscan_noise_is_not_one_cluster():
    assert cu.cluster_senses(make_pairs(2), make_unit_vectors(0, 90, 1, 180), "dbscan").cluster.tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("seed", range(4))
def test_chunked_dbscan_agrees_with_scikit_learn(seed, monkeypatch):
    monkeypatch.setattr(retrieval, "_MAX_CHUNK_ELEMENTS", 500)
    vectors = np.random.default_rng(seed).normal(size=(100, 3))
    expected = DBSCAN(0.03, min_samples=2, metric="cosine").fit_predict(vectors)
    is_noise = expected < 0
    assert 0 < is_noise.sum() < 100
    expected[is_noise] = expected.max() + 1 + np.arange(is_noise.sum())
    assert cu.cluster_senses(make_pairs(50), vectors, "dbscan", eps=0.03).cluster.tolist() == expected.tolist()


@pytest.mark.parametrize("method", ["kmeans", "bisecting_kmeans"])
@pytest.mark.parametrize("cluster_count", [100, 200])
def test_partitioned_kmeans_has_the_requested_cluster_count(method, cluster_count, monkeypatch):
    monkeypatch.setattr(clustering, "_MAX_KMEANS_SIZE", 100)
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.normal(size=(100, 16)), (2, 1)) + rng.normal(scale=0.001, size=(200, 16))
    table = cu.cluster_senses(make_pairs(100), vectors, method, n_clusters=cluster_count)
    assert sorted(set(table.cluster)) == list(range(cluster_count))
    assert adjusted_rand_score(table.sense if cluster_count == 100 else table.index, table.cluster) > 0.9


def test_existing_cluster_column_and_vectors_are_kept():
    vectors = 2 * make_unit_vectors(0, 90, 1, 91).astype(np.float32)
    table = cu.cluster_senses(make_pairs(2, cluster=list("wxyz")), vectors, n_clusters=2)
    assert table.cluster_original.tolist() == list("wxyz")
    assert table.cluster[0] == table.cluster[2] != table.cluster[1]
    assert vectors[0].tolist() == [2, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 4}, r"fewer points \(3 distinct"),
        ({"method": "dbscan", "n_clusters": 2}, "`n_clusters` does not apply"),
        ({"phrases_per_cluster": 0}, "must be above 0"),
    ],
)
def test_invalid_clustering_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cu.cluster_senses(make_pairs(2), make_unit_vectors(0, 10, 20, 20), **options)
