"""Training on human rationales, judged on those that were held out."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import datasets
import numpy as np

from benchmarks import sources, tuning
from benchmarks.tuning import FURTHER, Rows, biographies, gain, in_percent, right, share, trained
from hf_contrastive import explain_corpus, load_explanations, scoring
from hf_contrastive.storage import read_json

TEXTS, FOLDS = 832, 4
WEIGHTS = (0.1, 0.5, 2.0)
LARGEST_LOSS = 0.015
METHODS = ("lrp", "gradient_norm", "erasure")
MARKS = {"plain": ("rationales", "target"), "contrastive": ("contrastive_rationales", "contrastive")}  # and their view


def weights(settings: Namespace) -> Iterator[dict[str, Any]]:
    """The loss's weight is chosen on SST-2, so on no biography: the best kappa, for at most 1.5 points of accuracy."""
    for weight, kappa, before, after in _on_sentences(settings):
        yield {"weight": weight, "held-out kappa": _shown(kappa), "accuracy": share(after), "gain": gain(before, after)}


def following(settings: Namespace) -> Iterator[dict[str, Any]]:
    """The 113 annotated biographies, each explained by the model that held out its fold, after 50 steps of 16 texts."""
    tried = [x for x in _on_sentences(settings) if x[0] and np.mean(x[2]) - np.mean(x[3]) <= LARGEST_LOSS]
    weight = max(tried, key=lambda x: x[1]["estimate"])[0] if tried else min(WEIGHTS)
    annotated, start = biographies("test", "rationales"), tuning.biography_model(settings)
    texts = {row["text"] for row in annotated}
    rows, test = biographies("train")[:TEXTS], [row for row in biographies("test") if row["text"] not in texts]
    models = {"nothing": [trained(settings, "bios-control", start, rows, **FURTHER)]}
    for kind in MARKS:
        options = {"rationales": annotated, "rationale_kind": kind, "rationale_weight": weight, **FURTHER}
        models[kind] = [
            trained(settings, f"bios-{kind}-{fold}", start, rows, fold=f"{fold}/{FOLDS}", **options)
            for fold in range(1, FOLDS + 1)
        ]
    scores = {(kind, x): _held_out(settings, own, annotated, x) for kind, own in models.items() for x in METHODS}
    correct = {kind: np.mean([right(settings, model, test) for model in own], 0) for kind, own in models.items()}
    for marks, (column, view) in MARKS.items():
        people = [row[column] for row in annotated]
        data = {key: ([found[view] for found in own], people) for key, own in scores.items()}
        for kind, other in [
            ("nothing", ""),
            ("plain", "nothing"),
            ("contrastive", "nothing"),
            ("contrastive", "plain"),
        ]:
            row = {"judged on": marks, "taught": f"{kind}, less {other}" if other else kind}
            for method in METHODS:
                if other:
                    row[method] = _shown(
                        scoring.paired_difference("kappa", data[kind, method], data[other, method]), "+"
                    )
                else:
                    row[method] = _shown(scoring.confidence_interval("kappa", *data[kind, method]))
            values = correct[kind] - correct[other] if other else correct[kind]
            yield row | {"micro-F1": in_percent(scoring.confidence_interval("mean", values), "+" * bool(other))}


def _on_sentences(settings: Namespace) -> Iterator[tuple[float, dict[str, float], list[bool], list[bool]]]:
    """For each weight and for none: kappa on half of the annotated sentences, and what is right without it and with."""
    start = trained(settings, "sst2", tuning.MODEL, tuning.sentences(), **tuning.FROM_SCRATCH)
    dataset = datasets.load_dataset("sentiment_rationales", "sst2", split="test")
    named = ({**row, "label": dataset.features["label"].names[row["label"]]} for row in dataset)
    annotated = [row for row in named if row["label"] != "neutral"]
    rows, test = tuning.sentences()[:TEXTS], sources.sst2("dev")
    models = {0.0: trained(settings, "sst2-control", start, rows, **FURTHER)}
    for weight in WEIGHTS:
        options = {"rationales": annotated, "rationale_weight": weight, "fold": "1/2", **FURTHER}
        models[weight] = trained(settings, f"sst2-weight-{weight}", start, rows, **options)
    held = [row for row in annotated if row["text"] in _held_texts(models[WEIGHTS[0]])]
    taught = {row["text"].lower() for row in annotated}
    test = [row for row in test if row["text"].lower() not in taught]
    for weight, model in models.items():
        scores = [found["target"] for found in _held_out(settings, [model], held, "lrp")]
        kappa = scoring.confidence_interval("kappa", scores, [row["rationales"] for row in held])
        yield weight, kappa, right(settings, models[0], test), right(settings, model, test)


def _held_out(settings: Namespace, models: Sequence[Path], rows: Rows, method: str) -> list[dict[str, Any]]:
    """The scores for each row's gold label, against people's foil, with a word's tokens pooled as in the paper."""
    found: dict[str, Any] = {}
    for model in models:
        held, path = _held_texts(model), settings.work / f"{model.name}-{method}.jsonl"
        own = [row for row in rows if row["text"] in held or not held]
        inputs = [{"text": x["text"], "words": x["words"], "target": x["label"], "foil": x.get("foil")} for x in own]
        if not path.is_file():
            options = {"method": method, "pooling": "max", "max_length": 128, "device": settings.device}
            explain_corpus(inputs, path, str(model), progress=False, **options)
        found |= {e["text"]: e["scores"] for e in load_explanations(path)}
    return [found[row["text"]] for row in rows]


def _held_texts(model: Path) -> list[str]:
    return read_json(model / "training.json").get("rationales", {}).get("held_out", [])


def _shown(interval: dict[str, float], sign: str = "") -> str:
    return "{} ({}, {})".format(*(f"{interval[key]:{sign}.3f}" for key in ("estimate", "low", "high")))
