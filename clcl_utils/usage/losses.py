"""Eq. 1 and Eq. 3 of the CLCL paper, with f(x, y) = exp(cosine(x, y) / temperature).

Both are the ratio f(x, x+) / (f(x, x+) + f(x, x-)), which equals sigmoid(cosine(x, x+) - cosine(x, x-)).
"""

import torch
from torch.nn import functional as F

from ..training.curriculum import compute_difficulty_from_cosines


def compute_contrastive_loss(
    anchor: torch.Tensor, positive: torch.Tensor, negative: torch.Tensor, temperature: float = 1.0
) -> torch.Tensor:
    """Compute the terms of Eq. 1, -log(f(x, x+) / (f(x, x+) + f(x, x-))).

    Args:
        anchor: [row_count, hidden_size] x.
        positive: [row_count, hidden_size] x+, a usage of the same expression with the same label.
        negative: [row_count, hidden_size] x-, a usage of the same expression with the opposite label.
        temperature: Divisor of the cosines.

    Returns:
        [row_count] loss of each anchor. Eq. 1 is their sum.
    """
    margin = F.cosine_similarity(anchor, positive) - F.cosine_similarity(anchor, negative)
    return -F.logsigmoid(margin / temperature)


def compute_difficulty(anchor: torch.Tensor, positive: torch.Tensor, negative: torch.Tensor) -> torch.Tensor:
    """Compute Eq. 3, d = f(x, x+) / (f(x, x+) + f(x, x-)).

    Args:
        anchor: [row_count, hidden_size] x.
        positive: [row_count, hidden_size] x+.
        negative: [row_count, hidden_size] x-.

    Returns:
        [row_count] d of each anchor. Despite the paper's name for it, a high d is an easy example.
    """
    return compute_difficulty_from_cosines(F.cosine_similarity(anchor, positive), F.cosine_similarity(anchor, negative))
