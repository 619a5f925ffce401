"""Walking any graph, without recursion."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def reachable(starts: Iterable[T | None], onward: Callable[[T], Iterable[T | None]]) -> list[T]:
    """The starts and all that they lead to, each once, depth first. None, an omitted port, is left out."""
    found: dict[T, None] = {}
    waiting = list(starts)
    while waiting:
        if (each := waiting.pop()) is not None and each not in found:
            found[each] = None
            waiting += onward(each)
    return list(found)
