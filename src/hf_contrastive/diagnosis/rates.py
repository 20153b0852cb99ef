"""Shares of texts with their 95% intervals, as the fields of flat records."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

Record = dict[str, Any]
RESAMPLES = 10_000


def rate(outcomes: Sequence[bool], prefix: str = "") -> Record:
    """With Wilson's interval. Without a `prefix`, the share is the `estimate`."""
    figures: Sequence[float | None] = (None, None, None)
    if outcomes:
        interval = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
        figures = (sum(outcomes) / len(outcomes), float(interval.low), float(interval.high))
    return dict(zip(rate_keys(prefix), figures, strict=True))


def rate_keys(prefix: str) -> list[str]:
    return [prefix, f"{prefix}_low", f"{prefix}_high"] if prefix else ["estimate", "low", "high"]


def paired(before: Sequence[bool], after: Sequence[bool]) -> Record:
    """The difference in the share of the same texts, with a bootstrap interval."""
    changes = np.subtract(after, before, dtype=int)
    counts = np.bincount(changes + 1, minlength=3)
    # Resampling texts of three kinds is a multinomial draw, whose cost does not grow with their number.
    drawn = np.random.default_rng(0).multinomial(len(changes), counts / len(changes), RESAMPLES)
    low, high = np.quantile((drawn[:, 2] - drawn[:, 0]) / len(changes), [0.025, 0.975]).tolist()
    shares = {"before": float(np.mean(before)), "after": float(np.mean(after)), "estimate": float(changes.mean())}
    return {"n": len(changes), **shares, "low": low, "high": high, "fixed": int(counts[2]), "broken": int(counts[0])}
