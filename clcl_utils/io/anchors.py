"""Anchors: a record of what each span covers, from which the span is restored after its text was edited."""

import unicodedata
from typing import Any

from .cells import parse_literal

ANCHOR_COLUMN = "span_anchors"

type Anchor = tuple[str, int, int]  # the span's text, which occurrence it is (from 1), and the occurrence count


def _find_occurrences(text: str, piece: str) -> list[int]:
    """Return the offsets of `piece` as whole words or, if there are none, as a substring."""
    offsets = []
    offset = text.find(piece)
    while offset >= 0:
        offsets.append(offset)
        offset = text.find(piece, offset + 1)
    word_offsets = []
    for start in offsets:
        end = start + len(piece)
        if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
            word_offsets.append(start)
    return word_offsets or offsets


def _normalize_typography(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").split())


def _differs_only_in_typography(text: str, anchor: Anchor) -> bool:
    """Return whether the anchor's words were unique, and still are in another Unicode form or spacing."""
    piece, _, occurrence_count = anchor
    return occurrence_count == len(_find_occurrences(_normalize_typography(text), _normalize_typography(piece))) == 1


def create_anchors(text: Any, spans: Any) -> list[Anchor] | None:
    """Return one anchor for each of `spans`, or None if they are not spans of `text`."""
    anchors = []
    try:
        for start, end in parse_literal(spans):
            piece = text[start:end]
            offsets = _find_occurrences(text, piece)
            anchors.append((piece, offsets.index(start) + 1, len(offsets)))
    except (TypeError, ValueError, AttributeError):
        return None
    return anchors


def restore_spans(text: str, spans: Any, anchors: Any) -> Any:
    """Move `spans` to where their anchors are in `text`.

    Args:
        text: The row's text, which may have been edited since `anchors` was created.
        spans: The row's spans, as a list or its string.
        anchors: The result of `create_anchors`, as a list or its string.

    Returns:
        The current spans. They are `spans` if that was itself edited, and None if only the typography of
        the target changed, so that the caller locates the target anew.

    Raises:
        ValueError: The edit changed the target's words, or added or removed an occurrence of them. Locating the
            expression anew could then select another occurrence, in any inflection.
    """
    try:
        pairs = list(zip(parse_literal(spans), parse_literal(anchors), strict=True))
        if any(end - start != len(piece) for (start, end), (piece, _, _) in pairs):
            return spans
    except (TypeError, ValueError):
        return spans

    restored = []
    shifts = [0]
    for (start, _), (piece, occurrence, occurrence_count) in pairs:
        offsets = _find_occurrences(text, piece)
        if len(offsets) == occurrence_count:
            restored.append((offsets[occurrence - 1], offsets[occurrence - 1] + len(piece)))
            shifts.append(offsets[occurrence - 1] - start)
    if len(restored) == len(pairs):
        return restored
    for shift in shifts:  # The target is intact if it stayed, or moved as a whole with one of its spans.
        if all(start + shift in _find_occurrences(text, piece) for (start, _), (piece, _, _) in pairs):
            return [(start + shift, end + shift) for (start, end), _ in pairs]
    if all(_differs_only_in_typography(text, anchor) for _, anchor in pairs):
        return None
    raise ValueError(
        "the text was edited after `export`, and the target's words changed or occur a different number of times. "
        "Clear `spans` and put [brackets] around the target."
    )
