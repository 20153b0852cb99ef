"""A folder, or the files that a pattern matches, read as those files are, one after another."""

import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from hf_contrastive.data.files import READERS, format_of, read_file
from hf_contrastive.data.table import BadRow, Reading, Row, Table, column_key
from hf_contrastive.errors import InputError

SPLIT_NAMES = {"train": "train", "test": "test", **dict.fromkeys(("validation", "valid", "val", "dev"), "validation")}
_NOT_DATA = re.compile(r"(readme|licen[cs]e)(\..*)?|.*\.meta\.json", re.IGNORECASE)


def files_in(folder: Path) -> dict[str, list[Path]]:
    """By split, if names such as train.csv or test/a.csv say so, and else all under an empty name."""
    found = [path for path in sorted(folder.rglob("*"), key=natural_order) if path.is_file() and _is_data(path, folder)]
    readable = [path for path in found if format_of(path) in READERS]
    splits: dict[str, list[Path]] = {}
    for path in readable:
        pieces = re.split(r"[^a-z]+", str(path.relative_to(folder)).lower())
        splits.setdefault(next((SPLIT_NAMES[piece] for piece in pieces if piece in SPLIT_NAMES), ""), []).append(path)
    if len(splits) > 1 and "" in splits:
        # Beside other files, a name such as marks-Val.jsonl is no split.
        are_meant = "train" in splits or any(path.name.partition(".")[0] in SPLIT_NAMES for path in readable)
        splits = {split: paths for split, paths in splits.items() if split} if are_meant else {"": readable}
    used = {path for paths in splits.values() for path in paths}
    if used and (skipped := [str(path.relative_to(folder)) for path in found if path not in used]):
        warnings.warn(
            f"{len(skipped)} files in {folder} are of no known format or split, and are not read: "
            f"{', '.join(skipped[:5])}. To read one, pass it by name or with a pattern such as '*.csv'.",
            stacklevel=2,
        )
    return splits


def natural_order(path: Path) -> list[str | int]:
    """part2 comes before part10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", str(path)))]


def read_files(paths: Sequence[Path], name: str, reading: Reading) -> Table:
    tables = [read_file(path, reading) for path in paths]
    first = tables[0]
    if len(tables) == 1:
        return first
    if other := next((table for table in tables if table.class_names != first.class_names), None):
        raise InputError(f"{first.name} and {other.name} number their classes differently. Read them one at a time.")
    spellings: dict[str, str] = {}
    for column in (column for table in tables for column in table.columns):
        spellings.setdefault(column_key(column), column)

    def rows() -> Iterator[Row]:
        for table in tables:
            is_distinct = len(set(map(column_key, table.columns))) == len(table.columns)
            renamed = {column: spellings[column_key(column)] for column in table.columns if is_distinct}
            for row in table.rows():
                if isinstance(row, BadRow):
                    yield BadRow(f"In {table.name}: {row.reason}")
                else:
                    yield {renamed.get(key, key): value for key, value in row.items()}

    schema = first.schema if all(table.schema == first.schema for table in tables) else None
    return Table(name, list(spellings.values()), rows, first.class_names, schema, first.folder)


def _is_data(path: Path, folder: Path) -> bool:
    """Not hidden, no note, none of our own output, and not a document that an ERASER split points to."""
    parts = path.relative_to(folder).parts
    is_aside = any(part.startswith((".", "~$", "__")) or part.endswith(".unfinished") for part in parts)
    is_document = parts[0] in ("docs", "docs.jsonl") and any((folder / f"{x}.jsonl").is_file() for x in SPLIT_NAMES)
    is_output = path.with_name(f"{path.name}.meta.json").exists()
    return not (is_aside or is_document or is_output or _NOT_DATA.fullmatch(path.name))
