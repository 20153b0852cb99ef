"""Scoring explanations and human rationales. Everything takes one list of per-word values per text."""

from hf_contrastive.scoring.agreement import rationale_agreement
from hf_contrastive.scoring.annotators import agreement_across, agreement_within, content_words
from hf_contrastive.scoring.bootstrap import confidence_interval, paired_difference
from hf_contrastive.scoring.masks import majority_vote, spans_to_mask, top_k
from hf_contrastive.scoring.statistics import entropy_test, explanation_entropy, explanation_spearman, rationale_length

__all__ = [
    "agreement_across",
    "agreement_within",
    "confidence_interval",
    "content_words",
    "entropy_test",
    "explanation_entropy",
    "explanation_spearman",
    "majority_vote",
    "paired_difference",
    "rationale_agreement",
    "rationale_length",
    "spans_to_mask",
    "top_k",
]
