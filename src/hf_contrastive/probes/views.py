"""A view is what one row of a heat map explains: a side, or the target minus a foil."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hf_contrastive.options import VIEWS


class View(NamedTuple):
    name: str  # target, foil or contrastive
    foil: int = 1  # which side that is; more than 1 for the further foils of `all_foils`


def views_of(names: Sequence[str], sides: int) -> list[View]:
    found = [View(VIEWS[0]), *(View(name, foil) for foil in range(1, sides) for name in VIEWS[1:])]
    return [view for view in found if view.name in names]


def weights_of(views: Sequence[View], sides: int) -> Tensor:
    """[sides, views]: each view as a weighted sum of the sides."""
    weights = torch.zeros(sides, len(views))
    for column, view in enumerate(views):
        if view.name != "foil":
            weights[0, column] = 1
        if view.name != "target":
            weights[view.foil, column] = 1 if view.name == "foil" else -1
    return weights
