"""The texts of a study."""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_contrastive.data.labelled import Rows
from hf_contrastive.data.rationales import read_rationales
from hf_contrastive.data.sources import WHOLE, name_of
from hf_contrastive.data.table import Reading
from hf_contrastive.errors import InputError

# The configs that hold the annotated texts of our own datasets.
ANNOTATED = {
    "medical_bios": {"Medical BIOS": "rationales"},
    "sentiment_rationales": {"SST-2": "sst2_gaze", "DynaSent": "dynasent"},
}


@dataclass(frozen=True)
class Data:
    labels: list[str]
    test: Rows
    annotated: dict[str, Rows]  # by the name of each set
    training_support: dict[str, int]


def read_data(dataset: Any, reading: Reading, limit: int | None) -> Data:
    name = name_of(dataset)
    sets = {} if reading.config else ANNOTATED.get(name, {})
    parts = {
        title: read_rationales(dataset, Reading(config=own, data_dir=reading.data_dir)) for title, own in sets.items()
    }
    annotated = {title: part.splits["test"] for title, part in parts.items()}
    main = read_rationales(dataset, reading)
    judged = next((split for split in ("test", WHOLE, "validation") if split in main.splits), None)
    if judged is None:
        raise InputError(f"{name} has no test or validation split. Name one of {list(main.splits)} with --split.")
    test = main.splits[judged]
    if name == "sentiment_rationales" and sets:
        test = [row for rows in annotated.values() for row in rows]
    if not sets and (rows := [row for own in main.splits.values() for row in own if row["masks"]]):
        annotated = {Path(name).name: rows}
    # Drawn at random, as a file may be sorted by label. A higher limit keeps the texts of a lower one.
    order = random.Random(0).sample(range(len(test)), len(test))
    support = Counter(row["label"] for row in main.splits.get("train", []))
    return Data(main.labels, [test[index] for index in sorted(order[:limit])], annotated, dict(support))
