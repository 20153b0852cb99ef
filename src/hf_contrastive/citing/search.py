"""Putting proposed sources to the model: each is tried alone, and those that help are deleted to confirm them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Kept = frozenset[int]  # the numbers of the passages that stay in the prompt
WordValues = NDArray[np.float64]  # one for each word of a claim
WordFlags = NDArray[np.bool_]
Measure = Callable[[Sequence[Kept]], list[WordValues]]  # the words' log-probabilities. It runs no prompt twice

CANDIDATES = 4  # that are tried at a time
MOST_RIVALS = 8  # passages that hold the same words of the claim as the best does
# These were chosen on the first twelve articles of XQuAD. See docs/reference/citations.md.
SUPPORTED = 0.075
SURPRISE_FLOOR = 5.0  # nats. With it, rounding errors in a claim that is no surprise anyway give no support
STRONG, STRONG_RISE = 0.2, 4.0  # a support, and a rise in nats
LIFT = 2.0  # nats, by which a passage clearly raises one word
SURPRISING = -3.5  # a word's log-probability
SHARED_RISE = 0.25  # nats. Shared words that rise by less are there by chance


class Overlap(NamedTuple):
    """What a claim's words and the passages have in common."""

    held: Sequence[WordFlags]  # by passage, the words that it holds and the question does not
    is_long: WordFlags  # a short word, such as "the", is in any passage
    copies: Sequence[Kept]  # by passage, those with the same text

    def shared(self, passage: int, lifts: WordValues) -> WordFlags:
        """The held words that count: long ones, and those that the passage clearly raises."""
        return self.held[passage] & (self.is_long | (lifts >= LIFT))


class Finding(NamedTuple):
    support: float
    sources: dict[int, float]  # by passage, the strongest first: how far it raises the claim's log-probability
    shared: WordFlags  # with a source
    with_all: WordValues  # the log-probabilities with all passages
    without_sources: WordValues
    disputed: WordValues  # how far each word is lowered by a source that does not hold it, where there are several


def rise(after: WordValues, before: WordValues) -> float:
    """Words that get less likely do not count, as a source also makes the model expect its wording over any other."""
    return float(np.maximum(after - before, 0).sum())


def support(after: WordValues, before: WordValues) -> float:
    return rise(after, before) / (SURPRISE_FLOOR - float(before.sum()))


def _is_strong(after: WordValues, before: WordValues) -> bool:
    return support(after, before) >= STRONG and rise(after, before) >= STRONG_RISE


def find_sources(measure: Measure, ranking: Sequence[int], batch: int, overlap: Overlap) -> Finding:
    """`ranking` has all passages, the likeliest source first.

    Any text in the prompt moves a model a little, so a passage that shares no word with the claim must do more.
    """
    everything = frozenset(ranking)
    proposed, alone = _tried_alone(measure, ranking, batch, overlap)
    with_all, with_none = measure([everything, frozenset()])
    shared = {passage: overlap.shared(passage, values - with_none) for passage, values in alone.items()}
    best = max(alone, key=lambda passage: (shared[passage].any(), rise(alone[passage], with_none)))
    shares_words = bool(shared[best].any())
    holding = [passage for passage in ranking if shares_words and overlap.held[passage][shared[best]].all()]
    rivals = list(dict.fromkeys(overlap.copies[passage] for passage in holding))[:MOST_RIVALS]
    helping = [x for x in alone if _is_strong(alone[x], with_none) and shared[x].any() == shares_words]
    # Each stands for its copies, as deleting one of two changes nothing.
    members = list(dict.fromkeys([overlap.copies[best], *rivals, *(overlap.copies[passage] for passage in helping)]))
    scores = _confirmed(measure, everything, members, rivals) if len(members) > 1 else {}
    if _is_strong(with_all, np.max([alone[passage] for passage in (best, *helping)], axis=0)):
        scores = _needed(measure, everything, [overlap.copies[x] for x in proposed], with_all) | scores
    if not any(member in scores for member in members):
        scores[members[0]] = rise(with_all, *measure([everything - members[0]]))
    without, disputed = _deleted(measure, everything, list(scores), overlap)
    drawn_on = np.any([shared[best], *(shared[x] for member in scores for x in member if x in shared)], axis=0)
    drawn_on &= shares_words and rise(with_all[drawn_on], without[drawn_on]) >= SHARED_RISE
    found = support(with_all, without) * (1 if drawn_on.any() else SUPPORTED / STRONG)  # so one threshold serves both
    would_any_text_do = len(helping) == len(proposed) > 1 and not overlap.copies[best].issuperset(proposed)
    is_confirmed = found >= SUPPORTED and (
        drawn_on.any() or (rise(with_all, without) >= STRONG_RISE and not would_any_text_do)
    )
    return Finding(found, _by_passage(scores) if is_confirmed else {}, drawn_on, with_all, without, disputed)


def with_holders(
    measure: Measure, ranking: Sequence[int], overlap: Overlap, finding: Finding, lacking: WordFlags
) -> Finding:
    """Adds the passages from which the model takes a word that the sources lack.

    One that gives a single figure to a long claim does too little for the whole to be found otherwise.
    """
    everything = frozenset(ranking)
    holding = [x for x in ranking if x not in finding.sources and overlap.held[x][lacking].any()]
    members = list(dict.fromkeys(overlap.copies[passage] for passage in holding))[:CANDIDATES]
    rest = everything.difference(*members)
    without_any, *put_back = measure([rest, *(rest | member for member in members)])
    scores, shared = {overlap.copies[x]: score for x, score in finding.sources.items()}, finding.shared
    for member, values in zip(members, put_back, strict=True):
        if (raised := overlap.held[min(member)] & lacking & (values - without_any >= LIFT)).any():
            scores[member], shared = rise(values, without_any), shared | raised
    if len(sources := _by_passage(scores)) == len(finding.sources):
        return finding
    without, disputed = _deleted(measure, everything, list(scores), overlap)
    return Finding(support(finding.with_all, without), sources, shared, finding.with_all, without, disputed)


def _by_passage(scores: dict[Kept, float]) -> dict[int, float]:
    return {x: scores[member] for member in sorted(scores, key=lambda x: -scores[x]) for x in sorted(member)}


def _deleted(
    measure: Measure, everything: Kept, sources: Sequence[Kept], overlap: Overlap
) -> tuple[WordValues, WordValues]:
    """The values without all the sources, and `Finding.disputed`."""
    edits = [everything, everything.difference(*sources), *(everything - source for source in sources)]
    with_all, without, *without_each = measure(edits)
    lowered = [(x - with_all) * ~overlap.held[min(source)] for source, x in zip(sources, without_each, strict=True)]
    return without, np.max(lowered, axis=0) * (len(sources) > 1)


def _tried_alone(
    measure: Measure, ranking: Sequence[int], batch: int, overlap: Overlap
) -> tuple[Sequence[int], dict[int, WordValues]]:
    """The proposed passages, and the values with each of those that are worth a try as the only one in the prompt.

    More are proposed for as long as most of the latest were strong, as many may hold the same fact.
    """
    alone: dict[int, WordValues] = {}

    def try_each(passages: Sequence[int]) -> WordValues:
        with_none, *values = measure([frozenset(), *(frozenset([passage]) for passage in passages)])
        alone.update(zip(passages, values, strict=True))
        return with_none

    is_ranked = len(ranking) > batch
    for end in range(batch, len(ranking) + batch, batch):
        latest = ranking[end - batch : end]
        with_none = try_each([x for x in latest if not is_ranked or x == ranking[0] or overlap.held[x].any()])
        (with_all,) = measure([frozenset(ranking)])
        if _may_lack_words(alone, with_all, with_none, overlap):
            try_each(latest)
        if 2 * sum(_is_strong(alone[passage], with_none) for passage in latest if passage in alone) <= batch:
            break
    return ranking[:end], {passage: alone[passage] for passage in ranking if passage in alone}


def _may_lack_words(
    alone: dict[int, WordValues], with_all: WordValues, with_none: WordValues, overlap: Overlap
) -> bool:
    """Whether a source may be among the passages that hold no word of the claim.

    Those cannot outdo one that shares a word. And a claim that stays surprising, and that all passages together raise
    little, is unlikely to have a source.
    """
    wordless = [values for passage, values in alone.items() if not overlap.shared(passage, values - with_none).any()]
    if any(_is_strong(values, with_none) for values in wordless):
        return True
    return len(wordless) == len(alone) and (_is_strong(with_all, with_none) or with_all.mean() > SURPRISING)


def _confirmed(
    measure: Measure, everything: Kept, members: Sequence[Kept], rivals: Sequence[Kept]
) -> dict[Kept, float]:
    """The members that help when they alone are put back after deleting all. So each of two that would do is found.

    A rival holds the words that the best passage does, and so it needs no more support than that.
    """
    rest = everything.difference(*members)
    without_any, *put_back = measure([rest, *(rest | member for member in members)])
    strongest = max(rise(values, without_any) for values in put_back)
    return {
        member: rise(values, without_any)
        for member, values in zip(members, put_back, strict=True)
        if _is_strong(values, without_any)
        or (
            member in rivals
            and support(values, without_any) >= SUPPORTED
            and 2 * rise(values, without_any) >= strongest
        )
    }


def _needed(measure: Measure, everything: Kept, members: Sequence[Kept], with_all: WordValues) -> dict[Kept, float]:
    """Those without which the claim is far less likely, although they may help only together with another."""
    deleted = measure([everything - member for member in members])
    return {
        x: rise(with_all, values) for x, values in zip(members, deleted, strict=True) if _is_strong(with_all, values)
    }
