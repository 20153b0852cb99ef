"""Settling what is compared: the prediction, the target, the foil, and the logits that stand for them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

import torch
from torch import Tensor

from hf_contrastive.attribution.heads import Row

Label = tuple[int, ...]  # a class id alone, or the token ids of a generated label


@dataclass(frozen=True)
class Contrast:
    prediction: Label
    sides: tuple[Label, ...]  # the target, then the foil unless the model has one logit, then any further foils
    probabilities: tuple[float | None, ...]

    @property
    def start(self) -> Label:
        """What target and foil share before they first differ."""
        pairs = zip(*self.sides[:2], strict=False)
        return self.sides[0][: next((i for i, tokens in enumerate(pairs) if len(set(tokens)) > 1), 0)]

    @property
    def columns(self) -> tuple[int, ...]:
        """The logit that stands for each side."""
        return tuple(label[len(self.start)] for label in self.sides)


@dataclass(frozen=True)
class Question:
    """Why `target` rather than `foil` for this row? Either may be left to the model.

    `candidates` is `None` when every logit is one: the classes of a classifier, or the whole vocabulary.
    """

    row: Row
    target: Label | None = None
    foil: Label | None = None
    candidates: tuple[Label, ...] | None = None
    link: Literal["softmax", "sigmoid"] | None = "softmax"
    all_foils: bool = False
    groups: tuple[tuple[int, ...], ...] = ()  # the positions that a perturbation changes together
    blank: int = 0  # the token that stands for nothing
    hypotheses: tuple[Row, ...] = ()  # in zero-shot classification, a row per label, whose logit is its `entailment`
    entailment: int = 0

    @property
    def long_labels(self) -> list[Label]:
        """The labels in play that one position's logits cannot rank."""
        return [label for label in self.candidates or (self.target, self.foil) if label and len(label) > 1]

    def rows(self, contrast: Contrast | None) -> list[Row]:
        """What the model must read to give the logits of the contrast."""
        if self.hypotheses and contrast:
            return [self.hypotheses[column] for column in contrast.columns]
        return [replace(self.row, start=self.row.start + contrast.start) if contrast else self.row]

    def picks(self, contrast: Contrast) -> list[tuple[int, int]]:
        """Where each side's logit is: in which of those rows, and in which column."""
        return [(i, self.entailment) if self.hypotheses else (0, column) for i, column in enumerate(contrast.columns)]

    def edited(self, edit: Callable[[Row], Row]) -> "Question":
        return replace(self, row=edit(self.row), hypotheses=tuple(map(edit, self.hypotheses)))

    def without(self, positions: Collection[int]) -> "Question":
        """A row that would be left empty holds the blank token."""

        def cut(values: tuple[int, ...], blank: int) -> tuple[int, ...]:
            return tuple(value for index, value in enumerate(values) if index not in positions) or (blank,)

        return self.edited(
            lambda row: replace(row, ids=cut(row.ids, self.blank), type_ids=row.type_ids and cut(row.type_ids, 0))
        )


@dataclass(frozen=True)
class Answer:
    contrast: Contrast
    logits: list[float]  # one per side
    scores: dict[str, list[float]]  # per view, one per token; a causal model's tokens include the contrast's start
    group_scores: dict[str, list[float]] | None = None  # from a method that scores the groups themselves
    completeness_error: dict[str, float] | None = None


def shared_start(rows: Sequence[Row]) -> int:
    """How many tokens all the rows begin with. A result lists those once, and then the rest of each row."""
    columns = zip(*(row.ids for row in rows), strict=False)
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, columns))


def view_weights(views: Sequence[str], sides: int) -> dict[str, list[float]]:
    """Each view as weights on the sides' logits. Those of a further foil are named like "contrastive:2"."""
    weights = {"target": [float(side == 0) for side in range(sides)]}
    for foil in range(1, sides):
        suffix = f":{foil}" if foil > 1 else ""
        weights[f"contrastive{suffix}"] = [float(side == 0) - (side == foil) for side in range(sides)]
        weights[f"foil{suffix}"] = [float(side == foil) for side in range(sides)]
    return {name: own for name, own in weights.items() if name.partition(":")[0] in views}


def settle(question: Question, logits: Tensor, later: dict[Label, float] | None = None) -> Contrast:
    """Choose from the first position's `logits` and, per long label, the log-probability of its `later` tokens."""
    logits = logits.detach().cpu().double()
    first = logits.log_softmax(-1)

    def log_probability(label: Label) -> float:
        return first[label[0]].item() + (later or {}).get(label, 0.0)

    given = [label for label in (question.target, question.foil) if label]
    if question.candidates:
        ranking = sorted(question.candidates, key=log_probability, reverse=True)
        others = [label for label in ranking if label not in given]
    else:
        best = logits.topk(len(logits) if question.all_foils else min(3, len(logits)))
        ranking = [(i,) for _, i in sorted(zip((-best.values).tolist(), best.indices.tolist(), strict=True))]
        others = [label for label in ranking if all(label[0] != taken[0] for taken in given)]
    rest = iter(others)
    target = question.target or next(rest)
    foil = question.foil or next(rest, None)
    sides = (target,) if foil is None else (target, foil, *(rest if question.all_foils else ()))

    def probability(label: Label) -> float | None:
        if question.link is None:
            return None
        if question.link == "sigmoid":
            return logits[label[0]].sigmoid().item()
        return (log_probability(label) - _log_total(list(map(log_probability, question.candidates or ())))).exp().item()

    return Contrast(ranking[0], sides, tuple(map(probability, sides)))


def _log_total(log_probabilities: Sequence[float]) -> Tensor:
    return torch.tensor(log_probabilities or [0.0], dtype=torch.float64).logsumexp(0)
