"""Determine which characters of a text are the target: from spans, <b> tags, [brackets] or the expression."""

import json
import re
from functools import lru_cache
from numbers import Integral
from typing import Any

import regex

from ..text.function_words import get_function_words
from ..text.grammar import get_all_candidate_lemmas, get_candidate_lemmas, get_headword, get_required_words
from ..text.locate import get_word_orders, join_spans, locate
from ..text.words import WORD, Span, is_known_word, split_words

_BOLD = re.compile(r"<b>(.*?)</b>", re.IGNORECASE | re.DOTALL)
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_CLAUSE_PUNCTUATION = re.compile(r"[.,;:—–]")
# These scripts attach particles and prepositions to a word, so a target may be a part of one.
_AGGLUTINATING_SCRIPT = regex.compile(r"[\p{Hangul}\p{Arabic}\p{Hebrew}]")
_MAX_WORD_LENGTH = 50
_SPAN_CAUSES = (
    "The text may have been edited after the spans were computed, or the spans count words (pass "
    'span_unit="words" to `read_usages`), bytes, or from 1. They must count characters from 0, and exclude `end`.'
)


def _strip_markup(text: str, marks: list[re.Match[str]]) -> tuple[str, list[Span]]:
    """Remove the markup of `marks` from `text`, and return the spans of their contents in the result."""
    plain_text = ""
    spans = []
    cursor = 0
    for mark in marks:
        plain_text += text[cursor : mark.start()]
        spans.append((len(plain_text), len(plain_text) + len(mark[1])))
        plain_text += mark[1]
        cursor = mark.end()
    plain_text += text[cursor:]
    return plain_text, join_spans(plain_text, spans)


def strip_bold(text: str) -> tuple[str, list[Span]]:
    """Return `text` without its <b> tags, and the spans that they enclosed."""
    return _strip_markup(text, list(_BOLD.finditer(text)))


def strip_brackets(text: str) -> tuple[str, list[Span]]:
    """Return `text` without its square brackets, and the spans that they enclosed."""
    return _strip_markup(text, list(_BRACKETS.finditer(text)))


def _get_forms(text: str, language: str) -> list[str]:
    return [word.form for word in split_words(text, language)]


def _count_matching_words(words: list[str], other_words: list[str], language: str) -> int:
    """Count the `words` that share a lemma with any of `other_words`."""
    lemmas = get_all_candidate_lemmas(other_words, language)
    return sum(not lemmas.isdisjoint(get_candidate_lemmas(word, language)) for word in words)


def _get_term_forms(expression: str, language: str) -> list[list[str]]:
    """Return the required words of `expression` in each of its word orders."""
    return [[term.form for term in order] for order in get_word_orders(expression, language)]


def _contains_expression(words: list[str], expression: str, language: str) -> bool:
    orders = _get_term_forms(expression, language)
    return any(_count_matching_words(order, words, language) == len(order) for order in orders)


def _is_aside(content: str, expression: str, language: str) -> bool:
    """Return whether the `content` of a pair of brackets is a clause or list that merely contains `expression`."""
    occurrences = locate(expression, content, language=language)
    if not occurrences:
        return False
    margins = [content[: occurrences[0][0][0]], content[occurrences[0][-1][1] :]]
    if any(WORD.search(margin) and _CLAUSE_PUNCTUATION.search(margin) for margin in margins):
        return True
    words = _get_forms(" ".join(margins), language)
    return len(words) >= 4 or len(set(words) - get_function_words(language)) >= 2


def _find_target_brackets(text: str, expression: str | None, language: str) -> list[re.Match[str]]:
    """Return the brackets that mark the target, as opposed to editorial ones such as "[sic]", "[1]" and "[T]he"."""
    marks = [mark for mark in _BRACKETS.finditer(text) if re.search(r"[^\W\d]", mark[1]) and mark[1].lower() != "sic"]
    whole_word_marks = []
    for mark in marks:
        plain_text, spans = _strip_markup(text, [mark])
        if not _cuts_word(plain_text, spans, language):
            whole_word_marks.append(mark)
    if expression is None or not marks:
        return whole_word_marks or marks

    expression_words = _get_forms(expression, language)
    required_words = [word for order in _get_term_forms(expression, language) for word in order]
    target_marks = []
    marked_words = []
    for mark in whole_word_marks:
        words = _get_forms(mark[1], language)
        is_related = _count_matching_words(expression_words + required_words, words, language)
        if is_related and not _is_aside(mark[1], expression, language):
            target_marks.append(mark)
            marked_words += words
    if not _count_matching_words(required_words, marked_words, language):
        return []
    # An editor's "[ice]" is not the target if the entire expression can be located.
    if _contains_expression(marked_words, expression, language) or not locate(expression, text, language=language):
        return target_marks
    return []


def _parse_spans(text: str, spans: Any) -> list[Span]:
    """Convert one pair, a sequence of pairs or their string form to sorted spans within `text`."""
    try:
        if isinstance(spans, str):
            spans = json.loads(spans.replace("(", "[").replace(")", "]"))
        pairs = [(start, end) for start, end in ([spans] if isinstance(spans[0], Integral) else spans)]
        parsed_spans = [(int(start), int(end)) for start, end in pairs]
        if parsed_spans != pairs:
            raise ValueError
    except (TypeError, ValueError, LookupError, OverflowError):
        raise ValueError("`spans` must be a list of (start, end) pairs of whole numbers.") from None
    for start, end in parsed_spans:
        if not 0 <= start < end <= len(text):
            raise ValueError(f"a span is outside its text, or empty. {_SPAN_CAUSES}")
        if text[start:end].isspace():
            raise ValueError(f"a span contains only white space. {_SPAN_CAUSES}")
    return sorted(parsed_spans)


def _is_inside_word(text: str, offset: int, language: str) -> bool:
    if not 0 < offset < len(text) or text[offset - 1] == " " or text[offset] == " ":
        return False
    word = WORD.search(text, max(0, offset - _MAX_WORD_LENGTH))
    while word and word.end() <= offset:
        word = WORD.search(text, word.end())
    if not word or word.start() >= offset:
        return False
    if text[offset : offset + 3].lower() in ("n't", "n’t") or _AGGLUTINATING_SCRIPT.match(text, offset):
        return False
    parts = [text[word.start() : offset], text[offset : word.end()]]
    is_missing_space = all(len(part) > 2 and is_known_word(part, language) for part in parts)  # "behindthe"
    return not is_missing_space or is_known_word(word[0], language)


def _cuts_word(text: str, spans: list[Span], language: str) -> bool:
    return any(_is_inside_word(text, offset, language) for span in spans for offset in span)


@lru_cache(maxsize=100_000)
def _is_consistent(target: str, expression: str, language: str) -> bool:
    """Return whether `target` has all words of `expression`, or consists of some of them."""
    if target.lower() == expression.lower() or expression.lower() in get_candidate_lemmas(target, language):
        return True
    shorter, longer = sorted([target.lower(), expression.lower()], key=len)
    if longer.isalpha() and len(shorter) > 2 and shorter in longer:  # a faulty lemma, as "hop" for "hoping"
        return True
    words = _get_forms(target, language)
    if not words or not get_word_orders(expression, language):
        return not words and not get_word_orders(expression, language)
    # A derived expression may be the headword of a headword: "laid" gives "lay", and "lay" gives "lie".
    if _contains_expression(words + [get_headword(word, language) for word in words], expression, language):
        return True
    content_words = [word for word in words if word not in get_function_words(language)]
    required_words = get_required_words(expression, language)
    return 0 < len(content_words) == _count_matching_words(content_words, required_words, language)


def _contradicts_expression(text: str, spans: list[Span], expression: str, language: str) -> bool:
    """Return whether `spans` mark other words than `expression`. A variant or an unknown inflection does not."""
    target = " ".join(text[start:end] for start, end in spans)
    if _is_consistent(target, expression, language):
        return False
    words = _get_forms(target, language)
    required_words = get_required_words(expression, language)
    is_related = _count_matching_words(required_words, words, language) > 0
    # In another language, or for an identifier in `expression`, different spellings are no evidence.
    is_dictionary_form = all(word.isalpha() and is_known_word(word, language) for word in required_words)
    if not required_words or (len(required_words) == 1 and not is_dictionary_form and not is_related):
        return False
    for occurrence in locate(expression, text, max_gap=1, language=language):
        first = occurrence[0][0]
        last = occurrence[-1][1]
        overlapping_spans = [(start, end) for start, end in spans if start < last and first < end]
        margins = [text[start:first] + text[last:end] for start, end in overlapping_spans]
        is_shifted = any(map(WORD.search, margins))
        if is_shifted or not is_related:
            return True
    has_common_prefix = any(word[:2] == required[:2] for word in words for required in required_words)
    return is_dictionary_form and not is_related and not has_common_prefix


def _get_headwords(text: str, spans: list[Span], language: str) -> list[str]:
    target = " ".join(text[start:end] for start, end in spans)
    headwords = []
    for word in split_words(target, language):
        is_capitalized = target[word.start].isupper()  # which marks a German noun
        headwords.append(get_headword(word.form.capitalize() if is_capitalized else word.form, language))
    return headwords


def _derive_expression(text: str, spans: list[Span], language: str) -> str:
    """Name the expression of a row that has none by the headwords of its target."""
    target = " ".join(text[start:end] for start, end in spans)
    headwords = _get_headwords(text, spans, language)
    if not headwords or "".join(headwords) == target:  # punctuation, or a script without spaces
        return target
    return " ".join(headwords)


def _find_spans(text: str, expression: str | None, language: str) -> tuple[str, list[Span]]:
    """Return `text` without its markup and the spans of the target, for a row without `spans`."""
    marks = list(_BOLD.finditer(text)) or _find_target_brackets(text, expression, language)
    if marks:
        text, spans = _strip_markup(text, marks)
        if _cuts_word(text, spans, language):
            raise ValueError("the markup cuts through a word. Mark whole words, with their endings.")
        headwords = _get_headwords(text, spans, language)
        first_half = headwords[: len(headwords) // 2]
        is_repeated = len(spans) > 1 and headwords == first_half * 2
        if expression is not None and len(first_half) < len(get_required_words(expression, language)):
            is_repeated = False  # "[face] to [face]"
    elif expression is None:
        raise ValueError("no target is marked. Put [brackets] around it, or add an `expression` column.")
    else:
        occurrences = locate(expression, text, language=language, prefer_exact=True)
        if not occurrences:
            raise ValueError(
                "the expression is not in the text. Mark its words with <b>…</b>, give `spans`, or name the `language`."
            )
        spans = occurrences[0]
        is_repeated = len(occurrences) > 1
    if is_repeated:
        raise ValueError("the target occurs twice. Put [brackets] around one, and give the other its own row.")
    return text, _parse_spans(text, spans)


def find_target(text: str, expression: str | None, spans: Any, language: str) -> tuple[str, str, list[Span]]:
    """Determine the target of one usage from `spans`, <b> tags, [brackets] or `expression`, in this order.

    Args:
        text: The text, with or without markup.
        expression: The dictionary form of the target, or None to derive it from the marked words.
        spans: One (start, end) pair of character offsets, a sequence of pairs, their string form, or None.
        language: ISO 639-1 code, for inflections.

    Returns:
        The text without the target's markup, the expression, and the sorted spans.

    Raises:
        ValueError: The target is missing, occurs twice, cuts through a word or contradicts `expression`. The message
            depends only on the kind of problem, so that a caller can group rows by it.
    """
    has_spans = spans is not None
    if has_spans:
        spans = _parse_spans(text, spans)
        if _cuts_word(text, spans, language):
            raise ValueError(f"a span cuts through a word. {_SPAN_CAUSES}")
    else:
        text, spans = _find_spans(text, expression, language)
    if expression and _contradicts_expression(text, spans, expression, language):
        causes = _SPAN_CAUSES if has_spans else "Correct the markup or the `expression`."
        raise ValueError(f"the target's words are not those of the row's `expression`. {causes}")
    return text, expression or _derive_expression(text, spans, language), spans
