"""Classifiers whose answers can be worked out by hand."""

import numpy as np
from scipy.special import softmax

from hf_contrastive import from_function

LABELS = ["bad", "good", "odd"]


def lexicon(weights, bias=(0, 0, -9), batches=None, **options):
    """Its logits add up `bias` and the weights of the text's words. It appends each batch of texts to `batches`."""

    def predict(texts):
        if batches is not None:
            batches.append(texts)
        words = [[word.strip(".,!").lower() for word in text.split()] for text in texts]
        return softmax([np.sum([bias, *(weights.get(x, (0, 0, 0)) for x in text)], 0) for text in words], 1)

    return from_function(predict, LABELS, version="1", **options)
