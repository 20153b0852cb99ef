"""Settling what is compared: the prediction, the target, the foil, and the logits that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from hf_contrastive.attribution.heads import Row

Label = tuple[int, ...]  # a class id alone, or the token ids of a generated label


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

    @property
    def long_labels(self) -> list[Label]:
        """The labels in play that one position's logits cannot rank."""
        return [label for label in self.candidates or (self.target, self.foil) if label and len(label) > 1]


@dataclass(frozen=True)
class Contrast:
    prediction: Label
    target: Label
    foil: Label | None  # None for a model with a single logit
    probabilities: tuple[float | None, float | None]

    @property
    def start(self) -> Label:
        """What target and foil share before they first differ."""
        pairs = zip(self.target, self.foil or (), strict=False)
        return self.target[: next((i for i, (a, b) in enumerate(pairs) if a != b), 0)]

    @property
    def columns(self) -> tuple[int, ...]:
        """The logits to explain: the target's, then the foil's if there is one."""
        return tuple(label[len(self.start)] for label in (self.target, self.foil) if label)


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
        best = logits.topk(min(3, len(logits)))
        ranking = [(i,) for _, i in sorted(zip((-best.values).tolist(), best.indices.tolist(), strict=True))]
        others = [label for label in ranking if all(label[0] != taken[0] for taken in given)]
    rest = iter(others)
    target = question.target or next(rest)
    foil = question.foil or next(rest, None)

    def probability(label: Label | None) -> float | None:
        if label is None or question.link is None:
            return None
        if question.link == "sigmoid":
            return logits[label[0]].sigmoid().item()
        return (log_probability(label) - _log_total(list(map(log_probability, question.candidates or ())))).exp().item()

    return Contrast(ranking[0], target, foil, (probability(target), probability(foil)))


def _log_total(log_probabilities: Sequence[float]) -> Tensor:
    return torch.tensor(log_probabilities or [0.0], dtype=torch.float64).logsumexp(0)
