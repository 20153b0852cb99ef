"""A dataset's CSV files, also after a spreadsheet has saved them again."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from hf_contrastive.data.delimited import read_delimited
from hf_contrastive.data.table import BadRow, Reading


def read_columns(path: Path, *names: str) -> pd.DataFrame:
    """These columns, as text. Their names may differ in case and spacing."""
    table = read_delimited(path, Reading(text_column=names[0]))
    columns = {name: table.column(name) for name in names}
    if missing := [name for name, column in columns.items() if column is None]:
        raise ValueError(f"it has no column {missing[0]!r}")
    rows = []
    for row in table.rows():
        if isinstance(row, BadRow):
            raise ValueError(row.reason)
        rows.append([row.get(str(column)) or "" for column in columns.values()])
    return pd.DataFrame(rows, columns=list(names), dtype=str)


def categories(column: pd.Series, known: Collection[str]) -> pd.Series:
    """The column in lower case. A value that is not `known` is an error, as a filter would drop its row unseen."""
    values = column.str.strip().str.lower()
    if unknown := sorted(set(values).difference(known)):
        raise ValueError(f"the {column.name} {unknown[0]!r} is none of {', '.join(known)}")
    return values
