from collections import defaultdict
from typing import ClassVar

import datasets
import numpy as np
from datasets.features.features import FeatureType
from numpy.typing import NDArray

from hf_contrastive.data.table import DataRow
from hf_contrastive.hub.builder import MASK, MASKS, TEXT, WORDS, Rows, SmallDataset, not_empty
from hf_contrastive.hub.files import DatasetFiles, on_github
from hf_contrastive.hub.tables import categories, read_columns
from hf_contrastive.scoring import majority_vote

LABELS = ["negative", "positive"]
CATEGORIES = {"label": [*LABELS, "no sentiment"], "original_label": LABELS, "attentioncheck": ["passed", "failed"]}
ANNOTATIONS = "terne/Being_Right_for_Whose_Right_Reasons", "bbdc49a9d61b54c9948f6fd8c036be4df6f091f1"
GAZE = "pang990801/Transformer-Emotion-Analysis-with-Gaze", "79833035ea65cc04e288bb821549950f66d26647"
READERS = range(1, 13)


class SentimentRationales(SmallDataset):
    """Sentences of SST-2 and DynaSent with human rationales, and for SST-2 with eye tracking."""

    BUILDER_CONFIGS: ClassVar = [datasets.BuilderConfig(name) for name in ("sst2", "dynasent", "sst2_gaze")]
    DEFAULT_CONFIG_NAME = "sst2"
    LICENCE = "MIT (annotations); none stated for SST-2 and the gaze export; CC BY 4.0 (DynaSent)"
    PATTERNS = ("*_annot_before_exclusions.csv", "zuco/*_SR.csv")

    def columns(self) -> dict[str, FeatureType]:
        gaze = {"gaze": datasets.List(datasets.Value("float64"))} if self.config.name == "sst2_gaze" else {}
        label = datasets.ClassLabel(names=LABELS)
        return {"text": TEXT, "label": label, "words": WORDS, "rationales": MASK, "annotations": MASKS, **gaze}

    def read(self, files: DatasetFiles) -> dict[str, Rows]:
        sentences = _sentences(files, "dynasent" if self.config.name == "dynasent" else "SST")
        if self.config.name != "sst2_gaze":
            return {"test": list(sentences.values())}
        shares = defaultdict(list)
        for reader in READERS:
            for key, share in _reading_shares(files, reader, sentences).items():
                shares[key].append(share)
        rows = [{**row, "gaze": np.mean(shares[key], 0).tolist()} for key, row in sentences.items() if key in shares]
        return {"test": rows}


def _sentences(files: DatasetFiles, source: str) -> dict[str, DataRow]:
    name = f"{source}_annot_before_exclusions.csv"
    with files.reading(name, on_github(*ANNOTATIONS, f"data/all/{name}")) as path:
        table = read_columns(path, "sentence", "originaldata_id", "rationale_index", *CATEGORIES)
        for column, known in CATEGORIES.items():
            table[column] = categories(table[column], known)
        table = table[(table["attentioncheck"] == "passed") & (table["label"] == table["original_label"])]
        sentences = {}
        for key, answers in table.groupby("originaldata_id", sort=False):
            text = answers["sentence"].iloc[0]
            masks = [_mask(positions, len(text.split())) for positions in answers["rationale_index"]]
            sentences[str(key)] = {
                "text": text,
                "label": LABELS.index(answers["label"].iloc[0]),
                "words": text.split(),
                "rationales": majority_vote(masks),
                "annotations": masks,
            }
        not_empty(list(sentences.values()))
        return sentences


def _mask(positions: str, size: int) -> list[int]:
    """Positions count from 1, and a lone one is written like "7.0"."""
    marked = {float(position) for position in positions.split(",") if position.strip()}
    if not marked.issubset(range(1, size + 1)):
        raise ValueError(f"the positions {positions} do not fit a sentence of {size} words")
    return [int(position in marked) for position in range(1, size + 1)]


def _reading_shares(files: DatasetFiles, reader: int, sentences: dict[str, DataRow]) -> dict[str, NDArray[np.float64]]:
    """Per annotated sentence that the reader looked at, each word's share of the reading time."""
    name = f"{reader}_SR.csv"
    shares = {}
    with files.reading(f"zuco/{name}", on_github(*GAZE, f"ZuCo_et_csv_data/word/{name}")) as path:
        for identifier, words in read_columns(path, "Sent_ID", "TRT").groupby("Sent_ID"):
            number = int(str(identifier).partition("_")[0])
            if reader == 3 and number >= 150:
                number += 100  # this reader lacks 100 sentences, and the export closes the gap
            key, times = str(number + 300), np.nan_to_num([float(time or 0) for time in words["TRT"]])
            if key in sentences and times.any():
                if len(times) != len(sentences[key]["words"]):
                    raise ValueError(f"sentence {identifier} has another number of words than the annotated one")
                shares[key] = times / times.sum()
    return shares
