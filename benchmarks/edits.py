"""Counterfactuals: how many flip, how small and how fluent they are, and what the search costs."""

import math
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from scipy import stats

from benchmarks.checks import CHANCE, random_scores, result_path, tasks
from benchmarks.tuning import share
from hf_contrastive import Explainer, Monitor, register_method
from hf_contrastive.editing import editor
from hf_contrastive.explainer import counterfactuals
from hf_contrastive.loading import Loading, load_pipeline
from hf_contrastive.storage import read_cached_json, write_json

JUDGE = "openai-community/gpt2"  # of fluency; it takes no part in the search


def smallest_edits(settings: Namespace) -> Iterator[dict[str, Any]]:
    """One edit a text towards the second class, judged by transformers' own pipeline, with 95% intervals."""
    register_method(CHANCE, random_scores)
    perplexity = _perplexity(settings.device)
    for task, model, texts in tasks(settings):
        explain = load_pipeline(model, Loading(device=settings.device))
        load: Any = transformers.pipeline
        classify = load("text-classification", model, device=settings.device, truncation=True)
        for method in settings.edit_methods:
            searches = _searches(settings, explain, method, texts)
            flipped = [x for x in searches if x["edit"] and classify(x["edit"]["text"])[0]["label"] == x["foil"]]
            ratios = [perplexity(x["edit"]["text"]) / perplexity(x["text"]) for x in flipped]
            yield {
                "task": task,
                "words chosen by": method,
                "texts": len(texts),
                "flipped": share([search in flipped for search in searches]),
                "words changed": _with_interval(np.mean, [len(x["edit"]["changes"]) for x in flipped], 2),
                "texts run": _with_interval(np.mean, [search["texts_run"] for search in searches], 0),
                "perplexity over the original's, median": _with_interval(np.median, ratios, 2),
            }


def _searches(settings: Namespace, explain: Explainer, method: str, texts: Sequence[str]) -> list[dict[str, Any]]:
    """They are kept in `--work`, where the edits can be read."""
    options = {"method": method, "editor": settings.editor}
    path = result_path(settings, "edits", explain, [options, texts], [counterfactuals, editor])
    searches = read_cached_json(path) or []
    for text in texts[len(searches) :]:
        with Monitor() as monitor:
            edits = explain.counterfactuals(text, k=1, **options)
        about = {"text": text, "foil": edits.explanation.foil, "texts_run": monitor.progress.evaluations}
        searches.append(about | {"edit": edits[0] if edits else None})
        write_json(path, searches)
    return searches


def _perplexity(device: str) -> Callable[[str], float]:
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(JUDGE, device_map=device)
    tokenizer = transformers.AutoTokenizer.from_pretrained(JUDGE)

    @torch.no_grad()
    def perplexity(text: str) -> float:
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(text)]], device=device)
        return math.exp(model(input_ids=ids, labels=ids).loss.item())

    return perplexity


def _with_interval(statistic: Callable[..., Any], values: Sequence[float], digits: int) -> str:
    interval = stats.bootstrap([values], statistic, method="percentile", rng=0).confidence_interval
    return "{} ({}, {})".format(*(f"{value:.{digits}f}" for value in (statistic(values), *interval)))
