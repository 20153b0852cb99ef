"""How a diagnosis shows one text: as a heat map, or as a short passage."""

from collections.abc import Sequence
from typing import NamedTuple

from hf_contrastive.data.label_sets import as_cell
from hf_contrastive.data.labelled import texts_of
from hf_contrastive.data.table import DataRow
from hf_contrastive.diagnosis.terms import stems
from hf_contrastive.display import layout
from hf_contrastive.display.cards import Card
from hf_contrastive.evaluation.report import EXCERPT_WORDS, excerpt_card
from hf_contrastive.result_types import ExplanationFields
from hf_contrastive.text.phrases import compared
from hf_contrastive.text.spans import Span
from hf_contrastive.text.swapping import Swap
from hf_contrastive.text.words import split_words

PASSAGE = 300  # characters
_BETWEEN_TEXTS = " | "


class Piece(NamedTuple):
    text: str
    tag: str | None = None  # "b", "del" or "ins"


def error_card(explanation: ExplanationFields, row: DataRow, model: str = "", marked: Sequence[Span] = ()) -> Card:
    """The words inside `marked` are underlined."""
    mask = [
        any(span.segment == segment and span.start <= start < span.end for span in marked)
        for segment, (start, _) in zip(explanation.segments, explanation.offsets, strict=True)
    ]
    notes = [model, row["row"], row["group"] and f"group: {row['group']}"]
    if explanation.prediction == explanation.target and (probability := explanation.probabilities["target"]):
        notes.append(f"{probability:.0%} sure")
    annotated = ExplanationFields(explanation, gold=as_cell(row["label"]) or "none", notes=list(filter(None, notes)))
    return excerpt_card(annotated, {"contrastive": mask})


def words_shown(row: DataRow) -> int:
    return min(len(split_words(texts_of(row))), EXCERPT_WORDS)


def passage(row: DataRow, words: Sequence[str] = ()) -> list[Piece]:
    """The row's start, or the part around the first of the `words`. Any word with one of their stems is bold."""
    text, wanted = _BETWEEN_TEXTS.join(texts_of(row)), stems(words)
    spans = list(split_words([text])) if words else []
    own = stems([compared(text[span.start : span.end]) for span in spans])
    centre = spans[own.index(wanted[0])].start if wanted and wanted[0] in own else 0
    marks = {x: [Piece(text[x.start : x.end], "b")] for x, stem in zip(spans, own, strict=True) if stem in wanted}
    return _pieces(text, marks, centre, PASSAGE)


def swapped_passage(row: DataRow, swap: Swap) -> list[Piece]:
    texts = texts_of(row)
    text, shifts = _BETWEEN_TEXTS.join(texts), [0, len(texts[0]) + len(_BETWEEN_TEXTS)]
    marks = {
        Span(0, start + shifts[x], end + shifts[x]): [Piece(texts[x][start:end], "del"), Piece(new, "ins")]
        for (x, start, end), new, _ in swap.replacements(texts)
    }
    return _pieces(text, marks, min(marks).start, 2 * PASSAGE)


def _pieces(text: str, marks: dict[Span, list[Piece]], centre: int, size: int) -> list[Piece]:
    cursor = max(min(centre - size // 2, len(text) - size), 0)
    cursor = cursor and (text.find(" ", cursor, centre) + 1 or cursor)
    end = len(text) if cursor + size >= len(text) else max(text.rfind(" ", cursor, cursor + size), cursor + size - 30)
    pieces = [Piece("… ")] * bool(cursor)
    for span, marked in marks.items():
        if cursor <= span.start and span.end <= end:
            pieces += [Piece(text[cursor : span.start]), *marked]
            cursor = span.end
    pieces.append(Piece(text[cursor:end] + " …" * (end < len(text))))
    return [piece._replace(text=layout.plain(piece.text)) for piece in pieces]
