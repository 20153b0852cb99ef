"""The units that get a score each: words, or longer spans of the texts."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import regex

from hf_contrastive.text.sentences import sentence_bounds
from hf_contrastive.text.spans import Span
from hf_contrastive.text.words import split_words

Bounds = Iterable[tuple[int, int]]

_BREAK = r"(?>\r\n|[\n\v\f\r\x85\u2028])"
_LINE_END = regex.compile(rf"{_BREAK}|\u2029")
_PARAGRAPH_END = regex.compile(rf"{_BREAK}[\t\p{{Zs}}]*+{_BREAK}|\u2029")
VISIBLE = regex.compile(r"[^\s\p{Z}\p{Cc}\p{Cf}]")
_LAST = regex.compile(VISIBLE.pattern, regex.REVERSE)


def split_units(texts: Sequence[str], unit: str, language: str | None = None) -> Sequence[Span]:
    """The units in order, without the blank space around them. None reaches from one text into the next.

    Tokens need a tokenizer, so words stand in for them here.
    """
    if unit in ("word", "token"):
        return split_words(texts)
    units = []
    for segment, text in enumerate(texts):
        for start, end in sentence_bounds(text, language) if unit == "sentence" else _SPLITTERS[unit](text):
            if first := VISIBLE.search(text, start, end):
                units.append(Span(segment, first.start(), (_LAST.search(text, start, end) or first).end()))
    return units


def _between(separator: regex.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for match in separator.finditer(text):
        yield start, match.start()
        start = match.end()
    yield start, len(text)


def _whole(text: str) -> Bounds:
    return [(0, len(text))]


_SPLITTERS: dict[str, Callable[[str], Bounds]] = {
    "line": lambda text: _between(_LINE_END, text),
    "paragraph": lambda text: _between(_PARAGRAPH_END, text),
    "message": _whole,
    "document": _whole,
}
