"""Every method and pooling by faithfulness and by agreement with people, beside Captum's integrated gradients."""

import random
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import datasets
import torch
from captum.attr import IntegratedGradients, LayerIntegratedGradients

from hf_contrastive import scoring
from hf_contrastive.explainer.deletion import Deletions
from hf_contrastive.inputs.rows import MergedTokens
from hf_contrastive.loading import Loading, load_pipeline
from hf_contrastive.options import POOLINGS
from hf_contrastive.text.pooling import pool

DEFAULT, TUNED = "Captum, default", "Captum, tuned"
METHODS = ("lrp", "attnlrp", "gradient_x_input", "gradient_norm", "erasure", "integrated_gradients")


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
    explain = load_pipeline(model, Loading(device=settings.device))
    found = {method: explain(inputs, method=method, views=["contrastive"]) for method in METHODS}
    deletions = Deletions(explain, found["lrp"])

    def pooled(token_scores: Sequence[Sequence[float]], pooling: str) -> list[Any]:
        return [_pooled(*pair, pooling) for pair in zip(token_scores, deletions.questions, strict=True)]

    rankings: dict[tuple[str, str], list[Any]] = {
        (name, "sum"): [captum_scores(explain, question, class_gap, name == TUNED) for question in deletions.questions]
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


def _pooled(token_scores: Sequence[float], question: Any, pooling: str) -> list[float | None]:
    listing = MergedTokens(question.rows)
    return pool([token_scores], listing.units, len(question.example.units), listing.unseen, pooling)[0]


def class_gap(question: Any, output: Any) -> torch.Tensor:
    (target,), (foil,) = question.sides
    return output.logits[:, target] - output.logits[:, foil]


def captum_scores(explain: Any, question: Any, read: Callable[..., torch.Tensor], tuned: bool) -> list[float | None]:
    """Integrated gradients in 50 steps. Captum's default baseline is zeros, here in place of the token embeddings.

    Tuned, it starts from padding between the special tokens, and integrates after the whole embedding layer.
    """
    model, (row,) = explain.model, question.rows
    ids = torch.tensor([row.ids], device=model.device)
    steps: dict[str, Any] = {"n_steps": 50, "internal_batch_size": 10}

    def gap(given: torch.Tensor) -> torch.Tensor:
        return read(question, model(**{"input_ids" if tuned else "inputs_embeds": given}))

    if tuned:
        is_word = torch.tensor([bool(units) for units in row.units], device=model.device)
        baseline = torch.where(is_word, explain.tokenizer.pad_token_id, ids)
        found: Any = LayerIntegratedGradients(gap, model.base_model.embeddings).attribute(ids, baseline, **steps)
    else:
        found = IntegratedGradients(gap).attribute(model.get_input_embeddings()(ids).detach(), **steps)
    return _pooled(found[0].sum(-1).tolist(), question, "sum")
