"""Group rows that share a key, and texts that are duplicates or near-duplicates."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import accumulate

import numpy as np
import pandas as pd

from ..text.words import normalize_text

MAX_AFFIX_WORDS = 5
_MIN_SHARED_WORDS = 3  # when one text is the other plus an affix
_MIN_SHARED_WORDS_BETWEEN_AFFIXES = 5  # when both texts have one
_MIN_TEMPLATE_TEXT_COUNT = 6
_MIN_TEMPLATE_FRACTION = 0.05

_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han: a character counts as a word
_TOKEN = re.compile(rf"[^\W{_UNSPACED_SCRIPTS}]+|\w")
# The (prefix, suffix) word counts that are removed from a text to find its near-duplicates.
_AFFIX_LENGTHS = [
    (prefix_length, suffix_length)
    for prefix_length in range(MAX_AFFIX_WORDS + 1)
    for suffix_length in range(MAX_AFFIX_WORDS + 1 - prefix_length)
    if not (prefix_length and suffix_length) or max(prefix_length, suffix_length) <= 2
]


def find_connected_components(keys: Iterable[Iterable[Hashable]]) -> np.ndarray:
    """Group the rows that share a key, directly or through other rows.

    Args:
        keys: The keys of each row.

    Returns:
        [row_count] group ids, numbered in order of first appearance.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_row_by_key: dict[Hashable, int] = {}
    edges: list[tuple[int, int]] = []
    for row, row_keys in enumerate(keys):
        linked_rows = {first_row_by_key.setdefault(key, row) for key in row_keys}
        edges.extend((row, linked_row) for linked_row in linked_rows | {row})
    if not edges:
        return np.zeros(0, dtype=int)
    graph = coo_array((np.ones(len(edges)), np.array(edges).T))
    return connected_components(graph, directed=False)[1]


def get_text_key(text: str) -> str:
    """Return a key that is equal for texts that differ only in case, spacing or punctuation."""
    return re.sub(r"\W+", "", normalize_text(text).casefold()) or text


def _iterate_cores(text: str) -> Iterator[tuple[int, bool]]:
    """Yield the hash of `text` without each short affix, and whether that core alone proves a near-duplicate.

    A short core is weak evidence, and counts only if it is the whole of another text.
    """
    words = _TOKEN.findall(normalize_text(text).casefold())
    letters = "".join(words) or text
    offsets = [0, *accumulate(map(len, words))]
    yield hash(letters), True
    for prefix_length, suffix_length in _AFFIX_LENGTHS[1:]:
        affix_length = prefix_length + suffix_length
        core_length = len(words) - affix_length
        if core_length >= max(_MIN_SHARED_WORDS, affix_length):
            core = letters[offsets[prefix_length] : offsets[len(words) - suffix_length]]
            yield hash(core), core_length >= max(_MIN_SHARED_WORDS_BETWEEN_AFFIXES, 2 * affix_length)


def group_texts(texts: Iterable[str], *, ignore_templates: bool = False) -> np.ndarray:
    """Group texts that differ only in case, spacing, punctuation, or a prefix or suffix of a few words.

    Each text has a bounded number of keys, so time and memory are linear in the total length.

    Args:
        texts: One text per row.
        ignore_templates: Do not link texts by a core that over 5% of them share, as generated sentences do. One
            such group could not be divided among the splits.

    Returns:
        [row_count] group ids, numbered in order of first appearance.
    """
    texts = list(texts)
    cores_by_text = {text: list(_iterate_cores(text)) for text in dict.fromkeys(texts)}
    whole_texts = {cores[0][0] for cores in cores_by_text.values()}
    text_counts = Counter(core for cores in cores_by_text.values() for core, _ in cores)
    template_count = max(_MIN_TEMPLATE_TEXT_COUNT, _MIN_TEMPLATE_FRACTION * len(whole_texts))

    keys_by_text = {}
    for text, cores in cores_by_text.items():
        keys = [cores[0][0]]
        for core, is_sufficient in cores[1:]:
            is_template = ignore_templates and text_counts[core] > template_count
            if text_counts[core] > 1 and (is_sufficient or core in whole_texts) and not is_template:
                keys.append(core)
        keys_by_text[text] = keys
    return find_connected_components(keys_by_text[text] for text in texts)


def get_target_keys(usages: pd.DataFrame) -> list[tuple[str, str]]:
    """Identify each usage by its sentence and its target words, ignoring case, spacing and punctuation."""
    text_keys = {text: get_text_key(text) for text in usages["text"].unique()}
    keys = []
    for text, spans in zip(usages["text"], usages["spans"], strict=True):
        target = " ".join(text[start:end] for start, end in spans)
        keys.append((text_keys[text], get_text_key(target)))
    return keys
