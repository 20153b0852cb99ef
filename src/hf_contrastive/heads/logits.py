"""Reading logits and probabilities off a torch model's output."""

from collections.abc import Sequence
from typing import Generic, Literal, NamedTuple, TypeVar

import torch
from torch import Tensor
from transformers import PreTrainedConfig

from hf_contrastive.errors import UnsupportedModelError
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import Row
from hf_contrastive.lrp.graph import widened
from hf_contrastive.text.labels import Label

Link = Literal["softmax", "sigmoid"] | None  # from logits to probabilities
Index = tuple[int, ...]
FEW = 64  # logits
Q = TypeVar("Q", bound=PreparedInput)


class BatchItem(NamedTuple, Generic[Q]):
    """A question in a batch."""

    question: Q
    rows: Sequence[Row]
    first: int  # the number of its first row there


def best_logits(logits: Tensor, all_foils: bool) -> list[Label]:
    """Enough of the ranking to choose from, where every logit is a candidate. Ties go to the earlier."""
    if len(logits) <= FEW or all_foils:  # torch's overhead would be most of the time
        values = logits.tolist()
        return [(index,) for index in sorted(range(len(values)), key=values.__getitem__, reverse=True)]
    best = logits.topk(3)
    return [(index,) for _, index in sorted(zip((-best.values).tolist(), best.indices.tolist(), strict=True))]


def likeliest(logits: Tensor, count: int) -> list[tuple[int, float]]:
    """Their ids and probabilities."""
    best = logits.softmax(-1, dtype=torch.float64).topk(min(count, len(logits)))
    return list(zip(best.indices.tolist(), best.values.tolist(), strict=True))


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
    probabilities = logits.double().sigmoid() if link == "sigmoid" else logits.softmax(-1, dtype=torch.float64)
    return probabilities.numpy()[list(columns)].tolist()


def centered(sides: Tensor, asked: Sequence[BatchItem[Q]], logits: Tensor) -> Tensor:
    """[inputs, sides], less the mean of the [rows, vocabulary] `logits` for the inputs that ask for that."""
    if not any(question.center for question, _, _ in asked):
        return sides
    firsts = torch.tensor([first for _, _, first in asked], device=logits.device)
    is_centered = sides.new_tensor([[question.center] for question, _, _ in asked])
    return sides - is_centered * widened(logits[firsts]).mean(-1, keepdim=True)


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
