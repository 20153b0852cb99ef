"""How often `check=True` confirms each method's explanations, and random scores."""

import inspect
import random
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from benchmarks import sources
from benchmarks.tuning import biographies, biography_model, share
from hf_contrastive import Explainer, register_method
from hf_contrastive.explainer import checks as checking
from hf_contrastive.json_types import JsonValue
from hf_contrastive.loading import Loading, load_pipeline
from hf_contrastive.names import DEFAULT_MODEL
from hf_contrastive.options import METHOD_NAMES
from hf_contrastive.probes.probe import Probe
from hf_contrastive.storage import digest, read_cached_json, write_json

CHANCE = "chance"
TEXTS = 200
# Less than their defaults, with which these three would take many hours on a CPU.
SLOW = {"integrated_gradients": {"steps": 20}, "shapley": {"samples": 4}, "lime": {"samples": 128}}


def tasks(settings: Namespace, first: int = 0) -> Iterator[tuple[str, str, list[str]]]:
    """The name, the model and the texts of each, from the `first` on. `--tuning` gives other texts."""
    first = TEXTS if settings.tuning else first
    sentences = sources.sst2("dev")
    sentences = random.Random(0).sample(sentences, len(sentences))[first:]
    size = settings.texts or TEXTS
    if "sst2" in settings.tasks:
        yield "SST-2", DEFAULT_MODEL, [row["text"] for row in sentences[:size]]
    if "bios" in settings.tasks:
        rows = biographies("validation") if settings.tuning else biographies("test")[first:]
        yield "Medical BIOS", str(biography_model(settings)), [row["text"] for row in rows[:size]]


def random_scores(probe: Probe) -> torch.Tensor:
    """They depend on the text's tokens, so that texts of one length do not all get the same."""
    generator = torch.Generator().manual_seed(int(digest(probe.listing.ids)[:15], 16))
    return torch.randn(probe.units, len(probe.views), generator=generator)


def result_path(settings: Namespace, name: str, explain: Explainer, job: JsonValue, code: Sequence[ModuleType]) -> Path:
    """Where a slow step is kept, so that a run resumes. An edit to the `code` that it measures runs it again."""
    return settings.work / f"{name}-{digest([explain.backend.identity(), job, *map(inspect.getsource, code)])}.json"


def confirmed(settings: Namespace) -> Iterator[dict[str, Any]]:
    """The share of contrastive explanations that the check confirms, in percent, with Wilson's 95% interval."""
    register_method(CHANCE, random_scores)
    for task, model, texts in tasks(settings, first=2 * TEXTS):  # the earlier texts helped to choose the rule
        explain = load_pipeline(model, Loading(device=settings.device))
        for method in settings.check_methods or (CHANCE, *METHOD_NAMES):
            options = {"method": method, **SLOW.get(method, {})}
            path = result_path(settings, "checks", explain, [options, texts], [checking])
            if (checks := read_cached_json(path)) is None:
                checks = [e["check"] for e in explain(texts, views=["contrastive"], check=True, **options)]
                write_json(path, checks)
            yield {
                "task": task,
                "scores": method,
                "texts": len(texts),
                "confirmed": share([check["verdict"] == "confirmed" for check in checks]),
                "the foil then leads": share([check["flips"] for check in checks]),
                "most texts run": max(bool(check["units"]) + len(check["control_changes"]) for check in checks),
            }
