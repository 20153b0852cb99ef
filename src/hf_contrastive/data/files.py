"""Which reader takes which file. To add a format, write a function that gives a `Table` and list it in `READERS`."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import warnings
import weakref
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

from hf_contrastive.data.decoding import ENCODING_FLAG, text_opener
from hf_contrastive.data.delimited import read_delimited
from hf_contrastive.data.grid import names_a_text
from hf_contrastive.data.records import read_json
from hf_contrastive.data.table import Reading, Table, TableRow
from hf_contrastive.data.workbook import read_workbook
from hf_contrastive.errors import InputError


def read_lines(path: Path, reading: Reading) -> Table:
    if reading.separator:
        return read_delimited(path, reading)
    opener = text_opener(path, reading.encoding)

    def rows() -> Iterator[TableRow]:
        with opener() as file:
            lines = islice(file, reading.header_row or 0, None)
            yield from ({"text": line.rstrip()} for line in lines if line.strip())

    return Table(str(path), ["text"], rows)


def read_parquet(path: Path, reading: Reading) -> Table:
    schema = pq.read_schema(path)

    def rows() -> Iterator[TableRow]:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(256, use_threads=False):
                yield from batch.to_pylist()

    has_features = b"huggingface" in (schema.metadata or {})
    features = datasets.Features.from_arrow_schema(schema) if has_features else datasets.Features()
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{path} has more than one column named {repeated[0]!r}. Give each a name of its own.")
    return Table(str(path), schema.names, rows, class_names(features), schema, item_names=item_names(features))


def is_whole_parquet(path: Path) -> bool:
    """Its index comes last, so a file that was cut off has none."""
    try:
        pq.read_metadata(path)
    except (pa.ArrowException, OSError):
        return False
    return True


def class_names(features: datasets.Features) -> dict[str, list[str]]:
    return {name: kind.names for name, kind in features.items() if isinstance(kind, datasets.ClassLabel)}


def item_names(features: datasets.Features) -> dict[str, list[str]]:
    items = {name: getattr(kind, "feature", None) for name, kind in features.items()}
    return {name: item.names for name, item in items.items() if isinstance(item, datasets.ClassLabel)}


READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    ".parquet": read_parquet,
    ".txt": read_lines,
}


COMPRESSED: dict[str, Callable[[Path], BinaryIO | io.BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def format_of(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def read_file(path: Path, reading: Reading) -> Table:
    if format_of(path) not in READERS:
        raise InputError(
            f"The format of {path} is not known from its name. It must end in {', '.join(READERS)}, and then perhaps "
            f"in {', '.join(COMPRESSED)}."
        )
    if path.suffix.lower() not in COMPRESSED:
        return replace(_read(path, str(path), reading), folder=path.parent)
    with _reading_errors(path, str(path)), COMPRESSED[path.suffix.lower()](path) as stream:
        return replace(_read_copy(stream, str(path), format_of(path), reading), folder=path.parent)


def read_standard_input(reading: Reading) -> Table:
    """JSON if it begins with a bracket; a table if its first line names a text column; else a text on each line."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise InputError("Several processes cannot share standard input. Save it to a file, and pass that.")
    return _read_copy(sys.stdin.buffer, "standard input", None, reading)


def _read_copy(stream: BinaryIO | io.BufferedIOBase, name: str, suffix: str | None, reading: Reading) -> Table:
    """An input is read more than once, so a stream is first written to a file, which lasts as long as its table."""
    folder = TemporaryDirectory()
    path = Path(folder.name, name.rpartition(os.sep)[2])
    with path.open("wb") as file:
        shutil.copyfileobj(stream, file)
    path = path.rename(f"{path}{suffix or _guessed_format(path, reading)}")
    table = _read(path, name, reading)
    weakref.finalize(table.rows, folder.cleanup)
    return table


def _guessed_format(path: Path, reading: Reading) -> str:
    with path.open("rb") as file:
        if suffix := {b"PAR1": ".parquet", b"PK\x03\x04": ".xlsx"}.get(file.read(4)):
            return suffix
    with warnings.catch_warnings(action="ignore"), text_opener(path, reading.encoding)() as text:
        first = next((line.strip() for line in text if line.strip()), "")
    if re.match(r'\{\s*("|$)|\[\s*(["{]|$)', first):
        return ".json"
    has_columns = reading.header_row is not None or names_a_text(re.split(r'["\t,;|]', first), reading)
    return ".csv" if has_columns else ".txt"


def _read(path: Path, name: str, reading: Reading) -> Table:
    with _reading_errors(path, name):
        table = READERS[path.suffix.lower()](path, reading)

    def rows() -> Iterator[TableRow]:
        with _reading_errors(path, name):
            yield from table.rows()

    return replace(table, name=name, rows=rows)


@contextmanager
def _reading_errors(path: Path, name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(str(path), name)) from error.__cause__
    except UnicodeError as error:
        raise InputError(f"{name} could not be decoded ({error}). Name its encoding with {ENCODING_FLAG}.") from error
    except (pa.ArrowException, OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{name} could not be read ({error}). Check that it is whole and of that format.") from error
