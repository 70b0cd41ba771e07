"""Error analysis on dev, and the gain from threshold tuning and from averaging two models."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from ..data.tables import LABELS, encode_labels
from ..usage.metrics import add_predictions, find_best_threshold, score_usages

SENSE_FREQUENCIES = ("usual sense", "rarer sense", "unseen")


def classify_sense_frequency(train: pd.DataFrame, usages: pd.DataFrame) -> pd.Series:
    """Classify each row by the frequency of its label among its expression's training rows.

    Args:
        train: Labelled training rows.
        usages: Labelled rows to classify.

    Returns:
        One of `SENSE_FREQUENCIES` per row of `usages`. In a tie, both labels are "usual sense".
    """
    figurative_fractions = pd.Series(encode_labels(train)).groupby(train["expression"].to_numpy()).mean()
    row_fractions = usages["expression"].map(figurative_fractions)
    label_fractions = row_fractions.where(encode_labels(usages) == 1, 1 - row_fractions)
    usual, rarer, unseen = SENSE_FREQUENCIES
    return pd.Series(np.select([label_fractions >= 0.5, label_fractions < 0.5], [usual, rarer], unseen), usages.index)


def apply_cross_validated_threshold(predicted: pd.DataFrame) -> pd.DataFrame:
    """Predict each half of the expressions with the threshold that maximises F1-fig on the other half.

    Args:
        predicted: Labelled rows with `expression` and `p_figurative`.

    Returns:
        The rows, ordered by half, with a new `prediction`.
    """
    halves = []
    for tuning_indices, scored_indices in GroupKFold(2).split(predicted, groups=predicted["expression"]):
        threshold = find_best_threshold(predicted.iloc[tuning_indices], "f1_fig")
        half = predicted.iloc[scored_indices]
        halves.append(_replace_predictions(half, half["p_figurative"], threshold))
    return pd.concat(halves)


def _replace_predictions(predicted: pd.DataFrame, probabilities: pd.Series, threshold: float = 0.5) -> pd.DataFrame:
    return add_predictions(predicted.drop(columns=["prediction", "p_figurative"]), probabilities, threshold)


def analyse_errors(folds: Iterable[tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]]) -> dict[str, float]:
    """Compute one row of `recorded("dev_errors")`.

    Args:
        folds: For each fold: its training rows, the analysed model's predictions of its dev rows, and a second
            model's predictions of the same rows.

    Returns:
        Percentages. The error rates pool the folds, and the F1-fig scores are means over the folds.
    """
    fold_scores = []
    fold_predictions = []
    for train, predicted, second_predicted in folds:
        mean_probabilities = (predicted["p_figurative"] + second_predicted["p_figurative"]) / 2
        variants = {
            "f1_fig": predicted,
            "tuned threshold": apply_cross_validated_threshold(predicted),
            "averaged": _replace_predictions(predicted, mean_probabilities),
        }
        fold_scores.append({name: score_usages(table)["f1_fig"] for name, table in variants.items()})
        fold_predictions.append(predicted.assign(sense_frequency=classify_sense_frequency(train, predicted)))

    pooled = pd.concat(fold_predictions, ignore_index=True)
    is_error = pooled["label"] != pooled["prediction"]
    error_rates = pd.concat([is_error.groupby(pooled[column]).mean() for column in ("label", "sense_frequency")])
    top_three_error_count = is_error.groupby(pooled["expression"]).sum().nlargest(3).sum()
    return {
        **(100 * error_rates).reindex([*LABELS, *SENSE_FREQUENCIES]).add_prefix("errors, "),
        "errors in three expressions": 100 * top_three_error_count / max(is_error.sum(), 1),
        **pd.DataFrame(fold_scores).mean(),
    }
