"""How well a model classifies."""

from collections.abc import Sequence
from typing import TypedDict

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
