"""Following the progress of a call, and cancelling it."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from types import TracebackType
from typing import NamedTuple, Self

from hf_contrastive.errors import Cancelled

_MONITORS: ContextVar[tuple["Monitor", ...]] = ContextVar("monitors", default=())


class Progress(NamedTuple):
    """How far the calls under a `Monitor` have come, all together."""

    done: int = 0  # inputs
    total: int = 0  # inputs known so far, so it grows for an iterator and for a job of several stages
    evaluations: int = 0  # sequences that the model has read, with all edited copies


class Monitor:
    """Follows the calls that are made in its `with` block, on that thread, and can cancel them.

    Args:
        on_progress: Called with a `Progress` after each batch, on the thread that does the work.

    Attributes:
        progress: The latest `Progress`, with the fields `done`, `total` and `evaluations`.

    Example:
        >>> explain = pipeline("contrastive-attribution")
        >>> with hf_contrastive.Monitor() as monitor:
        ...     explanations = explain(["A dull film.", "A fine film."])
        >>> monitor.progress
        Progress(done=2, total=2, evaluations=2)
    """

    def __init__(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        self.progress = Progress()
        self._on_progress = on_progress
        self._cancelled = threading.Event()

    def __enter__(self) -> Self:
        _MONITORS.set((*_MONITORS.get(), self))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        _MONITORS.set(tuple(monitor for monitor in _MONITORS.get() if monitor is not self))

    def cancel(self) -> None:
        """Make the call under way raise `Cancelled` before its next batch, and so every later call in the block.

        Any thread may call this. What a corpus run has saved is kept, and the same call resumes it.

        Example:
            >>> explain = pipeline("contrastive-attribution")
            >>> with hf_contrastive.Monitor() as monitor:
            ...     monitor.cancel()
            ...     explain("A dull film.")
            Traceback (most recent call last):
            hf_contrastive.errors.Cancelled: The call was cancelled.
        """
        self._cancelled.set()

    def _add(self, done: int, total: int, evaluations: int) -> None:
        done += self.progress.done
        self.progress = Progress(done, max(self.progress.total + total, done), self.progress.evaluations + evaluations)
        if self._on_progress:
            self._on_progress(self.progress)


def report(*, done: int = 0, total: int = 0, evaluations: int = 0) -> None:
    """Add to the counts of the monitors that follow this thread."""
    if done or total or evaluations:
        for monitor in _MONITORS.get():
            monitor._add(done, total, evaluations)


def raise_if_cancelled() -> None:
    if any(monitor._cancelled.is_set() for monitor in _MONITORS.get()):
        raise Cancelled("The call was cancelled.")


def is_monitored() -> bool:
    return bool(_MONITORS.get())
