"""What is asked of a model about one input, and the means of settling and reading its sides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import torch
from torch import Tensor
from transformers import PreTrainedConfig

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.lrp.graph import widened
from hf_contrastive.runtime.rows import Row
from hf_contrastive.text.examples import Example
from hf_contrastive.text.labels import Label, Labels

Link = Literal["softmax", "sigmoid"] | None  # from logits to probabilities
Index = tuple[int, ...]
FEW = 64  # logits
IN_STRIDES = "_in_strides"  # a key that `entities` adds to an input: read all of a long text, a window at a time


@dataclass(frozen=True)
class Contrast:
    prediction: str | None
    sides: tuple[Label, ...]  # the target, then the foil if there is one, then any further foils
    names: tuple[str, ...]


@dataclass(frozen=True)
class Question:
    """Why the target rather than the foil? Either may be left to the model, until `contrast` is settled."""

    example: Example
    rows: tuple[Row, ...]
    labels: Labels
    all_foils: bool = False
    contrast: Contrast | None = None
    parts: tuple[tuple[int, int], ...] = ()  # spans of the target that are explained too, as sides after the foils
    head: Any = None  # the one that made it, which the pipeline notes
    # Keywords only, as subclasses have fields of their own that are passed by position.
    row_per_label: bool = field(default=False, kw_only=True)  # each label's side is read off a row of its own
    shared_tokens: int | None = field(default=None, kw_only=True)  # how many first tokens its rows list as one

    @property
    def sides(self) -> tuple[Label, ...]:
        assert self.contrast is not None
        return self.contrast.sides


Q = TypeVar("Q", bound=Question)


class Asked(NamedTuple, Generic[Q]):
    """A question in a batch."""

    question: Q
    rows: Sequence[Row]
    first: int  # the number of its first row there


def best_first(scores: Mapping[Label, float]) -> list[Label]:
    return sorted(scores, key=scores.__getitem__, reverse=True)


def best_logits(logits: Tensor, all_foils: bool) -> list[Label]:
    """Enough of the ranking to choose from, where every logit is a candidate. Ties go to the earlier."""
    if len(logits) <= FEW or all_foils:  # torch's overhead would be most of the time
        values = logits.tolist()
        return [(index,) for index in sorted(range(len(values)), key=values.__getitem__, reverse=True)]
    best = logits.topk(3)
    return [(index,) for _, index in sorted(zip((-best.values).tolist(), best.indices.tolist(), strict=True))]


def sides_among(question: Question, ranking: Sequence[Label]) -> tuple[Label, ...]:
    """What the user named, filled up with the best of the rest."""
    target, foil = question.labels.target, question.labels.foil
    rest = (label for label in ranking if label not in (target, foil))
    target = target or next(rest)
    foil = foil or next(rest, None)
    return (target,) if foil is None else (target, foil, *(rest if question.all_foils else ()))


def contrast_among(question: Question, ranking: Sequence[Label]) -> Contrast:
    """For labels that all have their name in the question."""
    names, sides = question.labels.names, sides_among(question, ranking)
    return Contrast(names[ranking[0]], sides, tuple(names[label] for label in sides))


def checked_logits(logits: Tensor, config: PreTrainedConfig) -> Tensor:
    """A classifier's logits, with the classes last. Its head may have been swapped, and the config left as it was."""
    if logits.shape[-1] != len(config.id2label or ()):
        raise UnsupportedModelError(
            f"The model gives {logits.shape[-1]} logits, and its config names {len(config.id2label or ())} labels. If "
            "you replaced its head, name each class: model.config.id2label = dict(enumerate(names))."
        )
    return logits


def link_of(config: PreTrainedConfig) -> Link:
    """As transformers' own classification pipeline decides it."""
    problem = getattr(config, "problem_type", None)
    if problem == "regression":
        return None
    return "sigmoid" if problem == "multi_label_classification" or config.num_labels == 1 else "softmax"


def linked(link: Link, logits: Tensor, columns: Sequence[int]) -> list[float | None]:
    """The probabilities of some of the logits."""
    if link is None:
        return [None] * len(columns)
    found = logits.double().sigmoid() if link == "sigmoid" else logits.softmax(-1, dtype=torch.float64)
    return found.numpy()[list(columns)].tolist()


def sum_at(output: Tensor, places: Sequence[Sequence[Sequence[Index]]], mean: bool = False) -> Tensor:
    """[questions, sides] from, per question and side, the indices into `output` whose values add up to it."""
    width = max(map(len, places))
    terms = [
        (question * width + side, len(indices) if mean else 1, *index)
        for question, sides in enumerate(places)
        for side, indices in enumerate(sides)
        for index in indices
    ]
    slots, divisors, *index = torch.tensor(terms, device=output.device).T
    picked = widened(output[tuple(index)]) / divisors
    return picked.new_zeros(len(places) * width).index_add(0, slots, picked).view(-1, width)
