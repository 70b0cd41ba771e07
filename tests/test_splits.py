"""Splits, leakage counts, and the grouping of expressions and texts behind them."""

import random
import string

import pandas as pd
import pytest

import clcl_utils as cu
from clcl_utils.data.duplicates import group_texts
from clcl_utils.data.splits import add_dev, remove_overlap, sample_texts
from clcl_utils.text.expressions import group_expressions

VARIANTS = {
    "en": [
        ["break the ice", "to break the ice", "Broke some ice", "the ice was broken", "break the proverbial ice"],
        ["burn bridge", "burning bridge", "burned her own bridges"],
        ["play with fire", "playe with fire", "playing with fire"],
        ["pull someone's leg", "pull my leg", "pulling Peter’s leg", "pull sb.'s leg"],
        ["give someone the slip", "give he slip", "gave the guards the slip"],
        ["on someone's mind", "on her mind", "on father s mind"],
        ["lay down the law", "laid down the law", "lie down law"],
        ["bread and butter", "bread & butter", "bread-and-butter"],
        ["cut", "cutting", "to cut"],
        ["write", "writing"],
        ["writ"],
        ["break the bank"],
        ["break"],
        ["on ice", "on the ice"],
        ["on thin ice"],
        ["in hand"],
        ["hand in"],
        ["hold water"],
        ["make it"],
        ["make waves"],
        ["name names"],
        ["name"],
        ["hate"],
        ["hat"],
        ["he"],
        ["she"],
        ["!"],
        ["?"],
    ],
    "de": [
        ["ins Gras beißen", "biss ins Gras", "in das Gras gebissen"],
        ["den Löffel abgeben", "gab den Löffel ab", "Löffel abgegeben"],
        ["jemandem einen Bären aufbinden", "band ihm einen Bären auf"],
        ["in den sauren Apfel beißen"],
    ],
}


def generate_words(rng, count):
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(count))


def generate_usages(rng, names, rows_per_name):
    """Return unrelated texts in which each of `names` is the bracketed target."""
    rows = []
    for name in names:
        for index in range(rows_per_name):
            text = f"It is {generate_words(rng, 3)} [{name}] and the {generate_words(rng, 3)}."
            rows.append({"text": text, "label": ["literal", "figurative"][index % 2], "name": name})
    return pd.DataFrame(rows).assign(language="en")


def count_splits(table, groups):
    """Return the largest number of splits that one group occurs in."""
    return table.groupby(groups).split.nunique().max()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("language", VARIANTS)
def test_variants_and_only_variants_share_a_name_in_any_order(language, seed):
    names = [name for variants in VARIANTS[language] for name in variants]
    random.Random(seed).shuffle(names)
    canonical_names = pd.Series(group_expressions(names, [language] * len(names)), names)
    groups = {frozenset(group.index) for _, group in canonical_names.groupby(canonical_names)}
    assert groups == set(map(frozenset, VARIANTS[language]))
    assert set(canonical_names) <= set(names)


def test_canonical_name_is_uninflected_and_then_frequent():
    names = ["playe with fire"] * 3 + ["play with fire", "ice break", "break ice", "break ice"]
    assert group_expressions(names, ["en"] * 7) == ["play with fire"] * 4 + ["break ice"] * 3


def test_long_name_does_not_join_two_expressions():
    names = ["take the cake", "take heart", "take heart and cake"]
    first, second, _ = group_expressions(names, ["en"] * 3)
    assert first != second


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("The ice broke.", "the ICE broke", True),
        ("The ice broke.", "The ice broke. (2)", True),
        ("She broke the ice.", "Then, at last, she broke the ice.", True),
        ("She broke the ice with a joke [1]", "She broke the ice with a joke [2]", True),
        ("她在晚会上打破了僵局。", "她在晚会上打破了僵局。是的", True),
        ("She broke the ice.", "She broke the bank.", False),
        ("He ran.", "He ran a shop.", False),
        ("!", "?", False),
    ],
)
def test_near_duplicate_texts(first, second, expected):
    first_id, second_id = group_texts([first, second])
    assert (first_id == second_id) == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scheme", ["random", "typebased"])
def test_usage_splits_do_not_leak_and_folds_cover_every_row_once(scheme, seed):
    rng = random.Random(seed)
    rows = []
    for _ in range(300):
        verb_id = rng.randrange(40)
        context = generate_words(random.Random(6 * verb_id + rng.randrange(6)), 8)
        text = rng.choice([str.upper, str.lower])(context) + rng.choice(["", " ."])
        expression = rng.choice([f"verb {verb_id}", f"Verb  {verb_id}", f"noun {verb_id}"])
        rows.append((text, expression, rng.choice(["literal", "figurative"])))
    usages = pd.DataFrame(rows, columns=["text", "expression", "label"])
    usages["text"] = "<b>" + usages.expression + "</b> " + usages.text
    test_rows = []
    for fold in range(4):
        table = cu.split_usages(usages, scheme, folds=4, fold=fold, seed=seed)
        assert set(table.split) == {"train", "dev", "test"}
        assert count_splits(table, table.text.str.lower().str.rstrip(" .").str.replace("  ", " ")) == 1
        expression_split_count = count_splits(table, table.expression.str.lower().str.replace("  ", " "))
        assert (expression_split_count == 1) == (scheme == "typebased")
        test_rows += table.index[table.split == "test"].tolist()
    assert sorted(test_rows) == list(range(300))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_expression_column", [False, True])
def test_typebased_split_keeps_variants_together(has_expression_column, seed):
    rng = random.Random(seed)
    idioms = [*VARIANTS["en"][:8], ["on the shelf", "on the top shelf"], ["make or break"], ["out of pocket"]]
    idiom_ids = {name: index for index, variants in enumerate(idioms) for name in variants}
    fragment_ids = {"make or": 9, "out of": 10}
    usages = pd.concat([generate_usages(rng, idiom_ids, 6), generate_usages(rng, fragment_ids, 1)], ignore_index=True)
    if has_expression_column:
        usages["expression"] = usages.name
    table = cu.split_usages(usages, "typebased", folds=4, seed=seed)
    assert count_splits(table, table.name.map(idiom_ids | fragment_ids)) == 1
    assert set(table.split) == {"train", "dev", "test"}


@pytest.mark.parametrize("seed", range(3))
def test_random_split_and_added_dev_keep_near_duplicates_together(seed):
    usages = generate_usages(random.Random(seed), ["ran"], 60).reset_index(names="source_id")
    copies = [usages, usages.assign(text=usages.text + " Really!"), usages.assign(text="Q: " + usages.text)]
    table = cu.split_usages(pd.concat(copies, ignore_index=True), seed=seed)
    assert count_splits(table, "source_id") == 1
    with_dev = add_dev(table.assign(split=table.split.replace("dev", "train")), "random")
    assert count_splits(with_dev, "source_id") == 1
    assert set(with_dev.split) == {"train", "dev", "test"}


def test_template_sentences_can_be_split_and_count_as_leaked():
    texts = [f"She [broke the ice] at the party number {index}" for index in range(36)]
    table = cu.split_usages(pd.DataFrame({"text": texts, "label": ["literal", "figurative"] * 18}))
    assert cu.leakage(table).loc["test"].tolist() == [6, 6, 6]


def test_existing_split_column_is_kept():
    usages = generate_usages(random.Random(0), ["ran"], 24).assign(split="pilot")
    senses = cu.load_senses("starter").assign(split="pilot")
    for table in (cu.split_usages(usages), cu.split_senses(senses)):
        assert set(table.split_original) == {"pilot"}
        assert set(table.split) == {"train", "dev", "test"}
    assert set(usages.split) == {"pilot"}


def test_datasets_are_accepted():
    class Dataset:
        def __init__(self, table):
            self.to_pandas = table.copy

    table = cu.split_usages(Dataset(generate_usages(random.Random(0), ["ran"], 24)))
    train, _, test = cu.parts(Dataset(table))
    assert cu.leakage(Dataset(table)).loc["test"].tolist() == [4, 0, 4]
    assert len(remove_overlap(Dataset(table), Dataset(test))) == 20
    assert set(train.split) == {"train"}


def test_leakage_counts_texts_and_expressions():
    usages = pd.DataFrame(
        {"text": ["I [ran].", "i [ran]", "You [run].", "We [sat]."], "split": ["train", "dev", "test", "test"]}
    )
    assert cu.leakage(usages).to_numpy().tolist() == [[1, 1, 1], [2, 0, 1]]
    assert cu.leakage(usages.drop(index=1)).to_numpy().tolist() == [[0, 0, 0], [2, 0, 1]]


@pytest.mark.parametrize(
    ("train_name", "test_name", "expected"),
    [
        ("burn bridges", "burning bridges", 4),
        ("make hay", "make hay while the sun shines", 4),
        ("lame", "lame duck", 4),
        ("cast pearls before hungry swine", "throw pearls before hungry swine", 4),
        ("break the ice", "break the bank", 0),
    ],
)
def test_leakage_counts_similar_expressions(train_name, test_name, expected):
    rng = random.Random(0)
    train = generate_usages(rng, [train_name], 1).assign(split="train")
    test = generate_usages(rng, [test_name], 4).assign(split="test")
    usages = pd.concat([train, test], ignore_index=True)
    assert cu.leakage(usages.assign(expression=usages.name)).loc["test", "expression seen in train"] == expected


def test_remove_overlap():
    texts = ["He [blew the whistle] on them, I hear.", "She [blows the whistle].", "They [blew a fuse]."]
    usages = pd.DataFrame({"text": texts, "expression": ["blow the whistle"] * 2 + ["blow a fuse"]}, index=[7, 8, 9])
    other = pd.DataFrame({"text": ["He blew the whistle on them ."], "expression": "blow whistle"})
    assert remove_overlap(usages, other).index.tolist() == [8, 9]
    pd.testing.assert_frame_equal(remove_overlap(usages, other, by_expression=True), usages.loc[[9]])
    assert len(remove_overlap(usages, other.head(0), by_expression=True)) == 3


def test_smaller_sample_is_a_subset_of_a_larger_one():
    usages = pd.DataFrame({"text": [f"text {index // 2}" for index in range(100)]})
    small = sample_texts(usages, 0.1)
    large = sample_texts(usages, 0.5)
    assert (len(small), len(large)) == (10, 50)
    assert set(small.index) <= set(large.index)


def test_too_few_expressions_or_folds_are_refused(idioms):
    with pytest.raises(ValueError, match="too few different expressions"):
        cu.split_usages(idioms[0].head(30), "typebased")
    with pytest.raises(ValueError, match="`folds` must be at least 2"):
        cu.split_usages(idioms[0], folds=1)


def test_parts_refuses_an_unknown_split_name():
    with pytest.raises(ValueError, match="Row 1: `split` must be"):
        cu.parts(pd.DataFrame({"split": ["train", "holdout"]}))


@pytest.mark.parametrize("seed", range(8))
def test_sense_splits_keep_near_duplicates_and_lines_together(seed):
    near_duplicates = [
        ("spill the beans", "He spilled the beans"),
        ("move mountains", "faith can move mountains"),
        ("cast pearls before hungry swine", "throw pearls before hungry swine"),
        ("on the ropes", "be on the ropes"),
    ]
    english = [phrase for pair in near_duplicates for phrase in pair] + [f"filler{index}" for index in range(14)]
    rows = [(text, "en", sense, min(sense, 20)) for sense, text in enumerate(english)]
    rows += [(f"wort{sense}", "de", sense, min(sense, 20)) for sense in range(22)]
    table = pd.DataFrame(rows, columns=["text", "language", "sense", "line"])
    table = cu.split_senses(table, held_out=0.33, seed=seed)
    assert count_splits(table, "line") == 1
    assert table.split[0:8:2].tolist() == table.split[1:8:2].tolist()
    assert set(table.split) == {"train", "dev", "test"}


def test_blank_lines_do_not_link_senses():
    senses = cu.load_senses("starter")
    assert cu.split_senses(senses.assign(line="")).split.tolist() == senses.split.tolist()
