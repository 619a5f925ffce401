"""What one page looks at: a session, and the pictures of it in recent use."""

import threading
from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from explorer.ir.graph import Graph
from explorer.session.history import History
from explorer.support.errors import ExplorerError
from explorer.view.frame import Frame

_KEPT_FRAMES = 4

Kept = TypeVar("Kept")


class Viewer:
    """Every request handler gets one. The page names graphs by number, since steps grow and branch."""

    def __init__(self, session: History, emit: Callable[[str, Any], None] = lambda event, data: None) -> None:
        self.session = session
        self.emit = emit  # Sends an event to the page, unasked.
        self.lock = threading.RLock()  # Held while frames are read: they fill in as they are used.
        self.kept: dict[str, Any] = {}  # What handlers remember between requests, each under its own key.
        self.on_close: list[Callable[[], None]] = []
        self._next_number = count()
        self._numbers: WeakKeyDictionary[Graph, int] = WeakKeyDictionary()
        self._graphs: WeakValueDictionary[int, Graph] = WeakValueDictionary()
        self._frames: list[Frame] = []

    def number(self, graph: Graph) -> int:
        with self.lock:
            if graph not in self._numbers:
                self._numbers[graph] = number = next(self._next_number)
                self._graphs[number] = graph
            return self._numbers[graph]

    def graph(self, number: int) -> Graph:
        if (graph := self._graphs.get(number)) is None:
            raise ExplorerError("that graph is no longer in the history")
        return graph

    def frame(self, after: Graph, before: Graph) -> Frame:
        with self.lock:
            known = (frame for frame in self._frames if frame.after is after and frame.before is before)
            frame = next(known, None) or Frame(after, before, tuple(self._frames))
            self._frames = [frame, *(other for other in self._frames if other is not frame)][:_KEPT_FRAMES]
            return frame

    def step_frame(self, index: int) -> Frame:
        steps = self.session.steps
        return self.frame(steps[index].graph, steps[max(index - 1, 0)].graph)

    def remembered(self, key: str, make: Callable[[], Kept], about: object = None) -> Kept:
        """What `make` gave last time, unless that was about another object."""
        with self.lock:
            if key not in self.kept or self.kept[key][0] is not about:
                self.kept[key] = about, make()
            found: Kept = self.kept[key][1]
            return found

    def close(self) -> None:
        while self.on_close:
            self.on_close.pop()()
        self._frames.clear()
        self.kept.clear()
