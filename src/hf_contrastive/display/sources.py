"""What the display of an answer's sources says, whatever it is drawn on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hf_contrastive.display import layout
from hf_contrastive.result_types import SIDES, DocumentList, ExplanationFields, RankedUnit, SideName

RANKED = 5  # units on each side
AROUND = 30  # characters beside a word
LONGEST_UNIT = 300


class RankedPassage(NamedTuple):
    """A unit that weighs much, with the name of its text and the words around it."""

    score: float
    where: str
    before: str
    text: str
    after: str


def has_sources(explanation: ExplanationFields) -> bool:
    return layout.is_whole(explanation) or bool(explanation.documents)


def texts(explanation: ExplanationFields) -> list[tuple[str, str]]:
    """The name and the text of each segment."""
    segments = [("prompt" if explanation.messages else "text", explanation.text)]
    if explanation.text_pair is not None:
        segments.append(("second text", explanation.text_pair))
    segments += named_documents(explanation.documents or [])
    if explanation.dropped:
        segments.append((layout.DROPPED, explanation.dropped))
    return segments


def named_documents(documents: DocumentList) -> Iterator[tuple[str, str]]:
    """The name and the text of each."""
    for index, document in enumerate(documents):
        fields = document if isinstance(document, Mapping) else {"text": document}
        title = f": {layout.label(str(fields['title']))}" if fields.get("title") else ""
        yield f"document {index}{title}", str(fields["text"])


def answers(explanation: ExplanationFields) -> Iterator[tuple[SideName, str, str]]:
    """For the target and any foil: its side, its text, and how likely it is."""
    for side in SIDES:
        if explanation[side] is None:
            continue
        if explanation.log_probabilities:
            yield side, explanation[side], f"log-probability {explanation.log_probabilities[side]:.2f}"
        else:
            yield side, explanation[side], layout.side_title(explanation, side)


def strongest(
    explanation: ExplanationFields, scores: Sequence[float | None] | None, count: int = RANKED
) -> dict[str, list[RankedPassage]]:
    """Under each heading, the units that weigh most."""
    ranking = layout.ranked(explanation, scores)
    segments = texts(explanation)
    around = AROUND if (explanation.unit or "word") in ("word", "token") else 0

    def passage(unit: RankedUnit) -> RankedPassage:
        where, text = segments[unit["segment"]]
        start, end = unit["offsets"]
        before, after = text[max(start - around, 0) : start], text[end : end + around]
        before = before.partition(" ")[2] if start > around else before  # not the rest of a word
        after = after.rpartition(" ")[0] if end + around < len(text) else after
        parts = before.rpartition("\n")[2], layout.shortened(unit["text"], LONGEST_UNIT), after.partition("\n")[0]
        return RankedPassage(unit["score"], where, *(layout.plain(part).replace("\n", " ") for part in parts))

    sides = {
        "for" if layout.is_signed(explanation) else "strongest": [x for x in ranking[:count] if x["score"] > 0],
        "against": [unit for unit in ranking[: -count - 1 : -1] if unit["score"] < 0],
    }
    return {heading: list(map(passage, units)) for heading, units in sides.items() if units}
