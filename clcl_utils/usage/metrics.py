"""The paper's metrics (section 4.4), and others that expose a constant prediction. All are percentages."""

import numpy as np
import pandas as pd
from sklearn.metrics import matthews_corrcoef, precision_recall_fscore_support, roc_auc_score

from ..data.tables import LABELS, Rows, assign_without_overwriting, encode_labels, to_dataframe


def score_classes(labels: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """Compute the metrics of `score_usages` from two [row_count] arrays, in which 1 is figurative."""
    precision, recall, f1, _ = precision_recall_fscore_support(
        labels, predictions.astype(int), labels=[0, 1], average=None, zero_division=0
    )
    scores = {
        "accuracy": np.mean(labels == predictions),
        "precision": precision[1],
        "recall": recall[1],
        "f1_fig": f1[1],
        "macro_f1": f1.mean(),
    }
    return {name: 100 * float(value) for name, value in scores.items()}


def score_usages(predicted: Rows) -> pd.Series:
    """Score the `prediction` column against `label`.

    The paper's "F1" is `macro_f1` for idioms (Table 1), and `f1_fig` for metaphors (Table 2).

    Args:
        predicted: The result of `UsageClassifier.predict` for labelled rows.

    Returns:
        `accuracy`, the figurative class's `precision`, `recall` and `f1_fig`, and `macro_f1`, in per cent.

    Raises:
        ValueError: The table is empty, or a label or prediction is missing or unknown.
    """
    predicted = to_dataframe(predicted)
    if not len(predicted):
        raise ValueError("The table is empty: there is nothing to score.")
    return pd.Series(score_classes(encode_labels(predicted), encode_labels(predicted, "prediction")))


def compute_all_metrics(predicted: Rows) -> dict[str, float]:
    """Compute the metrics of `score_usages`, and three that show whether a model beats a constant prediction.

    Args:
        predicted: A table with `label`, `prediction` and `p_figurative`.

    Returns:
        Also `auc` (50 for a constant), `mcc` (0 for a constant), and `always_figurative`, the `f1_fig` of that
        constant. The first two are NaN if `label` has one class.

    Raises:
        ValueError: A label or prediction is missing or unknown.
    """
    predicted = to_dataframe(predicted)
    labels = encode_labels(predicted)
    predictions = encode_labels(predicted, "prediction")
    has_both_classes = len(set(labels)) == 2
    return {
        **score_classes(labels, predictions),
        "auc": 100 * roc_auc_score(labels, predicted["p_figurative"]) if has_both_classes else np.nan,
        "mcc": 100 * matthews_corrcoef(labels, predictions) if has_both_classes else np.nan,
        "always_figurative": score_classes(labels, np.ones_like(labels))["f1_fig"],
    }


def add_predictions(usages: Rows, p_figurative: np.ndarray, threshold: float = 0.5) -> pd.DataFrame:
    """Turn probabilities into predictions.

    Args:
        usages: Any table.
        p_figurative: [row_count] probability that each row is figurative.
        threshold: A row with a higher probability is predicted as figurative.

    Returns:
        A copy with `prediction` and `p_figurative`. Existing columns with these names are kept under other names.
    """
    probabilities = np.asarray(p_figurative)
    predictions = np.array(LABELS)[(probabilities > threshold).astype(int)]
    return assign_without_overwriting(to_dataframe(usages), prediction=predictions, p_figurative=probabilities)


def find_best_threshold(predicted: Rows, score: str = "macro_f1") -> float:
    """Find the threshold on `p_figurative` that maximizes a metric. Use dev rows, never test rows.

    Args:
        predicted: A table with `label` and `p_figurative`.
        score: A metric of `score_usages`. Unlike `f1_fig`, `macro_f1` cannot be maximized by a constant.

    Returns:
        The best of the percentiles of `p_figurative`.

    Raises:
        ValueError: A label is missing or unknown.
    """
    predicted = to_dataframe(predicted)
    labels = encode_labels(predicted)
    probabilities = predicted["p_figurative"].to_numpy()
    candidates = np.unique(np.quantile(probabilities, np.linspace(0.01, 0.99, 99)))
    return float(max(candidates, key=lambda threshold: score_classes(labels, probabilities > threshold)[score]))
