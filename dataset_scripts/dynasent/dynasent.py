import json
import warnings
import zipfile
from typing import ClassVar

import datasets
from datasets.features.features import FeatureType

from hf_contrastive.hub.builder import TEXT, Rows, SmallDataset, not_empty
from hf_contrastive.hub.files import DatasetFiles, on_github

LABELS = ["negative", "positive", "neutral"]  # the first two as in SST-2
RELEASE = "dynasent-v1.1"
ROUNDS = {"r1": "round01-yelp", "r2": "round02-dynabench"}
SPLITS = {"train": "train", "validation": "dev", "test": "test"}


class Dynasent(SmallDataset):
    """DynaSent 1.1: sentences of reviews, labelled negative, positive or neutral."""

    BUILDER_CONFIGS: ClassVar = [datasets.BuilderConfig(name) for name in ROUNDS]
    DEFAULT_CONFIG_NAME = "r1"
    LICENCE = "CC BY 4.0"
    PATTERNS = (f"{RELEASE}*",)

    def columns(self) -> dict[str, FeatureType]:
        return {"text": TEXT, "label": datasets.ClassLabel(names=LABELS)}

    def read(self, files: DatasetFiles) -> dict[str, Rows]:
        url = on_github("cgpotts/dynasent", "HEAD", f"{RELEASE}.zip")
        names = {split: f"{RELEASE}-{ROUNDS[self.config.name]}-{part}.jsonl" for split, part in SPLITS.items()}
        if files.has(f"{RELEASE}.zip") or not any(map(files.has, names.values())):
            with files.reading(f"{RELEASE}.zip", url) as path, zipfile.ZipFile(path) as archive:
                return {split: _rows(archive.read(f"{RELEASE}/{name}")) for split, name in names.items()}
        splits = {}
        for split, name in names.items():
            if files.has(name):
                with files.reading(name, url) as path:
                    splits[split] = _rows(path.read_bytes())
            else:
                warnings.warn(
                    f"{files.folder} has no {name}, so there is no {split} split. It is in {url}.", stacklevel=1
                )
        return splits


def _rows(content: bytes) -> Rows:
    records = (json.loads(line) for line in content.splitlines() if line.strip())
    # The training files also hold sentences that are "mixed", or on which the annotators reached no majority.
    kept = [record for record in records if record["gold_label"] not in ("mixed", None)]
    return not_empty([{"text": record["sentence"], "label": LABELS.index(record["gold_label"])} for record in kept])
