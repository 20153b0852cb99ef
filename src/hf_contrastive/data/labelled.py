"""Texts with labels, in splits, for training and for the study."""

import random
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hf_contrastive.data.exports import NUMBER, in_own_columns
from hf_contrastive.data.folders import SPLIT_NAMES
from hf_contrastive.data.sources import WHOLE, name_of, open_splits
from hf_contrastive.data.table import LABEL_NAMES, Fields, Reading, Table
from hf_contrastive.errors import InputError
from hf_contrastive.options import check_choice
from hf_contrastive.text.units import VISIBLE
from hf_contrastive.text.words import folded

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Labelled:
    """Each row has `text`, `label` (a name), and `row` (where it stands, for errors)."""

    labels: list[str]
    splits: dict[str, Rows]
    empty: Sequence[str] = ()  # where the rows without a text stood

    def judged(self, name: str) -> Rows:
        """The rows that a trained model is judged on. `name` is the source's, for the error."""
        split = next((split for split in ("test", WHOLE, "validation") if split in self.splits), None)
        if split is None:
            raise InputError(f"{name} has no test or validation split. Name one of {list(self.splits)} with --split.")
        return self.splits[split]


def drawn(rows: Rows, limit: int | None) -> Rows:
    """At random, as a file may be sorted by label, but in their order. A higher limit keeps the rows of a lower one."""
    order = random.Random(0).sample(range(len(rows)), len(rows))
    return [rows[index] for index in sorted(order[:limit])]


def texts_of(row: Mapping[str, Any]) -> list[str]:
    """A row's text, and its pair if it has one."""
    return [str(row[key]) for key in ("text", "text_pair") if row.get(key) is not None]


def read_labelled(
    source: Any,
    reading: Reading,
    lists: Sequence[str] = (),
    others: Sequence[str] = (),
    label: str | None = None,
    optional: bool = False,
    group_column: str | None = None,
) -> Labelled:
    """`lists` and `others` name further columns to take. A `split` column divides a source without splits.

    `label` is that of every row, in data that has none. With `optional`, rows may have none. A `group_column`
    gives each row a `group`.
    """
    splits: dict[str, Rows] = {}
    declared: list[str] = []
    empty: Rows = []
    for split, table in open_splits(source, reading).items():
        table = in_own_columns(table, reading)
        fields, label_column = Fields(table, reading, lists, others), _label_column(table, reading, label, optional)
        split_column = table.column("split") if split == WHOLE else None
        group = group_column and table.required("group", group_column)
        declared = declared or list(table.class_names.get(label_column or "", ()))
        for number, given in enumerate(table.rows(), 1):
            where = f"Row {given.get(NUMBER, number) if isinstance(given, dict) else number} of {table.name}"
            try:
                row = fields(given)
                assert isinstance(given, dict)
                own = str(table.cell(given, split_column)).strip().lower() if split_column else split
                if split_column:
                    check_choice("split", own, SPLIT_NAMES)
                row |= {"row": where, "label": _label(table.cell(given, label_column)) if label_column else label}
                if group and (value := table.cell(given, group)) is not None:
                    row["group"] = str(value).strip()
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            is_empty = not VISIBLE.search(str(row["text"] or ""))
            (empty if is_empty else splits.setdefault(SPLIT_NAMES.get(own, own), [])).append(row)
    if empty:  # Medical BIOS itself has some
        warnings.warn(f"Rows without a text are left out: {len(empty)}, starting at {empty[0]['row']}.", stacklevel=2)
    places = [row["row"] for row in empty]
    if optional:
        return Labelled(
            declared or one_spelling([x for rows in splits.values() for x in rows if x["label"]]), splits, places
        )
    # Benchmarks such as SST-2 hide the labels of their test split.
    splits = {split: rows for split, rows in splits.items() if any(row["label"] is not None for row in rows)}
    everything = [row for rows in splits.values() for row in rows]
    if not everything:
        raise InputError(f"{name_of(source)} has no row with a label. Check --label-column.")
    for row in everything:
        if row["label"] is None:
            raise InputError(f"{row['row']} has no label. Give it one, or remove the row.")
    return Labelled(declared or one_spelling(everything), splits, places)


def _label_column(table: Table, reading: Reading, label: str | None, optional: bool) -> str | None:
    found = reading.label_column or next(filter(None, (table.column(*names) for names in LABEL_NAMES)), None)
    if label is not None and found:
        raise InputError(f"{table.name} has labels of its own, in {found!r}. Leave --label out.")
    if found is None and (label is not None or optional):
        return None
    return table.required("label", reading.label_column, LABEL_NAMES)


def _label(value: Any) -> str | None:
    if isinstance(value, (list, dict, float)):
        raise InputError(f"The label is {value!r:.60}. Each text needs one class, as a name or a whole number.")
    return None if value is None or value == -1 else str(value).strip()


def one_spelling(rows: Rows, key: str = "label") -> list[str]:
    """Give labels, or other names, that differ only in case their most common spelling, and list them."""
    usual: dict[str, str] = {}
    for name, _ in Counter(row[key] for row in rows).most_common():
        if usual.setdefault(folded(name), name) != name:
            warnings.warn(f"The {key} {name!r} is read as {usual[folded(name)]!r}.", stacklevel=2)
    for row in rows:
        row[key] = usual[folded(row[key])]
    return sorted(usual.values(), key=lambda name: (int(name) if name.isdecimal() else -1, name))
