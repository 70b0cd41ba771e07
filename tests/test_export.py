import datetime
import json
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import PatternFill
from usage_files import get_targets, write_file

import clcl_utils as cu
from clcl_utils.io.atomic import replace_file_atomically

SUFFIXES = ["csv", "tsv", "xlsx", "jsonl"]
USAGES = pd.DataFrame({"text": ["It sank."], "spans": [[(3, 7)]], "expression": ["sink"]})


def read_sheet_values(path, sheet="export"):
    return [list(row) for row in openpyxl.load_workbook(path)[sheet].iter_rows(values_only=True)]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_random_texts_survive_a_round_trip(tmp_path, suffix):
    rng = random.Random(0)
    fragments = [*"=+-@'\",;\t\n\r é\x0b\uffff🙂", "\r\n", "_x0041_", "_x005F_", "#N/A", "<b>", "[a]"]
    prefixes = ["".join(rng.choices(fragments, k=rng.randrange(5))) for _ in range(300)]
    table = pd.DataFrame(
        {
            "text": [f"{prefix} sank {prefix}" for prefix in prefixes],
            "spans": [[(np.int64(len(prefix) + 1), np.int64(len(prefix) + 5))] for prefix in prefixes],
            "expression": "sink",
            "note": [f"{prefix.strip()}x" for prefix in prefixes],
        }
    )
    assert cu.read_usages(cu.export(table, tmp_path / f"out.{suffix}")).to_dict("list") == table.to_dict("list")


def test_no_cell_is_a_formula(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "\t=1+1", "\r@a", "+A1", "#N/A", "-1.5"]})
    sheet = openpyxl.load_workbook(cu.export(table, tmp_path / "out.xlsx")).active
    assert {cell.data_type for row in sheet for cell in row} == {"s"}
    written = pd.read_csv(cu.export(table, tmp_path / "out.csv"), keep_default_na=False)
    assert written["'=name"].tolist() == ["'=1+1", "'\t=1+1", "'\r@a", "'+A1", "#N/A", "-1.5"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_numbers_and_dates_keep_their_types_through_read_and_export(tmp_path, suffix):
    dates = [datetime.datetime(2024, 2, 1), datetime.datetime(2024, 3, 1)]
    table = pd.DataFrame({"text": "It [sank].", "count": pd.array([3, None]), "score": [0.5, 2.25], "date": dates})
    path = tmp_path / f"in.{suffix}"
    {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[suffix](path, index=False)
    rows = read_sheet_values(cu.export(cu.read_usages(path), tmp_path / "out.xlsx"))
    assert [row[1:4] for row in rows[1:]] == [[3, 0.5, dates[0]], [None, 2.25, dates[1]]]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_long_integers_keep_every_digit(tmp_path, suffix):
    table = pd.concat([USAGES] * 2).assign(id=pd.array([1234567890123456789, None]))
    ids = cu.read_usages(cu.export(table, tmp_path / f"out.{suffix}")).id
    assert [str(value) for value in ids] == ["1234567890123456789", ""]


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.Index([7]), [["f1"], [0.5]]),
        (pd.Index([7], name="seed"), [["seed", "f1"], [7, 0.5]]),
        (pd.Index(["base"]), [["index", "f1"], ["base", 0.5]]),
        (pd.Index([0.5], name="f1"), [["f1"], [0.5]]),
        (pd.Index([0.25], name="f1"), [["f1_original", "f1"], [0.25, 0.5]]),
        (pd.MultiIndex.from_tuples([("a", 1)], names=["arm", "seed"]), [["arm", "seed", "f1"], ["a", 1, 0.5]]),
    ],
)
def test_meaningful_index_is_written(tmp_path, index, expected):
    assert read_sheet_values(cu.export(pd.DataFrame({"f1": [0.5]}, index), tmp_path / "out.xlsx")) == expected


def test_json_lines_are_valid_json(tmp_path):
    table = pd.DataFrame({"score": [np.nan, np.inf], "date": pd.to_datetime(["2024-02-01", None])})
    lines = cu.export(table, tmp_path / "out.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [{"score": None, "date": "2024-02-01"}, {"score": "inf", "date": None}]


@pytest.mark.parametrize("sheet_names", [["Sheet1"], ["Sheet1", "Notes"]])
def test_other_sheets_survive(tmp_path, sheet_names):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name in sheet_names:
        workbook.create_sheet(name).append(["total", "=1+1"])
    workbook.save(path := tmp_path / "mine.xlsx")
    with pytest.warns(UserWarning, match="new sheet 'export'"):
        cu.export(pd.concat([USAGES] * 3), path)
    cu.export(USAGES, path)
    assert openpyxl.load_workbook(path).sheetnames == [*sheet_names, "export"]
    assert [read_sheet_values(path, name) for name in sheet_names] == [[["total", "=1+1"]]] * len(sheet_names)
    assert get_targets(cu.read_usages(path)) == ["sank"]


def test_source_sheet_survives_an_export_of_its_subset(tmp_path):
    pd.DataFrame({"text": ["It [rose].", "It [sank]."]}).to_excel(path := tmp_path / "mine.xlsx", index=False)
    with pytest.warns(UserWarning, match="new sheet 'export'"):
        cu.export(cu.read_usages(path).tail(1), path)
    with pytest.raises(ValueError, match="Sheet1, export each hold a table"):
        cu.read_usages(path)
    assert get_targets(cu.read_usages(path, sheet="Sheet1")) == ["rose", "sank"]
    assert get_targets(cu.read_usages(path, sheet="export")) == ["sank"]


@pytest.mark.filterwarnings("error")
def test_unedited_export_and_named_sheet_are_replaced_without_a_warning(tmp_path):
    timestamp = pd.Timestamp("2024-02-01 10:00:00.123456")
    table = USAGES.assign(score=0.1 + 0.2, time=timestamp, blank="", space=" ", note="a\r\n", flag=True)
    path = cu.export(table, tmp_path / "out.xlsx")
    cu.export(pd.DataFrame({"f1": [0.5]}), path, sheet="Scores")
    cu.export(pd.DataFrame({"f1": [0.75]}), path, sheet="Scores")
    for row_count in (3, 2):
        assert len(cu.read_usages(cu.export(pd.concat([USAGES] * row_count), path))) == row_count
    assert openpyxl.load_workbook(path).sheetnames == ["export", "Scores"]
    assert read_sheet_values(path, "Scores") == [["f1"], [0.75]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("coordinate", "attribute", "value"),
    [
        ("E1", "value", "my_notes"),
        ("A3", "value", "It [fell]."),
        ("C2", "value", "go down"),
        ("C2", "value", None),
        ("E2", "value", "=1+1"),
        ("A2", "comment", Comment("check", "me")),
        ("A2", "fill", PatternFill("solid", "FFFF00")),
    ],
)
def test_edited_export_survives(tmp_path, coordinate, attribute, value):
    workbook = openpyxl.load_workbook(path := cu.export(USAGES, tmp_path / "out.xlsx"))
    setattr(workbook["export"][coordinate], attribute, value)
    workbook.save(path)
    expected = read_sheet_values(path)
    with pytest.warns(UserWarning, match="new sheet 'export-2'"):
        cu.export(USAGES, path)
    cu.export(pd.concat([USAGES] * 2), path)
    assert read_sheet_values(path) == expected
    assert len(cu.read_usages(path, sheet="export-2")) == 2
    with pytest.raises(ValueError, match="export, export-2 each hold a table"):
        cu.read_usages(path)


def edit_export(directory, text, spans, expression, edits):
    table = pd.DataFrame({"text": [text], "spans": [spans], "expression": [expression]})
    path = cu.export(table, directory / "out.csv")
    pd.read_csv(path).assign(**edits).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("text", "spans", "expression", "edits", "expected"),
    [
        ("It sank.", [(3, 7)], "sink", {"text": "The old raft sank."}, [(13, 17)]),
        ("It sank as we sank.", [(14, 18)], "sink", {"text": "The raft then sank as we sank."}, [(25, 29)]),
        ("We kept no tabs.", [(3, 7), (11, 15)], "keep tabs", {"text": "I kept close tabs."}, [(2, 6), (13, 17)]),
        ("It was a cliché.", [(9, 15)], "cliché", {"text": "It was a cliche\u0301."}, [(9, 16)]),
        ("We gave it up.", [(3, 7), (11, 13)], "give up", {"text": "I gave it up, up there."}, [(2, 6), (10, 12)]),
        ("It sinks as we sank.", [(15, 19)], "sink", {"spans": "[[3, 8]]"}, [(3, 8)]),
    ],
)
def test_targets_survive_edits(tmp_path, text, spans, expression, edits, expected):
    usages = cu.read_usages(edit_export(tmp_path, text, spans, expression, edits))
    assert usages.spans.tolist() == [expected]
    assert list(usages) == ["text", "spans", "expression"]


def test_ambiguous_edit_is_refused(tmp_path):
    table = pd.DataFrame({"text": ["It sank as we sank."], "spans": [[(14, 18)]]})
    path = cu.export(table, tmp_path / "out.csv")
    path.write_bytes(path.read_bytes().replace(b" as we sank", b""))
    with pytest.raises(ValueError, match="edited after `export`"):
        cu.read_usages(path)


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("He broke it, the ice on the pond, then broke the ice at the party.", [(3, 8), (13, 20)]),
        ("He broke it, the ice on the pond, and breaks the ice at parties.", [(3, 8), (13, 20)]),
        ("He broke the ice on the pond, and breaks the ice at parties.", [(3, 16)]),
    ],
)
def test_edited_target_never_moves_to_another_occurrence(tmp_path, text, spans):
    path = edit_export(tmp_path, text, spans, "break the ice", {"text": text.replace("broke", "smashed", 1)})
    with pytest.raises(ValueError, match="edited after `export`"):
        cu.read_usages(path)


def test_export_without_anchors_still_reads(tmp_path):
    path = write_file(tmp_path, 'text,spans,expression\n\'- It sank.,"[(5, 9)]",sink\n', encoding="utf-8-sig")
    assert get_targets(cu.read_usages(path)) == ["sank"]


def test_failed_export_leaves_the_file_unchanged(tmp_path):
    path = write_file(tmp_path, "not a workbook", "mine.xlsx")
    with pytest.raises(ValueError, match="not a readable workbook"):
        cu.export(USAGES, path)
    with pytest.raises(ValueError, match="Row 0: an xlsx cell holds 32,767"):
        cu.export(USAGES.assign(note="a" * 40_000), path)
    assert path.read_text() == "not a workbook"
    assert list(tmp_path.iterdir()) == [path]


def test_atomic_replacement_happens_at_the_end_and_keeps_permissions(tmp_path):
    path = write_file(tmp_path, "old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    with replace_file_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert path.stat().st_mode == mode
