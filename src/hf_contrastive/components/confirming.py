"""Really patching or ablating the top components, singly and together, beside as many that are drawn by chance."""

import random
from collections.abc import Collection, Iterable
from math import copysign

from hf_contrastive import monitoring
from hf_contrastive.components.means import Means
from hf_contrastive.components.numbering import name_of
from hf_contrastive.components.tally import LEAST_GAP, Tally
from hf_contrastive.interfaces.inspector import Component, Inspector
from hf_contrastive.result_types import (
    COMPONENT_KINDS,
    CONFIRMED,
    HEAD,
    MIXER,
    MLP,
    NEURON,
    UNCONFIRMED,
    JointEffect,
    MeasuredComponent,
)

Change = frozenset[Component]

TOP = {HEAD: 10, MLP: 3, MIXER: 3, NEURON: 5}  # by default, and no more than half, so that chance has others to draw
CHANCE_SETS = 3
LEAST_SHARE = 0.1  # of the gap, which a set must explain
LEAD = 2  # times what any set from chance does
FACTOR = 2  # within which an estimate agrees with its measurement
NEGLIGIBLE = 0.05  # of the gap: so small a difference between the two is no disagreement


class Trial:
    """The components that are put to the model, and then what it said of them."""

    def __init__(self, tally: Tally, top: int | None, seed: int) -> None:
        self._tally, draw = tally, random.Random(seed)
        self.top: list[Component] = []
        self.chance: list[Component] = []
        self._sets: dict[str, list[list[Component]]] = {}  # by kind: the top ones that widen the gap, and then chance's
        self._direction = copysign(1, tally.difference.values[0])
        for kind in (kind for kind in COMPONENT_KINDS if tally.numbering.count(kind)):
            count = tally.numbering.count(kind)
            strongest = tally.strongest(kind, top or max(min(TOP[kind], count // 2), 1))
            others = sorted(set(range(count)).difference(map(tally.numbering.place, strongest)))
            drawn = [
                [tally.numbering.at(kind, place) for place in draw.sample(others, min(len(strongest), len(others)))]
                for _ in range(CHANCE_SETS)
            ]
            self.top += strongest
            self.chance += drawn[0]
            if widening := [x for x in strongest if tally.score(x) * self._direction > 0]:
                sets = dict.fromkeys(frozenset(x[: len(widening)]) for x in drawn if len(x) >= len(widening))
                self._sets[kind] = [widening, *map(sorted, sets)]
        self._measured: dict[Change, tuple[float, list[float] | None]] = {}
        self._gap = Means([scored.difference] for scored in tally.sample)

    def run(self, inspector: Inspector, further: Iterable[Component], batch_size: int | None) -> None:
        singles = [frozenset([x]) for x in (*self.top, *self.chance, *further)]
        changes = list(dict.fromkeys([*singles, *(frozenset(x) for sets in self._sets.values() for x in sets)]))
        falls = Means()
        for scored in self._tally.sample:
            # The unchanged gap comes from such a pass too, so that both are rounded alike.
            unchanged, *changed = inspector.gaps(scored.case, [frozenset(), *changes], batch_size)
            falls.add([unchanged - gap for gap in changed])
            monitoring.report(done=1)
        pairs = zip(falls.values.tolist(), falls.intervals(), strict=True)
        self._measured = dict(zip(changes, pairs, strict=False))

    def record(self, component: Component) -> MeasuredComponent:
        known = self._tally.record(component)
        if not self._measured:
            return {**known, "estimate": None, "measured": None, "measured_interval": None, "agrees": None}
        estimate, (measured, interval) = self._estimate([component]), self._measured[frozenset([component])]
        allowed = max((1 - 1 / FACTOR) * max(abs(estimate), abs(measured)), NEGLIGIBLE * self._size_of_gap)
        agrees = abs(estimate - measured) <= allowed + self._tally.resolution
        return {**known, "estimate": estimate, "measured": measured, "measured_interval": interval, "agrees": agrees}

    def together(self) -> list[JointEffect]:
        return [self._joint_effect(kind, *sets) for kind, sets in self._sets.items()] if self._measured else []

    @property
    def _size_of_gap(self) -> float:
        """Where there is none, rounding alone would make estimates disagree."""
        return max(abs(float(self._gap.values[0])), LEAST_GAP)

    def _joint_effect(self, kind: str, top: list[Component], *drawn: list[Component]) -> JointEffect:
        measured, interval = self._measured[frozenset(top)]
        chance, gap = [self._measured[frozenset(x)][0] for x in drawn], float(self._gap.values[0])
        share = measured / gap if self._tally.has_gap and gap * self._direction > 0 else None
        is_sampled = len(self._tally.sample) < self._tally.count
        doubts = {
            "no gap": share is None,
            "small": (share or 0) < LEAST_SHARE,
            "no others": not chance,
            "chance": any(measured * self._direction < LEAD * fall * self._direction for fall in chance),
            "sample": is_sampled and (interval is None or interval[0] <= 0 <= interval[1]),
        }
        reason = next((name for name, holds in doubts.items() if holds), None)
        return {
            "kind": kind,
            "components": list(map(name_of, top)),
            "estimate": self._estimate(top),
            "measured": measured,
            "measured_interval": interval,
            "share": share,
            "chance": chance,
            "verdict": UNCONFIRMED if reason else CONFIRMED,
            "reason": reason,
        }

    def _estimate(self, components: Collection[Component]) -> float:
        sample, place = self._tally.sample, self._tally.numbering.place
        return sum(float(scored.scores[x.kind][place(x)]) for scored in sample for x in components) / len(sample)
