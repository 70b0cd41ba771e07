"""The three clustering methods of Absar's section 5, and their scores."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import BisectingKMeans, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from ..data.tables import Rows, as_senses, as_table, require_columns
from ..io.frames import assign_without_overwriting, to_dataframe
from ..io.validation import check_choice
from .retrieval import Vectors, iterate_similarities, normalize_vectors

CLUSTERING_METHODS = ("kmeans", "bisecting_kmeans", "dbscan")
MAX_DBSCAN_PHRASES = 200_000  # DBSCAN compares all pairs
# K-means takes time proportional to points x clusters. Above this product, the points are partitioned first.
_MAX_KMEANS_SIZE = 40_000_000
_PARTITION_COUNT = 8
_PARTITION_SAMPLE_SIZE = 5000
_PHRASES_PER_CLUSTER_CHOICES = (1.25, 1.5, 2, 2.5, 3, 4, 6)


def _run_dbscan(unit_vectors: np.ndarray, eps: float) -> np.ndarray:
    """Return the cluster ids of DBSCAN with `min_samples=2`, followed by one id for each noise point.

    Those clusters are the connected components of the pairs within `eps`. Merging them chunk by chunk keeps memory
    linear, whereas scikit-learn stores every neighbourhood.
    """
    row_count = len(unit_vectors)
    component_ids = np.arange(row_count)
    for chunk, similarities in iterate_similarities(unit_vectors, unit_vectors):
        rows, columns = np.nonzero(1 - similarities <= eps)
        edges = (component_ids[chunk][rows], component_ids[columns])
        graph = coo_array((np.ones(len(rows), dtype=bool), edges), shape=(row_count, row_count))
        component_ids = connected_components(graph, directed=False)[1][component_ids]
    is_noise = np.bincount(component_ids)[component_ids] == 1
    noise_last = np.argsort(is_noise, kind="stable")
    cluster_ids = np.empty(row_count, dtype=np.int64)
    cluster_ids[noise_last] = pd.factorize(component_ids[noise_last])[0]
    return cluster_ids


def _get_point_ids(unit_vectors: np.ndarray) -> np.ndarray:
    """Return one id per row, shared by equal vectors. Unlike `np.unique`, this does not copy the matrix."""
    # Adding 0 turns -0.0 into 0.0.
    digests = [hashlib.blake2b((vector + 0).tobytes(), digest_size=16).digest() for vector in unit_vectors]
    return pd.factorize(np.array(digests, dtype=object))[0]


def _partition_rows(unit_vectors: np.ndarray, point_ids: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return the row indices of each cluster of a coarse K-means, which is fitted to a sample of distinct points."""
    distinct_rows = np.unique(point_ids, return_index=True)[1]
    sample_rows = np.random.default_rng(seed).permutation(distinct_rows)[:_PARTITION_SAMPLE_SIZE]
    partition_ids = KMeans(_PARTITION_COUNT, random_state=seed).fit(unit_vectors[sample_rows]).predict(unit_vectors)
    return [np.flatnonzero(partition_ids == index) for index in np.unique(partition_ids)]


def _run_kmeans(
    unit_vectors: np.ndarray, point_ids: np.ndarray, cluster_count: int, method: str, seed: int
) -> np.ndarray:
    """Return `cluster_count` cluster ids. A large problem is divided into coarse partitions, recursively."""
    is_large = len(unit_vectors) * cluster_count > _MAX_KMEANS_SIZE and cluster_count > 4 * _PARTITION_COUNT
    partitions = _partition_rows(unit_vectors, point_ids, seed) if is_large else []
    if len(partitions) < 2:
        algorithm = KMeans if method == "kmeans" else BisectingKMeans
        return algorithm(cluster_count, random_state=seed).fit_predict(unit_vectors)

    # Each partition gets one cluster, and the other clusters are apportioned by its other distinct points.
    cumulative_points = np.cumsum([len(np.unique(point_ids[rows])) - 1 for rows in partitions])
    cumulative_clusters = cumulative_points * (cluster_count - len(partitions)) // cumulative_points[-1]
    cluster_counts = 1 + np.diff(cumulative_clusters, prepend=0)

    cluster_ids = np.empty(len(unit_vectors), dtype=np.int64)
    first_id = 0
    for rows, count in zip(partitions, cluster_counts.tolist(), strict=True):
        cluster_ids[rows] = first_id + _run_kmeans(unit_vectors[rows], point_ids[rows], count, method, seed)
        first_id += count
    return cluster_ids


def cluster_senses(
    phrases: Rows,
    vectors: Vectors,
    method: str = "kmeans",
    *,
    n_clusters: int | None = None,
    phrases_per_cluster: float = 3,
    eps: float = 0.3,
    seed: int = 0,
) -> pd.DataFrame:
    """Cluster phrases by the direction of their vectors.

    When phrases x clusters exceeds 40 million, the K-means methods first divide the phrases into coarse partitions,
    which is less accurate, because no cluster crosses a partition.

    Args:
        phrases: A table with a `text` column, or texts.
        vectors: [row_count, size] one vector per phrase.
        method: "kmeans", "bisecting_kmeans" or "dbscan".
        n_clusters: Number of clusters of the K-means methods.
        phrases_per_cluster: Without `n_clusters`, the K-means methods make one cluster per this many distinct vectors.
        eps: DBSCAN joins phrases within this cosine distance. Every other phrase gets a cluster of its own.
        seed: Seed of the K-means initialization.

    Returns:
        A copy with a `cluster` column. An existing one is kept as `cluster_original`.

    Raises:
        ValueError: If an argument is invalid or does not apply to `method`, there are fewer distinct vectors than
            clusters, or DBSCAN gets more than `MAX_DBSCAN_PHRASES` phrases.
    """
    check_choice("method", method, CLUSTERING_METHODS)
    if not (phrases_per_cluster > 0 and eps > 0):
        raise ValueError(f"`phrases_per_cluster` and `eps` must be above 0, not {phrases_per_cluster} and {eps}.")
    table = as_table(phrases)
    if method == "dbscan":
        if n_clusters is not None:
            raise ValueError("`n_clusters` does not apply to 'dbscan', whose clusters follow from `eps`.")
        if len(table) > MAX_DBSCAN_PHRASES:
            raise ValueError(
                f"'dbscan' takes at most {MAX_DBSCAN_PHRASES:,} phrases, not {len(table):,}. Use 'kmeans'."
            )
        return assign_without_overwriting(table, cluster=_run_dbscan(normalize_vectors(table, vectors), eps))

    unit_vectors = normalize_vectors(table, vectors)
    point_ids = _get_point_ids(unit_vectors)
    point_count = int(point_ids.max()) + 1
    cluster_count = max(1, round(point_count / phrases_per_cluster)) if n_clusters is None else n_clusters
    if cluster_count > point_count:
        raise ValueError(
            f"There are fewer points ({point_count} distinct vectors) than clusters ({cluster_count}). "
            "Lower `n_clusters`, or raise `phrases_per_cluster`."
        )
    return assign_without_overwriting(table, cluster=_run_kmeans(unit_vectors, point_ids, cluster_count, method, seed))


def score_clusters(clustered: Rows) -> pd.Series:
    """Compare a clustering with the true senses.

    Args:
        clustered: A senses table with a `cluster` column.

    Returns:
        `ari` (adjusted Rand index), `bcubed_f1`, and `mixed_languages`: the fraction of the clusters with several
        phrases that contain several languages.

    Raises:
        ValueError: If the table is invalid or has no `cluster`.
    """
    table = as_senses(clustered)
    require_columns(table, "cluster")
    intersection_sizes = table.groupby(["cluster", "sense"])["text"].transform("size")
    cluster_sizes = table.groupby("cluster")["text"].transform("size")
    sense_sizes = table.groupby("sense")["text"].transform("size")
    precision = (intersection_sizes / cluster_sizes).mean()
    recall = (intersection_sizes / sense_sizes).mean()
    language_counts = table[cluster_sizes > 1].groupby("cluster")["language"].nunique()
    scores = {
        "ari": adjusted_rand_score(pd.factorize(table["sense"])[0], table["cluster"]),
        "bcubed_f1": 2 * precision * recall / (precision + recall),
        "mixed_languages": (language_counts > 1).mean(),
    }
    return pd.Series(scores)


def _propose_eps_values(unit_vectors: np.ndarray) -> list[float]:
    """Return quantiles of the nearest-neighbour distance, because the scale of distances differs between encoders."""
    distances = NearestNeighbors(n_neighbors=1, metric="cosine").fit(unit_vectors).kneighbors()[0]
    return [max(1e-6, float(f"{eps:.3g}")) for eps in np.quantile(distances, np.linspace(0.1, 1, 19))]


def choose_clustering(dev: Rows, vectors: Vectors, method: str) -> dict[str, Any]:
    """Tune the main parameter of a clustering method by B-cubed F1.

    Args:
        dev: A senses table.
        vectors: [row_count, size] one vector per row.
        method: One of `CLUSTERING_METHODS`.

    Returns:
        The best keyword argument for `cluster_senses`: `eps` for DBSCAN, and otherwise `phrases_per_cluster`.

    Raises:
        ValueError: If the table or `method` is invalid, or the row counts differ.
    """
    table = to_dataframe(dev)
    candidates: list[dict[str, Any]]
    if method == "dbscan":
        candidates = [{"eps": eps} for eps in _propose_eps_values(normalize_vectors(table, vectors))]
    else:
        candidates = [{"phrases_per_cluster": size} for size in _PHRASES_PER_CLUSTER_CHOICES]

    def score_candidate(options: dict[str, Any]) -> float:
        return score_clusters(cluster_senses(table, vectors, method, **options))["bcubed_f1"]

    return max(candidates, key=score_candidate)
