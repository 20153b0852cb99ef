"""What a heat map says, whatever it is drawn on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

import regex

from hf_contrastive.options import WHOLE_ANSWERS
from hf_contrastive.result_types import RankedUnit

Scored = tuple[Sequence[int], float | None]  # a unit's offsets and its score

NO_ENTITY = "The model finds no entity in this text."
DROPPED = "dropped by the chat template"
LONG_TEXT = 100  # units, beyond which only the first view is shown unasked
LONGEST_NAME = 60  # characters
RED, BLUE = (230, 57, 54), (38, 120, 235)
# Control characters could drive a terminal, and direction overrides could reorder what follows them.
_UNSAFE = regex.compile(r"[[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]--[\n\t]]", regex.VERSION1)


@dataclass(frozen=True)
class Piece:
    """A word with its score (`None` if it was cut off), or what lies between words."""

    text: str
    is_word: bool = False
    score: float | None = None
    is_asked: bool = False  # part of the entity or the answer that the question is about
    is_heading: bool = False  # ours, and not the user's text


@dataclass(frozen=True)
class Line:
    view: str
    title: str
    pieces: list[Piece]
    scale: float  # each line has its own, as a contrast can be far smaller than either side

    def strength(self, score: float) -> float:
        return abs(score) / self.scale if self.scale else 0.0


class Pane(NamedTuple):
    title: str
    explanation: Mapping[str, Any]


def panes(result: Mapping[str, Any]) -> list[Pane]:
    """What a reader can choose from: steps of a continuation, entities or foils, or else the one explanation."""
    if "steps" in result:
        return [Pane(label(step["target"]), step) for step in result["steps"]]
    if "entities" in result:
        found = [pane.explanation for entity in result["entities"] for pane in panes(entity)]
        has_foils = len(found) > len(result["entities"])
        return [Pane(f"{_asked_word(x)}: {contrast(x) if has_foils else label(x['target'])}", x) for x in found]
    foils = [against(result, entry) for entry in result.get("foils") or ()]
    return [Pane(side_title(explanation, "foil"), explanation) for explanation in foils] or [Pane("", result)]


def picked(result: Mapping[str, Any]) -> str | None:
    """What each pane is, if the result has panes whatever their number."""
    return "a step" if "steps" in result else "an entity" if "entities" in result else None


def model_name(result: Mapping[str, Any]) -> str | None:
    """From the `model` attribute of an explanation. Of an absolute path only the end is shown, not a home folder."""
    explanations = [result, *result.get("steps", ()), *result.get("entities", ())]
    name = next(filter(None, (getattr(explanation, "model", None) for explanation in explanations)), None)
    if "entities" in result:  # there may be none to ask
        name = result.get("model") or name
    return name and plain(PurePath(name).name if PurePath(name).is_absolute() else name)


def against(explanation: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    """The explanation with one entry of its `foils` as the foil."""
    found = {**explanation, "foil": entry["foil"], "foils": None}
    for key, name in {"logits": "logit", "probabilities": "probability", "tags": "tags", "spans": "spans"}.items():
        if explanation.get(key):
            found[key] = {**explanation[key], "foil": entry[name]}
    for key in ("scores", "token_scores", "completeness_error"):
        found[key] = explanation[key] and {**explanation[key], **entry[key]}
    return found


def main_view(explanation: Mapping[str, Any]) -> str:
    scores = explanation["scores"]
    return next((name for name in ("contrastive", "target", "foil") if scores[name] is not None), "target")


def ranked(explanation: Mapping[str, Any], scores: Sequence[float | None] | None) -> list[RankedUnit]:
    """The units that the model saw, the highest of these scores first."""
    columns = zip(explanation["words"], scores or (), explanation["segments"], explanation["offsets"], strict=False)
    units = [
        RankedUnit(text=text, score=score, segment=segment, offsets=offsets)
        for text, score, segment, offsets in columns
        if score is not None
    ]
    return sorted(units, key=lambda unit: -unit["score"])


def plain(text: str) -> str:
    """The text with each control character spelled out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda match: match.group().encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def label(name: str | None) -> str:
    if name is None:
        return "none"
    return shortened(plain(name.strip()), LONGEST_NAME) or repr(name)


def shortened(text: str, size: int) -> str:
    return text if len(text) <= size else text[: size - 1].rstrip() + "…"


def lines(explanation: Mapping[str, Any]) -> Iterator[Line]:
    """The contrast comes first. A side alone is mostly of one colour, as a raw logit has an offset."""
    for view in ("contrastive", "target", "foil"):
        scores = explanation["scores"][view]
        if scores is not None:
            scale = max((abs(score) for score in scores if score is not None), default=0.0)
            title = contrast(explanation) if view == "contrastive" else side_title(explanation, view)
            yield Line(view, title, list(_pieces(explanation, view)), scale)


def contrast(explanation: Mapping[str, Any]) -> str:
    if explanation["foil"] is None:
        return _named(explanation, "target")
    return " rather than ".join(_named(explanation, side) for side in ("target", "foil"))


def title(result: Mapping[str, Any]) -> str:
    if picked(result):
        return "Why this continuation?" if "steps" in result else "Why these entities?"
    return question(result)


def question(explanation: Mapping[str, Any]) -> str:
    if explanation.get("at"):
        return f"Why is “{_asked_word(explanation)}” {contrast(explanation)}?"
    if explanation["foil"] is None and not is_whole(explanation) and not explanation.get("spans"):
        return f"Why is {contrast(explanation)} {explanation['logits']['target']:.3g}?"
    return f"Why {contrast(explanation)}?"


def _named(explanation: Mapping[str, Any], side: str) -> str:
    """What the scores are about: the one output of a model that has no more, and one token of a longer answer."""
    name, compared = explanation[side], explanation["compared_tokens"]
    if explanation.get("choices"):
        return f"choice {explanation['spans'][side][0] - 1}"
    if explanation.get("focus") and side == "target":
        return f"“{label(name[slice(*explanation['focus'])])}” in “{label(name)}”"
    if explanation.get("spans") or is_whole(explanation):
        return f"“{label(name)}”"
    if explanation["foil"] is None and not explanation.get("at"):
        return "the score" if name == "LABEL_0" else f"the {label(name)} score"
    if compared and compared[side].strip() != name.strip():
        return f"“{label(compared[side])}” in “{label(name)}”"
    return label(name)


def is_whole(explanation: Mapping[str, Any]) -> bool:
    return explanation.get("answer") in WHOLE_ANSWERS


def is_signed(explanation: Mapping[str, Any]) -> bool:
    return explanation["method"] != "gradient_norm"


def notes(explanation: Mapping[str, Any]) -> list[str]:
    answer = f"prediction: {label(explanation['prediction'])}"
    if explanation["foil"] is None and not explanation.get("spans"):
        answer = f"score: {explanation['logits']['target']:.3g}"
    found = [answer] * (not is_whole(explanation)) + [f"method: {plain(explanation['method'])}"]
    if explanation.get("answer") == "mean":
        found.append("scores are per token of an answer")
    if errors := [error for error in (explanation.get("completeness_error") or {}).values() if error is not None]:
        found.append(f"completeness error: up to {max(errors):.2g}")
    if explanation["truncated"]:
        found.append("truncated: the model did not see the struck-out words")
    if explanation.get("answer_truncated"):
        found.append("the answer is cut off at max_new_tokens")
    if cut := explanation.get("cut_documents"):
        found.append(f"cut: document {', '.join(map(str, cut))}")
    return found


def side_title(explanation: Mapping[str, Any], side: str) -> str:
    probability = explanation["probabilities"][side]
    if probability is None:
        return f"{_named(explanation, side)} (output {explanation['logits'][side]:.3g})"
    percent = f"{probability:.1%}" if probability >= 0.001 else "<0.1%"
    return f"{_named(explanation, side)} ({'>99.9%' if percent == '100.0%' else percent})"


def _asked_word(explanation: Mapping[str, Any]) -> str:
    start, end = explanation["at"]
    return label(explanation["text"][start:end])


def _segments(explanation: Mapping[str, Any]) -> Iterator[tuple[int, str, str]]:
    """The number, the heading and the text of each that is drawn."""
    yield 0, "", explanation["text"]
    if choices := explanation.get("choices"):
        for segment, _, _ in explanation["spans"].values():
            yield segment, f"choice {segment - 1}: ", choices[segment - 1]
    elif explanation["text_pair"] is not None:
        yield 1, "", explanation["text_pair"]
    if explanation.get("dropped"):
        yield explanation["segments"][-1], f"{DROPPED}: ", explanation["dropped"]


def _asked(explanation: Mapping[str, Any], view: str) -> list[list[int]]:
    if explanation.get("at"):
        return [[0, *explanation["at"]]]
    spans = {} if explanation.get("choices") else explanation.get("spans") or {}
    return [span for side, span in spans.items() if span and view in (side, "contrastive")]


def _pieces(explanation: Mapping[str, Any], view: str) -> Iterator[Piece]:
    units, asked = units_by_segment(explanation, explanation["scores"][view]), _asked(explanation, view)
    for segment, heading, text in _segments(explanation):
        if segment:
            yield Piece("\n")
        if heading:
            yield Piece(heading, is_heading=True)
        yield from pieces_of(text, units[segment], [span[1:] for span in asked if span[0] == segment])


def units_by_segment(
    explanation: Mapping[str, Any], scores: Sequence[float | None] | None
) -> defaultdict[int, list[Scored]]:
    units = defaultdict(list)
    for segment, offsets, score in zip(explanation["segments"], explanation["offsets"], scores or (), strict=False):
        units[segment].append((offsets, score))
    return units


def pieces_of(text: str, units: Sequence[Scored], asked: Sequence[Sequence[int]] = ()) -> Iterator[Piece]:
    cursor = 0
    for (start, end), score in units:
        yield Piece(plain(text[cursor:start]))
        yield Piece(plain(text[start:end]), True, score, any(low < end and start < high for low, high in asked))
        cursor = end
    yield Piece(plain(text[cursor:]))
