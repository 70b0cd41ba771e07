import gzip
import json
import unicodedata

import pandas as pd
import pytest

import clcl_utils as cu

CLEAN = "de,en,note\nins Gras beißen,kick the bucket,NA\nkalte Füße kriegen,get cold feet,a\nnull,zilch,\n"
EXPECTED = [
    ["ins Gras beißen", "de", "1", "NA"],
    ["kick the bucket", "en", "1", "NA"],
    ["kalte Füße kriegen", "de", "2", "a"],
    ["get cold feet", "en", "2", "a"],
    ["null", "de", "3", ""],
    ["zilch", "en", "3", ""],
]


@pytest.fixture
def read_rows(tmp_path):
    def write_and_read(content, name="mine.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return cu.read_senses(tmp_path / name, **options).to_numpy().tolist()

    return write_and_read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: text.replace(",", "\t").replace("\n", "\r"),
        lambda text: "My idioms, German and English\n\n" + text.replace("\n", "\n,,\n"),
        lambda text: text.replace("de,en", " Deutsch , ENGLISH"),
        lambda text: text.replace("de,en", "German idiom,en-GB").replace("s b", "s\xa0 b"),
    ],
)
def test_text_file_variants_give_the_same_table(read_rows, change, encoding):
    assert read_rows(change(CLEAN), encoding=encoding) == EXPECTED


def test_formats_layouts_and_column_mappings(read_rows, tmp_path):
    assert read_rows(unicodedata.normalize("NFD", CLEAN)) == EXPECTED
    header, *rows = (line.split(",") for line in CLEAN.splitlines())
    assert (
        read_rows("\n".join(json.dumps(dict(zip(header, row, strict=True))) for row in rows), "mine.jsonl") == EXPECTED
    )
    pd.DataFrame(rows, columns=header).to_excel(tmp_path / "mine.xlsx", index=False, startrow=2, startcol=1)
    assert cu.read_senses(tmp_path / "mine.xlsx").to_numpy().tolist() == EXPECTED
    assert read_rows("Text,Language,Sense,note\n" + "\n".join(map(",".join, EXPECTED))) == EXPECTED
    assert read_rows(CLEAN.replace("de,en", "Wendung,Ziel"), columns={"de": "wendung", "en": "Ziel"}) == EXPECTED


def test_synonyms_and_blank_cells_in_any_language(read_rows):
    assert read_rows("id,French,español,日本語\n7,l’un; deux,uno,\n8,,dos,二") == [
        ["uno", "es", "1", 7],
        ["l'un", "fr", "1", 7],
        ["deux", "fr", "1", 7],
        ["dos", "es", "2", 8],
        ["二", "ja", "2", 8],
    ]


@pytest.mark.parametrize(
    ("language", "phrase", "encoding"),
    [
        ("pl", "rzucać grochem o ścianę; wziąć się w garść", "cp1250"),
        ("de", "große Töne spucken; die Hände in den Schoß legen", "mac_roman"),
        ("ru", "бить баклуши; водить за нос", "cp1251"),
    ],
)
def test_legacy_encodings(read_rows, language, phrase, encoding):
    rows = read_rows(f"{language}\ten\n{phrase}\tidle about\n", encoding=encoding)
    assert [row[0] for row in rows if row[1] == language] == phrase.split("; ")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Speak little; do much.", ["Speak little; do much."]),
        ("Man plans; God laughs.", ["Man plans; God laughs."]),
        ("Time flies.; Speak little; do much.", ["Time flies.", "Speak little; do much."]),
        ("Beat it!; Get lost!", ["Beat it!", "Get lost!"]),
        ("Dutch courage; lean on sb.", ["Dutch courage", "lean on sb."]),
        ("hit the hay (informal; dated); turn in", ["hit the hay (informal; dated)", "turn in"]),
        ("rack &amp; ruin; decay", ["rack & ruin", "decay"]),
        ("turn in; -; n/a", ["turn in"]),
        (["turn in", "waste not; want not"], ["turn in", "waste not; want not"]),
    ],
)
def test_semicolon_separates_synonyms_but_not_clauses(read_rows, cell, expected):
    rows = read_rows(json.dumps([{"de": "null", "en": cell}]), "mine.json")
    assert [row[0] for row in rows] == ["null", *expected]


def test_several_columns_for_one_language(read_rows):
    assert read_rows("de,English,English (literal)\nHut ab,well done,hat off") == [
        ["Hut ab", "de", "1", "hat off"],
        ["well done", "en", "1", "hat off"],
    ]
    assert read_rows("de,en-GB,en-US\nHut,hat,cap", columns={"English": "en-US"})[1] == ["cap", "en", "1", "hat"]
    assert [row[0] for row in read_rows("de,en,en\nHut,hat,cap")] == ["Hut", "hat", "cap"]


def test_positions_read_a_file_without_a_header(read_rows):
    assert read_rows("hat;Hut", columns={"de": 1, "en": 0}) == [["Hut", "de", "1"], ["hat", "en", "1"]]
    with pytest.raises(ValueError, match="row 1 is a header"):
        read_rows("English;Deutsch\nhat;Hut", columns={"de": 1, "en": 0})


def test_dict_cc_export(read_rows):
    export = (
        "# EN-DE vocabulary database\tcompiled by dict.cc\n# a note\n\n"
        "to pull sb.&#39;s leg [idiom]\tjdn. auf den Arm nehmen [ugs.]\tverb\t\n"
        "table\tTisch {m}\tnoun\t\n"
        '"to" kid around\tjdn. auf den Arm nehmen [Redewendung]\tverb\t\n'
    )
    assert read_rows(export, "export.txt") == [
        ["pull someone's leg", "en", "1"],
        ["jemanden auf den Arm nehmen", "de", "1"],
        ['"to" kid around', "en", "1"],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("de,en\n", "empty"),
        ("de,note\nHut,x", "One language only"),
        ("de,en\nHut,", "one language only"),
        ("de,en\nHut,hat\nTotal,", "Row 3: a phrase or its translation is missing"),
        ("de,en\nHut;Mütze,\n,hat;cap", "No sense has phrases in two languages"),
        ("de,en\nHut,hat\nwer rastet, der rostet,use it or lose it", "Row 3: it has more cells"),
        ('de,en\nHut,"hat\nKopf,head', "quotation mark"),
        ("de,en-GB,en-US\nHut,hat,cap", "'en-GB' and 'en-US' both name"),
        ("de,en\nHut,hat\nTotal,\n-,n/a", "(?s:Row 3: a phrase.*Row 4: `text` is blank)"),
        ("text,language,sense\nHut,de,1\nhat,Englsh,1", "Row 3: `language` is 'Englsh'"),
        ("text,language,sense\nHut,de,1\n\nhat,,1", "Row 4: `language` is blank"),
    ],
)
def test_errors_name_file_and_cause(read_rows, content, cause):
    with pytest.raises(ValueError, match=f"(?s)mine.csv: .*{cause}"):
        read_rows(content)


def test_starter_senses_are_bilingual_and_unique():
    senses = cu.load_senses("starter")
    assert senses.sense.nunique() >= 250
    assert senses.text.nunique() == len(senses) >= 900
    assert set(senses.groupby("sense").language.nunique()) == {2}
    assert set(senses.groupby("sense").theme.nunique()) == set(senses.groupby("sense").split.nunique()) == {1}


def test_ding_filter_and_split(write_data_file):
    names = [f"{a}{b}" for a in "bkmpz" for b in ("ork", "ulp", "inx")]
    lines = [
        "# Version :: 1.9",
        "Mond {m} | jdm./etw. den Mond (ganz; weit) verkaufen {vt} [übtr.]; schwindeln :: moon | "
        "to sell sb.’s moon/sun <moons> /SM/ [Br.]; to fib",
        "dicker Wagen {m} [ugs.] :: big car",
        *(f"Das {name}t mich. [Sprw.] :: It {name}s my hat." for name in names),
        *(f"Das {name}t mich sehr. :: It {name}s my hat a lot." for name in names),
        "Eiweiß fällen [chem.] :: to precipitate protein",
        "Brot essen :: to eat bread",
        "Krach schlagen :: to raise hell",
        "Brot {n} :: bread",
        "essen :: to eat",
    ]
    write_data_file("ding/de-en.txt.gz", gzip.compress("\n".join(lines).encode()))
    senses, plain = cu.load_senses("ding"), cu.load_senses("ding_plain")
    assert senses.attrs["version"] == "1.9"
    assert senses.text[:3].tolist() == ["jemandem den Mond verkaufen", "sell someone's moon", "Das borkt mich"]
    assert senses.sense.nunique() == 16
    assert plain.text.iloc[-2:].tolist() == ["Brot essen", "eat bread"]
    assert "raise hell" in set(plain.text) and "precipitate protein" not in set(plain.text)
    for text, split in senses.loc[senses.text.str.startswith("It"), ["text", "split"]].to_numpy():
        assert (f"{text} a lot" in set(plain.text)) == (split == "train")
