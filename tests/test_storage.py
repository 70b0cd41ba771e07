"""Saved models and their cards."""

import json

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import ModelCard
from make_saved_models import SAVED_DIRECTORY

import clcl_utils as cu
from clcl_utils.training import storage
from clcl_utils.usage.vocabulary import TargetVocabulary


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_saved_classifier_predicts_the_same(classifier, idioms, tmp_path):
    classifier.save_pretrained(tmp_path / "my model")
    loaded = cu.UsageClassifier.from_pretrained(tmp_path / "my model")
    pd.testing.assert_frame_equal(loaded.predict(idioms[2]), classifier.predict(idioms[2]), check_exact=True)
    pd.testing.assert_frame_equal(loaded.history, classifier.history)
    pd.testing.assert_frame_equal(loaded.difficulty, classifier.difficulty)
    assert loaded.vocabulary == classifier.vocabulary
    assert {path.suffix for path in (tmp_path / "my model").iterdir()} == {".json", ".safetensors", ".md"}


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_saved_sense_encoder_encodes_the_same(tiny, senses, tmp_path, recipe):
    encoder = cu.SenseEncoder(tiny, recipe, steps=5).fit(*senses[:2])
    encoder.save_pretrained(tmp_path)
    loaded = cu.SenseEncoder.from_pretrained(tmp_path)
    np.testing.assert_array_equal(loaded.encode(senses[2]), encoder.encode(senses[2]))
    assert (loaded.details, loaded.threshold) == (encoder.details, encoder.threshold)
    with pytest.raises(ValueError, match="holds a SenseEncoder"):
        cu.UsageClassifier.from_pretrained(tmp_path)


@pytest.mark.parametrize("attrs", [{}, {"corpus": "starter_idioms"}])
def test_saved_model_has_no_local_path_and_no_word_of_the_users_rows(tiny, tmp_path, attrs):
    texts = ["We met [Okonjo Weatherby] there.", "They [zibbled] all day long."] * 2
    table = pd.DataFrame({"text": texts, "label": ["literal", "literal", "figurative", "figurative"]})
    table.attrs = attrs
    model = cu.UsageClassifier(tiny, epochs=1).fit(table)
    model.save_pretrained(tmp_path)
    for content in read_files(tmp_path).values():
        assert not [text for text in (b"okonjo", b"zibbl", tiny.lower().encode()) if text in content.lower()]

    loaded = cu.UsageClassifier.from_pretrained(tmp_path)
    assert loaded.vocabulary.word_hashes == model.vocabulary.word_hashes != ()
    with pytest.raises(ValueError, match="whose path is not saved"):
        loaded.fit(table)


def test_saving_keeps_the_users_files_and_a_failure_changes_nothing(classifier, tmp_path, monkeypatch):
    directory = tmp_path / "model"
    classifier.save_pretrained(directory)
    (directory / "notes.txt").write_text("user's")
    classifier.save_pretrained(directory)
    expected_files = read_files(directory)
    assert expected_files["notes.txt"] == b"user's"
    with pytest.raises(FileExistsError, match="not a saved model"):
        classifier.save_pretrained(tmp_path)

    def raise_disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(storage, "write_description", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        classifier.save_pretrained(directory)
    assert read_files(directory) == expected_files
    assert [path for path in tmp_path.iterdir() if path.suffix != ".lock"] == [directory]


def test_loading_something_else_names_the_cause(tmp_path):
    with pytest.raises(FileNotFoundError, match="neither a directory"):
        cu.UsageClassifier.from_pretrained(tmp_path / "missing")
    with pytest.raises(ValueError, match="not a saved model"):
        cu.UsageClassifier.from_pretrained(tmp_path)
    (tmp_path / "clcl.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="Upgrade"):
        cu.UsageClassifier.from_pretrained(tmp_path)


@pytest.mark.parametrize("version", range(1, storage.FORMAT_VERSION + 1))
def test_models_of_every_released_format_open_and_save_again(version, tmp_path):
    directory = SAVED_DIRECTORY / f"format{version}"
    cu.UsageClassifier.from_pretrained(directory / "usage").save_pretrained(tmp_path / "usage")
    cu.SenseEncoder.from_pretrained(directory / "senses").save_pretrained(tmp_path / "senses")
    for parent in (directory, tmp_path):
        predicted = cu.UsageClassifier.from_pretrained(parent / "usage").predict(["We [broke the ice].", "It [sank]."])
        np.testing.assert_allclose(predicted.p_figurative, np.loadtxt(directory / "usage.txt"), atol=1e-5)
        (vector,) = cu.SenseEncoder.from_pretrained(parent / "senses").encode("ins Gras beißen")
        np.testing.assert_allclose(vector, np.loadtxt(directory / "senses.txt"), atol=1e-4)


def test_format_1_details_become_attributes(tmp_path):
    def load_with_details(model_class, name, **details):
        model_class.from_pretrained(SAVED_DIRECTORY / "format1" / name).save_pretrained(tmp_path / name)
        description = storage.read_description(SAVED_DIRECTORY / "format1" / name)
        description["details"] |= details
        (tmp_path / name / "clcl.json").write_text(json.dumps(description | {"encoder": "FacebookAI/roberta-base"}))
        return model_class.from_pretrained(tmp_path / name)

    assert load_with_details(cu.SenseEncoder, "senses", threshold=0.7).threshold == 0.7
    model = load_with_details(cu.UsageClassifier, "usage", targets="idioms", expressions=["break the ice"])
    assert model.vocabulary == TargetVocabulary(idioms=("break the ice",))
    assert model.languages == {"en"}
    vocabulary = load_with_details(cu.UsageClassifier, "usage", targets="chosen words", expressions=["sink"]).vocabulary
    assert [vocabulary.accepts_word("sink"), vocabulary.accepts_word("swim"), vocabulary.has_idioms] == [1, 0, 0]


def test_card_describes_the_model_and_keeps_an_edited_readme(classifier, tmp_path, monkeypatch):
    readme = tmp_path / "README.md"
    monkeypatch.setattr(classifier, "encoder_name", "FacebookAI/roberta-base")
    monkeypatch.setattr(classifier, "has_local_encoder", False)
    classifier.save_pretrained(tmp_path)
    card = ModelCard.load(readme)
    assert (card.data.license, card.data.base_model, card.data.language) == ("mit", "FacebookAI/roberta-base", ["en"])
    for text in ("starter\\_idioms", "| window | 56 |", f"{classifier.history.dev_score[0]:.4g}", "`pipeline`"):
        assert text in card.text

    monkeypatch.setitem(classifier.details, "corpus", "<script>[a](b)|.csv")
    classifier.save_pretrained(tmp_path)
    assert "&#60;script&#62;&#91;a&#93;(b)&#124;.csv" in readme.read_text("utf-8")
    readme.write_text("user's")
    classifier.save_pretrained(tmp_path)
    assert readme.read_text() == "user's"


def test_continuing_with_another_head_warns(classifier, tmp_path):
    classifier.save_pretrained(tmp_path)
    with pytest.warns(UserWarning, match="so a new one is trained"):
        cu.UsageClassifier(tmp_path, head="linear").encode("It [sank].")
