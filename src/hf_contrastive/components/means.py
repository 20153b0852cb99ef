"""Means with intervals, in memory that does not grow with the number of prompts."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit  # Student's quantile; `scipy.stats` is slow to import


class Means:
    """Of each place in a list of numbers, over the lists that reach that far. It follows Welford (1962)."""

    def __init__(self, lists: Iterable[ArrayLike] = ()) -> None:
        self._table = np.zeros((3, 0))  # counts, means, and sums of squared deviations
        for values in lists:
            self.add(values)

    def add(self, values: ArrayLike) -> None:
        values = np.atleast_1d(values)
        if (missing := len(values) - self._table.shape[1]) > 0:
            self._table = np.pad(self._table, ((0, 0), (0, missing)))
        counts, means, squares = self._table[:, : len(values)]
        counts += 1
        deviations = values - means
        means += deviations / counts
        squares += deviations * (values - means)

    @property
    def values(self) -> NDArray[np.float64]:
        return self._table[1]

    def intervals(self, places: slice = slice(None)) -> list[list[float] | None]:
        """Student's, at 95%. One value has none."""
        counts, means, squares = self._table[:, places]
        freedom = np.maximum(counts - 1, 1)
        halves = stdtrit(freedom, 0.975) * np.sqrt(squares.clip(0) / freedom / counts)
        ends = np.stack([means - halves, means + halves], 1).tolist()
        return [pair if count > 1 else None for pair, count in zip(ends, counts, strict=True)]

    def interval(self, place: int = 0) -> list[float] | None:
        return self.intervals(slice(place, place + 1))[0]
