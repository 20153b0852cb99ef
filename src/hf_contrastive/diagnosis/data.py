"""The texts of a diagnosis."""

from hf_contrastive.data.labelled import drawn, read_labelled
from hf_contrastive.data.labels import one_spelling
from hf_contrastive.data.sources import DataSource, name_of
from hf_contrastive.data.table import Reading
from hf_contrastive.diagnosis.settings import DiagnosisSettings
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.data import EvaluationData, left_out_of

MOST_GROUPS = 100
NO_GROUP = "(none)"


def read_data(dataset: DataSource, reading: Reading, settings: DiagnosisSettings) -> EvaluationData:
    """Each row also has a `group`, which is `None` without a group column."""
    column = settings.group_column
    data = read_labelled(dataset, reading, group_column=column)
    rows = drawn(data.judged(name_of(dataset)), settings.limit)
    rows = [{**row, "group": column and str(row.get("group") or NO_GROUP)} for row in rows]
    if column and (groups := len(one_spelling(rows, "group"))) > MOST_GROUPS:
        raise InputError(f"{column!r} has {groups:,} values, and groups are at most {MOST_GROUPS}. Merge some.")
    return EvaluationData(data.labels, rows, left_out_of(data))
