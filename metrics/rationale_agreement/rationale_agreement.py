from hf_contrastive import scoring
from hf_contrastive.hub import metric  # not the class: `evaluate` takes the first one that it finds here


class RationaleAgreement(metric.WordMetric):
    """How well word scores agree with human rationales: Cohen's kappa, F1, IOU F1 and AUPRC."""

    function = scoring.rationale_agreement
    masks = ("references",)
