"""Writing files so that a kill or a full disk leaves the old content or the new, never a part."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from hf_contrastive.errors import InputError


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """A path to write to, which becomes `path` once the block has ended. It lies in `scratch`, or else beside it."""
    part = (scratch or path.parent) / f".{path.name}.{os.getpid()}.part"
    try:
        yield part
        with part.open("r+b") as file:
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def write_text(path: Path, content: str, scratch: Path | None = None) -> None:
    with replacing(path, scratch) as part:
        part.write_text(content, encoding="utf-8")


def write_json(path: Path, content: Any, scratch: Path | None = None) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n", scratch)


def read_json(path: Path) -> Any:
    """`None` if there is no such file."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or remove it.") from error


def digest(values: Iterable[Any]) -> str:
    """A fingerprint of plain values, the same in every process and on every machine."""
    state = hashlib.sha256()
    for value in values:
        state.update(json.dumps(value, sort_keys=True, default=str).encode())
    return state.hexdigest()[:32]


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The names of the values that differ between two records, however deep."""
    names = []
    for name in {**old, **new}:
        a, b = old.get(name), new.get(name)
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            names += differences(a, b)
        elif json.dumps(a) != json.dumps(b):
            names.append(name)
    return names


def recorded(settings: Any, always: Collection[str]) -> dict[str, Any]:
    """A dataclass of settings as stored work is compared by: the fields in `always`, and others that were changed.

    So a new setting, at its default, does not orphan work that was stored before it existed.
    """
    values = {field: getattr(settings, field.name) for field in fields(settings)}
    return {field.name: value for field, value in values.items() if field.name in always or value != field.default}
