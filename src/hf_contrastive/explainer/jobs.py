"""One input on its way through the pipeline, and the `Explanation` that it ends as."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from hf_contrastive.explainer.cautions import cautions_of
from hf_contrastive.inputs.prepared import PreparedInput
from hf_contrastive.inputs.views import View
from hf_contrastive.interfaces.head import BaseHead
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import VIEWS, Options, method_properties
from hf_contrastive.probes.probe import Probe, Scores
from hf_contrastive.result_types import BySide, Check, Counterfactual, EditSearch
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.results.schema import FIELDS, FOIL_FIELDS
from hf_contrastive.text.examples import Example, Input
from hf_contrastive.text.pooling import pool
from hf_contrastive.text.units import split_units

T = TypeVar("T")
PerView = dict[View, JsonValue]


@dataclass(frozen=True)
class Job:
    question: PreparedInput
    options: Options
    probe: Probe | None = None  # these two once the model has run
    scores: Scores | None = None
    input: Input | None = None  # as the user gave it
    check: Check | None = None  # these three if the options ask for them
    counterfactuals: list[Counterfactual] | None = None
    edit_search: EditSearch | None = None

    @property
    def head(self) -> BaseHead:
        return self.question.head

    @property
    def example(self) -> Example:
        return self.question.example

    @property
    def tokens(self) -> int:
        return sum(len(row.ids) for row in self.question.rows)

    @property
    def truncated(self) -> bool:
        return any(row.encoding.truncated for row in self.question.rows)

    @property
    def cut_documents(self) -> list[int] | None:
        if not self.example.documents:
            return None
        segments = {self.example.units[unit].segment for row in self.question.rows for unit in row.encoding.unseen}
        return sorted(segment - 1 for segment in segments if segment)

    def unit_scores(self) -> list[list[float | None]]:
        """[views, all the example's units], once the model has run."""
        assert self.probe and self.scores
        probe, scores = self.probe, self.scores
        count, listing = len(probe.answer.question.example.units), probe.listing
        if scores.units is None and scores.tokens is not None:
            return pool(scores.tokens.numpy().T, listing.units, count, listing.unseen, self.options.pooling)
        columns = [] if scores.units is None else scores.units.T.tolist()
        views = [dict(zip(probe.positions, column, strict=True)) for column in columns]
        return [[None if unit in listing.unseen else view.get(unit, 0.0) for unit in range(count)] for view in views]


def explanation_of(job: Job) -> Explanation:
    assert job.probe and job.scores and job.scores.tokens is not None
    head, probe, scores = job.head, job.probe, job.scores
    answer, listing = probe.answer, probe.listing
    question, example, contrast = answer.question, answer.question.example, answer.question.contrast
    assert contrast is not None
    listed, units = head.listed_units(question), example.units.table
    owners = [span.start if span else None for span in listing.units]
    token_scores, unit_scores = job.scores.tokens.numpy().T, job.unit_scores()
    if len(listed) < len(units):
        numbers = {unit: number for number, unit in enumerate(listed)}
        units, owners = units[list(listed)], [None if owner is None else numbers[owner] for owner in owners]
        unit_scores = [[view[unit] for unit in listed] for view in unit_scores]
    segments, offsets = units[:, 0].tolist(), units[:, 1:].tolist()
    errors = scores.completeness_error
    per_view: dict[str, PerView | None] = {
        "scores": dict(zip(probe.views, unit_scores, strict=True)),
        "token_scores": dict(zip(probe.views, token_scores.tolist(), strict=True)),
        "completeness_error": None if errors is None else dict(zip(probe.views, errors.tolist(), strict=True)),
    }
    count, measured = len(contrast.sides), head.measured(question, answer.values)
    details = head.side_details(question) | {key: values[:count] for key, values in measured.items()}

    def shown(names: Sequence[str], foil: int = 1) -> dict[str, JsonValue]:
        return {
            key: None if values is None else {name: values.get(View(name, foil)) for name in names}
            for key, values in per_view.items()
        }

    def against(side: int) -> dict[str, JsonValue]:
        basics: dict[str, JsonValue] = {
            "foil": contrast.names[side],
            "logit": answer.logits[side],
            "probability": answer.probabilities[side],
        }
        particulars = {key: values[side] for key, values in details.items()}
        return dict.fromkeys(FOIL_FIELDS) | basics | shown(VIEWS[1:], side) | particulars

    def part(index: int) -> dict[str, JsonValue]:
        return {
            "focus": list(question.parts[index]),
            "scores": unit_scores[probe.views.index(View("part", index))],
            "logit": answer.logits[count + index],
            "log_probability": measured.get("log_probabilities", answer.values)[count + index],
        }

    explanation = Explanation(dict.fromkeys(FIELDS))
    explanation.update(
        text=example.texts[0],
        method=job.options.method,
        prediction=contrast.prediction,
        logits=by_side(answer.logits[:count]),
        probabilities=by_side(answer.probabilities),
        words=[example.texts[segment][start:end] for segment, (start, end) in zip(segments, offsets, strict=True)],
        offsets=offsets,
        tokens=head.token_names(question, listing.ids),
        token_words=owners,
        text_pair=example.texts[1] if len(example.texts) > 1 and not example.documents else None,
        segments=segments,
        truncated=job.truncated,
        messages=example.messages,
        foils=[against(side) for side in range(1, len(contrast.sides)) if job.options.all_foils] or None,
        chat_template_kwargs=example.chat_template_kwargs,
        unit=job.options.unit,
        signed=method_properties(job.options.method).signed,
        documents=example.documents,
        cut_documents=job.cut_documents,
        check=job.check,
        cautions=cautions_of(answer, scores, probe.views, job.options) or None,
        counterfactuals=job.counterfactuals,
        edit_search=job.edit_search,
        parts=list(map(part, range(len(question.parts)))) or None,
    )
    explanation.update({**by_side(contrast.names), **shown(VIEWS), **{key: by_side(x) for key, x in details.items()}})
    explanation.update(head.details(question))
    if example.dropped:
        _list_dropped(explanation, example, job.options)
    if len(explanation) > len(FIELDS):
        explanation["extra"] = {key: explanation.pop(key) for key in list(explanation) if key not in FIELDS}
    return explanation


def _list_dropped(explanation: Explanation, example: Example, options: Options) -> None:
    """Add what a chat template left out as the last segment. The model did not read it, so it scores `None`."""
    text = explanation["dropped"] = example.dropped or ""
    units = split_units([text], options.unit, options.language)
    explanation["words"] += [text[start:end] for _, start, end in units]
    explanation["offsets"] += [[start, end] for _, start, end in units]
    explanation["segments"] += [len(example.texts)] * len(units)
    for entry in [explanation, *(explanation["foils"] or ())]:
        entry["scores"] = {view: scores and scores + [None] * len(units) for view, scores in entry["scores"].items()}
    for part in explanation["parts"] or ():
        part["scores"] = part["scores"] + [None] * len(units)


def by_side(values: Sequence[T]) -> BySide[T]:
    return {"target": values[0], "foil": values[1] if len(values) > 1 else None}
