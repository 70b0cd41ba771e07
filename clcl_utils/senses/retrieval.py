"""Retrieval scores of sense vectors from any system, compared by cosine similarity."""

from collections.abc import Iterator, Sequence, Sized
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from ..data.duplicates import find_connected_components
from ..data.tables import Rows, as_senses

PAPER_POOLS = (26, 36, 40)
_MAX_CHUNK_ELEMENTS = 2**23  # similarities in memory at once
_TIE_TOLERANCE = 1e-6  # a matrix product can round equal vectors differently in different columns

type Vectors = ArrayLike | sparse.spmatrix | sparse.sparray


def normalize_vectors(table: Sized, vectors: Vectors) -> np.ndarray:
    """Scale each vector to unit length.

    Args:
        table: The rows that `vectors` belong to.
        vectors: [row_count, size], dense or sparse. It is not modified.

    Returns:
        [row_count, size] dense float32 unit vectors.

    Raises:
        ValueError: If the row counts differ, or a value is not finite.
    """
    if isinstance(vectors, sparse.spmatrix | sparse.sparray):
        dense_vectors = vectors.astype(np.float32).toarray()
    else:
        dense_vectors = np.asarray(vectors).astype(np.float32)
    if len(dense_vectors) != len(table):
        raise ValueError(f"There are {len(dense_vectors)} vectors for {len(table)} phrases. Each row needs one.")
    return normalize(dense_vectors, copy=False)


def iterate_similarities(queries: np.ndarray, candidates: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Compute cosine similarities for one chunk of queries at a time, so that memory stays linear.

    Args:
        queries: [query_count, size] unit vectors.
        candidates: [candidate_count, size] unit vectors.

    Yields:
        A slice of the queries, and their [chunk_size, candidate_count] similarities.
    """
    chunk_size = max(1, _MAX_CHUNK_ELEMENTS // max(1, len(candidates)))
    for start in range(0, len(queries), chunk_size):
        chunk = slice(start, start + chunk_size)
        yield chunk, queries[chunk] @ candidates.T


def get_family_ids(senses: pd.DataFrame) -> np.ndarray:
    """Return one id per row, shared by the rows that a `sense`, `text`, `line` or `theme` links.

    A family is the proxy for related senses. A blank cell links nothing.
    """
    columns = [column for column in ("sense", "text", "line", "theme") if column in senses]
    keys = []
    for row in senses[columns].itertuples(index=False):
        keys.append([(index, value) for index, value in enumerate(row) if pd.notna(value) and value != ""])
    return find_connected_components(keys)


class RetrievalIndex:
    """The distinct phrases of a senses table. A phrase that is listed under several senses has them all.

    Attributes:
        table: The validated senses table.
        phrase_ids: [row_count] phrase of each row.
        sense_ids: [row_count] sense of each row.
        first_rows: [phrase_count] first row of each phrase.
        vectors: [phrase_count, size] unit vectors.
        languages: [phrase_count] language codes.
    """

    def __init__(self, senses: Rows, vectors: Vectors) -> None:
        self.table = as_senses(senses)
        self.phrase_ids = self.table.groupby(["language", "text"], sort=False).ngroup().to_numpy()
        self.sense_ids = pd.factorize(self.table["sense"])[0]
        self.first_rows = np.unique(self.phrase_ids, return_index=True)[1]
        self.vectors = normalize_vectors(self.table, vectors)[self.first_rows]
        self.languages = self.table["language"].to_numpy()[self.first_rows]
        self._phrase_senses = sparse.csr_array((np.ones(len(self.table)), (self.phrase_ids, self.sense_ids)))

    def iterate_comparisons(
        self, query_ids: np.ndarray, candidate_ids: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield a chunk of `query_ids`, its similarities to `candidate_ids`, and a mask of the pairs with one sense.

        The last two have the shape [chunk_size, candidate_count].
        """
        candidate_senses = self._phrase_senses[candidate_ids].T
        for chunk, similarities in iterate_similarities(self.vectors[query_ids], self.vectors[candidate_ids]):
            is_same_sense = (self._phrase_senses[query_ids[chunk]] @ candidate_senses).toarray() > 0
            yield query_ids[chunk], similarities, is_same_sense

    def compute_ranks(self, query_ids: np.ndarray, candidate_ids: np.ndarray) -> np.ndarray:
        """Return the 1-based rank of the first correct candidate of each query that has one. Ties rank it last."""
        ranks = []
        for _, similarities, is_correct in self.iterate_comparisons(query_ids, candidate_ids):
            best_correct = np.where(is_correct, similarities, -np.inf).max(axis=1, keepdims=True)
            is_ranked_higher = ~is_correct & (similarities >= best_correct - _TIE_TOLERANCE)
            ranks.append(1 + is_ranked_higher.sum(axis=1)[is_correct.any(axis=1)])
        return np.concatenate(ranks)

    def _sample_phrases(self, rows: np.ndarray, sense_ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the id of one random phrase among `rows` for each of `sense_ids`, in ascending sense order."""
        shuffled_rows = rng.permutation(rows[np.isin(self.sense_ids[rows], sense_ids)])
        first_indices = np.unique(self.sense_ids[shuffled_rows], return_index=True)[1]
        return self.phrase_ids[shuffled_rows[first_indices]]

    def sample_pool_ranks(self, source: str, target: str, pool_size: int, draw_count: int, seed: int) -> np.ndarray:
        """Return the ranks in `draw_count` random pools of `pool_size` senses, with one phrase per sense and language.

        The result is empty if fewer than `pool_size` senses have both the `source` and the `target` language.
        """
        rng = np.random.default_rng(seed)
        row_languages = self.languages[self.phrase_ids]
        source_rows = np.flatnonzero(row_languages == source)
        target_rows = np.flatnonzero(row_languages == target)
        translated_senses = np.intersect1d(self.sense_ids[source_rows], self.sense_ids[target_rows])
        if pool_size > len(translated_senses):
            return np.array([])
        ranks: list[int] = []
        for _ in range(draw_count):
            pool_senses = rng.choice(translated_senses, pool_size, replace=False)
            query_ids = self._sample_phrases(source_rows, pool_senses, rng)
            candidate_ids = self._sample_phrases(target_rows, pool_senses, rng)
            ranks.extend(self.compute_ranks(query_ids, candidate_ids))
        return np.array(ranks)


def score_retrieval(
    senses: Rows, vectors: Vectors, pools: Sequence[int] = PAPER_POOLS, draws: int = 200, seed: int = 0
) -> pd.DataFrame:
    """Score how well each phrase retrieves its translations.

    Args:
        senses: A senses table.
        vectors: [row_count, size] one vector per row.
        pools: Sizes of random candidate pools, in senses. A size above the number of translated senses is skipped.
        draws: Number of random pools of each size.
        seed: Seed of the pools.

    Returns:
        `mrr`, `recall_1` and `recall_5` for each `direction`, such as "de-en", and each `pool`, which is "all" for
        all phrases or else the size as a string.

    Raises:
        ValueError: If the table is invalid, the row counts differ, or a pool size or `draws` is below 1.
    """
    if min([draws, *pools]) < 1:
        raise ValueError(f"`draws` and each size in `pools` must be at least 1, not {draws} and {list(pools)}.")
    index = RetrievalIndex(senses, vectors)
    rows = []
    for source, target in permutations(sorted(set(index.languages)), 2):
        query_ids = np.flatnonzero(index.languages == source)
        candidate_ids = np.flatnonzero(index.languages == target)
        ranks_by_pool = {"all": index.compute_ranks(query_ids, candidate_ids)}
        for pool_size in pools:
            ranks_by_pool[str(pool_size)] = index.sample_pool_ranks(source, target, pool_size, draws, seed)
        for pool, ranks in ranks_by_pool.items():
            if len(ranks):
                scores = {"mrr": np.mean(1 / ranks), "recall_1": np.mean(ranks <= 1), "recall_5": np.mean(ranks <= 5)}
                rows.append({"direction": f"{source}-{target}", "pool": pool, **scores})
    return pd.DataFrame(rows)


def compute_mean_reciprocal_rank(senses: Rows, vectors: Vectors) -> float:
    """Return the MRR of `score_retrieval` over all phrases, averaged over the directions."""
    return float(score_retrieval(senses, vectors, pools=())["mrr"].mean())


def score_neighbours(senses: Rows, vectors: Vectors, k: int = 5) -> pd.Series:
    """Measure the paper's two open problems: language bias, and whether related senses are close.

    Args:
        senses: A senses table.
        vectors: [row_count, size] one vector per row.
        k: Number of nearest phrases with other senses that are checked for their language.

    Returns:
        `same_language`, the fraction of those phrases in the query's language, which is about 0.5 for two languages
        without bias. `related_auc`, the probability that a phrase of another language is closer if its sense is
        related (`get_family_ids`) than if it is not, or NaN if no senses are related.

    Raises:
        ValueError: If the table is invalid or the row counts differ.
    """
    index = RetrievalIndex(senses, vectors)
    phrase_ids = np.arange(len(index.vectors))
    family_ids = get_family_ids(index.table)[index.first_rows]
    same_language_flags: list[bool] = []
    aucs = []
    for comparisons in index.iterate_comparisons(phrase_ids, phrase_ids):
        for query_id, similarities, is_same_sense in zip(*comparisons, strict=True):
            is_same_language = index.languages == index.languages[query_id]
            nearest_indices = np.argsort(-similarities[~is_same_sense])[:k]
            same_language_flags.extend(is_same_language[~is_same_sense][nearest_indices])

            is_candidate = ~is_same_language & ~is_same_sense
            is_related = family_ids[is_candidate] == family_ids[query_id]
            if is_related.any() and not is_related.all():
                aucs.append(roc_auc_score(is_related, similarities[is_candidate]))
    return pd.Series({"same_language": pd.Series(same_language_flags).mean(), "related_auc": pd.Series(aucs).mean()})
