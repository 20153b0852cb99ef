"""Shares of texts with their 95% intervals, and tests of their differences."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from hf_contrastive.diagnosis.records import PairedDifference, Share

RESAMPLES = 10_000
LEVEL = 0.05


def rate(outcomes: Sequence[bool]) -> Share:
    """The share of one or more outcomes that are true, with Wilson's interval."""
    interval = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return {"estimate": sum(outcomes) / len(outcomes), "low": float(interval.low), "high": float(interval.high)}


class MeasuredShare(NamedTuple):
    """All `None` if there was no text to measure it on."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None


def measured_share(outcomes: Sequence[bool]) -> MeasuredShare:
    return MeasuredShare(**rate(outcomes)) if outcomes else MeasuredShare()


def chance_accuracy(labels: Sequence[Hashable], predictions: Sequence[Hashable]) -> float:
    """The share that a model would get right if it gave the same predictions to texts at random."""
    predicted = Counter(predictions)
    return sum(count * predicted[label] for label, count in Counter(labels).items()) / len(labels) ** 2


def more_often(count: int, other_count: int) -> float:
    """The p-value of McNemar's exact test, one-sided, from the numbers of texts that changed in each direction."""
    return float(stats.binom.sf(count - 1, count + other_count, 0.5))


def less_often(count: int, n: int, other_count: int, other_n: int) -> float:
    """The p-value of Fisher's exact test, one-sided, for `count` of `n` texts against as many of others."""
    return float(stats.hypergeom.cdf(count, n + other_n, count + other_count, n))


def is_clear(p_value: float, tests: int) -> bool:
    """Bonferroni's rule: of so many tests with nothing to find, any passes in at most `LEVEL` of all runs."""
    return p_value * tests <= LEVEL


def paired(before: Sequence[bool], after: Sequence[bool]) -> PairedDifference:
    """The difference in the share of the same texts, with a bootstrap interval."""
    changes = np.subtract(after, before, dtype=int)
    return {
        "n": len(changes),
        "before": float(np.mean(before)),
        "after": float(np.mean(after)),
        **mean_of(changes, np.array([-1, 0, 1])),
        "fixed": int((changes > 0).sum()),
        "broken": int((changes < 0).sum()),
    }


def mean_of(values: np.ndarray, possible: np.ndarray) -> Share:
    """With a bootstrap interval. Each of the values is one of a few `possible` ones."""
    # Resampling is then a multinomial draw, whose cost does not grow with the number of texts.
    drawn = np.random.default_rng(0).multinomial(len(values), (values[:, None] == possible).mean(0), RESAMPLES)
    low, high = np.quantile(drawn @ possible / len(values), [0.025, 0.975]).tolist()
    return {"estimate": float(values.mean()), "low": low, "high": high}
