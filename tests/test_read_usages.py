import datetime
import json
import random

import openpyxl
import pandas as pd
import pytest
from usage_files import get_targets, write_file

import clcl_utils as cu
from clcl_utils.experiments.trial_data import load_corpus

TABLE = pd.DataFrame(
    [
        ["007", "Finally, Zoë broke the ice.", "break the ice", "figurative"],
        ["NA", 'The "ice" was broken [sic]; it sank.', "break the ice", "literal"],
        ["3", "Er biss gestern ins Gras.", "ins Gras beißen", ""],
    ],
    columns=["id", "text", "expression", "label"],
)
CSV = TABLE.to_csv(index=False)


def assert_equals_table(usages):
    assert get_targets(usages) == ["broke the ice", "The | ice | broken", "biss | ins Gras"]
    assert usages.text.tolist() == TABLE.text.tolist()
    assert usages.id.tolist() == ["007", "NA", "3"]
    assert usages.label.tolist() == ["figurative", "literal", None]
    assert list(usages) == [*TABLE, "spans"]


@pytest.mark.parametrize(
    ("content", "name", "encoding"),
    [
        (CSV, "mine.csv", "utf-8"),
        (CSV, "{mine}.CSV", "utf-8-sig"),
        ("sep=;\r\n" + TABLE.to_csv(index=False, sep=";", lineterminator="\r\n"), "mine.csv", "cp1252"),
        (TABLE.to_csv(index=False, sep="\t"), "mine.txt", "utf-16"),
        (TABLE.to_csv(index=False, lineterminator="\r"), "mine.csv", "mac_roman"),
        ("My data\n\n" + CSV.replace("text", " TEXT ") + ",,,\n", "mine.csv", "utf-8"),
        (CSV.replace("text,expression,label", "Sentence,Idiom,Label:"), "mine.csv", "utf-8"),
        (CSV.replace("beißen,", "beißen,n/a").replace("\n", ",,\n"), "mine.csv", "utf-8"),
        (CSV.replace("the ice", "the\xa0ice"), "mine.csv", "utf-8"),
        (TABLE.to_json(orient="records", lines=True), "mine.jsonl", "utf-8"),
        (TABLE.to_json(orient="records", indent=2), "mine.json", "utf-8-sig"),
        (json.dumps({"version": 1, "data": TABLE.to_dict("records")}), "mine.json", "utf-8"),
    ],
    ids=lambda value: value[:12],
)
def test_text_file_variants_give_the_same_table(tmp_path, content, name, encoding):
    assert_equals_table(cu.read_usages(write_file(tmp_path, content, name, encoding)))


def test_xlsx_and_parquet_give_the_same_table(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    TABLE.to_excel(tmp_path / "mine.xlsx", index=False, startrow=2, startcol=1)
    TABLE.set_index("id").to_parquet(tmp_path / "mine.parquet")
    assert_equals_table(cu.read_usages("~/mine.xlsx"))
    assert_equals_table(cu.read_usages("~/mine.parquet"))


def test_merged_cells_apply_to_each_row_and_sheet_selects_a_table(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["text", "label"], ["It [sank].", "literal"], ["It [rose].", None]]:
        workbook.active.append(row)
    workbook.active.merge_cells("B2:B3")
    second_sheet = workbook.create_sheet("Second")
    second_sheet["A1"] = "text"
    second_sheet["A2"] = "It [fell]."
    workbook.save(path := tmp_path / "mine.xlsx")
    with pytest.raises(ValueError, match="sheets Sheet, Second each hold a table"):
        cu.read_usages(path)
    assert cu.read_usages(path, sheet="Sheet").label.tolist() == ["literal", "literal"]
    assert get_targets(cu.read_usages(path, sheet="Second")) == ["fell"]


def test_utf8_is_recognised_after_a_long_ascii_prefix(tmp_path):
    content = "text,gloss\n" + f"It [sank].,{'word ' * 50_000}\n" + "It [rose].,上升\n"
    assert cu.read_usages(write_file(tmp_path, content)).gloss[1] == "上升"


@pytest.mark.parametrize(
    ("text", "expression", "expected"),
    [
        ("Mit einem Witz brach sie endlich das Eis.", "das Eis brechen", "brach | das Eis"),
        ("Das Eis war nach einer Stunde gebrochen.", "das Eis brechen", "Das Eis | gebrochen"),
        ("Der Alte gab im Mai den Löffel ab.", "den Löffel abgeben", "gab | den Löffel ab"),
        ("Der Alte [gab] im Mai [den Löffel ab].", "den Löffel abgeben", "gab | den Löffel ab"),
        ("Ich drücke dir die Daumen.", "jemandem die Daumen drücken", "drücke | die Daumen"),
        ("Il a cassé sa pipe dans la nuit.", "casser sa pipe", "cassé sa pipe"),
        ("It suits her to a T, to be sure.", "to a T", "to a T"),
        ("Prices have gone through the roof.", "go through the roof", "gone through the roof"),
    ],
)
def test_targets_are_located_in_the_detected_language(tmp_path, text, expression, expected):
    assert get_targets(cu.read_usages(write_file(tmp_path, f"text\texpression\n{text}\t{expression}\n"))) == [expected]


def test_language_column_and_argument(tmp_path):
    path = write_file(tmp_path, "text,expression,language\nEs sank.,sinken,German\nIt sank.,sink,\n")
    usages = cu.read_usages(path, language="English")
    assert get_targets(usages) == ["sank", "sank"]
    assert usages.language.tolist() == ["de", "en"]
    with pytest.raises(ValueError, match="englsh.*English"):
        cu.read_usages(path, language="englsh")


def test_inflections_of_a_marked_idiom_are_one_expression(tmp_path):
    content = "text\nSie [brach das Eis], und er lachte.\nEr hat [das Eis gebrochen].\n"
    usages = cu.read_usages(write_file(tmp_path, content))
    assert usages.expression.nunique() == 1
    assert usages.text[0] == "Sie brach das Eis, und er lachte."
    content = "text,expression\nStop [burning bridges].,\nHe burnt his bridges.,to burn one's bridges\n"
    assert cu.read_usages(write_file(tmp_path, content)).expression.tolist() == ["to burn one's bridges"] * 2


def test_column_mapping_and_label_codes(tmp_path):
    path = write_file(tmp_path, "text;Beleg;Lesart\nA1;It [sank].;1.0\nA2;It [rose].;0\nA3;It [fell].;1\n")
    usages = cu.read_usages(path, {"text": "Beleg", "label": "Lesart"}, figurative=0)
    assert usages.label.tolist() == ["literal", "figurative", "literal"]
    assert usages.text_original.tolist() == ["A1", "A2", "A3"]
    assert get_targets(cu.read_usages(path, {"text": "Beleg", "label": 2}, figurative=0)) == ["sank", "rose", "fell"]


@pytest.mark.parametrize(("code", "figurative"), [("TRUE", 1), ("1", True), ("WAHR", True), ("Y", "y")])
def test_file_with_only_the_figurative_code(tmp_path, code, figurative):
    path = write_file(tmp_path, f"text,label\nHopes [sank].,{code}\n")
    assert cu.read_usages(path, figurative=figurative).label.tolist() == ["figurative"]


@pytest.mark.parametrize("separator", "\t;,|")
def test_positions_read_a_file_without_a_header(tmp_path, separator):
    content = "7#literal#The raft <b>sank</b>.\n8#figurative#Hope <b>sank</b>.\n".replace("#", separator)
    usages = cu.read_usages(write_file(tmp_path, content, "mine.txt"), {"text": 2, "label": 1})
    assert usages.text.tolist() == ["The raft sank.", "Hope sank."]
    assert usages.label.tolist() == ["literal", "figurative"]
    assert usages["column 1"].tolist() == [7, 8]


@pytest.mark.parametrize(
    "texts",
    [
        ['"Wait, it [sank].', "It [rose].", 'It [fell]," she said, "again."'],
        ['"Wait, it [sank].', "It [rose].", 'It [fell]."'],
        ['"It [sank]."', 'The "raft" [rose].'],
        ['" It [sank] . "', "It [rose] ."],
    ],
)
@pytest.mark.parametrize("template", ["{}", "{}\tnote", "note\t{}"])
def test_quotation_marks_in_an_unquoted_tsv_are_text(tmp_path, texts, template):
    content = "\n".join(map(template.format, ["text", *texts]))
    expected = [text.replace("[", "").replace("]", "") for text in texts]
    assert cu.read_usages(write_file(tmp_path, content, "mine.tsv")).text.tolist() == expected


def test_quoted_tsv_cell_keeps_its_line_break(tmp_path):
    path = write_file(tmp_path, 'text\tnote\r\n"It\r\n[sank], ""fast""."\ta\r\n', "mine.tsv")
    assert cu.read_usages(path).text.tolist() == ['It\nsank, "fast".']


def test_spans_count_leading_spaces(tmp_path):
    assert get_targets(cu.read_usages(write_file(tmp_path, 'spans,text\n"[(5, 9)]",  It sank. \n'))) == ["sank"]
    line = json.dumps({"text": " It sank", "spans": [[1, 3], [4, 8]]})
    assert get_targets(cu.read_usages(write_file(tmp_path, line, "mine.jsonl"))) == ["It | sank"]


def test_word_indices_select_the_same_words_as_str_split(tmp_path):
    rng = random.Random(0)
    texts = [" " + "  ".join(rng.choices(["sank", "rose", "the", "Zoë"], k=6)) for _ in range(30)]
    indices = [rng.randrange(6) for _ in texts]
    table = pd.DataFrame({"sentence": texts, "w_index": indices})
    usages = cu.read_usages(write_file(tmp_path, table.to_csv(index=False)), language="en")
    assert get_targets(usages) == [text.split()[index] for text, index in zip(texts, indices, strict=True)]
    assert [len(row.text[: row.spans[0][0]].split()) for row in usages.itertuples()] == indices


def test_spans_may_count_words(tmp_path):
    content = 'text,spans\nWe kept close tabs on it .,"[[1, 2], [3, 5]]"\nHopes sank .,"[1, 2]"\n'
    assert get_targets(cu.read_usages(write_file(tmp_path, content), span_unit="words")) == ["kept | tabs on", "sank"]


def test_csv_columns_become_numbers_and_dates_only_without_loss(tmp_path):
    content = (
        "text,count,score,date,code,section,amount,id\n"
        "It [sank].,3,0.25,2024-02-01,007,1.10,1.234,1234567890123456789\n"
        "It [rose].,,1,2024-12-31,12,1.2,2.500,1\n"
    )
    usages = cu.read_usages(write_file(tmp_path, content))
    expected = [3, 0.25, datetime.datetime(2024, 2, 1), "007", "1.10", "1.234", "1234567890123456789"]
    assert usages.loc[0, "count":"id"].tolist() == expected
    assert pd.isna(usages["count"][1])


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("text,label\nIt [sank].,1\n", {}, r"mine.csv: Row 2: .*figurative=1"),
        ("text,label\n[a],1\n[b],0\n[c],2\n[d],2\n", {"figurative": 1}, "Rows 4, 5: `label` is neither 1 nor '0'"),
        ("text,label\n[a],x\n[b],y\n[c],z\n", {"figurative": "x"}, "Rows 3, 4: `label` needs one code for literal"),
        ("text,label\n[a],metaphor\n[b],idiom\n", {"figurative": "metaphor"}, "Row 3: `label`"),
        ("text,label\n[a],x\n[b],y\n", {"figurative": 1}, "no row has the label 1"),
        ("text,label\n[a],1\n", {"figurative": "yes"}, "no row has the label 'yes'"),
        ("text,label\n\nIt sank.,literal\n", {}, "Row 3: no target"),
        ("text,Text\n[a],[b]\n", {}, "two columns"),
        ("Beleg\nIt [sank].\n", {}, "columns="),
        ("text\nIt [sank].\n", {"columns": {"label": "Lesart"}}, "no column 'Lesart'"),
        ("a,It [sank].\n", {"columns": {"text": 5}}, "no column 5"),
        ("text\nIt [sank].\n", {"columns": {"txt": "text"}}, "Did you mean 'text'"),
        ("text\nIt [sank].\n", {"figurative": 1}, "no `label` column"),
        ("text\nIt [sank].\n", {"span_unit": "words"}, "no `spans` column"),
        ("text\nIt [sank].\n", {"errors": "ignore"}, "Unknown errors"),
        ("text\nIt [sank].\n", {"sheet": "Data"}, "only a workbook"),
        ("text\nIt sank.\n", {"errors": "drop"}, "Row 2: no target"),
        ('text,expression,spans\nDer Kutter bricht das Eis.,brechen,"[4, 10]"\n', {}, "not those of the row's"),
        ("text,w_index\nIt sank,2\n", {}, "Row 2: a word index is beyond"),
        ("text,w_index\nIt sank,-1\n", {}, "Row 2: a word index is not an integer"),
        ('text,spans\nIt sank,"[1, 1]"\n', {"span_unit": "words"}, "start < end"),
        ("text,language\nIt [sank].,Englsh\n", {}, "Row 2: `language`"),
        ("\0\1\2\3" * 9, {}, "not a text file"),
    ],
)
def test_errors_name_the_cause(tmp_path, content, options, cause):
    with pytest.raises(ValueError, match=cause):
        cu.read_usages(write_file(tmp_path, content), **options)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"text": ["It sank.", "It rose."], "spans": [[3, 7]]}', "Row 1: `text` is a list"),
        ('{"text": "It [sank]."}\n\n{"text": "It rose."}', "Row 3: no target"),
        ('{"text": "It [sank]."}\n{"text": }', "line 2, column 10 is not valid JSON"),
        ('["It [sank]."]', "record 1 is not a JSON object"),
    ],
)
def test_json_errors_name_the_record(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        cu.read_usages(write_file(tmp_path, content, "mine.json"))


INVALID_CSV = (
    "text,label\nIt sank.,literal\nIt [rose].,literal\nIt fell.,maybe\n,literal\nIt [grew],literal,figurative\n"
)


def test_one_error_lists_every_cause(tmp_path):
    with pytest.raises(ValueError) as raised:
        cu.read_usages(write_file(tmp_path, INVALID_CSV))
    causes = ["4 of 5 rows", "2 × Rows 2, 4: no target", "Row 4: `label`", "Row 5: `text`", "Row 6: it has more cells"]
    assert [cause for cause in causes if cause not in str(raised.value)] == []


def test_errors_drop_keeps_valid_rows_and_warns_once(tmp_path):
    with pytest.warns(UserWarning, match="Dropped 4 of 5") as warnings:
        usages = cu.read_usages(write_file(tmp_path, INVALID_CSV), errors="drop")
    assert len(warnings) == 1
    assert get_targets(usages) == ["rose"]
    rejected_rows = usages.attrs["rejected_rows"]
    assert [row["row"] for row in rejected_rows] == [2, 4, 5, 6]
    assert rejected_rows[1]["cells"] == {"text": "It fell.", "label": "maybe"}
    assert "no target" in rejected_rows[1]["cause"] and "'maybe'" in rejected_rows[1]["cause"]
    assert len(pd.concat([usages, usages])) == 2


@pytest.mark.parametrize("splits", [{}, {"train": "Training", "dev": "Training", "test": "TEST"}])
def test_load_corpus_adds_missing_splits(tmp_path, splits):
    table = cu.load_usages("starter_idioms", "typebased")
    table = table.assign(split=table.split.map(splits)) if splits else table.drop(columns="split")
    table.loc[:4, "label"] = None
    with pytest.warns(UserWarning, match="5 "):
        usages = load_corpus(str(cu.export(table, tmp_path / "mine.csv")), "typebased")
    assert len(usages) == len(table) - 5
    assert usages.groupby("expression").split.nunique().max() == 1
    assert all(map(len, cu.parts(usages)))
    if splits:
        assert cu.parts(usages)[2].index.equals(table.index[5:][table.split[5:] == "TEST"])
