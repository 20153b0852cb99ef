"""The stored form of explanations: writing JSON Lines, Parquet or HTML, and reading the first two back."""

import base64
import datetime
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hf_contrastive.corpus.table import Table
from hf_contrastive.display.html import page
from hf_contrastive.errors import InputError
from hf_contrastive.explanation import Explanation
from hf_contrastive.options import VIEWS
from hf_contrastive.storage import read_json

FORMAT_VERSION = 1
METADATA_KEY = b"hf_contrastive"
ROW_GROUP = 500

Rows = Iterable[dict[str, Any]]
_SCORES = pa.struct(dict.fromkeys(VIEWS, pa.list_(pa.float64())))
_NUMBERS, _STRINGS = (pa.struct(dict.fromkeys(("target", "foil"), kind)) for kind in (pa.float64(), pa.string()))
COLUMNS = {
    "row": pa.int64(),
    **dict.fromkeys(("text", "method", "prediction", "target", "foil"), pa.string()),
    "logits": _NUMBERS,
    "probabilities": _NUMBERS,
    "words": pa.list_(pa.string()),
    "offsets": pa.list_(pa.list_(pa.int64())),
    "scores": _SCORES,
    "tokens": pa.list_(pa.string()),
    "token_scores": _SCORES,
    "token_words": pa.list_(pa.int64()),
    "compared_tokens": _STRINGS,
    "text_pair": pa.string(),
    "segments": pa.list_(pa.int64()),
    "truncated": pa.bool_(),
    # Arrow has no type for tool calls and the like, so all of a message but its role and text is JSON in `rest`.
    "messages": pa.list_(pa.struct(dict.fromkeys(("role", "content", "rest"), pa.string()))),
    "completeness_error": pa.struct(dict.fromkeys(VIEWS, pa.float64())),
    "foils": pa.list_(
        pa.struct(
            {
                "foil": pa.string(),
                **dict.fromkeys(("logit", "probability"), pa.float64()),
                **dict.fromkeys(
                    ("scores", "token_scores"), pa.struct(dict.fromkeys(VIEWS[1:], pa.list_(pa.float64())))
                ),
                "completeness_error": pa.struct(dict.fromkeys(VIEWS[1:], pa.float64())),
            }
        )
    ),
    "chat_template_kwargs": pa.string(),  # JSON
}


def meta_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.meta.json")


def load_explanations(path: str | os.PathLike[str]) -> Iterator[Explanation]:
    """The explanations in a .jsonl or .parquet file, one at a time. Neither the model nor torch is needed."""
    path = Path(path)
    if path.suffix.lower() not in (".jsonl", ".json", ".parquet") or not path.is_file():
        raise InputError(f"{path} is not a .jsonl or .parquet file. Pass the output of `hf-contrastive explain`.")
    return _loaded(path)


def _loaded(path: Path) -> Iterator[Explanation]:
    number = 1
    try:
        is_parquet = path.suffix.lower() == ".parquet"
        inside = (pq.read_schema(path).metadata or {}).get(METADATA_KEY) if is_parquet else None
        record = json.loads(inside) if inside else read_json(meta_path(path)) or {}
        if (version := record.get("format_version", 1)) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, which is newer. Upgrade hf-contrastive.")
        for row in _parquet_rows(path) if is_parquet else _json_rows(path):
            if not isinstance(row, dict) or not row.keys() >= {"text", "words", "scores"}:
                raise ValueError("it lacks the keys of an explanation")
            yield Explanation(row)
            number += 1
    except InputError:
        raise
    except (ValueError, pa.ArrowException) as error:
        raise InputError(f"Row {number} of {path} cannot be read ({error}). Explain the input again.") from error


def _parquet_rows(path: Path) -> Iterator[Any]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(ROW_GROUP):
            yield from map(_unpacked, batch.to_pylist())


def _packed(row: dict[str, Any]) -> dict[str, Any]:
    def message(whole: Mapping[str, Any]) -> dict[str, Any]:
        plain = {key: whole[key] for key in ("role", "content") if isinstance(whole.get(key), str)}
        rest = {key: value for key, value in whole.items() if key not in plain}
        return {**plain, "rest": json.dumps(rest) if rest else None}

    messages, arguments = row["messages"], row["chat_template_kwargs"]
    return {
        **row,
        "messages": messages and list(map(message, messages)),
        "chat_template_kwargs": arguments and json.dumps(arguments),
    }


def _unpacked(row: dict[str, Any]) -> dict[str, Any]:
    for message in row.get("messages") or ():
        if message.get("content") is None:
            message.pop("content", None)
        message.update(json.loads(message.pop("rest", None) or "{}"))
    if row.get("chat_template_kwargs"):
        row["chat_template_kwargs"] = json.loads(row["chat_template_kwargs"])
    return row


def _json_rows(path: Path) -> Iterator[Any]:
    with path.open(encoding="utf-8-sig") as file:
        yield from (json.loads(line) for line in file if line.strip())


def write_lines(path: Path, rows: Rows, table: Table, record: Mapping[str, Any]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps({**row, "source": _plain(row["source"])}) + "\n" for row in rows)


def write_page(path: Path, rows: Rows, table: Table, record: Mapping[str, Any]) -> None:
    path.write_text(page(rows), encoding="utf-8")


def write_parquet(path: Path, rows: Rows, table: Table, record: Mapping[str, Any]) -> None:
    kinds = {field.name: field.type for field in table.schema} if table.schema else _inferred_types(table)
    source = pa.struct({name: pa.string() if kind is None else kind for name, kind in kinds.items()})
    schema = pa.schema({**COLUMNS, "source": source}, metadata={METADATA_KEY: json.dumps(record)})
    with pq.ParquetWriter(path, schema) as writer:
        for chunk in _chunks(rows):
            for row in chunk:
                own = row["source"].items()
                row["source"] = {name: _as_text(value) if kinds[name] is None else value for name, value in own}
            writer.write_table(pa.Table.from_pylist(list(map(_packed, chunk)), schema))


WRITERS: dict[str, Callable[[Path, Rows, Table, Mapping[str, Any]], None]] = {
    ".jsonl": write_lines,
    ".parquet": write_parquet,
    ".html": write_page,
}


def _chunks(rows: Rows) -> Iterator[list[dict[str, Any]]]:
    rest = iter(rows)
    while chunk := list(islice(rest, ROW_GROUP)):
        yield chunk


def _inferred_types(table: Table) -> dict[str, Any]:
    """Each column's Arrow type, or `None` for one that no single type holds, such as a mix of numbers and text."""
    kinds: dict[str, Any] = dict.fromkeys(table.columns, pa.null())
    for widen in (True, False):  # the second round tries each value on the final type
        for chunk in _chunks(row for row in table.rows() if isinstance(row, dict)):
            for name in {name: None for row in chunk for name in row}:
                if (known := kinds.get(name, pa.null())) is not None:
                    kinds[name] = _holding([row.get(name) for row in chunk], known, widen)
    return {name: None if "struct<>" in str(kind) else kind for name, kind in kinds.items()}  # Parquet has no {}


def _holding(values: list[Any], known: Any, widen: bool) -> Any:
    try:
        schemas = [pa.schema({"value": kind}) for kind in (known, pa.array(values, None if widen else known).type)]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(_plain(value))


def _plain(value: Any) -> Any:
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
