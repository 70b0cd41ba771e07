"""Tokenize texts, and cut them into passages around their targets."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any

import numpy as np
import torch

from ..text.words import Span
from .packing import concatenate_ranges

_TOKENIZER_BATCH_SIZE = 1024  # texts per call, which bounds the memory of the tokenizer's output


@dataclass(frozen=True)
class TokenizedDataset:
    """The rows of a table as the encoder reads them. Rows that share a passage are encoded together.

    Attributes:
        passages: Token ids of each passage, including the special tokens.
        passage_indices: [row_count] index of each row's passage.
        target_positions: For each row, the positions of its target's tokens in its passage.
        frozen_hidden_states: [token_count, hidden_size] output of the frozen layers for `token_ids`, if cached.
    """

    passages: list[np.ndarray]
    passage_indices: np.ndarray
    target_positions: list[list[int]]
    frozen_hidden_states: torch.Tensor | None = None

    def __len__(self) -> int:
        return len(self.passage_indices)

    @cached_property
    def token_ids(self) -> np.ndarray:
        """[token_count] all passages, concatenated."""
        return np.concatenate(self.passages)

    @cached_property
    def passage_lengths(self) -> np.ndarray:
        """[passage_count] token count of each passage."""
        return np.array([len(passage) for passage in self.passages])

    @cached_property
    def _passage_starts(self) -> np.ndarray:
        return np.cumsum(self.passage_lengths) - self.passage_lengths

    def get_token_indices(self, passages: np.ndarray) -> np.ndarray:
        """Return the indices in `token_ids` of all tokens of `passages`."""
        return concatenate_ranges(self._passage_starts[passages], self.passage_lengths[passages])

    def group_rows_by_passage(self) -> list[np.ndarray]:
        """Return the row indices of each passage."""
        rows = np.argsort(self.passage_indices, kind="stable")
        return np.split(rows, np.cumsum(np.bincount(self.passage_indices))[:-1])


def select_window(first: int, last: int, text_length: int, window: int, max_length: int) -> Span:
    """Select the range of tokens that is encoded for a target.

    The range starts on a grid, so that neighbouring targets share it. It depends on no other row.

    Args:
        first: Index of the target's first token.
        last: Index of the target's last token.
        text_length: Token count of the text.
        window: Minimum length of the range, if the text is that long.
        max_length: Maximum length of the range.

    Returns:
        The start index and the exclusive end index.
    """
    size = min(max(window, last + 1 - first + window // 2), max_length, text_length)
    grid_step = max(1, window // 4)
    start = round((first + last + 1 - size) / 2 / grid_step) * grid_step
    start = min(max(start, last + 1 - size), first)
    start = max(0, min(start, text_length - size))
    return start, start + size


def _merge_windows(windows: list[Span], max_length: int) -> list[Span]:
    """Replace each window with the union of the windows that overlap it, up to `max_length` tokens."""
    unions: list[list[int]] = []
    union_by_window = {}
    for start, end in sorted(set(windows)):
        if not unions or start >= unions[-1][1] or end - unions[-1][0] > max_length:
            unions.append([start, end])
        unions[-1][1] = max(end, unions[-1][1])
        union_by_window[start, end] = unions[-1]
    return [(union_by_window[window][0], union_by_window[window][1]) for window in windows]


def _compose_unicode(text: str, spans: list[Span]) -> tuple[str, list[Span]]:
    """Convert `text` to NFC, which encoders are trained on, and shift `spans` accordingly."""
    if unicodedata.is_normalized("NFC", text):
        return text, spans

    def shift_offset(offset: int) -> int:
        return len(unicodedata.normalize("NFC", text[:offset]))

    return unicodedata.normalize("NFC", text), [(shift_offset(start), shift_offset(end)) for start, end in spans]


def _iterate_encodings(tokenizer: Any, texts: Sequence[str]) -> Iterator[tuple[list[int], list[Span]]]:
    """Yield the token ids of each text, without special tokens, and their character offsets."""
    for text_batch in batched(texts, _TOKENIZER_BATCH_SIZE):  # noqa: B911
        encodings = tokenizer(
            list(text_batch),
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        for token_ids, offsets in zip(encodings["input_ids"], encodings["offset_mapping"], strict=True):
            if token_ids:
                yield token_ids, offsets
            else:  # The tokenizer dropped every character.
                yield [tokenizer.unk_token_id], [(0, 1)]


def _get_special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Return the ids that `tokenizer` puts before a text, and those after it."""
    encoding = tokenizer("a", return_special_tokens_mask=True)
    is_special = encoding["special_tokens_mask"]
    text_start = is_special.index(0)
    text_end = len(is_special) - is_special[::-1].index(0)
    return encoding["input_ids"][:text_start], encoding["input_ids"][text_end:]


def _find_target_tokens(spans: list[Span], token_starts: Sequence[int], token_ends: Sequence[int]) -> list[int]:
    """Return the indices of the tokens that overlap `spans`, or of the next token if none does."""
    indices: set[int] = set()
    for start, end in spans:
        indices.update(range(bisect_right(token_ends, start), bisect_left(token_starts, end)))
    return sorted(indices) or [min(bisect_right(token_ends, spans[0][0]), len(token_ends) - 1)]


def tokenize_targets(
    tokenizer: Any,
    texts: Sequence[str],
    spans: Sequence[list[Span]],
    window: int,
    max_length: int,
    merge_windows: bool = False,
) -> TokenizedDataset:
    """Tokenize each distinct text once, and find each row's target by character overlap.

    Args:
        tokenizer: A fast tokenizer of transformers.
        texts: The text of each row.
        spans: The character ranges of each row's target.
        window: Number of tokens to read around a target.
        max_length: Maximum passage length, including the special tokens.
        merge_windows: Whether overlapping windows of one text become one passage. This saves work in training, but
            makes a row's context depend on the other rows.

    Returns:
        The passages and each row's target in them.
    """
    targets_by_text: dict[str, dict[int, list[Span]]] = defaultdict(dict)
    for row, (text, row_spans) in enumerate(zip(texts, spans, strict=True)):
        text, row_spans = _compose_unicode(text, row_spans)
        targets_by_text[text][row] = row_spans

    prefix_ids, suffix_ids = _get_special_tokens(tokenizer)
    max_length -= len(prefix_ids) + len(suffix_ids)
    passages: list[np.ndarray] = []
    passage_indices = np.zeros(len(texts), dtype=np.int64)
    target_positions: list[list[int]] = [[]] * len(texts)
    encodings = _iterate_encodings(tokenizer, list(targets_by_text))
    for spans_by_row, (token_ids, offsets) in zip(targets_by_text.values(), encodings, strict=True):
        token_starts, token_ends = zip(*offsets, strict=True)
        targets = [_find_target_tokens(row_spans, token_starts, token_ends) for row_spans in spans_by_row.values()]
        windows = [select_window(target[0], target[-1], len(token_ids), window, max_length) for target in targets]
        if merge_windows and len(windows) > 1:
            windows = _merge_windows(windows, max_length)

        passage_by_window: dict[Span, int] = {}
        for row, target, (start, end) in zip(spans_by_row, targets, windows, strict=True):
            if (start, end) not in passage_by_window:
                passage_by_window[start, end] = len(passages)
                passages.append(np.array(prefix_ids + token_ids[start:end] + suffix_ids))
            passage_indices[row] = passage_by_window[start, end]
            target_positions[row] = [index - start + len(prefix_ids) for index in target if index < end]
    return TokenizedDataset(passages, passage_indices, target_positions)
