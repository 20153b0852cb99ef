"""Peak memory on a long prompt."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import torch

from benchmarks.baselines import Baseline
from hf_contrastive.loading import Loading, as_pipeline

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def long_prompt(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Peak tensor memory beyond the weights, on SmolLM2-135M in float32: three `lrp` views, and one plain pass."""
    explain = as_pipeline(MODEL, Loading(dtype="float32", device=settings.device))
    plain = Baseline(explain)
    for tokens in (250, 500, 1000, 2000):
        text = " word" * tokens
        ours = _peak(partial(explain, text), settings.device)
        theirs = _peak(partial(plain.captum, [text], [[0, 1]], 1, views=1), settings.device)
        yield {
            "tokens": len(explain.tokenizer(text)["input_ids"]),
            "lrp (MB)": round(ours / 1e6),
            "lrp per token (MB)": ours / 1e6 / tokens,
            "share of Gradient x Input": ours / theirs,
        }


def _peak(run: Callable[[], Any], device: str) -> int:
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
