"""The texts of a diagnosis."""

from dataclasses import dataclass
from typing import Any

from hf_contrastive.data.labelled import Rows, drawn, read_labelled
from hf_contrastive.data.labels import one_spelling
from hf_contrastive.data.sources import name_of
from hf_contrastive.data.table import Reading
from hf_contrastive.diagnosis.settings import DiagnosisSettings
from hf_contrastive.errors import InputError

MOST_GROUPS = 100
NO_GROUP = "(none)"


@dataclass(frozen=True)
class Data:
    """Each row has `text`, `label`, `group` (`None` without a group column), and `row` (where it stands)."""

    labels: list[str]
    rows: Rows
    left_out: list[str]  # a sentence for each kind of row that is


def read_data(dataset: Any, reading: Reading, settings: DiagnosisSettings) -> Data:
    name, column = name_of(dataset), settings.group_column
    data = read_labelled(dataset, reading, group_column=column)
    rows = drawn(data.judged(name), settings.limit)
    rows = [{**row, "group": column and str(row.get("group") or NO_GROUP)} for row in rows]
    if column and (groups := len(one_spelling(rows, "group"))) > MOST_GROUPS:
        raise InputError(f"{column!r} has {groups:,} values, and groups are at most {MOST_GROUPS}. Merge some.")
    empty = f"{len(data.empty):,} rows have no visible text: {'; '.join(data.empty[:10])}."
    return Data(data.labels, rows, [*([empty] if data.empty else []), *data.notes])
