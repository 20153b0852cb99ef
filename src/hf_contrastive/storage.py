"""Writing files so that a kill or a full disk leaves the old content or the new, never a part."""

import hashlib
import json
import os
import uuid
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

from hf_contrastive.errors import InputError


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """A path to write to, which becomes `path` once the block has ended. It lies in `scratch`, or else beside it."""
    part = (scratch or path.parent) / f".{path.name}.{uuid.uuid4().hex[:12]}.part"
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


def read_cached_json(path: Path) -> Any:
    """For a file that can be made again: `None` if it is missing or damaged."""
    try:
        return read_json(path)
    except InputError:
        return None


def check_output_folder(folder: Path, command: str, names: Iterable[str], store: str, is_ours: bool) -> None:
    """Refuse a folder in which `command` would replace others' files of these `names`, or cannot make its `store`."""
    if not is_ours and any((folder / name).exists() for name in names):
        raise InputError(f"{folder} holds results that {command} would replace. Choose another folder.")
    if blocking := next((path for path in (folder, folder / store) if path.is_file()), None):
        raise InputError(f"{blocking} is a file, and {command} needs a folder there. Choose another folder.")


class WrittenFiles:
    """Writes results into a folder, and keeps digests of them there, by which it knows a file that was edited since."""

    RECORD = ".written.json"
    EARLIER = ".earlier"

    def __init__(self, folder: Path) -> None:
        record = read_cached_json(folder / self.RECORD)
        self.folder, self.has_record = folder, isinstance(record, dict)
        self.digests: dict[str, list[str]] = record if self.has_record else {}  # by file, the latest last

    def may_replace(self, name: str) -> bool:
        """Whether there is no such file, or it is as we wrote it."""
        path = self.folder / name
        return not path.exists() or (path.is_file() and _digest_of(path.read_bytes()) in self.digests.get(name, ()))

    def was_last_written(self, name: str, content: str) -> bool:
        return self.digests.get(name, [])[-1:] == [_digest_of(content.encode())]

    def recognise(self, name: str, content: str) -> None:
        """Take a file with this content for ours."""
        added = _digest_of(content.encode())
        self.digests[name] = [*(known for known in self.digests.get(name, ()) if known != added), added]

    def free_name(self, name: str, in_use: Collection[Path] = ()) -> str:
        """The first of `a.txt`, `a-2.txt` and so on that may be written."""
        path = Path(name)
        names = (name if number == 1 else path.with_stem(f"{path.stem}-{number}").as_posix() for number in count(1))
        return next(x for x in names if self.may_replace(x) and (self.folder / x).resolve() not in in_use)

    def write(self, name: str, content: str) -> None:
        """A file of that name that may be the user's is first moved to `EARLIER`, with a warning."""
        path, doubt = self.folder / name, "was" if name in self.digests else "may have been"
        self.recognise(name, content)
        if not self.may_replace(name):
            aside = self.folder / self.free_name(f"{self.EARLIER}/{name}")
            aside.parent.mkdir(parents=True, exist_ok=True)
            path.rename(aside)
            warnings.warn(f"{path} {doubt} edited, so it is kept as {aside}.", stacklevel=2)
        write_json(self.folder / self.RECORD, self.digests)  # first, so that a kill does not look like an edit
        write_text(path, content)


def _digest_of(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:32]  # Windows writes CR LF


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
