"""doccano's exports. It writes a file for each member of a project, named after them, with every text in each."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, islice
from pathlib import Path

from hf_contrastive.data.conversion import (
    MIXED_SPANS,
    NUMBER,
    REMARKS,
    Remark,
    Vote,
    converted,
    joined_votes,
    positions_by_count,
    value_at,
)
from hf_contrastive.data.copies import comparable, original_name, saving_order
from hf_contrastive.data.labels import read_label
from hf_contrastive.data.table import BadRow, DataRow, Reading, Table
from hf_contrastive.errors import InputError
from hf_contrastive.scoring.masks import spans_to_mask
from hf_contrastive.text.words import split_words

COMPARED_FILES = 20  # with each file, so that a folder of many parts is not read once for each of them
_IN_CHARACTERS = Remark(
    "whose spans fit whole words only if an emoji counts as one, unlike in doccano, and are read so",
    "Spans that were imported are like that. Check those of annotators.",
)
_UNMARKED = Remark(
    "that have no span count as marking no word",
    'doccano also exports texts that a member never opened. To leave those out, export "only approved documents".',
)


def has_spans(table: Table) -> bool:
    columns = set(table.columns)
    # A column of entities beside a plain label may be there for something else.
    is_plain = {"entities", "label"} <= columns and columns.isdisjoint(("cats", "Comments"))
    may_be_doccano = "text" in columns and not is_plain and columns.isdisjoint(("rationales", "annotations", "spans"))
    return may_be_doccano and any(isinstance(row, dict) and _spans(row) for row in table.rows())


def is_doccano(table: Table, others: Sequence[Table]) -> bool:
    """A file without spans is one only beside another of doccano's. Else it reads as any table does."""
    if has_spans(table):
        return True
    is_part = {"cats", "entities"} <= set(table.columns) and any(map(has_spans, islice(others, COMPARED_FILES)))
    return _has_its_columns(table) and (is_part or is_member_file(table, others))


def is_member_file(table: Table, others: Iterable[Table]) -> bool:
    """Whether it is doccano's, and another file has most of its texts too."""
    if not (_has_its_columns(table) or has_spans(table)):
        return False
    texts = _texts(table)
    compared = islice((other for other in others if other.name != table.name), COMPARED_FILES)
    return any(2 * len(texts & _texts(other)) > len(texts) for other in compared)


def read_export(table: Table, reading: Reading, kept: Sequence[str]) -> Table:
    """One file by itself."""
    return converted(table, partial(_convert, reading, has_spans=True), reading, kept)


def read_members(tables: Sequence[Table], name: str, reading: Reading, kept: Sequence[str]) -> Table:
    """The files of several annotators, with one row for each text."""
    with_spans = {table.name for table in tables if has_spans(table)}
    folder = os.path.commonpath([Path(table.name).absolute().parent for table in tables])
    texts: dict[tuple[str, int], DataRow] = {}
    for table in sorted(tables, key=lambda table: saving_order(Path(table.name))):
        if with_spans and table.name not in with_spans and is_member_file(table, tables):
            message = f"{table.name} has no span, as for a member who did not annotate, and is left out."
            warnings.warn(message, stacklevel=2)
            continue
        annotator = original_name(Path(table.name).absolute().relative_to(folder))
        convert = partial(_convert, reading, has_spans=bool(with_spans), is_one_of_several=len(tables) > 1)
        seen: Counter[str] = Counter()  # a project may hold a text twice
        for row in converted(table, convert, reading, kept).rows():
            if isinstance(row, BadRow):
                raise InputError(f"Row {row.number} of {table.name}: {row.reason}")
            seen[text := comparable(row["text"])] += 1
            joined = texts.setdefault((text, seen[text]), row | {"votes": []})
            spans = row["spans"] and _moved(row["spans"][0], row["text"], joined["text"])
            joined["votes"].append(Vote(annotator, row["label"], spans))
    rows = [{key: value for key, value in row.items() if key != NUMBER} for row in texts.values()]
    whole = replace(tables[0], name=name if len(tables) > 1 else tables[0].name, rows=lambda: iter(rows))
    return converted(whole, partial(_joined, reading), reading, kept)


def _moved(spans: list[list[int]], text: str, copy: str) -> list[list[int]]:
    """The spans in a copy of the text that has the same words."""
    if text == copy:
        return spans
    return [[word.start, word.end] for word in compress(split_words([copy]), spans_to_mask(text, spans))]


def _joined(reading: Reading, row: DataRow) -> DataRow | str:
    record = joined_votes(row["votes"])
    if isinstance(record, str):
        return record
    return record | {"text": row["text"], reading.label_column or "label": record["label"]}


def _convert(reading: Reading, row: DataRow, has_spans: bool, is_one_of_several: bool = False) -> DataRow | str:
    if not row.get("text"):
        return "have no text"
    spans = _spans(row)
    label = row.get("cats") or (None if _spans({"label": row.get("label")}) else row.get("label"))
    label = read_label(value_at(row, reading.label_column) if reading.label_column else label)
    has_classes = "cats" in row or not has_spans
    if has_classes and label is None and not spans and not reading.label_column:
        return "nobody annotated"
    remarks = [MIXED_SPANS] if len({str(kind) for *_, kind in spans}) > 1 else []
    remarks += [_UNMARKED] if is_one_of_several and not spans and not has_classes else []
    bounds = [[start, end] for start, end, _ in spans]
    if bounds and max(row["text"], default="") > "\uffff":
        positions = positions_by_count(row["text"], utf16=True)
        counted = [[positions.get(offset, offset) for offset in span] for span in bounds]
        if _fit_words(row["text"], bounds) and not _fit_words(row["text"], counted):
            remarks.append(_IN_CHARACTERS)
        else:
            bounds = counted
    return {"text": row["text"], "label": label, "spans": [bounds] if has_spans else None, REMARKS: remarks}


def _fit_words(text: str, spans: Sequence[Sequence[int]]) -> bool:
    """Whether each span holds whole words. A double click also selects the space after one."""
    words = list(split_words([text]))
    starts, ends = {word.start for word in words}, {word.end for word in words}
    return all(start in starts and end <= len(text) and len(text[:end].rstrip()) in ends for start, end in spans)


def _spans(row: DataRow) -> list[tuple[int, int, object]]:
    """Each with its kind."""
    spans = []
    for key in ("entities", "label", "labels"):
        for item in row[key] if isinstance(row.get(key), list) else ():
            if isinstance(item, Mapping) and {"start_offset", "end_offset"} <= item.keys():
                spans.append((item["start_offset"], item["end_offset"], item.get("label")))
            elif isinstance(item, Mapping) and {"start", "end"} <= item.keys() and "cats" in row:
                spans.append((item["start"], item["end"], item.get("label")))
            elif isinstance(item, list) and len(item) == 3:
                spans.append((item[0], item[1], item[2]))
    return spans


def _has_its_columns(table: Table) -> bool:
    columns = set(table.columns)
    return {"id", "text", "Comments"} <= columns or {"text", "cats", "entities"} <= columns


def _texts(table: Table) -> set[str]:
    return {comparable(str(row.get("text"))) for row in table.rows() if isinstance(row, dict)}
