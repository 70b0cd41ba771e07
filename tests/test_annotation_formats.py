import json
import os
from pathlib import Path

import pandas as pd
import pytest
from usage_files import get_targets, write_file

import clcl_utils as cu

BIO = (
    "Ola\tO\nkept\tB-IDIOM\nclose\tO\ntabs\tI-IDIOM\non\tI-IDIOM\n#\tO\n\n"
    'Nothing\tO\n"\tO\n\n'
    "Rocks\tO\nsank\tB-LITERAL\nrose\tB-METAPHOR\n"
)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (BIO, "mine.tsv"),
        ("token\ttag\r\n" + BIO.replace("\n", "\r\n"), "mine.txt"),
        ("# source: none\n" + BIO.replace("\t", " X "), "mine.conll"),
        (BIO.replace("on\tI", "on\tE").replace("sank\tB", "sank\tS"), "mine.bio"),
    ],
    ids=["tsv", "header", "conll", "bioes"],
)
def test_bio(tmp_path, content, name):
    usages = cu.read_usages(write_file(tmp_path, content, name))
    assert get_targets(usages) == ["kept | tabs on", "sank", "rose"]
    assert usages.text[0] == "Ola kept close tabs on #"
    assert usages.label.tolist() == ["figurative", "literal", "figurative"]
    assert usages.attrs["unmarked_text_count"] == 1


def test_bio_tokens_may_carry_their_spacing(tmp_path):
    tokens = ["Hopes ", "sank", ", ", "then ", "died", "."]
    tags = ["O", "B-IDIOM", "O", "O", "O", "O"]
    lines = "\n".join(map("\t".join, zip(tokens, tags, strict=True)))
    record = json.dumps([{"tokens": tokens, "tags": tags}])
    for path in (write_file(tmp_path, lines, "mine.tsv"), write_file(tmp_path, record, "mine.json")):
        usages = cu.read_usages(path)
        assert usages.text.tolist() == ["Hopes sank, then died."]
        assert usages.spans.tolist() == [[(6, 10)]]


def test_bio_errors(tmp_path):
    with pytest.raises(ValueError, match="line 3 needs a token and then a tag"):
        cu.read_usages(write_file(tmp_path, BIO.replace("close\tO", "close\t0"), "mine.tsv"))
    untyped_path = write_file(tmp_path, "Hopes\tO\nsank\tB\n", "mine.tsv")
    with pytest.raises(ValueError, match="`label` is 'B'"):
        cu.read_usages(untyped_path)
    assert cu.read_usages(untyped_path, figurative="B").label.tolist() == ["figurative"]
    with pytest.raises(ValueError, match="no text has an annotated span"):
        cu.read_usages(write_file(tmp_path, "Rocks\tO\nsank\tO\n", "mine.tsv"))


def test_table_whose_labels_look_like_tags_is_not_bio(tmp_path):
    path = write_file(tmp_path, "text\tlabel\nHopes [sank].\tI\nRocks [sank].\tO\n", "mine.tsv")
    assert cu.read_usages(path, figurative="I").label.tolist() == ["figurative", "literal"]


def test_cupt(tmp_path):
    words = [
        ("1", "Er", "_", "*"),
        ("2", "biss", "_", "1:VID;2:VPC.full"),
        ("3", "gestern", "_", "*"),
        ("4-5", "ins", "_", "_"),
        ("4", "in", "_", "1"),
        ("5", "das", "_", "1"),
        ("6", "Gras", "_", "1"),
        ("6.1", "biss", "_", "*"),
        ("7", "hinein", "SpaceAfter=No", "2"),
        ("8", ".", "_", "*"),
    ]
    lines = ["\t".join([word_id, form, *"_" * 7, misc, tag]) for word_id, form, misc, tag in words]
    header = "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE"
    usages = cu.read_usages(write_file(tmp_path, "\r\n".join([header, *lines, "", lines[0]]), "mine.cupt"))
    assert usages.text.tolist() == ["Er biss gestern ins Gras hinein."] * 2
    assert get_targets(usages) == ["biss | ins Gras", "biss | hinein"]
    assert usages.label.tolist() == ["figurative", None]
    assert usages.category.tolist() == ["VID", "VPC.full"]
    assert usages.attrs["unmarked_text_count"] == 1
    with pytest.raises(ValueError, match="sentence at line 1"):
        cu.read_usages(write_file(tmp_path, "1\tEr\ter\n", "mine.cupt"))


TEXT = "Hopes sank as the raft sank ."
SPANS = [(6, 10, "metaphor"), (23, 28, "literal")]
LABEL_STUDIO_VALUES = [{"start": start, "end": end, "labels": [label]} for start, end, label in SPANS]


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": SPANS},
        {"text": TEXT, "entities": [{"start_offset": a, "end_offset": b, "label": label} for a, b, label in SPANS]},
        {"text": TEXT, "spans": [{"start": a, "end": b, "label": label} for a, b, label in SPANS], "answer": "accept"},
        {"text": TEXT, "label": LABEL_STUDIO_VALUES},
        {
            "data": {"text": TEXT},
            "annotations": [
                {"result": [{"value": value} for value in LABEL_STUDIO_VALUES]},
                {"result": [{"value": LABEL_STUDIO_VALUES[0]}], "was_cancelled": True},
            ],
        },
    ],
    ids=["doccano", "doccano-relations", "prodigy", "label-studio-min", "label-studio"],
)
def test_each_annotated_span_becomes_a_row(tmp_path, record):
    usages = cu.read_usages(write_file(tmp_path, json.dumps([record]), "mine.json"))
    assert usages.spans.tolist() == [[(6, 10)], [(23, 27)]]
    assert usages.label.tolist() == ["figurative", "literal"]


def test_label_studio_csv_with_utf16_offsets(tmp_path):
    annotation = json.dumps([{"start": 9, "end": 13, "text": "sank", "labels": ["Metaphor"]}])
    table = pd.DataFrame({"text": ["🙂 Hopes sank.", "Nothing here."], "label": [annotation, ""]})
    usages = cu.read_usages(write_file(tmp_path, table.to_csv(index=False)))
    assert usages.spans.tolist() == [[(8, 12)]]
    assert usages.attrs["unmarked_text_count"] == 1


def test_prodigy_answers(tmp_path):
    span = {"start": 6, "end": 10}
    records = [
        {"text": TEXT, "spans": [span], "accept": ["METAPHOR"], "answer": "accept"},
        {"text": TEXT, "spans": [span | {"label": "LITERAL"}], "answer": "reject"},
        {"text": TEXT, "spans": [span], "label": "LITERAL", "answer": "ignore"},
    ]
    usages = cu.read_usages(write_file(tmp_path, "\n".join(map(json.dumps, records)), "mine.jsonl"))
    assert usages.label.tolist() == ["figurative", None, None]


def test_doccano_classification_label(tmp_path):
    path = write_file(tmp_path, '{"text": "Hopes [sank].", "label": ["metaphor"]}', "mine.jsonl")
    assert cu.read_usages(path).label.tolist() == ["figurative"]


@pytest.mark.slow
def test_real_mohx_file_matches_its_loader():
    expected = cu.load_usages("mohx")
    path = Path(os.environ.get("CLCL_DATA", "")) / "mohx" / "MOH-X_formatted_svo_cleaned.csv"
    if not path.exists():
        pytest.skip("CLCL_DATA does not hold MOH-X")
    usages = cu.read_usages(path, {"word_index": "verb_idx"}, figurative=1)
    assert usages[["text", "spans", "label"]].to_dict("list") == expected[["text", "spans", "label"]].to_dict("list")
