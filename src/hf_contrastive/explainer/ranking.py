"""What a model could answer for one input, the likeliest first."""

from dataclasses import replace
from typing import NamedTuple

from hf_contrastive.errors import InputError
from hf_contrastive.explainer.steps import ExplainerSteps
from hf_contrastive.interfaces.backend import Scoring
from hf_contrastive.methods.gradients import times_input
from hf_contrastive.options import WHOLE_ANSWERS, Options
from hf_contrastive.text.examples import Input

LIKELIEST_TOKENS = 10
_RULES = {"lrp": "lrp", "attnlrp": "attnlrp", "gradient_x_input": None, "gradient_norm": None}  # of one-pass methods


class RankedLabel(NamedTuple):
    name: str
    probability: float | None
    token: int | None = None  # to pass as target or foil, where the name would spell other tokens


def ranked_labels(explain: ExplainerSteps, input_: Input, options: Options) -> list[RankedLabel]:
    options, input_ = replace(options, target=None, foil=None), {**input_, "target": None, "foil": None}
    job = explain.preprocess(input_, options)
    head = job.head
    if head.has_vocabulary and not options.labels and job.options.answer not in WHOLE_ANSWERS:
        with explain._running():
            if tokens := explain.backend.likeliest_tokens(head, job.question, LIKELIEST_TOKENS):
                return [_token(explain, input_, options, *token) for token in tokens]
    if head.generates and options.labels:  # it takes one foil at a time
        ranking = [_sides(explain, {**input_, "target": label}, options)[0] for label in options.labels]
        return sorted(ranking, key=lambda label: -(label.probability or 0))
    try:
        return _sides(explain, input_, replace(options, all_foils=True))
    except InputError:  # its answers are too many to list, as the spans of a passage are
        return _sides(explain, input_, options)


def _token(
    explain: ExplainerSteps, input_: Input, options: Options, token: int, name: str, probability: float
) -> RankedLabel:
    (job,) = explain.jobs([{**input_, "target": name}], options)
    is_spelled = not isinstance(job, InputError) and job.question.labels.target == (token,)
    return RankedLabel(name, probability, None if is_spelled else token)


def _sides(explain: ExplainerSteps, input_: Input, options: Options) -> list[RankedLabel]:
    question, scoring = explain.preprocess(input_, options).question, None
    if options.method in _RULES and len(question.rows) == 1 and not question.head.generates:
        # With no view there is no backward pass. A session keeps the recorded one, which explaining needs anyway.
        scoring = Scoring(times_input, _RULES[options.method], (), options.recompute)
    with explain._running():
        (result,) = explain.backend.predict(question.head, [question], options.batch_size, scoring)
    assert result.question.contrast
    return list(map(RankedLabel, result.question.contrast.names, result.probabilities))
