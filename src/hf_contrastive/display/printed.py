"""A heat map for print, where nothing can be picked or unfolded: titles and texts, one after another."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import regex

from hf_contrastive.display import layout, sources
from hf_contrastive.display.diffs import diffs
from hf_contrastive.display.verdicts import Remark, remarks
from hf_contrastive.result_types import Drawable, ExplanationFields

UNBROKEN = regex.compile(r"\s|(?:(?!\s)\X){1,24}")  # a blank, or as much of a word as is set in one piece


class Block(NamedTuple):
    pieces: list[layout.Piece]
    scale: float | None = None  # `None` for a text without scores
    is_signed: bool = False
    is_title: bool = False


def blocks_of(result: Drawable) -> list[Block]:
    panes = layout.panes(result)
    if not panes:
        return [_title(layout.NO_ENTITY), Block([layout.Piece(layout.plain(result.text))])]
    blocks: list[Block] = []
    told: set[Remark] = set()  # a caution that holds for every step stands once
    for _, explanation in panes:
        new = [remark for remark in remarks(explanation) if remark.kind != "caution" or remark not in told]
        told.update(new)
        blocks += [Block([layout.Piece(str(remark))]) for remark in new]
        blocks += [*_blocks(explanation, len(panes) > 1), *_diff_blocks(explanation)]
    return blocks


def caption(result: Drawable) -> str:
    """What a reader needs beside the heat maps: the model, if the result knows it, the method, and any caveat."""
    name = layout.model_name(result)
    notes = [layout.notes(pane.explanation) for pane in layout.panes(result)]
    shared = [note for note in notes[0] if all(note in others for others in notes)] if notes else []
    return " · ".join([*([f"model: {name}"] if name else []), *shared]).replace("struck-out", "grey")


def scale_ends(block: Block) -> tuple[str, str]:
    """The labels at the two ends of a heat map's colour bar."""
    scale = block.scale or 0.0
    return (f"against -{scale:.3g}", f"+{scale:.3g} for") if block.is_signed else ("0", f"{scale:.3g}")


def shade(score: float, scale: float) -> tuple[int, ...]:
    """Red and blue on white, which readers with any common kind of colour blindness tell apart."""
    strength = 0.75 * abs(score) / scale if scale else 0.0
    return tuple(round(255 + (channel - 255) * strength) for channel in (layout.RED if score >= 0 else layout.BLUE))


def _blocks(explanation: ExplanationFields, is_one_of_many: bool) -> Iterator[Block]:
    is_short = len(explanation.words) <= layout.LONG_TEXT and not is_one_of_many
    signed = layout.is_signed(explanation)
    lines = list(islice(layout.lines(explanation), None if is_short else 1))
    if sources.has_sources(explanation):
        yield _title(layout.question(explanation))
        units = layout.units_by_segment(explanation, explanation.scores[lines[0].view])
        pieces = []
        for segment, (name, text) in enumerate(sources.texts(explanation)):
            pieces += [
                layout.Piece("\n" * bool(segment) + f"{name}: ", is_heading=True),
                *layout.pieces_of(text, units[segment]),
            ]
        yield Block(pieces, lines[0].scale, signed)
        return
    for line in lines:
        yield _title(layout.question(explanation) if line.view == "contrastive" else line.title)
        yield Block(line.pieces, line.scale, signed)


def _diff_blocks(explanation: ExplanationFields) -> Iterator[Block]:
    if (edits := diffs(explanation)) is None:
        return
    greyed = ("old", "heading")
    yield _title(edits.title)
    for caption, pieces in edits.edits:
        marked = [
            layout.Piece(f"[{text}]" if kind == "old" else text, is_asked=kind == "new", is_heading=kind in greyed)
            for text, kind in pieces
        ]
        yield Block([*marked, layout.Piece(f"\n{caption}", is_heading=True)])


def _title(text: str) -> Block:
    return Block([layout.Piece(text)], is_title=True)
