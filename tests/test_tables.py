from pathlib import Path

import pandas as pd
import pytest
from usage_files import get_targets

import clcl_utils as cu
from clcl_utils.data.tables import as_senses, as_table, as_usages, assign_without_overwriting, encode_labels


def test_hugging_face_dataset_is_a_table(tmp_path):
    datasets = pytest.importorskip("datasets")
    columns = {"text": ["It rose.", "We kept no tabs."], "spans": [[[3, 7]], [[3, 7], [11, 15]]], "label": [0, 1]}
    dataset = datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=["idiom", "literal"]))
    usages = as_usages(dataset.select([1, 0]))
    assert get_targets(usages) == ["kept | tabs", "rose"]
    assert encode_labels(usages).tolist() == [0, 1]
    assert as_table(datasets.DatasetDict(train=dataset, test=dataset)).split.tolist() == ["train"] * 2 + ["test"] * 2
    assert get_targets(cu.read_usages(cu.export(dataset, tmp_path / "out.csv"))) == ["rose", "kept | tabs"]


@pytest.mark.parametrize("rows", ["It [sank].", ["It [sank]."], {"text": ["It [sank]."]}, [{"text": "It [sank]."}]])
def test_texts_columns_and_records_are_tables(rows):
    assert as_usages(rows).to_dict("list") == {"text": ["It sank."], "spans": [[(3, 7)]], "expression": ["sink"]}


@pytest.mark.parametrize("convert", [as_usages, as_senses, as_table])
@pytest.mark.parametrize("rows", [Path("x.csv"), "mine.xlsx", "my rows.CSV", [Path("x.csv"), "y.jsonl"]])
def test_path_is_refused_with_the_names_of_the_readers(convert, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my rows.CSV").touch()
    with pytest.raises(ValueError, match="read_usages.*read_senses"):
        convert(rows)


def test_sentence_that_ends_in_a_file_name_is_a_text():
    assert get_targets(as_usages("It [sank], and " + "so on " * 100 + "says log.csv")) == ["sank"]


def test_as_usages_reports_index_labels_and_leaves_its_argument_unchanged():
    table = pd.DataFrame({"text": ["It [sank].", "It rose.", None]}, index=["a", "a", "c"])
    with pytest.raises(ValueError, match=r"(?s)2 of 3 rows.*Row a: no target.*Row c: `text` is blank"):
        as_usages(table)
    valid_rows = table[:1].copy()
    assert as_usages(valid_rows).index.tolist() == ["a"]
    assert valid_rows.to_dict("list") == {"text": ["It [sank]."]}


def test_spans_of_an_inflected_german_target_need_no_language():
    table = pd.DataFrame({"text": ["Sie ging mit dem Hund in den Wald."], "spans": [[(4, 8)]], "expression": "gehen"})
    assert get_targets(as_usages(table)) == ["ging"]


def test_as_senses_converts_language_names_to_codes():
    table = pd.DataFrame({"text": ["Hut", "hat", "cap"], "language": ["Deutsch", "English", "en-GB"], "sense": 1})
    assert as_senses(table).language.tolist() == ["de", "en", "en"]


def test_assign_without_overwriting_keeps_every_column():
    table = pd.DataFrame({"prediction": ["mine"]})
    result = assign_without_overwriting(assign_without_overwriting(table, prediction="first"), prediction="second")
    expected = {"prediction_original": "mine", "prediction_original_2": "first", "prediction": "second"}
    assert result.iloc[0].to_dict() == expected
    assert list(table) == ["prediction"]
