"""Putting proposed sources to the model: each is tried alone, and those that help are deleted to confirm them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Kept = frozenset[int]  # the numbers of the passages that stay in the prompt
WordValues = NDArray[np.float64]  # one for each word of a claim
Measure = Callable[[Sequence[Kept]], list[WordValues]]  # the words' log-probabilities

CANDIDATES = 4  # that are tried at a time
# These were chosen on the first twelve articles of XQuAD. See docs/reference/citations.md.
SUPPORTED = 0.095
SURPRISE_FLOOR = 5.0  # nats. With it, rounding errors in a claim that is no surprise anyway give no support
STRONG, STRONG_RISE = 0.2, 4.0  # the support of a further source, and its rise in nats


class Finding(NamedTuple):
    support: float
    sources: dict[int, float]  # by passage, the strongest first: how far it raises the claim's log-probability
    with_all: WordValues  # the log-probabilities with all passages
    without_sources: WordValues


def rise(after: WordValues, before: WordValues) -> float:
    """Words that get less likely do not count, as a source also makes the model expect its wording over any other."""
    return float(np.maximum(after - before, 0).sum())


def support(after: WordValues, before: WordValues) -> float:
    return rise(after, before) / (SURPRISE_FLOOR - float(before.sum()))


def _is_strong(after: WordValues, before: WordValues) -> bool:
    return support(after, before) >= STRONG and rise(after, before) >= STRONG_RISE


def find_sources(measure: Measure, ranking: Sequence[int], batch: int, copies: Sequence[Kept]) -> Finding:
    """`ranking` has all passages, the likeliest source first. `copies` has for each those with the same text."""
    everything = frozenset(ranking)
    with_all, with_none = measure([everything, frozenset()])
    alone = _tried_alone(measure, ranking, batch, with_none)
    best, *others = sorted(alone, key=lambda passage: -rise(alone[passage], with_none))
    group = {best, *(passage for passage in others if _is_strong(alone[passage], with_none))}
    if _is_strong(with_all, np.max([alone[passage] for passage in group], axis=0)):
        group.update(alone)  # some passage helps only together with another
    # Each stands for its copies, as deleting one of two changes nothing.
    members = list(dict.fromkeys(copies[passage] for passage in sorted(group, key=lambda x: x != best)))
    scores = _confirmed(measure, everything, members, with_all) if len(members) > 1 else {}
    deleted = frozenset().union(*scores or members[:1])
    (without,) = measure([everything - deleted])
    scores = scores or {deleted: rise(with_all, without)}
    sources = {x: scores[member] for member in sorted(scores, key=lambda x: -scores[x]) for x in sorted(member)}
    found = support(with_all, without)
    return Finding(found, sources if found >= SUPPORTED else {}, with_all, without)


def _tried_alone(measure: Measure, ranking: Sequence[int], batch: int, with_none: WordValues) -> dict[int, WordValues]:
    """Further passages are tried for as long as most of the latest were strong, as many may hold the same fact."""
    alone: dict[int, WordValues] = {}
    for start in range(0, len(ranking), batch):
        passages = ranking[start : start + batch]
        alone.update(zip(passages, measure([frozenset([passage]) for passage in passages]), strict=True))
        if 2 * sum(_is_strong(alone[passage], with_none) for passage in passages) <= batch:
            break
    return alone


def _confirmed(measure: Measure, everything: Kept, members: Sequence[Kept], with_all: WordValues) -> dict[Kept, float]:
    """The members that matter when they alone are deleted, or when they alone are put back after deleting all.

    The first finds those that a claim needs together, and the second those of which either would do.
    """
    rest = everything.difference(*members)
    without_any, *edits = measure(
        [rest, *(kept for member in members for kept in (everything - member, rest | member))]
    )
    tests = {
        member: max([(with_all, deleted), (put_back, without_any)], key=lambda pair: rise(*pair))
        for member, deleted, put_back in zip(members, edits[::2], edits[1::2], strict=True)
    }
    return {member: rise(*pair) for member, pair in tests.items() if _is_strong(*pair)}
