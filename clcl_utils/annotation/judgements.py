"""Step 2 of `annotate`: let a classifier judge the candidates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ..usage.classifier import UsageClassifier
from .candidates import Candidate

NOT_JUDGED = "not judged"


@dataclass(frozen=True, slots=True)
class Judgement:
    """A candidate with its `prediction` ("figurative", "literal" or `NOT_JUDGED`) and probability, which may be NaN."""

    candidate: Candidate
    prediction: str = NOT_JUDGED
    p_figurative: float = math.nan


def judge_candidates(candidates: Sequence[Candidate], model: UsageClassifier) -> list[Judgement]:
    """Judge the candidates whose language is in `model.languages`.

    Args:
        candidates: The targets.
        model: A trained classifier.

    Returns:
        One judgement for each candidate, in the same order. It is `NOT_JUDGED` in any other language.
    """
    judgements = [Judgement(candidate) for candidate in candidates]
    rows = {
        index: (candidate.text, candidate.expression, candidate.spans, candidate.language)
        for index, candidate in enumerate(candidates)
        if model.languages is None or candidate.language in model.languages
    }
    if rows:
        predicted = model.predict(
            pd.DataFrame(list(rows.values()), columns=["text", "expression", "spans", "language"])
        )
        for index, prediction, probability in zip(
            rows, predicted["prediction"], predicted["p_figurative"], strict=True
        ):
            judgements[index] = Judgement(candidates[index], prediction, probability)
    return judgements
