"""What a heat map says, whatever it is drawn on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import regex

from hf_contrastive.results.explanation import Explanation

RED, BLUE = (230, 57, 54), (38, 120, 235)
# Control characters could drive a terminal, and direction overrides could reorder what follows them.
_UNSAFE = regex.compile(r"[[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]--[\n\t]]", regex.VERSION1)


@dataclass(frozen=True)
class Piece:
    """A word with its score (`None` if it was cut off), or what lies between words."""

    text: str
    is_word: bool = False
    score: float | None = None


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
    """What a reader can choose from: the steps of a continuation, or the foils, or else the one explanation."""
    if "steps" in result:
        return [Pane(label(step["target"]), step) for step in result["steps"]]
    foils = [Explanation(result).against(own["foil"]) for own in result.get("foils") or ()]
    return [Pane(_side(own, "foil"), own) for own in foils] or [Pane("", result)]


def plain(text: str) -> str:
    """The text with each control character spelled out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda match: match.group().encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def label(name: str) -> str:
    return plain(name.strip()) or repr(name)


def lines(explanation: Mapping[str, Any]) -> Iterator[Line]:
    for view in ("target", "foil", "contrastive"):
        scores = explanation["scores"][view]
        if scores is not None:
            scale = max((abs(score) for score in scores if score is not None), default=0.0)
            title = contrast(explanation) if view == "contrastive" else _side(explanation, view)
            yield Line(view, title, list(_pieces(explanation, scores)), scale)


def contrast(explanation: Mapping[str, Any]) -> str:
    if explanation["foil"] is None:
        return _named(explanation, "target")
    return " rather than ".join(_named(explanation, side) for side in ("target", "foil"))


def question(explanation: Mapping[str, Any]) -> str:
    if explanation["foil"] is None:
        return f"Why is {contrast(explanation)} {explanation['logits']['target']:.3g}?"
    return f"Why {contrast(explanation)}?"


def _named(explanation: Mapping[str, Any], side: str) -> str:
    """What the scores are about: the one output of a model that has no more, and one token of a longer answer."""
    name, compared = explanation[side], explanation["compared_tokens"]
    if explanation["foil"] is None:
        return "the score" if name == "LABEL_0" else f"the {label(name)} score"
    if compared and compared[side].strip() != name.strip():
        return f"“{label(compared[side])}” in “{label(name)}”"
    return label(name)


def is_signed(explanation: Mapping[str, Any]) -> bool:
    return explanation["method"] != "gradient_norm"


def notes(explanation: Mapping[str, Any]) -> list[str]:
    answer = f"prediction: {label(explanation['prediction'])}"
    if explanation["foil"] is None:
        answer = f"score: {explanation['logits']['target']:.3g}"
    found = [answer, f"method: {plain(explanation['method'])}"]
    if errors := [error for error in (explanation.get("completeness_error") or {}).values() if error is not None]:
        found.append(f"completeness error: up to {max(errors):.2g}")
    if explanation["truncated"]:
        found.append("truncated: the model did not see the struck-out words")
    return found


def _side(explanation: Mapping[str, Any], side: str) -> str:
    probability = explanation["probabilities"][side]
    if probability is None:
        return f"{_named(explanation, side)} (output {explanation['logits'][side]:.3g})"
    percent = f"{probability:.1%}" if probability >= 0.001 else "<0.1%"
    return f"{_named(explanation, side)} ({'>99.9%' if percent == '100.0%' else percent})"


def _pieces(explanation: Mapping[str, Any], scores: list[float | None]) -> Iterator[Piece]:
    words = list(zip(explanation["segments"], explanation["offsets"], scores, strict=True))
    for segment, text in enumerate((explanation["text"], explanation["text_pair"])):
        if text is None:
            return
        if segment:
            yield Piece("\n")
        cursor = 0
        for own, (start, end), score in words:
            if own == segment:
                yield Piece(plain(text[cursor:start]))
                yield Piece(plain(text[start:end]), True, score)
                cursor = end
        yield Piece(plain(text[cursor:]))
