"""Records as a CSV file that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from hf_contrastive.display.layout import plain


def write_csv(file: TextIO, columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> None:
    file.write("\ufeff")  # by which Excel knows UTF-8
    writer = csv.DictWriter(file, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _inert(x) if isinstance(x, str) else x for key, x in record.items()} for record in records)


def _inert(text: str) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    return f"'{plain(text)}" if text.lstrip().startswith(("=", "+", "-", "@")) else plain(text)
