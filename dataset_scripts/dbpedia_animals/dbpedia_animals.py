import random
import warnings

import datasets
from datasets.features.features import FeatureType

from hf_contrastive.hub.builder import TEXT, Rows, SmallDataset, not_empty
from hf_contrastive.hub.files import DatasetFiles, on_hub
from hf_contrastive.hub.tables import read_columns

LABELS = ["Amphibian", "Arachnid", "Bird", "Crustacean", "Fish", "Insect", "Mollusca", "Reptile"]
SPLITS = {
    "train": ("DBPEDIA_train.csv", 8000),
    "validation": ("DBPEDIA_val.csv", 1000),
    "test": ("DBPEDIA_test.csv", 1000),
}
SAMPLE = "sample.csv"


class DbpediaAnimals(SmallDataset):
    """Wikipedia abstracts of animal species, labelled with one of eight biological classes."""

    LICENCE = "CC BY-SA"
    PATTERNS = ("DBPEDIA_*.csv", SAMPLE)

    def columns(self) -> dict[str, FeatureType]:
        return {"text": TEXT, "label": datasets.ClassLabel(names=LABELS)}

    def read(self, files: DatasetFiles) -> dict[str, Rows]:
        draw = random.Random(42)  # the paper's seed, and its order of drawing
        if files.has(SAMPLE) and not any(files.has(name) for name, _ in SPLITS.values()):
            warnings.warn(f"Using {SAMPLE} in {files.folder}, which is not the paper's split.", stacklevel=1)
            rows = _animals(files, SAMPLE)
            draw.shuffle(rows)
            tenth = max(len(rows) // 10, 1)
            parts = {"train": rows[2 * tenth :], "validation": rows[:tenth], "test": rows[tenth : 2 * tenth]}
            return {split: part for split, part in parts.items() if part}
        splits = {}
        for split, (name, size) in SPLITS.items():
            rows = _animals(files, name)
            splits[split] = [rows[i] for i in draw.sample(range(len(rows)), min(size, len(rows)))]
        return splits


def _animals(files: DatasetFiles, name: str) -> Rows:
    url = on_hub("DeveloperOats/DBPedia_Classes", SPLITS["train"][0] if name == SAMPLE else name)
    with files.reading(name, url) as path:
        table = read_columns(path, "text", "l2", "l3")
        animals = table[table["l2"].str.strip().str.lower() == "animal"]
        pairs = zip(animals["text"], animals["l3"], strict=True)
        return not_empty([{"text": text, "label": LABELS.index(label)} for text, label in pairs])
