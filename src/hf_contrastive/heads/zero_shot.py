"""Zero-shot classification. A side is the entailment logit of the text with a label's hypothesis."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from hf_contrastive.errors import InputError
from hf_contrastive.heads.base import Head
from hf_contrastive.heads.classifier import Classifier
from hf_contrastive.heads.logits import BatchItem, best_logits, checked_logits, linked, sum_at
from hf_contrastive.inputs.prepared import Contrast, PreparedInput, contrast_among
from hf_contrastive.inputs.rows import Row
from hf_contrastive.options import Options
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.text.cutting import fitted
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.labels import class_labels, class_names, entailment_id, numbered
from hf_contrastive.text.prompts import Prompt


class ZeroShot(Head[PreparedInput]):
    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return Classifier.accepts(model)

    def takes(self, given: Input, options: Options) -> bool:
        if not options.labels:
            return False
        names = class_names(self.model.config)
        return entailment_id(names) is not None and sorted(options.labels) != sorted(names)

    def prompts(self, example: Example, options: Options) -> list[Prompt]:
        if len(example.texts) > 1:
            raise InputError("In zero-shot classification the hypothesis is the second text. Leave text_pair out.")
        premise = example.prompt(options.template)
        hypotheses = [options.hypothesis_template.replace("{}", label) for label in options.labels or ()]
        return [Prompt((*premise.strings, hypothesis), premise.places, premise.is_chat) for hypothesis in hypotheses]

    def question(self, example: Example, given: Input, options: Options) -> PreparedInput:
        labels = class_labels(options.labels or (), example.target, example.foil)
        prompts, limit = self.prompts(example, options), self.limit(options)
        sizes = [len(self.tokenizer.encode(prompt.strings[-1], add_special_tokens=False)) for prompt in prompts]
        rows, longest = [], max(sizes)
        for prompt, size in zip(prompts, sizes, strict=True):  # each reads as much of the text
            rows.append(self.row(fitted(self.encode(example, prompt), limit.less(longest - size))))
        if len(set(rows)) < len(rows):
            raise InputError(f"The tokenizer reads two of {options.labels} as the same tokens. Use other labels.")
        return PreparedInput(example, tuple(rows), labels, options.all_foils, row_per_label=True)

    def trials(self, question: PreparedInput) -> Sequence[Row]:
        return question.rows

    def choose(self, question: PreparedInput, outputs: Sequence[Tensor]) -> Contrast:
        return contrast_among(question, best_logits(torch.stack(list(outputs)), question.all_foils))

    def rows(self, question: PreparedInput) -> Sequence[Row]:
        return [question.rows[index] for (index,) in question.sides]

    def output(self, batch: Batch) -> Tensor:
        return checked_logits(batch.logits(), self.model.config)[:, entailment_id(class_names(self.model.config))]

    def sides(self, asked: Sequence[BatchItem[PreparedInput]], output: Tensor) -> Tensor:
        return sum_at(output, [[[(first + side,)] for side in range(len(rows))] for _, rows, first in asked])

    def probabilities(
        self, question: PreparedInput, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Tensor]
    ) -> Sequence[float | None]:
        return linked("softmax", torch.stack(list(trials)), [index for (index,) in question.sides])

    def aliases(self, names: Sequence[str]) -> dict[str, str]:
        return numbered(names)
