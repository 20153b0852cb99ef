"""Label Studio's exports: JSON with a row for each task, and JSON-MIN, CSV and TSV with one for each annotation."""

import json
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from hf_contrastive.data.conversion import (
    LABEL_FLAG,
    MIXED_SPANS,
    NUMBER,
    REMARKS,
    Remark,
    Vote,
    converted,
    joined_votes,
)
from hf_contrastive.data.labels import read_label
from hf_contrastive.data.quotes import QuotedText, shown_text
from hf_contrastive.data.table import (
    LABEL_NAMES,
    NEVER_TEXT,
    TEXT_NAMES,
    DataRow,
    Reading,
    Table,
    TableRow,
    checked_row,
    column_key,
)
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue

_SPAN_TYPES = ("labels", "hypertextlabels", "paragraphlabels")
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history")
_ON_ANOTHER_KEY = Remark(
    "with spans on another of the task's texts, which are left out",
    "To read those, name that text with --text-column (text_column=).",
)
_ON_SEVERAL_TEXTS = Remark(
    "with spans on several texts of the labelling interface, which are all looked for in one",
    "Give each Text tag the name of its key in `data`.",
)


def is_label_studio(table: Table) -> bool:
    columns = set(table.columns)
    if "data" in columns and not columns.isdisjoint(("annotations", "completions")):
        return True
    return {"annotation_id", "annotator"} <= set(map(column_key, columns)) and bool(_span_columns(table))


def read_export(table: Table, reading: Reading, kept: Sequence[str]) -> Table:
    is_flat = "annotation_id" in map(column_key, table.columns)
    tasks = _tasks_of_flat(table, reading) if is_flat else list(table.rows())
    readable = [task for task in tasks if isinstance(task, dict) and isinstance(task.get("data"), Mapping)]
    text_key = _text_key(readable, reading, table.name)
    is_html = any(mark.get("hypertextlabels") is not None for task in readable for mark in _all_marks(task))
    whole = replace(table, rows=lambda: iter(tasks))
    return converted(whole, lambda task: _convert(task, text_key, is_html, reading), reading, kept)


def _convert(task: DataRow, text_key: str, is_html: bool, reading: Reading) -> DataRow | str:
    if not (text := task["data"].get(text_key)):
        return "have no text"
    if not isinstance(text, str):
        raise InputError(f"Its `{text_key}` is {text!r:.60}, and must be a text. Annotate with Text or HyperText.")
    controls = [result.get("from_name") for result in _all_results(task)]
    control = reading.label_column if reading.label_column in controls else None
    quoted, votes = QuotedText(shown_text(text) if is_html else text), []
    for index, annotation in enumerate(_annotations(task)):
        results = annotation["result"] or []
        on_text = [x for x in results if x.get("to_name") == text_key or x.get("to_name") not in task["data"]]
        marks = _marks_of(on_text)
        if len(marks) < len(_marks_of(results)):
            quoted.remarks.append(_ON_ANOTHER_KEY)
        elif len({result.get("to_name") for result in results if _marks_of([result])} - {None}) > 1:
            quoted.remarks.append(_ON_SEVERAL_TEXTS)
        if len({str(mark.get(kind)) for mark in marks for kind in _SPAN_TYPES if mark.get(kind)}) > 1:
            quoted.remarks.append(MIXED_SPANS)
        who = index if annotation.get("completed_by") is None else annotation["completed_by"]
        name = who.get("email", who.get("id")) if isinstance(who, Mapping) else who
        votes.append(Vote(str(name), _choice(results, control), [_place(mark, quoted) for mark in marks]))
    record = joined_votes(votes)
    if isinstance(record, str):
        return record
    label = task["data"].get("label") if record["label"] is None else record["label"]
    record |= {"label": label, control or "label": label}
    return record | {reading.text_column or "text": quoted.text, REMARKS: quoted.remarks}


def _annotations(task: DataRow) -> list[DataRow]:
    listed = task.get("annotations") or task.get("completions") or []
    return [item for item in listed if not (item.get("was_cancelled") or item.get("skipped"))]


def _all_results(task: DataRow) -> Iterator[DataRow]:
    with suppress(AttributeError, TypeError):  # `_convert` names the row
        for annotation in _annotations(task):
            yield from (result for result in annotation.get("result") or () if isinstance(result, dict))


def _all_marks(task: DataRow) -> list[DataRow]:
    return _marks_of(_all_results(task))


def _marks_of(results: Iterable[DataRow]) -> list[DataRow]:
    typed = [(result.get("type"), result.get("value") or {}) for result in results]
    return _marks_in([value | {kind: value.get(kind) or []} if kind in _SPAN_TYPES else value for kind, value in typed])


def _choice(results: Sequence[DataRow], control: str | None) -> str | None:
    """The class that an annotator chose for the whole text, in the control of that name if one is named."""
    offered = [x for x in results if x.get("type") in ("choices", "taxonomy") and control in (None, x.get("from_name"))]
    whole = [result for result in offered if result["value"].get("start") is None]
    if not whole:  # those of single spans count if they agree
        names = {name for result in offered for name in result["value"].get("choices", ())}
        return read_label(names.pop()) if len(names) == 1 else None
    chosen: dict[str, list[str]] = {}
    for result in [result for result in whole if result["type"] == "choices"] or whole:
        value = result["value"]
        classes = value["choices"] if result["type"] == "choices" else [path[-1] for path in value["taxonomy"]]
        chosen.setdefault(result.get("from_name", ""), []).extend(classes)
    if len(chosen) > 1:
        raise InputError(f"It has choices for {' and '.join(map(repr, chosen))}. Name the label's with {LABEL_FLAG}.")
    return read_label(next(iter(chosen.values()), None))


def _place(mark: DataRow, text: QuotedText) -> list[int]:
    offsets, quote = mark.get("globalOffsets") or mark, mark.get("text")
    if isinstance(offsets["start"], int):
        return text.place(offsets["start"], offsets["end"], quote)
    if not quote:  # the ends are XPaths
        raise InputError('A span has neither offsets nor the words that it marks. Annotate with saveTextResult="yes".')
    return text.place(mark.get("startOffset", 0), mark.get("endOffset", 0), quote)


def _text_key(tasks: Sequence[DataRow], reading: Reading, name: str) -> str:
    """The key of the tasks' `data` that holds the text. The labelling interface says which, and is not exported."""
    keys = list({key: None for task in tasks for key, value in task["data"].items() if value is not None})
    if reading.text_column:
        groups = [[key for key in keys if column_key(key) == column_key(reading.text_column)]]
    else:
        free = [key for key in keys if column_key(key) not in NEVER_TEXT]
        quoted = [key for key in free if all(_holds_quotes(task, key) for task in tasks)]
        named = [[key for key in free if column_key(key) in names] for names in TEXT_NAMES]
        marked = {x.get("to_name") for task in tasks for x in _all_results(task) if _marks_of([x])}
        by_tag = [key for key in quoted if key in marked]
        groups = [by_tag, [key for key in named[0] if key in quoted], quoted, *named, free]
    if text_key := next((group[0] for group in groups if len(group) == 1), None):
        return text_key
    problem = f"has no text under {reading.text_column!r}" if reading.text_column else "does not say which is the text"
    raise InputError(f"{name} {problem}. Its tasks have the keys {keys}. Name one with --text-column (text_column=).")


def _holds_quotes(task: DataRow, key: str) -> bool:
    text = task["data"].get(key)
    words = (word for mark in _all_marks(task) for word in str(mark.get("text") or "").replace("\\n", " ").split())
    return isinstance(text, str) and all(word in text for word in words)


def _marks_in(cell: JsonValue) -> list[DataRow]:
    """The spans in a list, which CSV holds as JSON. They are known by their keys, as not all exports give a type."""
    if isinstance(cell, str) and cell.lstrip().startswith("[{"):
        with suppress(ValueError):
            cell = json.loads(cell)
    items = [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []
    placed = [item for item in items if item.get("start") is not None or item.get("globalOffsets")]
    return [item for item in placed if any(item.get(kind) is not None for kind in _SPAN_TYPES)]


def _span_columns(table: Table) -> set[str]:
    cells = (item for row in table.rows() if isinstance(row, dict) for item in row.items())
    return {key for key, cell in cells if _marks_in(cell)}


def _tasks_of_flat(table: Table, reading: Reading) -> list[TableRow]:
    """The rows of a flat export, laid out as tasks. Its columns mix the tasks' data with what annotators chose."""
    span_columns = _span_columns(table)
    others = [key for key in table.columns if key not in span_columns and column_key(key) not in _BOOKKEEPING]
    tasks: dict[Hashable, DataRow] = {}
    chosen: list[tuple[list[DataRow], DataRow]] = []  # an annotation's results, and its row's other cells
    for number, row in enumerate(table.rows(), 1):
        row = checked_row(row, number, table)
        cells = {key: table.cell(row, key) for key in others}
        about = {column_key(key): table.cell(row, key) for key in row if column_key(key) in _BOOKKEEPING}
        task = tasks.setdefault(about.get("id", (number,)), {"data": cells, "annotations": [], NUMBER: number})
        if about.get("annotation_id") is None:
            continue
        results: list[DataRow] = []
        for key in span_columns:
            if table.cell(row, key) not in (None, [], "[]") and not _marks_in(row[key]):
                raise InputError(f"Row {number} of {table.name}: `{key}` holds {row[key]!r:.60}, not spans as JSON.")
            results += [{"value": mark} for mark in _marks_in(row.get(key))]
        task["annotations"].append({"completed_by": about.get("annotator"), "result": results})
        chosen.append((results, cells))
    text_key = _text_key(list(tasks.values()), reading, table.name)
    column = _flat_label_column([key for key in others if key != text_key], reading, table.name)
    for results, cells in chosen if column else ():
        if (label := cells[column]) is not None:
            label = json.loads(label) if str(label).startswith('{"choices"') else label
            choices = label.get("choices") if isinstance(label, dict) else [label]
            results.append({"type": "choices", "from_name": column, "value": {"choices": choices}})
    for task in tasks.values():
        task["data"] = {key: value for key, value in task["data"].items() if key != column}
    return list(tasks.values())


def _flat_label_column(columns: Sequence[str], reading: Reading, name: str) -> str:
    """Empty if there is none."""
    if reading.label_column:
        return reading.label_column if reading.label_column in columns else ""
    for names in (*LABEL_NAMES, ("sentiment",)):  # the last as in Label Studio's own template
        if len(named := [column for column in columns if column_key(column) in names]) == 1:
            return named[0]
    if len(columns) == 1:
        message = f"The label in {name} is taken from {columns[0]!r}. If that is wrong, pass {LABEL_FLAG}."
        warnings.warn(message, stacklevel=2)
        return columns[0]
    if columns:
        warnings.warn(f"If one of {columns} is the label in {name}, name it with {LABEL_FLAG}.", stacklevel=2)
    return ""
