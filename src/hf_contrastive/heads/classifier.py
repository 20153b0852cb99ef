"""Sequence classifiers. A side is a class's logit."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from transformers import PreTrainedModel

from hf_contrastive.errors import InputError
from hf_contrastive.heads.base import Head, is_named
from hf_contrastive.heads.logits import BatchItem, Link, best_logits, checked_logits, link_of, linked, sum_at
from hf_contrastive.inputs.prepared import Contrast, PreparedInput, contrast_among, decided
from hf_contrastive.inputs.rows import Row
from hf_contrastive.options import DefaultViews, Options
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.text.cutting import fitted
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.labels import class_labels, class_names, decision_labels, entailment_id, numbered
from hf_contrastive.text.prompts import Prompt


class ClassLogits(Head[PreparedInput]):
    """How a text or a pair becomes one logit for each class, whether it is classified or ranked by them."""

    def class_names(self) -> list[str]:
        return class_names(self.model.config)

    def class_logits(self, batch: Batch) -> Tensor:
        """[rows, classes]."""
        return checked_logits(batch.logits(), self.model.config)

    def link(self) -> Link:
        return link_of(self.model.config)

    def pair_prompt(self, example: Example, segments: Sequence[int], options: Options) -> Prompt:
        return example.prompt(options.template, segments)

    def pair_row(self, example: Example, prompt: Prompt, options: Options) -> Row:
        return self.row(fitted(self.encode(example, prompt), self.limit(options)))


class Classifier(ClassLogits):
    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return is_named(model, "ForSequenceClassification")

    def resolve_options(self, options: Options) -> Options:
        names = self.label_names(options)
        if options.labels and sorted(options.labels) != sorted(names):
            raise InputError(
                "`labels` is for generative models, and for those with an entailment class. This classifier has its "
                f"own, {names}: leave it out."
            )
        if len(names) == 1 and options.views is None:
            return replace(options, views=DefaultViews(["target"]))
        return super().resolve_options(options)

    def question(self, example: Example, given: Input, options: Options) -> PreparedInput:
        names = self.label_names(options)
        if len(names) == 1 and options.views != ("target",):
            raise InputError('This model has one logit, so it has only views=["target"], unless you pass `choices`.')
        decision = decision_labels(names, example.target, example.foil) if self.is_multi_label() else None
        labels = decision or class_labels(names, example.target, example.foil)
        row = self.pair_row(example, self.pair_prompt(example, range(len(example.texts)), options), options)
        return PreparedInput(example, (row,), labels, options.all_foils)

    def prompts(self, example: Example, options: Options) -> list[Prompt]:
        return [self.pair_prompt(example, range(len(example.texts)), options)]

    def output(self, batch: Batch) -> Tensor:
        return self.class_logits(batch)

    def choose(self, question: PreparedInput, outputs: Sequence[Tensor]) -> Contrast:
        if question.labels.is_decision:
            logits = _with_negations(outputs[0])
            return contrast_among(question, decided({side: logits[side].item() for side in question.labels.names}))
        return contrast_among(question, best_logits(outputs[0], question.all_foils))

    def sides(self, asked: Sequence[BatchItem[PreparedInput]], output: Tensor) -> Tensor:
        if any(question.labels.is_decision for question, _, _ in asked):
            output = _with_negations(output)
        return sum_at(output, [[[(first, *label)] for label in question.sides] for question, _, first in asked])

    def probabilities(
        self, question: PreparedInput, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Tensor]
    ) -> Sequence[float | None]:
        output = _with_negations(outputs[0]) if question.labels.is_decision else outputs[0]
        return linked(self.link(), output, [column for (column,) in question.sides])

    def is_multi_label(self) -> bool:
        return self.link() == "sigmoid" and len(self.class_names()) > 1

    def unread_key_warning(self, key: str) -> str | None:
        if key != "choices" or len(self.class_names()) != 2:
            return None
        return (
            "The input's 'choices' is not read, and the text is classified. To rank the choices by this model's "
            "second class, pass them to the call as choices=..., with no text_pair and no class as target or foil."
        )

    def label_names(self, options: Options) -> list[str]:
        return self.class_names()

    def candidates(self, labels: Sequence[str], as_typed: bool, options: Options) -> list[str] | None:
        is_zero_shot = entailment_id(self.label_names(options)) is not None and entailment_id(labels) is None
        return list(labels) if is_zero_shot else None

    def aliases(self, names: Sequence[str]) -> dict[str, str]:
        return numbered(names)


def _with_negations(logits: Tensor) -> Tensor:
    """Under a sigmoid, the log-odds of "not X" are those of "X" with the other sign."""
    return torch.cat([logits, -logits], dim=-1)
