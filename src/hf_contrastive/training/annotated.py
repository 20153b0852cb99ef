"""The human rationales that a training run may learn from."""

import os
import random
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hf_contrastive.data.labelled import Labelled, Rows
from hf_contrastive.data.labels import spelled_as
from hf_contrastive.data.rationales import read_rationales
from hf_contrastive.data.sources import DataSource, name_of
from hf_contrastive.data.table import DataRow, Reading
from hf_contrastive.errors import InputError
from hf_contrastive.names import DATASETS
from hf_contrastive.training.data import text_key
from hf_contrastive.training.settings import RATIONALE_KINDS, Settings

EVALUATION_SPLITS = ("validation", "test")


def read_annotated(source: DataSource, reading: Reading, data: Labelled, settings: Settings) -> tuple[Rows, Rows]:
    """The annotated rows to learn from, with the labels of `data`, and those of the fold that is held out."""
    name, read = name_of(source), read_rationales(source, reading, optional=True)
    marked = [(split, row) for split, rows in read.splits.items() for row in rows if row["votes"]]
    if not marked:
        raise InputError(f"{name} holds no rationales. help(hf_contrastive.load_rationales) lists the formats.")
    for_training = [(split, row) for split, row in marked if split not in EVALUATION_SPLITS]
    if settings.fold is None and 0 < len(for_training) < len(marked):  # as in ERASER, where every split has them
        warnings.warn(f"The rationales in the validation and test splits of {name} are not used.", stacklevel=2)
        marked = for_training
    evaluated = {text_key(row) for split in EVALUATION_SPLITS for row in data.splits.get(split, ())}
    leaking = [row for split, row in marked if split in EVALUATION_SPLITS or text_key(row) in evaluated]
    if leaking and settings.fold is None:
        raise InputError(
            f"{len(leaking)} of the {len(marked)} annotated texts, such as {leaking[0]['row']}, are validation or test "
            "texts, and a model must not be judged on what it was taught. Remove them, or name a fold to hold out, as "
            "with --fold 1/4. The other folds' texts then move to the training split."
        )
    known = {text_key(row): row["label"] for rows in data.splits.values() for row in rows}
    rows = [_with_labels(row, known, data.labels) for _, row in marked]
    held_out = set(_fold(rows, *settings.fold_and_folds)) if settings.fold else set()
    to_learn = _of_kind([row for row in rows if text_key(row) not in held_out], settings.rationale_kind, name)
    return to_learn, [row for row in rows if text_key(row) in held_out]


def without_fold(data: Labelled, held_out: Rows) -> Labelled:
    """A fold that is held out is not trained on even with its labels alone."""
    keys = set(map(text_key, held_out))
    kept = {split: [row for row in rows if text_key(row) not in keys] for split, rows in data.splits.items()}
    return replace(
        data, splits=kept | {split: data.splits[split] for split in EVALUATION_SPLITS if split in data.splits}
    )


def reading_for(source: DataSource, dataset: DataSource, reading: Reading) -> Reading:
    """The flags describe the dataset, so all but the encoding hold for the rationales only if those are in it."""
    name = name_of(source)
    if name in DATASETS:
        return Reading(config="rationales" if name == "medical_bios" else None, data_dir=reading.data_dir)
    is_same = source is dataset or (isinstance(source, (str, os.PathLike)) and name == name_of(dataset))
    return reading if is_same else Reading(encoding=reading.encoding)


def _with_labels(row: DataRow, known: Mapping[str, str], labels: Sequence[str]) -> DataRow:
    names = {"label": row["label"] or known.get(text_key(row)), "foil": row.get("foil")}
    if names["label"] is None:
        raise InputError(f"{row['row']} has no label, and its text is not in the dataset. Give it one.")
    for key, name in names.items():
        if name is not None and spelled_as(name, labels) is None:
            raise InputError(f"{row['row']} has the {key} {name!r}. Use one of the dataset's: {list(labels)}.")
    names = {key: name and spelled_as(name, labels) for key, name in names.items()}
    if "contrastive" in row["votes"] and names["foil"] in (None, names["label"]):
        raise InputError(f"{row['row']} has a contrastive rationale. Give it a `foil` other than its label.")
    return row | names


def _fold(rows: Rows, fold: int, folds: int) -> list[str]:
    """The same texts whatever the seed, with the labels spread evenly over the folds."""
    labels = {text_key(row): row["label"] for row in rows}
    if len(labels) < folds:
        raise InputError(f"{len(labels)} annotated texts make no {folds} folds. Pass fewer.")
    return sorted(random.Random(0).sample(sorted(labels), len(labels)), key=labels.__getitem__)[fold - 1 :: folds]


def _of_kind(rows: Rows, kind: str, name: str) -> Rows:
    """Each row with only those of its settings that are wanted, and in which somebody marked a word."""
    selected, blank = [], 0
    for row in rows:
        wanted = {setting: votes for setting, votes in row["votes"].items() if setting in RATIONALE_KINDS[kind]}
        used = {setting: votes for setting, votes in wanted.items() if any(map(any, votes))}
        blank += len(wanted) - len(used)
        selected += [row | {"votes": used}] if used else []
    if not selected:
        raise InputError(f"{name} marks no word in a rationale of the kind {kind!r}. Check it, and --rationale-kind.")
    if blank:
        warnings.warn(f"{blank} rationales of {name} mark no word, and teach nothing.", stacklevel=2)
    return selected
