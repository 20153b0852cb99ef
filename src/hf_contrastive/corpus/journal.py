"""Unfinished work. Each process appends to a file of its own, so none ever touches what another has saved.

A line holds a row's number, whether it succeeded, a checksum, and its explanation or reason as JSON. One that a kill or
a full disk cut short fails its checksum, and that row is done again.
"""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

MISSING, FAILED, DONE = 0, 1, 2
Outcome = dict[str, Any] | str  # an explanation, or the reason that there is none


def append(path: Path, outcomes: Iterable[tuple[int, Outcome]]) -> None:
    with path.open("ab") as file:
        for index, outcome in outcomes:
            content = b"%d %d %s\n" % (
                index,
                FAILED if isinstance(outcome, str) else DONE,
                json.dumps(outcome).encode(),
            )
            file.write(b"%08x %s" % (zlib.crc32(content), content))
        file.flush()
        os.fsync(file.fileno())


class Saved:
    """Where the outcome of each row lies. It takes 13 bytes a row."""

    def __init__(self, folder: Path, rows: int) -> None:
        self.paths = sorted(folder.glob("*.journal"))
        self.states = np.full(rows, MISSING, dtype=np.uint8)
        self.places = np.zeros(rows, dtype=[("file", np.uint32), ("offset", np.uint64)])
        for number, path in enumerate(self.paths):
            with path.open("rb") as file:
                offset = 0
                for line in file:
                    if line.endswith(b"\n") and line[:8] == b"%08x" % zlib.crc32(line[9:]):
                        index, state = map(int, line[9:40].split()[:2])
                        if state > self.states[index]:
                            self.states[index], self.places[index] = state, (number, offset)
                    offset += len(line)

    def __iter__(self) -> Iterator[Outcome]:
        for number, offset in self.places:
            with self.paths[number].open("rb") as file:
                file.seek(int(offset))
                yield json.loads(file.readline().split(b" ", 3)[3])
