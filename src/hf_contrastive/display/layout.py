"""What a heat map says, whatever it is drawn on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import regex

from hf_contrastive.explanation import Explanation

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
    sides = [explanation[side] for side in ("target", "foil")]
    return " rather than ".join(label(side) for side in sides if side is not None)


def is_signed(explanation: Mapping[str, Any]) -> bool:
    return explanation["method"] != "gradient_norm"


def notes(explanation: Mapping[str, Any]) -> list[str]:
    found = [f"prediction: {label(explanation['prediction'])}", f"method: {plain(explanation['method'])}"]
    compared = explanation["compared_tokens"]
    if compared and any(compared[side].strip() != explanation[side].strip() for side in compared):
        found.append(f"compared at the tokens {label(compared['target'])} and {label(compared['foil'])}")
    if errors := [error for error in (explanation.get("completeness_error") or {}).values() if error is not None]:
        found.append(f"completeness error: up to {max(errors):.2g}")
    if explanation["truncated"]:
        found.append("truncated: the model did not see the struck-out words")
    return found


def _side(explanation: Mapping[str, Any], side: str) -> str:
    probability = explanation["probabilities"][side]
    if probability is None:
        return f"{label(explanation[side])} (output {explanation['logits'][side]:.3g})"
    percent = f"{probability:.1%}" if probability >= 0.001 else "<0.1%"
    return f"{label(explanation[side])} ({'>99.9%' if percent == '100.0%' else percent})"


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
