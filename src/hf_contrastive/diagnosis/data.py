"""The texts of a diagnosis."""

import random
from dataclasses import dataclass
from typing import Any

from hf_contrastive.data.labelled import Rows, one_spelling, read_labelled
from hf_contrastive.data.sources import WHOLE, name_of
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
    split = next((split for split in ("test", WHOLE, "validation") if split in data.splits), None)
    if split is None:
        raise InputError(f"{name} has no test or validation split. Name one of {list(data.splits)} with --split.")
    rows = data.splits[split]
    # Drawn at random, as a file may be sorted by label.
    drawn = sorted(random.Random(0).sample(range(len(rows)), len(rows))[: settings.limit])
    rows = [{**rows[index], "group": column and str(rows[index].get("group") or NO_GROUP)} for index in drawn]
    if column and (groups := len(one_spelling(rows, "group"))) > MOST_GROUPS:
        raise InputError(f"{column!r} has {groups:,} values, and groups are at most {MOST_GROUPS}. Merge some.")
    empty = f"{len(data.empty):,} rows have no visible text: {'; '.join(data.empty[:10])}."
    return Data(data.labels, rows, [empty] if data.empty else [])
