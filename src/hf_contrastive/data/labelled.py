"""Texts with labels, in splits, for training and for the study."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hf_contrastive.data.sources import SPLIT_NAMES, WHOLE, name_of, open_splits
from hf_contrastive.data.table import LABEL_NAMES, Fields, Reading
from hf_contrastive.errors import InputError
from hf_contrastive.options import check_choice
from hf_contrastive.text.words import folded

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Labelled:
    """Each row has `text`, `label` (a name), and `row` (where it stands, for errors)."""

    labels: list[str]
    splits: dict[str, Rows]


def read_labelled(source: Any, reading: Reading, lists: Sequence[str] = (), others: Sequence[str] = ()) -> Labelled:
    """`lists` and `others` name further columns to take. A `split` column divides a source without splits."""
    splits: dict[str, Rows] = {}
    declared: list[str] = []
    empty: Rows = []
    for split, table in open_splits(source, reading).items():
        fields = Fields(table, reading, lists, others)
        label_column = table.required("label", reading.label_column, LABEL_NAMES)
        split_column = table.column("split") if split == WHOLE else None
        declared = declared or list(table.class_names.get(label_column, ()))
        for number, given in enumerate(table.rows(), 1):
            where = f"Row {number} of {table.name}"
            try:
                row = fields(given)
                assert isinstance(given, dict)
                own = str(fields.cell(given, split_column)).strip().lower() if split_column else split
                if split_column:
                    check_choice("split", own, SPLIT_NAMES)
                row |= {"row": where, "label": _label(fields.cell(given, label_column))}
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            is_empty = not str(row["text"] or "").strip()
            (empty if is_empty else splits.setdefault(SPLIT_NAMES.get(own, own), [])).append(row)
    if empty:  # Medical BIOS itself has some
        warnings.warn(f"Rows without a text are left out: {len(empty)}, starting at {empty[0]['row']}.", stacklevel=2)
    # Benchmarks such as SST-2 hide the labels of their test split.
    splits = {split: rows for split, rows in splits.items() if any(row["label"] is not None for row in rows)}
    everything = [row for rows in splits.values() for row in rows]
    if not everything:
        raise InputError(f"{name_of(source)} has no row with a label. Check --label-column.")
    for row in everything:
        if row["label"] is None:
            raise InputError(f"{row['row']} has no label. Give it one, or remove the row.")
    return Labelled(declared or _one_spelling(everything), splits)


def _label(value: Any) -> str | None:
    if isinstance(value, (list, dict, float)):
        raise InputError(f"The label is {value!r:.60}. Each text needs one class, as a name or a whole number.")
    return None if value is None or value == -1 else str(value).strip()


def _one_spelling(rows: Rows) -> list[str]:
    """Give labels that differ only in case their most common spelling, and list the labels."""
    usual: dict[str, str] = {}
    for label, _ in Counter(row["label"] for row in rows).most_common():
        if usual.setdefault(folded(label), label) != label:
            warnings.warn(f"The label {label!r} is read as {usual[folded(label)]!r}.", stacklevel=2)
    for row in rows:
        row["label"] = usual[folded(row["label"])]
    return sorted(usual.values(), key=lambda label: (int(label) if label.isdecimal() else -1, label))
