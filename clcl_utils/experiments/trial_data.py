"""The rows of a trial. A `scheme` or `fold` that does not apply to a corpus is an error."""

import warnings
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ..data.corpora import CORPORA, get_corpus_spec, load_usages
from ..data.duplicates import get_target_keys
from ..data.splits import SCHEMES, add_dev, get_expression_languages, parts, remove_overlap, split_usages
from ..data.tables import as_usages, encode_labels
from ..data.usages import read_usages
from ..io.frames import Rows
from ..io.validation import check_choice
from ..text.expressions import get_expression_stems, group_expressions
from ..text.function_words import TENSE_AUXILIARIES, get_function_words
from .trial import Trial

type CorpusLoader = Callable[[str, str, int], pd.DataFrame]  # (corpus, scheme, fold) -> usages with splits

# (benchmark, extra corpus) pairs that annotate the same sentences. VUA-verb's dev split is a sample of targets and not
# of sentences, so its sentences are in its own training split too.
_SHARED_SENTENCE_PAIRS = {("vua_verb", "vua18")}
_EXTRA_COLUMNS = ["text", "expression", "spans", "label"]


def is_corpus_file(corpus: str) -> bool:
    """Return whether `corpus` is a path, and not a correct or misspelt name of a built-in corpus."""
    return corpus not in CORPORA and bool(Path(corpus).suffix)


def validate_built_in_split(corpus: str, scheme: str, fold: int) -> None:
    """Raise ValueError unless the built-in `corpus` has this `scheme` and `fold`. No file is read."""
    check_choice("corpus", corpus, CORPORA)
    spec = get_corpus_spec(corpus)
    check_choice(f"{corpus} scheme", scheme, spec.schemes)
    if spec.fold_count:
        check_choice(f"{corpus} fold", fold, range(spec.fold_count))
    elif fold != 0:
        raise ValueError(f"{corpus} has an official split and no fold {fold}. Vary `seeds` instead of `folds`.")


def _select_labelled_rows(usages: pd.DataFrame, corpus: str) -> pd.DataFrame:
    labels = usages.get("label", pd.Series("", usages.index))
    is_labelled = labels.notna() & (labels.astype(str).str.strip() != "")
    if not is_labelled.any():
        raise ValueError(f"{corpus} has no labels. Add a `label` column with 'figurative' and 'literal'.")
    if not is_labelled.all():
        warnings.warn(f"{corpus}: {(~is_labelled).sum():,} rows have no label and are not used.", stacklevel=2)
    labelled = usages[is_labelled]
    encode_labels(labelled)  # reports an invalid test label before training
    return labelled


def _list_seen_expressions(usages: pd.DataFrame) -> list[str]:
    """Return the test expressions of which train has a variant.

    Unlike in `split_usages`, another preposition or particle makes another expression. MAGPIE's official type-based
    split has "turn heads" in test and "turn something on its head" in train.
    """
    languages = get_expression_languages(usages)
    group_names = group_expressions(usages["expression"], languages)
    keys = []
    for name, group_name, language in zip(usages["expression"], group_names, languages, strict=True):
        function_words = get_expression_stems(name, language) & get_function_words(language)
        keys.append((group_name, function_words.difference(["to"], TENSE_AUXILIARIES.get(language, ()))))
    train, _, test = parts(usages.assign(variant_key=keys))
    return test.loc[test["variant_key"].isin(train["variant_key"]), "expression"].unique().tolist()


def split_user_table(rows: Rows, corpus: str, scheme: str = "random", fold: int = 0) -> pd.DataFrame:
    """Return the labelled rows of a user's table with a train, a dev and a test split.

    A table without a `split` column is split by `scheme` and `fold`. An existing split is kept, and a dev split is
    taken from its training rows if it has none.

    Args:
        rows: Usages, as a DataFrame, a Hugging Face `Dataset` or a `DatasetDict`.
        corpus: Name of the table in messages.
        scheme: "random" or "typebased".
        fold: Index of the test fold.

    Returns:
        The usages with a `split` column. Unlabelled rows are left out with a warning.

    Raises:
        ValueError: If the table is invalid or unlabelled, or if its existing split has no test rows or contradicts
            `scheme` or `fold`.
    """
    check_choice("scheme", scheme, SCHEMES)
    usages = _select_labelled_rows(as_usages(rows), corpus)
    if "split" not in usages:
        return split_usages(usages, scheme, fold=fold)

    remedy = "Remove that column to have the table split by `schemes` and `folds`."
    if fold != 0:
        raise ValueError(f"{corpus} has its own `split` column, and so no fold {fold}. {remedy}")
    _, dev, test = parts(usages)
    if test.empty:
        raise ValueError(f"{corpus} has no row whose `split` is 'test'. {remedy}")
    if scheme == "typebased" and (seen_expressions := _list_seen_expressions(usages)):
        raise ValueError(
            f"{corpus} has its own `split` column, which is not type-based: {len(seen_expressions):,} test "
            f"expressions, such as {seen_expressions[0]!r}, are also in train in some variant. {remedy}"
        )
    return add_dev(usages, scheme) if dev.empty else usages


def load_corpus(corpus: str, scheme: str = "random", fold: int = 0) -> pd.DataFrame:
    """Return a built-in corpus or a user's file with three splits. `split_user_table` describes the errors."""
    if is_corpus_file(corpus):
        return split_user_table(read_usages(corpus), corpus, scheme, fold)
    validate_built_in_split(corpus, scheme, fold)
    return load_usages(corpus, scheme, fold if get_corpus_spec(corpus).fold_count else None)


def load_extra_rows(
    trial: Trial, dev: pd.DataFrame, test: pd.DataFrame, load: CorpusLoader = load_corpus
) -> pd.DataFrame:
    """Return the training rows of the corpora in `trial.extra` that do not overlap the held-out rows.

    Rows with a dev or test text are removed and, in a type-based split, rows with a dev or test expression. If a
    corpus shares sentences with `dev` by design, it loses the dev targets and keeps the sentences' other targets.

    Args:
        trial: A trial whose `extra` is not empty.
        dev: The trial's dev rows.
        test: The trial's test rows.
        load: `load_corpus`, or a cached version of it.

    Returns:
        A usages table without a `split` column.

    Raises:
        ValueError: If a corpus cannot be loaded, or if none of its rows remain.
    """
    by_expression = trial.scheme == "typebased"
    extra_tables = []
    for corpus in trial.extra:
        rows = parts(load(corpus, "random", 0))[0]
        if (trial.corpus, corpus) in _SHARED_SENTENCE_PAIRS:
            dev_targets = set(get_target_keys(dev))
            rows = rows[[key not in dev_targets for key in get_target_keys(rows)]]
            held_out = test
        else:
            held_out = pd.concat([dev, test], ignore_index=True)
        rows = remove_overlap(rows, held_out, by_expression=by_expression)
        if rows.empty:
            raise ValueError(f"Every training row of the `extra` corpus {corpus} overlaps the held-out rows.")
        extra_tables.append(rows[_EXTRA_COLUMNS])
    return pd.concat(extra_tables, ignore_index=True)
