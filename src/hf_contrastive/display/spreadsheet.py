"""Records as a CSV file that is safe to open in a spreadsheet."""

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TextIO

from hf_contrastive.display.layout import plain
from hf_contrastive.json_types import JsonValue

ORIGINAL_ROW = "original_row"  # the column by which a file of counterfactuals is known


def write_csv(file: TextIO, columns: Sequence[str], records: Iterable[Mapping[str, Any]], exact: bool = False) -> None:
    """Control characters are spelled out, unless the texts must come back `exact`."""
    shown = str if exact else plain
    file.write("\ufeff")  # by which Excel knows UTF-8
    writer = csv.DictWriter(file, columns, lineterminator="\r\n" if exact else "\n")  # so that it quotes a lone \r
    writer.writeheader()
    writer.writerows(
        {key: _inert(x, shown) if isinstance(x, str) else x for key, x in record.items()} for record in records
    )


def restored(cell: JsonValue) -> JsonValue:
    """A cell of such a file, without the apostrophe that made it inert."""
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@"))


def _inert(text: str, shown: Callable[[str], str]) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    return f"'{shown(text)}" if _is_formula(text) else shown(text)
