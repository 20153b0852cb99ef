"""Faithfulness: does the model change its mind when the words that an explanation ranks first are deleted?"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch

from hf_contrastive.errors import InputError
from hf_contrastive.explainer.calls import Explainer
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import MergedTokens
from hf_contrastive.interfaces.backend import ForwardResult
from hf_contrastive.options import Options
from hf_contrastive.text.examples import Input
from hf_contrastive.text.spans import Span

ERASER_PERCENTS = (1, 5, 10, 20, 50)
CURVE_PERCENTS = range(10, 100, 10)  # at 0 and 100 the two curves meet
MEASURES = (
    "comprehensiveness",
    "sufficiency",
    "contrastive_comprehensiveness",
    "contrastive_sufficiency",
    "deletion_area",
)
TEXTS_AT_ONCE = 16

ScoresByView = Mapping[str, Sequence[float | None] | None]
StoredResult = Mapping[str, Any]  # an `Explanation`, or its keys as they were read from a file
Deleted = frozenset[range]  # tokens, by the units that they stand for


def faithfulness(
    explain: Explainer,
    explanations: Iterable[StoredResult],
    *,
    per_example: bool = False,
    seed: int = 0,
    **options: Any,
) -> dict[str, float | list[float] | None]:
    """Measure how true explanations are to the model that gave them, by deleting the words that they rank first.

    Args:
        explain: The pipeline or other `Explainer` that gave the explanations.
        explanations: Its results.
        per_example: Also give each text's value, as `<key>_per_example`.
        seed: Of the random ranking.
        **options: Those of the call that gave the explanations, such as `template` and `labels`.

    Returns:
        Means over the texts. `<key>_random` is the same for a random ranking. A key whose view was not computed is
            `None`.

            - `comprehensiveness` (higher is better) and `sufficiency` (lower is better): the fall in the target's
              probability without the top words of the target view, and with those alone; over the top 1, 5, 10, 20
              and 50%.
            - `contrastive_comprehensiveness` and `contrastive_sufficiency`: the same for the contrastive view and the
              gap between the target's probability and the foil's.
            - `deletion_area` (higher is better): the area between two curves of the gap in logits, as the words are
              deleted in tenths, from the lowest contrastive score up and from the highest down.

    Example:
        >>> explain = pipeline("contrastive-attribution")
        >>> measures = hf_contrastive.faithfulness(explain, explain(["A dull film.", "Fine and warm."]))
        >>> gain = measures["deletion_area"] - measures["deletion_area_random"]
    """
    listed = [explanations] if isinstance(explanations, Mapping) else list(explanations)
    result: dict[str, float | list[float] | None] = {}
    with explain.backend.call_scope():
        deletions = Deletions(explain, listed, **options)
        for suffix, scores in (("", [e["scores"] for e in listed]), ("_random", deletions.random_scores(seed))):
            measured = deletions.measure(scores)
            for name in MEASURES:
                result[name + suffix] = fmean(measured[name]) if name in measured else None
                if per_example:
                    result[f"{name}{suffix}_per_example"] = measured.get(name)
    return result


class Deletions:
    """The model's answers for some texts with words deleted. Rankings that delete the same words share the work."""

    def __init__(self, explain: Explainer, explanations: Sequence[StoredResult], **options: Any) -> None:
        if not explanations or not all(isinstance(e, Mapping) and "scores" in e for e in explanations):
            raise InputError(
                "Pass one or more results of the pipeline. For a continuation, faithfulness is not defined."
            )
        self.explain, self.options = explain, explain.options(**{**options, "all_foils": False})
        self.views = [view for view in ("target", "contrastive") if all(e["scores"][view] for e in explanations)]
        answers: dict[int, ForwardResult] = {}
        for settings in dict.fromkeys(map(_settings, explanations)):
            alike = {index: e for index, e in enumerate(explanations) if _settings(e) == settings}
            answers |= self._asked_again(
                alike, replace(self.options, unit=settings[0], answer=settings[1], center=settings[2])
            )
        self.questions: list[PreparedInput] = [answers[index].question for index in range(len(explanations))]
        self.known: dict[tuple[int, Deleted], ForwardResult] = {
            (i, frozenset()): answer for i, answer in answers.items()
        }

    def _asked_again(self, explanations: Mapping[int, StoredResult], options: Options) -> dict[int, ForwardResult]:
        """The question behind each explanation, with its contrast fixed. The logits show that it is the right one."""
        tolerance = max(1e-3, 16 * torch.finfo(self.explain.backend.dtype).eps)
        untried = {index: self.explain.head(e, options).asked_again(e) for index, e in explanations.items()}
        confirmed: dict[int, ForwardResult] = {}
        while missing := [index for index in explanations if index not in confirmed]:
            inputs = [_next_input(untried[index], index) for index in missing]
            jobs = self.explain.jobs(inputs, options, [_units(explanations[index]) for index in missing])
            questions = {i: job.question for i, job in zip(missing, jobs, strict=True) if isinstance(job, Job)}
            for index, answer in zip(
                questions, self.explain.predict_logits(list(questions.values()), options.batch_size), strict=True
            ):
                stored = [x for side in ("target", "foil") if (x := explanations[index]["logits"][side]) is not None]
                logits = answer.logits[: len(answer.question.sides)]
                if len(logits) == len(stored) and np.allclose(logits, stored, tolerance, tolerance):
                    confirmed[index] = answer
        return confirmed

    def random_scores(self, seed: int) -> list[ScoresByView]:
        draw = np.random.default_rng(seed)
        sizes = [len(question.example.units) for question in self.questions]
        return [dict.fromkeys(self.views, draw.random(size).tolist()) for size in sizes]

    def measure(self, scores: Sequence[ScoresByView]) -> dict[str, list[float]]:
        """Per measure, each text's value. Only the views that every text has scores for are measured."""
        views = [view for view in ("target", "contrastive") if all(by_view.get(view) for by_view in scores)]
        measures: dict[str, list[float]] = {}
        for start in range(0, len(scores), TEXTS_AT_ONCE):
            texts = range(start, min(start + TEXTS_AT_ONCE, len(scores)))
            plans = {(i, view): self._plan(i, scores[i][view] or (), view) for i in texts for view in views}
            self._answer((i, deleted) for (i, _), plan in plans.items() for edits in plan.values() for deleted in edits)
            for (index, view), plan in plans.items():
                whole = _probability(self.known[index, frozenset()], view)
                answers = {name: [self.known[index, deleted] for deleted in edits] for name, edits in plan.items()}
                prefix = "" if view == "target" else "contrastive_"
                for name in ("comprehensiveness", "sufficiency"):
                    fall = whole - fmean(_probability(answer, view) for answer in answers[name])
                    measures.setdefault(prefix + name, []).append(fall)
                if view == "contrastive":
                    least, most = (sum(a.values[0] - a.values[1] for a in answers[name]) for name in ("least", "most"))
                    measures.setdefault("deletion_area", []).append((least - most) * CURVE_PERCENTS.step / 100)
        return measures

    def _plan(self, index: int, scores: Sequence[float | None], view: str) -> dict[str, list[Deleted]]:
        """What to delete. Words that the model did not see take no part, and ties go to the earlier word."""
        question = self.questions[index]
        groups = MergedTokens(question.head.rows(question)).tokens_by_unit()
        ranking = sorted(sorted(groups), key=lambda word: -(scores[word] or 0))

        def tokens(words: Sequence[int]) -> Deleted:
            return frozenset(units for word in words for units in groups[word])

        def count(percent: int) -> int:
            return math.ceil(len(ranking) * percent / 100)

        tops = [tokens(ranking[: count(percent)]) for percent in ERASER_PERCENTS]
        plan = {"comprehensiveness": tops, "sufficiency": [tokens(ranking) - top for top in tops]}
        if view == "contrastive":
            plan["most"] = [tokens(ranking[: count(percent)]) for percent in CURVE_PERCENTS]
            plan["least"] = [tokens(ranking[-count(percent) :]) for percent in CURVE_PERCENTS]
        return plan

    def _answer(self, wanted: Iterable[tuple[int, Deleted]]) -> None:
        missing = [key for key in dict.fromkeys(wanted) if key not in self.known]
        questions = [self.questions[index].head.without(self.questions[index], deleted) for index, deleted in missing]
        self.known.update(zip(missing, self.explain.predict_logits(questions, self.options.batch_size), strict=True))


def _next_input(untried: Iterator[Input], index: int) -> Input:
    if (input_ := next(untried, None)) is None:
        raise InputError(
            f"Explanation {index} has other logits than this pipeline gives for its text. Pass the pipeline that made "
            "it, and the options of that call, such as template, labels and max_length."
        )
    return input_


def _settings(explanation: StoredResult) -> tuple[str, str | None, bool]:
    return explanation.get("unit") or "word", explanation.get("answer"), bool(explanation.get("center"))


def _units(explanation: StoredResult) -> list[Span]:
    return [Span(segment, *ends) for segment, ends in zip(explanation["segments"], explanation["offsets"], strict=True)]


def _probability(answer: ForwardResult, view: str) -> float:
    """A regression model has no probability, so its output stands in."""
    pairs = zip(answer.probabilities, answer.logits, strict=False)
    values = [logit if probability is None else probability for probability, logit in pairs]
    return values[0] if view == "target" else values[0] - values[1]
