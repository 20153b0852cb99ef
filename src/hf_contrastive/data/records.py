"""JSON, JSON Lines, and lists in memory: anything that holds one object or string per row."""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO

import ijson

from hf_contrastive.data.decoding import Opener, text_opener
from hf_contrastive.data.table import TEXT_NAMES, BadRow, Reading, Table, TableRow, column_key
from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue

DEEPEST_STREAMED = 100  # levels of nesting. The streaming parser's memory grows with their square
_DEPTH_CHANGE = {"start_array": 1, "start_map": 1, "end_array": -1, "end_map": -1}


def table_of_records(name: str, records: Callable[[], Iterator[JsonValue | BadRow]]) -> Table:
    def rows() -> Iterator[TableRow]:
        for record in records():
            if isinstance(record, Mapping):
                yield {str(key): value for key, value in record.items()}
            elif isinstance(record, str):
                yield {"text": record}
            else:
                yield record if isinstance(record, BadRow) else BadRow(f"It is {record!r:.60}, not an object or text.")

    columns = list({key: None for row in rows() if isinstance(row, dict) for key in row})
    if not columns:
        first = next(rows(), None)
        reason = f"Row 1: {first.reason}" if isinstance(first, BadRow) else "Check that it is the right one."
        raise InputError(f"{name} has no rows that can be read. {reason}")
    return Table(name, columns, rows)


def read_json(path: Path, reading: Reading) -> Table:
    """The content decides between JSON and JSON Lines, as either is often saved under the other's name."""
    opener = text_opener(path, reading.encoding)
    with opener() as file:
        is_array = file.read(4096).lstrip().startswith("[")
    if is_array and _streams(opener):
        return table_of_records(str(path), partial(_items, opener))
    first = list(islice(_lines(opener), 2))
    if not first or (len(first) == 2 and isinstance(first[0], (dict, str))):
        return table_of_records(str(path), partial(_lines, opener))
    try:
        with opener() as file:
            content = json.load(file)
        records = [content] if _is_row(content, path.suffix.lower() != ".json") else _records_in(content)
        if _is_chat(content) and records is content["messages"]:
            warnings.warn(
                f"{path} holds one object, and each of its `messages` is read as a text. To read it as one chat, with "
                "its other keys, put the object between [ and ].",
                stacklevel=2,
            )
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() != ".json" and not is_array:
            return table_of_records(str(path), partial(_lines, opener))
        if isinstance(error, RecursionError):
            raise InputError(f"{path} is nested too deeply to read. Save it as a flat list of rows.") from None
        raise InputError(f"{path} is not valid JSON ({error}). Correct it there.") from None
    return table_of_records(str(path), partial(iter, records))


def _lines(opener: Opener) -> Iterator[JsonValue | BadRow]:
    with opener() as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                try:
                    yield json.loads(line)
                except (ValueError, RecursionError) as error:
                    yield BadRow(f"Line {number} is not valid JSON ({getattr(error, 'msg', error)}). Correct it.")


def _items(opener: Opener) -> Iterator[JsonValue]:
    with opener() as file:
        yield from ijson.items(_as_utf8(file), "item", use_float=True)


def _as_utf8(file: IO[str]) -> SimpleNamespace:
    return SimpleNamespace(read=lambda size: file.read(size).encode(errors="surrogateescape"))


def _streams(opener: Opener) -> bool:
    """The streaming parser refuses NaN and huge numbers, which `json` reads, and is vague about real errors."""
    try:
        with opener() as file:
            changes = (_DEPTH_CHANGE.get(event, 0) for event, _ in ijson.basic_parse(_as_utf8(file), use_float=True))
            return all(depth <= DEEPEST_STREAMED for depth in accumulate(changes))
    except (ijson.JSONError, UnicodeError):
        return False


def _is_chat(content: JsonValue) -> bool:
    messages = content.get("messages") if isinstance(content, dict) else None
    return isinstance(messages, list) and any(isinstance(item, dict) and "role" in item for item in messages)


def _is_row(content: JsonValue, is_line: bool) -> bool:
    """Whether a file's only object is a row, though it may hold a list of objects as one that wraps rows does."""
    if not isinstance(content, dict):
        return False
    is_chat = _is_chat(content) and any(content.get(key) for key in ("tools", "documents"))
    is_task = isinstance(content.get("data"), dict) and not content.keys().isdisjoint(("annotations", "completions"))
    has_marks = not content.keys().isdisjoint(("post_tokens", "evidences", "annotation_id"))
    is_columns = all(isinstance(value, (list, dict)) for value in content.values())
    names = ("text", "question", *(TEXT_NAMES[1] if is_line else ()))
    has_text = any(column_key(key) in names and isinstance(value, str) for key, value in content.items())
    return is_chat or is_task or has_text or (has_marks and (is_line or not is_columns))


def _records_in(content: JsonValue) -> Sequence[JsonValue]:
    """A list, an object that wraps one, rows by their ids, columns as pandas writes them, or a single row."""
    if not isinstance(content, dict):
        return content if isinstance(content, list) else [content]
    values = list(content.values())
    tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(tables) == 1 and "text" not in content:
        return tables[0]
    names = {name for group in TEXT_NAMES for name in group} | {"post_tokens", "messages", "question"}
    is_keyed = all(isinstance(x, dict) and not names.isdisjoint(map(column_key, x)) for x in values)
    if is_keyed and names.isdisjoint(map(column_key, content)):
        return [{"id": key, **row} for key, row in content.items()]
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(content, row, strict=True)) for row in zip(*values, strict=True)]
    if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        return [{name: column[key] for name, column in content.items()} for key in values[0]]
    return [content]
