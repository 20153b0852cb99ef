from hf_contrastive import scoring
from hf_contrastive.hub import metric


class ExplanationEntropy(metric.WordMetric):
    """How thinly an explanation is spread over the words of its text."""

    function = scoring.explanation_entropy
