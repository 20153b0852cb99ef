"""All that one browser tab has done, and the work that is under way for it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hf_contrastive.errors import Cancelled, InputError
from hf_contrastive.monitoring import Monitor, Progress
from hf_contrastive.serving import limits
from hf_contrastive.serving.browsing import Filters, Workbook
from hf_contrastive.serving.citing import Cited
from hf_contrastive.serving.explaining import History
from hf_contrastive.serving.inspecting import Inspected
from hf_contrastive.serving.rows import Dataset

_LOCK = threading.RLock()


class Visitor:
    def __init__(self, data: Dataset | None = None) -> None:
        self.history = History()
        self.workbook = Workbook(data)
        self.left_at: float | None = None
        self.upload: tuple[str, bytes] | None = None  # kept, to be read again with other columns
        self.filters = Filters()
        self.cited: Cited | None = None
        self.inspected: Inspected | None = None
        self._latest: dict[str, Monitor] = {}  # by view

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

    def stop(self, prefix: str) -> None:
        """Cancels the work of the views whose names begin so."""
        with _LOCK:
            for view in [view for view in self._latest if view.startswith(prefix)]:
                self._latest.pop(view).cancel()


class Visitors:
    """By Gradio's session. Its own `State` would let calls of the API push visitors out, and never frees one."""

    def __init__(self, data: Dataset | None) -> None:
        self.data = data
        self._visitors: dict[str | None, Visitor] = {}  # the one who was idle longest comes first

    def __getitem__(self, session: str | None) -> Visitor:
        with _LOCK:
            self._visitors[session] = visitor = self._visitors.pop(session, None) or Visitor(self.data)
            visitor.left_at, now = None, time.monotonic()
            gone = [key for key, x in self._visitors.items() if x.left_at and now - x.left_at > limits.ABSENCE]
            for key in {*gone, *list(self._visitors)[: -limits.VISITORS]}:
                self._visitors.pop(key).stop("")
            return visitor

    def leave(self, session: str | None) -> None:
        with _LOCK:
            if visitor := self._visitors.get(session):
                visitor.left_at = time.monotonic()
                visitor.stop("")

    def check_room(self) -> None:
        with _LOCK:
            uploads = [x.workbook.data for x in self._visitors.values() if x.workbook.data is not self.data]
        if sum(data.characters for data in uploads if data) > limits.ALL_UPLOAD_CHARACTERS:
            raise InputError("The server holds as many visitors' files as it can. Try again in ten minutes.")
