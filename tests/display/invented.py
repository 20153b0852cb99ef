"""Explanations with any text and scores, made without a model."""

from hf_contrastive import Explanation
from hf_contrastive.results.schema import FIELDS
from hf_contrastive.text.words import split_words


def explanation(text, prediction="Good", foil="Bad", scales=(0.5, 2.0, 1.5), model=None, **more):
    """In each view, the words score that view's scale and half of it with the other sign, in turn."""
    offsets = [[start, end] for _, start, end in split_words([text])]
    scores = [[(scale, -scale / 2)[index % 2] for index in range(len(offsets))] for scale in scales]
    known = {
        "text": text,
        "method": "lrp",
        "prediction": prediction,
        "target": prediction,
        "foil": foil,
        "logits": {"target": 1.0, "foil": 0.0},
        "probabilities": {"target": 0.7, "foil": 0.3},
        "words": [text[start:end] for start, end in offsets],
        "offsets": offsets,
        "segments": [0] * len(offsets),
        "scores": dict(zip(("contrastive", "target", "foil"), scores, strict=True)),
        "truncated": False,
    }
    result = Explanation(dict.fromkeys(FIELDS) | known | more)
    result.model = model
    return result
