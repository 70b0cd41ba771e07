"""Train, dev and test splits that do not leak, and a check for those that do."""

import hashlib
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from ..io.frames import Rows, assign_without_overwriting, to_dataframe
from ..io.validation import check_choice, reject_rows
from ..text.languages import detect_languages, normalize_language
from ..text.phrases import NearDuplicates
from .duplicates import find_connected_components, get_text_key, group_texts
from .similar_expressions import find_known_expressions, group_similar_expressions
from .tables import (
    SPLITS,
    as_senses,
    as_usages,
    encode_labels,
    get_expression_ids,
    normalize_split_names,
    require_columns,
)

SCHEMES = ("random", "typebased")
DEFAULT_FOLD_COUNT = 6


def _compute_shuffle_key(*values: object) -> int:
    """Return a pseudorandom sort key that is the same on every machine and in every library version."""
    return int.from_bytes(hashlib.sha256(repr(values).encode()).digest()[:7])


def get_expression_languages(usages: pd.DataFrame) -> list[str]:
    """Return the language of each row's expression, from the first row that has the expression."""
    examples = usages.drop_duplicates("expression")
    languages = detect_languages(examples["text"])
    if "language" in examples:
        for index, value in enumerate(examples["language"]):
            if isinstance(value, str) and value.strip():
                languages[index] = normalize_language(value)
    language_by_expression = dict(zip(examples["expression"], languages, strict=True))
    return [language_by_expression[name] for name in usages["expression"]]


def _group_rows(text_keys: Iterable[Hashable], expression_keys: Iterable[Hashable] | None) -> np.ndarray:
    """Return one group id per row. Rows with the same text key, or the same expression key, share a group."""
    if expression_keys is None:
        return find_connected_components([key] for key in text_keys)
    pairs = zip(text_keys, expression_keys, strict=True)
    return find_connected_components([("text", text), ("expression", name)] for text, name in pairs)


def _group_related_rows(usages: pd.DataFrame, scheme: str) -> np.ndarray:
    """Group near-duplicate texts and, in a type-based split, all variants of an expression."""
    check_choice("scheme", scheme, SCHEMES)
    expression_ids = None
    if scheme == "typebased":
        expression_ids = group_similar_expressions(usages["expression"], get_expression_languages(usages)).tolist()
    return _group_rows(group_texts(usages["text"], ignore_templates=True).tolist(), expression_ids)


def _assign_folds(
    usages: pd.DataFrame,
    group_ids: np.ndarray,
    split: np.ndarray,
    fold_by_split: dict[str, int],
    *,
    scheme: str,
    fold_count: int,
    seed: int,
) -> np.ndarray:
    """For each item of `fold_by_split` in turn, move one of `fold_count` folds of the "train" rows to that split.

    The folds are stratified by label and never divide a group. Returns a modified copy of `split`.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    split = np.array(split, dtype=object)
    labels = encode_labels(usages)
    shuffled_ids = np.array([_compute_shuffle_key(seed, group_id) for group_id in group_ids.tolist()])
    for split_name, fold in fold_by_split.items():
        train_rows = np.flatnonzero(split == "train")
        train_groups = shuffled_ids[train_rows]
        if len(set(train_groups)) < fold_count or np.bincount(labels[train_rows]).max() < fold_count:
            unit = "expressions" if scheme == "typebased" else "texts"
            raise ValueError(
                f"The table has too few different {unit} for {fold_count} folds. Lower `folds`. "
                "Near-duplicates and variants count as one."
            )
        folds = list(StratifiedGroupKFold(fold_count).split(train_rows, labels[train_rows], train_groups))
        split[train_rows[folds[fold][1]]] = split_name
    return split


def _split_groups(
    usages: pd.DataFrame, group_ids: np.ndarray, scheme: str, fold_count: int, fold: int, seed: int
) -> pd.DataFrame:
    all_train = np.full(len(usages), "train")
    fold_by_split = {"test": fold, "dev": 0}
    split = _assign_folds(usages, group_ids, all_train, fold_by_split, scheme=scheme, fold_count=fold_count, seed=seed)
    return assign_without_overwriting(usages, split=split)


def split_usages(
    usages: Rows, scheme: str = "random", *, folds: int = DEFAULT_FOLD_COUNT, fold: int = 0, seed: int = 0
) -> pd.DataFrame:
    """Assign each usage to train, dev or test, stratified by label.

    Texts that differ only in case, spacing, punctuation or a short prefix or suffix stay in one split.

    Args:
        usages: A labelled usages table.
        scheme: "random", or "typebased" to keep all variants of an expression in one split as well.
        folds: Number of folds. One is the test set, and dev is one of as many folds of the remaining rows.
        fold: Index of the test fold.
        seed: Seed of the assignment to folds.

    Returns:
        A copy with a `split` column. An existing one is kept as `split_original`.

    Raises:
        ValueError: If an argument or a row is invalid, or there are too few texts or expressions for `folds`.
    """
    if folds < 2:
        raise ValueError(f"`folds` must be at least 2, not {folds}.")
    check_choice("fold", fold, range(folds))
    table = as_usages(usages)
    return _split_groups(table, _group_related_rows(table, scheme), scheme, folds, fold, seed)


def split_corpus(usages: pd.DataFrame, scheme: str, fold_count: int, fold: int) -> pd.DataFrame:
    """Split a built-in corpus as `split_usages` does, but group only equal texts and equal expressions.

    Recorded results depend on these folds, so they must not change with the near-duplicate rules.
    """
    table = as_usages(usages)
    expression_ids = get_expression_ids(table).tolist() if scheme == "typebased" else None
    group_ids = _group_rows(map(get_text_key, table["text"]), expression_ids)
    return _split_groups(table, group_ids, scheme, fold_count, fold, seed=0)


def add_dev(usages: pd.DataFrame, scheme: str) -> pd.DataFrame:
    """Return a copy of a table with train and test rows in which a sixth of the train rows are dev."""
    group_ids = _group_related_rows(usages, scheme)
    split = normalize_split_names(usages).to_numpy()
    split = _assign_folds(usages, group_ids, split, {"dev": 0}, scheme=scheme, fold_count=DEFAULT_FOLD_COUNT, seed=0)
    return usages.assign(split=split)


def sample_texts(usages: pd.DataFrame, share: float, seed: int = 0) -> pd.DataFrame:
    """Select the rows of a random fraction of the distinct texts.

    Args:
        usages: A table with a `text` column.
        share: Fraction of the texts, above 0 and at most 1.
        seed: Seed of the sample. For one seed, a smaller sample is a subset of a larger one.

    Returns:
        The selected rows, of at least one text.

    Raises:
        ValueError: If `share` is out of range.
    """
    if not 0 < share <= 1:
        raise ValueError(f"A share must be above 0 and at most 1, not {share}.")
    texts = sorted(usages["text"].unique(), key=lambda text: _compute_shuffle_key(seed, text))
    sample_size = max(1, round(share * len(texts)))
    return usages[usages["text"].isin(texts[:sample_size])]


def _group_related_senses(senses: pd.DataFrame) -> np.ndarray:
    """Group the rows that share a sense, a non-blank `line` or a near-duplicate phrase."""
    near_duplicates = NearDuplicates(senses["text"], senses["language"])
    lines = senses["line"] if "line" in senses else senses["sense"]
    keys = []
    for text, language, sense, line in zip(senses["text"], senses["language"], senses["sense"], lines, strict=True):
        line_keys = [] if pd.isna(line) or line == "" else [("line", line)]
        keys.append([("sense", sense), *line_keys, *near_duplicates.keys(text, language)])
    return find_connected_components(keys)


def split_senses(senses: Rows, *, held_out: float = 0.15, seed: int = 0) -> pd.DataFrame:
    """Assign each sense to train, dev or test.

    Senses stay in one split if they share a phrase, a near-duplicate of one, or a value of a `line` column.

    Args:
        senses: A senses table.
        held_out: Fraction of the senses for dev, and again for test. Between 0 and 0.5.
        seed: Seed of the assignment.

    Returns:
        A copy with a `split` column. An existing one is kept as `split_original`.

    Raises:
        ValueError: If `held_out` or a row is invalid, or there are too few unrelated senses for three splits.
    """
    if not 0 < held_out < 0.5:
        raise ValueError(f"`held_out` must be between 0 and 0.5, not {held_out}.")
    table = as_senses(senses)
    group_ids = _group_related_senses(table)
    sense_counts = table.groupby(group_ids)["sense"].nunique()
    first_phrases = table.groupby(group_ids)["text"].min()
    target_size = max(2, round(held_out * sense_counts.sum()))
    max_group_size = max(2, target_size // 20)  # a larger group would dominate a held-out split

    capacities = {"test": target_size, "dev": target_size}
    split_by_group = {}
    for group_id in sorted(sense_counts.index, key=lambda index: _compute_shuffle_key(seed, first_phrases[index])):
        emptier_split = max(capacities, key=capacities.__getitem__)
        if sense_counts[group_id] <= min(capacities[emptier_split], max_group_size):
            split_by_group[group_id] = emptier_split
            capacities[emptier_split] -= sense_counts[group_id]
        else:
            split_by_group[group_id] = "train"
    if len(set(split_by_group.values())) < len(SPLITS):
        raise ValueError("The table has too few unrelated senses for a train, a dev and a test split.")
    return assign_without_overwriting(table, split=[split_by_group[group_id] for group_id in group_ids])


def get_split_names(table: pd.DataFrame) -> pd.Series:
    """Return the normalized `split` column, or raise ValueError for a missing or unknown value."""
    require_columns(table, "split")
    split = normalize_split_names(table)
    reject_rows(table.index[~split.isin(SPLITS)], "`split` must be 'train', 'dev' or 'test'.")
    return split


def parts(table: Rows) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Divide a table by its `split` column.

    Args:
        table: A usages or senses table.

    Returns:
        The train, dev and test rows.

    Raises:
        ValueError: If the column is missing, or a row has no valid split name.
    """
    table = to_dataframe(table)
    split = get_split_names(table)
    return table[split == "train"], table[split == "dev"], table[split == "test"]


def _find_known_texts(texts: Iterable[str], is_reference: np.ndarray) -> np.ndarray:
    """Return a mask of the texts that are duplicates or near-duplicates of a reference text."""
    group_ids = group_texts(texts)
    return np.isin(group_ids, group_ids[is_reference])


def leakage(usages: Rows) -> pd.DataFrame:
    """Count the dev and test rows whose text or expression also occurs in train.

    Near-duplicate texts and variants of an expression count. The matching is looser than that of `split_usages`,
    so it finds most of what that function misses, and can count a different idiom with similar words.

    Args:
        usages: A usages table with a `split` column.

    Returns:
        The rows "dev" and "test", with the columns "rows", "text seen in train" and "expression seen in train".

    Raises:
        ValueError: If a row has no valid target or split name.
    """
    table = as_usages(usages)
    split = get_split_names(table).to_numpy()
    is_train = split == "train"
    languages = get_expression_languages(table)
    flags = pd.DataFrame(
        {
            "rows": True,
            "text seen in train": _find_known_texts(table["text"], is_train),
            "expression seen in train": find_known_expressions(table["expression"], languages, is_train),
        }
    )
    return flags.groupby(split).sum().reindex(["dev", "test"], fill_value=0)


def remove_overlap(usages: Rows, other: Rows, by_expression: bool = False) -> pd.DataFrame:
    """Remove the rows of `usages` that would leak `other`, by the criteria of `leakage`.

    Args:
        usages: The rows to filter, such as extra training data.
        other: The rows to protect, such as a dev or test split.
        by_expression: Also remove the rows whose expression `other` has in any variant, such as "blow whistle"
            for "blow the whistle". Without it, only duplicate and near-duplicate texts are removed.

    Returns:
        The remaining rows of `usages`, unchanged.

    Raises:
        ValueError: If `by_expression` is set and a row has no valid target.
    """
    usages = to_dataframe(usages)
    other = to_dataframe(other)
    if usages.empty or other.empty:
        return usages
    is_other = np.arange(len(usages) + len(other)) >= len(usages)
    is_known = _find_known_texts([*usages["text"], *other["text"]], is_other)
    if by_expression:
        tables = [as_usages(usages), as_usages(other)]
        names = [name for table in tables for name in table["expression"]]
        languages = [language for table in tables for language in get_expression_languages(table)]
        is_known |= find_known_expressions(names, languages, is_other)
    return usages[~is_known[: len(usages)]]
