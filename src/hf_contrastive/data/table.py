"""Rows with named columns, whatever they were read from, and which column holds what."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from hf_contrastive.errors import InputError
from hf_contrastive.json_types import JsonValue
from hf_contrastive.options import CHAT_KEYS
from hf_contrastive.storage import digest

if TYPE_CHECKING:  # the command line's help imports this module, and must be quick
    import pyarrow as pa

# Names under which a text or a label is found without being asked for. An earlier group wins.
TEXT_NAMES = (
    ("text",),
    ("texts", "sentence", "review", "content", "body", "document", "prompt", "input", "comment", "message", "tweet"),
)
LABEL_NAMES = (("label",), ("labels", "class", "category", "gold_label"), ("target",))
_BROKEN = re.compile("[\ud800-\udfff]")
_ITEM = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\d\]])(\s+(?=["'\d\[]))?""")
NEVER_TEXT = {"id", "idx", "index", "split", "text_pair", "foil", "words", *sum(LABEL_NAMES, ())}


@dataclass(frozen=True)
class Reading:
    """How to read a file or a dataset. Whatever is left out is worked out, or else asked for in an error."""

    text_column: str | None = None
    text_pair_column: str | None = None
    label_column: str | None = None
    config: str | None = None
    split: str | None = None
    data_dir: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    head: int | None = None  # read only this many rows of each split

    def __post_init__(self) -> None:
        if self.head is not None and (not isinstance(self.head, int) or self.head < 1):
            raise InputError(f"--head (head=) must be a whole number of 1 or more, not {self.head!r}.")
        if self.header_row is not None and (not isinstance(self.header_row, int) or self.header_row < 0):
            raise InputError(f"--header-row (header_row=) counts from 1, or is 0 for none, not {self.header_row!r}.")


@dataclass(frozen=True)
class BadRow:
    """Stands in for a row that could not be read, so that the others keep their numbers."""

    reason: str
    last_line: int = 0
    number: int | None = None  # its place in the file, where rows before it were left out


DataRow: TypeAlias = dict[str, Any]  # by column. The user's file decides what a cell holds
TableRow: TypeAlias = DataRow | BadRow


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: Callable[[], Iterator[TableRow]]  # reads from the start, a little at a time
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of columns that hold class ids
    schema: "pa.Schema | None" = None  # if the source has one
    folder: Path | None = None  # where its file lies
    parts: Sequence["Table"] = ()  # its files, if it has several
    item_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of columns that hold lists of class ids

    def column(self, *names: str) -> str | None:
        """The one column that has one of these names. An exact name wins over one that differs in case or spaces."""
        keys = set(map(column_key, names))
        matches = [c for c in self.columns if c in names] or [c for c in self.columns if column_key(c) in keys]
        return matches[0] if len(matches) == 1 else None

    def cell(self, row: DataRow, column: str) -> Any:
        """`None` for an empty cell, and a class's name for its id."""
        value = row.get(column)
        if column in self.class_names and value is not None:
            return _class_name(self.class_names[column], value, column)
        if column in self.item_names and value is not None:
            return [_class_name(self.item_names[column], item, column) for item in value]
        if isinstance(value, float) and (value != value or value.is_integer()):  # pandas has floats for ids with gaps
            return int(value) if value == value else None
        return None if isinstance(value, str) and not value.strip() else value

    def required(self, what: str, requested: str | None, groups: Iterable[Sequence[str]] = ()) -> str:
        for names in [[requested]] if requested else groups:
            if (match := self.column(*names)) is not None:
                return match
        problem = f"has no column {requested!r}" if requested else f"does not say which column holds the {what}"
        listed = ", ".join(f"{column!r:.60}" for column in self.columns[:50])
        raise InputError(
            f"{self.name} {problem}. Its columns are {listed}. Name one with --{what.replace('_', '-')}-column "
            f"({what}_column= in Python). If those are not the names, pass --header-row (header_row=) or "
            "--separator (separator=)."
            + " In a study, --label gives one label to data that has none (label= in Python)."
            * (what == "label")
        )


class Fields:
    """Picks from each row what the pipeline takes."""

    def __init__(
        self,
        table: Table,
        reading: Reading,
        lists: Sequence[str] = ("words",),
        others: Sequence[str] = (),
        keys: Sequence[str] = (),
    ) -> None:
        """`keys` are those that this kind of model takes beside the common ones. Its `question` is the text."""
        free = [column for column in table.columns if column_key(column) not in {*NEVER_TEXT, *keys}]
        self.table, self.lists, self.keys = table, [*lists, "choices"], keys
        groups = [*TEXT_NAMES[:1], ["messages"], *TEXT_NAMES[1:], free if len(free) == 1 else []]
        if "documents" in keys and table.column("documents"):
            groups.insert(2, ["question", "query"])
        if "question" in keys:
            groups = [["question"], *groups] if "context" in keys else [groups[0], ["question", "query"], *groups[1:]]
        present = [key for key in keys if key != "question" and table.column(key)]
        self.columns = {
            "text": table.required("text", reading.text_column, groups),
            **{name: table.column(name) for name in ("text_pair", "target", "foil", *lists, *others, *present)},
        }
        if column_key(self.columns["text"] or "") == "messages" or self.columns.keys() & {"documents", "tools"}:
            self.columns |= {name: column for name in CHAT_KEYS if (column := table.column(name))}
        if reading.text_pair_column:
            self.columns["text_pair"] = table.required("text_pair", reading.text_pair_column)
        for role in (role for role in (*self.columns, *keys) if not self.columns.get(role)):
            if len(rivals := [column for column in table.columns if column_key(column) == role]) > 1:
                raise InputError(f"{table.name} has the columns {rivals}, and either may be the {role}. Rename one.")

    def describe(self, **further_columns: str | None) -> str:
        used = {name: column for name, column in (self.columns | further_columns).items() if column is not None}
        unused = [repr(column) for column in self.table.columns if column not in used.values()]
        listed = ", ".join(f"{column!r} as {name}" for name, column in used.items())
        return f"Columns used: {listed}." + (f" Not used: {', '.join(unused[:20])}." if unused else "")

    def __call__(self, row: TableRow) -> DataRow:
        if isinstance(row, BadRow):
            raise InputError(row.reason)
        _check_decoded(row)
        picked = {"text": row.get(self.columns["text"] or "")}
        listed = picked["text"]
        if column_key(self.columns["text"] or "") == "messages" and str(listed).lstrip().startswith("[{"):
            picked = {"text": None, "messages": as_list("messages", listed)}
        for name, column in self.columns.items():
            if name != "text" and column is not None and (value := self.table.cell(row, column)) is not None:
                picked[name] = as_list(name, value) if name in self.lists else value
                if name == "documents" and isinstance(value, str) and not value.lstrip().startswith("["):
                    picked[name] = [value]
                elif name in CHAT_KEYS and isinstance(value, str):
                    picked[name] = _parsed(name, value.strip().lower() if name == "enable_thinking" else value)
        return picked


def _class_name(names: Sequence[str], value: int | str | None, column: str) -> str | None:
    if isinstance(value, str):  # a table that was changed after `datasets` wrote it keeps its old features
        return value
    if value is None or not value >= 0:
        return None
    if value >= len(names):
        raise InputError(f"`{column}` is {value}, and the dataset's features name {len(names)} classes. Correct one.")
    return names[int(value)]


def checksum(table: Table) -> tuple[int, str]:
    """The number of rows, and a digest of all that they hold."""
    rows = 0

    def counted() -> Iterator[Mapping[str, Sequence[str]] | DataRow | None]:
        nonlocal rows
        yield table.class_names
        for row in table.rows():
            rows += 1
            yield row if isinstance(row, dict) else None

    content = digest(counted())
    return rows, content


def checked_row(row: TableRow, number: int, table: Table) -> DataRow:
    """For files in which a bad row stops the command."""
    try:
        if isinstance(row, BadRow):
            raise InputError(row.reason)
        _check_decoded(row)
    except InputError as error:
        raise InputError(f"Row {number} of {table.name}: {error}") from None
    return row


def _check_decoded(row: DataRow) -> None:
    if _BROKEN.search(json.dumps(row, ensure_ascii=False, default=repr, skipkeys=True)):
        raise InputError(
            "It holds a byte that does not fit the file's encoding. Correct it, or pass --encoding (encoding=)."
        )


def with_whole_numbers(value: Any) -> Any:
    """With 12 for each 12.0, however deep, as pandas and Arrow turn offsets into floats."""
    if isinstance(value, dict):
        return {key: with_whole_numbers(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return list(map(with_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def as_list(name: str, value: Any) -> Any:
    """A list in a cell of text is written as JSON, as Python or NumPy print it, or with spaces between the items."""
    if not isinstance(value, str):
        return value
    if not value.lstrip().startswith("["):
        if name == "choices":
            raise InputError(f'`choices` is not a list: {value!r:.60}. Write it as JSON, such as ["a", "b"].')
        return value.split() if name == "words" else as_list(name, f"[{','.join(value.replace(',', ' ').split())}]")
    return _parsed(name, _ITEM.sub(lambda item: item[1] + ("," if item[2] else ""), value.strip()), "is not a list")


def _parsed(name: str, cell: str, problem: str = "cannot be read") -> JsonValue:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise InputError(f"`{name}` {problem}: {cell!r:.60}. Write it as JSON, with brackets and commas.")
