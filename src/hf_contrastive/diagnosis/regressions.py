"""Where a model does clearly worse: than another on the same texts, or on one group or label than on the rest."""

from collections.abc import Sequence

from hf_contrastive.diagnosis.rates import is_clear, less_often, more_often
from hf_contrastive.diagnosis.records import AccuracyRecord, ComparisonRecord, GapRecord, RegressionRecord


def regressions(comparison: Sequence[ComparisonRecord]) -> list[RegressionRecord]:
    """All texts, each label and each group are tested, for each model. The largest loss of texts comes first."""
    tested: list[RegressionRecord] = [
        {**record, "p_value": more_often(record["broken"], record["fixed"])}
        for record in comparison
        if record["group"] is None or record["label"] is None
    ]
    clear = [record for record in tested if is_clear(record["p_value"], len(tested))]
    return sorted(clear, key=lambda record: record["fixed"] - record["broken"])


def group_gaps(accuracy: Sequence[AccuracyRecord]) -> list[GapRecord]:
    """Each group against all other texts, and against those with the same label."""
    wholes = {(record["model"], record["label"]): record for record in accuracy if record["group"] is None}
    return _gaps([(record, [wholes[record["model"], record["label"]]]) for record in accuracy])


def label_gaps(by_label: Sequence[AccuracyRecord]) -> list[GapRecord]:
    """Each of one model's labels against the others."""
    return _gaps([(record, by_label) for record in by_label])


def _gaps(parts: Sequence[tuple[AccuracyRecord, Sequence[AccuracyRecord]]]) -> list[GapRecord]:
    """Each record comes with those that make up the whole that it is part of. The largest loss of texts is first."""
    tested: list[GapRecord] = []
    for record, whole in parts:
        if others := sum(x["n"] for x in whole) - record["n"]:
            right_elsewhere = sum(map(_right, whole)) - _right(record)
            p_value = less_often(_right(record), record["n"], right_elsewhere, others)
            tested.append({**record, "n_elsewhere": others, "elsewhere": right_elsewhere / others, "p_value": p_value})
    clear = [record for record in tested if is_clear(record["p_value"], len(tested))]
    return sorted(clear, key=lambda record: record["n"] * (record["estimate"] - record["elsewhere"]))


def _right(record: AccuracyRecord) -> int:
    return round(record["estimate"] * record["n"])
