"""`labels.csv`: rows whose labels `diagnose` doubts, as a person has corrected them in a spreadsheet."""

import os
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from hf_contrastive.data.copies import comparable
from hf_contrastive.data.label_sets import Answer, in_order
from hf_contrastive.data.labels import Rows, parsed_list, read_label, spelled_as
from hf_contrastive.data.sources import open_table
from hf_contrastive.data.table import DataRow, Reading, Table, checked_row
from hf_contrastive.display.phrasing import counted
from hf_contrastive.display.spreadsheet import restored
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.storage import digest
from hf_contrastive.text.words import folded

CorrectionFiles: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

COLUMNS = ("text", "text_pair", "label", "suggested", "drop", "reason", "score", "split", "row", "row_id")
FLAG = "--corrections (corrections=)"
_DROPS = dict.fromkeys(("x", "1", "y", "yes", "true", "drop"), True) | dict.fromkeys(
    ("0", "n", "no", "false", "keep"), False
)


class _Line(NamedTuple):
    label: JsonValue
    is_dropped: bool | None  # `False` says that a person has read the row, and keeps it
    split: str
    where: str


def row_id(row: DataRow) -> str:
    """From a row's texts and label, so that the data may be sorted or moved. No spreadsheet takes it for a number."""
    texts = [comparable(row.get(key) or "") for key in ("text", "text_pair")]
    labels = [row["label"]] if isinstance(row["label"], str) else row["label"]
    return f"r{digest([texts, sorted(map(folded, labels))])[:16]}"


def effect(before: Rows, after: Rows) -> dict[str, int]:
    """How many rows `Corrections.applied` changed."""
    return {"corrected": sum(row.get("corrected", False) for row in after), "dropped": len(before) - len(after)}


def warn_of_no_effect() -> None:
    warnings.warn(
        "The corrections change no row of this data. Edit their column `label`, or write x under `drop`. The column "
        "`suggested` is not read.",
        stacklevel=3,
    )


def refuse_corrections(table: Table) -> None:
    """As a dataset, the file would be only the doubtful rows."""
    if {"suggested", "drop", "row_id"}.issubset(table.columns):
        raise InputError(f"{table.name} holds corrections of another dataset. Pass it as {FLAG}, beside that one.")


@dataclass
class Corrections:
    """Of several files, the last that changes a row counts."""

    lines: dict[str, list[_Line]]
    paths: Sequence[Path]

    @classmethod
    def read(cls, files: CorrectionFiles | None, encoding: str | None = None) -> "Corrections":
        paths = [files] if isinstance(files, (str, os.PathLike)) else files or ()
        lines: dict[str, list[_Line]] = {}
        for key, line in (item for path in paths for item in _lines(path, encoding).items()):
            lines.setdefault(key, []).append(line)
        if paths and not lines:
            warn_of_no_effect()
        return cls(lines, [Path(path).expanduser().resolve() for path in paths])

    def applied(self, rows: Rows, classes: Sequence[str]) -> Rows:
        """Without the dropped rows. A listed row gets its `row_id`, and whether it was `corrected` and `reviewed`."""
        return list(self._applied(rows, classes)) if self.lines else rows

    def check_fit(self, rows: Rows, splits: Collection[str]) -> None:
        """`rows` are the data as it was read. Lines of other `splits` than these are for another command."""
        if not self.lines:
            return
        present = set(map(row_id, rows))
        strays = [line.where for key, (*_, line) in self.lines.items() if key not in present and line.split in splits]
        if present.isdisjoint(self.lines):
            raise InputError(
                "No row of the corrections is in this data, with its text and its earlier label. Pass the data that "
                f"was diagnosed, or leave {FLAG} out. For corrections of training rows, diagnose with --train."
            )
        if strays:
            warnings.warn(
                f"{counted(len(strays), 'correction')}, such as {strays[0]}, had no effect, as no row of the data has "
                "that text and label now. If you edited the data itself, that is as it should be.",
                stacklevel=2,
            )

    def _applied(self, rows: Rows, classes: Sequence[str]) -> Iterator[DataRow]:
        for row in rows:
            if (lines := self.lines.get(key := row_id(row))) is None:
                yield row
                continue
            is_set = isinstance(row["label"], tuple)
            labels = [None if line.is_dropped else _label(line, classes, is_set) for line in lines]
            if (label := next((x for x in reversed(labels) if x != row["label"]), row["label"])) is not None:
                is_corrected = label != row["label"]
                is_reviewed = is_corrected or any(line.is_dropped is False for line in lines)
                yield row | {"label": label, "corrected": is_corrected, "reviewed": is_reviewed, "row_id": key}


def _lines(path: str | os.PathLike[str], encoding: str | None) -> dict[str, _Line]:
    if not os.path.isfile(os.path.expanduser(path)):
        raise InputError(f"There is no file {path}. {FLAG} takes the labels.csv of a diagnosis.")
    table = open_table(path, Reading(text_column="row_id", encoding=encoding))
    ids, labels, drops, splits = map(table.column, ("row_id", "label", "drop", "split"))
    if not (ids and labels):
        raise InputError(
            f"{table.name} needs the columns `row_id` and `label`. Save a diagnosis's labels.csv as .csv or .xlsx."
        )
    lines: dict[str, _Line] = {}
    for number, read in enumerate(table.rows(), 1):
        row, where = checked_row(read, number, table), f"row {number} of {table.name}"
        key, drop, split = (table.cell(row, column) if column else None for column in (ids, drops, splits))
        if key is None:
            raise InputError(f"The `row_id` in {where} is empty. Correct other rows in the data itself.")
        if drop is not None and folded(str(drop)) not in _DROPS:
            raise InputError(f"The `drop` in {where} is {drop!r:.40}. Write x to leave the row out, no, or nothing.")
        is_dropped = None if drop is None else _DROPS[folded(str(drop))]
        line = _Line(restored(table.cell(row, labels)), is_dropped, folded(str(split)), where)
        if (earlier := lines.setdefault(folded(str(key)), line))[:2] != line[:2]:
            raise InputError(f"The same text is corrected differently in {earlier.where} and {where}. Keep one.")
    return lines


def _label(line: _Line, classes: Sequence[str], is_set: bool) -> Answer:
    cell = parsed_list(line.label, of_numbers=is_set)
    if is_set and not isinstance(cell, list):
        cell = [cell] if spelled_as(str(cell), classes) else str("" if cell is None else cell).split(";")
    try:
        names = list(filter(None, map(read_label, cell if is_set and isinstance(cell, list) else [cell])))
    except InputError as error:
        raise InputError(f"In {line.where}: {error}") from None
    labels = [label for name in names if (label := spelled_as(name, classes))]
    if len(labels) < len(names) or not (labels or is_set):
        raise InputError(
            f"The label in {line.where} is {line.label or ''!r:.60}. Write one of {list(classes)!r:.300}"
            f"{', or several with ; between them' * is_set}. To leave the row out, write x under `drop`."
        )
    return in_order(labels, classes) if is_set else labels[0]
