"""Grouping of expression names that are derived from marked words."""

import pandas as pd
import pytest

import clcl_utils as cu
from clcl_utils.data.tables import as_usages

SEPARABLE_VERBS = [
    ("den Löffel", "gab", "ab", "abgegeben", "abzugeben", "abgeben"),
    ("einen Bären", "band", "auf", "aufgebunden", "aufzubinden", "aufbinden"),
    ("ein Auge", "drückte", "zu", "zugedrückt", "zuzudrücken", "zudrücken"),
    ("das Ruder", "riss", "herum", "herumgerissen", "herumzureißen", "herumreißen"),
    ("die Ohren", "hielt", "steif", "steifgehalten", "steifzuhalten", "steifhalten"),
    ("Schatten", "warf", "voraus", "vorausgeworfen", "vorauszuwerfen", "vorauswerfen"),
    ("den Gürtel", "schnallt", "um", "umgeschnallt", "umzuschnallen", "umschnallen"),
    ("den Duft", "saugte", "ein", "eingesaugt", "einzusaugen", "einsaugen"),
    ("die Decke", "geht", "hoch", "hochgegangen", "hochzugehen", "hochgehen"),
]


def count_leaked_rows(train_text, test_texts, language):
    splits = ["train"] + ["test"] * len(test_texts)
    table = pd.DataFrame({"text": [train_text, *test_texts], "split": splits, "label": "literal", "language": language})
    return cu.leakage(table).loc["test", "expression seen in train"]


@pytest.mark.parametrize(("noun_phrase", "finite", "prefix", "participle", "zu_form", "infinitive"), SEPARABLE_VERBS)
def test_separable_verb_forms_are_one_expression(noun_phrase, finite, prefix, participle, zu_form, infinitive):
    train_text = f"Er [{finite}] gestern [{noun_phrase} {prefix}]."
    test_texts = [
        f"Sie hat [{noun_phrase} {participle}].",
        f"Wir versuchen, [{noun_phrase} {zu_form}].",
        f"Niemand will [{noun_phrase} {infinitive}].",
    ]
    assert count_leaked_rows(train_text, test_texts, "de") == 3
    usages = as_usages(pd.DataFrame({"text": [train_text, *test_texts], "language": "de", "label": "literal"}))
    assert usages["expression"].nunique() == 1


@pytest.mark.parametrize(
    ("train_verb", "test_verb", "expected_count"),
    [
        ("find", "founded", 0), ("fall", "felled", 0), ("wind", "wounded", 0), ("bear", "bored", 0),
        ("find", "found", 1), ("fall", "fell", 1), ("founds", "founded", 1), ("lay", "laid", 1),
    ],
)  # fmt: skip
def test_homograph_verbs_are_separate_expressions(train_verb, test_verb, expected_count):
    assert count_leaked_rows(f"They [{train_verb}] there.", [f"We [{test_verb}] nothing."], "en") == expected_count
