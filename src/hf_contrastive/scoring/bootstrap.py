"""Percentile bootstrap intervals. Texts are resampled, never words, which are not independent."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

import numpy as np

from hf_contrastive.errors import InputError
from hf_contrastive.options import check_choice
from hf_contrastive.scoring.agreement import agreement_statistics
from hf_contrastive.scoring.annotators import Annotations, TextWords, across_statistics, within_statistics
from hf_contrastive.scoring.estimates import Statistic, mean_of
from hf_contrastive.scoring.statistics import entropy_statistics, length_statistics, spearman_statistics
from hf_contrastive.scoring.values import Column, Values, WordValues, check_same_size, read_values

StatisticData: TypeAlias = Column | Annotations | TextWords | WordValues | Iterable[str] | None
StatisticOption: TypeAlias = str | int | Iterable[str] | TextWords | None
DRAWS_AT_ONCE = 100_000
_STATISTICS: dict[str, Callable[..., dict[str, Statistic]]] = {
    **{
        name: partial(agreement_statistics, only=name)
        for name in ("kappa", "f1", "iou_f1", "auprc", "average_precision")
    },
    "spearman": spearman_statistics,
    "entropy": entropy_statistics,
    "length": length_statistics,
    "within": within_statistics,
    "across": across_statistics,
    "mean": lambda values: {"mean": mean_of(read_values(values, "`values`"))},
}


def confidence_interval(
    figure: str,
    *data: StatisticData,
    level: float = 0.95,
    resamples: int = 2000,
    seed: int = 0,
    **options: StatisticOption,
) -> dict[str, float]:
    """Estimate a statistic with its interval, by a percentile bootstrap over the texts.

    Args:
        figure: the statistic: "kappa", "f1", "iou_f1", "auprc" or "average_precision" of `rationale_agreement`;
            "spearman", "entropy" or "length"; "within" or "across" for the kappa of `agreement_within` or
            `agreement_across`; or "mean".
        *data: what the function of that statistic takes. For "mean", one number for each text.
        level: the interval's coverage, between 0 and 1.
        resamples: how often the texts are drawn.
        seed: of the draws.
        **options: those of the statistic's function, such as `average`.

    Returns:
        The `estimate`, and the `low` and `high` ends of its interval.

    Example:
        >>> scores = [[0.9, 0.1, 0.0], [0.2, 0.7, 0.1], [0.5, 0.1, 0.4]]
        >>> human = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
        >>> interval = hf_contrastive.scoring.confidence_interval("kappa", scores, human)
        >>> interval["low"] < interval["estimate"] == 0.5 < interval["high"]
        True
    """
    return interval_of(_statistic(figure, data, options), None, level, resamples, seed)


def paired_difference(
    figure: str,
    first: tuple[StatisticData, ...],
    second: tuple[StatisticData, ...],
    level: float = 0.95,
    resamples: int = 2000,
    seed: int = 0,
    **options: StatisticOption,
) -> dict[str, float]:
    """Estimate by how much a statistic differs between two sets of scores for the same texts.

    Both are resampled at the same texts, so what makes a text hard for both does not widen the interval.

    Args:
        figure: the statistic, as in `confidence_interval`.
        first: a tuple of the statistic's data, such as `(scores, references)` or `(scores,)`.
        second: the same, for what is subtracted.
        level: the interval's coverage, between 0 and 1.
        resamples: how often the texts are drawn.
        seed: of the draws.
        **options: those of the statistic's function, for both.

    Returns:
        The `estimate` on `first` minus that on `second`, and the `low` and `high` ends of its interval.

    Example:
        >>> human = [[1, 0, 0], [0, 1, 0]]
        >>> close, far = [[0.9, 0.1, 0.0], [0.2, 0.7, 0.1]], [[0.1, 0.9, 0.0], [0.7, 0.2, 0.1]]
        >>> hf_contrastive.scoring.paired_difference("kappa", (close, human), (far, human))
        {'estimate': 1.5, 'low': 1.5, 'high': 1.5}
    """
    if not (isinstance(first, tuple) and isinstance(second, tuple)):
        raise InputError(
            "Pass each side as a tuple of the statistic's data, such as (scores, references) or (scores,)."
        )
    a, b = (_statistic(figure, data, options) for data in (first, second))
    check_same_size({"first": a.counts, "second": b.counts}, "examples")
    return interval_of(a, b, level, resamples, seed)


def interval_of(
    statistic: Statistic, minus: Statistic | None = None, level: float = 0.95, resamples: int = 2000, seed: int = 0
) -> dict[str, float]:
    estimate, resampled = statistic.value, _resampled(statistic, resamples, seed)
    if minus is not None:
        estimate, resampled = estimate - minus.value, resampled - _resampled(minus, resamples, seed)
    return _interval(estimate, resampled, level)


def _statistic(name: str, data: tuple[StatisticData, ...], options: dict[str, StatisticOption]) -> Statistic:
    check_choice("figure", name, _STATISTICS)
    return _STATISTICS[name](*data, **options)[name]


def _resampled(statistic: Statistic, resamples: int, seed: int) -> Values:
    """One seed draws the same texts for any statistic."""
    random, size = np.random.default_rng(seed), len(statistic.counts)
    if size < 2 or resamples < 2:
        raise InputError(f"An interval needs at least 2 texts and 2 resamples, not {size} and {resamples}.")
    step = max(DRAWS_AT_ONCE // size, 1)
    draws = (random.integers(size, size=(min(step, resamples - done), size)) for done in range(0, resamples, step))
    return statistic.of(np.concatenate([statistic.counts[texts].sum(1) for texts in draws]))


def _interval(estimate: float, resampled: Values, level: float) -> dict[str, float]:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    defined = resampled[~np.isnan(resampled)]
    low, high = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2]) if len(defined) else (np.nan, np.nan)
    return {"estimate": estimate, "low": float(low), "high": float(high)}
