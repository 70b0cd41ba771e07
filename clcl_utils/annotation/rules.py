"""Decide whether the words of a match are an idiom, or co-occur by chance.

`locate` is told that its expression is in the text. In running text it mostly is not, so a gap or a change of word
order must be one that a writer would make. The fewer content words an idiom has, the less it may vary.
"""

import re
from itertools import pairwise

from ..text.function_words import get_function_words
from ..text.grammar import Term, get_all_candidate_lemmas, lemmatize, parse_expression
from ..text.locate import LemmaIndex, Match
from ..text.words import UNSEGMENTED_LANGUAGES, Word, split_words

MAX_GAP = 8  # words between two terms

_CLAUSE_BOUNDARY = re.compile(r"[.,;:!?()—–，、]")
_REFLEXIVE = re.compile(r"\w+sel(?:f|ves)|sich|[md]ich|[md]ir|uns|euch")

_PASSIVE_MARKERS = frozenset({"be", "get", "have", "that", "which"})  # "the ice was broken", "the ice that broke"
_PREPOSITIONS = get_function_words("en", "connective") | {"to"}
_LINKING_WORDS = _PREPOSITIONS | get_function_words("en", "particle", "other")
_DEMONSTRATIVES = frozenset({"this", "that", "these", "those"})
_POSSESSIVES = get_function_words("en", "possessive")
_DETERMINERS = get_function_words("en", "article") | _POSSESSIVES | _DEMONSTRATIVES
_PRONOUNS = get_function_words("en", "pronoun", "placeholder")
_STOP_WORDS = _LINKING_WORDS | {"be", "it", "me", "one", "you"}
_NON_CONTENT_WORDS = (_STOP_WORDS - {"be"}) | {"any", "here", "now", "some", "such", "then", "too"}
_PHRASE_BOUNDARIES = _LINKING_WORDS - _DEMONSTRATIVES - {"all", "no", "not", "of", "so"}

_GERMAN_AUXILIARIES = frozenset({"haben", "sein", "werden"})
_GERMAN_PREPOSITIONS = get_function_words("de", "connective") - {"nicht"}


def _get_next_word(index: LemmaIndex, word_index: int) -> Word | None:
    """Return the word after `word_index`, or None at the end of a clause."""
    if word_index + 1 == len(index.words):
        return None
    word, next_word = index.words[word_index : word_index + 2]
    return None if _CLAUSE_BOUNDARY.search(index.text, word.end, next_word.start) else next_word


def _starts_noun_phrase(index: LemmaIndex, word: Word | None) -> bool:
    if word is None:
        return False
    if index.text[word.start].isupper() or _REFLEXIVE.fullmatch(word.form):
        return True
    if index.language == "en":
        return word.form in _PRONOUNS or word.form in _DETERMINERS
    initial_words = get_function_words(index.language, "article", "pronoun", "placeholder")
    return word.form in initial_words or lemmatize(word.form, index.language) in initial_words


def _crosses_clause_boundary(index: LemmaIndex, match: Match, expression: str) -> bool:
    first_word = index.words[match.indices[0]]
    last_word = index.words[match.indices[-1]]
    if not _CLAUSE_BOUNDARY.search(index.text, first_word.end, last_word.start) or _CLAUSE_BOUNDARY.search(expression):
        return False
    is_contiguous = match.indices[-1] - match.indices[0] < len(match.indices)
    return not (is_contiguous and len(match.indices) > 2)  # "hook, line and sinker"


def _matches_verbatim(index: LemmaIndex, match: Match, expression: str) -> bool:
    """Return whether the text has all words of an expression with one term, such as "to boot" or "beside oneself"."""
    forms = [word.form for word in split_words(expression, index.language)]
    start = match.indices[0] - forms.index(match.terms[0].form)
    words = index.words[start : start + len(forms)] if start >= 0 else []
    return len(words) == len(forms) and all(
        word.form == form or (form.endswith("self") and _REFLEXIVE.fullmatch(word.form))
        for word, form in zip(words, forms, strict=True)
    )


def _is_valid_single_term_match(index: LemmaIndex, match: Match, expression: str) -> bool:
    term = match.terms[0]
    if _matches_verbatim(index, match, expression):
        return True
    if term.form in get_function_words(index.language) or term.article:
        return False
    next_word = _get_next_word(index, match.indices[0])
    if term.slot_after == "reflexive":  # "kick oneself"
        return next_word is not None and bool(_REFLEXIVE.fullmatch(next_word.form))
    return len(split_words(re.sub(r"\(.*\)", "", expression), index.language)) == 1


def _takes_object(index: LemmaIndex, match: Match) -> bool:
    """Return whether the last word of an English match is a preposition with an object, as in "in ghosts"."""
    next_word = _get_next_word(index, match.indices[-1])
    if next_word is None or match.terms[-1].form not in _PREPOSITIONS:
        return False
    return next_word.form not in _PHRASE_BOUNDARIES - {"what", "which"}


def _is_valid_phrasal_verb(index: LemmaIndex, match: Match) -> bool:
    """Check "do someone in": its object is a short noun phrase, and its particle is not a preposition."""
    verb_index, particle_index = match.indices
    object_words = index.words[verb_index + 1 : particle_index]
    if object_words:
        is_name = index.text[object_words[-1].start].isupper()
        max_length = 3 if object_words[0].form in _DETERMINERS else 1 + is_name
        has_linking_word = any(word.form in _LINKING_WORDS for word in object_words[1:])
        is_valid = _starts_noun_phrase(index, object_words[0]) and len(object_words) <= max_length
        return is_valid and not has_linking_word and not _takes_object(index, match)
    if match.terms[1].slot_after:  # "take in someone"
        return True
    preceding_forms = [word.form for word in index.words[max(0, verb_index - 2) : verb_index]]
    is_passive = not get_all_candidate_lemmas(preceding_forms, "en").isdisjoint({"be", "get"})
    is_participle = index.words[verb_index].form.endswith(("ed", "n", "ne", "t"))
    return is_passive and is_participle and not _takes_object(index, match)


def _is_valid_english_gap(left: Term, right: Term, gap: list[Word], is_long_idiom: bool) -> bool:
    """Check the words between two terms. A long idiom is unlikely to match by chance, and may contain a phrase."""
    forms = [word.form for word in gap]
    if left.slot_after == "reflexive":
        return any(map(_REFLEXIVE.fullmatch, forms))
    if not forms:
        return True
    if not left.slot_after and {left.form, right.form} <= _STOP_WORDS:
        return False
    if left.form in ("have", "do") and forms[0] not in _PRONOUNS:  # an auxiliary, as in "had tried a few"
        has_verb = any(form.endswith("ed") or lemmatize(form) in ("be", "go") for form in forms)
        if has_verb or (forms[0] == "not" and len(forms) > 1):
            return False
    if left.slot_after == "object":
        return True
    if left.slot_after == "possessive" and _POSSESSIVES.isdisjoint(forms):
        return len(forms) <= 2 and _PHRASE_BOUNDARIES.isdisjoint(forms)
    return is_long_idiom or _PHRASE_BOUNDARIES.isdisjoint(forms)


def _is_unmodified(index: LemmaIndex, match: Match) -> bool:
    """Return whether `match` has the dictionary form's word forms and order, and gaps only at its placeholders."""
    has_same_forms = all(index.words[i].form == term.form for term, i in zip(match.terms, match.indices, strict=True))
    return has_same_forms and not match.is_reordered and index.is_exact(match)


def _is_fixed_english_phrase(terms: tuple[Term, ...]) -> bool:
    """Return whether an idiom has no verb and at most one content word, as "on the side" and "no way" have."""
    forms = [term.form for term in terms]
    content_forms = [form for form in forms if form not in _NON_CONTENT_WORDS]
    has_auxiliary = not get_all_candidate_lemmas(forms, "en").isdisjoint({"be", "do", "have"})
    return forms[0] in _NON_CONTENT_WORDS - {"not"} and len(content_forms) <= 1 and not has_auxiliary


def _is_valid_english_match(index: LemmaIndex, match: Match) -> bool:
    terms = match.terms
    gaps = index.get_gaps(match)
    gap_length = sum(map(len, gaps))
    content_terms = [term for term in terms if term.form not in _STOP_WORDS]
    if match.is_reordered:
        is_passive = _PASSIVE_MARKERS & get_all_candidate_lemmas((word.form for word in gaps[-1]), "en")
        has_main_verb = terms[-1] in content_terms and terms[-1].form != "have"
        return len(content_terms) > 1 and has_main_verb and bool(is_passive) and gap_length <= 4

    if _is_fixed_english_phrase(terms) and not _is_unmodified(index, match):
        return False
    if len(terms) == 2 and terms[1].form in _LINKING_WORDS:
        if "object" in (terms[0].slot_after, terms[1].slot_after):
            return _is_valid_phrasal_verb(index, match)
        if terms[0].form in ("be", "do", "have") and _takes_object(index, match):  # "be in"
            return False
    if len(content_terms) == 1 and terms[0] not in content_terms:  # "in the works", but not "in working"
        form = index.words[match.indices[terms.index(content_terms[0])]].form
        is_contiguous = match.indices[-1] - match.indices[0] < len(terms)
        lacks_determiner = is_contiguous and any(term.article or term.slot_before for term in terms[1:])
        if lacks_determiner or (form != content_terms[0].form and form.endswith(("ing", "ed"))):
            return False

    is_long_idiom = len(terms) > 2 and len(content_terms) > 1
    for (left, right), gap in zip(pairwise(terms), gaps, strict=True):
        if not _is_valid_english_gap(left, right, gap, is_long_idiom):
            return False
    slot_count = sum(bool(term.slot_after) for term in terms[:-1])
    modifier_count = (0, 1, 3)[min(len(content_terms), 2)]
    object_count = len(terms) > 2 and terms[0] in content_terms
    return gap_length <= 2 * slot_count + modifier_count + object_count


def _has_german_word_class(index: LemmaIndex, term: Term, word_index: int, is_noun: bool) -> bool:
    """Return whether a noun matches a noun, and any other term another word: "das Sagen" is not "gesagt"."""
    word = index.words[word_index]
    is_capitalized = index.text[word.start].isupper()
    if is_noun:
        has_same_stem = word.form[0] == term.form[0] or lemmatize(word.form, "de") == lemmatize(term.form, "de")
        return has_same_stem and (is_capitalized or index.text.islower())
    is_inside_clause = word_index > 0 and index.text[index.words[word_index - 1].end : word.start].isspace()
    is_written_as_noun = is_capitalized and is_inside_clause and not index.text[word.start : word.end].isupper()
    return term.is_capitalized or term.form in get_function_words("de", "pronoun") or not is_written_as_noun


def _has_german_complement(index: LemmaIndex, match: Match, term: Term, word_index: int) -> bool:
    """Return whether the preposition `term` is followed by what its placeholder stands for."""
    next_word = _get_next_word(index, word_index)
    if term.slot_after == "reflexive":
        return next_word is not None and bool(_REFLEXIVE.fullmatch(next_word.form))
    if term.slot_after:
        return _starts_noun_phrase(index, next_word)
    if len(match.terms) == 2 and any(other.form in _GERMAN_AUXILIARIES for other in match.terms):  # "auf sein"
        is_last = _get_next_word(index, match.indices[-1]) is None
        return is_last and match.indices[1] - match.indices[0] == 1
    return True


def _is_valid_german_match(index: LemmaIndex, match: Match, expression: str) -> bool:
    terms = parse_expression(expression, "de")
    function_words = get_function_words("de") | _GERMAN_AUXILIARIES
    content_terms = [term for term in terms if term.form not in function_words]
    is_initial = expression.lower().startswith(terms[0].form)  # and so capitalized in a proverb, without being a noun
    for term, word_index in zip(match.terms, match.indices, strict=True):
        is_noun = term.is_capitalized and term in content_terms and not (is_initial and term == terms[0])
        if not _has_german_word_class(index, term, word_index, is_noun):
            return False
        has_article = word_index > 0 and index.words[word_index - 1].form == term.article
        if len(content_terms) <= 1 and term.article and not has_article:
            return False
        if term.form in _GERMAN_PREPOSITIONS and not _has_german_complement(index, match, term, word_index):
            return False

    gap_length = sum(map(len, index.get_gaps(match)))
    slot_count = sum(bool(term.slot_after) for term in terms[:-1])
    has_noun_phrase = any(term.is_capitalized and (term.article or len(terms) > 2) for term in content_terms)
    is_separated = match.terms[0] not in terms  # "gab ... ab" for "abgeben"
    has_object = match.is_reordered and (is_separated or bool(terms[0].slot_before))  # "ist mir nicht grün"
    if len(content_terms) <= 1 and not has_noun_phrase and gap_length > slot_count + 2 * has_object:
        return False
    last_term = terms[-1]
    if last_term.form.endswith("n") and not last_term.is_capitalized and last_term.form not in _GERMAN_PREPOSITIONS:
        return is_separated or last_term in (match.terms[0], match.terms[-1])  # only the verb moves
    has_verb = any(not term.is_capitalized and lemmatize(term.form, "de").endswith("n") for term in content_terms)
    if has_verb and (len(terms) > 2 or terms[0].slot_before):  # "jemandem platzt der Kragen"
        return True
    # Without a verb the expression is fixed, as "zur Zeit" is.
    has_auxiliary = any(lemmatize(term.form, "de") in _GERMAN_AUXILIARIES for term in terms)
    if len(content_terms) <= 1 and not (has_verb or has_auxiliary or _is_unmodified(index, match)):
        return False
    return not match.is_reordered and gap_length <= 2 * slot_count + 2 * (len(terms) > 2)


def is_valid_match(index: LemmaIndex, expression: str, match: Match) -> bool:
    """Return whether a match is plausibly the idiom.

    Args:
        index: The sentence.
        expression: The dictionary form of the idiom.
        match: A match of `expression` in the sentence.
    """
    if _crosses_clause_boundary(index, match, expression):
        return False
    if len(match.terms) == 1:
        return _is_valid_single_term_match(index, match, expression)
    if index.language == "en":
        return _is_valid_english_match(index, match)

    gap_lengths = [len(gap) for gap in index.get_gaps(match)]
    if index.language in UNSEGMENTED_LANGUAGES:  # the terms are characters
        return not match.is_reordered and sum(gap_lengths) <= 2 * (len(match.terms) > 4)
    if sum(gap_lengths[1:-1]) > 2 or sum(gap_lengths) > MAX_GAP:  # a verb moves far, and the rest stays together
        return False
    if index.language == "de":
        return _is_valid_german_match(index, match, expression)
    content_count = sum(term.form not in get_function_words(index.language) for term in match.terms)
    return content_count > 1 or not (match.is_reordered or any(gap_lengths))
