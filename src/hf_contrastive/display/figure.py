"""A heat map as a figure for a paper: PNG, SVG or PDF."""

import io
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

import regex
from matplotlib import font_manager, patches
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.textpath import TextToPath

from hf_contrastive.display import layout
from hf_contrastive.display.drawing import drawing_with
from hf_contrastive.display.printed import UNBROKEN, Block, blocks_of, caption, scale_ends, shade
from hf_contrastive.errors import InputError
from hf_contrastive.result_types import Drawable

# In points. The width is that of a paper's text.
WIDTH, MARGIN, LEADING, SMALL_LEADING = 455, 6, 14.5, 10
BAR_WIDTH, BAR_HEIGHT = 84, 5
ROOM = WIDTH - 2 * MARGIN
MOST_LINES = 900  # a PDF page ends at 200 inches
FONTS = ("DejaVu Sans", "Noto Sans", "Noto Sans CJK SC", "Noto Sans Thai", "Noto Sans Devanagari", "Arial Unicode MS")
TEXT, TITLE, SMALL = (9.5, "normal"), (9.5, "bold"), (7.0, "normal")
Face = tuple[float, str]  # a size and a weight
# Letters that keep their shape beside any other, so that a word is as wide as its letters, but for kerning.
_UNJOINED = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Hangul}\p{P}0-9]{2,}")
_RIGHT_TO_LEFT = regex.compile(r"\P{L}*[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_TWO_WORDS = {  # in a row, by whether they run from right to left
    True: regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]\W+[\p{Bidi_Class=R}\p{Bidi_Class=AL}]"),
    False: regex.compile(r"\p{Bidi_Class=L}\W+\p{Bidi_Class=L}"),
}


class _Placed(NamedTuple):
    piece: layout.Piece
    x: float
    width: float


def figure(result: Drawable, kind: str) -> bytes:
    blocks = blocks_of(result)
    note = caption(result)
    with drawing_with({"pdf.fonttype": 42}):
        lines = list(islice(_lines(blocks), MOST_LINES + 1))
        if len(lines) > MOST_LINES:
            raise InputError(
                f"A figure holds {MOST_LINES} lines, and this heat map needs more. Save it as .html or .tex, or "
                "explain a shorter text."
            )
        _warn_of_directions(blocks)
        warn_of_missing(note + "".join(piece.text for block in blocks for piece in block.pieces))
        note_lines = ["".join(x.piece.text for x in line) for line in _wrapped([layout.Piece(note)], SMALL)]
        end = MARGIN + len(lines) * LEADING
        height = end + len(note_lines) * SMALL_LEADING + MARGIN
        drawing = Figure(figsize=(WIDTH / 72, height / 72))
        axes = drawing.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
        axes.set_axis_off()
        for number, (block, line) in enumerate(lines):
            if line is None:
                _draw_colour_bar(axes, block, MARGIN + number * LEADING)
            for placed in line or ():
                _draw(axes, block, placed, MARGIN + number * LEADING)
        for number, text in enumerate(note_lines, 1):
            axes.text(MARGIN, end + number * SMALL_LEADING - 2, text, fontproperties=_font(SMALL))
        content = io.BytesIO()
        drawing.savefig(content, format=kind, dpi=min(300, 30_000 * 72 / height))
    return content.getvalue()


def _lines(blocks: Sequence[Block]) -> Iterator[tuple[Block, list[_Placed] | None]]:
    """`None` stands for the colour bar under a heat map, each of which has its own scale."""
    for block in blocks:
        yield from ((block, line) for line in _wrapped(block.pieces, _face(block)))
        if block.scale is not None:
            yield block, None


def _wrapped(pieces: Sequence[layout.Piece], face: Face) -> Iterator[list[_Placed]]:
    is_mirrored = bool(_RIGHT_TO_LEFT.match("".join(piece.text for piece in pieces)))
    line: list[_Placed] = []
    x = 0.0
    for cluster in _clusters(pieces):
        widths = [_width(piece.text.replace("\n", " "), face) for piece in cluster]
        is_break, is_space = cluster[0].text == "\n", cluster[0].text.isspace()
        for index, (piece, width) in enumerate(zip(cluster, widths, strict=True)):
            needed = sum(widths) if index == 0 and sum(widths) <= ROOM else width
            if is_break or (line and x + needed > ROOM):
                yield line
                line, x = [], 0.0
            if not is_break and (line or not is_space):
                line.append(_Placed(piece, MARGIN + (ROOM - x - width if is_mirrored else x), width))
                x += width
    yield line


def _clusters(pieces: Sequence[layout.Piece]) -> Iterator[list[layout.Piece]]:
    """What stays on one line if it can: a space, or all from one space to the next."""
    cluster: list[layout.Piece] = []
    for piece in pieces:
        for part in UNBROKEN.findall(piece.text.replace("\t", " ")):
            if part.isspace():
                yield from filter(None, [cluster, [piece._replace(text=part)]])
                cluster = []
            else:
                cluster.append(piece._replace(text=part))
    yield from filter(None, [cluster])


def _draw(axes: Axes, block: Block, placed: _Placed, top: float) -> None:
    piece, x, width = placed
    if piece.score is not None:
        tint = [channel / 255 for channel in shade(piece.score, block.scale or 0)]
        axes.add_artist(patches.Rectangle((x, top + 1), width, LEADING - 2, facecolor=tint, linewidth=0))
    if piece.is_asked:
        axes.plot([x, x + width], [top + LEADING - 2] * 2, color="black", linewidth=0.8)
    if not piece.text.isspace():
        ink = "grey" if piece.is_heading or (piece.is_word and piece.score is None) else "black"
        axes.text(x, top + LEADING - 4, piece.text, fontproperties=_font(_face(block)), color=ink)


def _draw_colour_bar(axes: Axes, block: Block, top: float) -> None:
    low, high = (end.replace("-", "\u2212") for end in scale_ends(block))
    left, steps = MARGIN + _width(low, SMALL) + 3, range(-10 * block.is_signed, 11)
    for place, step in enumerate(steps):  # each reaches to the end, so that no seam shows between two
        start, tint = BAR_WIDTH * place / len(steps), [channel / 255 for channel in shade(step, 10)]
        axes.add_artist(
            patches.Rectangle((left + start, top + 3), BAR_WIDTH - start, BAR_HEIGHT, facecolor=tint, linewidth=0)
        )
    frame = patches.Rectangle((left, top + 3), BAR_WIDTH, BAR_HEIGHT, fill=False, edgecolor="grey", linewidth=0.3)
    axes.add_artist(frame)
    for x, end in ((MARGIN, low), (left + BAR_WIDTH + 3, high)):
        axes.text(x, top + 3 + BAR_HEIGHT, end, fontproperties=_font(SMALL), color="dimgrey")


def _face(block: Block) -> Face:
    return TITLE if block.is_title else TEXT


@cache
def font_families() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in FONTS if name in installed]


@cache
def _font(face: Face) -> font_manager.FontProperties:
    return font_manager.FontProperties(family=font_families(), size=face[0], weight=face[1], style="normal")


@lru_cache(maxsize=20_000)
def _width(text: str, face: Face) -> float:
    if _UNJOINED.fullmatch(text):
        return sum(_width(letter, face) for letter in text)
    return _measured(f"|{text}|", face) - _bars(face)  # between two bars, so that spaces and side bearings count


@cache
def _bars(face: Face) -> float:
    return _measured("||", face)


def _measured(text: str, face: Face) -> float:
    return TextToPath().get_text_width_height_descent(text, _font(face), False)[0]


def _warn_of_directions(blocks: Sequence[Block]) -> None:
    texts = ["".join(piece.text for piece in block.pieces) for block in blocks]
    if any(_TWO_WORDS[not _RIGHT_TO_LEFT.match(text)].search(text) for text in texts):
        message = "This text runs in two directions, and a figure sets all its words in one. Save it as .html instead."
        warnings.warn(message, stacklevel=2)


def warn_of_missing(text: str) -> None:
    fonts = [
        font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[name])))
        for name in font_families()
    ]
    missing = [c for c in dict.fromkeys(text) if c.isprintable() and not any(x.get_char_index(ord(c)) for x in fonts)]
    if missing:
        warnings.warn(
            f"The fonts lack {''.join(missing[:20])!r}, which are drawn as boxes. Install the Noto fonts for that "
            "script, or save as .html.",
            stacklevel=2,
        )
