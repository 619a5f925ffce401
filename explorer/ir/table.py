"""A copy-on-write array indexed by id, so that a step costs what it changed."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress, count, zip_longest
from operator import is_not, itemgetter
from typing import Generic, TypeVar

T = TypeVar("T")

# A write copies one page and, once a step, the list of pages. 64 balances the two at 50,000 nodes.
_BITS = 6
_SIZE = 1 << _BITS
_MASK = _SIZE - 1


class Table(Generic[T]):
    """Read-only. Iteration yields the entries present, in id order."""

    __slots__ = ("__weakref__", "_pages")

    def __init__(self, entries: Sequence[T | None] = ()) -> None:
        padded = [*entries, *[None] * (-len(entries) % _SIZE)]
        self._pages: list[list[T | None]] = [padded[at : at + _SIZE] for at in range(0, len(padded), _SIZE)]

    def __getitem__(self, key: int) -> T:
        entry = self._pages[key >> _BITS][key & _MASK]
        if entry is None:
            raise KeyError(key)
        return entry

    def get(self, key: int) -> T | None:
        try:
            return self._pages[key >> _BITS][key & _MASK]
        except IndexError:
            return None

    def __contains__(self, key: int) -> bool:
        return self.get(key) is not None

    def __iter__(self) -> Iterator[T]:
        return iter([entry for page in self._pages for entry in page if entry is not None])

    def flat(self) -> list[T | None]:
        """A plain list indexed by id, for loops over the whole graph. It may end before the newest id."""
        return list(chain.from_iterable(self._pages))

    def changed_keys(self, other: "Table[T]") -> Iterator[int]:
        """Ids whose entries are not the same object in both tables."""
        return map(itemgetter(0), self.changes(other))

    def changes(self, other: "Table[T]") -> Iterator[tuple[int, T | None, T | None]]:
        """Each of those ids, with its entry here and in the other."""
        absent: list[T | None] = [None] * _SIZE
        for number, (ours, theirs) in enumerate(zip_longest(self._pages, other._pages, fillvalue=absent)):
            if ours is not theirs:
                entries = zip(count(number << _BITS), ours, theirs)
                yield from compress(entries, map(is_not, ours, theirs))


class TableDraft(Table[T]):
    """A table being edited. The table it came from, and every snapshot, stay as they were."""

    __slots__ = ("_owned", "_snapshot")

    def __init__(self, base: Table[T]) -> None:
        self._pages = base._pages.copy()
        self._owned: set[int] = set()
        self._snapshot = base

    def put(self, key: int, entry: T | None) -> None:
        """Set an entry, or remove it with None."""
        number, pages = key >> _BITS, self._pages
        if number not in self._owned:
            if number >= len(pages):
                blank: list[T | None] = [None] * _SIZE
                pages.extend([blank] * (number + 1 - len(pages)))
            pages[number] = pages[number].copy()
            self._owned.add(number)
        pages[number][key & _MASK] = entry

    def freeze(self) -> Table[T]:
        if self._owned:
            self._snapshot = Table()
            self._snapshot._pages = self._pages.copy()
            self._owned = set()
        return self._snapshot
