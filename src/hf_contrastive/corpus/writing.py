"""Writing a corpus's results, each with its source row, as JSON Lines or Parquet."""

import base64
import datetime
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from hf_contrastive.corpus.journal import DONE, Saved
from hf_contrastive.data.table import DataRow, Table
from hf_contrastive.explainer.streams import characters_in, windows
from hf_contrastive.json_types import JsonValue
from hf_contrastive.results.stored import METADATA_KEY, ROW_GROUP, unpacked

RunRecord: TypeAlias = dict[str, Any]  # what `.meta.json` holds
RowGroup = tuple[pa.Table, list[DataRow]]  # results, and the source row of each
SUFFIXES = (".jsonl", ".parquet", ".html")
_REPEATING = ["method", "prediction", "target", "foil", "unit", "words.list.element", "tokens.list.element"]
_REPEATING += ["segments.list.element", "token_words.list.element", "offsets.list.element.list.element"]


class OutputRecord(TypedDict):
    """What an output file says of the run that made it."""

    format_version: int
    model: str
    revision: str | None
    model_checksum: str
    options: Mapping[str, JsonValue]
    labels: list[str] | None
    label_column: str | None


class Writer(Protocol):
    """What turns a run's saved work into its output."""

    def write(self, path: Path, saved: Saved, record: OutputRecord) -> None: ...

    def conclude(self, saved: Saved, record: OutputRecord, scratch: Path) -> RunRecord:
        """Write any files beside the output, once that is known to be good. Returns further keys of `.meta.json`."""


def with_sources(groups: Iterable[pa.Table], table: Table, saved: Saved) -> Iterator[RowGroup]:
    """If the input has lost rows meanwhile, its checksum tells afterwards."""
    sources = (row for row in compress(table.rows(), saved.states == DONE) if isinstance(row, dict))
    return ((group, [next(sources, {}) for _ in range(len(group))]) for group in groups)


def write_lines(path: Path, groups: Iterable[RowGroup]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps({**row, "source": _plain(row["source"])}) + "\n" for row in rows_in(groups))


def write_parquet(
    path: Path, groups: Iterable[RowGroup], table: Table, record: OutputRecord, columns: Mapping[str, pa.DataType]
) -> None:
    kinds = {field.name: field.type for field in table.schema} if table.schema else _inferred_types(table)
    source = pa.struct({name: pa.string() if kind is None else kind for name, kind in kinds.items()})
    schema = pa.schema({**columns, "source": source}, metadata={METADATA_KEY: json.dumps(record)})
    # Scores never repeat, so looking for repeats in them would only take time.
    with pq.ParquetWriter(path, schema, use_dictionary=_REPEATING, write_statistics=["row"]) as writer:
        for group, sources in groups:
            held = [{key: _as_text(x) if kinds[key] is None else x for key, x in row.items()} for row in sources]
            writer.write_table(group.append_column("source", pa.array(held, source)).cast(schema))


def rows_in(groups: Iterable[RowGroup]) -> Iterator[DataRow]:
    for group, sources in groups:
        yield from ({**unpacked(row), "source": source} for row, source in zip(group.to_pylist(), sources, strict=True))


def _inferred_types(table: Table) -> dict[str, pa.DataType | None]:
    """Each column's Arrow type, or `None` for one that no single type holds, such as a mix of numbers and text."""
    kinds: dict[str, pa.DataType | None] = dict.fromkeys(table.columns, pa.null())
    for widen in (True, False):  # the second round tries each value on the final type
        for chunk in windows((row for row in table.rows() if isinstance(row, dict)), ROW_GROUP, characters_in):
            for name in {name: None for row in chunk for name in row}:
                if (known := kinds.get(name, pa.null())) is not None:
                    kinds[name] = _holding([row.get(name) for row in chunk], known, widen)
    return {name: None if "struct<>" in str(kind) else kind for name, kind in kinds.items()}  # Parquet has no {}


def _holding(values: list[Any], known: pa.DataType, widen: bool) -> pa.DataType | None:
    try:
        schemas = [pa.schema({"value": kind}) for kind in (known, pa.array(values, None if widen else known).type)]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(_plain(value))


def _plain(value: Any) -> JsonValue:
    """What JSON can hold of a value."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    return value if value is None or isinstance(value, (str, int, float)) else str(value)
