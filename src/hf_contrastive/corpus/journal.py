"""Unfinished work. Each process appends to files of its own, so none ever touches what another has saved.

A `.columns` file holds Arrow tables of explanations, each after its size and checksum. A line of a `.journal` file
holds a checksum, a row's number, whether it succeeded, and as JSON its citations, or the reason if not. Release 1 also
wrote explanations there. What a kill or a full disk cut short fails its checksum, and those rows are done again.
"""

import json
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hf_contrastive.result_types import CitationsFields
from hf_contrastive.results.explanation import Explanation
from hf_contrastive.results.stored import ROW_GROUP, as_columns

MISSING, FAILED, DONE = 0, 1, 2
Outcome = Explanation | str  # an explanation, or the reason that there is none
GROUP_BYTES = 2**23
_HEADER = struct.Struct("<QI")


def append(path: Path, outcomes: Sequence[tuple[int, Outcome]]) -> None:
    """`path` is the process's `.journal`."""
    if reasons := [(index, outcome) for index, outcome in outcomes if isinstance(outcome, str)]:
        append_lines(path, reasons)
    if done := [{**outcome, "row": index + 1} for index, outcome in outcomes if not isinstance(outcome, str)]:
        table, sink = as_columns(done), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        content = sink.getvalue()
        _write(path.with_suffix(".columns"), [_HEADER.pack(len(content), zlib.crc32(content)), content])


def append_lines(path: Path, outcomes: Sequence[tuple[int, CitationsFields | str]]) -> None:
    lines = (b"%d %d %s\n" % (i, FAILED if isinstance(x, str) else DONE, json.dumps(x).encode()) for i, x in outcomes)
    _write(path, (b"%08x %s" % (zlib.crc32(line), line) for line in lines))


def has_work(folder: Path) -> bool:
    return bool(_files(folder))


class Saved:
    """Where the outcome of each row lies. It takes 17 bytes a row."""

    def __init__(self, folder: Path, rows: int) -> None:
        self.paths = _files(folder)
        self.states = np.full(rows, MISSING, dtype=np.uint8)
        self.places = np.zeros(rows, dtype=[("file", np.uint32), ("offset", np.uint64)])
        self.sizes = np.zeros(rows, dtype=np.float32)
        for number, path in enumerate(self.paths):
            with path.open("rb") as file:
                for offset, indices, state in _tables(file) if path.suffix == ".columns" else _lines(file):
                    better = indices[self.states[indices] < state]
                    self.states[better], self.places[better] = state, (number, offset)
                    self.sizes[better] = (file.tell() - offset) / len(indices)

    def lines(self, state: int) -> Iterator[tuple[int, Any]]:
        """Each row in that state, with its reason or its citations."""
        for index in np.flatnonzero(self.states == state).tolist():
            yield index, json.loads(self._line(*self.places[index].item()))

    def groups(self) -> Iterator[pa.Table]:
        """The explanations in input order, some hundreds at a time, or fewer if they are long."""
        table_at, done = lru_cache(maxsize=16)(self._table), np.flatnonzero(self.states == DONE)
        loads = np.maximum(self.sizes[done] / GROUP_BYTES, 1 / ROW_GROUP).cumsum().astype(int)
        for indices in np.split(done, np.flatnonzero(np.diff(loads)) + 1) if len(done) else ():
            lines, tables = [], []
            for index, place in zip(indices.tolist(), self.places[indices].tolist(), strict=True):
                if self.paths[place[0]].suffix == ".journal":
                    lines.append({**json.loads(self._line(*place)), "row": index + 1})
                else:
                    tables.append(place)
            # By name, so that columns which were saved before a newer one existed still fit.
            parts = [as_columns(lines), *(table_at(*place) for place in dict.fromkeys(tables))]
            table = pa.concat_tables(parts, promote_options="permissive")
            numbers = table["row"].to_numpy()
            order = numbers.argsort(kind="stable")
            yield table.take(order[numbers.searchsorted(indices + 1, sorter=order)])

    def _line(self, number: int, offset: int) -> bytes:
        with self.paths[number].open("rb") as file:
            file.seek(offset)
            return file.readline().split(b" ", 3)[3]

    def _table(self, number: int, offset: int) -> pa.Table:
        with self.paths[number].open("rb") as file:
            file.seek(offset)
            return pa.ipc.open_stream(file.read(_HEADER.unpack(file.read(_HEADER.size))[0])).read_all()


def _files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.journal"), *folder.glob("*.columns")])


def _write(path: Path, parts: Iterable[bytes | pa.Buffer]) -> None:
    with path.open("ab") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


def _lines(file: BinaryIO) -> Iterator[tuple[int, NDArray[np.int64], int]]:
    offset = 0
    for line in file:
        if line.endswith(b"\n") and line[:8] == b"%08x" % zlib.crc32(line[9:]):
            index, state = map(int, line[9:40].split()[:2])
            yield offset, np.array([index]), state
        offset += len(line)


def _tables(file: BinaryIO) -> Iterator[tuple[int, NDArray[np.int64], int]]:
    offset, end = 0, os.fstat(file.fileno()).st_size
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        size, checksum = _HEADER.unpack(header)
        if not 0 < size <= end - offset:
            return
        if zlib.crc32(content := file.read(size)) == checksum:
            yield offset, pa.ipc.open_stream(content).read_all()["row"].to_numpy() - 1, DONE
        offset += _HEADER.size + size
