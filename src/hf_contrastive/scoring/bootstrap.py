"""Percentile bootstrap intervals. Texts are resampled, never words, which are not independent."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hf_contrastive.errors import InputError
from hf_contrastive.options import check_choice
from hf_contrastive.scoring.agreement import agreement_figures
from hf_contrastive.scoring.annotators import across_figures, within_figures
from hf_contrastive.scoring.estimates import Statistic, mean_of
from hf_contrastive.scoring.statistics import entropy_figures, length_figures, spearman_figures
from hf_contrastive.scoring.values import Values, check_same_size, read_values

DRAWS_AT_ONCE = 100_000
_FIGURES: dict[str, Callable[..., dict[str, Statistic]]] = {
    **{name: partial(agreement_figures, only=name) for name in ("kappa", "f1", "iou_f1", "auprc", "average_precision")},
    "spearman": spearman_figures,
    "entropy": entropy_figures,
    "length": length_figures,
    "within": within_figures,
    "across": across_figures,
    "mean": lambda values: {"mean": mean_of(read_values(values, "`values`"))},
}


def confidence_interval(
    figure: str, *data: Any, level: float = 0.95, resamples: int = 2000, seed: int = 0, **options: Any
) -> dict[str, float]:
    """A figure's `estimate`, with the `low` and `high` ends of its interval.

    Args:
        figure: "kappa", "f1", "iou_f1", "auprc", "average_precision", "spearman", "entropy", "length", "within" or
            "across", with the `data` and `options` of the function that gives it; or "mean", with one number per text.
    """
    return interval_of(_figure(figure, data, options), None, level, resamples, seed)


def paired_difference(
    figure: str,
    first: tuple[Any, ...],
    second: tuple[Any, ...],
    level: float = 0.95,
    resamples: int = 2000,
    seed: int = 0,
    **options: Any,
) -> dict[str, float]:
    """The figure on `first` minus that on `second`, with both resampled at the same texts.

    Each is a tuple of the figure's data: `paired_difference("kappa", (lrp, human), (gradients, human))`.
    """
    if not (isinstance(first, tuple) and isinstance(second, tuple)):
        raise InputError("Pass each side as a tuple of the figure's data, such as (scores, references) or (scores,).")
    a, b = (_figure(figure, data, options) for data in (first, second))
    check_same_size({"first": a.counts, "second": b.counts}, "examples")
    return interval_of(a, b, level, resamples, seed)


def interval_of(
    figure: Statistic, minus: Statistic | None = None, level: float = 0.95, resamples: int = 2000, seed: int = 0
) -> dict[str, float]:
    estimate, resampled = figure.value, _resampled(figure, resamples, seed)
    if minus is not None:
        estimate, resampled = estimate - minus.value, resampled - _resampled(minus, resamples, seed)
    return _interval(estimate, resampled, level)


def _figure(name: str, data: tuple[Any, ...], options: dict[str, Any]) -> Statistic:
    check_choice("figure", name, _FIGURES)
    return _FIGURES[name](*data, **options)[name]


def _resampled(figure: Statistic, resamples: int, seed: int) -> Values:
    """One seed draws the same texts for any figure."""
    random, size = np.random.default_rng(seed), len(figure.counts)
    if size < 2 or resamples < 2:
        raise InputError(f"An interval needs at least 2 texts and 2 resamples, not {size} and {resamples}.")
    step = max(DRAWS_AT_ONCE // size, 1)
    draws = (random.integers(size, size=(min(step, resamples - done), size)) for done in range(0, resamples, step))
    return figure.of(np.concatenate([figure.counts[texts].sum(1) for texts in draws]))


def _interval(estimate: float, resampled: Values, level: float) -> dict[str, float]:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    defined = resampled[~np.isnan(resampled)]
    low, high = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2]) if len(defined) else (np.nan, np.nan)
    return {"estimate": estimate, "low": float(low), "high": float(high)}
