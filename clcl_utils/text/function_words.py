"""The function words of each language, by word class. Every other module takes its word lists from here."""

from functools import cache
from typing import Literal

type WordClass = Literal[
    "article", "placeholder", "pronoun", "auxiliary", "clitic", "connective", "possessive", "particle", "other"
]

# The first six classes define which phrases are near-duplicates, so a change to them changes the Ding split.
_WORDS: dict[str, dict[WordClass, str]] = {
    "en": {
        "article": "a an the",
        "placeholder": "someone somebody something sb sth one oneself",
        "pronoun": "i you he she it we they me him her us them my your his its our their yourself himself herself",
        "auxiliary": "be have do to",
        "clitic": "s t m re ve ll d",
        "connective": "about all and as at by for from in into like not of on or that this with",
        "possessive": "my your his her its our their s",
        "particle": "after around away back before down off out over through under up",
        "other": "are been but could had has if is no should so than there these those was were what when which "
        "who will would",
    },
    "de": {
        "article": "der die das den dem des ein eine einen einem einer",
        "placeholder": "jemand jemanden jemandem jemandes etwas etw jdn jdm sich",
        "pronoun": "ich du er sie es wir ihr man mir mich dir dich ihm ihn uns mein dein sein eines",
        "auxiliary": "haben",
        "clitic": "s",
        "connective": "all alle alles am an auf aus bei beim für im in ins mit nach nicht oder über um und vom von "
        "vor wie zu zum zur",
        "other": "aber als auch da dann dass habe hat hatte ist noch nur schon sind war was wenn wird wurde",
    },
    "es": {"other": "al con de del el en es la las lo los por que se su un una y"},
    "fr": {"other": "au ce dans de des du elle est et il je la le les nous pas qui sa ses un une"},
    "it": {"other": "che con del della di e è gli ha il la le lo non per si un una"},
    "nl": {"other": "dat de een en heeft het hij ik is met niet op van zij zijn"},
}
LANGUAGES = tuple(_WORDS)

# For comparing the names of expressions. They are not word classes, since those define the Ding split.
OPTIONAL_WORDS = {"en": {"some", "any", "this", "these", "those", "own", "n"}}  # "n" is from a tokenized "n't"
ADDITIONAL_PRONOUNS = {
    "en": {"myself", "itself", "ourselves", "yourselves", "themselves", "anyone", "anybody", "everyone", "everybody"},
    "de": {"meine", "deine", "seine", "ihre", "unsere", "meinen", "deinen", "seinen", "ihren", "ihnen", "jd", "jds"},
}
TENSE_AUXILIARIES = {"en": {"be", "have"}, "de": {"sein", "haben", "werden"}}
CONTRACTED_PREPOSITIONS = {
    "de": {"ins": "in", "im": "in", "am": "an", "ans": "an", "aufs": "auf", "zum": "zu", "zur": "zu"}
}


@cache
def get_function_words(language: str, *word_classes: WordClass) -> frozenset[str]:
    """Return the lowercase function words of a language.

    Args:
        language: ISO 639-1 code. A language without a list has no function words.
        word_classes: The classes to include. By default, all.
    """
    lists = _WORDS.get(language, {})
    return frozenset(" ".join(lists.get(word_class, "") for word_class in word_classes or lists).split())
