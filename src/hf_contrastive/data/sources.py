"""Opening whatever a user names as input: files, standard input, a dataset's name, or a dataset in memory."""

import glob
import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import datasets
import pandas as pd

from hf_contrastive.data.copies import natural_order
from hf_contrastive.data.files import READERS, class_names, format_of, item_names, read_file, read_standard_input
from hf_contrastive.data.folders import joined, read_folder
from hf_contrastive.data.records import table_of_records
from hf_contrastive.data.splits import SPLIT_NAMES, WHOLE
from hf_contrastive.data.table import BadRow, DataRow, Reading, Table, TableRow
from hf_contrastive.errors import InputError
from hf_contrastive.names import DATASETS
from hf_contrastive.options import check_choice

# What users may pass as data: a path, a pattern or a dataset's name, or rows in memory.
SplitSource: TypeAlias = (
    str
    | os.PathLike[str]
    | Table
    | datasets.Dataset
    | datasets.IterableDataset
    | pd.DataFrame
    | Iterable[DataRow | str]
)
DataSource: TypeAlias = SplitSource | Mapping[str, SplitSource]
# The formats that a way of reading is for.
_FORMATS = {
    "sheet": (".xlsx", ".xlsm"),
    "separator": (".csv", ".tsv", ".txt"),
    "header_row": (".csv", ".tsv", ".txt", ".xlsx", ".xlsm"),
}


def open_table(source: DataSource, reading: Reading) -> Table:
    """The one split that is meant."""
    tables = open_splits(source, reading)
    if len(tables) > 1:
        raise InputError(f"{name_of(source)} has the splits {', '.join(tables)}. Choose one with --split (split=).")
    return next(iter(tables.values()))


def open_splits(source: DataSource, reading: Reading) -> dict[str, Table]:
    """Every split, or else the one that `reading` names."""
    tables = _splits(source, reading)
    return {split: _first_rows(table, reading.head) for split, table in tables.items()} if reading.head else tables


def _first_rows(table: Table, count: int) -> Table:
    parts, left = [], count
    for part in table.parts:
        if taken := sum(1 for _ in islice(part.rows(), left)):
            parts.append(_first_rows(part, taken))
            left -= taken
    return replace(table, rows=lambda: islice(table.rows(), count), parts=parts)


def _rows_of_split(table: Table, split: str) -> Table:
    """Those that have it in their `split` column."""
    if (column := table.column("split")) is None:
        raise InputError(f"{table.name} has no splits, so --split {split} (split=) cannot be followed. Leave it out.")

    def split_of(name: object) -> str:
        return SPLIT_NAMES.get(str(name).strip().lower(), str(name).strip().lower())

    def rows() -> Iterator[TableRow]:
        return (row for row in table.rows() if isinstance(row, BadRow) or split_of(row.get(column)) == split_of(split))

    present = {split_of(row.get(column)): None for row in table.rows() if isinstance(row, dict)}
    check_choice("split", split_of(split), present)
    return replace(table, name=f"{table.name} ({split})", rows=rows, parts=())


def _warn_of_idle_options(name: str, reading: Reading, formats: Collection[str], is_dataset: bool = False) -> None:
    """`formats` are those of the files that we read ourselves."""
    idle = [
        key
        for key, fitting in _FORMATS.items()
        if getattr(reading, key) is not None and set(fitting).isdisjoint(formats)
    ]
    for key in [*idle, *(["config"] if reading.config and not is_dataset else [])]:
        flag = f"--{key.replace('_', '-')} ({key}=)"
        warnings.warn(f"{flag} has no effect on {name}, whose format has no such thing. Leave it out.", stacklevel=2)


def _splits(source: DataSource, reading: Reading) -> dict[str, Table]:
    name = name_of(source)
    if isinstance(source, (str, os.PathLike)):
        source = _resolve(os.fspath(source), reading)
        if isinstance(source, datasets.Dataset) and reading.split:
            return {WHOLE: _table(source, name, reading)}
    if not isinstance(source, Mapping):
        table = _table(source, name, reading)
        return {WHOLE: _rows_of_split(table, reading.split) if reading.split else table}
    if reading.split:
        check_choice("split", reading.split, source)
        return {WHOLE: _table(source[reading.split], name, reading)}
    return {str(split): _table(part, f"{name} ({split})", reading) for split, part in source.items()}


def name_of(source: DataSource) -> str:
    return os.fspath(source) if isinstance(source, (str, os.PathLike)) else f"the {type(source).__name__}"


def _resolve(name: str, reading: Reading) -> DataSource:
    path = Path(name).expanduser()
    if path.is_file():
        _warn_of_idle_options(name, reading, [format_of(path)])
        return path
    if (path / "dataset_dict.json").is_file():
        return datasets.load_from_disk(path)
    if (path / "state.json").is_file():
        if reading.split:
            raise InputError(f"{name} holds one split only. Leave --split (split=) out.")
        return datasets.load_from_disk(path)
    if name == "-":
        return read_standard_input(reading)
    if (
        path.is_dir()
        and name not in DATASETS
        and not _has_card(path)
        and (tables := read_folder(path / (reading.data_dir or ""), name, reading))
    ):
        formats = [format_of(Path(part.name)) for table in tables.values() for part in table.parts or [table]]
        _warn_of_idle_options(name, reading, formats)
        # Without splits it is "train" to those who ask for that, as it is to `datasets`.
        return (
            tables if WHOLE not in tables else {"train": tables[WHOLE]} if reading.split == "train" else tables[WHOLE]
        )
    if not path.exists() and any(sign in name for sign in "*?["):
        if files := sorted(filter(Path.is_file, map(Path, glob.glob(str(path), recursive=True))), key=natural_order):
            _warn_of_idle_options(name, reading, list(map(format_of, files)))
            return joined([read_file(file, reading) for file in files], name)
        raise InputError(f"No file matches {name}. Check the pattern.")
    if not path.exists() and format_of(path) in READERS:
        raise InputError(f"There is no file {name}. Check the path.")
    _warn_of_idle_options(name, reading, (), is_dataset=True)
    try:
        return datasets.load_dataset(name, reading.config, split=reading.split, data_dir=reading.data_dir)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise InputError(
            f"{name!r} is not a file, and could not be loaded as a dataset: {str(error).strip() or repr(error)}"
        ) from error


def _has_card(folder: Path) -> bool:
    """Whether it is a dataset's repository, whose card says which files make which split."""
    card = folder / "README.md"
    return card.is_file() and bool(re.match(rb"(?s)---.*?^configs:", card.read_bytes(), re.MULTILINE))


def _table(source: SplitSource, name: str, reading: Reading) -> Table:
    if isinstance(source, Table):
        return source
    if isinstance(source, (str, os.PathLike)):
        return read_file(Path(source), reading)
    if isinstance(source, (datasets.Dataset, datasets.IterableDataset)):
        return _dataset_table(source.with_format(None), name)
    if isinstance(source, pd.DataFrame):
        return _dataset_table(_from_pandas(source), name)
    if isinstance(source, Iterator) or not hasattr(source, "__iter__"):
        raise InputError(
            "The input is read more than once, so it must be a file, a dataset, a DataFrame or a list, "
            f"not {source!r:.60}."
        )
    return table_of_records(name, lambda: iter(source))


def _from_pandas(frame: pd.DataFrame) -> datasets.Dataset:
    try:
        return datasets.Dataset.from_pandas(frame)
    except (ValueError, TypeError) as error:
        raise InputError(f'The DataFrame has no Arrow form ({error}). Pass `frame.to_dict("records")`.') from error


def _dataset_table(dataset: datasets.Dataset | datasets.IterableDataset, name: str) -> Table:
    if not dataset.features:
        return table_of_records(name, lambda: iter(dataset))

    def rows() -> Iterator[TableRow]:
        for batch in dataset.with_format("arrow").iter(1000):
            yield from batch.to_pylist()

    features = dataset.features
    return Table(
        name, list(features), rows, class_names(features), features.arrow_schema, item_names=item_names(features)
    )
