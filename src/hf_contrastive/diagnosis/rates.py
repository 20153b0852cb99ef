"""Shares of texts with their 95% intervals."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import stats

from hf_contrastive.diagnosis.records import ConfusionRecord, PairedDifference, Share

RESAMPLES = 10_000
FEW_TEXTS = 30


def rate(outcomes: Sequence[bool]) -> Share:
    """The share of one or more outcomes that are true, with Wilson's interval."""
    interval = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return {"estimate": sum(outcomes) / len(outcomes), "low": float(interval.low), "high": float(interval.high)}


def chance_accuracy(confusions: Iterable[ConfusionRecord]) -> float | None:
    """The share that a model would get right if it gave the same predictions to texts at random.

    `None` if it clearly does better, or if there are too few texts to say that it does not.
    """
    labels, predictions, right = Counter[str](), Counter[str](), 0
    for record in confusions:
        labels[record["label"]] += record["n"]
        predictions[record["prediction"]] += record["n"]
        right += record["n"] * (record["label"] == record["prediction"])
    total = labels.total()
    if total < FEW_TEXTS or len(labels) < 2:
        return None
    chance = sum(count * predictions[label] for label, count in labels.items()) / total**2
    return None if stats.binomtest(right, total).proportion_ci(method="wilson").low > chance else chance


def paired(before: Sequence[bool], after: Sequence[bool]) -> PairedDifference:
    """The difference in the share of the same texts, with a bootstrap interval."""
    changes = np.subtract(after, before, dtype=int)
    counts = np.bincount(changes + 1, minlength=3)
    # Resampling texts of three kinds is a multinomial draw, whose cost does not grow with their number.
    drawn = np.random.default_rng(0).multinomial(len(changes), counts / len(changes), RESAMPLES)
    low, high = np.quantile((drawn[:, 2] - drawn[:, 0]) / len(changes), [0.025, 0.975]).tolist()
    return {
        "n": len(changes),
        "before": float(np.mean(before)),
        "after": float(np.mean(after)),
        "estimate": float(changes.mean()),
        "low": low,
        "high": high,
        "fixed": int(counts[2]),
        "broken": int(counts[0]),
    }
