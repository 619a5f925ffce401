"""Keeping what a pass prints. It is still printed, but a click in the widget has no cell to print under."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TextIO

from explorer.ir.records import Node

_MOST_CHARACTERS = 1_000_000
_CUT = "… the rest was not kept"


class Printed(NamedTuple):
    """One line."""

    text: str
    node: Node | None  # The one that the pass was looking at.


class _Tee:
    """Stands in for a stream, and hears what one thread writes to it."""

    def __init__(self, stream: TextIO, hear: Callable[[str], None]) -> None:
        self.stream, self.hear, self.thread = stream, hear, threading.get_ident()

    def write(self, text: str) -> int:
        written = self.stream.write(text)
        if threading.get_ident() == self.thread:
            self.hear(text)
        return written

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def keeping_output(lines: list[Printed], at: Callable[[], Node | None]) -> Iterator[None]:
    """Add to `lines` what this thread writes to stdout and stderr."""
    room, is_open = _MOST_CHARACTERS, False  # Whether the last line has yet to end.

    def hear(text: str) -> None:
        nonlocal room, is_open
        if room <= 0 or not text:
            return
        begun = lines.pop() if is_open else Printed("", at())
        *ended, rest = (begun.text + text[:room]).split("\n")
        # A progress bar writes each state over the last.
        for each in [*ended, rest] if rest else ended:
            lines.append(Printed(each[each.rfind("\r", 0, -1) + 1 :], begun.node))
        room, is_open = room - len(text), bool(rest)
        if room <= 0:
            lines.append(Printed(_CUT, None))

    tees = {name: _Tee(stream, hear) for name in ("stdout", "stderr") if (stream := getattr(sys, name))}
    vars(sys).update(tees)
    try:
        yield
    finally:
        room = 0
        # Another thread may have put a stream of its own there meanwhile.
        vars(sys).update({name: tee.stream for name, tee in tees.items() if getattr(sys, name) is tee})
