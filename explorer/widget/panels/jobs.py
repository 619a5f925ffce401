"""Commands run on a thread of their own, in order, so that the kernel can hear Cancel meanwhile."""

import contextvars
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import wraps
from typing import Any

from explorer.session.history import Progress
from explorer.support.cancelling import cancellable
from explorer.support.errors import Cancelled
from explorer.widget.protocol import Throttle, request
from explorer.widget.viewer import Viewer


class _Jobs:
    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._thread = ThreadPoolExecutor(1, "explorer-job")
        self._round = 0  # Cancel starts a new one, and the jobs still waiting from earlier ones are dropped.
        self._running = False
        self._throttle = Throttle()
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
                    self._tell(Progress(label, 0))
                    return job()
            finally:
                self._running = False
                session.on_progress.remove(self._tell)
                self._viewer.emit("progress", None)
        return None

    def _tell(self, progress: Progress) -> None:
        # The start of a pass may be the last news for a long time.
        if self._throttle.allows() or not progress.done:
            left = len(self._viewer.session.upcoming)
            self._viewer.emit("progress", {**progress._asdict(), "upcoming": left})


def _jobs(viewer: Viewer) -> _Jobs:
    return viewer.remembered("jobs", lambda: _Jobs(viewer))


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
