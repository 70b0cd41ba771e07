"""Reduce token vectors to one vector per row.

| pooling                | reduces                                                      |
| ---------------------- | ------------------------------------------------------------ |
| "span"                 | the target's tokens, by their mean                           |
| "word"                 | the target's input embeddings (no context), by their mean    |
| "cls"                  | the first token                                              |
| "mean", "max", "min"   | all tokens of the passage                                    |
"""

import numpy as np
import torch

from .batch import PoolingIndices
from .packing import get_token_positions
from .tokenization import TokenizedDataset


def select_pooled_tokens(dataset: TokenizedDataset, rows: np.ndarray, pooling: str) -> tuple[np.ndarray, np.ndarray]:
    """Select the tokens that `pooling` reads for each row.

    Args:
        dataset: The tokenized table.
        rows: [row_count] row indices.
        pooling: Name of the pooling.

    Returns:
        [pooled_token_count] position of each token in its passage, and [row_count] token count of each row.
    """
    if pooling in ("span", "word"):
        targets = [dataset.target_positions[row] for row in rows]
        positions = np.array([position for target in targets for position in target])
        return positions, np.array([len(target) for target in targets])
    if pooling == "cls":
        token_counts = np.ones(len(rows), dtype=np.int64)
    else:
        token_counts = dataset.passage_lengths[dataset.passage_indices[rows]]
    return get_token_positions(token_counts), token_counts


def pool_token_vectors(token_vectors: torch.Tensor, indices: PoolingIndices, pooling: str) -> torch.Tensor:
    """Reduce the token vectors of each row to one vector.

    Args:
        token_vectors: [pooled_token_count, hidden_size].
        indices: The row of each token.
        pooling: "max" or "min" for that elementwise reduction. Any other pooling computes the mean.

    Returns:
        [row_count, hidden_size].
    """
    pooled = token_vectors.new_zeros(len(indices.token_counts), token_vectors.shape[1])
    if pooling in ("max", "min"):
        scatter_indices = indices.row_indices[:, None].expand_as(token_vectors)
        return pooled.scatter_reduce(0, scatter_indices, token_vectors, f"a{pooling}", include_self=False)
    sums = pooled.index_add(0, indices.row_indices, token_vectors * indices.token_mask[:, None])
    return sums / indices.token_counts[:, None]
