"""CSV and TSV files. Every cell is text, so `NA`, `null` and `007` stay as typed.

The `csv` module parses them. Unlike pandas and Arrow, it can say which row is bad and carry on, a row at a time.
"""

import csv
import re
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from hf_contrastive.data.decoding import Opener, text_opener
from hf_contrastive.data.grid import Cells, find_header, head_of, names_a_text, table_of_grid
from hf_contrastive.data.table import BadRow, Reading, Table
from hf_contrastive.errors import InputError

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"  # for a file of one column, whose texts need no quotes


class CsvDialect(TypedDict, total=False):
    delimiter: str
    skipinitialspace: bool
    quoting: Literal[3]  # csv.QUOTE_NONE


def read_delimited(path: Path, reading: Reading) -> Table:
    opener = text_opener(path, reading.encoding)
    separator = (reading.separator or "").replace("\\t", "\t")
    if len(separator) > 1 or separator in ('"', "\n", "\r"):
        raise InputError(f"--separator (separator=) takes one character, such as ; or \\t, not {separator!r}.")
    if not separator:
        usual = "\t" if path.suffix.lower() == ".tsv" else ","
        fits = {candidate: _fit(opener, candidate, reading) for candidate in usual + SEPARATORS}
        separator = max(fits, key=fits.__getitem__)
        if len(_header(opener, separator, reading)[0]) == 1:
            separator = NO_SEPARATOR
    header, _ = _header(opener, separator, reading)
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
    dialect: CsvDialect = {"delimiter": separator, "skipinitialspace": spaced and any(header[1:])}
    if separator == "\t" and any(_is_unquoted(cells, len(header)) for cells in _cells(opener, **dialect)):
        dialect["quoting"] = csv.QUOTE_NONE  # as in GLUE, where a quote is part of the text
    elif len(header) > 1:
        _warn_of_swallowed(path, _cells(opener, **dialect), separator, len(header), spaced)
    return table_of_grid(str(path), partial(_cells, opener, **dialect), reading)


def _header(opener: Opener, separator: str, reading: Reading) -> tuple[Cells, list[Cells]]:
    """With this separator, the header (or else the first row) and the rows below it."""
    head = head_of(partial(_cells, opener, delimiter=separator), reading)
    at = find_header(head, reading)
    return ([], []) if at is None else (head[max(at, 0)], [cells for cells in head[at + 1 :] if cells])


def _fit(opener: Opener, separator: str, reading: Reading) -> tuple[bool, int]:
    header, below = _header(opener, separator, reading)
    named = names_a_text([cell.strip(' "') for cell in header], reading)
    return named, (len(header) > 1) * (1 + sum(len(cells) == len(header) for cells in below))


def _as_rows(cells: Cells | BadRow, separator: str, width: int) -> list[list[str]]:
    """The lines of a row with line breaks, if each would be a whole row by itself."""
    lines = [] if isinstance(cells, BadRow) else re.split(r"\r\n|[\r\n]", separator.join(cells))
    rows = [line.split(separator) for line in lines if line]
    return rows if len(rows) > 1 and all(len(row) == width for row in rows) else []


def _is_unquoted(cells: Cells | BadRow, width: int) -> bool:
    """No writer that quotes would have made this: a stray quote, or rows with ids or labels inside one cell."""
    columns = zip(*_as_rows(cells, "\t", width), strict=True)
    return isinstance(cells, BadRow) or any(all(map(str.isdecimal, x)) or len(set(x)) == 1 for x in columns)


def _warn_of_swallowed(path: Path, rows: Iterator[Cells | BadRow], separator: str, width: int, spaced: bool) -> None:
    line = 1
    for cells in rows:
        last = cells.last_line if isinstance(cells, BadRow) else line + len(re.findall(r"\r\n|[\r\n]", " ".join(cells)))
        lines = _as_rows(cells, separator, width)
        # Prose has a space after each comma, or a blank line between paragraphs.
        is_prose = not spaced and all(cell.startswith(" ") for row in lines[1:] for cell in row[1:])
        if len(lines) > last - line and not is_prose:
            warnings.warn(
                f"Lines {line} to {last} of {path} look like rows, and are read as one, as a quote opens in the first "
                "and closes in the last. If they are rows, put those two cells in quotes, and double those inside.",
                stacklevel=2,
            )
            return
        line = last + 1


def _cells(opener: Opener, **dialect: Unpack[CsvDialect]) -> Iterator[Cells | BadRow]:
    with opener(newline="") as file:
        reader = csv.reader(file, strict=True, **dialect)
        while True:
            first, limit = reader.line_num + 1, csv.field_size_limit(2**31 - 1)  # a setting of the whole process
            try:
                cells: Cells | BadRow = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                lines = f"Line {first} has" if reader.line_num == first else f"Lines {first} to {reader.line_num} have"
                reason = f"{lines} a stray quote ({error}). Put the cell in quotes, and double those inside it."
                cells = BadRow(reason, reader.line_num)
            finally:
                csv.field_size_limit(limit)
            yield cells
