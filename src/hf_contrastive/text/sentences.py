"""Where sentences begin and end, in prose and in Markdown."""

from collections.abc import Iterator

import regex
import sentencex

_LINE = regex.compile(r"[^\r\n]*(?:\r\n|[\r\n]|$)")
_TABLE_RULE = regex.compile(r"(?=.*\|)(?=.*-)[-:| \t]++\s*")  # the line under a table's header
_FRAMED_ROW = regex.compile(r"\s*\|.*\|\s*")
_HEADING = regex.compile(r" {0,3}#{1,6}[ \t]+\S")
_LIST_ITEM = regex.compile(r"[ \t]*(?:[-*+\u2022]|(?P<number>\d{1,3})[.)])[ \t]+(?=\S)")
_FENCE = regex.compile(r"[ \t]*+(?:```|~~~)[^`]*+$")
_CLOSING_EMPHASIS = regex.compile(r"(?<=\S)[*_`]++(?!\w)")
_QUOTE_OR_PARAGRAPH_END = regex.compile(r'"|\n[ \t\r]*\n')
_INCH = "\u2033"


def sentence_bounds(text: str, language: str | None) -> Iterator[tuple[int, int]]:
    """A table's row, a heading and a block of code are one sentence each, and a list's item starts a new one."""
    for start, prose_start, end in _blocks(text):
        prose = _with_inch_marks(text[prose_start:end])
        for sentence in sentencex.get_sentence_boundaries(language or "en", prose) if prose.strip() else ():
            stop = max(prose_start + sentence["end_index"], start)
            stop = closing.end() if (closing := _CLOSING_EMPHASIS.match(text, stop, end)) else stop
            yield start, stop
            start = stop
        yield start, end


def _blocks(text: str) -> Iterator[tuple[int, int, int]]:
    """Stretches that no sentence reaches out of: the start of each, the start of the prose in it, and its end."""
    lines = list(_LINE.finditer(text))
    start = prose_start = 0
    in_table = in_list = in_paragraph = in_code = False
    for line, following in zip(lines, [*lines[1:], None], strict=True):
        if is_fence := bool(_FENCE.match(line[0])):
            cut = line.end() if in_code else line.start()
            yield start, cut if in_code else prose_start, cut
            start = prose_start = cut
            in_code, in_paragraph = not in_code, False
        if is_fence or in_code:
            continue
        is_header = following is not None and bool(_TABLE_RULE.fullmatch(following[0]))
        in_table = "|" in line[0] and (in_table or is_header or bool(_FRAMED_ROW.fullmatch(line[0])))
        item = _LIST_ITEM.match(line[0])
        # As in Markdown, only the number 1 can start a list inside a paragraph. Another may end a wrapped sentence.
        if item and item["number"] not in (None, "1") and in_paragraph and not in_list:
            item = None
        in_paragraph = bool(line[0].strip())
        if in_table or _HEADING.match(line[0]):
            yield start, prose_start, line.start()
            yield line.start(), line.end(), line.end()
            start = prose_start = line.end()
            in_list = in_paragraph = False
        elif item:
            yield start, prose_start, line.start()
            start, prose_start, in_list = line.start(), line.start() + item.end(), True
    yield start, prose_start, len(text)


def _with_inch_marks(text: str) -> str:
    """sentencex ends no sentence between two quotation marks. One after a number that closes none is for inches."""
    is_quoted = False

    def replaced(mark: regex.Match[str]) -> str:
        nonlocal is_quoted
        if mark[0] == '"' and not is_quoted and text[mark.start() - 1 : mark.start()].isnumeric():
            return _INCH
        is_quoted = mark[0] == '"' and not is_quoted
        return mark[0]

    return _QUOTE_OR_PARAGRAPH_END.sub(replaced, text)
