"""Stopping a long job from another thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from explorer.support.errors import Cancelled

_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


@contextmanager
def cancellable(event: threading.Event | None) -> Iterator[None]:
    """Inside, inference and calls to a worker raise Cancelled soon after another thread sets `event`."""
    token = _cancel.set(event or _cancel.get())
    try:
        yield
    finally:
        _cancel.reset(token)


def check_cancelled() -> None:
    event = _cancel.get()
    if event is not None and event.is_set():
        raise Cancelled("cancelled")
