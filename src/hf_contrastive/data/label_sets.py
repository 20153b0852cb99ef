"""Multi-label data: a text's labels as a list, joined in one cell, or as a column for each label."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from hf_contrastive.data.labels import Rows, class_list, parsed_list, read_label
from hf_contrastive.data.table import LABEL_NAMES, BadRow, DataRow, Reading, Table, TableRow, column_key
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options.checks import checked_labels, checked_switch
from hf_contrastive.text.words import folded

Answer: TypeAlias = str | tuple[str, ...]  # a text's label, or in multi-label data its labels

COLUMNS_FLAG = "--label-columns (label_columns=)"
# Of these, the first that any cell has parts the labels. So a label can hold a later one, as FOOD#PRICE does.
_SEPARATORS = (";", r"\|", ",", "\n", r"(?<=[^\s#])#(?=\w)")
_IS_SET = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), True)
_IS_SET |= dict.fromkeys(("0", "0.0", "false", "no", "n", "none"), False)  # "none" is an empty cell


@dataclass(frozen=True)
class LabelSets:
    """How the user said that data is multi-label. Data in which a row has a list of several labels is so anyway."""

    is_stated: bool = False
    columns: Sequence[str] | None = None

    def __post_init__(self) -> None:
        checked_switch("multi_label", self.is_stated)
        if self.columns is not None:
            checked_labels("label_columns", self.columns)

    def in_one_column(self, table: Table, reading: Reading, may_lack: bool) -> Table:
        """The table with a list under `label`, in place of its column for each label."""
        names = {name for group in LABEL_NAMES for name in group}
        has_label = reading.label_column or not names.isdisjoint(map(column_key, table.columns))
        if (self.is_stated or len(table.columns) > 2) and not (self.columns or has_label or may_lack):
            raise InputError(
                f"{table.name} does not say which of {table.columns!r:.400} holds the labels. Name it with "
                f"--label-column (label_column=), or a column for each label with {COLUMNS_FLAG}."
            )
        if not self.columns or (may_lack and not any(map(table.column, self.columns))):
            return table
        if reading.label_column:
            raise InputError(f"Pass either --label-column (label_column=) or {COLUMNS_FLAG}, not both.")
        columns = [_named_column(table, name) for name in self.columns]
        others = [column for column in table.columns if column not in columns and column_key(column) != "label"]

        def rows() -> Iterator[TableRow]:
            return (row if isinstance(row, BadRow) else _with_list(row, columns) for row in table.rows())

        return replace(table, columns=[*others, "label"], rows=rows, class_names={}, item_names={"label": columns})

    def read(self, cell: JsonValue) -> Answer | None:
        """A tuple for a list that may be a set of labels. Joined labels stay joined until all cells are known."""
        value = parsed_list(cell, of_numbers=self.is_stated)
        if isinstance(value, (list, tuple)) and (len(value) > 1 or self.is_stated or self.columns):
            return tuple(filter(None, map(read_label, value)))
        return read_label(value)

    def are_in(self, splits: Mapping[str, Rows]) -> bool:
        return self.is_stated or any(isinstance(row["label"], tuple) for rows in splits.values() for row in rows)


def with_label_sets(splits: dict[str, Rows], may_be_joined: bool) -> dict[str, Rows]:
    """Give each row a tuple of labels. In a split where none has any they get `None`, as its labels are hidden."""
    rows = [row for rows in splits.values() for row in rows]
    for row, labels in zip(rows, as_sets([row["label"] for row in rows], may_be_joined), strict=True):
        row["label"] = labels
    for split_rows in splits.values():
        if not any(row["label"] for row in split_rows):
            for row in split_rows:
                row["label"] = None
    return splits


def as_sets(cells: Sequence[Answer | None], may_be_joined: bool) -> list[tuple[str, ...]]:
    """Cells as `LabelSets.read` gives them. Lists of 0 and 1 that all have one length mark labels by position."""
    lists = [cell for cell in cells if isinstance(cell, tuple)]
    is_multi_hot = len(set(map(len, lists))) == 1 and len(lists[0]) > 1 and not any(isinstance(x, str) for x in cells)
    if is_multi_hot and all(folded(item) in ("0", "1", "false", "true") for cell in lists for item in cell):
        return [tuple(str(i) for i, item in enumerate(cell or ()) if _IS_SET[folded(item)]) for cell in cells]
    if not may_be_joined:  # so a string is from a list of one, and may hold any sign
        return [(cell,) if isinstance(cell, str) else cell or () for cell in cells]
    joined = {cell for cell in cells if isinstance(cell, str)}
    separator = next((x for x in _SEPARATORS if any(re.search(x, cell) for cell in joined)), _SEPARATORS[0])
    parts = {cell: tuple(filter(None, map(str.strip, re.split(separator, cell)))) for cell in joined}
    return [parts[cell] if isinstance(cell, str) else cell or () for cell in cells]


def set_classes(splits: Mapping[str, Rows], declared: Sequence[str]) -> list[str]:
    """The classes, each with one spelling. Each row's labels are put in their order."""
    rows = [row for rows in splits.values() for row in rows]
    uses = [[{"label": label, "row": row["row"]} for label in row["label"]] for row in rows]
    classes = list(declared) or class_list([use for row_uses in uses for use in row_uses])
    if len(classes) < 2:
        raise InputError(f"Multi-label data needs two labels or more, and this has {classes}. Read one as yes or no.")
    for row, row_uses in zip(rows, uses, strict=True):
        if unknown := {use["label"] for use in row_uses}.difference(classes):
            raise InputError(f"{row['row']} has the label {unknown.pop()!r}. Use the dataset's own: {classes!r:.200}.")
        row["label"] = in_order((use["label"] for use in row_uses), classes)
    return classes


def in_order(labels: Iterable[str], classes: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(set(labels), key=classes.index))


def as_cell(answer: Answer) -> str:
    """As a flat record or a spreadsheet holds it."""
    if isinstance(answer, str):
        return answer
    needs_list = any(";" in label or label.startswith("[") for label in answer)
    return json.dumps(answer, ensure_ascii=False) if needs_list else "; ".join(answer)


def _named_column(table: Table, name: str) -> str:
    if (column := table.column(name)) is None:
        raise InputError(f"{table.name} has no column {name!r}, only {table.columns!r:.400}. Correct {COLUMNS_FLAG}.")
    return column


def _with_list(row: DataRow, columns: Sequence[str]) -> TableRow:
    marks = [row.get(column) for column in columns]
    is_set = [_IS_SET.get(folded(str(mark)) or "0") if mark == mark else False for mark in marks]  # NaN is empty
    if None in is_set:
        column = columns[is_set.index(None)]
        return BadRow(f"Its `{column}` is {row[column]!r:.40}. Write 1 if the text has that label, and else 0.")
    others = {column: cell for column, cell in row.items() if column not in columns}
    return others | {"label": [number for number, flag in enumerate(is_set) if flag]}
