"""The corpus registry and readers, on model-written sentences in each corpus's format."""

import gzip
import json
import zlib
from pathlib import Path

import pytest
from conftest import get_target_texts

import clcl_utils as cu
from clcl_utils.data.corpora import CORPORA, FOLDS, METAPHOR_CORPORA, get_corpus_spec
from clcl_utils.text.grammar import get_required_words

VUA_HEADERS = {
    "vua18": "txt_id,sen_ix,sentence,label_seq,pos_seq,genre\r\n",
    "vua_verb": "text_idx,sentence_idx,verb,sentence,verb_idx,label\r\n",
}
VUA_FILE_PREFIXES = {"vua18": "vua18/VUA_seq_formatted", "vua_verb": "vua_verb/VUA_formatted"}


def write_vua(write_file, corpus, train_and_dev_rows, test_rows=None):
    write_file("vua18/2541.xml", "<header/>")
    prefix = VUA_FILE_PREFIXES[corpus]
    for suffix in ("train", "val"):
        write_file(f"{prefix}_{suffix}.csv", VUA_HEADERS[corpus] + train_and_dev_rows, "latin-1")
    write_file(f"{prefix}_test.csv", VUA_HEADERS[corpus] + (test_rows or train_and_dev_rows), "utf-8")


def write_ding(write_file, first_line):
    words = [start + end for start in "bkmpz" for end in ("ork", "ulp", "inx")]
    entries = [f"Das {word}t mich. [Sprw.] :: It {word}s my hat." for word in words]
    write_file("ding/de-en.txt.gz", gzip.compress("\n".join([first_line, *entries]).encode()))


def test_magpie(write_data_file):
    def make_record(label, split, confidence=1.0):
        context = ["Before .", "", "We spilled all the beans .", "", ""]
        fields = {"idiom": "spill the beans", "offsets": [[3, 10], [15, 18], [19, 24]], "context": context}
        return json.dumps({**fields, "label": label, "split": split, "confidence": confidence})

    lines = [make_record("i", "training"), make_record("l", "development"), make_record("i", "test", 0.8)]
    write_data_file("magpie/MAGPIE_filtered_split_typebased.jsonl", "\n".join(lines))
    usages = cu.load_usages("magpie", "typebased")
    assert get_target_texts(usages) == [["spilled", "the beans"]] * 2
    assert usages[["label", "split"]].to_numpy().tolist() == [["figurative", "train"], ["literal", "dev"]]
    assert usages.attrs == {"corpus": "magpie", "licence": "CC BY 4.0 (Haagsma, Bos and Nissim 2020)"}


def test_semeval(write_data_file):
    lines = '1\tsee red\tfiguratively\t" I\x85 <b>saw</b> <b>red</b> [ sic ]\n2\tsee red\tboth\t<b>See</b> it\n'
    for split in ("train", "dev", "test"):
        write_data_file(f"semeval5b/subtask5b_en_lexsample_{split}.txt", lines)
    usages = cu.load_usages("semeval5b")
    assert usages.text.tolist() == ['" I\x85 saw red [ sic ]'] * 3
    assert get_target_texts(usages) == [["saw red"]] * 3
    assert usages.split.tolist() == ["train", "dev", "test"]


def test_vnc(write_data_file):
    lines = [f"{'IL'[index % 2]}||blow||whistle||Number {index} &apos;s whistle was blown ." for index in range(30)]
    write_data_file("vnc/cook_dataset.tok", "\n".join([*lines, "Q||blow||whistle||Who blew whistles ?"]))
    usages = cu.load_usages("vnc", fold=4)
    assert usages.text[0] == "Number 0 's whistle was blown ."
    assert get_target_texts(usages) == [["whistle", "blown"]] * 30
    assert usages.label[:2].tolist() == ["figurative", "literal"]


def test_vua18(write_data_file):
    write_vua(write_data_file, "vua18", "a,7b,Café prices soared,\"[0, 0, 1]\",\"['NOUN', 'NOUN', 'VERB']\",news\r\n")
    usages = cu.load_usages("vua18")
    assert get_target_texts(usages) == [["Café"], ["prices"], ["soared"]] * 3
    columns = ["expression", "label", "pos", "text_id", "sentence_id"]
    assert usages.loc[2, columns].tolist() == ["soar", "figurative", "VERB", "a", "7b"]


def test_vua_verb_maps_repeated_rows_to_later_occurrences(write_data_file):
    write_vua(
        write_data_file, "vua_verb", "a,1,run,I run and taps run,1,0\r\n", "b,1,run,I run and taps run,1,0\r\n" * 2
    )
    assert cu.load_usages("vua_verb").spans.tolist() == [[(2, 5)], [(15, 18)]] * 2


@pytest.mark.parametrize(("corpus", "fields"), [("vua18", "Run,[0],['VERB'],news"), ("vua_verb", "run,Run,0,0")])
def test_unannotated_vua_sentences_are_removed_from_train_and_dev(write_data_file, corpus, fields):
    ids = ["b1g-fragment02,765", "b1g-fragment02,766", "b1g-fragment02,1484", "b1g-fragment02,1485", "other,1000"]
    write_vua(write_data_file, corpus, "".join(f"{row_id},{fields}\r\n" for row_id in ids))
    train, dev, test = cu.parts(cu.load_usages(corpus))
    assert train.sentence_id.tolist() == dev.sentence_id.tolist() == ["765", "1485", "1000"]
    assert len(test) == 5
    assert len(cu.load_usages(corpus, keep_unannotated=True)) == 15


def test_mohx(write_data_file):
    rows = "".join(f"a,,melt, Heart {index} melted .,2,{index % 2}\n" for index in range(40))
    write_data_file("mohx/MOH-X_formatted_svo_cleaned.csv", "arg1,arg2,verb,sentence,verb_idx,label\n" + rows)
    assert get_target_texts(cu.load_usages("mohx", fold=9)) == [["melted"]] * 40


def test_pinned_ding_release_is_read(write_data_file):
    write_ding(write_data_file, "# Version :: 1.9 2020-12-22")
    senses = cu.load_senses("ding")
    assert senses.attrs["version"] == "1.9 2020-12-22"
    assert senses.text[:2].tolist() == ["Das borkt mich", "It borks my hat"]


@pytest.mark.parametrize("corpus", ["ding", "ding_plain"])
@pytest.mark.parametrize(
    ("first_line", "message"),
    [
        ("# Version :: devel 2023-01-30", "is Ding version 'devel 2023-01-30', but .* release 1.9"),
        ("# Version :: 1.91", "is Ding version '1.91'"),
        ("Haus :: house", "is damaged .*first line"),
    ],
)
def test_other_ding_versions_are_refused(write_data_file, corpus, first_line, message):
    write_ding(write_data_file, first_line)
    with pytest.raises(ValueError, match=message):
        cu.load_senses(corpus)


@pytest.mark.parametrize("content", ["", "<html>Not found</html>"])
def test_damaged_file_is_named(write_data_file, content):
    write_data_file("vnc/cook_dataset.tok", content)
    with pytest.raises(ValueError, match="cook_dataset.tok is damaged"):
        cu.load_usages("vnc")


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        ("magpy", {}, "Did you mean 'magpie'"),
        ("ding", {}, "Unknown corpus 'ding'"),
        ("vnc", {"scheme": "type-based"}, "Did you mean 'typebased'"),
        ("vnc", {"fold": 5}, "Unknown fold 5"),
        ("magpie", {"fold": 0}, "no folds"),
        ("vua18", {"scheme": "typebased"}, "no type-based split"),
        ("mohx", {"keep_unannotated": True}, "`keep_unannotated` does not apply"),
    ],
)
def test_invalid_arguments_are_refused(corpus, options, message):
    with pytest.raises(ValueError, match=message):
        cu.load_usages(corpus, **options)


def test_registry():
    assert FOLDS == {"starter_idioms": 6, "starter_metaphors": 6, "vnc": 5, "mohx": 10}
    assert set(METAPHOR_CORPORA) == {"starter_metaphors", "mohx", "vua18", "vua_verb"}
    assert set(CORPORA) - set(METAPHOR_CORPORA) == {"starter_idioms", "vnc", "magpie", "semeval5b"}
    assert get_corpus_spec("ding").task == "sense"
    with pytest.raises(ValueError, match="Did you mean 'mohx'"):
        get_corpus_spec("moh-x")


@pytest.mark.parametrize(("corpus", "rows_per_expression"), [("starter_idioms", 16), ("starter_metaphors", 10)])
def test_starter_corpora(corpus, rows_per_expression):
    usages = cu.load_usages(corpus)
    labels = usages.groupby("expression").label
    assert len(labels) >= 60
    assert set(labels.size()) == {rows_per_expression}
    assert set(labels.nunique()) == {2}
    assert usages.text.is_unique
    for expression, pieces in zip(usages.expression, get_target_texts(usages), strict=True):
        assert len(" ".join(pieces).replace("-", " ").split()) >= len(get_required_words(expression))


def compute_split_checksum(table):
    return zlib.crc32(" ".join(table.split).encode())


def test_starter_splits_are_those_of_the_released_version():
    """Saved notebook outputs and cached runs depend on them."""
    assert compute_split_checksum(cu.load_usages("starter_idioms", "random")) == 1023153680
    assert compute_split_checksum(cu.load_usages("starter_idioms", "typebased")) == 1403726724
    assert compute_split_checksum(cu.load_usages("starter_metaphors", "typebased", 3)) == 404533043
    assert compute_split_checksum(cu.load_senses("starter")) == 3305925199


def test_lexicon_is_read_whole_and_lists_each_idiom_once():
    lexicon = cu.load_senses("lexicon")
    lines = Path(cu.__file__).with_name("data").joinpath("lexicon.tsv").read_text("utf-8").splitlines()[1:]
    expected = set()
    for line in lines:
        meaning, german, english = line.split("\t")
        for language, idioms in {"de": german, "en": english}.items():
            expected |= {(meaning, language, idiom) for idiom in idioms.split("; ") if idiom}
    assert set(zip(lexicon.sense, lexicon.language, lexicon.text, strict=True)) == expected
    assert lexicon.sense.nunique() == len(lines) >= 1500
    assert len(lexicon.drop_duplicates(["language", "text"])) == len(lexicon) >= 5000
    senses = lexicon.set_index("text").sense
    assert senses["ins Gras beißen"] == senses["kick the bucket"]
