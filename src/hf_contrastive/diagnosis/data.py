"""The texts of a diagnosis, and those that its models were trained on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hf_contrastive.data.corrections import CorrectionFiles, Corrections, effect, warn_of_no_effect
from hf_contrastive.data.label_sets import Answer, LabelSets, in_order
from hf_contrastive.data.labelled import Labelled, Rows, drawn, read_labelled
from hf_contrastive.data.labels import one_spelling, spelled_as
from hf_contrastive.data.sources import DataSource, name_of
from hf_contrastive.data.splits import WHOLE
from hf_contrastive.data.table import Reading
from hf_contrastive.diagnosis.settings import DiagnosisSettings
from hf_contrastive.display.phrasing import counted
from hf_contrastive.errors import InputError
from hf_contrastive.evaluation.data import left_out_of
from hf_contrastive.evaluation.model import CachedModel
from hf_contrastive.text.labels import negated

MOST_GROUPS = 100
NO_GROUP = "(none)"
TRAIN, TEST = "train", "test"


@dataclass(frozen=True)
class TrainingData:
    name: str
    rows: Rows
    labels: list[str]  # as it spells them


@dataclass(frozen=True)
class DiagnosisData:
    """Each of the `rows` also has a `group`, which is `None` without a group column."""

    labels: list[str]
    rows: Rows
    left_out: Sequence[str]
    multi_label: bool
    train: TrainingData | None
    correction_files: Sequence[Path]
    corrected: Sequence[str]  # what those did


@dataclass(frozen=True)
class Splits:
    """The rows by split, with their labels in the diagnosed data's names."""

    rows: Mapping[str, Rows]
    labels: list[str]  # of either split
    training_names: Mapping[str, str]  # what the training data calls each of its labels


def read_data(
    dataset: DataSource,
    train: DataSource | None,
    correction_files: CorrectionFiles | None,
    reading: Reading,
    settings: DiagnosisSettings,
) -> DiagnosisData:
    corrections = Corrections.read(correction_files, reading.encoding)
    column, label_sets = settings.group_column, LabelSets(settings.multi_label, settings.label_columns)
    data = read_labelled(dataset, reading, group_column=column, label_sets=label_sets)
    training = None if train is None else _read_training(train, dataset, reading, label_sets, data.multi_label)
    if training and training.multi_label and not data.multi_label:  # none of a few test texts may have two labels
        data = read_labelled(dataset, reading, group_column=column, label_sets=replace(label_sets, is_stated=True))
    judged, trained = data.judged(name_of(dataset)), _training_rows(training, train)
    corrections.check_fit([*judged, *trained], [TEST, TRAIN] if training else [TEST])
    if not (rows := corrections.applied(chosen := drawn(judged, settings.limit), data.labels)):
        raise InputError("The corrections drop every text. Keep some, or leave --corrections (corrections=) out.")
    rows = [{**row, "group": column and str(row.get("group") or NO_GROUP)} for row in rows]
    if column and (groups := len(one_spelling(rows, "group"))) > MOST_GROUPS:
        raise InputError(f"{column!r} has {groups:,} values, and groups are at most {MOST_GROUPS}. Merge some.")
    if data.multi_label and (twin := next((x for x in data.labels if spelled_as(negated(x), data.labels)), None)):
        raise InputError(
            f"{negated(twin)!r} stands for the absence of the label {twin!r}, so no label can be named so. Rename it."
        )
    training_data = None
    if training and train is not None:
        training_data = TrainingData(name_of(train), corrections.applied(trained, training.labels), training.labels)
    notes = left_out_of(data) + (left_out_of(training) if training else [])
    changes = {"test": (chosen, rows)} | ({"training": (trained, training_data.rows)} if training_data else {})
    told = list(_told(changes)) if corrections.lines else []
    return DiagnosisData(
        data.labels, rows, list(dict.fromkeys(notes)), data.multi_label, training_data, corrections.paths, told
    )


def splits_for(data: DiagnosisData, model: CachedModel) -> Splits:
    """The training data may name a label as the diagnosed data does, or as the model does, or by its number."""
    if data.train is None:
        return Splits({TEST: data.rows}, data.labels, {})
    aliases = {name: name for name in model.classes} | model.head.aliases(model.classes)
    names = {}
    for label in data.train.labels:
        alias = spelled_as(label, list(aliases))
        if not (name := spelled_as(label, data.labels) or (alias and model.dataset_labels[aliases[alias]])):
            raise InputError(
                f"{data.train.name} has the label {label!r}, and {model.name} has only {model.classes!r:.300}. Pass "
                "the data that it was trained on as --train (train=), with the labels named as in the model or the "
                "dataset."
            )
        names[label] = name
    labels = list(dict.fromkeys([*data.labels, *names.values()]))

    def renamed(answer: Answer) -> Answer:
        return names[answer] if isinstance(answer, str) else in_order(map(names.__getitem__, answer), labels)

    rows = [row | {"label": renamed(row["label"])} for row in data.train.rows]
    return Splits({TRAIN: rows, TEST: data.rows}, labels, {name: label for label, name in names.items()})


def _told(changes: Mapping[str, tuple[Rows, Rows]]) -> Iterator[str]:
    """What the corrections did, from each split's rows before and after. Figures on other rows are other figures."""
    counts = {name: effect(*pair) for name, pair in changes.items()}
    is_reviewed = any(row.get("reviewed") for _, after in changes.values() for row in after)
    if not (is_reviewed or any(x["dropped"] for x in counts.values())):
        warn_of_no_effect()
    for name, count in counts.items():
        yield f"The corrections relabel {counted(count['corrected'], f'{name} row')} and drop {count['dropped']:,}."


def _read_training(
    train: DataSource, dataset: DataSource, reading: Reading, label_sets: LabelSets, multi_label: bool
) -> Labelled:
    """The flags that choose a part of the diagnosed data do not hold for it."""
    reading = replace(reading, split=None, head=None)
    if name_of(train) != name_of(dataset):
        reading = replace(reading, config=None, sheet=None)
    return read_labelled(train, reading, label_sets=replace(label_sets, is_stated=multi_label))


def _training_rows(training: Labelled | None, source: DataSource | None) -> Rows:
    if training is None or source is None:
        return []
    if not (rows := training.splits.get(TRAIN) or training.splits.get(WHOLE)):
        raise InputError(
            f"{name_of(source)} has only the splits {list(training.splits)}. --train (train=) needs `train`."
        )
    return rows
