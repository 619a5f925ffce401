"""What one page looks at: a session, and the pictures of it in recent use."""

import threading
from collections.abc import Callable
from io import BytesIO
from itertools import count
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from explorer.ir.graph import Graph
from explorer.session.history import History
from explorer.support.errors import ExplorerError
from explorer.view.frame import Frame
from explorer.view.symbols import symbols_of
from explorer.widget.messages import KernelEvent

_KEPT_FRAMES = 4

About = TypeVar("About")
Made = TypeVar("Made")


class Viewer:
    """Every request handler gets one. The page names graphs by number, since steps grow and branch."""

    def __init__(self, session: History, emit: Callable[[KernelEvent], None] = lambda event: None) -> None:
        self.session = session
        self.emit = emit  # Sends an event to the page, unasked.
        self.lock = threading.RLock()  # Held while frames are read: they fill in as they are used.
        self.upload = BytesIO()  # The file that the page last sent.
        self.region: Graph | None = None  # Shown alone. No step holds it.
        self.compared: Graph | None = None  # Matched with the current step. No step holds it.
        self.on_close: list[Callable[[], None]] = []
        self._next_number = count()
        self._naming = 0
        self._numbers: WeakKeyDictionary[Graph, int] = WeakKeyDictionary()
        self._graphs: WeakValueDictionary[int, Graph] = WeakValueDictionary()
        self._frames: list[Frame] = []
        self._remembered: dict[object, tuple[object, Any]] = {}

    def number(self, graph: Graph) -> int:
        """Once a size is renamed, or an equality assumed, all graphs get new ones and the page asks again."""
        with self.lock:
            if self._naming != (revision := symbols_of(graph).revision):
                self._naming = revision
                self._numbers.clear()
            if graph not in self._numbers:
                self._numbers[graph] = number = next(self._next_number)
                self._graphs[number] = graph
            return self._numbers[graph]

    def graph(self, number: int) -> Graph:
        if (graph := self._graphs.get(number)) is None:
            raise ExplorerError("that graph is no longer in the history")
        return graph

    def frame(self, before: int, after: int) -> Frame:
        """Of the graphs with these numbers. `~after` asks for Q/DQ pairs to be folded into edges."""
        new, old, folds = self.graph(max(after, ~after)), self.graph(before), after < 0
        with self.lock:
            known = (
                frame
                for frame in self._frames
                if (frame.after, frame.before, frame.folds) == (new, old, folds)
            )
            frame = next(known, None) or Frame(new, old, tuple(self._frames), folds)
            self._frames = [frame, *(other for other in self._frames if other is not frame)][:_KEPT_FRAMES]
            return frame

    def step_frame(self, index: int) -> Frame:
        step = self.session.steps[index]
        return self.frame(self.number(step.before), self.number(step.graph))

    def step_pairs(self) -> list[tuple[int, int]]:
        """For each step, the numbers of the graph that it is compared with and of its own."""
        return [(self.number(step.before), self.number(step.graph)) for step in self.session.steps]

    def remembered(self, make: Callable[[About], Made], about: About) -> Made:
        """`make(about)`, which is kept until `make` is asked about another object."""
        with self.lock:
            if make not in self._remembered or self._remembered[make][0] is not about:
                self._remembered[make] = about, make(about)
            made: Made = self._remembered[make][1]
            return made

    def close(self) -> None:
        while self.on_close:
            self.on_close.pop()()
        self._frames.clear()
        self._remembered.clear()
        self.upload, self.region, self.compared = BytesIO(), None, None
