"""Preparing a whole answer of a generative model, whatever runs it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, starmap

from hf_contrastive.errors import InputError
from hf_contrastive.heads.cautions import respaced
from hf_contrastive.heads.logits import Index
from hf_contrastive.heads.prompting import PromptPreparer
from hf_contrastive.heads.steps import character_spans
from hf_contrastive.inputs.prepared import Contrast, PreparedInput, best_first, sides_among
from hf_contrastive.inputs.rows import Row
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import WHOLE_ANSWERS, Options, checked_label
from hf_contrastive.text.examples import Example, Input, value_of
from hf_contrastive.text.labels import Label, Labels, named
from hf_contrastive.text.places import one_place
from hf_contrastive.text.units import split_units

LONGEST_ANSWER = 128  # tokens of the model's own
UNEVEN = 1.5  # times the tokens of the other answer


@dataclass(frozen=True)
class Answering(PreparedInput):
    is_mean: bool = False
    is_own: bool = False  # the target is the model's greedy answer
    is_cut: bool | None = None  # that answer had not ended at `max_new_tokens`
    focus: tuple[int, int] | None = None  # in the target's characters
    stretches: tuple[range, ...] = ()  # the target's tokens that are explained, and then those of each part
    respaced: Mapping[Label, int | None] = field(default_factory=dict)  # each answer's first token, spaced otherwise


class AnswerPreparer(PromptPreparer[Answering]):
    keys = (*PromptPreparer.keys, "focus")
    options = (*PromptPreparer.options, "max_new_tokens")
    picks_foil = False

    def takes(self, given: Input, options: Options) -> bool:
        has_documents = value_of("documents", given, options) is not None
        return options.answer in WHOLE_ANSWERS or (options.answer is None and has_documents)

    def question(self, example: Example, given: Input, options: Options) -> Answering:
        labels = self._labels(example, options)
        if not (labels.foil or labels.candidates or "target" in (options.views or ())):
            raise InputError('A whole answer has no foil unless you name one. Pass a foil, or views=["target"].')
        is_own, reserved = not (labels.target or labels.candidates), max(map(len, labels.names), default=0)
        count = options.max_new_tokens or min(LONGEST_ANSWER, (self.limit(options).tokens or 4 * LONGEST_ANSWER) // 4)
        prompt = self.prompt_row(example, options, max(reserved, count if is_own else 0) - 1)
        labels, is_cut = self._with_own_answer(labels, example, prompt, count) if is_own else (labels, None)
        question = Answering(example, (prompt,), labels, is_mean=options.answer == "mean", is_own=is_own, is_cut=is_cut)
        others = {label: self.vocabulary.first_token(respaced(name)) for label, name in labels.names.items()}
        question = replace(question, respaced=others)
        focus = checked_label("focus", value_of("focus", given, options))
        if focus is not None:
            if not labels.target:
                raise InputError("`focus` is a part of the target. With `labels`, name the target too.")
            span = one_place(focus, labels.names[labels.target], "`focus`", "target", in_words=True)
            return replace(question, focus=span, stretches=self._stretches(labels, [span]))
        if is_own and labels.target and "target" in (options.views or ()):
            units = split_units([labels.names[labels.target]], "sentence", options.language)
            sentences = [(start, end) for _, start, end in units]
            if len(sentences) > 1:
                stretches = (range(len(labels.target)), *self._stretches(labels, sentences, keep_spaces=True))
                return replace(question, parts=tuple(sentences), stretches=stretches)
        return question

    def trials(self, question: Answering) -> Sequence[Row]:
        return [self._row(question, label, range(len(label))) for label in question.labels.candidates or ()]

    def contrast(self, question: Answering, totals: Sequence[float]) -> Contrast:
        """From the log-probability of each trial, or without any, of each row.

        The prediction is the model's own answer, or else the likeliest of those that were named.
        """
        labels = question.labels
        ranking = best_first(dict(zip(labels.candidates or _named_sides(question), totals, strict=True)))
        sides = sides_among(question, ranking) if labels.candidates else _named_sides(question)
        are_ranked = labels.candidates or (len(sides) > 1 and not question.focus)
        best = labels.target if question.is_own else ranking[0] if are_ranked else None
        return Contrast(labels.names[best] if best else None, sides, tuple(labels.names[side] for side in sides))

    def target_tokens(self, question: Answering, spans: Sequence[tuple[int, int]]) -> list[range]:
        stretches = self._stretches(question.labels, spans)
        return list(starmap(range, pairwise([stretches[0].start, *(stretch.stop for stretch in stretches)])))

    def with_parts(self, question: Answering, spans: Sequence[tuple[int, int]]) -> Answering:
        parts = self.target_tokens(question, spans)
        if len(parts) == 1:
            return replace(question, parts=(), stretches=tuple(parts))
        return replace(question, parts=tuple(spans), stretches=(range(parts[0].start, parts[-1].stop), *parts))

    def pinned(self, question: Answering, contrast: Contrast) -> Answering:
        question = super().pinned(question, contrast)
        lengths = [row.steps for row in self.rows(question)]
        if not question.is_mean and max(lengths) >= UNEVEN * min(lengths):
            warnings.warn(
                "One answer has far more tokens than the other, and each token adds to its side, so all text will "
                'seem to favour the longer one. Pass answer="mean" (--answer mean) to compare them per token.',
                stacklevel=2,
            )
        return question

    def rows(self, question: Answering) -> Sequence[Row]:
        target, *foils = question.sides if question.contrast else _named_sides(question)
        first = self._row(question, target, question.stretches[0] if question.stretches else range(len(target)))
        return [first, *(self._row(question, foil, range(len(foil))) for foil in foils)]

    def measured(self, question: Answering, values: Sequence[float]) -> dict[str, Sequence[JsonValue]]:
        counts = [len(steps) if question.is_mean else 1 for steps in answer_steps(question, self.rows(question), 0)]
        return {"log_probabilities": [value * count for value, count in zip(values, counts, strict=True)]}

    def details(self, question: Answering) -> dict[str, JsonValue]:
        answer, focus = "mean" if question.is_mean else "whole", question.focus and list(question.focus)
        return {"answer": answer, "focus": focus, "answer_truncated": question.is_cut}

    def sample(self, options: Options, is_pair: bool) -> tuple[Input, Options]:
        sides = {} if options.labels else {"target": options.target or "a", "foil": options.foil or "b"}
        return super().sample(replace(options, answer="mean", focus=None, **sides), is_pair)  # type: ignore[arg-type]

    def _labels(self, example: Example, options: Options) -> Labels:
        if options.labels:
            return self.vocabulary.labels(options.labels, example.target, example.foil)
        answers = [None if side is None else named(side) for side in (example.target, example.foil)]
        target, foil = (None if side is None else self.vocabulary.encode(side) for side in answers)
        if target and target == foil:
            raise InputError(
                f"The target and the foil are both {answers[0]!r:.80}. Pass two answers, or leave one out."
            )
        pairs = zip((target, foil), answers, strict=True)
        names = {x: side if isinstance(side, str) else self.vocabulary.name(x[0]) for x, side in pairs if x}
        return Labels(target, foil, None, names)

    def _with_own_answer(self, labels: Labels, example: Example, prompt: Row, count: int) -> tuple[Labels, bool]:
        """With the model's greedy answer as the target, and whether that was cut off at `count` tokens."""
        tokens = self.generate(prompt, count)
        self.warn_if_unfinished(tokens)
        is_cut = tokens[-1] not in self.end_tokens()
        tokens = tokens if is_cut else tokens[:-1]
        text = self.vocabulary.decode(tokens)
        if not tokens and self.tokenizer.chat_template and not (example.rendered and example.rendered.is_chat):
            raise InputError(
                "The model's own answer is empty, as a plain text does not go through its chat template. Pass the "
                "text as `messages` (--chat)."
            )
        if not tokens or tokens == labels.foil:
            raise InputError(f"The model's own answer is {'the foil' if tokens else 'empty'}. Pass a target.")
        return replace(labels, target=tokens, names={**labels.names, tokens: text}), is_cut

    def _stretches(
        self, labels: Labels, spans: Sequence[tuple[int, int]], keep_spaces: bool = False
    ) -> tuple[range, ...]:
        """The target's tokens in each span. With `keep_spaces`, those between two spans go to the second."""
        assert labels.target
        text = labels.names[labels.target]
        offsets = self.vocabulary.offsets(text, labels.target) or character_spans(labels.target, self.vocabulary)
        token_ranges: list[range] = []
        for start, end in spans:
            inside = [index for index, (low, high) in enumerate(offsets) if low < end and high > start]
            if not inside:
                raise InputError(
                    f"The model has no token for {text[start:end]!r:.60} in the target. Pass another part."
                )
            first = (token_ranges[-1].stop if token_ranges else 0) if keep_spaces else inside[0]
            token_ranges.append(range(first, inside[-1] + 1))
        return tuple(token_ranges)

    def _row(self, question: Answering, answer: Label, stretch: range) -> Row:
        row = self.after(question.rows[0], answer[: stretch.stop - 1])
        other = None if stretch.start else question.respaced.get(answer)
        return replace(row, steps=len(stretch), answer=answer[stretch.start : stretch.stop], respaced=other)


def _named_sides(question: Answering) -> tuple[Label, ...]:
    return tuple(label for label in (question.labels.target, question.labels.foil) if label)


def answer_steps(question: Answering, rows: Sequence[Row], first: int) -> list[list[Index]]:
    """The steps of each side and then of each part, counted from the end."""
    sides: list[list[Index]] = [[(first + i, step) for step in range(-row.steps, 0)] for i, row in enumerate(rows)]
    parts = question.stretches[1:]
    return sides + [[(first, token - question.stretches[0].stop) for token in part] for part in parts]
