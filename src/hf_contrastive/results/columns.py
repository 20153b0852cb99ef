"""Results as Arrow columns, whose types follow from those of the keys."""

import inspect
import json
from collections.abc import Iterable, Mapping
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, is_typeddict

import pyarrow as pa

from hf_contrastive.json_types import JsonValue
from hf_contrastive.result_types import ChatMessage, Counterfactual, DocumentList, EditSearch, JsonObject
from hf_contrastive.results.schema import CITATION_FIELDS, FIELDS

_JSON_TYPES = (
    JsonObject,
    DocumentList,
    list[Counterfactual],
    EditSearch,
)  # of no fixed shape, so they are stored as JSON text
_ARROW_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    # Parquet has no type for tool calls and the like, so all of a message but its role and text is JSON in `rest`.
    ChatMessage: pa.struct(dict.fromkeys(("role", "content", "rest"), pa.string())),
    **dict.fromkeys(_JSON_TYPES, pa.string()),
}


def _without_none(annotation: Any) -> Any:
    """Any column may hold nulls, so `X | None` is stored as `X`."""
    if get_origin(annotation) not in (Union, UnionType):
        return annotation
    (member,) = (member for member in get_args(annotation) if member is not NoneType)
    return member


def _arrow_type(annotation: Any, parameter: pa.DataType | None = None) -> pa.DataType:
    """`parameter` is what the type variable of a generic `TypedDict` stands for."""
    annotation = _without_none(annotation)
    if isinstance(annotation, TypeVar):
        return parameter
    if annotation in _ARROW_TYPES:
        return _ARROW_TYPES[annotation]
    origin = get_origin(annotation) or annotation
    argument = next(map(_arrow_type, get_args(annotation)), None)
    if origin is list:
        return pa.list_(argument)
    if is_typeddict(origin):
        return pa.struct({key: _arrow_type(inner, argument) for key, inner in inspect.get_annotations(origin).items()})
    raise TypeError(f"A result's key cannot have the type {annotation}, as no Arrow type holds it.")


COLUMNS, CITATION_COLUMNS = (
    {key: _arrow_type(annotation) for key, annotation in {"row": int, **fields}.items()}
    for fields in (FIELDS, CITATION_FIELDS)
)
_JSON_KEYS = [key for key, annotation in FIELDS.items() if _without_none(annotation) in _JSON_TYPES]


def as_columns(rows: Iterable[Mapping[str, Any]], columns: Mapping[str, pa.DataType] = COLUMNS) -> pa.Table:
    """Results, each with its `row`, as a table of these columns."""
    packed = []
    for row in rows:
        as_json = {key: json.dumps(row[key]) for key in _JSON_KEYS if row.get(key) is not None}
        packed.append({**row, **as_json, "messages": row["messages"] and list(map(_packed_message, row["messages"]))})
    return pa.Table.from_pylist(packed, pa.schema(columns))


def _packed_message(message: Mapping[str, JsonValue]) -> JsonObject:
    plain = {key: message[key] for key in ("role", "content") if isinstance(message.get(key), str)}
    rest = {key: value for key, value in message.items() if key not in plain}
    return {**plain, "rest": json.dumps(rest) if rest else None}


def unpacked(row: dict[str, Any]) -> dict[str, Any]:
    """A row of some or all `COLUMNS`, as the explanation had it."""
    for message in row.get("messages") or ():
        if message.get("content") is None:
            message.pop("content", None)
        message.update(json.loads(message.pop("rest", None) or "{}"))
    return row | {key: json.loads(row[key]) for key in _JSON_KEYS if row.get(key) is not None}
