"""What a heat map says, whatever it is drawn on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

import regex

from hf_contrastive.display import phrasing
from hf_contrastive.options import WHOLE_ANSWERS, method_properties
from hf_contrastive.result_types import (
    SIDES,
    ContinuationFields,
    Drawable,
    EntitiesFields,
    ExplanationFields,
    FoilResult,
    RankedUnit,
    SideName,
    UnitScores,
    ViewName,
)

ScoredSpan = tuple[Sequence[int], float | None]  # a unit's offsets and its score

NO_ENTITY = "The model finds no entity in this text."
DROPPED = "dropped by the chat template"
LONG_TEXT = 100  # units, beyond which only the first view is shown unasked
LONGEST_NAME = 60  # characters
RED, BLUE = (230, 57, 54), (38, 120, 235)
_VIEW_ORDER: tuple[ViewName, ...] = ("contrastive", "target", "foil")
# Control characters could drive a terminal, and direction overrides could reorder what follows them.
_UNSAFE = regex.compile(r"[[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]--[\n\t]]", regex.VERSION1)


class Piece(NamedTuple):
    """A word with its score (`None` if it was cut off), or what lies between words."""

    text: str
    is_word: bool = False
    score: float | None = None
    is_asked: bool = False  # part of the entity or the answer that the question is about
    is_heading: bool = False  # ours, and not the user's text
    is_marked: bool = False  # underlined by a report, as a cue or as what people marked


class Line(NamedTuple):
    """A text, coloured by one view."""

    view: ViewName
    title: str
    pieces: list[Piece]
    scale: float  # each line has its own, as a contrast can be far smaller than either side

    def strength(self, score: float) -> float:
        return abs(score) / self.scale if self.scale else 0.0


class Pane(NamedTuple):
    title: str
    explanation: ExplanationFields


def panes(result: Drawable) -> list[Pane]:
    """What a reader can choose from: steps of a continuation, entities or foils, or else the one explanation."""
    if isinstance(result, ContinuationFields):
        return [Pane(label(step.target), step) for step in result.steps]
    if isinstance(result, EntitiesFields):
        shown = [pane.explanation for entity in result.entities for pane in panes(entity)]
        has_foils = len(shown) > len(result.entities)
        return [Pane(f"{_asked_word(x)}: {contrast(x) if has_foils else label(x.target)}", x) for x in shown]
    foils = [against(result, entry) for entry in result.foils or ()]
    return [Pane(side_title(explanation, "foil"), explanation) for explanation in foils] or [Pane("", result)]


def picked(result: Drawable) -> str | None:
    """What each pane is, if the result has panes whatever their number."""
    if isinstance(result, ContinuationFields):
        return "a step"
    return "an entity" if isinstance(result, EntitiesFields) else None


def model_name(result: Drawable) -> str | None:
    if isinstance(result, ContinuationFields):
        names = [step.model for step in result.steps]
    elif isinstance(result, EntitiesFields):
        names = [result.model, *(entity.model for entity in result.entities)]
    else:
        names = [result.model]
    return shown_name(next(filter(None, names), None))


def shown_name(name: str | None) -> str | None:
    """Of an absolute path only the end is shown, so that a page does not give away a home folder."""
    return name and plain(PurePath(name).name if PurePath(name).is_absolute() else name)


def against(explanation: ExplanationFields, entry: FoilResult) -> ExplanationFields:
    """The explanation with one entry of its `foils` as the foil."""
    changed = ExplanationFields(explanation, foil=entry["foil"], foils=None)
    if entry["foil"] != explanation.foil:  # only the first foil was put to the model
        changed.update(dict.fromkeys(changed.keys() & {"check", "counterfactuals", "edit_search"}))
    for key, name in {"logits": "logit", "probabilities": "probability", "tags": "tags", "spans": "spans"}.items():
        if explanation.get(key):
            changed[key] = {**explanation[key], "foil": entry.get(name)}
    for key in ("scores", "token_scores", "completeness_error"):
        changed[key] = explanation[key] and explanation[key] | entry.get(key)
    return changed


def main_view(explanation: ExplanationFields) -> ViewName:
    return next((view for view in _VIEW_ORDER if explanation.scores[view] is not None), "target")


def scale_of(scores: UnitScores) -> float:
    """The size of the strongest score, which gets the full colour."""
    return max((abs(score) for score in scores if score is not None), default=0.0)


def ranked(explanation: ExplanationFields, scores: Sequence[float | None] | None) -> list[RankedUnit]:
    """The units that the model saw, the highest of these scores first."""
    columns = zip(explanation.words, scores or (), explanation.segments, explanation.offsets, strict=False)
    units = [
        RankedUnit(text=text, score=score, segment=segment, offsets=offsets)
        for text, score, segment, offsets in columns
        if score is not None
    ]
    return sorted(units, key=lambda unit: -unit["score"])


def plain(text: str) -> str:
    """The text with each control character spelled out, as in `\\x1b`."""
    if text.isprintable():  # as nearly every word is, and this is far quicker than the pattern
        return text
    return _UNSAFE.sub(lambda match: match.group().encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def label(name: str | None) -> str:
    if name is None:
        return "none"
    return shortened(plain(name.strip()), LONGEST_NAME) or repr(name)


def shortened(text: str, size: int) -> str:
    return text if len(text) <= size else text[: size - 1].rstrip() + "…"


def lines(explanation: ExplanationFields) -> Iterator[Line]:
    """The contrast comes first. A side alone is mostly of one colour, as a raw logit has an offset."""
    for view in _VIEW_ORDER:
        scores = explanation.scores[view]
        if scores is not None:
            title = contrast(explanation) if view == "contrastive" else side_title(explanation, view)
            yield Line(view, title, list(_pieces(explanation, view)), scale_of(scores))


def contrast(explanation: ExplanationFields) -> str:
    if explanation.foil is None:
        return named(explanation, "target")
    return " rather than ".join(named(explanation, side) for side in SIDES)


def title(result: Drawable) -> str:
    if isinstance(result, ContinuationFields):
        return "Why this continuation?"
    return "Why these entities?" if isinstance(result, EntitiesFields) else question(result)


def question(explanation: ExplanationFields) -> str:
    if explanation.at:
        return f"Why is “{_asked_word(explanation)}” {contrast(explanation)}?"
    if explanation.foil is None and not is_whole(explanation) and not explanation.spans:
        return f"Why is {contrast(explanation)} {explanation.logits['target']:.3g}?"
    return f"Why {contrast(explanation)}?"


def named(explanation: ExplanationFields, side: SideName) -> str:
    """What the scores are about: the one output of a model that has no more, and one token of a longer answer."""
    name = explanation[side]
    compared = explanation.compared_tokens[side] if explanation.compared_tokens else None
    if explanation.choices:
        return f"choice {explanation['spans'][side][0] - 1}"
    if explanation.focus and side == "target":
        return f"“{label(name[slice(*explanation.focus)])}” in “{label(name)}”"
    if explanation.spans or is_whole(explanation):
        return f"“{label(name)}”"
    if explanation.foil is None and not explanation.at:
        return "the score" if name == "LABEL_0" else f"the {label(name)} score"
    if compared is not None and compared.strip() != name.strip():
        return f"“{label(compared)}” in “{label(name)}”"
    return label(name)


def is_whole(explanation: ExplanationFields) -> bool:
    return explanation.answer in WHOLE_ANSWERS


def is_signed(explanation: ExplanationFields) -> bool:
    """A result that an earlier release stored does not say, so its method is asked."""
    return method_properties(explanation.method).signed if explanation.signed is None else explanation.signed


def notes(explanation: ExplanationFields) -> list[str]:
    """What a reader needs beside a heat map: the model's answer, the method, and any caveat."""
    answer = f"prediction: {label(explanation.prediction)}"
    if explanation.foil is None and not explanation.spans:
        answer = f"score: {explanation.logits['target']:.3g}"
    remarks = [] if is_whole(explanation) else [answer]
    remarks.append(f"method: {plain(explanation.method)}")
    if not any(explanation.scores[main_view(explanation)] or ()):
        remarks.append("every score is 0")
    if explanation.answer == "mean":
        remarks.append("scores are per token of an answer")
    by_view = explanation.completeness_error
    if by_view and (errors := [error for view in _VIEW_ORDER if (error := by_view.get(view)) is not None]):
        remarks.append(f"completeness error: up to {max(errors):.2g}")
    if explanation.truncated:
        remarks.append("truncated: the model did not see the struck-out words")
    if explanation.answer_truncated:
        remarks.append("the answer is cut off at max_new_tokens")
    if explanation.cut_documents:
        remarks.append(f"cut: document {', '.join(map(str, explanation.cut_documents))}")
    return remarks


def side_title(explanation: ExplanationFields, side: SideName) -> str:
    probability = explanation.probabilities[side]
    if probability is None:
        return f"{named(explanation, side)} (output {explanation.logits[side]:.3g})"
    return f"{named(explanation, side)} ({phrasing.probability(probability)})"


def _asked_word(explanation: ExplanationFields) -> str:
    start, end = explanation["at"]
    return label(explanation.text[start:end])


def drawn_units(explanation: ExplanationFields) -> list[int]:
    """The index in `words` of each word of a line, in the order of its pieces."""
    order = [segment for segment, _, _ in _segments(explanation)]
    return [index for segment in order for index, own in enumerate(explanation.segments) if own == segment]


def _segments(explanation: ExplanationFields) -> Iterator[tuple[int, str, str]]:
    """The number, the heading and the text of each that is drawn."""
    yield 0, "", explanation.text
    if choices := explanation.choices:
        for segment, _, _ in explanation["spans"].values():
            yield segment, f"choice {segment - 1}: ", choices[segment - 1]
    elif explanation.text_pair is not None:
        yield 1, "", explanation.text_pair
    if explanation.dropped:
        yield explanation.segments[-1], f"{DROPPED}: ", explanation.dropped


def _asked(explanation: ExplanationFields, view: ViewName) -> list[list[int]]:
    """The segment, start and end of each entity or answer that this view is about."""
    if explanation.at:
        return [[0, *explanation.at]]
    if explanation.choices or not explanation.spans:
        return []
    return [span for side in SIDES if (span := explanation.spans[side]) and view in (side, "contrastive")]


def _pieces(explanation: ExplanationFields, view: ViewName) -> Iterator[Piece]:
    units = units_by_segment(explanation, explanation.scores[view])
    asked = _asked(explanation, view)
    for segment, heading, text in _segments(explanation):
        if segment:
            yield Piece("\n")
        if heading:
            yield Piece(heading, is_heading=True)
        yield from pieces_of(text, units[segment], [span[1:] for span in asked if span[0] == segment])


def units_by_segment(
    explanation: ExplanationFields, scores: Sequence[float | None] | None
) -> defaultdict[int, list[ScoredSpan]]:
    units: defaultdict[int, list[ScoredSpan]] = defaultdict(list)
    for segment, offsets, score in zip(explanation.segments, explanation.offsets, scores or (), strict=False):
        units[segment].append((offsets, score))
    return units


def pieces_of(text: str, units: Sequence[ScoredSpan], asked: Sequence[Sequence[int]] = ()) -> Iterator[Piece]:
    cursor = 0
    for (start, end), score in units:
        yield Piece(plain(text[cursor:start]))
        is_asked = bool(asked) and any(low < end and start < high for low, high in asked)
        yield Piece(plain(text[start:end]), True, score, is_asked)
        cursor = end
    yield Piece(plain(text[cursor:]))
