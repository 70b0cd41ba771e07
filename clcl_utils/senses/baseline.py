"""A baseline that compares phrases by their spelling alone."""

from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from ..data.tables import Rows, as_table
from ..text.words import normalize_text


def encode_character_ngrams(phrases: Rows) -> sparse.csr_matrix:
    """Compute TF-IDF vectors of character 2-grams to 4-grams.

    Args:
        phrases: A table with a `text` column, or texts. The vocabulary is fitted to them.

    Returns:
        [row_count, feature_count] sparse vectors, with at most 5,000 features.

    Raises:
        ValueError: If there is no phrase, or one is blank.
    """
    texts = [normalize_text(text) for text in as_table(phrases)["text"]]
    return TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), max_features=5000).fit_transform(texts)
