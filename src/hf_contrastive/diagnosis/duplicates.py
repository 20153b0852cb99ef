"""Test texts that stand in the training data, and equal texts with different labels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hf_contrastive.data.label_sets import Answer, as_cell
from hf_contrastive.data.labelled import Rows, texts_of
from hf_contrastive.data.table import DataRow
from hf_contrastive.diagnosis.data import TEST, TRAIN
from hf_contrastive.diagnosis.records import DuplicateRecord, RowKeys
from hf_contrastive.text.phrases import compared

LEAK, CONFLICT = "leak", "conflict"


class _Copy(NamedTuple):
    split: str
    number: int
    row: DataRow


def text_key(row: DataRow) -> str:
    """The same for copies that differ in case and spaces. Punctuation counts, as "Fine." is not "Fine?"."""
    return "\n".join("".join(compared(text).split()) for text in texts_of(row))


def row_keys(split: str, index: int, row: DataRow) -> RowKeys:
    return {"split": split, "index": index, "row": row["row"], "label": as_cell(row["label"])}


def duplicates(splits: Mapping[str, Rows]) -> Iterator[DuplicateRecord]:
    """A row has one record of each kind at most, which names one other row."""
    by_text = defaultdict(list)
    for split, rows in splits.items():
        for number, row in enumerate(rows):
            by_text[text_key(row)].append(_Copy(split, number, row))
    for copies in (copies for copies in by_text.values() if len(copies) > 1):
        trained = next((copy for copy in copies if copy.split == TRAIN), None)
        by_label: dict[Answer, _Copy] = {copy.row["label"]: copy for copy in reversed(copies)}
        for copy in copies:
            if trained and copy.split == TEST:
                yield _record(LEAK, copy, trained)
            if other := next((other for label, other in by_label.items() if label != copy.row["label"]), None):
                yield _record(CONFLICT, copy, other)


def _record(kind: str, copy: _Copy, other: _Copy) -> DuplicateRecord:
    return {
        "kind": kind,
        **row_keys(*copy),
        "other_split": other.split,
        "other_row": other.row["row"],
        "other_label": as_cell(other.row["label"]),
    }
