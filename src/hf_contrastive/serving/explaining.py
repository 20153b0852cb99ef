"""The view "Explain": one text after another, each a step of a visitor's history."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hf_contrastive.editing.inputs import EditableInput
from hf_contrastive.errors import InputError, UnsupportedModelError
from hf_contrastive.explainer.ranking import RankedLabel
from hf_contrastive.pipeline import AttributionPipeline
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.serving import limits
from hf_contrastive.serving.forms import Values
from hf_contrastive.serving.limits import FieldError
from hf_contrastive.serving.models import Model, Models
from hf_contrastive.text.examples import Input
from hf_contrastive.text.spans import Span

Contrast = tuple[str | None, str | None]


class Answer(NamedTuple):
    """One model's."""

    explanation: Explanation
    ranking: list[RankedLabel]
    python: str

    def probability(self, name: str | None) -> float | None:
        explanation = self.explanation
        sides = {explanation[side]: explanation.probabilities[side] for side in ("target", "foil")}
        return ({label.name: label.probability for label in self.ranking} | sides).get(name)


@dataclass(frozen=True)
class Step:
    number: int
    input: Input
    options: Mapping[str, Any]
    answers: list[Answer | str]  # a second model may give the reason why it has none
    parent: int | None = None  # the step that undoing leads to
    original: int | None = None  # the one from which it was edited
    entities: list[tuple[str, list[int]]] = field(default_factory=list)

    @property
    def first(self) -> Answer:
        assert isinstance(self.answers[0], Answer)
        return self.answers[0]

    @property
    def contrast(self) -> Contrast:
        return self.first.explanation.target, self.first.explanation.foil


@dataclass(frozen=True)
class History:
    """It is never changed, so an answer that comes too late can be dropped."""

    steps: Mapping[int, Step] = field(default_factory=dict)
    number: int | None = None  # of the one that is shown
    compared: int | None = None  # with that

    @property
    def current(self) -> Step | None:
        return self.steps.get(self.number or 0)

    def step(self, number: int | None) -> Step:
        if number is None or number not in self.steps:
            raise InputError("That text is no longer in the history. Explain it again.")
        return self.steps[number]

    def showing(self, step: Step) -> "History":
        """The oldest step goes first, but never the original of this one."""
        steps = {**self.steps, step.number: step}
        if len(steps) > limits.HISTORY:
            del steps[next(number for number in steps if number != step.original)]
        return History(steps, step.number, self.compared if step.number == self.number else step.original)

    @property
    def next_number(self) -> int:
        return max(self.steps, default=0) + 1


def typed(models: Models, history: History, values: Values) -> History:
    input_, options = models.form.input_of(values), models.form.options_of(values)
    contrast = values.get("target") or None, values.get("foil") or None
    return opened(models, history, input_, options, contrast)


def opened(
    models: Models, history: History, input_: Input, options: Mapping[str, Any], contrast: Contrast = (None, None)
) -> History:
    input_, entities = _with_entity(models, input_)
    for name, given, more in _with_more_fields(input_, options, contrast):
        try:
            models.first.explain.preprocess(given, **more)
        except InputError as error:
            raise FieldError(name if name in models.form.fields else "text", error) from None
    answers = _answers(models, input_, options, contrast)
    return history.showing(Step(history.next_number, input_, options, answers, history.number, entities=entities))


def from_row(models: Models, history: History, input_: Input, label: str | None) -> History:
    """An error is explained as the model's answer rather than the row's `label`, which is in the model's spelling."""
    try:
        history = opened(models, history, input_, models.form.options_of(models.form.blank()))
    except InputError as error:  # the form does not hold this text
        raise InputError(f"That row cannot be explained. {error}") from None
    step = history.step(history.number)
    if label in [ranked.name for ranked in step.first.ranking] and label not in step.contrast:
        return with_side(models, history, step.number, "foil", label or "")
    return history


def with_side(models: Models, history: History, number: int, side: str, name: str) -> History:
    """Picking the other side's label swaps the two."""
    step = history.step(number)
    target, foil = step.contrast
    contrast = (
        (name, target if name == foil else foil) if side == "target" else (foil if name == target else target, name)
    )
    return history.showing(replace(step, answers=_answers(models, step.input, step.options, contrast)))


def with_entity(models: Models, history: History, number: int, index: int) -> History:
    step = history.step(number)
    input_ = {**step.input, "at": step.entities[index][1]}
    return history.showing(replace(step, input=input_, answers=_answers(models, input_, step.options, (None, None))))


def with_word(models: Models, history: History, number: int, index: int, new: str) -> History:
    """An empty word deletes."""
    step = history.step(number)
    explanation = step.first.explanation
    word = Span(explanation.segments[index], *explanation.offsets[index])
    return _edited(models, history, step, {word: limits.checked_size("result", new).strip()})


def with_edits(models: Models, history: History, number: int) -> History:
    step, model = history.step(number), models.first
    options = {**step.options, **sides_of(step.contrast, step.first.ranking), "check": True, "counterfactuals": 3}
    options |= {"editor": models.editor} if models.editor else {}
    answer = step.first._replace(
        explanation=model.explain(step.input, **options), python=model.python("explain", step.input, **options)
    )
    return history.showing(replace(step, answers=[answer, *step.answers[1:]]))


def with_edit_taken(models: Models, history: History, number: int, index: int) -> History:
    step = history.step(number)
    changes = (step.first.explanation.counterfactuals or [])[index]["changes"]
    return _edited(models, history, step, {Span(x["segment"], *x["offsets"]): x["new"] for x in changes})


def editable_words(models: Models, step: Step) -> list[bool]:
    """A tool's definition, or what a chat template has rewritten, is drawn and cannot be changed."""
    editable, explanation = _editable(models, step), step.first.explanation
    return [
        editable.can_change(Span(x, *ends)) for x, ends in zip(explanation.segments, explanation.offsets, strict=True)
    ]


def _editable(models: Models, step: Step) -> EditableInput:
    example = models.first.explain.preprocess(step.input, **step.options).example
    return EditableInput(step.input, example, has_choices="choices" in step.input)


def _edited(models: Models, history: History, step: Step, edit: Mapping[Span, str]) -> History:
    """The two labels stay, so that the pictures compare, unless the edit has changed what it names."""
    input_, entities = _editable(models, step).edited(edit), step.entities
    if isinstance(at := input_.get("at"), list):
        shift = sum(len(new) - (word.end - word.start) for word, new in edit.items() if word.end <= at[0])
        input_, entities = _with_entity(models, {**input_, "at": None}, near=at[0] + shift)
    ranking, contrast = models.first.session(input_, step.options).ranking(), step.contrast
    if ranking[0].name == contrast[1] and contrast[0] == step.first.explanation.prediction:
        contrast = contrast[::-1]  # the question was about the model's answer, which the edit has turned
    try:
        answers = _answers(models, input_, step.options, contrast)
    except InputError:
        answers = _answers(models, input_, step.options, (None, None))
    original = step.original or step.number
    return history.showing(Step(history.next_number, input_, step.options, answers, step.number, original, entities))


def _answers(models: Models, input_: Input, options: Mapping[str, Any], contrast: Contrast) -> list[Answer | str]:
    first = _answer(models.first, input_, options, contrast)
    answers: list[Answer | str] = [first]
    for model in models.all[1:]:
        try:
            try:
                answers.append(_answer(model, input_, options, (first.explanation.target, first.explanation.foil)))
            except InputError:  # it has other labels
                answers.append(_answer(model, input_, options, (None, None)))
        except (InputError, UnsupportedModelError) as error:
            answers.append(str(error))
    return answers


def _answer(model: Model, input_: Input, options: Mapping[str, Any], contrast: Contrast) -> Answer:
    ask = model.session(input_, options)
    ranking = ask.ranking()
    asked = {**sides_of(contrast, ranking), "check": True}
    return Answer(ask(**asked), ranking, model.python("explain", input_, **options, **asked))


def sides_of(contrast: Contrast, ranking: Sequence[RankedLabel] = ()) -> dict[str, str | int | None]:
    """As options."""
    tokens: dict[str | None, int] = {label.name: label.token for label in ranking if label.token is not None}
    return {side: tokens.get(name, name) for side, name in zip(("target", "foil"), contrast, strict=True)}


def _with_entity(models: Models, input_: Input, near: int = 0) -> tuple[Input, list[tuple[str, list[int]]]]:
    """For a token classifier that was given no word, the input about the nearest entity, and all of them."""
    explain = models.first.given
    if "at" not in models.form.fields or input_.get("at") or not isinstance(explain, AttributionPipeline):
        return input_, []
    try:
        found = explain.entities(input_, views=["contrastive"])
    except InputError as error:
        raise FieldError("text", error) from None
    if not found:
        raise FieldError("at", "The model finds no entity in this text. To ask why not, name a word here.")
    entities = [(f"{x.text[slice(*x['at'])]} ({x.target})", x["at"]) for x in found]
    return {**input_, "at": min((at for _, at in entities), key=lambda at: abs(at[0] - near))}, entities


def _with_more_fields(
    input_: Input, options: Mapping[str, Any], contrast: Contrast
) -> Iterator[tuple[str, Input, Mapping[str, Any]]]:
    """The request with one more field each time. The first that fails is the one at fault."""
    texts = input_.get("text") or input_.get("messages", [{}])[-1].get("content")
    if isinstance(texts, str | None) and not (texts or "").strip():
        raise FieldError("text", "Type a text first, or pick an example.")
    last = next((name for name in ("choices", "at", "context") if name in input_), "text")
    yield "labels" if "labels" in options else last, input_, options
    if contrast[0]:
        yield "target", input_, {**options, "target": contrast[0]}
    if contrast[1]:
        yield "foil", input_, {**options, **sides_of(contrast)}
