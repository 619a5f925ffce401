"""Walking any graph, without recursion."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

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


def postorder(roots: Iterable[T], needs: Callable[[T], Iterable[T]]) -> list[T]:
    """Everything that the roots reach, each after what it needs, as far as cycles allow."""
    seen: set[T] = set()
    ordered: list[Any] = []
    stack: list[tuple[T | None, Iterator[T]]] = [(None, iter(roots))]
    while stack:
        for needed in stack[-1][1]:
            if needed not in seen:
                seen.add(needed)
                stack.append((needed, iter(needs(needed))))
                break
        else:
            ordered.append(stack.pop()[0])
    return ordered[:-1]
