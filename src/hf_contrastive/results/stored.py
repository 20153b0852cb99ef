"""The stored form of explanations: their columns in Parquet, and reading them back from that or JSON Lines."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hf_contrastive.errors import InputError
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.results.schema import FIELDS, JSON
from hf_contrastive.storage import read_json

FORMAT_VERSION = 1
METADATA_KEY = b"hf_contrastive"
ROW_GROUP = 500

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), JSON: pa.string()}
_AS_JSON = [key for key, kind in FIELDS.items() if kind is JSON]


def _arrow_type(kind: Any) -> pa.DataType:
    if isinstance(kind, dict):
        return pa.struct({key: _arrow_type(inner) for key, inner in kind.items()})
    return pa.list_(_arrow_type(kind[0])) if isinstance(kind, list) else _ARROW_TYPES[kind]


COLUMNS = {key: _arrow_type(kind) for key, kind in {"row": int, **FIELDS}.items()}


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
            if (
                not isinstance(row, dict)
                or not row.keys() >= {"text", "words", "scores"}
                or not isinstance(row["scores"], dict)
            ):
                raise ValueError("it lacks the keys of an explanation")
            if any(isinstance(score, str) for scores in row["scores"].values() for score in scores or ()):
                raise ValueError("its scores are text, and not numbers")
            explanation = Explanation(row)
            explanation.model = record.get("model")
            yield explanation
            number += 1
    except InputError:
        raise
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"Row {number} of {path} cannot be read ({error}). Explain the input again.") from error


def _parquet_rows(path: Path) -> Iterator[Any]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(ROW_GROUP):
            yield from map(unpacked, batch.to_pylist())


def as_columns(rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(list(map(_packed, rows)), pa.schema(COLUMNS))


def _packed(row: Mapping[str, Any]) -> dict[str, Any]:
    """An explanation as `COLUMNS` can hold it."""

    def message(whole: Mapping[str, Any]) -> dict[str, Any]:
        plain = {key: whole[key] for key in ("role", "content") if isinstance(whole.get(key), str)}
        rest = {key: value for key, value in whole.items() if key not in plain}
        return {**plain, "rest": json.dumps(rest) if rest else None}

    as_json = {key: json.dumps(row[key]) for key in _AS_JSON if row.get(key) is not None}
    return {**row, **as_json, "messages": row["messages"] and list(map(message, row["messages"]))}


def unpacked(row: dict[str, Any]) -> dict[str, Any]:
    for message in row.get("messages") or ():
        if message.get("content") is None:
            message.pop("content", None)
        message.update(json.loads(message.pop("rest", None) or "{}"))
    return row | {key: json.loads(row[key]) for key in _AS_JSON if row.get(key) is not None}


def _json_rows(path: Path) -> Iterator[Any]:
    with path.open(encoding="utf-8-sig") as file:
        yield from (json.loads(line) for line in file if line.strip())
