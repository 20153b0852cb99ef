"""Explaining one process's share of a corpus, a window of rows at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from hf_contrastive import monitoring
from hf_contrastive.corpus.journal import Outcome
from hf_contrastive.errors import InputError
from hf_contrastive.explainer import Explainer
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.explainer.streams import gc_paused
from hf_contrastive.options import Options
from hf_contrastive.runtime import batching
from hf_contrastive.text.examples import Input

BATCHES_PER_SAVE = 2
Save = Callable[[Sequence[tuple[int, Outcome]]], None]


def deal(tokens: Sequence[int], loads: list[int]) -> list[int]:
    """Each row's process: the longest rows first, each to the least loaded. `loads` is kept up to date."""
    owners = [0] * len(tokens)
    for index in sorted(range(len(tokens)), key=lambda i: -tokens[i]):
        owners[index] = loads.index(min(loads))
        loads[owners[index]] += tokens[index]
    return owners


def explain_share(explain: Explainer, options: Options, share: Sequence[tuple[int, Input | str]], save: Save) -> int:
    """From each row's input, or the reason that it has none, to its outcome, which is saved every few batches.

    Returns how many tokens the rows have.
    """
    refused = [(index, input_) for index, input_ in share if isinstance(input_, str)]
    readable = {index: input_ for index, input_ in share if not isinstance(input_, str)}
    prepared = list(zip(readable, explain.jobs(list(readable.values()), options), strict=True))
    refused += [(index, str(job)) for index, job in prepared if isinstance(job, InputError)]
    jobs = [(index, job) for index, job in prepared if not isinstance(job, InputError)]
    if refused:
        save(refused)
        monitoring.report(done=len(refused))
    lengths = [job.tokens for _, job in jobs]
    batches = batching.plan(lengths, [None] * len(jobs), explain.backend.tokens_per_batch(), options.batch_size)
    unsaved: list[tuple[int, Job | str]] = []
    for start in range(0, len(batches), BATCHES_PER_SAVE):
        with explain.backend.while_busy(_saving(explain, unsaved, save)):
            unsaved = _answered(
                explain, [jobs[i] for batch in batches[start : start + BATCHES_PER_SAVE] for i in batch]
            )
        if not explain.backend.is_async:
            with gc_paused():
                deque(_saving(explain, unsaved, save), 0)
            unsaved = []
    deque(_saving(explain, unsaved, save), 0)
    return sum(lengths)


def _saving(explain: Explainer, answered: Sequence[tuple[int, Job | str]], save: Save) -> Iterator[None]:
    """A step at a time, as a chore."""
    outcomes = []
    for index, job in answered:
        outcomes.append((index, job if isinstance(job, str) else explain.postprocess(job)))
        yield None
    if outcomes:
        save(outcomes)


def _answered(explain: Explainer, jobs: Sequence[tuple[int, Job]]) -> list[tuple[int, Job | str]]:
    """Each job once the model has run, or the reason that it could not."""
    try:
        return list(zip((index for index, _ in jobs), explain.answered([job for _, job in jobs]), strict=True))
    except InputError as error:
        if len(jobs) == 1:
            monitoring.report(done=1)
            return [(jobs[0][0], str(error))]
    return [outcome for job in jobs for outcome in _answered(explain, [job])]  # one text spoiled the batch
