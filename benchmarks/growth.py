"""Inputs on which time or memory could grow faster than the job, each at a size and at ten times that."""

import itertools
import tracemalloc
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from benchmarks.shapes import WORDS, random_pipeline
from benchmarks.speed import timed
from hf_contrastive import explain_corpus, scoring
from hf_contrastive.scoring.bootstrap import interval_of
from hf_contrastive.scoring.estimates import kappa_of
from hf_contrastive.text.words import split_words

TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
Run = Callable[[], Any]


def tenfold(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Time, and the peak of Python's and NumPy's memory, at ten times the size."""
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        cases: dict[str, tuple[int, Callable[[int], Run]]] = {
            "iou_f1, words of one text": (20_000, _spans),
            "candidate labels of two tokens": (10_000, _labels),
            "all_foils, classes": (200, _foils),
            "flag emoji in a row": (20_000, lambda size: partial(split_words, ["\U0001f1e9\U0001f1f0" * size])),
            "corpus rows of 100,000 characters": (30, partial(_long_rows, Path(folder))),
            "an interval for kappa, texts": (1000, _interval),
        }
        for name, (size, prepare) in cases.items():
            runs = {times: prepare(size * times) for times in (1, 10)}
            peaks = {times: _peak(run) for times, run in runs.items()}
            seconds = timed(runs, 1 if name.startswith("corpus") else settings.repeats)
            ratios = {"times the time": seconds[10] / seconds[1], "times the memory": peaks[10] / peaks[1]}
            yield {"case": name, "size": size, "seconds": seconds[1], **ratios}


def kappa_alone(settings: Namespace) -> Iterator[dict[str, Any]]:
    """`confidence_interval("kappa")` on 1,000 texts, over resampling kappa's counts with no checks."""
    pairs = list(zip(*_masks(1000, 60), strict=True))
    seconds = timed({"ours": _interval(1000), "bare": lambda: interval_of(kappa_of(pairs))}, settings.repeats)
    yield {"times the time": seconds["ours"] / seconds["bare"]}


def _masks(texts: int, words: int) -> Any:
    return (np.random.default_rng(0).random((2, texts, words)) < 0.5).astype(float)


def _spans(size: int) -> Run:
    return partial(scoring.rationale_agreement, *_masks(1, size).tolist())


def _interval(size: int) -> Run:
    return partial(scoring.confidence_interval, "kappa", *_masks(size, 60).tolist())


def _labels(size: int) -> Run:
    explain = random_pipeline("llama", "cpu", torch.float32, vocab_size=1000, num_key_value_heads=1, **TINY)
    labels = [f" {first} {second}" for first, second in itertools.islice(itertools.product(WORDS, WORDS[:200]), size)]
    return partial(explain, "w1 w2 w3", labels=labels)


def _foils(size: int) -> Run:
    explain = random_pipeline("bert", "cpu", torch.float32, num_labels=size, **TINY)
    return partial(explain, " ".join(WORDS[:50]), all_foils=True)


def _long_rows(folder: Path, size: int) -> Run:
    explain, source = random_pipeline("bert", "cpu", torch.float32, num_labels=2, **TINY), folder / f"{size}.txt"
    source.write_text((" ".join(["w1" * 12] * 4000) + "\n") * size)
    return partial(explain_corpus, source, folder / "out.parquet", explain, overwrite=True, progress=False)


def _peak(run: Run) -> int:
    tracemalloc.start()
    run()
    size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return size
