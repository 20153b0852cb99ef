"""How well a model classifies."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import f1_score


class ClassificationScores(TypedDict):
    micro_f1: float
    macro_f1: float
    f1: dict[str, float | None]
    support: dict[str, int]


def classification_scores(
    predictions: Sequence[str], truths: Sequence[str], labels: Sequence[str]
) -> ClassificationScores:
    """`micro_f1`, `macro_f1`, and `f1` and `support` per label. A label that never occurs has no F1."""
    truths, predictions = list(truths), list(predictions)
    present = [label for label in labels if label in {*truths, *predictions}]
    f1 = dict(zip(present, f1_score(truths, predictions, labels=present, average=None).tolist(), strict=True))
    return {
        "micro_f1": float(f1_score(truths, predictions, average="micro")),
        "macro_f1": sum(f1.values()) / len(f1),
        "f1": {label: f1.get(label) for label in labels},
        "support": {label: truths.count(label) for label in labels},
    }


def multi_label_scores(predictions: ArrayLike, truths: ArrayLike, labels: Sequence[str]) -> ClassificationScores:
    """The same, from [texts, labels] tables of 0 and 1."""
    predictions, truths = np.asarray(predictions, dtype=int), np.asarray(truths, dtype=int)
    f1 = f1_score(truths, predictions, average=None, zero_division=np.nan)
    return {
        "micro_f1": float(f1_score(truths, predictions, average="micro", zero_division=0)),
        "macro_f1": 0.0 if np.isnan(f1).all() else float(np.nanmean(f1)),
        "f1": {label: None if np.isnan(value) else value for label, value in zip(labels, f1.tolist(), strict=True)},
        "support": dict(zip(labels, truths.sum(0).tolist(), strict=True)),
    }
