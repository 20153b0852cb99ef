"""Opening whatever a user names as input: files, standard input, a dataset's name, or a dataset in memory."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import datasets
import pandas as pd

from hf_contrastive.data.files import READERS, class_names, format_of, read_file, read_standard_input
from hf_contrastive.data.folders import files_in, natural_order, read_files
from hf_contrastive.data.records import table_of_records
from hf_contrastive.data.table import Reading, Row, Table
from hf_contrastive.errors import InputError
from hf_contrastive.names import DATASETS
from hf_contrastive.options import check_choice

WHOLE = ""  # the name of the only split of a source that has none


def open_table(source: Any, reading: Reading) -> Table:
    """The one split that is meant."""
    tables = open_splits(source, reading)
    if len(tables) > 1:
        raise InputError(f"{name_of(source)} has the splits {', '.join(tables)}. Choose one with --split (split=).")
    return next(iter(tables.values()))


def open_splits(source: Any, reading: Reading) -> dict[str, Table]:
    """Every split, or else the one that `reading` names."""
    tables = _splits(source, reading)
    return {split: _first_rows(table, reading.head) for split, table in tables.items()} if reading.head else tables


def _first_rows(table: Table, count: int) -> Table:
    return replace(table, rows=lambda: islice(table.rows(), count))


def _splits(source: Any, reading: Reading) -> dict[str, Table]:
    name = name_of(source)
    if isinstance(source, (str, os.PathLike)):
        source = _resolve(os.fspath(source), reading)
        if isinstance(source, datasets.Dataset) and reading.split:
            return {WHOLE: _table(source, name, reading)}
    if not isinstance(source, Mapping):
        if reading.split:
            raise InputError(f"{name} has no splits, so --split {reading.split} cannot be followed. Leave it out.")
        return {WHOLE: _table(source, name, reading)}
    if reading.split:
        check_choice("split", reading.split, source)
        return {WHOLE: _table(source[reading.split], name, reading)}
    return {str(split): _table(part, f"{name} ({split})", reading) for split, part in source.items()}


def name_of(source: Any) -> str:
    return os.fspath(source) if isinstance(source, (str, os.PathLike)) else f"the {type(source).__name__}"


def _resolve(name: str, reading: Reading) -> Any:
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if (path / "dataset_dict.json").is_file():
        return datasets.load_from_disk(path)
    if (path / "state.json").is_file():
        if reading.split:
            raise InputError(f"{name} holds one split only. Leave --split out.")
        return datasets.load_from_disk(path)
    if name == "-":
        return read_standard_input(reading)
    if (
        path.is_dir()
        and name not in DATASETS
        and not _has_card(path)
        and (splits := files_in(path / (reading.data_dir or "")))
    ):
        tables = {
            split: read_files(files, f"{name} ({split})" if split else name, reading) for split, files in splits.items()
        }
        # Without splits it is "train" to those who ask for that, as it is to `datasets`.
        return tables if WHOLE not in tables else {"train": tables[WHOLE]} if reading.split else tables[WHOLE]
    if not path.exists() and any(sign in name for sign in "*?["):
        if files := sorted(filter(Path.is_file, map(Path, glob.glob(str(path), recursive=True))), key=natural_order):
            return read_files(files, name, reading)
        raise InputError(f"No file matches {name}. Check the pattern.")
    if not path.exists() and format_of(path) in READERS:
        raise InputError(f"There is no file {name}. Check the path.")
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


def _table(source: Any, name: str, reading: Reading) -> Table:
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


def _dataset_table(dataset: Any, name: str) -> Table:
    if not dataset.features:
        return table_of_records(name, lambda: iter(dataset))

    def rows() -> Iterator[Row]:
        for batch in dataset.with_format("arrow").iter(1000):
            yield from batch.to_pylist()

    return Table(name, list(dataset.features), rows, class_names(dataset.features), dataset.features.arrow_schema)
