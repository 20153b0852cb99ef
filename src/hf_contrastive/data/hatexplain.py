"""HateXplain (Mathew et al. 2021), as its authors and as the Hub lay it out."""

from collections.abc import Mapping

from hf_contrastive.data.conversion import majority
from hf_contrastive.data.table import DataRow, Table

HUB_LABELS = {0: "hatespeech", 1: "normal", 2: "offensive"}


def is_hatexplain(table: Table) -> bool:
    return {"post_tokens", "annotators"} <= set(table.columns)


def convert(row: DataRow) -> DataRow | str:
    annotators = row["annotators"]
    labels = annotators["label"] if isinstance(annotators, Mapping) else [person["label"] for person in annotators]
    if not (agreed := majority(HUB_LABELS.get(label, label) for label in labels)):
        return "have no majority for a label"
    words, masks = row["post_tokens"], row.get("rationales") or None
    if any(len(mask) != len(words) for mask in masks or ()):
        return "have a mask of another length than their post"
    return {"text": " ".join(words), "label": agreed[0], "words": words, "annotations": masks}
