"""Deletion area on three kinds of model: one pass of `lrp` beside methods that take hundreds."""

import random
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import datasets
from torch import Tensor

from benchmarks import sources
from benchmarks.methods import TUNED, captum_scores, class_gap, shown
from hf_contrastive import scoring
from hf_contrastive.explainer.deletion import Deletions
from hf_contrastive.loading import Loading, load_pipeline

LONGEST_CONTEXT = 100  # words; the cost of shapley grows with the square

Gap = Callable[[Any, Any], Tensor]  # from a question and the model's output to the target minus the foil


def entities(settings: Namespace) -> Iterator[dict[str, Any]]:
    """50 entities of WNUT 17, dslim/bert-base-NER, and shapley from 8 orders."""
    return _table("dslim/bert-base-NER", sources.wnut17(), _tag_gap, 8, settings)


def questions(settings: Namespace) -> Iterator[dict[str, Any]]:
    """50 XQuAD questions on paragraphs of up to 100 words, DistilBERT for SQuAD, and shapley from 4 orders."""
    rows = [row for row in sources.xquad() if len(row["context"].split()) <= LONGEST_CONTEXT]
    return _table("distilbert/distilbert-base-cased-distilled-squad", rows, _answer_gap, 4, settings)


def sentences(settings: Namespace) -> Iterator[dict[str, Any]]:
    """50 annotated SST-2 sentences, the default model, and shapley from 16 orders."""
    dataset = datasets.load_dataset("sentiment_rationales", "sst2", split="test")
    return _table(None, [{"text": row["text"], "words": row["words"]} for row in dataset], class_gap, 16, settings)


def _table(
    model: str | None, rows: Sequence[Any], gap: Gap, orders: int, settings: Namespace
) -> Iterator[dict[str, Any]]:
    inputs = random.Random(0).sample(rows, settings.texts or 50)
    explain = load_pipeline(model, Loading(device=settings.device))
    found = {
        method: explain(inputs, method=method, views=["contrastive"], samples=orders)
        for method in ("lrp", "erasure", "shapley")
    }
    deletions = Deletions(explain, found["lrp"])
    rankings = {method: [e["scores"] for e in explanations] for method, explanations in found.items()}
    rankings[TUNED] = [{"contrastive": captum_scores(explain, x, gap, tuned=True)} for x in deletions.questions]
    rankings["random"] = deletions.random_scores(0)
    areas = {method: deletions.measure(scores)["deletion_area"] for method, scores in rankings.items()}
    for method, area in areas.items():
        lead = [ours - theirs for ours, theirs in zip(areas["lrp"], area, strict=True)]
        yield {
            "method": method,
            "deletion area": shown(scoring.confidence_interval("mean", area)),
            "lrp minus this": "" if method == "lrp" else shown(scoring.confidence_interval("mean", lead)),
        }


def _tag_gap(question: Any, output: Any) -> Tensor:
    target, foil = (output.logits[:, question.positions, tags].mean(1) for tags in question.sides)
    return target - foil


def _answer_gap(question: Any, output: Any) -> Tensor:
    target, foil = (output.start_logits[:, first] + output.end_logits[:, last] for _, first, last in question.sides)
    return target - foil
