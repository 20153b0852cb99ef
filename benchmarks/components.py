"""Whether the scores of heads and MLPs agree with really changing them, their cost, and which families have them."""

import importlib
import sys
import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

from benchmarks.citations import clocked
from benchmarks.component_cases import INDIRECT_OBJECT, TASKS, TUNING_TASKS, Task
from benchmarks.patching import real_effects, stream_effects
from benchmarks.peers import running
from hf_contrastive import AttributionPipeline, Components
from hf_contrastive.loading import Loading, load_pipeline
from hf_contrastive.options import COMPONENT_METHODS, PLAIN_GRADIENT
from hf_contrastive.storage import digest, read_cached_json, write_json
from hf_contrastive.text.labels import class_names

# Of Wang et al. (2023), with the backup name movers.
CIRCUIT = (
    "9.9 9.6 10.0 10.7 11.10 7.3 7.9 8.6 8.10 5.5 5.8 5.9 6.9 0.1 0.10 3.0 2.2 4.11 "
    "9.0 9.7 10.1 10.2 10.6 10.10 11.2 11.9"
)
TRANSFORMER_LENS = "transformer-lens==4.5.0"
PEER_BATCH_SIZES = (1, 25, 100)  # with 1 it runs `attribution_patch`, which takes one prompt at a time
Prompt = dict[str, Any]


def agreement(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Pearson's r over all heads or MLPs, between the mean score and the mean effect of really changing each."""
    for task in TUNING_TASKS if settings.tuning else TASKS:
        explain, prompts = _loaded(settings, task)
        for has_baseline in (True, False) if settings.tuning else (True,):
            heads, mlps = _real(settings, explain, task, prompts, has_baseline)
            streams = _streams(explain, task, prompts, has_baseline) if settings.tuning else {}
            for method in COMPONENT_METHODS:
                found = _scores(explain, prompts, method, has_baseline)
                yield {
                    "model": Path(task.model).name,
                    "task": f"{task.name}, {len(prompts)} prompts",
                    "against": "patching" if has_baseline else "ablation",
                    "method": method,
                    "heads": np.corrcoef(np.concatenate(found.heads), heads)[0, 1],
                    "MLPs": np.corrcoef(np.array(found.mlps), mlps)[0, 1],
                    **({"residual stream": streams[method]} if streams else {}),
                }


def circuit(settings: Namespace) -> Iterator[dict[str, Any]]:
    """GPT-2 without a baseline: the ten heads with the largest scores, against the published circuit."""
    explain, prompts = _loaded(settings, INDIRECT_OBJECT)
    for method in COMPONENT_METHODS:
        heads = [x["name"].split()[1] for x in _scores(explain, prompts, method, False).top if x["kind"] == "head"]
        others = [head for head in heads if head not in CIRCUIT.split()]
        yield {"method": method, "in the circuit": f"{len(heads) - len(others)} of 10", "others": ", ".join(others)}


def cost(settings: Namespace) -> Iterator[dict[str, Any]]:
    """GPT-2 on the 100 prompts with their baselines, before any confirming run. A forward pass is in batches of 50."""
    explain, prompts = _loaded(settings, INDIRECT_OBJECT)
    encode = explain.tokenizer.encode
    job = {key: [encode(x[text]) for x in prompts] for key, text in (("prompts", "text"), ("baselines", "baseline"))}
    job["sides"] = [encode(x["target"]) + encode(x["foil"]) for x in prompts]

    def forward() -> None:
        with torch.no_grad():
            for start in range(0, len(prompts), 50):
                _gaps(explain, prompts[start : start + 50], False).tolist()

    def ours(method: str, has_baseline: bool = True) -> np.ndarray:
        found = _scores(explain, prompts, method, has_baseline)
        return np.column_stack([found.heads, np.array(found.mlps)])

    with running(settings, "transformer-lens", [TRANSFORMER_LENS], INDIRECT_OBJECT.model) as peer:
        runs: dict[str, Any] = {
            "forward": forward,
            **{method: partial(ours, method) for method in (PLAIN_GRADIENT, "relp")},
        }
        runs["attnlrp, without a baseline"] = partial(ours, "attnlrp", False)
        runs |= {f"TransformerLens, batches of {n}": partial(peer, job | {"batch_size": n}) for n in PEER_BATCH_SIZES}
        peer({key: value[:2] for key, value in job.items()} | {"batch_size": 2})  # the first call is slow
        forward()
        rounds = [{name: clocked(run) for name, run in runs.items()} for _ in range(settings.repeats)]
    plain = rounds[0][PLAIN_GRADIENT][1]
    for name in list(runs)[1:]:
        difference = np.abs(np.array(rounds[0][name][1]) - plain).max() / np.abs(plain).max()
        yield {
            "run": name,
            "time in forward passes": f"{median(x[name][0] / x['forward'][0] for x in rounds):.1f}",
            f"largest difference from {PLAIN_GRADIENT}, over its largest score": f"{difference:.0e}" * ("Lens" in name),
        }


def families(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Tiny random models of the families that conserve. Each head's score is set against a small real change to it."""
    tests = Path(__file__).parents[1] / "tests"
    sys.path[:0] = [str(tests), str(tests / "heads")]
    listed, nudging = map(importlib.import_module, ("test_families", "nudging"))
    left_out = f"{listed.REFUSED} {listed.NOT_BUILT}".split()
    kinds = {name: kind for name, kind in [*listed.other_families().items(), *listed.NAMED] if name not in left_out}
    outcomes = {}
    for family, kind in kinds.items():
        with warnings.catch_warnings(action="ignore"), listed.without_biases_in_code(family):
            outcomes[family] = nudging.outcome(listed.tiny.explainer(family, kind), kind)
    for outcome in ("heads", "no heads", "refused", "wrong"):
        names = [family for family, found in outcomes.items() if found == outcome]
        yield {"outcome": outcome, "families": len(names), "which": ", ".join(names) * (outcome != "heads")}


def _loaded(settings: Namespace, task: Task) -> tuple[AttributionPipeline, list[Prompt]]:
    """With the prompts whose baseline has as many tokens."""
    explain = load_pipeline(task.model, Loading(dtype="float32", device=settings.device))
    fitting = (x for x in task.prompts() if _length(explain, x["text"]) == _length(explain, x["baseline"]))
    return explain, list(islice(fitting, settings.texts or task.size))


def _length(explain: AttributionPipeline, text: str) -> int:
    return len(explain.tokenizer.encode(text))


def _scores(explain: AttributionPipeline, prompts: Sequence[Prompt], method: str, has_baseline: bool) -> Components:
    inputs = prompts if has_baseline else [x | {"baseline": None} for x in prompts]
    with warnings.catch_warnings(action="ignore"):
        return explain.components(inputs, method=method, sample=0, follow=[])


def _real(
    settings: Namespace, explain: AttributionPipeline, task: Task, prompts: Sequence[Prompt], has_baseline: bool
) -> list[list[float]]:
    """The mean effects of the heads and of the MLPs. They are kept in `--work`."""
    path = settings.work / f"patching-{digest([task.model, prompts, has_baseline])}.json"
    if (effects := read_cached_json(path)) is None:
        patterns, groups = (task.blocks, task.heads, task.mlps), _by_length(explain, prompts)
        found = [real_effects(explain.model, patterns, partial(_gaps, explain, x), has_baseline) for x in groups]
        effects = [(np.sum(kind, 0) / len(prompts)).tolist() for kind in zip(*found, strict=True)]
        write_json(path, effects)
    return effects


def _streams(
    explain: AttributionPipeline, task: Task, prompts: Sequence[Prompt], has_baseline: bool
) -> dict[str, float]:
    """Each method's r over layers and tokens, for the prompts of the commonest length."""
    alike = max(_by_length(explain, prompts), key=len)
    real = stream_effects(explain.model, task.blocks, partial(_gaps, explain, alike), has_baseline)
    found = {x: np.concatenate(_scores(explain, alike, x, has_baseline).residual) for x in COMPONENT_METHODS}
    return {method: np.corrcoef(scores[: len(real)], real)[0, 1] for method, scores in found.items()}


def _by_length(explain: AttributionPipeline, prompts: Sequence[Prompt]) -> list[list[Prompt]]:
    groups = defaultdict(list)
    for prompt in prompts:
        groups[_length(explain, prompt["text"])].append(prompt)
    return list(groups.values())


def _gaps(explain: AttributionPipeline, prompts: Sequence[Prompt], of_baseline: bool) -> torch.Tensor:
    """For prompts of one length, by a plain forward pass."""
    model, tokenizer = explain.model, explain.tokenizer
    texts = [prompt["baseline" if of_baseline else "text"] for prompt in prompts]
    ids = tokenizer(texts, return_tensors="pt")["input_ids"].to(model.device)

    def column(word: str) -> int:
        return (
            tokenizer.encode(word, add_special_tokens=False)[0]
            if model.can_generate()
            else class_names(model.config).index(word)
        )

    if not model.can_generate():
        logits = model(ids).logits
    else:
        more = {"decoder_input_ids": ids[:, :1] * 0} if model.config.is_encoder_decoder else {"logits_to_keep": 1}
        logits = model(ids, use_cache=False, **more).logits[:, -1]
    sides = torch.tensor([[column(x["target"]), column(x["foil"])] for x in prompts], device=logits.device)
    return logits.gather(1, sides) @ logits.new_tensor([1, -1])
