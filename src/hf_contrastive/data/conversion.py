"""What the readers of annotation tools and of datasets with rationales share: from their rows to our own columns."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from hf_contrastive.data.labels import read_label
from hf_contrastive.data.splits import SPLIT_NAMES
from hf_contrastive.data.table import BadRow, DataRow, Reading, Table, TableRow, with_whole_numbers
from hf_contrastive.errors import InputError
from hf_contrastive.text.words import folded

Convert = Callable[[DataRow], DataRow | str]  # a row in our columns, or why it is left out
NUMBER = "row in the file"  # the key of that, as some rows are left out
REMARKS = "remarks on the row"  # the key of a list of `Remark`s
LABEL_FLAG = "--label-column (label_column=)"


class Remark(NamedTuple):
    """Something to tell of a row. Rows with the same remark share one warning."""

    rows: str  # goes on from "Rows of FILE"
    cure: str = ""


class Vote(NamedTuple):
    """What one annotator said of one text."""

    annotator: str
    label: str | None
    spans: list[list[int]] | None  # None in a project that has no spans


MIXED_SPANS = Remark(
    "that have spans of several kinds, which all count as reasons for the label",
    "If some kinds are no reasons, remove those spans.",
)


def converted(table: Table, convert: Convert, reading: Reading, kept: Sequence[str] = ()) -> Table:
    """The table in our own columns. Of its other columns, those in `kept` stay, and so does one of splits."""
    rows: list[TableRow] = []
    remarks: dict[Remark, list[int]] = {}
    kept = [*kept, *filter(None, [reading.text_pair_column]), "split"]
    for position, row in enumerate(table.rows(), 1):
        if isinstance(row, BadRow):
            rows.append(BadRow(row.reason, number=position))
            continue
        number = row.get(NUMBER, position)
        record = _record(convert, row, f"Row {number} of {table.name}")
        if isinstance(record, str):
            remarks.setdefault(Remark(f"that {record} are left out"), []).append(number)
            continue
        for remark in dict.fromkeys(record.pop(REMARKS, ())):
            remarks.setdefault(remark, []).append(number)
        if reading.label_column and record.get(reading.label_column) is None:
            record[reading.label_column] = value_at(row, reading.label_column)
        rows.append({column: value_at(row, column) for column in kept} | record | {NUMBER: number})
    for remark, numbers in remarks.items():
        message = f"Rows of {table.name} {remark.rows}: {len(numbers)}, from row {numbers[0]}. {remark.cure}"
        warnings.warn(message.strip(), stacklevel=2)
    records = [row for row in rows if isinstance(row, dict)]
    if not all(folded(str(record["split"])) in SPLIT_NAMES for record in records):
        for record in records:
            del record["split"]
    return with_rows(table, rows)


def with_rows(table: Table, rows: Sequence[TableRow]) -> Table:
    filled = [key for row in rows if isinstance(row, dict) for key, value in row.items() if value is not None]
    columns = [column for column in dict.fromkeys(["text", *filled]) if column != NUMBER]
    return replace(table, columns=columns, rows=lambda: iter(rows), schema=None, class_names={}, item_names={})


def value_at(row: DataRow, path: str) -> Any:
    """A path such as `meta.section` points into the row. Prodigy's `meta` and Label Studio's `data` may be left out."""
    for value in (row, row.get("meta"), row.get("data")):
        for key in [path] if isinstance(value, Mapping) and path in value else path.split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
        if value is not None:
            return value
    return None


def majority(labels: Iterable[str | None]) -> list[str | None]:
    """The label that most annotators chose, or nothing if two are level."""
    counts = Counter(label for label in labels if label is not None).most_common(2)
    if not counts:
        return [None]
    return [counts[0][0]] if len(counts) == 1 or counts[0][1] > counts[1][1] else []


def joined_votes(votes: Sequence[Vote]) -> DataRow | str:
    """The most common label, with the spans of those who chose no other, as they gave reasons for their own."""
    if not votes:
        return "nobody annotated"
    if not (agreed := majority(vote.label for vote in votes)):
        return "have no majority for a label"
    marked = [vote for vote in votes if vote.label in (None, agreed[0]) and vote.spans is not None]
    spans, names = [vote.spans for vote in marked], [vote.annotator for vote in marked]
    return {"label": agreed[0], "spans": spans or None, "annotators": names or None}


def positions_by_count(text: str, *, utf16: bool, crlf_as_one: bool = False) -> dict[int, int]:
    """From an offset as a tool counts it to the position in the text. In UTF-16, most emoji count as two."""
    widths = [2 if utf16 and character > "\uffff" else 1 for character in text]
    if crlf_as_one:
        widths = [0 if text.startswith("\r\n", index) else width for index, width in enumerate(widths)]
    positions: dict[int, int] = {}
    for position, offset in enumerate(accumulate(widths, initial=0)):
        positions.setdefault(offset, position)
    for offset in range(sum(widths)):  # half of an emoji
        positions.setdefault(offset, positions.get(offset - 1, 0))
    return positions


def _record(convert: Convert, row: DataRow, where: str) -> DataRow | str:
    try:
        record = convert(with_whole_numbers(row))
        return record if isinstance(record, str) else record | {"label": read_label(record["label"])}
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except KeyError as error:
        raise InputError(f"{where} lacks the key {error}, which its format has. Add it, or remove the row.") from None
    except (IndexError, TypeError, AttributeError) as error:
        raise InputError(f"{where} is not laid out as its format has it ({error}). Correct it or remove it.") from None
