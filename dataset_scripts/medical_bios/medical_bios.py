import json
import zipfile
from typing import ClassVar

import datasets
from datasets.features.features import FeatureType

from hf_contrastive.data.table import DataRow
from hf_contrastive.hub.builder import MASK, MASKS, TEXT, WORDS, Rows, SmallDataset, not_empty
from hf_contrastive.hub.files import DatasetFiles, on_hub

LABELS = ["psychologist", "surgeon", "nurse", "dentist", "physician"]
COLUMNS = {
    "standard": {"gender": TEXT},
    "rationales": {
        "target": TEXT,
        "foil": TEXT,
        "words": WORDS,
        "rationales": MASK,
        "contrastive_rationales": MASK,
        "annotations": MASKS,
        "contrastive_annotations": MASKS,
    },
}
MEMBERS = {
    "standard": {"train": "train.jsonl", "validation": "validation.jsonl", "test": "test.jsonl"},
    "rationales": {"test": "test_rationales.jsonl"},
}


class MedicalBios(SmallDataset):
    """Biographies of five medical professions, some with contrastive and non-contrastive human rationales."""

    BUILDER_CONFIGS: ClassVar = [datasets.BuilderConfig(name) for name in COLUMNS]
    DEFAULT_CONFIG_NAME = "standard"
    LICENCE = "CC BY-NC-SA 4.0"
    PATTERNS = ("bios.zip",)

    def columns(self) -> dict[str, FeatureType]:
        return {"text": TEXT, "label": datasets.ClassLabel(names=LABELS), **COLUMNS[self.config.name]}

    def read(self, files: DatasetFiles) -> dict[str, Rows]:
        url = on_hub("coastalcph/medical-bios", "bios.zip")
        with files.reading("bios.zip", url) as path, zipfile.ZipFile(path) as archive:
            return {
                split: not_empty([self._row(json.loads(line)) for line in archive.read(member).splitlines() if line])
                for split, member in MEMBERS[self.config.name].items()
            }

    def _row(self, record: DataRow) -> DataRow:
        # Upstream's own `label` is empty, and its `full_text` gives the profession away.
        record |= {"label": LABELS.index(record["title"]), "target": record["title"]}
        return {name: record[name] for name in self.info.features}
