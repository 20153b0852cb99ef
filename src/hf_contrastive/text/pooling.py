"""Token scores to the scores of words or other units."""

from collections.abc import Callable, Collection, Sequence
from math import fsum
from statistics import fmean

_POOLINGS: dict[str, Callable[[list[float]], float]] = {
    "sum": fsum,
    "max": max,
    "mean": fmean,
    "absmax": lambda scores: max(scores, key=abs),
}


def pool(
    scores: Sequence[float], token_units: Sequence[range], units: int, unseen: Collection[int], pooling: str
) -> list[float | None]:
    """A token that spans several units gives each an equal share. A unit that the tokenizer drops scores 0."""
    shares: list[list[float]] = [[] for _ in range(units)]
    for score, owners in zip(scores, token_units, strict=True):
        for unit in owners:
            shares[unit].append(score / len(owners))
    return [None if unit in unseen else _POOLINGS[pooling](parts or [0.0]) for unit, parts in enumerate(shares)]
