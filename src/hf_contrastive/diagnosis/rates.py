"""Shares of texts with their 95% intervals."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from hf_contrastive.diagnosis.records import PairedDifference, Share

RESAMPLES = 10_000


def rate(outcomes: Sequence[bool]) -> Share:
    """The share of one or more outcomes that are true, with Wilson's interval."""
    interval = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return {"estimate": sum(outcomes) / len(outcomes), "low": float(interval.low), "high": float(interval.high)}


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
