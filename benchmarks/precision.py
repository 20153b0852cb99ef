"""How far half precision moves the ranking of words."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import datasets
import numpy as np

from benchmarks.speed import MODELS
from hf_contrastive import scoring
from hf_contrastive.loading import Loading, load_pipeline
from hf_contrastive.names import DEFAULT_MODEL


def half_precision(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Contrastive `lrp` scores against those in float32, for the same target and foil, on 32 SST-2 sentences."""
    texts = list(datasets.load_dataset("sentiment_rationales", "sst2", split="test[:32]")["text"])
    prompt = {"template": "{text}\nThis review is"}
    questions: dict[str, dict[str, Any]] = {
        DEFAULT_MODEL: {"target": "positive", "foil": "negative"},
        MODELS["gpt2"]: {"target": " positive", "foil": " negative", **prompt},
        MODELS["t5"]: {"target": "positive", "foil": "negative", **prompt},
    }
    for name, question in questions.items():
        scores = {}
        for dtype in ("float32", "bfloat16", "float16"):
            explain = load_pipeline(name, Loading(dtype=dtype, device=settings.device))
            scores[dtype] = [e["scores"]["contrastive"] for e in explain(texts, views=["contrastive"], **question)]
        exact = scores.pop("float32")
        for dtype, own in scores.items():
            found = scoring.explanation_spearman(own, exact, per_example=True)
            yield {
                "model": name,
                "dtype": dtype,
                "mean Spearman": found["spearman"],
                "lowest": min(found["spearman_per_example"]),
                "same top word": float(
                    np.mean([np.argmax(a) == np.argmax(b) for a, b in zip(own, exact, strict=True)])
                ),
            }
