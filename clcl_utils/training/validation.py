"""Checks on the tables of `fit` that both models share."""

from collections.abc import Hashable, Sequence

import pandas as pd

from ..io.validation import reject_rows

# Corpora repeat some targets across their official splits: up to 6% of the dev rows in the built-in ones (VUA-verb).
MAX_DUPLICATE_FRACTION = 0.1


def check_dev_is_held_out(
    train: pd.DataFrame, train_keys: Sequence[Hashable], dev: pd.DataFrame, dev_keys: Sequence[Hashable]
) -> None:
    """Refuse a dev set that contains training rows.

    A dev row with the index label and the content of a training row is that row. Rows with only the same content are
    refused if they are more than `MAX_DUPLICATE_FRACTION` of the dev set.

    Args:
        train: The training table.
        train_keys: The content of each of its rows.
        dev: The dev table.
        dev_keys: The content of each of its rows.

    Raises:
        ValueError: It names the dev rows.
    """
    train_rows = set(zip(train.index, train_keys, strict=True))
    is_training_row = [row in train_rows for row in zip(dev.index, dev_keys, strict=True)]
    train_contents = set(train_keys)
    is_duplicate = [key in train_contents for key in dev_keys]
    if sum(is_duplicate) > MAX_DUPLICATE_FRACTION * len(dev):
        is_training_row = is_duplicate
    reject_rows(
        dev.index[is_training_row],
        "the row of `dev` is also a training row, so the dev score would be too high. "
        "Use `train, dev, test = cu.parts(table)`, or call `fit` without `dev`.",
    )
