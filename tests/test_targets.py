import random

import numpy as np
import pandas as pd
import pytest
from conftest import get_target_texts

import clcl_utils as cu
from clcl_utils.data.corpora import CORPORA
from clcl_utils.data.tables import as_usages, encode_labels
from clcl_utils.data.targets import find_target
from clcl_utils.text.locate import locate


def make_usage(text, **columns):
    return as_usages(pd.DataFrame([{"text": text, **columns}]))


@pytest.mark.parametrize(
    ("text", "expression", "plain", "target"),
    [
        ("He [broke the ice].", None, "He broke the ice.", ["broke the ice"]),
        ("He <B>broke</B> some <b>ice</b> [sic].", None, "He broke some ice [sic].", ["broke", "ice"]),
        ("He [broke] [the] [ice] [sic] [1] [...]", None, "He broke the ice [sic] [1] [...]", ["broke the ice"]),
        ("He broke teh [sic] ice.", "break the ice", None, ["broke", "ice"]),
        ("[The host] broke the ice.", "break the ice", None, ["broke the ice"]),
        ("He broke the [ice].", "break the ice", None, ["broke the", "ice"]),
        ("[Tom] [broke the ice].", "break the ice", "[Tom] broke the ice.", ["broke the ice"]),
        ("The ice was soon broken.", "break the ice", None, ["The ice", "broken"]),
        ("Stop pulling my leg!", "to pull someone's leg", None, ["pulling", "leg"]),
        ("He BIT THE DUST.", "Bite the dust", None, ["BIT THE DUST"]),
        ("She found her feet.", "find foot", None, ["found", "feet"]),
        ("They are building bridges.", "build bridges", None, ["building bridges"]),
        ("Do the usual thing.", "do one's thing", None, ["Do", "thing"]),
        ("I saw red, and [saw red] again.", "see red", "I saw red, and saw red again.", ["saw red"]),
        ("[T]he host [broke the ice].", None, "[T]he host broke the ice.", ["broke the ice"]),
        ("Pack it [a map, a cold turkey and a torch] today.", "cold turkey", None, ["cold turkey"]),
        ("The cause [namely the hot air from the vent] is known.", "hot air", None, ["hot air"]),
        ("He [finally saw red].", "see red", "He finally saw red.", ["finally saw red"]),
        ("The choir is singing.", "sing", None, ["singing"]),
        ("She fixed the date.", "fix", None, ["fixed"]),
        ("They cancelled and smoothed things over.", "smooth things over", None, ["smoothed things over"]),
        ("We modelled it.", "model", None, ["modelled"]),
        ("Both lenses cracked.", "lens", None, ["lenses"]),
        ("The hot seat is a seat that gets hot.", "hot seat", None, ["hot seat"]),
        ("A dark horse beat a dark brown horse.", "dark horse", None, ["dark horse"]),
        ("Bo lost his nerve.", "lose [pron] nerve (colloquial)", None, ["lost", "nerve"]),
        ("It doesn't hold water.", "not hold water", None, ["n't hold water"]),
        ("He is playing with ﬁre.", "play with fire", None, ["playing with ﬁre"]),
        ("वह अंधे की लाठी है।", "अंधे की लाठी", None, ["अंधे की लाठी"]),
        ("跟他讲道理简直是对牛弹琴。", "对牛弹琴", None, ["对牛弹琴"]),
        ("彼はすぐ[さじを投げた]。", "さじを投げる", "彼はすぐさじを投げた。", ["さじを投げた"]),
    ],
)
def test_target_is_found(text, expression, plain, target):
    row = make_usage(text, expression=expression)
    assert row.text[0] == (plain or text)
    assert get_target_texts(row) == [target]


@pytest.mark.parametrize("spans", [[(2, 5)], (2, 5), [[2, 5]], np.array([[2, 5]]), "[(2, 5)]", [(2.0, 5.0)]])
def test_spans_come_first_in_any_form(spans):
    row = make_usage("I saw [red].", spans=spans)
    assert (row.text[0], row.spans[0], row.expression[0]) == ("I saw [red].", [(2, 5)], "see")


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("short", {"spans": [(2, 9)]}, "outside its text"),
        ("short", {"spans": [(-1, 2)]}, "outside its text"),
        ("short", {"spans": [(2, 2)]}, "empty"),
        ("a b", {"spans": [(1, 2)]}, "white space"),
        ("short", {"spans": []}, "pairs"),
        ("short", {"spans": [(0.5, 2)]}, "whole numbers"),
        ("nothing here [sic]", {}, "no target"),
        ("nothing here", {"expression": "see red"}, "not in the text"),
        ("I saw red and she saw red.", {"expression": "see red"}, "twice"),
        ("I [saw red] and she [sees red].", {}, "twice"),
        (" ", {}, "blank"),
        ("Ann saw red today.", {"spans": [(5, 12)]}, "cuts through a word.*from 1"),
        ("Ann saw red today.", {"spans": [(4, 10)], "expression": "see red"}, "cuts through a word"),
        ("Ann saw red today.", {"spans": [(1, 2)]}, 'span_unit="words"'),
        ("वह लाठी है", {"spans": [(3, 6)]}, "cuts through a word"),
        ("Ann saw red today.", {"spans": [(0, 3)], "expression": "see red"}, "not those of.*edited"),
        ("Ann saw red today.", {"spans": [(8, 17)], "expression": "see red"}, "not those of"),
        ("Ann saw red today.", {"spans": [(4, 11)], "expression": "break the ice"}, "not those of"),
        ("Ann saw red <b>today</b>.", {"expression": "see red"}, "not those of.*markup"),
        ("Ann [walk]ed home.", {}, "markup cuts through a word"),
        ("He was caring.", {"expression": "car"}, "not in the text"),
    ],
)
def test_bad_target_names_row_and_cause(text, columns, cause):
    table = pd.DataFrame([{"text": "a [fine] row"}, {"text": text, **columns}], index=[7, 8])
    with pytest.raises(ValueError, match=f"Row 8: .*{cause}"):
        as_usages(table)


def test_markup_round_trip():
    rng = random.Random(0)
    for _ in range(200):
        words = rng.sample(["ab", "Straße", "été", "x1", "naïve", "हाथों", "don't", "😀k"], 6)
        chosen = sorted(rng.sample([0, 2, 4], rng.randint(1, 3)))
        mark = rng.choice(["[{}]", "<b>{}</b>"])
        row = make_usage(" ".join(mark.format(word) if index in chosen else word for index, word in enumerate(words)))
        assert row.text[0] == " ".join(words)
        assert get_target_texts(row) == [[words[index] for index in chosen]]


def test_locating_agrees_with_the_starter_markup():
    usages = cu.load_usages("starter_metaphors")
    is_located = [
        spans in locate(verb, text) for verb, text, spans in usages[["expression", "text", "spans"]].to_numpy()
    ]
    assert np.mean(is_located) > 0.99


def test_label_words_are_read_and_codes_are_not_guessed():
    assert encode_labels(pd.DataFrame({"label": ["Idiomatic", " LITERAL", "metaphorical"]})).tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match="0 and 1"):
        encode_labels(pd.DataFrame({"label": [0, 1]}))


@pytest.mark.parametrize(
    ("text", "expression", "target"),
    [
        ("He broke the ice.", "break the ice", "ice"),
        ("He threw in the sponge.", "throw in the towel", "threw in the sponge"),
        ("He broke the ice.", "IDIOM_12", "broke the ice"),
        ("Er ging, und wir gehen.", "gehen", "ging"),
        ("We don't know.", "do", "do"),
        ("We'd gone.", "have", "'d"),
        ("It stood behindthe door.", "behind", "behind"),
        ("그는 발이 넓다.", "발", "발"),
    ],
)
def test_spans_of_parts_variants_and_clitics_are_accepted(text, expression, target):
    span = (text.index(target), text.index(target) + len(target))
    assert find_target(text, expression, [span], "en") == (text, expression, [span])


def test_shifted_spans_are_refused():
    rng = random.Random(0)
    rows = cu.load_usages("starter_idioms").sample(200, random_state=0)
    refused_count = 0
    for text, expression, spans in rows[["text", "expression", "spans"]].to_numpy():
        shift = rng.choice([-3, -2, -1, 1, 2, 3])
        try:
            find_target(text, expression, [(start + shift, end + shift) for start, end in spans], "en")
        except ValueError:
            refused_count += 1
    assert refused_count >= 195


@pytest.mark.parametrize("corpus", ["starter_idioms", "starter_metaphors"])
def test_derived_expressions_pass_validation_again(corpus):
    usages = as_usages(cu.load_usages(corpus)[["text", "spans"]])
    pd.testing.assert_frame_equal(as_usages(usages), usages)


def test_expression_in_a_script_without_spaces_has_none():
    assert make_usage("这简直是[对牛弹琴]。").expression[0] == "对牛弹琴"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "scheme"), [*((corpus, "random") for corpus in CORPORA), ("semeval5b", "typebased")]
)
def test_built_in_corpus_passes_validation(corpus, scheme):
    usages = cu.load_usages(corpus, scheme)
    assert as_usages(usages).spans.tolist() == usages.spans.tolist()
