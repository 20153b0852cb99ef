"""A folder, or the files that a pattern matches, read as those files are, one after another."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from hf_contrastive.data.copies import natural_order
from hf_contrastive.data.doccano import is_member_file
from hf_contrastive.data.files import READERS, format_of, read_file
from hf_contrastive.data.splits import SPLIT_NAMES, WHOLE
from hf_contrastive.data.table import BadRow, Reading, Table, TableRow, column_key
from hf_contrastive.errors import InputError

Read = Callable[[Path], Table]
_NOT_DATA = re.compile(r"(readme|licen[cs]e)(\..*)?|.*\.meta\.json", re.IGNORECASE)


def read_folder(folder: Path, name: str, reading: Reading) -> dict[str, Table]:
    """By split, if names such as train.csv or test/a.csv say so, and else all under an empty name."""
    read = cache(partial(read_file, reading=reading))
    return {
        split: joined(list(map(read, paths)), f"{name} ({split})" if split else name)
        for split, paths in _files_by_split(folder, read).items()
    }


def _files_by_split(folder: Path, read: Read) -> dict[str, list[Path]]:
    data_files = [
        path for path in sorted(folder.rglob("*"), key=natural_order) if path.is_file() and _is_data(path, folder)
    ]
    readable = [path for path in data_files if format_of(path) in READERS]
    splits: dict[str, list[Path]] = {}
    for path in readable:
        splits.setdefault(_split_of(path, folder, readable, read), []).append(path)
    if len(splits) > 1 and WHOLE in splits:
        # Beside other files, a name such as marks-Val.jsonl is no split.
        are_meant = "train" in splits or any(
            path.name.partition(".")[0] in SPLIT_NAMES for path in set(readable).difference(splits[WHOLE])
        )
        splits = {split: paths for split, paths in splits.items() if split} if are_meant else {WHOLE: readable}
    used = {path for paths in splits.values() for path in paths}
    if used and (skipped := [str(path.relative_to(folder)) for path in data_files if path not in used]):
        warnings.warn(
            f"{len(skipped)} files in {folder} are of no known format or split, and are not read: "
            f"{', '.join(skipped[:5])}. To read one, pass it by name or with a pattern such as '*.csv'.",
            stacklevel=2,
        )
    return splits


def _split_of(path: Path, folder: Path, readable: Sequence[Path], read: Read) -> str:
    """The split that a file's path names, unless that is the name of its annotator, such as Dev or Tom Train."""
    words = _split_words(str(path.relative_to(folder)))
    with suppress(InputError):  # it is raised again if the file is needed
        if words:
            words -= _split_words(_only_annotator(read(path)))
        siblings = (read(other) for other in readable if other.parent == path.parent)
        if words and is_member_file(read(path), siblings):
            words -= _split_words(path.name)
    return SPLIT_NAMES[next(iter(words))] if words else WHOLE


def _split_words(name: str) -> Counter[str]:
    return Counter(piece for piece in re.split(r"[^a-z]+", name.lower()) if piece in SPLIT_NAMES)


def _only_annotator(table: Table) -> str:
    """Empty if the table names none, or several."""
    column = table.column("annotator") or table.column("_annotator_id")
    names = {str(row.get(column)).strip().lower() for row in table.rows() if isinstance(row, dict)} if column else set()
    return names.pop() if len(names) == 1 else ""


def joined(tables: Sequence[Table], name: str) -> Table:
    first = tables[0]
    if len(tables) == 1:
        return first
    if other := next((table for table in tables if table.class_names != first.class_names), None):
        raise InputError(f"{first.name} and {other.name} number their classes differently. Read them one at a time.")
    spellings: dict[str, str] = {}
    for column in (column for table in tables for column in table.columns):
        spellings.setdefault(column_key(column), column)

    def rows() -> Iterator[TableRow]:
        for table in tables:
            is_distinct = len(set(map(column_key, table.columns))) == len(table.columns)
            renamed = {column: spellings[column_key(column)] for column in table.columns if is_distinct}
            for row in table.rows():
                if isinstance(row, BadRow):
                    yield BadRow(f"In {table.name}: {row.reason}")
                else:
                    yield {renamed.get(key, key): value for key, value in row.items()}

    schema = first.schema if all(table.schema == first.schema for table in tables) else None
    return Table(name, list(spellings.values()), rows, first.class_names, schema, first.folder, tables)


def _is_data(path: Path, folder: Path) -> bool:
    """Not hidden, no note, none of our own output, and not a document that an ERASER split points to."""
    parts = path.relative_to(folder).parts
    is_aside = any(part.startswith((".", "~$", "__")) or part.endswith(".unfinished") for part in parts)
    is_document = parts[0] in ("docs", "docs.jsonl") and any((folder / f"{x}.jsonl").is_file() for x in SPLIT_NAMES)
    is_output = path.with_name(f"{path.name}.meta.json").exists()
    return not (is_aside or is_document or is_output or _NOT_DATA.fullmatch(path.name))
