"""What `templates/heatmap.html` shows of one result."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hf_contrastive.display import layout, sources
from hf_contrastive.display.diffs import Diffs, diffs
from hf_contrastive.display.source_cards import AnswerSources, answer_sources
from hf_contrastive.display.verdicts import Remark, remarks
from hf_contrastive.result_types import SIDES, Drawable, ExplanationFields, ViewName

ViewMasks = Mapping[ViewName, Sequence[int]]  # for any view, a mask of the words to underline


class HeatMap(NamedTuple):
    """One explanation: its `lines`, or for an answer from documents its `sources`."""

    title: str
    header: str
    signed: bool
    lines: Sequence[layout.Line] = ()
    folded_sides: str | None = None  # the title under which all lines but the first are folded
    sources: AnswerSources | None = None
    remarks: Sequence[Remark] = ()
    diffs: Diffs | None = None


class Card(NamedTuple):
    """One result, with a heat map for each step, entity or foil."""

    text: str
    filters: dict[str, str]  # what the page of a corpus finds it by
    prompt: str | None  # what stands above the choice of panes, or says that there is none
    panes: list[HeatMap]


def card_of(result: Drawable, marks: ViewMasks | None = None, folded: bool = False) -> Card:
    """If `folded`, each heat map shows one view until the reader asks for more."""
    panes = layout.panes(result)
    filters = {"row": str(result["row"])} if "row" in result else {}
    if not panes:
        return Card(result.text, filters, layout.NO_ENTITY, [])
    first = panes[0].explanation
    filters |= {"prediction": layout.label(first.prediction), "contrast": layout.contrast(first)}
    if first.check and not layout.picked(result):
        filters["check"] = first.check["verdict"]
    picked = layout.picked(result) or ("a foil" if len(panes) > 1 else None)
    heat_maps = [_heat_map(title, explanation, marks or {}, folded) for title, explanation in panes]
    return Card(result.text, filters, picked and f"Pick {picked}", heat_maps)


def _heat_map(title: str, explanation: ExplanationFields, marks: ViewMasks, folded: bool) -> HeatMap:
    header, signed = " · ".join(_notes(explanation)), layout.is_signed(explanation)
    heat_map = HeatMap(title, header, signed, remarks=remarks(explanation), diffs=diffs(explanation))
    if sources.has_sources(explanation):
        return heat_map._replace(sources=answer_sources(explanation))
    lines = [_marked(line, marks[line.view]) if line.view in marks else line for line in layout.lines(explanation)]
    if len(lines) > 1 and (folded or len(explanation.words) > layout.LONG_TEXT):
        sides = " and ".join(layout.side_title(explanation, side) for side in SIDES)
        return heat_map._replace(lines=lines, folded_sides=sides)
    return heat_map._replace(lines=lines)


def _notes(explanation: ExplanationFields) -> list[str]:
    """A report may add the keys `notes` and `gold` to an explanation, and a corpus adds `row`."""
    notes = [layout.plain(note) for note in explanation.get("notes", ())]
    if "row" in explanation:
        notes.append(f"row {explanation['row']}")
    if explanation.get("gold") is not None:
        notes.append(f"gold label: {layout.label(str(explanation['gold']))}")
    return notes + layout.notes(explanation)


def _marked(line: layout.Line, mask: Sequence[int]) -> layout.Line:
    marks = iter(mask)
    pieces = [piece._replace(is_marked=True) if piece.is_word and next(marks, 0) else piece for piece in line.pieces]
    return line._replace(pieces=pieces)
