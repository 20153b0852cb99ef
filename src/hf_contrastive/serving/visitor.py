"""All that one browser tab has done, and the work that is under way for it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hf_contrastive.errors import Cancelled
from hf_contrastive.monitoring import Monitor, Progress
from hf_contrastive.serving.browsing import Filters, Workbook
from hf_contrastive.serving.citing import Cited
from hf_contrastive.serving.explaining import History
from hf_contrastive.serving.inspecting import Inspected
from hf_contrastive.serving.rows import Dataset

_LOCK = threading.RLock()  # not a visitor's own, as Gradio copies the first visitor for each other


class Visitor:
    def __init__(self) -> None:
        self.history = History()
        self.workbook: Workbook | None = None
        self.upload: tuple[str, bytes] | None = None  # kept, to be read again with other columns
        self.filters = Filters()
        self.cited: Cited | None = None
        self.inspected: Inspected | None = None
        self._latest: dict[str, Monitor] = {}  # by view

    def work_on(self, data: Dataset | None) -> Workbook:
        """Theirs, which starts on the server's dataset."""
        with _LOCK:
            self.workbook = self.workbook or Workbook(data)
            return self.workbook

    @contextmanager
    def turn(self, view: str, on_progress: Callable[[Progress], None]) -> Iterator[Callable[..., None]]:
        """Cancels the view's earlier work. It gives a function that sets attributes, unless newer work has begun."""
        monitor = Monitor(on_progress)
        with _LOCK:
            if earlier := self._latest.get(view):
                earlier.cancel()
            self._latest[view] = monitor

        def commit(**attributes: object) -> None:
            with _LOCK:
                if self._latest.get(view) is not monitor:
                    raise Cancelled
                vars(self).update(attributes)

        try:
            with monitor:
                yield commit
        finally:
            with _LOCK:
                if self._latest.get(view) is monitor:
                    del self._latest[view]

    def stop(self, prefix: str = "") -> bool:
        """Cancels the work of the views whose names begin so. Returns whether there was any."""
        with _LOCK:
            stopped = [self._latest.pop(view) for view in list(self._latest) if view.startswith(prefix)]
        for monitor in stopped:
            monitor.cancel()
        return bool(stopped)
