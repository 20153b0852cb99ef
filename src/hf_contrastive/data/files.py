"""Which reader takes which file. To add a format, write a function that gives a `Table` and list it in `READERS`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

from hf_contrastive.data.decoding import text_opener
from hf_contrastive.data.delimited import read_delimited
from hf_contrastive.data.records import read_json
from hf_contrastive.data.table import Reading, Row, Table
from hf_contrastive.data.workbook import read_workbook
from hf_contrastive.errors import InputError


def read_lines(path: Path, reading: Reading) -> Table:
    if reading.separator:
        return read_delimited(path, reading)
    opener = text_opener(path, reading.encoding)

    def rows() -> Iterator[Row]:
        with opener() as file:
            yield from ({"text": line.rstrip()} for line in file if line.strip())

    return Table(str(path), ["text"], rows)


def read_parquet(path: Path, reading: Reading) -> Table:
    schema = pq.read_schema(path)

    def rows() -> Iterator[Row]:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(256, use_threads=False):
                yield from batch.to_pylist()

    has_features = b"huggingface" in (schema.metadata or {})
    classes = class_names(datasets.Features.from_arrow_schema(schema)) if has_features else {}
    return Table(str(path), schema.names, rows, classes, schema)


def class_names(features: datasets.Features) -> dict[str, list[str]]:
    return {name: kind.names for name, kind in features.items() if isinstance(kind, datasets.ClassLabel)}


READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    ".parquet": read_parquet,
    ".txt": read_lines,
}


def read_file(path: Path, reading: Reading) -> Table:
    if path.suffix.lower() not in READERS:
        raise InputError(f"The format of {path} is not known from its name. It must end in {', '.join(READERS)}.")
    with _reading_errors(path):
        table = READERS[path.suffix.lower()](path, reading)

    def rows() -> Iterator[Row]:
        with _reading_errors(path):
            yield from table.rows()

    return replace(table, rows=rows)


@contextmanager
def _reading_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{path} could not be decoded ({error}). Name its encoding with --encoding.") from error
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} could not be read ({error}). Check that it is whole and of that format.") from error
