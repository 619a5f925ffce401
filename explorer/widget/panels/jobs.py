"""Commands run on a thread of their own, in order, so that the kernel can hear Cancel meanwhile."""

import contextvars
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import wraps
from typing import Any

from explorer.ir.cancelling import cancellable
from explorer.ir.errors import Cancelled
from explorer.session.history import Progress
from explorer.widget.protocol import request
from explorer.widget.viewer import Viewer

_SECONDS_BETWEEN_EVENTS = 0.1  # The server drops messages past 1,000 a second.


class _Jobs:
    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._thread = ThreadPoolExecutor(1, "explorer-job")
        self._round = 0  # Cancel starts a new one, and the jobs still waiting from earlier ones are dropped.
        self._running = False
        self._last_event = 0.0
        viewer.on_close += [lambda: self._thread.shutdown(wait=False), self.cancel]

    def submit(self, label: str, job: Callable[[], Any]) -> Future[Any]:
        # Some kernels send only from the context of a message.
        return self._thread.submit(contextvars.copy_context().run, self._run, label, job, self._round)

    def cancel(self) -> None:
        self._round += 1
        if self._running:  # Otherwise the session's job, if there is one, is a cell's.
            self._viewer.session.cancel()

    def _run(self, label: str, job: Callable[[], Any], given_in: int) -> Any:
        session = self._viewer.session
        with suppress(Cancelled), session.changing(), cancellable(session.cancelled):
            self._running = True
            session.on_progress.append(self._tell)
            try:
                if given_in == self._round:
                    self._last_event = 0.0
                    self._tell(Progress(label, 0))
                    return job()
            finally:
                self._running = False
                session.on_progress.remove(self._tell)
                self._viewer.emit("progress", None)
        return None

    def _tell(self, progress: Progress) -> None:
        # The start of a pass may be the last news for a long time.
        if not progress.done or time.monotonic() - self._last_event > _SECONDS_BETWEEN_EVENTS:
            self._last_event = time.monotonic()
            left = len(self._viewer.session.upcoming)
            self._viewer.emit("progress", {**progress._asdict(), "upcoming": left})


def _jobs(viewer: Viewer) -> _Jobs:
    with viewer.lock:
        jobs: _Jobs = viewer.kept.get("jobs") or viewer.kept.setdefault("jobs", _Jobs(viewer))
    return jobs


def command(handler: Callable[..., Any]) -> Callable[..., Future[Any]]:
    """Like `request`, for a handler that changes the session. One that is cancelled answers None."""

    @request
    @wraps(handler)
    def queued(viewer: Viewer, **params: Any) -> Future[Any]:
        return _jobs(viewer).submit(handler.__name__.replace("_", " "), lambda: handler(viewer, **params))

    return queued


@request
def cancel(viewer: Viewer) -> None:
    _jobs(viewer).cancel()
