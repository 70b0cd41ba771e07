import random

import pytest

import clcl_utils as cu
from clcl_utils.data.corpora import CORPORA
from clcl_utils.text.grammar import lemmatize
from clcl_utils.text.languages import detect_languages, get_language_code, normalize_language

ENGLISH = ["The ferry left at dawn.", "Nobody was on the pier.", "We waited for an hour."]
UNCLEAR_ENGLISH = ["No dice!", "Die hard.", "Jürgen Müller nodded.", "We ate crème brûlée.", "1984", "", "Ha ha ha"]
FOREIGN = {
    "Die Kuh hat ins Gras gebissen.": "de",
    "Er brach das Eis.": "de",
    "Er war blau.": "de",
    "Er sah rot.": "de",
    "Alles in Butter.": "de",
    "SIE WARF DAS HANDTUCH.": "de",
    "Il a cassé sa pipe hier soir.": "fr",
    "Ayer estiró la pata mi abuelo.": "es",
    "Hij legde gisteren het loodje.": "nl",
    "Wczoraj przełamał pierwsze lody.": "pl",
    "To jest dla mnie i dla ciebie, a on poszedł do domu.": "pl",  # with words that English has too
    "A to by on nikdy do konce života neudělal.": "cs",
    "Hij was over het hek geklommen en had dorst.": "nl",
    "Er las im Zug The Lord of the Rings und schlief dabei ein.": "de",
    "Он сыграл в ящик.": "ru",
    "跟他讲道理简直是对牛弹琴。": "zh",
}


@pytest.mark.parametrize(
    ("value", "code"),
    [
        ("English", "en"), (" DE ", "de"), ("de-AT", "de"), ("pt_BR", "pt"), ("Deutsch", "de"), ("français", "fr"),
        ("fra", "fr"), ("no", "no"), ("hr", "hr"), ("ga", "ga"), ("id", "id"), ("zh-Hant-TW", "zh"),
    ],
)  # fmt: skip
def test_language_is_normalized(value, code):
    assert normalize_language(value) == code


@pytest.mark.parametrize(
    ("value", "message"), [("englsh", "Did you mean 'English'"), ("xx", "'xx'"), ("", "''"), (float("nan"), "'nan'")]
)
def test_unknown_language_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        normalize_language(value)


def test_row_number_headers_are_not_languages():
    assert list(map(get_language_code, ["No.", "id", "German idiom", "label"])) == [None, None, "de", None]


@pytest.mark.parametrize(
    ("word", "language", "lemma"), [("hornene", "no", "horn"), ("čašu", "hr", "čaša"), ("capaill", "ga", "capall")]
)
def test_language_code_selects_the_lemmatizer(word, language, lemma):
    assert lemmatize(word, normalize_language(language)) == lemma


@pytest.mark.parametrize(("sentence", "language"), FOREIGN.items())
def test_clear_sentence_keeps_its_language(sentence, language):
    assert detect_languages([sentence]) == [language]
    assert detect_languages([*ENGLISH, sentence]) == ["en", "en", "en", language]


@pytest.mark.parametrize("sentence", UNCLEAR_ENGLISH)
def test_unclear_sentence_alone_is_english(sentence):
    assert detect_languages([sentence]) == ["en"]


def test_unclear_sentence_takes_the_document_language():
    document = ["Er brach das Eis.", "Was?", "Anna!", "Dann ging sie nach Hause.", ENGLISH[0]]
    assert detect_languages(document) == ["de", "de", "de", "de", "en"]


@pytest.mark.parametrize(
    "corpus", [name if name.startswith("starter") else pytest.param(name, marks=pytest.mark.slow) for name in CORPORA]
)
def test_english_corpus_is_english_in_any_batch(corpus):
    texts = cu.load_usages(corpus)["text"].unique().tolist()
    rng = random.Random(0)
    batches = [texts, *([text] for text in texts), *(rng.sample(texts, 3) for _ in range(200))]
    assert {language for batch in batches for language in detect_languages(batch)} == {"en"}
