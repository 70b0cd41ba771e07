"""Losses over a batch of phrases."""

import torch
from torch.nn import functional as F

RELATED_TARGET_FRACTION = 0.2  # of the graded loss's target distribution


def compute_triplet_loss(
    anchor: torch.Tensor, positive: torch.Tensor, negative: torch.Tensor, margin: float
) -> torch.Tensor:
    """Compute the loss of section 3.2, max(0, distance(a, p) - distance(a, n) + margin).

    Args:
        anchor: [triplet_count, size] vectors of phrases.
        positive: [triplet_count, size] vectors of phrases with the anchor's sense.
        negative: [triplet_count, size] vectors of phrases with another sense.
        margin: In Euclidean distance.

    Returns:
        The mean over the triplets, a scalar.
    """
    return F.triplet_margin_loss(anchor, positive, negative, margin)


def compute_infonce_loss(
    vectors: torch.Tensor,
    same_sense_mask: torch.Tensor,
    candidate_mask: torch.Tensor,
    temperature: float,
    margin: float,
    related_mask: torch.Tensor | None = None,
) -> torch.Tensor:
    """Compute InfoNCE: each phrase must identify the phrases of its sense among its candidates.

    Args:
        vectors: [phrase_count, size].
        same_sense_mask: [phrase_count, phrase_count] whether two phrases have the same sense.
        candidate_mask: [phrase_count, phrase_count] the phrases that each row's softmax is over.
        temperature: Divisor of the cosines.
        margin: Subtracted from the cosine of each positive.
        related_mask: [phrase_count, phrase_count]. If given, the loss is graded: phrases of related senses get
            `RELATED_TARGET_FRACTION` of the target, so that they rank between the translations and the rest.

    Returns:
        The mean cross-entropy of the phrases that have a positive, a scalar.
    """
    unit_vectors = F.normalize(vectors)
    logits = (unit_vectors @ unit_vectors.T - margin * same_sense_mask) / temperature
    log_probabilities = logits.masked_fill(~candidate_mask, -1e4).log_softmax(dim=1)

    target = F.normalize((same_sense_mask & candidate_mask).float(), p=1)
    has_positive = target.any(dim=1, keepdim=True)
    if related_mask is not None:
        related_target = F.normalize((related_mask & candidate_mask & ~same_sense_mask).float(), p=1)
        target = F.normalize((1 - RELATED_TARGET_FRACTION) * target + RELATED_TARGET_FRACTION * related_target, p=1)
    return -(target * log_probabilities * has_positive).sum() / has_positive.sum().clamp(min=1)
