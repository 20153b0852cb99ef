"""One input on its way through the pipeline, and the `Explanation` that it ends as."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hf_contrastive.heads.base import Head
from hf_contrastive.heads.questions import Question
from hf_contrastive.options import VIEWS, Options
from hf_contrastive.probes.probe import Probe, Scores
from hf_contrastive.probes.views import View
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.results.schema import FIELDS, FOIL_FIELDS
from hf_contrastive.text.examples import Example
from hf_contrastive.text.pooling import pool

PerView = dict[View, Any]


@dataclass(frozen=True)
class Job:
    question: Question
    options: Options
    probe: Probe | None = None  # these two once the model has run
    scores: Scores | None = None

    @property
    def head(self) -> Head:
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


def explanation_of(job: Job) -> Explanation:
    assert job.probe and job.scores and job.scores.tokens is not None
    head, probe, scores = job.head, job.probe, job.scores
    answer, listing = probe.answer, probe.listing
    question, example, contrast = answer.question, answer.question.example, answer.question.contrast
    assert contrast is not None
    listed = head.listed_units(question)
    numbers, units = {unit: number for number, unit in enumerate(listed)}, [example.units[unit] for unit in listed]
    token_scores = dict(zip(probe.views, job.scores.tokens.T.tolist(), strict=True))
    errors = scores.completeness_error
    per_view: dict[str, PerView | None] = {
        "scores": {view: [found[unit] for unit in listed] for view, found in _unit_scores(probe, scores, token_scores)},
        "token_scores": token_scores,
        "completeness_error": None if errors is None else dict(zip(probe.views, errors.tolist(), strict=True)),
    }
    count, measured = len(contrast.sides), head.measured(question, answer.values)
    details = head.side_details(question) | {key: values[:count] for key, values in measured.items()}

    def shown(names: Sequence[str], foil: int = 1) -> dict[str, Any]:
        return {
            key: None if found is None else {name: found.get(View(name, foil)) for name in names}
            for key, found in per_view.items()
        }

    def against(side: int) -> dict[str, Any]:
        basics = {"foil": contrast.names[side], "logit": answer.logits[side], "probability": answer.probabilities[side]}
        particulars = {key: values[side] for key, values in details.items()}
        return dict.fromkeys(FOIL_FIELDS) | basics | shown(VIEWS[1:], side) | particulars

    def part(index: int) -> dict[str, Any]:
        found = {"focus": list(question.parts[index]), "scores": shown(["part"], index)["scores"]["part"]}
        return found | {"logit": answer.logits[count + index], "log_probability": answer.values[count + index]}

    explanation = Explanation(dict.fromkeys(FIELDS))
    explanation.update(
        text=example.texts[0],
        method=job.options.method,
        prediction=contrast.prediction,
        logits=_sides(answer.logits[:count]),
        probabilities=_sides(answer.probabilities),
        words=list(map(example.slice, units)),
        offsets=[[unit.start, unit.end] for unit in units],
        tokens=head.tokenizer.convert_ids_to_tokens(listing.ids),
        token_words=[numbers[owners[0]] if owners else None for owners in listing.units],
        text_pair=example.texts[1] if len(example.texts) > 1 and not example.documents else None,
        segments=[unit.segment for unit in units],
        truncated=job.truncated,
        messages=example.messages,
        foils=[against(side) for side in range(1, len(contrast.sides)) if job.options.all_foils] or None,
        chat_template_kwargs=example.chat_template_kwargs,
        unit=job.options.unit,
        documents=example.documents,
        cut_documents=job.cut_documents,
        parts=list(map(part, range(len(question.parts)))) or None,
    )
    explanation.update(_sides(contrast.names) | shown(VIEWS) | {key: _sides(x) for key, x in details.items()})
    explanation.update(head.details(question))
    return explanation


def _unit_scores(probe: Probe, scores: Scores, token_scores: PerView) -> Iterator[tuple[View, list[float | None]]]:
    count, listing = len(probe.answer.question.example.units), probe.listing
    for column, view in enumerate(probe.views):
        if scores.units is None:
            yield view, pool(token_scores[view], listing.units, count, listing.unseen, probe.options.pooling)
        else:
            found = dict(zip(probe.positions, scores.units[:, column].tolist(), strict=True))
            yield view, [None if unit in listing.unseen else found.get(unit, 0.0) for unit in range(count)]


def _sides(values: Sequence[Any]) -> dict[str, Any]:
    return {"target": values[0], "foil": values[1] if len(values) > 1 else None}
