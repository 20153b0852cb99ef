"""A heat map as a figure for a paper: PNG, SVG or PDF."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import matplotlib
import regex
from matplotlib import colors, font_manager, patches
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.textpath import TextToPath

from hf_contrastive.display import layout
from hf_contrastive.display.printed import UNBROKEN, Block, blocks_of, shade
from hf_contrastive.errors import InputError

# In points. The width is that of a paper's text.
WIDTH, MARGIN, SIZE, LEADING, BAR = 455, 6, 9.5, 14.5, 38
MOST_LINES = 900  # a PDF page ends at 200 inches
FONTS = ("DejaVu Sans", "Noto Sans", "Noto Sans CJK SC", "Noto Sans Thai", "Noto Sans Devanagari", "Arial Unicode MS")
STYLE: Any = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42, "svg.hashsalt": "hf-contrastive"}
_RIGHT_TO_LEFT = regex.compile(r"\P{L}*[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_TWO_WORDS = {  # in a row, by whether they run from right to left
    True: regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]\W+[\p{Bidi_Class=R}\p{Bidi_Class=AL}]"),
    False: regex.compile(r"\p{Bidi_Class=L}\W+\p{Bidi_Class=L}"),
}


class _Placed(NamedTuple):
    piece: layout.Piece
    x: float
    width: float


def figure(result: Mapping[str, Any], kind: str) -> bytes:
    blocks = blocks_of(result)
    lines: list[tuple[Block, list[_Placed]]] = []
    for block in blocks:
        lines += [(block, line) for line in _wrapped(block)] + [(block, [])] * (block.scale is not None)
    if len(lines) > MOST_LINES:
        raise InputError(
            f"This heat map has {len(lines):,} lines, and a figure holds {MOST_LINES}. Save it as .html or .tex, or "
            'explain with views=["contrastive"].'
        )
    _warn_of_missing("".join(piece.text for block in blocks for piece in block.pieces))
    tops = list(accumulate((LEADING if line else LEADING / 2 for _, line in lines), initial=float(MARGIN)))
    height = tops[-1] + BAR
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawing = Figure(figsize=(WIDTH / 72, height / 72))
        axes = drawing.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
        axes.set_axis_off()
        for (block, line), top in zip(lines, tops, strict=False):
            for placed in line:
                _draw(axes, block, placed, top)
        _colour_bar(drawing, height, any(block.is_signed for block in blocks))
        content = io.BytesIO()
        drawing.savefig(content, format=kind, dpi=min(300, 30_000 * 72 / height), facecolor="white")
    return content.getvalue()


def _wrapped(block: Block) -> Iterator[list[_Placed]]:
    room, is_mirrored = WIDTH - 2 * MARGIN, bool(_RIGHT_TO_LEFT.match("".join(x.text for x in block.pieces)))
    if _TWO_WORDS[not is_mirrored].search("".join(piece.text for piece in block.pieces)):
        message = "This text runs in two directions, and a figure sets all its words in one. Save it as .html instead."
        warnings.warn(message, stacklevel=2)
    line: list[_Placed] = []
    x = 0.0
    for cluster in _clusters(block.pieces):
        widths = [_width(piece.text, block.scale is None) for piece in cluster]
        is_break, is_space = cluster[0].text == "\n", cluster[0].text.isspace()
        for index, (piece, width) in enumerate(zip(cluster, widths, strict=True)):
            needed = sum(widths) if index == 0 and sum(widths) <= room else width
            if is_break or (line and x + needed > room):
                yield line
                line, x = [], 0.0
            if not is_break and (line or not is_space):
                line.append(_Placed(piece, MARGIN + (room - x - width if is_mirrored else x), width))
                x += width
    yield line


def _clusters(pieces: Sequence[layout.Piece]) -> Iterator[list[layout.Piece]]:
    """What stays on one line if it can: a space, or all from one space to the next."""
    cluster: list[layout.Piece] = []
    for piece in pieces:
        for part in UNBROKEN.findall(piece.text.replace("\t", " ")):
            if part.isspace():
                yield from filter(None, [cluster, [replace(piece, text=part)]])
                cluster = []
            else:
                cluster.append(replace(piece, text=part))
    yield from filter(None, [cluster])


def _draw(axes: Any, block: Block, placed: _Placed, top: float) -> None:
    piece, x, width = placed
    if piece.score is not None:
        tint = [channel / 255 for channel in shade(piece.score, block.scale or 0)]
        axes.add_artist(patches.Rectangle((x, top + 1), width, LEADING - 2, facecolor=tint, linewidth=0))
    if piece.is_asked:
        axes.plot([x, x + width], [top + LEADING - 2] * 2, color="black", linewidth=0.8)
    if not piece.text.isspace():
        ink = "grey" if piece.is_heading or (piece.is_word and piece.score is None) else "black"
        axes.text(x, top + LEADING - 4, piece.text, fontproperties=_font(block.scale is None), color=ink)


def _colour_bar(drawing: Figure, height: float, signed: bool) -> None:
    ends = (-1, 0, 1) if signed else (0, 1)
    palette = colors.LinearSegmentedColormap.from_list("", [[x / 255 for x in shade(end, 1)] for end in ends])
    place = drawing.add_axes((0.3, 26 / height, 0.4, 6 / height))
    bar = drawing.colorbar(ScalarMappable(colors.Normalize(ends[0], 1), palette), place, orientation="horizontal")
    bar.set_ticks(ends, labels=("against", "0", "for") if signed else ("0", "most"), fontsize=7)
    bar.set_label("score, as a share of the largest in its heat map", fontsize=7, labelpad=1)
    bar.ax.tick_params(length=2, pad=1)


@cache
def _families() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in FONTS if name in installed]


@cache
def _font(bold: bool) -> font_manager.FontProperties:
    return font_manager.FontProperties(family=_families(), size=SIZE, weight="bold" if bold else "normal")


def _width(text: str, bold: bool) -> float:
    with warnings.catch_warnings(action="ignore"):
        whole, bars = (
            TextToPath().get_text_width_height_descent(x, _font(bold), False)[0] for x in (f"|{text}|", "||")
        )
    return whole - bars  # between two bars, so that spaces and side bearings count


def _warn_of_missing(text: str) -> None:
    fonts = [
        font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[name]))) for name in _families()
    ]
    missing = [c for c in dict.fromkeys(text) if c.isprintable() and not any(x.get_char_index(ord(c)) for x in fonts)]
    if missing:
        warnings.warn(
            f"The fonts lack {''.join(missing[:20])!r}, which are drawn as boxes. Install the Noto fonts for that "
            "script, or save as .html.",
            stacklevel=2,
        )
