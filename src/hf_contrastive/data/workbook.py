"""Spreadsheets. Every cell is read as text, as if the sheet had been saved as CSV."""

from collections.abc import Iterator
from datetime import date, time, timedelta
from functools import partial
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from hf_contrastive.data.grid import Cells, head_of, names_a_text, table_of_grid
from hf_contrastive.data.table import Reading, Table
from hf_contrastive.errors import InputError
from hf_contrastive.options import check_choice


def read_workbook(path: Path, reading: Reading) -> Table:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if reading.sheet is not None:
                check_choice("sheet", reading.sheet, book.sheet_names)
            names = book.sheet_names if reading.sheet is None else [reading.sheet]
            grids = {name: partial(_cells, book.get_sheet_by_name(name)) for name in names}
    except CalamineError as error:
        raise InputError(f"{path} is not a workbook that can be read ({error}). Save it again as .xlsx.") from error
    heads = {name: head for name, grid in grids.items() if (head := head_of(grid, reading))}
    with_texts = [name for name, head in heads.items() if any(names_a_text(cells, reading) for cells in head)]
    candidates = with_texts or list(heads) or names[:1]
    if len(candidates) > 1:
        raise InputError(f"{path} has the sheets {', '.join(map(repr, candidates))}. Choose one with --sheet (sheet=).")
    return table_of_grid(str(path), grids[candidates[0]], reading)


def _cells(sheet: CalamineSheet) -> Iterator[Cells]:
    if sheet.start is not None:
        for row in sheet.iter_rows():
            yield [_as_shown(value) for value in row]


def _as_shown(value: str | float | date | time | timedelta) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
