"""Causal and sequence-to-sequence models. A side is the logit of the first token in which target and foil differ."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from hf_contrastive.errors import InputError
from hf_contrastive.heads.cautions import offset_cautions, spacing_cautions, unlikely_cautions
from hf_contrastive.heads.language_model import LanguageModel
from hf_contrastive.heads.logits import BatchItem, best_logits, centered, likeliest, sum_at
from hf_contrastive.heads.next_tokens import NextToken, NextTokenPreparer, compared_tokens
from hf_contrastive.heads.steps import extended, step_foils
from hf_contrastive.heads.tokenizing import Foils
from hf_contrastive.inputs.prepared import Contrast, best_first
from hf_contrastive.inputs.rows import Row
from hf_contrastive.options import Options
from hf_contrastive.result_types import Caution
from hf_contrastive.text.examples import Input
from hf_contrastive.text.labels import Label, Labels


class _Ranked(NamedTuple):
    first: Tensor | None  # the first position's logits, which one trial is enough for
    later: dict[Label, float]  # the log-probability of each label's other tokens


class Generative(NextTokenPreparer, LanguageModel[NextToken]):
    def trials(self, question: NextToken) -> Sequence[Row]:
        return [replace(self.after(question.rows[0], start), steps=len(start) + 1) for start, _ in question.long_labels]

    def summary(self, question: NextToken, index: int, output: Tensor) -> _Ranked:
        start, labels = question.long_labels[index]
        logits = output[-len(start) - 1 :].float()
        table = logits[1:].log_softmax(-1)
        later = {label: table[range(len(table)), list(label[1:])].sum().item() for label in labels}
        return _Ranked(None if index else logits[0].clone(), later)

    def choose(self, question: NextToken, outputs: Sequence[Tensor] | Sequence[_Ranked]) -> Contrast:
        first, later = _gathered(outputs)
        if candidates := question.labels.candidates:
            return self.contrast(question, best_first(_log_probabilities(candidates, first, later)))
        return self.contrast(question, best_logits(first, False))

    def sides(self, asked: Sequence[BatchItem[NextToken]], output: Tensor) -> Tensor:
        places = [[[(first, 0, token)] for token in compared_tokens(question)] for question, _, first in asked]
        return centered(sum_at(output, places), asked, output[:, 0])

    def probabilities(
        self, question: NextToken, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[_Ranked]
    ) -> Sequence[float | None]:
        """Among the candidates if there are any, and else of the whole label."""
        candidates = question.labels.candidates
        by_label = _log_probabilities(candidates or question.sides, *_gathered(trials or outputs))
        total = torch.tensor(list(by_label.values()) if candidates else [0.0], dtype=torch.float64).logsumexp(0)
        return [(by_label[label] - total).exp().item() for label in question.sides]

    def cautions(self, question: NextToken, outputs: Sequence[Tensor], trials: Sequence[_Ranked]) -> list[Caution]:
        first, _ = _gathered(trials or outputs)
        names = {question.sides[0]: question.continuation} if question.continuation else question.labels.names
        mistyped = spacing_cautions(question, names, first, self.vocabulary) or unlikely_cautions(question, first)
        return mistyped + offset_cautions(question, outputs[0][-1], compared_tokens(question))

    def likeliest_tokens(self, output: Tensor, count: int) -> list[tuple[int, str, float]]:
        return [(token, self.vocabulary.name(token), share) for token, share in likeliest(output[-1], count)]

    def continuation(
        self, given: Input, options: Options, text: str | None, foil: Foils, max_new_tokens: int
    ) -> tuple[str, list[NextToken]]:
        """To a causal model the earlier tokens are input like the prompt, so they are scored, as its `text_pair`."""
        example = self.example({**given, "target": text, "foil": None}, options)  # the text decides how a chat ends
        if example.documents:
            raise InputError('To explain an answer from documents, call the pipeline: it takes answer="whole".')
        if len(example.texts) > 1:
            raise InputError("A continuation follows one text. Join text and text_pair into one prompt.")
        tokens = () if text is None else self.vocabulary.encode(text)
        prompt = self.prompt_row(example, options, reserved=len(tokens) or max_new_tokens)
        if not tokens:
            tokens = self.generate(prompt, max_new_tokens)
            if example.messages or not self.continues:  # a bare text has no end to reach
                self.warn_if_unfinished(tokens)
        questions = []
        for step, rival in enumerate(step_foils(foil, tokens, self.vocabulary)):
            known, row = example, self.after(prompt, tokens[:step])
            if self.continues and step:
                known, row = extended(example, prompt, tokens[:step], self.vocabulary, options)
            labels, typed = Labels((tokens[step],), rival, None, {}), None if step else text
            questions.append(NextToken(known, (row,), labels, continuation=typed, center=options.center))
        return self.vocabulary.decode(tokens), questions


def _gathered(outputs: Sequence[Tensor] | Sequence[_Ranked]) -> tuple[Tensor, dict[Label, float]]:
    """The first position's logits, from the row's output or the trials of long labels, and what those add."""
    if isinstance(outputs[0], Tensor):
        return outputs[0][-1], {}
    trials = [trial for trial in outputs if isinstance(trial, _Ranked)]
    assert trials[0].first is not None
    return trials[0].first, {label: value for trial in trials for label, value in trial.later.items()}


def _log_probabilities(labels: Sequence[Label], first: Tensor, later: dict[Label, float]) -> dict[Label, float]:
    starts = first.double().log_softmax(-1)[[label[0] for label in labels]].tolist()
    return {label: start + later.get(label, 0.0) for label, start in zip(labels, starts, strict=True)}
