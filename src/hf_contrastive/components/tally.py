"""What is kept of the prompts' scores: their means, and a sample of the prompts to put them to."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from hf_contrastive.components.means import Means
from hf_contrastive.components.numbering import Numbering, index_of, name_of
from hf_contrastive.interfaces.inspector import Component, Scored
from hf_contrastive.result_types import (
    COMPONENT_KINDS,
    HEAD,
    MIXER,
    MLP,
    Caution,
    ComponentIntervals,
    ComponentsFields,
    ScoredComponent,
)

T = TypeVar("T")
LEAST_GAP = 0.1  # in logits, which is 2.5 percentage points between two even labels
LEAST_CHANGE = 0.1  # of the gap, by a baseline


class Tally:
    def __init__(self, numbering: Numbering, from_end: bool, sample_size: int, seed: int) -> None:
        """With `from_end`, prompts of unequal length are lined up at their last token."""
        self.numbering, self.count = numbering, 0
        self.sample: list[Scored] = []
        self.gap, self.baseline_gap, self.difference = Means(), Means(), Means()
        self.scores = {kind: Means() for kind in COMPONENT_KINDS}
        self._residual = [Means() for _ in numbering.layers]
        self._step = -1 if from_end else 1
        self._tokens: dict[bool, list[str | None]] = {False: [], True: []}  # by whether they are a decoder's
        self.resolution = 0.0
        self._is_ragged = False
        self._signs: set[bool] = set()
        self._sample_size, self._random = sample_size, random.Random(seed)
        self._cautions: dict[str, tuple[int, Caution]] = {}  # the first of each kind, and its prompt's number
        self._cautioned: Counter[str] = Counter()

    def add(self, scored: Scored) -> None:
        self.count += 1
        self.gap.add(scored.gap)
        self.difference.add(scored.difference)
        self.resolution = max(self.resolution, scored.resolution)
        self._signs.add(scored.difference > 0)
        if scored.baseline_gap is not None:
            self.baseline_gap.add(scored.baseline_gap)
        for kind, values in scored.scores.items():
            self.scores[kind].add(values)
        for means, values in zip(self._residual, scored.residual, strict=True):
            means.add(values[:: self._step])
        self._add_tokens(self._tokens[False], scored.tokens)
        self._add_tokens(self._tokens[True], scored.decoder_tokens)
        # An offset that all logits share does not reach the gap.
        for kind, caution in {x["kind"]: x for x in scored.cautions if x["kind"] != "offset"}.items():
            self._cautions.setdefault(kind, (self.count, caution))
            self._cautioned[kind] += 1
        if len(self.sample) < self._sample_size:
            self.sample.append(scored)
        elif (place := self._random.randrange(self.count)) < self._sample_size:  # so each is as likely to stay
            self.sample[place] = scored

    @property
    def has_gap(self) -> bool:
        """Whether there is anything to explain: no difference that is tiny, or that leans both ways evenly."""
        low, high = self.difference.interval() or (0, 0)
        least = max(LEAST_GAP, LEAST_CHANGE * abs(self.gap.values[0]))
        return abs(self.difference.values[0]) >= least and not (len(self._signs) > 1 and low < 0 < high)

    def strongest(self, kind: str, count: int) -> list[Component]:
        """For the target or against it."""
        order = np.argsort(-np.abs(self.scores[kind].values), kind="stable")[:count]
        return [self.numbering.at(kind, place) for place in order]

    def score(self, component: Component) -> float:
        return float(self.scores[component.kind].values[self.numbering.place(component)])

    def record(self, component: Component) -> ScoredComponent:
        return {
            "name": name_of(component),
            "kind": component.kind,
            "layer": component.layer,
            "index": index_of(component),
            "score": self.score(component),
            "interval": self.scores[component.kind].interval(self.numbering.place(component)),
        }

    def cautions(self) -> list[Caution]:
        cautions = []
        for kind, (number, caution) in self._cautions.items():
            more = f" The like holds for {others:,} more." if (others := self._cautioned[kind] - 1) else ""
            where = f"Prompt {number:,} of {self.count:,}: " * (self.count > 1)
            cautions.append(Caution(kind=kind, message=where + caution["message"] + more))
        return cautions

    def fill(self, result: ComponentsFields) -> None:
        means = {kind: self._by_layer(kind, self.scores[kind].values.tolist()) for kind in (HEAD, MLP, MIXER)}
        intervals = {kind: self._by_layer(kind, self.scores[kind].intervals()) for kind in means}
        result.prompts, result.layers = self.count, list(self.numbering.layers)
        result.gap = float(self.gap.values[0])
        result.baseline_gap = next(iter(self.baseline_gap.values.tolist()), None)
        result.heads, result.mlps, result.mixers = means[HEAD], _only(means[MLP]), _only(means[MIXER])
        result.residual = [x.values[:: self._step].tolist() for x in self._residual]
        result.tokens = self._tokens[False][:: self._step]
        result.decoder_tokens = self._tokens[True][:: self._step] or None
        result.aligned_at = ("end" if self._step < 0 else "start") if self._is_ragged else None
        result.intervals = ComponentIntervals(
            heads=intervals[HEAD],
            mlps=_only(intervals[MLP]),
            mixers=_only(intervals[MIXER]),
            residual=[x.intervals()[:: self._step] for x in self._residual],
            gap=self.gap.interval(),
        )

    def _add_tokens(self, known: list[str | None], tokens: Sequence[str]) -> None:
        """A position keeps its token for as long as all prompts have the same there."""
        self._is_ragged |= self.count > 1 and len(tokens) != len(known)
        for place, token in enumerate(tokens[:: self._step]):
            if place == len(known):
                known.append(token if self.count == 1 else None)
            elif known[place] != token:
                known[place] = None
        known[len(tokens) :] = [None] * (len(known) - len(tokens))

    def _by_layer(self, kind: str, values: list[T]) -> list[list[T]]:
        return [values[self.numbering.places(kind, layer)] for layer in range(len(self.numbering.layers))]


def _only(by_layer: list[list[T]]) -> list[T | None]:
    return [next(iter(values), None) for values in by_layer]
