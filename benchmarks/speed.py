"""Time, through the public pipeline with default options."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import median
from typing import Any
from unittest import mock

import datasets
import numpy as np
import torch
import transformers
from scipy.stats import bootstrap

from benchmarks.baselines import Baseline
from hf_contrastive.lrp import products
from hf_contrastive.names import TASK

MODELS = {"roberta": "FacebookAI/roberta-base", "gpt2": "openai-community/gpt2", "t5": "google/flan-t5-small"}
SHORT_TEXT = "A dull plot, but the music is lovely."


def corpus(settings: Namespace) -> Iterator[dict[str, Any]]:
    """The first 64 Medical BIOS test texts in float32, in plain forward passes."""
    texts = list(datasets.load_dataset("medical_bios", split="test[:64]")["text"])
    for key in settings.models:
        explain = _pipeline(MODELS[key], settings.device, classifier=key == "roberta")
        plain = Baseline(explain)
        contrasts = plain.forward(texts)
        explain(texts[:4])
        sizes = (4, 8, 16) if settings.device == "cpu" else (16, 32, 64)
        trial = timed({size: partial(plain.captum, texts, contrasts, size, views=1) for size in sizes}, 1)
        best = min(trial, key=trial.__getitem__)
        contenders = {
            "plain": partial(plain.forward, texts, 8 if settings.device == "cpu" else 64),
            "three views": partial(explain, texts),
            "one view": partial(explain, texts, views=["contrastive"]),
            "Captum": partial(plain.captum, texts, contrasts, best),
            "three views, torch's own kernels": partial(_without_short_cuts, explain, texts),
        }
        seconds = timed(contenders, settings.repeats)
        yield {
            "model": MODELS[key],
            "plain (s)": seconds["plain"],
            **{name: own / seconds["plain"] for name, own in seconds.items() if name != "plain"},
            "Captum's batch": best,
            "times as fast as Captum": seconds["Captum"] / seconds["three views"],
        }


def kernels(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Three views on roberta-base, over the time with torch's own products. The two take turns at each 8 texts."""
    texts = sorted(datasets.load_dataset("medical_bios", split="test[:64]")["text"], key=len)
    explain = _pipeline(MODELS["roberta"], settings.device, classifier=True)
    explain(texts[:8])
    ratios = []
    for turn in range(2 * settings.repeats):
        for start in range(0, len(texts), 8):
            part = texts[start : start + 8]
            contenders = [("ours", partial(explain, part)), ("torch", partial(_without_short_cuts, explain, part))]
            seconds = timed(dict(contenders[:: -1 if turn % 2 else 1]), 1)  # each goes first equally often
            ratios.append(seconds["ours"] / seconds["torch"])
    low, high = bootstrap([ratios], np.median, method="percentile", rng=0).confidence_interval
    yield {"turns": len(ratios), "median ratio of times": median(ratios), "95% from": float(low), "to": float(high)}


def short_text(settings: Namespace) -> Iterator[dict[str, Any]]:
    """One short text on the default model, three views and the audit included."""
    explain = _pipeline(None, settings.device)

    @torch.inference_mode()
    def plain() -> None:
        explain.model(**explain.tokenizer(SHORT_TEXT, return_tensors="pt").to(settings.device)).logits.tolist()

    seconds = timed({"plain": plain, "ours": partial(explain, SHORT_TEXT)}, 30 * settings.repeats)
    yield {"plain (s)": seconds["plain"], "in plain forward passes": seconds["ours"] / seconds["plain"]}


def _pipeline(name: str | None, device: str, classifier: bool = False) -> Any:
    transformers.set_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=5) if classifier else name
    load: Any = transformers.pipeline
    return load(TASK, model=model, tokenizer=name, device=device, dtype="float32")


def _without_short_cuts(explain: Any, texts: list[str]) -> None:
    """With the matrix products that the baselines use: no oneDNN, and no skipping of zeros."""
    with mock.patch.dict(products.SHORT_CUTS, clear=True):
        explain(texts)


def timed(
    contenders: Mapping[Any, Callable[[], Any]], repeats: int, clock: Callable[[], float] = time.perf_counter
) -> dict[Any, float]:
    """They take turns, so that a slow spell of the machine falls on all. Each waits for its results on the CPU."""
    seconds: dict[Any, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, run in contenders.items():
            start = clock()
            run()
            seconds[name].append(clock() - start)
    return {name: median(own) for name, own in seconds.items()}
