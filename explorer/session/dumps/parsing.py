"""The dumps as their dialect parses them, of which a few are kept."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain

from explorer.ir.graph import Graph
from explorer.session.dumps.numbering import sizes_of
from explorer.support.cancelling import check_cancelled
from explorer.support.errors import ModelError

_KEPT = 4
_MOST_TRIED = 8


class ParsedDumps:
    def __init__(self, readers: Sequence[Callable[[], Graph]]) -> None:
        self.errors: dict[int, str] = {}  # Why a dump cannot be parsed.
        self._readers = readers
        self._sizes: dict[int, tuple[int, ...]] = {}
        self._stand_ins: dict[int, int] = {}
        self._parsed = lru_cache(_KEPT)(self._parse)

    def graph(self, index: int) -> Graph:
        return self._parsed(self.stand_in(index))

    def sizes(self, index: int) -> tuple[int, ...]:
        return self._sizes[self.stand_in(index)]

    def stand_in(self, index: int) -> int:
        """The dump itself if it can be parsed. Or else one that can: before it, if there is any."""
        if index not in self._stand_ins:
            before = range(index, -1, -1)
            known = (each for each in before if each in self._sizes)
            others = chain(before[:_MOST_TRIED], known, range(index + 1, len(self._readers))[:_MOST_TRIED])
            if (found := next(filter(self._is_readable, chain(others, list(self._sizes))), None)) is None:
                raise ModelError(self.errors[index])
            self._stand_ins[index] = found
        return self._stand_ins[index]

    def _is_readable(self, index: int) -> bool:
        if index not in self._sizes and index not in self.errors:
            try:
                self._parsed(index)
            except ModelError as error:
                self.errors[index] = str(error)
        return index in self._sizes

    def _parse(self, index: int) -> Graph:
        check_cancelled()
        try:
            graph = self._readers[index]()
        except OSError as error:
            raise ModelError(f"{error.filename or 'a dump'}: {error.strerror or error}") from error
        if self._sizes.setdefault(index, sizes := sizes_of(graph)) != sizes:
            raise ModelError(f"{graph.header.title} has changed since it was opened; open it again")
        return graph
