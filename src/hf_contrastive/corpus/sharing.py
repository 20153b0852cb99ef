"""Explaining one process's share of a corpus, a window of rows at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

from hf_contrastive.corpus.journal import Outcome
from hf_contrastive.errors import InputError
from hf_contrastive.options import Options
from hf_contrastive.runtime import batching

BATCHES_PER_SAVE = 2


def deal(tokens: Sequence[int], loads: list[int]) -> list[int]:
    """Each row's process: the longest rows first, each to the least loaded. `loads` is kept up to date."""
    owners = [0] * len(tokens)
    for index in sorted(range(len(tokens)), key=lambda i: -tokens[i]):
        owners[index] = loads.index(min(loads))
        loads[owners[index]] += tokens[index]
    return owners


def outcomes(
    explain: Any, options: Options, share: Sequence[tuple[int, dict[str, Any] | str]]
) -> Iterator[list[tuple[int, Outcome]]]:
    """From each row's input, or the reason that it has none, to its outcome, a few batches at a time."""
    jobs, refused = [], []
    for index, given in share:
        try:
            if isinstance(given, str):
                raise InputError(given)
            jobs.append((index, explain.preprocess(given, options)))
        except InputError as error:
            refused.append((index, str(error)))
    if refused:
        yield list(refused)
    lengths = [job.tokens for _, job in jobs]
    batches = batching.plan(lengths, [None] * len(jobs), batching.token_budget(explain.model), options.batch_size)
    for start in range(0, len(batches), BATCHES_PER_SAVE):
        yield _explained(explain, [jobs[i] for batch in batches[start : start + BATCHES_PER_SAVE] for i in batch])


def _explained(explain: Any, jobs: Sequence[tuple[int, Any]]) -> list[tuple[int, Outcome]]:
    try:
        found = explain.explain_jobs([job for _, job in jobs])
        return [(index, explanation) for (index, _), explanation in zip(jobs, found, strict=True)]
    except InputError as error:
        if len(jobs) == 1:
            return [(jobs[0][0], str(error))]
    return [outcome for job in jobs for outcome in _explained(explain, [job])]  # one text spoiled the batch
