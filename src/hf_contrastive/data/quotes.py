"""Placing a span by the words that it quotes, for a tool whose offsets depend on its version and on the browser."""

import re
from collections.abc import Iterator
from functools import cached_property
from html.parser import HTMLParser
from itertools import product

from hf_contrastive.data.conversion import Remark, positions_by_count
from hf_contrastive.errors import InputError

_NEAREST = Remark(
    "with a span whose offsets miss the words that it quotes, which stand more than once, so that the nearest count",
    "Check those spans.",
)
_UNQUOTED = Remark(
    "with a span that quotes no words and follows an emoji or a CR LF, which tools count in different ways",
    'They count as Python counts them. Annotate with saveTextResult="yes" to be sure.',
)
_BLOCKS = {"p", "div", "br", "li", "tr", "td", "th", "blockquote", "pre", "h1", "h2", "h3", "h4", "h5", "h6"}


class QuotedText:
    """A text in which spans are placed. `remarks` collects the doubts."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.remarks: list[Remark] = []

    def place(self, start: int, end: int, quote: str | None) -> list[int]:
        if not quote or not quote.strip():
            if re.search("\r\n|[\U00010000-\U0010ffff]", self.text[:end]):
                self.remarks.append(_UNQUOTED)
            return [start, end]
        # Label Studio writes a line break in a quote as a backslash and an n, and may drop or add blank space.
        forms = list(dict.fromkeys("".join(form.split()) for form in (quote, quote.replace("\\n", "\n"))))
        for first, last in self._readings(start, end):
            if last <= len(self.text) and "".join(self.text[first:last].split()) in forms:
                return [first, last]
        pattern = "|".join(r"\s*".join(map(re.escape, form)) for form in forms if form)
        if not (matches := [match.span() for match in re.finditer(pattern, self.text)]):
            raise InputError(
                f"A span quotes {quote!r:.60}, which is not in the text {self.text!r:.60}. If another key holds the "
                "text that was marked, pass --text-column (text_column=)."
            )
        if len(matches) > 1:
            self.remarks.append(_NEAREST)
        return list(min(matches, key=lambda match: abs(match[0] - start)))

    def _readings(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        yield start, end
        for positions in self._countings:
            if start in positions and end in positions:
                yield positions[start], positions[end]

    @cached_property
    def _countings(self) -> list[dict[int, int]]:
        ways = product((False, True), repeat=2)
        return [positions_by_count(self.text, utf16=utf16, crlf_as_one=crlf) for utf16, crlf in ways if utf16 or crlf]


def shown_text(markup: str) -> str:
    """What a browser shows of HTML, with a line for each block."""
    parser = _TextParser()
    parser.feed(markup)
    parser.close()
    return "".join(parser.pieces).strip()


class _TextParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.is_hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.is_hidden = tag in ("script", "style", "title")
        self._break_line(tag)

    def handle_endtag(self, tag: str) -> None:
        self.is_hidden = False
        self._break_line(tag)

    def handle_data(self, data: str) -> None:
        if not self.is_hidden:
            self.pieces.append(data)

    def _break_line(self, tag: str) -> None:
        if tag in _BLOCKS and self.pieces and not self.pieces[-1][-1:].isspace():
            self.pieces.append("\n")
