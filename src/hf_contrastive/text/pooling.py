"""Token scores to word scores."""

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
    scores: Sequence[float], token_words: Sequence[range], words: int, unseen: Collection[int], pooling: str
) -> list[float | None]:
    """A token that spans several words gives each an equal share. A word that the tokenizer drops scores 0."""
    shares: list[list[float]] = [[] for _ in range(words)]
    for score, owners in zip(scores, token_words, strict=True):
        for word in owners:
            shares[word].append(score / len(owners))
    return [None if word in unseen else _POOLINGS[pooling](own or [0.0]) for word, own in enumerate(shares)]
