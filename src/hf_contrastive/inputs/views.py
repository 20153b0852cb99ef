"""A view is what one row of a heat map explains: a side, the target minus a foil, or a part of the target."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.options import VIEWS


class View(NamedTuple):
    name: str  # target, foil, contrastive or part
    number: int = 1  # of the foil, from 1, or of the part, from 0

    def weights(self, question: PreparedInput) -> list[tuple[int, int]]:
        """The view as a weighted sum of the question's sides and parts: the number of each term, and its weight."""
        if self.name == "contrastive":
            return [(0, 1), (self.number, -1)]
        return [({"target": 0, "foil": self.number}.get(self.name, len(question.sides) + self.number), 1)]


def views_of(names: Sequence[str], question: PreparedInput) -> Sequence[View]:
    return _views(tuple(names), len(question.sides), len(question.parts))


@lru_cache(maxsize=64)
def _views(names: tuple[str, ...], sides: int, parts: int) -> tuple[View, ...]:
    views = [View(VIEWS[0]), *(View(name, foil) for foil in range(1, sides) for name in VIEWS[1:])]
    return (*(view for view in views if view.name in names), *(View("part", part) for part in range(parts)))
