"""Token scores to the scores of words or other units."""

from collections.abc import Collection, Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike, NDArray


def pool(
    scores: ArrayLike, token_units: Sequence[range], units: int, unseen: Collection[int], pooling: str
) -> list[list[float | None]]:
    """[views, tokens] as [views, units].

    A token that spans several units gives each an equal share. A unit that the tokenizer drops scores 0.
    """
    sizes = np.fromiter(map(len, token_units), np.int64, len(token_units))
    tokens = np.arange(len(sizes)).repeat(sizes)
    owners = np.fromiter(map(attrgetter("start"), token_units), np.int64, len(sizes))[tokens]
    shares = np.asarray(scores, float)[:, tokens]
    if len(tokens) > np.count_nonzero(sizes):
        owners += np.arange(len(tokens)) - (sizes.cumsum() - sizes)[tokens]
        shares /= sizes[tokens]
    pooled = [_pooled(view, owners, units, pooling).tolist() for view in shares]
    for view in pooled:
        for unit in unseen:
            view[unit] = None
    return pooled


def _pooled(shares: NDArray[np.float64], owners: NDArray[np.int64], units: int, pooling: str) -> NDArray[np.float64]:
    if pooling in ("sum", "mean"):
        sums = np.bincount(owners, shares, units).astype(float, copy=False)
        return sums if pooling == "sum" else sums / np.bincount(owners, minlength=units).clip(1)
    order = np.argsort(-(shares if pooling == "max" else np.abs(shares)), kind="stable")
    pooled, (scored, best) = np.zeros(units), np.unique(owners[order], return_index=True)
    pooled[scored] = shares[order][best]
    return pooled
