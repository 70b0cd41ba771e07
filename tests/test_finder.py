import random

import pytest

from clcl_utils.annotation.finder import IdiomFinder, split_sentences
from clcl_utils.text.words import remove_layout

IDIOMS = {
    "en": [
        "break the ice", "pull someone's leg", "pull strings", "on ice", "on thin ice", "in the works", "to boot",
        "do someone in", "be in", "have a few", "go places", "pull yourself together", "bread and butter",
        "rock & roll", "play with fire", "lose [pron] nerve", "go berserk (mad)", "hit the roof/ceiling",
        "catch someone red-handed", "not hold water", "and then some", "on the side", "no way", "on someone's mind",
    ],
    "de": ["das Sagen haben", "den Geist aufgeben", "zur Zeit", "zu jemandem halten", "auf sein", "Land gewinnen"],
    "zh": ["对牛弹琴"],
}  # fmt: skip


def find_idioms(sentence, language="en"):
    matches = IdiomFinder(IDIOMS[language], language).find(sentence)
    return [(idiom, "|".join(sentence[start:end] for start, end in spans)) for idiom, spans in matches]


@pytest.mark.parametrize(
    ("language", "sentence", "idiom", "target"),
    [
        ("en", "She was BREAKING THE ICE.", "break the ice", "BREAKING THE ICE"),
        ("en", "He pulled my poor sister's leg.", "pull someone's leg", "pulled|leg"),
        ("en", "Strings had been pulled.", "pull strings", "Strings|pulled"),
        ("en", "You are on thin ice.", "on thin ice", "on thin ice"),
        ("en", "He paid it back and then some.", "and then some", "and then some"),
        ("en", "She paints on the side.", "on the side", "on the side"),
        ("en", "It was on her mind.", "on someone's mind", "on|mind"),
        ("en", "He is rich to boot.", "to boot", "boot"),
        ("en", "They did the old man in.", "do someone in", "did|in"),
        ("en", "She did him in with a spade.", "do someone in", "did|in"),
        ("en", "He was done in by greed.", "do someone in", "done in"),
        ("en", "She pulled herself together.", "pull yourself together", "pulled|together"),
        ("en", "It is our bread & butter.", "bread and butter", "bread & butter"),
        ("en", "Let us rock and roll.", "rock & roll", "rock and roll"),
        ("en", "He plays with ﬁre.", "play with fire", "plays with ﬁre"),
        ("en", "We are break\u00ading the ice.", "break the ice", "break\u00ading the ice"),
        ("en", "We have bro-\r\n  ken the ice.", "break the ice", "bro-\r\n  ken the ice"),
        ("en", "We caught him red-\nhanded.", "catch someone red-handed", "caught|red|handed"),
        ("en", "Bo lost his nerve.", "lose [pron] nerve", "lost|nerve"),
        ("en", "Bo went berserk.", "go berserk (mad)", "went berserk"),
        ("en", "Bo hit the ceiling.", "hit the ceiling", "hit the ceiling"),
        ("en", "That won’t hold water.", "not hold water", "n’t hold water"),
        ("de", "Hier hat jetzt Oma das Sagen.", "das Sagen haben", "hat|das Sagen"),
        ("de", "Weil sie das Sagen hatte, gingen wir.", "das Sagen haben", "das Sagen hatte"),
        ("de", "Der Motor gab den Geist auf.", "den Geist aufgeben", "gab den Geist auf"),
        ("de", "Sie hält zu ihm.", "zu jemandem halten", "hält zu"),
        ("zh", "跟他讲道理简直是对牛弹琴。", "对牛弹琴", "对牛弹琴"),
    ],
)
def test_idiom_is_found(language, sentence, idiom, target):
    assert find_idioms(sentence, language) == [(idiom, target)]


@pytest.mark.parametrize(
    ("language", "sentence"),
    [
        ("en", "If it breaks, add ice."),
        ("en", "In working out, a boot helps."),
        ("en", "The ice breaks."),
        ("en", "Bo and Al then sent some plans."),
        ("en", "They live on the other side."),
        ("en", "It has handles on the sides."),
        ("en", "There are no precise ways."),
        ("en", "I don't believe in ghosts."),
        ("en", "What did you put in?"),
        ("en", "She did her homework in the kitchen."),
        ("en", "What do they do in winter?"),
        ("en", "We were in Paris."),
        ("en", "I have tried a few."),
        ("en", "We go to this place."),
        ("en", "Pull the ends together."),
        ("en", "They broke the ice-\nberg."),
        ("de", "Ich weiß, was er gesagt hat."),
        ("de", "Er hat das gesagt."),
        ("de", "Die Sagen haben einen wahren Kern."),
        ("de", "Das ist nicht meine Aufgabe."),
        ("de", "Ihm fehlt die Zeit zur Probe."),
        ("de", "Das Tempo ist kaum zu halten."),
        ("de", "Sie war auf dem Markt."),
        ("de", "Für das Land ein Gewinn."),
        ("zh", "他对着牛慢慢地弹钢琴。"),
    ],
)
def test_ordinary_sentence_has_no_match(language, sentence):
    assert find_idioms(sentence, language) == []


def test_each_occurrence_is_found():
    assert find_idioms("We pull strings, they pull strings.") == [("pull strings", "pull strings")] * 2


def test_typesetting_changes_neither_match_nor_model_input():
    rng = random.Random(0)
    finder = IdiomFinder(["playing with fire"], "en")
    for _ in range(100):
        words = []
        for word in ["Officials", "were", "playing", "with", "fire", "yesterday"]:
            if len(word) > 5:
                word = word[:4] + rng.choice(["", "\u00ad", "-\n", "-\r\n  ", "\u00ad\n"]) + word[4:]
            words.append(word.replace("fi", rng.choice(["fi", "ﬁ"])) + rng.choice([" ", "\n", " \t ", "\u00a0"]))
        sentence = "".join(words).strip()
        [match] = finder.find(sentence)
        assert remove_layout(sentence, match.spans, "en") == ("Officials were playing with fire yesterday", [(15, 32)])


def test_sentences_cover_every_word_once():
    assert len(list(split_sentences('Mr. Li left. "Why?" he asked.\r\n\r\nchapter two'))) == 3
    rng = random.Random(0)
    for size in (0, 1, 30, 3000):
        punctuated = "".join(rng.choices(["a", "B", ". ", " ", "\n", "\n\n", "é" * 50, "!”"], k=size))
        for text in (punctuated, punctuated.replace(".", "").replace("\n", "").replace("!", "")):
            assert " ".join(text[start:end] for start, end in split_sentences(text)).split() == text.split()
