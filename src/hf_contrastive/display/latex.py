"""Heat maps as LaTeX, and any text as LaTeX that compiles."""

import unicodedata
import warnings

import regex

from hf_contrastive.display import layout
from hf_contrastive.display.printed import UNBROKEN, Block, blocks_of, caption, scale_ends, shade
from hf_contrastive.result_types import Drawable

# Beyond these, pdfLaTeX's fonts stop the run.
_TYPESET = regex.compile(
    r"[ -~\u00a1-\u00ac\u00ae-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e"
    r"\u2013\u2014\u2018\u2019\u201c\u201d\u2026\u20ac]"
)
_COMMANDS = {
    **{sign: rf"\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # which a command before them would take for its own
    **{sign: f"{sign}{{}}" for sign in "-,"},  # two of these would join
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\textquotedbl{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# A character that pdfLaTeX lacks is shown by its number. XeLaTeX and LuaLaTeX show it if their font has it.
CHARACTER = r"\providecommand\hfcchar[1]{\ifdefined\Umathchar\symbol{" '"' r"#1}\else{\scriptsize[U+#1]}\fi}" "\n"
_START = r"""% To use this in a paper, load xcolor and T1 fonts, and copy the body of this document.
\documentclass{article}
\ifdefined\Umathchar\else\usepackage[T1]{fontenc}\fi
\usepackage{xcolor}
\pagestyle{empty}
\begin{document}
\providecommand\hfcword[2]{\colorbox[RGB]{#1}{\strut#2}}
"""


def escaped(text: str) -> str:
    text = unicodedata.normalize("NFC", regex.sub(r"\s", " ", text))
    return "".join(_COMMANDS.get(c, c) if _TYPESET.match(c) else rf"\hfcchar{{{ord(c):04X}}}" for c in text)


def document(result: Drawable) -> str:
    body = "".join(map(_paragraph, blocks_of(result))) + rf"{{\footnotesize {escaped(caption(result))}\par}}"
    if codes := list(dict.fromkeys(regex.findall(r"\\hfcchar\{(\w+)\}", body))):
        warnings.warn(
            f"pdfLaTeX's fonts lack {''.join(chr(int(code, 16)) for code in codes[:20])!r}, which it shows by their "
            "numbers. Compile with XeLaTeX or LuaLaTeX and a font for that script.",
            stacklevel=2,
        )
    settings = r"\begingroup\raggedright\setlength\fboxsep{0pt}\setlength\parindent{0pt}"
    return f"{_START}{CHARACTER}{settings}\n{body}\n\\endgroup\n\\end{{document}}\n"


def _paragraph(block: Block) -> str:
    """A word to a line of source, as TeX cannot read a very long one."""
    parts = []
    for piece in block.pieces:
        for part in UNBROKEN.findall(piece.text):
            parts.append(
                r"\leavevmode\par" if part == "\n" else r"\space" if part.isspace() else _word(block, piece, part)
            )
    content = "%\n".join(parts)
    if block.is_title:
        return rf"{{\bfseries {content}\par}}\nobreak" "\n"
    if block.scale is None:
        return rf"{content}\par\medskip" "\n"
    return rf"{content}\par\nobreak\smallskip{_colour_bar(block)}\medskip" "\n"


def _colour_bar(block: Block) -> str:
    low, high = (end.replace("-", "$-$") for end in scale_ends(block))
    bar = "%\n".join(_tinted(r"\kern3pt", step / 10, 1) for step in range(-10 * block.is_signed, 11))
    return rf"{{\scriptsize {low}~\mbox{{{bar}}}~{high}\par}}"


def _word(block: Block, piece: layout.Piece, part: str) -> str:
    text = rf"\underline{{{escaped(part)}}}" if piece.is_asked else escaped(part)
    if piece.score is not None:
        text = _tinted(text, piece.score, block.scale or 0)
    elif piece.is_word or piece.is_heading:
        text = rf"\textcolor{{gray}}{{{text}}}"
    return text + r"\penalty200{}" * (len(part) >= 24 or not part.isascii())


def _tinted(content: str, score: float, scale: float) -> str:
    return rf"\hfcword{{{','.join(map(str, shade(score, scale)))}}}{{{content}}}"
