"""A user's pairs of words to swap: a table of two columns, with or without a header."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from hf_contrastive.data.files import format_of
from hf_contrastive.data.sources import open_table
from hf_contrastive.data.table import Reading, checked_row, column_key
from hf_contrastive.errors import InputError
from hf_contrastive.text.gender import GENDER, GenderSwap
from hf_contrastive.text.swapping import Swap, key_of

SwapSource: TypeAlias = str | os.PathLike[str] | Mapping[str, str]

UNNAMED = ("first", "second")
_HEADERS = {
    *("a,b", "from,to", "source,target", "word,swap", "standard,dialect"),
    *("word,replacement", "original,replacement", "original,swap", "original,swapped", "word1,word2", "word_1,word_2"),
    *("name1,name2", "name_1,name_2", "word_a,word_b", "name_a,name_b"),
}
_HEADERS_OR_PAIRS = {
    *("first,second", "left,right", "old,new", "before,after", "female,male", "male,female", "us,uk", "uk,us"),
    *("american,british", "british,american"),
}
_CURE = "Write a pair on each line of a .csv file, such as Emily,Lakisha."


def read_swaps(sources: SwapSource | Sequence[SwapSource] | None, encoding: str | None = None) -> list[Swap]:
    """Each source is "gender", a file, or a dict of pairs."""
    listed = [sources] if isinstance(sources, (str, os.PathLike, Mapping)) else sources or ()
    swaps = [_swap(source, encoding) for source in listed]
    if len({swap.name for swap in swaps}) < len(swaps):
        raise InputError("Two swaps have the same name. Pass each once, and several lists of pairs as files.")
    return swaps


def _swap(source: SwapSource, encoding: str | None) -> Swap:
    if source == GENDER:
        return GenderSwap()
    if isinstance(source, Mapping):
        return Swap("pairs", _checked(list(source.items()), "the dict of pairs"), UNNAMED)
    if not isinstance(source, (str, os.PathLike)) or not Path(source).expanduser().is_file():
        raise InputError(f'There is no file {source!s:.200}. A swap is "gender", a file of pairs, or in Python a dict.')
    columns, pairs = _file_rows(Path(source).expanduser(), encoding)
    if columns is None and pairs and (first := ",".join(map(column_key, pairs[0]))) in _HEADERS | _HEADERS_OR_PAIRS:
        columns, *pairs = pairs
        if first in _HEADERS_OR_PAIRS and columns not in pairs:
            message = f"The first row of {source}, {first}, is read as a header. If it is a pair, repeat it below."
            warnings.warn(message, stacklevel=2)
    checked = _checked(pairs, str(source))
    if columns is None:
        warnings.warn(
            f"The first row of {source} is read as a pair: {checked[0][0]!r} and {checked[0][1]!r}. If it names the "
            "columns, or to be rid of this warning, make it `from,to`.",
            stacklevel=2,
        )
    return Swap(os.fspath(source), checked, columns if columns and column_key(columns[0]) != "from" else UNNAMED)


def _file_rows(path: Path, encoding: str | None) -> tuple[Sequence[str] | None, list[Sequence[str]]]:
    """The names of the columns, where the format has such, and each row's filled cells."""
    is_grid = format_of(path) in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
    try:
        table = open_table(path, Reading(encoding=encoding, header_row=0 if is_grid else None))
    except InputError as error:
        raise InputError(f"{str(error).replace(' below --header-row', '')} {_CURE}") from None
    rows = (checked_row(row, number, table) for number, row in enumerate(table.rows(), 1))
    cells = [[str(cell).strip() for column in row if (cell := table.cell(row, column)) is not None] for row in rows]
    if format_of(path) == ".txt":  # which is read as a text on each line
        cells = [[cell.strip() for cell in line.split("\t" if "\t" in line else ",")] for (line,) in cells]
    return None if is_grid else table.columns, list(cells)


def _checked(pairs: Sequence[Sequence[str]], name: str) -> Sequence[Sequence[str]]:
    if not pairs:
        raise InputError(f"There is no pair to swap in {name}. {_CURE}")
    for pair in pairs:
        if len(pair) != 2 or not all(isinstance(word, str) and key_of(word) for word in pair):
            raise InputError(f"{list(pair)!r:.80} in {name} is not a pair of two words or phrases. {_CURE}")
        if key_of(pair[0]) == key_of(pair[1]):
            raise InputError(f"{list(pair)!r:.80} in {name} pairs a word with itself, as case is kept. Remove it.")
    return pairs
