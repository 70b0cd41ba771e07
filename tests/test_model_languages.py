"""A model answers only for the languages that its encoder knows."""

import shutil

import pandas as pd
import pytest

import clcl_utils as cu

GERMAN = pd.DataFrame(
    {
        "text": ["Die Kuh hat auf der Weide [ins Gras gebissen].", "Der alte Gauner hat gestern [ins Gras gebissen]."],
        "label": ["literal", "figurative"],
    }
)
MANY_LANGUAGES = "[multilingual, en, de, fr, es, it, nl, pl, pt, ru, no]"


@pytest.fixture
def make_encoder(tiny, tmp_path):
    def copy_with_card(languages):
        directory = shutil.copytree(tiny, tmp_path / "encoder")
        (directory / "README.md").write_text(f"---\nlanguage: {languages}\n---\n")
        return directory

    return copy_with_card


def test_english_model_refuses_german_rows_also_after_loading(classifier, tmp_path):
    classifier.save_pretrained(tmp_path)
    rows = ["The cow [bit the dust] in the yard.", GERMAN.text[0]]
    for model in (classifier, cu.UsageClassifier.from_pretrained(tmp_path)):
        with pytest.raises(ValueError, match="Row 1: the language is de, but the model knows only en"):
            model.predict(rows)


def test_language_column_overrides_detection(classifier):
    assert len(classifier.predict(GERMAN.assign(language="English"))) == 2
    with pytest.raises(ValueError, match="the language is de"):
        classifier.predict(pd.DataFrame({"text": ["It [sank]."], "language": ["German"]}))


def test_multilingual_encoder_answers_for_the_languages_of_its_card(make_encoder, idioms, tmp_path):
    model = cu.UsageClassifier(make_encoder(MANY_LANGUAGES), epochs=1).fit(idioms[0])
    assert len(model.predict(GERMAN)) == 2
    assert "no" in model.languages
    model.save_pretrained(tmp_path / "model")
    assert cu.UsageClassifier(tmp_path / "model", epochs=1).fit(idioms[0]).languages == model.languages


def test_english_encoder_refuses_german_training_rows_unless_overridden(make_encoder, senses):
    encoder = make_encoder("en")
    with pytest.raises(ValueError, match="Name a multilingual encoder"):
        cu.UsageClassifier(encoder).fit(GERMAN)
    with pytest.raises(ValueError, match="the language is de"):
        cu.SenseEncoder(encoder).fit(senses[0])
    assert cu.UsageClassifier(encoder, languages="German").fit(GERMAN).languages == {"de"}


@pytest.mark.parametrize(("recipe", "size"), [("fast", "base"), ("best", "large")])
def test_default_encoder_follows_the_training_language(idioms, recipe, size):
    model = cu.UsageClassifier(recipe=recipe, languages=["en", "de"])
    assert model.validate_fit_inputs(idioms[0]).encoder_name == f"FacebookAI/roberta-{size}"
    assert model.validate_fit_inputs(GERMAN).encoder_name == f"FacebookAI/xlm-roberta-{size}"
    assert model.validate_fit_inputs(idioms[0], extra=GERMAN).encoder_name == f"FacebookAI/xlm-roberta-{size}"


def test_few_foreign_rows_that_select_the_multilingual_encoder_are_named(idioms):
    with pytest.warns(UserWarning, match="2 of .* not English, such as row 0, so the encoder is .*xlm-roberta"):
        cu.UsageClassifier(languages=["en", "de"]).validate_fit_inputs(idioms[0], extra=GERMAN)


def test_assigned_languages_are_normalized():
    model = cu.UsageClassifier()
    model.languages = ["English", "de-AT"]
    assert model.languages == {"en", "de"}
    with pytest.raises(ValueError, match="englsh"):
        model.languages = "englsh"
