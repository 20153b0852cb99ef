"""The types of a head's methods, under the names by which released heads import them."""

from hf_contrastive.heads.logits import BatchItem as Asked
from hf_contrastive.heads.logits import best_logits, link_of, linked, sum_at
from hf_contrastive.inputs.prepared import Contrast, best_first, contrast_among, sides_among
from hf_contrastive.inputs.prepared import PreparedInput as Question

__all__ = [
    "Asked",
    "Contrast",
    "Question",
    "best_first",
    "best_logits",
    "contrast_among",
    "link_of",
    "linked",
    "sides_among",
    "sum_at",
]
