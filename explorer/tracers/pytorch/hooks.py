"""Watching torch's internals for the length of one call."""

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from pkgutil import resolve_name
from typing import Any, NoReturn

import torch

from explorer.support.errors import ExplorerError

_TESTED = "2.13"
_LONGEST_CAUSE = 600


class Escape(BaseException):
    """Leaves torch from inside a hook. torch would take an Exception for a failure of its own."""


class Hooks(ExitStack):
    """All are undone on leaving. Other threads' calls go by unwatched."""

    def __init__(self, tool: str) -> None:
        super().__init__()
        self._tool, self._thread = tool, threading.get_ident()

    def find(self, name: str) -> Any:
        try:
            return resolve_name(name)
        except (ImportError, AttributeError):
            self.refuse(f"it has no {name.replace(':', '.')}")

    def wrap(self, name: str, hook: Callable[..., Any]) -> None:
        """Have `hook(original, *arguments)` called in place of `package.module:Class.function`."""
        home, _, attribute = name.rpartition("." if "." in name.partition(":")[2] else ":")
        original, owner = self.find(name), self.find(home)

        @wraps(original)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            if threading.get_ident() != self._thread:
                return original(*arguments, **keywords)
            return hook(original, *arguments, **keywords)

        self.callback(setattr, owner, attribute, original)
        setattr(owner, attribute, watched)

    def refuse(self, why: str) -> NoReturn:
        raise ExplorerError(
            f"{self._tool} cannot be traced with torch {torch.__version__}: {why}. "
            f"Tracing relies on torch's internals, and is tested with torch {_TESTED}."
        ) from None


@contextmanager
def recording() -> Iterator[None]:
    """For our own work inside a hook. What it raises comes out of `escapes` as it was."""
    try:
        yield
    except Exception as error:
        raise Escape from error


@contextmanager
def escapes() -> Iterator[None]:
    try:
        yield
    except Escape as escape:
        if (error := escape.__cause__) is not None:
            raise error from error.__cause__


def causes(error: BaseException) -> list[BaseException]:
    """The root first."""
    chain = [error]
    while (cause := chain[0].__cause__) is not None and cause not in chain:
        chain.insert(0, cause)
    return chain


def root_cause(error: BaseException) -> str:
    """Without the advice that torch wraps it in."""
    root = causes(error)[0]
    said = str(root).strip().split("\n\n")[0][:_LONGEST_CAUSE]
    return f"{type(root).__name__}: {said}" if said else type(root).__name__


def nodes_in_hand(error: BaseException, *kinds: type) -> Iterator[Any]:
    """The nodes that the failing calls were working on, innermost first. torch's errors only print them."""
    for each in causes(error):
        for frame, _ in reversed(list(traceback.walk_tb(each.__traceback__))):
            held = (frame.f_locals.get(name) for name in ("node", "n"))
            yield from (node for node in held if isinstance(node, kinds))
