"""`hf_contrastive.load_rationales`."""

from dataclasses import replace
from functools import cache
from typing import Any

import datasets

from hf_contrastive.data.labelled import Labelled, read_labelled, texts_of
from hf_contrastive.data.labels import spelled_as
from hf_contrastive.data.marks import COLUMNS, NAMES, PREFIXES
from hf_contrastive.data.sources import DataSource, name_of
from hf_contrastive.data.table import DataRow, Reading
from hf_contrastive.data.votes import splits_with_rationales
from hf_contrastive.errors import InputError
from hf_contrastive.options import split_options
from hf_contrastive.text.words import split_words


def load_rationales(path: DataSource, label: str | None = None, **reading: Any) -> datasets.Dataset:
    """Read human rationales: the words that people marked as the reasons for a label.

    Args:
        path: a file, folder, pattern or dataset: from Prodigy, Label Studio, doccano or `hf-contrastive annotate`; of
            ERASER, HateXplain, e-SNLI or toxic spans; or in our own columns.
        label: the one that all rationales explain, for data that has none.
        **reading: how to read the files, such as `text_column`, `label_column`, `encoding` or `head`. They are the
            fields of `corpus.table.Reading`.

    Returns:
        A dataset with a row for each text. It has `text`, `label`, `words`, `annotations` (a mask for each annotator),
        `annotators` (their names) and `rationales` (their strict majority). Where the source has them, it also has
        `foil` and the same three columns with `contrastive_` before them, `text_pair`, `gaze` and `split`. A text that
        nobody marked has `None` for its masks.

    Raises:
        InputError: if the source holds no rationales, or a span or a mask does not fit its text.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("marks.jsonl").write_text('{"text": "A dull film.", "label": "negative", "spans": [[2, 6]]}')
        >>> (row,) = hf_contrastive.load_rationales("marks.jsonl")
        >>> row["words"], row["rationales"]
        (['A', 'dull', 'film', '.'], [0, 1, 0, 0])
    """
    data = read_rationales(path, Reading(**split_options(reading, Reading)[0]), label, optional=True)
    rows = [_as_record(row, split) for split, members in data.splits.items() for row in members]
    if not any(row["annotations"] or row["contrastive_annotations"] for row in rows):
        raise InputError(
            f"{name_of(path)} holds no rationales. They are a `rationales`, `annotations` or `spans` column, or in "
            "one of the formats that help(hf_contrastive.load_rationales) lists."
        )
    always = ("text", "label", "words", "annotations", "rationales")
    names = [name for name in rows[0] if name in always or any(row[name] is not None for row in rows)]
    return datasets.Dataset.from_dict({name: [row[name] for row in rows] for name in names})


def read_rationales(source: DataSource, reading: Reading, label: str | None = None, optional: bool = False) -> Labelled:
    data = read_labelled(source, reading, COLUMNS, NAMES, label, optional)
    foil_of = cache(lambda name: spelled_as(name, data.labels) or name)
    for row in (row for rows in data.splits.values() for row in rows if "foil" in row):
        row["foil"] = foil_of(str(row["foil"]))
    return replace(data, splits=splits_with_rationales(data.splits))


def _as_record(row: DataRow, split: str) -> DataRow:
    texts = texts_of(row)
    words = row.get("words") or [texts[segment][start:end] for segment, start, end in split_words(texts)]
    record = {"text": texts[0], "text_pair": row.get("text_pair"), "label": row["label"], "words": words}
    for setting, prefix in PREFIXES.items():
        names = row["voters"].get(setting)
        record[f"{prefix}annotations"] = row["votes"].get(setting)
        record[f"{prefix}annotators"] = names if any(names or ()) else None
        record[f"{prefix}rationales"] = row["masks"].get(setting)
    return record | {"foil": row.get("foil"), "gaze": row.get("gaze"), "split": split or None}
