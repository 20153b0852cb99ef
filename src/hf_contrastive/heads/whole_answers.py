"""Whole answers of generative models. A side sums or averages its tokens' logits, less the vocabulary's mean."""

from collections.abc import Sequence
from math import exp, log

import torch
from torch import Tensor

from hf_contrastive.heads.answers import Answering, AnswerPreparer, answer_steps
from hf_contrastive.heads.cautions import RESPACED, spacing_caution, typed_sides
from hf_contrastive.heads.language_model import LanguageModel
from hf_contrastive.heads.logits import BatchItem, linked, sum_at
from hf_contrastive.inputs.prepared import Contrast
from hf_contrastive.lrp.graph import widened
from hf_contrastive.result_types import Caution
from hf_contrastive.runtime.batch import Batch

CENTRED, LOG_PROBABILITY, RESPACING = range(3)  # the columns of the output


class WholeAnswers(AnswerPreparer, LanguageModel[Answering]):
    def summary(self, question: Answering, index: int, output: Tensor) -> Tensor:
        return output[-len((question.labels.candidates or ())[index]) :, LOG_PROBABILITY].sum()

    def choose(self, question: Answering, outputs: Sequence[Tensor]) -> Contrast:
        if not question.labels.candidates:
            pairs = zip(self.rows(question), outputs, strict=True)
            outputs = [output[-row.steps :, LOG_PROBABILITY].sum() for row, output in pairs]
        return self.contrast(question, list(map(float, outputs)))

    def output(self, batch: Batch) -> Tensor:
        """[rows, steps, 3], where the last step is each answer's last token."""
        if self.continues:
            # No token sees the padding after it, and a mask would take memory by the square of the length.
            batch.inputs["attention_mask"] = torch.ones_like(batch.inputs["attention_mask"])
        logits = widened(super().output(batch))
        steps = logits.shape[1]
        tokens = torch.tensor([((0,) * steps + row.answer)[-steps:] for row in batch.rows], device=logits.device)
        chosen = logits.gather(2, tokens[..., None])[..., 0]
        log_probability = chosen.detach() - logits.detach().logsumexp(2)
        others = torch.tensor([[[row.respaced or 0]] * steps for row in batch.rows], device=logits.device)
        respacing = logits.detach().gather(2, others)[..., 0] - chosen.detach()
        return torch.stack([chosen - logits.mean(2), log_probability, respacing], -1)

    def sides(self, asked: Sequence[BatchItem[Answering]], output: Tensor) -> Tensor:
        return _gathered(asked, output[..., CENTRED])

    def values(self, asked: Sequence[BatchItem[Answering]], output: Tensor) -> Tensor:
        return _gathered(asked, output[..., LOG_PROBABILITY])

    def token_values(self, question: Answering, outputs: Sequence[Tensor]) -> Sequence[float]:
        return outputs[0][-self.rows(question)[0].steps :, LOG_PROBABILITY].tolist()

    def probabilities(
        self, question: Answering, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Tensor]
    ) -> Sequence[float | None]:
        if candidates := question.labels.candidates:
            return linked("softmax", torch.stack(list(trials)), [candidates.index(side) for side in question.sides])
        pairs = zip(self.rows(question), outputs, strict=True)
        return [exp(output[-row.steps :, LOG_PROBABILITY].sum()) for row, output in pairs]

    def cautions(self, question: Answering, outputs: Sequence[Tensor], trials: Sequence[Tensor]) -> list[Caution]:
        rows = zip(question.sides, self.rows(question), outputs, strict=True)
        gains = {label: output[-row.steps, RESPACING] for label, row, output in rows if row.respaced is not None}
        typed = typed_sides(question, question.labels.names)
        return [spacing_caution(question, side, text) for side, x, text in typed if gains.get(x, 0) > log(RESPACED)]


def _gathered(asked: Sequence[BatchItem[Answering]], per_step: Tensor) -> Tensor:
    places = [answer_steps(*each) for each in asked]
    is_mean = torch.tensor([[question.is_mean] for question, _, _ in asked], device=per_step.device)
    return torch.where(is_mean, sum_at(per_step, places, mean=True), sum_at(per_step, places))
