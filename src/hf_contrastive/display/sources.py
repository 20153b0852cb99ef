"""What the display of an answer's sources says, whatever it is drawn on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hf_contrastive.display import layout

RANKED = 5  # units on each side
AROUND = 30  # characters beside a word
LONGEST_UNIT = 300


class Source(NamedTuple):
    score: float
    where: str
    before: str
    text: str
    after: str


def has_sources(explanation: Mapping[str, Any]) -> bool:
    return layout.is_whole(explanation) or bool(explanation.get("documents"))


def texts(explanation: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The name and the text of each segment."""
    found = [("prompt" if explanation.get("messages") else "text", explanation["text"])]
    if explanation["text_pair"] is not None:
        found.append(("second text", explanation["text_pair"]))
    for index, document in enumerate(explanation.get("documents") or ()):
        fields = document if isinstance(document, Mapping) else {"text": document}
        title = f": {layout.label(str(fields['title']))}" if fields.get("title") else ""
        found.append((f"document {index}{title}", fields["text"]))
    if explanation.get("dropped"):
        found.append((layout.DROPPED, explanation["dropped"]))
    return found


def answers(explanation: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """For the target and any foil: its side, its text, and how likely it is."""
    found = []
    for side in ("target", "foil"):
        if explanation[side] is not None:
            chances = explanation.get("log_probabilities")
            chance = f"log-probability {chances[side]:.2f}" if chances else layout.side_title(explanation, side)
            found.append((side, explanation[side], chance))
    return found


def strongest(
    explanation: Mapping[str, Any], scores: Sequence[float | None] | None, count: int = RANKED
) -> dict[str, list[Source]]:
    """Under each heading, the units that weigh most."""
    ranking, segments = layout.ranked(explanation, scores), texts(explanation)
    around = AROUND if (explanation.get("unit") or "word") == "word" else 0

    def source(unit: Mapping[str, Any]) -> Source:
        (where, text), (start, end) = segments[unit["segment"]], unit["offsets"]
        before, after = text[max(start - around, 0) : start], text[end : end + around]
        before = before.partition(" ")[2] if start > around else before  # not the rest of a word
        after = after.rpartition(" ")[0] if end + around < len(text) else after
        parts = before.rpartition("\n")[2], layout.shortened(unit["text"], LONGEST_UNIT), after.partition("\n")[0]
        return Source(unit["score"], where, *(layout.plain(part).replace("\n", " ") for part in parts))

    sides = {
        "for" if layout.is_signed(explanation) else "strongest": [x for x in ranking[:count] if x["score"] > 0],
        "against": [unit for unit in ranking[: -count - 1 : -1] if unit["score"] < 0],
    }
    return {heading: list(map(source, units)) for heading, units in sides.items() if units}
