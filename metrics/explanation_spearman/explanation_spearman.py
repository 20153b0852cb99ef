from hf_contrastive import scoring
from hf_contrastive.hub import metric


class ExplanationSpearman(metric.WordMetric):
    """How alike two explanations of the same texts rank their words."""

    function = scoring.explanation_spearman
