"""A view is what one row of a heat map explains: a side, the target minus a foil, or a part of the target."""

from collections.abc import Sequence
from typing import NamedTuple

from hf_contrastive.heads.questions import Question
from hf_contrastive.options import VIEWS


class View(NamedTuple):
    name: str  # target, foil, contrastive or part
    number: int = 1  # of the foil, from 1, or of the part, from 0

    def weights(self, question: Question, size: int) -> list[float]:
        """The view as a weighted sum of `size` numbers that begin with the question's sides."""
        weights = [0.0] * size
        if self.name in ("target", "contrastive"):
            weights[0] = 1
        if self.name == "part":
            weights[len(question.sides) + self.number] = 1
        elif self.name != "target":
            weights[self.number] = 1 if self.name == "foil" else -1
        return weights


def views_of(names: Sequence[str], question: Question) -> list[View]:
    found = [View(VIEWS[0]), *(View(name, foil) for foil in range(1, len(question.sides)) for name in VIEWS[1:])]
    return [view for view in found if view.name in names] + [View("part", i) for i in range(len(question.parts))]
