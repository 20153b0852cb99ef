"""Every method and pooling by faithfulness and by agreement with people, beside Captum's integrated gradients."""

import random
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import datasets
import torch
from captum.attr import LayerIntegratedGradients

from hf_contrastive import scoring
from hf_contrastive.deletion import Deletions
from hf_contrastive.loading import Loading, as_pipeline
from hf_contrastive.options import METHOD_NAMES, POOLINGS
from hf_contrastive.text.pooling import pool

CAPTUM = "Captum's integrated gradients"


def sst2(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Annotated SST-2 sentences, the default model, and the contrastive view of its prediction."""
    return _table(None, datasets.load_dataset("sentiment_rationales", "sst2", split="test"), settings, 60)


def medical_bios(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Annotated biographies, a trained classifier, and the contrastive view of its best class against its second."""
    return _table(settings.bios_model, datasets.load_dataset("medical_bios", "rationales", split="test"), settings, 24)


def shown(interval: Mapping[str, float]) -> str:
    return "{estimate:.2f} ({low:.2f}, {high:.2f})".format_map(interval)


def _table(model: str | None, dataset: Any, settings: Namespace, size: int) -> Iterator[dict[str, Any]]:
    rows = random.Random(0).sample(list(dataset), min(settings.texts or size, len(dataset)))
    inputs = [{"text": row["text"], "words": row["words"]} for row in rows]
    explain = as_pipeline(model, Loading(device=settings.device))
    found = {method: explain(inputs, method=method, views=["contrastive"]) for method in METHOD_NAMES}
    deletions = Deletions(explain, found["lrp"])

    def pooled(token_scores: Sequence[Sequence[float]], pooling: str) -> list[Any]:
        pairs = zip(token_scores, deletions.jobs, strict=True)
        return [
            pool(x, job.encoding.token_words, len(job.example.words), job.encoding.unseen, pooling) for x, job in pairs
        ]

    rankings = {(CAPTUM, "sum"): pooled([_captum(explain, job) for job in deletions.jobs], "sum")}
    for method, own in found.items():
        if method == "erasure":
            rankings[method, ""] = [e["scores"]["contrastive"] for e in own]
        else:
            rankings |= {(method, x): pooled([e["token_scores"]["contrastive"] for e in own], x) for x in POOLINGS}
    rankings["random", ""] = [own["contrastive"] for own in deletions.random_scores(0)]
    measured = {key: deletions.measure([{"contrastive": x} for x in own]) for key, own in rankings.items()}
    theirs = measured[CAPTUM, "sum"]["deletion_area"]
    for key, own in measured.items():
        area = own["deletion_area"]
        yield {
            "method": key[0],
            "pooling": key[1],
            "deletion area": shown(scoring.confidence_interval("mean", area)),
            "times Captum's": f"{sum(area) / sum(theirs):.2f}",
            "minus Captum's": shown(scoring.paired_difference("mean", (area,), (theirs,))),
            "comprehensiveness": shown(scoring.confidence_interval("mean", own["contrastive_comprehensiveness"])),
            "sufficiency": shown(scoring.confidence_interval("mean", own["contrastive_sufficiency"])),
            "kappa": shown(scoring.confidence_interval("kappa", rankings[key], [row["rationales"] for row in rows])),
        }


def _captum(explain: Any, job: Any) -> list[float]:
    """At the embedding layer, from padding between the special tokens, in 50 steps."""
    model, ((target,), (foil,)) = explain.model, (job.question.target, job.question.foil)
    ids = torch.tensor([job.encoding.ids], device=model.device)
    is_word = torch.tensor([bool(words) for words in job.encoding.token_words], device=model.device)

    def gap(input_ids: torch.Tensor) -> torch.Tensor:
        logits = model(input_ids=input_ids, attention_mask=torch.ones_like(input_ids)).logits
        return logits[:, target] - logits[:, foil]

    method = LayerIntegratedGradients(gap, model.base_model.embeddings)
    baseline = torch.where(is_word, explain.tokenizer.pad_token_id, ids)
    found: Any = method.attribute(ids, baseline, n_steps=50, internal_batch_size=10)
    return found[0].sum(-1).tolist()
