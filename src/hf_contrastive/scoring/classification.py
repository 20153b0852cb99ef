"""How well a model classifies."""

from collections.abc import Sequence
from typing import Any

from sklearn.metrics import f1_score


def classification_scores(predictions: Sequence[str], truths: Sequence[str], labels: Sequence[str]) -> dict[str, Any]:
    """`micro_f1`, `macro_f1`, and `f1` and `support` per label. A label that never occurs has no F1."""
    truths, predictions = list(truths), list(predictions)
    present = [label for label in labels if label in {*truths, *predictions}]
    own = dict(zip(present, f1_score(truths, predictions, labels=present, average=None).tolist(), strict=True))
    return {
        "micro_f1": float(f1_score(truths, predictions, average="micro")),
        "macro_f1": sum(own.values()) / len(own),
        "f1": {label: own.get(label) for label in labels},
        "support": {label: truths.count(label) for label in labels},
    }
