"""Putting an explanation to the model: delete the units that it ranks first, and as many others as a control."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np
import torch
from scipy.special import stdtrit  # Student's quantile; `scipy.stats` is slow to import

from hf_contrastive.explainer.jobs import Job
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.rows import MergedTokens
from hf_contrastive.inputs.views import View
from hf_contrastive.interfaces.backend import Backend, ForwardResult
from hf_contrastive.options import method_properties
from hf_contrastive.result_types import CONFIRMED, UNCONFIRMED, Check

CONTROLS = 11
UNITS_PER_DELETED = 8  # with more deleted, random scores too often hit a text's one decisive word
MOST_DELETED = 5  # more would not be what a reader takes from a heat map
LEVEL = 0.99  # of the one-sided interval that the controls predict for a further one


@dataclass(frozen=True)
class _Plan:
    view: View
    units: list[int]  # of the example, the highest score first
    inputs: list[PreparedInput]  # without those, and then the controls


def checked(backend: Backend, jobs: Sequence[Job]) -> list[Job]:
    """Jobs of one head that have their scores, each with its check."""
    plans = list(map(_plan, jobs))
    inputs = [input_ for plan in plans for input_ in plan.inputs]
    # A long prompt runs by itself in a corpus too, where its check must keep to the usual size of a batch.
    is_one_batch = len(jobs) == 1 and not backend.caches_prompt(jobs[0].head, jobs[0].question)
    batch_size = jobs[0].options.batch_size or (1 + CONTROLS if is_one_batch else None)
    results = iter(backend.measure(jobs[0].head, inputs, batch_size))
    precision = torch.finfo(backend.dtype).eps
    return [
        replace(job, check=_check(job, plan, list(islice(results, len(plan.inputs))), precision))
        for job, plan in zip(jobs, plans, strict=True)
    ]


def stands_out(change: float, controls: Sequence[float], noise: float = 0.0) -> bool:
    """Whether it lies beyond every control, and beyond Student's prediction interval from their spread.

    Deleting nothing counts as a control with a change of 0, so that a single real one has a spread.
    """
    if not controls:
        return False
    sample = np.array([0.0, *controls])
    reach = stdtrit(len(sample) - 1, LEVEL) * sample.std(ddof=1) * math.sqrt(1 + 1 / len(sample))
    return bool(change > max(sample.max(), sample.mean() + reach) + noise)


def _plan(job: Job) -> _Plan:
    assert job.probe is not None
    question, views = _with_one_foil(job.probe.answer.question), job.probe.views
    view = next(View(name) for name in ("contrastive", "target", "foil") if View(name) in views)
    scores = job.unit_scores()[views.index(view)]
    tokens = MergedTokens(job.head.rows(question)).tokens_by_unit()
    ranking = sorted((unit for unit in sorted(tokens) if scores[unit] is not None), key=lambda x: -(scores[x] or 0))
    size = min(max(round(len(ranking) / UNITS_PER_DELETED), 1), MOST_DELETED)
    top = [unit for unit in ranking[:size] if (scores[unit] or 0) > 0]
    deleted = {span for unit in top for span in tokens[unit]}
    others = sorted(unit for unit in ranking if deleted.isdisjoint(tokens[unit]))  # also not of a token that they share
    groups = [top, *_controls(others, len(top), job.options.seed)] if top else []
    inputs = [job.head.without(question, {span for unit in group for span in tokens[unit]}) for group in groups]
    return _Plan(view, top, inputs)


def _with_one_foil(question: PreparedInput) -> PreparedInput:
    """Where each label has a row of its own, the rows of further foils need not be read."""
    contrast = question.contrast
    if contrast is None or not question.row_per_label or len(contrast.sides) <= 2:
        return question
    return replace(
        question, all_foils=False, contrast=replace(contrast, sides=contrast.sides[:2], names=contrast.names[:2])
    )


def _controls(units: Sequence[int], size: int, seed: int) -> list[tuple[int, ...]]:
    """Different sets of units, drawn at random."""
    if math.comb(len(units), size) <= CONTROLS:
        return list(combinations(units, size))
    draw, drawn = np.random.default_rng(seed), set[tuple[int, ...]]()
    while len(drawn) < CONTROLS:
        drawn.add(tuple(sorted(draw.choice(units, size, replace=False).tolist())))
    return sorted(drawn)


def _check(job: Job, plan: _Plan, results: Sequence[ForwardResult], precision: float) -> Check:
    assert job.probe is not None
    whole = job.probe.answer

    def value(result: ForwardResult) -> float:
        return sum(weight * result.values[side] for side, weight in plan.view.weights(result.question))

    def flips(result: ForwardResult) -> bool:
        return len(whole.question.sides) > 1 and _gap(whole) > 0 > _gap(result)

    change, *controls = [value(whole) - value(result) for result in results] or [0.0]
    noise = 4 * precision * max(1, *map(abs, whole.values[:2]))  # padding alone can move a value by about this much
    if method_properties(job.options.method).signed:
        is_confirmed = stands_out(change, controls, noise)
    else:  # its scores say how much a unit counts, and not which way
        is_confirmed = stands_out(abs(change), list(map(abs, controls)), noise)
    numbers = {unit: number for number, unit in enumerate(job.head.listed_units(whole.question))}
    return Check(
        verdict=CONFIRMED if is_confirmed else UNCONFIRMED,
        units=[numbers[unit] for unit in plan.units],
        change=change,
        control_change=float(np.mean(controls)) if controls else None,
        flips=any(map(flips, results[:1])),
        control_changes=controls,
        control_flips=sum(map(flips, results[1:])),
        view=plan.view.name,
    )


def _gap(result: ForwardResult) -> float:
    return result.values[0] - result.values[1]
