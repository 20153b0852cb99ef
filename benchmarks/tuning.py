"""What the benchmarks of `diagnose` and of training on explanations share. Trained models are kept in `--work`."""

import random
from argparse import Namespace
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import datasets
import transformers

from benchmarks import sources
from hf_contrastive import train
from hf_contrastive.diagnosis.rates import paired, rate
from hf_contrastive.diagnosis.records import Share
from hf_contrastive.storage import digest, read_json, write_json

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FROM_SCRATCH = {"epochs": 1, "learning_rate": 1e-4}
FURTHER = {"epochs": 1, "learning_rate": 3e-5, "batch_size": 16}
Rows = list[dict[str, Any]]


def trained(settings: Namespace, name: str, start: Any, rows: Rows, **options: Any) -> Path:
    """With one epoch and one learning rate, validation chooses nothing, so a few of the rows do for it."""
    train(start, {"train": rows[32:], "validation": rows[:32]}, settings.work / name, **options)
    return settings.work / name


def predictions(settings: Namespace, model: Path, texts: Sequence[str]) -> list[str]:
    """From transformers' own pipeline, so that none of our code judges the result."""
    path = settings.work / f"predictions-{digest([model.name, read_json(model / 'training.json'), texts])}.json"
    if not path.is_file():
        classify: Any = transformers.pipeline("text-classification", str(model), device=settings.device)
        ordered = sorted(set(texts), key=len)
        found = dict(zip(ordered, classify(ordered, batch_size=16, truncation=True, max_length=128), strict=True))
        write_json(path, [found[text]["label"] for text in texts])
    return read_json(path)


def right(settings: Namespace, model: Path, rows: Rows) -> list[bool]:
    found = predictions(settings, model, [row["text"] for row in rows])
    return [label == row["label"] for label, row in zip(found, rows, strict=True)]


def changed(settings: Namespace, model: Path, texts: Sequence[str], edited: Sequence[str]) -> list[bool]:
    return [a != b for a, b in zip(*(predictions(settings, model, x) for x in (texts, edited)), strict=True)]


@cache
def sentences() -> Rows:
    """4,000 of SST-2's training rows, of those with six words or more."""
    return random.Random(0).sample([row for row in sources.sst2("train") if len(row["text"].split()) > 5], 4000)


@cache
def biographies(split: str, config: str = "standard") -> Rows:
    dataset = datasets.load_dataset("medical_bios", config, split=split)
    rows = [{**row, "label": dataset.features["label"].names[row["label"]]} for row in dataset if row["text"].strip()]
    return random.Random(0).sample(rows, len(rows))


def biography_model(settings: Namespace) -> Path:
    return trained(settings, "bios", MODEL, biographies("train"), **FROM_SCRATCH)


def share(outcomes: Sequence[bool]) -> str:
    return in_percent(rate(outcomes))


def gain(before: Sequence[bool], after: Sequence[bool]) -> str:
    return in_percent(paired(before, after), "+")


def in_percent(interval: Share | Mapping[str, float], sign: str = "") -> str:
    values = interval["estimate"], interval["low"], interval["high"]
    return "{} ({}, {})".format(*(f"{100 * value:{sign}.1f}" for value in values))
