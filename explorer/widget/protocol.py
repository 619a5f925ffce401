"""The requests that a page can make, and those whose answers an exported page carries."""

import json
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import msgspec

from explorer.widget.viewer import Viewer


class Recorded(NamedTuple):
    """A request as the page will make it, and its answer."""

    method: str
    params: dict[str, Any]
    answer: Any


Handler = TypeVar("Handler", bound=Callable[..., Any])
Recorder: TypeAlias = Callable[[Viewer, bool], Iterable[Recorded]]

HANDLERS: dict[str, Callable[..., Any]] = {}
RECORDERS: list[Recorder] = []
_SECONDS_BETWEEN_EVENTS = 0.1


def request(handler: Handler) -> Handler:
    """Let the page call `handler(viewer, **params)` by its name. It returns what JSON can hold."""
    HANDLERS[handler.__name__] = handler
    return handler


def recorder(record: Recorder) -> Recorder:
    """Have `record(viewer, weights)` supply answers to exported pages; `weights` allows large data."""
    RECORDERS.append(record)
    return record


def answered(viewer: Viewer, handler: Callable[..., Any], **params: Any) -> Recorded:
    return Recorded(handler.__name__, params, handler(viewer, **params))


def encode(data: Any) -> str:
    """NaN and infinity are not JSON, and become null: handlers send them as text."""
    try:
        return msgspec.json.encode(data).decode()
    except (TypeError, UnicodeEncodeError):  # A numpy float, or a name that is not valid Unicode.
        return json.dumps(data, separators=(",", ":"), allow_nan=False)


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
