"""Two-dimensional projections of unit vectors."""

import warnings

import numpy as np

MIN_POINT_COUNT = 4
MAX_POINT_COUNT = 10_000  # the distance matrix is quadratic


def project_vectors(unit_vectors: np.ndarray, method: str, seed: int) -> np.ndarray:
    """Project vectors onto a plane by their cosine distances.

    Args:
        unit_vectors: [point_count, size].
        method: "UMAP" or "t-SNE".
        seed: Seed of the projection.

    Returns:
        [point_count, 2] coordinates.

    Raises:
        ValueError: If the point count is below `MIN_POINT_COUNT` or above `MAX_POINT_COUNT`.
    """
    point_count = len(unit_vectors)
    if point_count < MIN_POINT_COUNT:
        raise ValueError(f"A map needs {MIN_POINT_COUNT} points or more, and there are {point_count}.")
    if point_count > MAX_POINT_COUNT:
        raise ValueError(f"A map takes at most {MAX_POINT_COUNT:,} points, not {point_count:,}. Pass a sample.")
    distances = np.clip(1 - unit_vectors @ unit_vectors.T, 0, 2)
    if method == "t-SNE":
        from sklearn.manifold import TSNE

        tsne = TSNE(perplexity=min(30, point_count / 3), metric="precomputed", init="random", random_state=seed)
        return tsne.fit_transform(distances)
    with warnings.catch_warnings(action="ignore"):  # UMAP warns that a seed disables threads, and about extras
        from umap import UMAP

        initialization = "spectral" if point_count > 10 else "random"  # "spectral" fails on very few points
        umap = UMAP(min(8, point_count - 1), metric="precomputed", min_dist=0.4, init=initialization, random_state=seed)
        return umap.fit_transform(distances)
