"""Every method and pooling by faithfulness and by agreement with people, beside Captum's integrated gradients."""

import random
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import datasets
import torch
from captum.attr import IntegratedGradients, LayerIntegratedGradients

from hf_contrastive import scoring
from hf_contrastive.loading import Loading, as_pipeline
from hf_contrastive.options import METHOD_NAMES, POOLINGS
from hf_contrastive.pipeline.deletion import Deletions
from hf_contrastive.text.pooling import pool

DEFAULT, TUNED = "Captum, default", "Captum, tuned"


def sst2(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Annotated SST-2 sentences, the default model, and the contrastive view of its prediction."""
    return _table(None, datasets.load_dataset("sentiment_rationales", "sst2", split="test"), settings, 60)


def medical_bios(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Annotated biographies, a trained classifier, and the contrastive view of its best class against its second."""
    return _table(settings.bios_model, datasets.load_dataset("medical_bios", "rationales", split="test"), settings, 20)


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

    rankings = {
        (name, "sum"): pooled([_captum(explain, job, tuned=name == TUNED) for job in deletions.jobs], "sum")
        for name in (DEFAULT, TUNED)
    }
    for method, own in found.items():
        if method == "erasure":
            rankings[method, ""] = [e["scores"]["contrastive"] for e in own]
        else:
            rankings |= {(method, x): pooled([e["token_scores"]["contrastive"] for e in own], x) for x in POOLINGS}
    rankings["random", ""] = [own["contrastive"] for own in deletions.random_scores(0)]
    measured = {key: deletions.measure([{"contrastive": x} for x in own]) for key, own in rankings.items()}
    for key, own in measured.items():
        area = own["deletion_area"]
        yield {
            "method": key[0],
            "pooling": key[1],
            "deletion area": shown(scoring.confidence_interval("mean", area)),
            **{
                f"times {name}": f"{sum(area) / sum(measured[name, 'sum']['deletion_area']):.2f}"
                for name in (DEFAULT, TUNED)
            },
            "comprehensiveness": shown(scoring.confidence_interval("mean", own["contrastive_comprehensiveness"])),
            "sufficiency": shown(scoring.confidence_interval("mean", own["contrastive_sufficiency"])),
            "kappa": shown(scoring.confidence_interval("kappa", rankings[key], [row["rationales"] for row in rows])),
        }


def _captum(explain: Any, job: Any, tuned: bool) -> list[float]:
    """Integrated gradients in 50 steps. Captum's default baseline is zeros, here in place of the token embeddings.

    Tuned, it starts from padding between the special tokens, and integrates after the whole embedding layer.
    """
    model, ((target,), (foil,)) = explain.model, (job.question.target, job.question.foil)
    ids = torch.tensor([job.encoding.ids], device=model.device)
    steps: dict[str, Any] = {"n_steps": 50, "internal_batch_size": 10}

    def gap(given: torch.Tensor) -> torch.Tensor:
        logits = model(**{"input_ids" if tuned else "inputs_embeds": given}).logits
        return logits[:, target] - logits[:, foil]

    if tuned:
        is_word = torch.tensor([bool(words) for words in job.encoding.token_words], device=model.device)
        baseline = torch.where(is_word, explain.tokenizer.pad_token_id, ids)
        found: Any = LayerIntegratedGradients(gap, model.base_model.embeddings).attribute(ids, baseline, **steps)
    else:
        found = IntegratedGradients(gap).attribute(model.get_input_embeddings()(ids).detach(), **steps)
    return found[0].sum(-1).tolist()
