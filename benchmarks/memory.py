"""Peak memory on a long prompt."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import accumulate
from typing import Any

import torch

from benchmarks.baselines import Baseline
from benchmarks.speed import timed
from hf_contrastive.loading import Loading, load_pipeline
from hf_contrastive.options import VIEWS

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def long_prompt(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Peak tensor memory beyond the weights, on SmolLM2-135M in float32: three `lrp` views, and one plain pass."""
    explain = load_pipeline(MODEL, Loading(dtype="float32", device=settings.device))
    plain = Baseline(explain)
    for tokens in (250, 500, 1000, 2000):
        text = " word" * tokens
        ours = peak(partial(explain, text), settings.device)
        theirs = peak(partial(plain.captum, [text], [[0, 1]], 1, views=1), settings.device)
        yield {
            "tokens": len(explain.tokenizer(text)["input_ids"]),
            "lrp (MB)": round(ours / 1e6),
            "lrp per token (MB)": ours / 1e6 / tokens,
            "share of Gradient x Input": ours / theirs,
        }


def recomputing(settings: Namespace) -> Iterator[dict[str, Any]]:
    """`lrp` on a long prompt with and without `recompute`. The last row is calculated from the one before."""
    explain = load_pipeline(MODEL, Loading(dtype="float32", device=settings.device))
    explain(" word" * 50, recompute=True)
    for tokens, views in {2000: VIEWS, 8000: VIEWS[2:]}.items():
        peaks, seconds = {}, {}
        for recompute in (False, True):
            run = partial(explain, " word" * tokens, recompute=recompute, views=views)
            if tokens > 2000:  # the profiler's share of so long a run is small
                start = time.perf_counter()
                peaks[recompute] = peak(run, settings.device)
                seconds[recompute] = time.perf_counter() - start
            else:
                peaks[recompute], seconds[recompute] = peak(run, settings.device), timed({"": run}, 1)[""]
        yield _row(
            f"SmolLM2-135M, float32, {tokens:,} tokens, views: {len(views)}", peaks, seconds[True] / seconds[False]
        )
    # Without `recompute` every block keeps a like share. With it, each keeps its input, and one at a time the rest.
    config = explain.model.config
    inputs = tokens * config.num_hidden_layers * config.hidden_size * 4
    per_block = (32_000 / tokens) * (2 / 4) * (14_336 / config.intermediate_size)  # the widest size grows the most
    large = {
        False: peaks[False] * per_block * 32 / config.num_hidden_layers,
        True: 32_000 * 32 * 4096 * 2 + (peaks[True] - inputs) * per_block,
    }
    yield _row("Llama 3.1 8B's shape, bfloat16, 32,000 tokens", large, "")


def _row(title: str, peaks: Mapping[bool, float], slowing: float | str) -> dict[str, Any]:
    sizes = {"without (MB)": round(peaks[False] / 1e6), "with (MB)": round(peaks[True] / 1e6)}
    return {"case": title, **sizes, "share of the memory": peaks[True] / peaks[False], "times the time": slowing}


def peak(run: Callable[[], Any], device: str) -> int:
    if device.startswith("cuda"):
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        run()
        return torch.cuda.max_memory_allocated(device) - before
    profile: Any
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    changes = sorted((e.start_ns(), e.nbytes()) for e in profile.kineto_results.events() if e.name() == "[memory]")
    return max(accumulate(size for _, size in changes))
