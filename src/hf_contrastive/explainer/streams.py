"""Many inputs through an explainer, a window at a time."""

import gc
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

from hf_contrastive.errors import InputError, TruncationWarning
from hf_contrastive.explainer.cautions import warn_of_cautions
from hf_contrastive.explainer.jobs import Job
from hf_contrastive.interfaces.backend import Backend
from hf_contrastive.json_types import JsonValue
from hf_contrastive.results.explanation import Explanation

T = TypeVar("T")

WINDOW = 256  # how many inputs are read ahead and sorted by length, at least
MONITORED_WINDOW = 32
WINDOW_CHARACTERS = 2_000_000  # a window of long inputs ends here
CHORE = 16  # inputs; few enough that the device is not left waiting


def windows(items: Iterable[T], size: int, characters: Callable[[T], int], shares: int = 1) -> Iterator[list[T]]:
    """`shares` processes each get about a window's worth of them."""
    window, total = [], 0
    for item in items:
        window.append(item)
        total += characters(item)
        if len(window) == size * shares or (total >= WINDOW_CHARACTERS * shares and len(window) >= shares):
            yield window
            window, total = [], 0
    if window:
        yield window


def characters_in(value: JsonValue) -> int:
    if isinstance(value, (Mapping, list, tuple)):
        return sum(map(characters_in, value.values() if isinstance(value, Mapping) else value))
    return len(value) if isinstance(value, str) else 0


@contextmanager
def gc_paused() -> Iterator[None]:
    """For making a window's jobs or results. Their many small lists would set off one full collection after another."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def overlapped(
    backend: Backend,
    inputs: Iterator[Sequence[T]],
    prepare: Callable[[Sequence[T]], list[Job]],
    run: Callable[[Sequence[Job]], list[Job]],
    finish: Callable[[Job], Explanation],
) -> Iterator[Explanation]:
    """While the device works on one window, the host finishes the one before and prepares the next."""
    jobs: list[Job] = []
    answered: list[Job] = []
    mistakes: list[InputError] = []

    def chores(done: Sequence[Job], results: list[Explanation], upcoming: list[Job]) -> Iterator[None]:
        for job in done:
            results.append(finish(job))
            yield None
        window = () if mistakes else next(inputs, ())
        try:
            for start in range(0, len(window), CHORE):
                upcoming += prepare(window[start : start + CHORE])
                yield None
        except InputError as error:  # the windows before it are still given
            mistakes.append(error)
            upcoming.clear()

    while True:
        results: list[Explanation] = []
        upcoming: list[Job] = []
        with backend.while_busy(chores(answered, results, upcoming)):
            answered = run(warned(jobs))
        warn_of_cautions(results)
        yield from results
        jobs = upcoming
        if not jobs and not answered:
            break
    for mistake in mistakes:
        raise mistake


def warned(jobs: Sequence[Job]) -> Sequence[Job]:
    if cut := sum(job.truncated for job in jobs):
        documents = [f"{x.cut_documents} of text {i}" for i, x in enumerate(jobs) if x.cut_documents]
        named = f" Cut were the documents {', '.join(documents[:10])}, counted from 0." if documents else ""
        warnings.warn(
            f"{cut} of {len(jobs)} texts did not fit and were truncated; words that the model did not see score "
            f"None.{named} Pass truncation=False to make this an error.",
            TruncationWarning,
            stacklevel=3,
        )
    return jobs
