"""Checks on the tables that a usage classifier is trained on."""

import pandas as pd

from ..data.duplicates import get_target_keys
from ..data.tables import LABELS, Rows, as_usages, encode_labels, refuse_test_rows
from ..training.validation import check_dev_is_held_out


def _validate_labelled_usages(rows: Rows) -> pd.DataFrame:
    usages = as_usages(rows)
    refuse_test_rows(usages)
    encode_labels(usages)
    return usages


def _check_both_classes(usages: pd.DataFrame, description: str) -> None:
    label_ids = set(encode_labels(usages))
    if len(label_ids) < 2:
        raise ValueError(f"The {description} rows have one class only ({LABELS[label_ids.pop()]}). They need both.")


def concatenate_training_rows(train: pd.DataFrame, extra: pd.DataFrame | None) -> pd.DataFrame:
    """Return the rows of `train`, followed by those of `extra`."""
    return train if extra is None else pd.concat([train, extra])


def validate_usage_tables(
    train: Rows, dev: Rows | None, extra: Rows | None
) -> tuple[pd.DataFrame, pd.DataFrame | None, pd.DataFrame | None]:
    """Return the arguments of `UsageClassifier.fit` as usages tables.

    Raises:
        ValueError: A table is invalid, lacks labels or has test rows. The training or dev rows have one class, or
            the dev set contains training rows.
    """
    train = _validate_labelled_usages(train)
    extra = None if extra is None else _validate_labelled_usages(extra)
    training_rows = concatenate_training_rows(train, extra)
    _check_both_classes(training_rows, "training")
    if dev is not None:
        dev = _validate_labelled_usages(dev)
        _check_both_classes(dev, "dev")
        check_dev_is_held_out(training_rows, get_target_keys(training_rows), dev, get_target_keys(dev))
    return train, dev, extra
