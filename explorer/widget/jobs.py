"""Commands run on a thread of their own, in order, so that the kernel can hear Cancel meanwhile."""

import contextvars
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from explorer.session.history import Progress
from explorer.support.cancelling import cancellable
from explorer.support.errors import Cancelled
from explorer.widget import messages
from explorer.widget.viewer import Viewer

_SECONDS_BETWEEN_EVENTS = 0.1


class Throttle:
    """Spaces events out, since the server drops messages past 1,000 a second."""

    def __init__(self) -> None:
        self._due = 0.0

    def allows(self) -> bool:
        if (now := time.monotonic()) < self._due:
            return False
        self._due = now + _SECONDS_BETWEEN_EVENTS
        return True

    def reset(self) -> None:
        """Allow the next one at once."""
        self._due = 0.0


class Jobs:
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
                    self._tell(Progress(label.replace("_", " "), 0))
                    return job()
            finally:
                self._running = False
                session.on_progress.remove(self._tell)
                self._viewer.emit(messages.Progressed(None))
        return None

    def _tell(self, progress: Progress) -> None:
        # The start of a pass may be the last news for a long time.
        if self._throttle.allows() or not progress.done:
            left = len(self._viewer.session.upcoming)
            self._viewer.emit(messages.Progressed(messages.Progress(*progress, upcoming=left)))
