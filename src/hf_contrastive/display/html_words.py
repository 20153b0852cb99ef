"""Coloured words as HTML."""

from collections.abc import Sequence
from html import escape

from hf_contrastive.display import layout


def coloured(line: layout.Line, mask: Sequence[int] = ()) -> str:
    marked = iter(mask)
    return "".join(_piece(line, piece, piece.is_word and bool(next(marked, 0))) for piece in line.pieces)


def _piece(line: layout.Line, piece: layout.Piece, marked: bool) -> str:
    text = f'<b class="marked">{escape(piece.text)}</b>' if marked else escape(piece.text)
    text = f"<u>{text}</u>" if piece.is_asked else text
    if not piece.is_word:
        return f"<small>{text}</small>" if piece.is_heading else text
    if piece.score is None:
        return f'<s data-score="cut off">{text}</s>'
    side = "for" if piece.score >= 0 else "against"
    return (
        f'<span class="{side}" style="--a:{line.strength(piece.score):.2f}" data-score="{piece.score:+.3g}">'
        f"{text}</span>"
    )
