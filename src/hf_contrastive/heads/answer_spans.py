"""Extractive question answering. A side is an answer's start logit plus its end logit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.heads.base import Head, is_named
from hf_contrastive.heads.logits import BatchItem, sum_at
from hf_contrastive.inputs.prepared import Contrast, PreparedInput
from hf_contrastive.inputs.rows import Row
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import Given, Options
from hf_contrastive.runtime.batch import Batch
from hf_contrastive.text.cutting import windows
from hf_contrastive.text.examples import Example, Input, checked_text, example_of, has, value_of
from hf_contrastive.text.labels import Label, Labels
from hf_contrastive.text.places import places_of
from hf_contrastive.text.spans import Span, Spans
from hf_contrastive.text.words import folded, split_at_apostrophes, split_words

CONTEXT = 1  # its segment
LONGEST_ANSWER = 30  # in tokens, of those that the model chooses itself
NO_ANSWER = "no answer"  # as models that were trained on SQuAD 2 give it: start and end at the classification token
_NOWHERE = Span(CONTEXT, 0, 0)


@dataclass(frozen=True)
class SpanInput(PreparedInput):
    """Its rows are windows on the context. A label is a window, and in it the answer's first and last token."""

    named: tuple[Sequence[Label], ...] = ()  # for the target and the foil, each place of what the user named
    no_answers: tuple[Label, ...] = ()  # the label for "no answer" in each window, if the tokenizer adds a token for it


class AnswerSpans(Head[SpanInput]):
    reads = "a question and its `context`"
    keys = ("question", "context")
    can_be_edited = False

    @classmethod
    def accepts(cls, model: PreTrainedModel) -> bool:
        return is_named(model, "ForQuestionAnswering", "ForQuestionAnsweringSimple")

    def resolve_options(self, options: Options) -> Options:
        self.refuse(options, "labels", "all_foils", "tools", "chat_template_kwargs")
        return super().resolve_options(options)

    def example(self, given: Input, options: Options) -> Example:
        question = given["question"] if has(given, "question") else given.get("text")
        is_paired = has(given, "text_pair") and not has(given, "context")
        context = given["text_pair"] if is_paired else value_of("context", given, options)
        if question is None or context is None:
            missing = "question" if question is None else "context"
            raise InputError(
                f'This model answers questions, and the input has no {missing}. Pass {{"question": ..., "context": '
                "...}, or on the command line the question with --context."
            )
        return example_of((checked_text("question", question), checked_text("context", context)), given, options)

    def question(self, example: Example, given: Input, options: Options) -> SpanInput:
        encoding = self.encode(example, example.prompt(options.template))
        rows = tuple(map(self.row, windows(encoding, self.limit(options))))
        places = ((window, self._no_answer_position(row)) for window, row in enumerate(rows))
        no_answers = tuple((window, position, position) for window, position in places if position is not None)
        targets, foils = (_located(side, example, rows, no_answers) for side in ("target", "foil"))
        if targets and targets == foils:
            raise InputError(
                f"The target and the foil are both {example.foil!r}. Pass two different answers, or leave one out."
            )
        return SpanInput(example, rows, Labels(None, None, None, {}), named=(targets, foils), no_answers=no_answers)

    def _no_answer_position(self, row: Row) -> int | None:
        """That of the classification token, which XLNet has last. Failing one, that of any token before the texts."""
        added = [position for position, span in enumerate(_token_spans(row)) if span is None]
        marked = [position for position in added if row.ids[position] == self.tokenizer.cls_token_id]
        return marked[0] if marked else 0 if 0 in added else None

    def trials(self, question: SpanInput) -> Sequence[Row]:
        return question.rows if len(question.rows) > 1 and not question.contrast else ()

    def choose(self, question: SpanInput, outputs: Sequence[Tensor]) -> Contrast:
        def logit(label: Label) -> float:
            return float(outputs[label[0]][label[1], 0]) + float(outputs[label[0]][label[2], 1])

        def best(labels: Sequence[Label]) -> Label | None:
            """A context has no answer only if no window has, so the window that is least sure of that counts."""
            return (min if tuple(labels) == question.no_answers else max)(labels, key=logit, default=None)

        def rival(other: Label | None) -> Label | None:
            labels = chain(winners, (tuple(label.tolist()) for label in ranking))
            return next((label for label in labels if not other or _differ(question, label, other)), None)

        ranking = _ranking(question, outputs)
        no_answer = best(question.no_answers)
        # It competes only where it wins, as a model that never learned it still gives it a logit.
        winners = [no_answer] if no_answer and len(ranking) and logit(no_answer) > logit(tuple(ranking[0])) else []
        target, foil = map(best, question.named)
        target = target or rival(foil)
        if target is None:
            raise InputError("The context holds no answer to explain. Pass a longer one, or name the target.")
        foil = foil or rival(target)
        sides = (target, foil) if foil else (target,)
        prediction, *names = (_wording(question, label) for label in (rival(None) or target, *sides))
        return Contrast(prediction, sides, tuple(names))

    def pinned(self, question: SpanInput, contrast: Contrast) -> SpanInput:
        """Only the windows that hold an answer are kept."""
        kept = sorted({window for window, _, _ in contrast.sides})
        sides = tuple((kept.index(window), first, last) for window, first, last in contrast.sides)
        rows = []
        for index, window in enumerate(kept):
            anchors = tuple(position for label in sides if label[0] == index for position in label[1:])
            rows.append(replace(question.rows[window], anchors=anchors))
        return replace(question, rows=tuple(rows), contrast=replace(contrast, sides=sides), named=(), no_answers=())

    def output(self, batch: Batch) -> Tensor:
        """[rows, positions, start and end]."""
        output = batch.call()
        if output.get("start_logits") is None:
            raise UnsupportedModelError(
                f"{type(self.model).__name__} gives no start logits. Load it with AutoModelForQuestionAnswering."
            )
        return torch.stack([output["start_logits"], output["end_logits"]], -1)

    def sides(self, asked: Sequence[BatchItem[SpanInput]], output: Tensor) -> Tensor:
        def ends(rows: Sequence[Row], first: int, label: Label) -> list[tuple[int, int, int]]:
            return [(first + label[0], rows[label[0]].position(anchor), end) for end, anchor in enumerate(label[1:])]

        return sum_at(output, [[ends(rows, first, x) for x in question.sides] for question, rows, first in asked])

    def probabilities(
        self, question: SpanInput, logits: Sequence[float], outputs: Sequence[Tensor], trials: Sequence[Tensor]
    ) -> Sequence[float | None]:
        """That of the start times that of the end, among the window's context tokens and the one for no answer."""
        probabilities = []
        for (window, _, _), logit in zip(question.sides, logits, strict=True):
            row = question.rows[window]
            spans = _token_spans(row)
            no_answer = self._no_answer_position(row) or 0
            among = [i for i, span in enumerate(spans) if i == no_answer or (span and span.segment == CONTEXT)]
            probabilities.append((logit - outputs[window][among].double().logsumexp(0).sum()).exp().item())
        return probabilities

    def side_details(self, question: SpanInput) -> dict[str, Sequence[JsonValue]]:
        return {"spans": [list(_span(question, label)) for label in question.sides]}

    def asked_again(self, explanation: Input) -> Iterator[Input]:
        spans = {side: span and span[1:] for side, span in (explanation.get("spans") or {}).items()}
        yield {"question": explanation["text"], "context": explanation["text_pair"], **spans}

    def sample(self, options: Options, is_pair: bool) -> tuple[Input, Options]:
        return {"question": "a", "context": "b"}, replace(options, target=None, foil=None)


def _token_spans(row: Row) -> list[Span | None]:
    return [row.encoding.spans[origin] for origin in row.origins or range(len(row.ids))]


def _means_no_answer(answer: Given, context: str) -> bool:
    """Where the context holds the very words "no answer", they mean those."""
    if isinstance(answer, str):
        return "".join(answer.split()) == "[0,0]" or (folded(answer) == NO_ANSWER and answer.strip() not in context)
    return answer == (0, 0)


def _located(side: str, example: Example, rows: Sequence[Row], no_answers: Sequence[Label]) -> list[Label]:
    """Each place of the target or the foil that the user named."""
    answer, context = getattr(example, side), example.texts[CONTEXT]
    if answer is None:
        return []
    if _means_no_answer(answer, context):
        if not no_answers:
            raise InputError(
                f'This tokenizer adds no token at which the model could say "no answer". Pass another {side}.'
            )
        return list(no_answers)
    places = places_of(answer, context, f"The {side}", "context")
    labels: list[Label] = []
    for window, row in enumerate(rows):
        held = [span for span in row.encoding.spans if span and span.segment == CONTEXT]
        low = held[0].start if held and window else 0
        high = held[-1].end if held and window < len(rows) - 1 else len(context)
        for start, end in places:
            if low <= start and end <= high and (tokens := row.encoding.tokens_of(Span(CONTEXT, start, end))):
                labels.append((window, tokens[0], tokens[-1]))
    if not labels:
        raise InputError(f"The {side} {answer!r:.80} lies whole in no window of the model. Pass a shorter answer.")
    return labels


def _span(question: PreparedInput, label: Label) -> Span:
    """The answer's characters, without a space that its first token holds."""
    window, first, last = label
    spans = question.rows[window].encoding.spans
    start, end = (spans[first] or _NOWHERE).start, (spans[last] or _NOWHERE).end
    return Span(CONTEXT, end - len(question.example.texts[CONTEXT][start:end].lstrip()), end)


def _wording(question: PreparedInput, label: Label) -> str:
    return question.example.slice(_span(question, label)) or NO_ANSWER


def _differ(question: PreparedInput, one: Label, other: Label) -> bool:
    """A part of an answer, or the same words elsewhere, would be no rival to it."""
    a, b = _span(question, one), _span(question, other)
    return (a.end <= b.start or b.end <= a.start) and folded(question.example.slice(a)) != folded(
        question.example.slice(b)
    )


def _ranking(question: PreparedInput, outputs: Sequence[Tensor]) -> np.ndarray:
    """The label of every run of words that is short enough, the best first. It may begin or end at an apostrophe."""
    context = question.example.texts[CONTEXT]
    words = Spans.of(split_at_apostrophes(context, split_words(["", context])))
    labels, logits = [], []
    for window, (row, output) in enumerate(zip(question.rows, outputs, strict=True)):
        held = [span for span in row.encoding.spans if span and span.segment == CONTEXT] or [_NOWHERE]
        inside = map(words.__getitem__, words.starting_in(Span(CONTEXT, held[0].start, held[-1].end)))
        tokens = [span for word in inside if word.end <= held[-1].end and (span := row.encoding.tokens_of(word))]
        firsts, lasts = (torch.tensor([span[end] for span in tokens], dtype=torch.long) for end in (0, -1))
        lengths = lasts - firsts[:, None]
        starts, ends = ((lengths >= 0) & (lengths < LONGEST_ANSWER)).nonzero().T
        labels.append(torch.stack([torch.full_like(starts, window), firsts[starts], lasts[ends]], 1))
        logits.append(output[firsts[starts], 0].double() + output[lasts[ends], 1].double())
    return torch.cat(labels)[torch.cat(logits).argsort(descending=True, stable=True)].numpy()
