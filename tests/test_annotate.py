import numpy as np
import pandas as pd
import pytest
from datasets import Dataset

import clcl_utils as cu
from clcl_utils.data.tables import as_usages
from clcl_utils.usage.metrics import add_predictions
from clcl_utils.usage.vocabulary import TargetVocabulary, hash_word

SENSES = pd.DataFrame(
    {
        "text": ["to break the ice", "das Eis brechen", "bite the dust", "ins Gras beißen"],
        "language": ["English", "German"] * 2,
        "sense": [1, 1, 2, 2],
    }
)
BILINGUAL_TEXT = "A joke broke the ice. We all laughed at it. Die Kuh hat ins Gras gebissen."


@pytest.fixture
def stub_model(classifier, monkeypatch):
    """A multilingual model that validates its rows, and predicts literal if the sentence mentions a pond."""

    def predict(rows):
        return add_predictions(as_usages(rows), 1.0 - rows.text.str.contains("pond"))

    monkeypatch.setattr(classifier, "predict", predict)
    monkeypatch.setattr(classifier, "languages", None)
    monkeypatch.setattr(classifier, "vocabulary", TargetVocabulary())
    return classifier


@pytest.mark.parametrize("convert", [pd.DataFrame, Dataset.from_pandas])
def test_offsets_predictions_and_equivalents(stub_model, convert):
    text = "😀 <b>We</b>  broke\r\n   the ice on the pond. Then it broke the ice!"
    text += "\n\nEr biss dann ins Gras, und sie ist weg."
    findings = cu.annotate(text, stub_model, convert(SENSES))
    assert [[text[start:end] for start, end in spans] for spans in findings.offsets] == [
        ["broke\r\n   the ice"], ["broke the ice"], ["biss", "ins Gras"],
    ]  # fmt: skip
    assert findings.language.tolist() == ["en", "en", "de"]
    assert findings.prediction.tolist() == ["literal", "figurative", "figurative"]
    assert findings.equivalents.tolist() == ["", "das Eis brechen", "bite the dust"]
    page = findings[findings.prediction == "figurative"]._repr_html_()
    assert "&lt;b&gt;We" in page and "<b>" not in page and page.count("<mark") == 3 + 2
    assert "<mark" not in findings[["match"]]._repr_html_()


def test_match_in_an_unknown_language_is_not_judged(stub_model):
    stub_model.languages = frozenset({"en"})
    findings = cu.annotate(BILINGUAL_TEXT, stub_model, SENSES)
    assert findings[["language", "prediction", "equivalents"]].to_numpy().tolist() == [
        ["en", "figurative", "das Eis brechen"],
        ["de", "not judged", ""],
    ]
    assert findings.p_figurative.isna().tolist() == [False, True]


def test_metaphor_model_reports_a_sentence_in_an_unknown_language_once(stub_model):
    stub_model.languages = frozenset({"en"})
    stub_model.vocabulary = TargetVocabulary(has_idioms=False, has_all_words=True)
    findings = cu.annotate("Hope sank again. Die Kuh hat ins Gras gebissen.", stub_model)
    assert findings.match.tolist() == ["Hope", "sank", "again", "Die Kuh hat ins Gras gebissen."]
    assert findings.prediction.tolist() == ["figurative"] * 3 + ["not judged"]


def test_language_is_applied_or_refused(stub_model):
    assert cu.annotate(BILINGUAL_TEXT, stub_model, SENSES, language="German").expression.tolist() == ["ins Gras beißen"]
    with pytest.raises(ValueError, match="Did you mean 'English'"):
        cu.annotate(BILINGUAL_TEXT, stub_model, language="englsh")


@pytest.mark.parametrize(
    "name",
    ["my book", "missing.txt", "my notes.txt", "The Mill on the Hill (2).docx", "~/My Books/missing.PDF", "texts/"],
)
def test_file_name_as_a_string_is_refused(stub_model, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my book").write_text("It broke the ice.")
    (tmp_path / "texts").mkdir()
    with pytest.raises(ValueError, match=r"Pass Path\("):
        cu.annotate(name, stub_model)


def test_sentence_that_ends_in_a_file_name_is_text(stub_model):
    assert cu.annotate("He broke the ice in notes.txt", stub_model).match.tolist() == ["broke the ice"]


@pytest.mark.parametrize(
    "columns",
    [
        {"Idiom": ["feed the zebra", None], "meaning": ["to relax", "nothing"]},
        {"expression": ["feed the zebra", "a joke"], "language": ["English", "French"]},
        {"Deutsch": ["das Zebra füttern"], "English": ["walk the zebra; feed the zebra"]},
    ],
)
def test_idiom_table_in_any_container(stub_model, tmp_path, columns):
    table = pd.DataFrame(columns)
    table.to_csv(tmp_path / "idioms.csv", index=False, sep=";", encoding="utf-8-sig")
    table.to_excel(tmp_path / "idioms.xlsx", index=False)
    for idioms in (table, Dataset.from_dict(columns), tmp_path / "idioms.csv", str(tmp_path / "idioms.xlsx")):
        findings = cu.annotate("A joke broke the ice, and we fed the zebra.", stub_model, idioms=idioms)
        assert findings.match.tolist() == ["fed the zebra"]


@pytest.mark.parametrize(
    ("source", "message"), [("break the ice", "must be a list"), (pd.DataFrame({"meaning": ["x"]}), "`idiom`")]
)
def test_invalid_idiom_list_is_refused(stub_model, source, message):
    with pytest.raises(ValueError, match=message):
        cu.annotate("It broke the ice.", stub_model, idioms=source)


def test_unlisted_idiom_gets_the_nearest_phrases(stub_model, senses, sense_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(sense_encoder, "threshold", None)
    (tmp_path / "list.txt").write_text("\nfeed the zebra\r\n", "utf-16")
    (tmp_path / "book.txt").write_text("Zoë fed a zebra.", "cp1252")
    findings = cu.annotate(tmp_path / "book.txt", stub_model, senses[0], sense_encoder, idioms=tmp_path / "list.txt")
    nearest = sense_encoder.nearest("feed the zebra", senses[0], "de", 3).text
    assert findings[["equivalents", "equivalents_are"]].to_numpy().tolist() == [["; ".join(nearest), "nearest"]]
    monkeypatch.setattr(sense_encoder, "threshold", 1)
    findings = cu.annotate("Zoë fed a zebra.", stub_model, senses[0], sense_encoder, idioms=["feed the zebra"])
    assert findings[["equivalents", "equivalents_are"]].to_numpy().tolist() == [["", "no match"]]


def test_findings_are_usages_and_do_not_depend_on_layout(classifier, tmp_path):
    expected = classifier.predict("So he has [broken the ice] there.").p_figurative.item()
    findings = cu.annotate("Hello. So  he has\nbro-\nken the\tice there.", classifier)
    predicted = classifier.predict(cu.read_usages(cu.export(findings[["text", "spans"]], tmp_path / "findings.csv")))
    assert [findings.p_figurative.item(), predicted.p_figurative.item()] == pytest.approx([expected] * 2)


@pytest.mark.parametrize("text", ["", " \n", "Nothing to see."])
def test_text_without_idioms_gives_an_empty_table(classifier, senses, text):
    findings = cu.annotate(text, classifier, senses[0])
    assert findings.empty and {"equivalents", "language"} <= set(findings) and "0 found" in findings._repr_html_()


def test_contractions_are_whole_words(stub_model):
    stub_model.vocabulary = TargetVocabulary(has_idioms=False, has_all_words=True)
    findings = cu.annotate("She’s sure the town's walls won't fall.", stub_model)
    assert findings.match.tolist() == ["She’s", "sure", "the", "town's", "walls", "won't", "fall"]


def test_literal_words_are_omitted_and_inflections_are_recognized(stub_model):
    stub_model.vocabulary = TargetVocabulary(has_idioms=False, word_hashes=(hash_word("sing"),))
    findings = cu.annotate("We sang at the pond. The wires were singing, which broke the ice.", stub_model)
    assert findings[["match", "expression"]].to_numpy().tolist() == [["singing", "sing"]]


def test_model_trained_on_metaphors_and_a_few_idioms_finds_both(tiny, monkeypatch):
    texts = [f"The {noun} [sank] very slowly." for noun in ("ship", "mood", "stone", "price", "boat", "hope")]
    table = pd.DataFrame({"text": [*texts, "They [fed the zebra] twice.", "We [feed the zebra] at noon."]})
    model = cu.UsageClassifier(tiny, epochs=1).fit(table.assign(label=["literal", "figurative"] * 4))
    monkeypatch.setattr(model, "predict", lambda rows: add_predictions(rows, np.ones(len(rows))))
    assert cu.annotate("Hope sank again, so I fed the zebra.", model).match.tolist() == ["sank", "fed the zebra"]


def test_empty_idiom_file_is_refused(classifier, tmp_path):
    (tmp_path / "idioms.txt").write_text("\n")
    with pytest.raises(ValueError, match="lists no idiom"):
        cu.annotate("A joke broke the ice.", classifier, idioms=tmp_path / "idioms.txt")
