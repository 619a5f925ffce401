"""Callbacks that hear of changes."""

from collections.abc import Callable


class Observers:
    def __init__(self) -> None:
        self._callbacks: list[Callable[[], object]] = []

    def add(self, callback: Callable[[], object]) -> Callable[[], None]:
        """Returns the function that removes it again."""
        self._callbacks.append(callback)
        return lambda: self._callbacks.remove(callback) if callback in self._callbacks else None

    def notify(self) -> None:
        for callback in list(self._callbacks):
            callback()
