"""Finding where in its module each dump belongs, and whether it changes anything there."""

import zlib
from collections import defaultdict
from typing import NamedTuple, TypeAlias

from explorer.dialects.mlir.log_file import Entry
from explorer.dialects.mlir.log_outline import MODULE, Key, Outline, Printouts

Place: TypeAlias = tuple[Key, ...]  # From the outermost module in.


class Placed(NamedTuple):
    entry: Entry
    place: Place
    is_change: bool
    is_first: bool  # Nothing came before it, neither a module nor a dump of its own.


class Placer:
    """Holds the outline of the module as the dumps so far have left it."""

    def __init__(self, log: Printouts) -> None:
        self._log = log
        self._tops: dict[Key, Outline] = {}  # What is printed before any module is.
        self._root: Outline | None = None
        self._index: dict[tuple[str, str], dict[Place, Outline]] | None = None
        self._checksums: dict[Place, int] = {}  # Of the last dump at a place, until it or a part changes.
        self._last: Place = ()

    def place(self, entry: Entry) -> Placed:
        printout, new = self._log.of(entry), self._log.outline(entry)
        is_whole = new.name == MODULE and (entry.anchor is not None or bool(printout.aliases))
        place, old = ((), self._root) if is_whole else self._find(new)
        checksum = zlib.crc32(printout.aliases, zlib.crc32(printout.op))
        self._last = place
        if old is not None and self._checksums.get(place) == checksum:
            return Placed(entry, place, False, False)
        if old is None and not place and self._tops:  # The first module, after dumps of its functions.
            tops = self._tops.items()
            is_change = not all(key in new.children and each.is_same(new.children[key]) for key, each in tops)
        else:
            is_change = old is None or not old.is_same(new)
        is_first = old is None and self._root is None and bool(place or not self._tops)
        self._put(place, old, new)
        self._checksums[place] = checksum
        return Placed(entry, place, is_change, is_first)

    def _find(self, new: Outline) -> tuple[Place, Outline | None]:
        candidates = self._indexed()[new.name, new.symbol]
        if not candidates:
            return ((), self._root) if new.name == MODULE else (((new.name, new.symbol, 0),), None)
        if len(candidates) == 1 and (new.symbol or new.name != MODULE or () in candidates):
            return next(iter(candidates.items()))
        features = new.features()

        def likeness(item: tuple[Place, Outline]) -> tuple[float, int]:
            """Of equals, that which lies nearest to the last dump."""
            theirs, pairs = item[1].features(), zip(item[0], self._last, strict=False)
            shared = sum(each in theirs for each in features)
            near = next((at for at, (a, b) in enumerate(pairs) if a != b), len(item[0]))
            return shared / (len(features) + len(theirs) - shared or 1), near

        whole = [((), self._root)] if new.name == MODULE and self._root else []
        return max([*candidates.items(), *whole], key=likeness)

    def _put(self, place: Place, old: Outline | None, new: Outline) -> None:
        if not place:
            self._root, self._index, self._checksums = new, None, {}
            return
        children = self._root.children if self._root else self._tops
        for key in place[:-1]:
            children = children[key].children
        children[place[-1]] = new
        index = self._indexed()
        for depth in range(len(place)):
            self._checksums.pop(place[:depth], None)
        for inner, each in _within(place, old) if old else ():
            del index[each.name, each.symbol][inner]
            self._checksums.pop(inner, None)
        for inner, each in _within(place, new):
            index[each.name, each.symbol][inner] = each

    def _indexed(self) -> dict[tuple[str, str], dict[Place, Outline]]:
        if self._index is None:
            self._index = defaultdict(dict)
            for place, each in _within((), self._root) if self._root else ():
                self._index[each.name, each.symbol][place] = each
        return self._index


def _within(place: Place, outline: Outline) -> list[tuple[Place, Outline]]:
    inner = (each for key, child in outline.children.items() for each in _within((*place, key), child))
    return [(place, outline), *inner]
