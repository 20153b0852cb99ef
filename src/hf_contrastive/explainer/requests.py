"""Telling the user how many requests a server will get, before a long run begins."""

import sys
from collections.abc import Callable, Sequence

from hf_contrastive.explainer import checks
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.explainer.steps import ExplainerSteps
from hf_contrastive.methods import lime, shapley
from hf_contrastive.options import Options
from hf_contrastive.text.examples import UserInput

Cost = Callable[[Job, int], float]  # all requests for a job, from those that measure its input once

LONG_RUN = 500  # requests
SAMPLE = 16  # inputs, from which the number for all is estimated
EDITS_TRIED = 100  # in a usual search for counterfactuals


def explaining_requests(job: Job, per_input: int) -> float:
    """A user's own method is taken to cost what `erasure` does."""
    options, units = job.options, len(job.example.units)
    orders, subsets = options.samples or shapley.ORDERS, 2 ** min(units, 64)
    by_method = {
        "lime": min(options.samples or lime.SAMPLES, subsets),
        "shapley": subsets if units <= shapley.EXACT_UNITS else min(orders * units, subsets),
    }
    scoring = 1 + by_method.get(options.method, units)
    searching = (options.counterfactuals or 0) * (EDITS_TRIED + scoring)
    return per_input * (scoring + bool(options.check) * (1 + checks.CONTROLS) + searching)


def announce_requests(
    explain: ExplainerSteps,
    inputs: Sequence[UserInput],
    total: int,
    options: Options,
    cost: Cost = explaining_requests,
) -> None:
    """`inputs` are the first of the `total` that are to be run."""
    if not explain.backend.is_remote or not inputs:
        return
    sample = inputs[:SAMPLE]
    jobs = [job for job in explain.jobs(sample, options) if isinstance(job, Job)]
    count = sum(cost(job, explain.backend.requests(job.head, job.question)) for job in jobs) * total / len(sample)
    if count >= LONG_RUN:
        print(f"This will send about {float(f'{count:.2g}'):,.0f} requests to the server.", file=sys.stderr)
