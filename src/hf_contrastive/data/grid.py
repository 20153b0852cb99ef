"""From a grid of cells, as in a CSV file or a sheet, to a table: finding the header, and skipping empty rows."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from hf_contrastive.data.table import NEVER_TEXT, TEXT_NAMES, BadRow, Reading, Table, TableRow, column_key
from hf_contrastive.errors import InputError

HEAD = 100  # the rows in which a header is looked for
FENCE = "```"  # around a table that was copied from a chat or from Markdown
Cells = Sequence[str]
Grid = Callable[[], Iterator[Cells | BadRow]]


def head_of(grid: Grid, reading: Reading) -> list[Cells]:
    return [[] if isinstance(row, BadRow) else row for row in islice(grid(), HEAD + (reading.header_row or 0))]


def names_a_text(cells: Cells, reading: Reading) -> bool:
    names = [reading.text_column] if reading.text_column else [name for group in TEXT_NAMES for name in group]
    return not set(map(column_key, names)).isdisjoint(map(column_key, cells))


def find_header(head: Sequence[Cells], reading: Reading) -> int | None:
    """The index of the row that names the columns: -1 if there is none, and `None` if there are no rows."""
    filled = [index for index, cells in enumerate(head) if _count(cells)]
    if not filled or (reading.header_row or 0) > len(head):
        return None
    if reading.header_row is not None:
        return reading.header_row - 1
    named = next((index for index in filled if names_a_text(head[index], reading)), None)
    if named is not None and not _is_value(head, named, filled):
        return named
    usual = Counter(_extent(head[index]) for index in reversed(filled)).most_common(1)[0][0]
    return next((i for i in filled if _extent(head[i]) >= usual and 2 * _count(head[i]) >= usual), filled[0])


def table_of_grid(name: str, grid: Grid, reading: Reading) -> Table:
    head = head_of(grid, reading)
    at = find_header(head, reading)
    if at is None:
        raise InputError(f"{name} has no rows{' below --header-row' if reading.header_row else ''}. Check the file.")
    header = [cell.strip() for cell in head[at]] if at >= 0 else []
    below = [cells for cells in head[at + 1 :] if _count(cells)]
    if reading.header_row is None:
        _check_header(name, head, at, reading)
    if repeated := [cell for cell, count in Counter(filter(None, header)).items() if count > 1]:
        raise InputError(f"{name} has more than one column named {repeated[0]!r}. Give each a name of its own.")
    width = len(header) or max(map(len, below), default=0)
    # Some programs end each row, but not the header, with a separator.
    allowed = max(width, min(map(len, below), default=0))
    names = [(header[i] if header else "") or f"column_{i + 1}" for i in range(width)]
    used = {i for i in range(width) if (header and header[i]) or any(_count(cells[i : i + 1]) for cells in below)}
    is_fenced = any("".join(cells).startswith(FENCE) for cells in head[: max(at, 0)])

    def rows() -> Iterator[TableRow]:
        for cells in islice(grid(), at + 1, None):
            if isinstance(cells, BadRow):
                yield cells
            elif is_fenced and "".join(cells).strip() == FENCE:
                continue
            elif _count(cells) and (len(cells) > allowed or _extent(cells) > width):
                yield BadRow(f"It has {len(cells)} cells for {width} columns. Put a text with separators in quotes.")
            elif _count(cells):
                padded = enumerate([*cells[:width], *[""] * (width - len(cells))])
                yield {names[i]: cell for i, cell in padded if i in used or cell.strip()}

    return Table(name, [names[i] for i in sorted(used)], rows)


def _check_header(name: str, head: Sequence[Cells], at: int, reading: Reading) -> None:
    """A guess must not cost a row without a word."""
    if _count(head[at]) == 1 and not reading.text_column and not names_a_text(head[at], reading):
        raise InputError(
            f"{name} starts with {''.join(head[at])!r:.60}, which may be a column's name or the first text. Pass it "
            "as --text-column (text_column=) if it is a name, or pass --header-row 0 (header_row=0) if the file has no "
            "header."
        )
    if any(map(_count, head[:at])):
        warnings.warn(
            f"Row {at + 1} of {name} is taken as the header, and the rows above it are skipped. "
            "If that is wrong, pass --header-row (header_row=).",
            stacklevel=2,
        )


def _is_value(head: Sequence[Cells], named: int, filled: Sequence[int]) -> bool:
    """Whether a cell such as "text" or "review" stands in a row of data, below the real header."""
    above = [head[index] for index in filled if index < named and _could_head(head[index], head[named])]
    if named and _could_head(head[named - 1], head[named]):
        return True
    is_data = named == filled[-1] or any(cell.strip().isdecimal() for cell in head[named])
    return bool(above) and (is_data or (len(above) > 1 and not NEVER_TEXT.isdisjoint(map(column_key, above[0]))))


def _could_head(above: Cells, cells: Cells) -> bool:
    return _count(above) > 1 and _count(above[1:]) >= _count(cells[1:])  # pandas gives its first column no name


def _count(cells: Cells) -> int:
    return sum(1 for cell in cells if cell.strip())


def _extent(cells: Cells) -> int:
    return max((index for index, cell in enumerate(cells, 1) if cell.strip()), default=0)
