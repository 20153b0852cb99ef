"""Runs TransformerLens's attribution patching in an environment of its own: one job a line, and one line in answer."""

import json
import sys
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import torch
from transformer_lens.model_bridge import TransformerBridge
from transformer_lens.tools.analysis.attribution_patching import attribution_patch, cache_activation_and_gradient


def gap(logits: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
    return (logits[:, -1].gather(1, sides) @ logits.new_tensor([1, -1])).sum()


def documented(prompts: torch.Tensor, baselines: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
    """[layers, heads and then the MLP]. It takes gradients at its `corrupt` input, and points away from that."""
    scores = torch.zeros(layers, heads + 1)
    for prompt, baseline, pair in zip(prompts[:, None], baselines[:, None], sides[:, None], strict=True):
        found = attribution_patch(model, baseline, prompt, partial(gap, sides=pair))
        for node, score in found.node_scores.items():
            if node.layer is not None:
                scores[node.layer, heads if node.head is None else node.head] -= score
    return scores


def batched(prompts: torch.Tensor, baselines: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
    """The same from its cache, with a whole batch in each pass."""
    names = [(f"blocks.{layer}.attn.hook_z", f"blocks.{layer}.hook_mlp_out") for layer in range(layers)]
    cached = ["hook_embed", *(name for pair in names for name in pair)]  # without that, the first gets no gradient
    options = {"metric_fn": lambda logits: gap(logits, sides), "names_filter": cached}
    other = cache_activation_and_gradient(model, baselines, compute_gradient=False, **options).activations
    own = cache_activation_and_gradient(model, prompts, **options)
    products = {name: (own.activations[name] - other[name]) * own.gradients[name] for name in other}
    return torch.stack([torch.cat([products[z].sum((0, 1, 3)), products[mlp].sum()[None]]) for z, mlp in names]).cpu()


def scores(job: dict[str, Any]) -> list[list[float]]:
    tensors = [
        torch.tensor(job[key], device=device).split(job["batch_size"]) for key in ("prompts", "baselines", "sides")
    ]
    way = batched if job["batch_size"] > 1 else documented
    return (torch.stack([way(*batch) for batch in zip(*tensors, strict=True)]).sum(0) / len(job["prompts"])).tolist()


name, device, threads = sys.argv[1:]
torch.set_num_threads(int(threads))
with redirect_stdout(sys.stderr):
    model = TransformerBridge.boot_transformers(name, device=device).eval()
layers, heads = model.cfg.n_layers, model.cfg.n_heads
for line in sys.stdin:
    print(json.dumps(scores(json.loads(line))), flush=True)
