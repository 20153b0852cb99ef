"""A statistic as a formula over sums of per-text counts, so that pooling, averaging and resampling are all one sum."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hf_contrastive.errors import InputError
from hf_contrastive.scoring.values import Values, with_none

# Each statistic's value, its `<key>_undefined`, and on request its `<key>_per_example`.
Summary: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Statistic:
    """A number such as kappa or a mean, which can be worked out for any choice of texts."""

    counts: Values  # [texts, terms]
    formula: Callable[..., Values]  # takes one argument per term; 0 / 0 where the statistic is undefined

    def __post_init__(self) -> None:
        if not len(self.counts):
            raise InputError("There are no examples to score. Pass at least one text.")

    def of(self, counts: Values) -> Values:
        with np.errstate(invalid="ignore"):
            return self.formula(*counts.T)

    @property
    def value(self) -> float:
        return float(self.of(self.counts.sum(0)))

    @property
    def per_text(self) -> Values:
        return self.of(self.counts)


def mean_of(values: Iterable[float]) -> Statistic:
    """The mean of those values that are not NaN."""
    array = np.fromiter(values, dtype=float)
    return Statistic(np.stack([np.nan_to_num(array), ~np.isnan(array)], axis=1), np.divide)


def kappa_of(pairs: Iterable[tuple[Values, Values]]) -> Statistic:
    """Cohen's kappa between two masks, pooled over the pairs."""
    cells = ((1, 1), (1, 0), (0, 1), (0, 0))  # a word that is NaN in either mask falls in none
    return kappa_of_counts([[np.sum((a == x) & (b == y)) for x, y in cells] for a, b in pairs])


def kappa_of_counts(counts: ArrayLike) -> Statistic:
    """From each text's numbers of words that both mark, the first alone, the second alone, and neither."""

    def kappa(both: Values, first: Values, second: Values, neither: Values) -> Values:
        chance = (both + first) * (first + neither) + (both + second) * (second + neither)
        return 2 * (both * neither - first * second) / chance

    return Statistic(np.array(counts, dtype=float), kappa)


def kappa_by_chance(statistic: Statistic) -> float:
    """The expected value of a `kappa_of` statistic if each text's marks were placed at random.

    Pooled, it lies above 0 when the share of marked words differs between texts.
    """
    both, first, second, neither = statistic.counts.T
    gain = (both + first) * (both + second) / np.maximum(statistic.counts.sum(1), 1) - both
    return float(statistic.of(np.stack([both + gain, first - gain, second - gain, neither + gain]).sum(1)))


def summarize(statistics: Mapping[str, Statistic], per_example: bool) -> Summary:
    result: Summary = {}
    for key, statistic in statistics.items():
        per_text = statistic.per_text
        result[key] = statistic.value
        result[f"{key}_undefined"] = int(np.isnan(per_text).sum())
        if per_example:
            result[f"{key}_per_example"] = with_none(per_text)
    return result
