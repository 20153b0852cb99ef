"""`Explainer.components`: the heads, MLPs and neurons that prefer the target to the foil."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace

import torch

from hf_contrastive import monitoring
from hf_contrastive.components.baselines import Inputs, paired, unequal_lengths
from hf_contrastive.components.cautions import cautions_of, residual_adds_up
from hf_contrastive.components.confirming import Trial
from hf_contrastive.components.numbering import Numbering, name_of, parsed
from hf_contrastive.components.tally import Tally
from hf_contrastive.errors import (
    InputError,
    MisleadingWarning,
    MissingRuleError,
    TruncationWarning,
    UnsupportedModelError,
)
from hf_contrastive.explainer.jobs import Job, explanation_of
from hf_contrastive.explainer.keys import warn_of_unread_keys
from hf_contrastive.explainer.steps import ExplainerSteps
from hf_contrastive.explainer.streams import characters_in, windows
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.interfaces.backend import NO_COMPONENTS
from hf_contrastive.interfaces.inspector import Case, Component, Flow, Inspector, Scored
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import (
    COMPONENT_METHODS,
    COMPONENT_OPTIONS,
    METHOD_WITH_BASELINE,
    METHOD_WITHOUT_BASELINE,
    PLAIN_GRADIENT,
    WHOLE_ANSWERS,
    Options,
    check_choice,
    checked_count,
)
from hf_contrastive.probes.probe import Group, Probe, Scores
from hf_contrastive.result_types import HEAD, NEURON, FollowedComponent
from hf_contrastive.results.components import Components
from hf_contrastive.text.chat import is_one
from hf_contrastive.text.examples import Input

WINDOW = 64  # prompts at a time, as each has a score for every neuron
LISTED_NEURONS = 20
FOLLOWED = {HEAD: 3, NEURON: 1}


@dataclass(frozen=True)
class Request:
    """What a call asks for, beside its inputs. `Explainer.components` says what each means."""

    method: str | None
    top: int | None
    follow: list[Component] | None
    sample: int


def checked_request(method: str | None, top: int | None, follow: str | Iterable[str] | None, sample: int) -> Request:
    if method is not None:
        check_choice("method of components", method, COMPONENT_METHODS)
    names = follow if isinstance(follow, Iterable) and not isinstance(follow, str) else [follow]
    followed = None if follow is None else list(dict.fromkeys(map(parsed, names)))
    top = None if top is None else checked_count("top", top)
    return Request(method, top, followed, checked_count("sample", sample, least=0))


def options_for(explain: ExplainerSteps, given: Mapping[str, JsonValue]) -> Options:
    """Of the explainer's own defaults, those that are about explaining words play no part."""
    if not explain.backend.has_gradients:
        raise UnsupportedModelError(NO_COMPONENTS)
    if "answer" in given:
        raise InputError(
            "components compares one token: the first in which target and foil differ. Leave `answer` out."
        )
    for name in given:
        check_choice("option of components", name, COMPONENT_OPTIONS)
    options = explain.options(**given)
    return replace(options, views=None, all_foils=False, check=None, counterfactuals=None)


def components_of(
    explain: ExplainerSteps,
    inputs: Inputs,
    baseline: Inputs | None,
    request: Request,
    options: Options,
    called: str = "Input {}",
    counted_from: int = 0,
) -> Components:
    """An error names its input as `called`, with its number."""
    monitoring.report(total=1 if is_one(inputs) else len(inputs) if isinstance(inputs, Sized) else 0)
    numbered = enumerate(paired(inputs, baseline), counted_from)
    run, label = None, "" if is_one(inputs) else f"{called}: "
    with explain._running():
        for window in windows(numbered, WINDOW, characters_in):
            for pair in _prepared(explain, window, options, label):
                run = run or _Run(explain, pair, request)
                run.take(pair)
            assert run
            run.score()
        if run is None:
            raise InputError("There are no prompts. Pass one or more.")
        result = run.result()
    if run.truncated:
        message = f"{run.truncated:,} of {result.prompts:,} prompts did not fit and were truncated."
        warnings.warn(f"{message} Pass truncation=False to make this an error.", TruncationWarning, stacklevel=3)
    for caution in result.cautions:
        warnings.warn(caution["message"], MisleadingWarning, stacklevel=3)
    return result


@dataclass(frozen=True)
class _Pair:
    prompt: Job
    baseline: Job | None
    label: str  # what an error about it begins with


def _prepared(
    explain: ExplainerSteps, window: Sequence[tuple[int, tuple[Input, Input | None]]], options: Options, label: str
) -> Iterator[_Pair]:
    prompts = [prompt for _, (prompt, _) in window]
    jobs = explain.jobs(prompts, options)
    others = [other for _, (_, other) in window if other is not None]
    baselines = iter(explain.jobs(others, replace(options, target=None, foil=None)))
    for (number, (prompt, other)), job in zip(window, jobs, strict=True):
        baseline = None if other is None else next(baselines)
        if isinstance(job, InputError):
            raise InputError(f"{label.format(number)}{job}")
        if isinstance(baseline, InputError):
            raise InputError(f"{label.format(number)}The baseline cannot be used. {baseline}")
        warn_of_unread_keys([prompt], [job])
        yield _Pair(job, baseline, label.format(number))


class _Run:
    def __init__(self, explain: ExplainerSteps, first: _Pair, request: Request) -> None:
        self._backend, self._first, self._request, self._options = explain.backend, first, request, first.prompt.options
        self._check(first)
        self._method = request.method or (METHOD_WITH_BASELINE if first.baseline else METHOD_WITHOUT_BASELINE)
        self._inspector: Inspector = self._backend.inspector(first.prompt.head, first.prompt.question)
        numbering = Numbering(self._inspector.layers)
        for component in request.follow or ():
            numbering.check(component)
        self._tally = Tally(numbering, first.prompt.head.generates, request.sample, self._options.seed)
        self._waiting: list[Case] = []
        self._first_scored: Scored | None = None
        self._contrasts: set[tuple[str, ...]] = set()  # up to two
        self.truncated = 0

    def take(self, pair: _Pair) -> None:
        self._check(pair)
        row = pair.prompt.question.rows[0]
        other = pair.baseline.question.rows[0] if pair.baseline else None
        if other and len(other.ids) != len(row.ids):
            error = unequal_lengths(*(self._inspector.tokens(x.ids) for x in (row, other)))
            raise InputError(f"{pair.label}{error}")
        if pair.baseline and _read_at(pair.baseline) != _read_at(pair.prompt):
            raise InputError(
                f"{pair.label}In the baseline, the mask, the word asked about or the passage stands at another token "
                "than in the prompt. Choose words before it with as many tokens."
            )
        self.truncated += pair.prompt.truncated or bool(pair.baseline and pair.baseline.truncated)
        self._waiting.append(Case(pair.prompt.question, other))

    def score(self) -> None:
        for scored in self._inspector.scores(self._waiting, self._method, self._options.batch_size):
            self._first_scored = self._first_scored or scored
            self._tally.add(scored)
            if len(self._contrasts) < 2 and scored.case.question.contrast:
                self._contrasts.add(scored.case.question.contrast.names[:2])
        monitoring.report(done=len(self._waiting))
        self._waiting = []

    def result(self) -> Components:
        tally, request, first = self._tally, self._request, self._first
        contrast = self._first_scored and self._first_scored.case.question.contrast
        assert contrast
        trial = Trial(tally, request.top, self._options.seed)
        followed = request.follow
        if followed is None:
            followed = [x for kind, count in FOLLOWED.items() for x in [x for x in trial.top if x.kind == kind][:count]]
            followed = followed or trial.top[:1]
        monitoring.report(total=len(tally.sample))
        trial.run(self._inspector, followed, self._options.batch_size)
        result = Components(dict.fromkeys(Components.KEYS))
        tally.fill(result)
        result.text, result.baseline = _text(first.prompt), _text(first.baseline) if first.baseline else None
        result.target, result.foil = contrast.names[0], contrast.names[1] if len(contrast.names) > 1 else None
        result.has_one_contrast = len(self._contrasts) == 1
        result.method, result.measured_prompts, result.model = self._method, len(tally.sample), self._backend.name
        result.neurons = [tally.record(x) for x in tally.strongest(NEURON, max(LISTED_NEURONS, request.top or 0))]
        result.top = sorted(map(trial.record, trial.top), key=lambda record: -abs(record["score"]))
        result.chance = list(map(trial.record, trial.chance))
        result.together = trial.together()
        result.followed = self._followed(followed, trial)
        result.residual_adds_up = residual_adds_up(result, tally)
        result.cautions = cautions_of(result, tally)
        return result

    def _check(self, pair: _Pair) -> None:
        job, first = pair.prompt, self._first
        if (
            job.options.answer in WHOLE_ANSWERS
            or job.question.row_per_label
            or len(job.question.rows) != 1
            or job.example.documents
        ):
            raise InputError(
                f"{pair.label}components explains one reading of one prompt: a class, a tag, a span or the next token. "
                "Whole answers, documents, choices and zero-shot labels take more. Write the prompt out as one text."
            )
        if job.head is not first.prompt.head:
            raise InputError(f"{pair.label}This is another kind of input than the first. Pass each kind by itself.")
        if (pair.baseline is None) != (first.baseline is None):
            has = "no baseline, and the first has one" if first.baseline else "a baseline, and the first has none"
            raise InputError(f"{pair.label}This prompt has {has}. Give all a baseline, or none.")

    def _flows(self, question: PreparedInput, components: Sequence[Component]) -> tuple[str, list[Flow]]:
        """A norm undoes a token's size, so plain gradients times the input are near 0. They are the last resort."""
        method = "lrp" if self._method == "lrp" else METHOD_WITHOUT_BASELINE
        try:
            return method, self._inspector.flows(question, components, method)
        except MissingRuleError:
            if self._method != PLAIN_GRADIENT:
                raise
        return PLAIN_GRADIENT, self._inspector.flows(question, components, PLAIN_GRADIENT)

    def _followed(self, components: Sequence[Component], trial: Trial) -> list[FollowedComponent]:
        """Never against the baseline, as only the words in which that differs would have a score."""
        if not components:
            return []
        assert self._first_scored
        question = self._first_scored.case.question
        method, flows = self._flows(question, components)
        options = replace(self._options, views=("contrastive" if len(question.sides) > 1 else "target",))
        probe = Probe(Group(self._backend, question.head, [question], options), 0)
        followed: list[FollowedComponent] = []
        for component, flow in zip(components, flows, strict=True):
            scores = Scores(tokens=torch.from_numpy(flow.tokens).double()[:, None])
            explanation = explanation_of(Job(question, options, probe, scores))
            explanation.update(method=f"{method}, through {name_of(component)}", signed=True, cautions=None)
            explanation.model = self._backend.name
            followed.append({**trial.record(component), "explanation": explanation, "attention": flow.attention})
        return followed


def _text(job: Job) -> str:
    return "\n".join(job.example.texts)


def _read_at(job: Job) -> list[int]:
    """The positions on which the model's output depends by their number. A baseline is read at the prompt's."""
    row, units = job.question.rows[0], job.example.units
    passage = (
        [place for place, own in enumerate(row.units) if own and units[own[0]].segment]
        if "context" in job.head.keys
        else []
    )
    return [*map(row.position, row.anchors), *passage[:1]]
