"""Causal and sequence-to-sequence models. A side is the logit of the first token in which target and foil differ."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from hf_contrastive.errors import InputError
from hf_contrastive.heads.cautions import offset_cautions, spacing_cautions, unlikely_cautions
from hf_contrastive.heads.language_model import LanguageModel
from hf_contrastive.heads.logits import BatchItem, best_logits, centered, sum_at
from hf_contrastive.heads.steps import extended, step_foils
from hf_contrastive.heads.tokenizing import Foils
from hf_contrastive.inputs.prepared import Contrast, PreparedInput, best_first, sides_among
from hf_contrastive.inputs.rows import Row
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Options
from hf_contrastive.result_types import Caution
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.labels import Label, Labels


@dataclass(frozen=True)
class NextToken(PreparedInput):
    # One position's logits cannot rank labels of several tokens. Here they are, by all but their last token.
    long_labels: Sequence[tuple[Label, Sequence[Label]]] = ()
    continuation: str | None = None  # as the user typed it, if the target is its first token


class _Ranked(NamedTuple):
    first: Tensor | None  # the first position's logits, which one trial is enough for
    later: dict[Label, float]  # the log-probability of each label's other tokens


class Generative(LanguageModel[NextToken]):
    def question(self, example: Example, given: Input, options: Options) -> NextToken:
        labels = self.vocabulary.labels(options.labels, example.target, example.foil)
        if any(isinstance(side, str) and len(side.split()) > 1 for side in (example.target, example.foil)):
            warnings.warn(
                'Of an answer of several words, only one token is explained. Pass answer="whole" (--answer whole) to '
                "explain all of it.",
                stacklevel=2,
            )
        row = self.prompt_row(example, options, reserved=max(map(len, labels.names), default=1) - 1)
        starts: dict[Label, list[Label]] = {}
        for label in labels.candidates or (labels.target, labels.foil):
            if label and len(label) > 1:
                starts.setdefault(label[:-1], []).append(label)
        return NextToken(example, (row,), labels, long_labels=list(starts.items()), center=options.center)

    def trials(self, question: NextToken) -> Sequence[Row]:
        return [replace(self.after(question.rows[0], start), steps=len(start) + 1) for start, _ in question.long_labels]

    def summary(self, question: NextToken, index: int, output: Tensor) -> _Ranked:
        start, labels = question.long_labels[index]
        logits = output[-len(start) - 1 :].float()
        table = logits[1:].log_softmax(-1)
        later = {label: table[range(len(table)), list(label[1:])].sum().item() for label in labels}
        return _Ranked(None if index else logits[0].clone(), later)

    def choose(self, question: NextToken, outputs: Sequence[Tensor] | Sequence[_Ranked]) -> Contrast:
        labels, (first, later) = question.labels, _gathered(outputs)
        if labels.candidates:
            ranking = others = best_first(_log_probabilities(labels.candidates, first, later))
        else:
            ranking, taken = best_logits(first, False), [label[:1] for label in (labels.target, labels.foil) if label]
            others = [label for label in ranking if label not in taken]
        sides = sides_among(question, others)
        prediction, *names = (labels.names.get(x) or self.vocabulary.name(x[0]) for x in (ranking[0], *sides))
        return Contrast(prediction, sides, tuple(names))

    def rows(self, question: NextToken) -> Sequence[Row]:
        return [self.after(question.rows[0], _shared(question.sides))] if question.long_labels else question.rows

    def sides(self, asked: Sequence[BatchItem[NextToken]], output: Tensor) -> Tensor:
        places = [[[(first, 0, token)] for token in _compared(question)] for question, _, first in asked]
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
        return mistyped + offset_cautions(question, outputs[0][-1], _compared(question))

    def details(self, question: NextToken) -> dict[str, JsonValue]:
        return {"answer": "first_token", "center": question.center or None}

    def side_details(self, question: NextToken) -> dict[str, Sequence[JsonValue]]:
        return {"compared_tokens": [self.vocabulary.name(token) for token in _compared(question)]}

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


def _shared(sides: Sequence[Label]) -> Label:
    """What target and foil begin with, before they first differ."""
    pairs = zip(*sides[:2], strict=False)
    return sides[0][: next((index for index, tokens in enumerate(pairs) if len(set(tokens)) > 1), 0)]


def _compared(question: PreparedInput) -> list[int]:
    return [label[len(_shared(question.sides))] for label in question.sides]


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
