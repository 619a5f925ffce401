"""Finding stretches of a dataflow order that repeat, where no name says so."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from explorer.view.layout.partition import Needs

_FEWEST_REPEATS = 3
_SHORTEST_BLOCK = 2
_PHRASE = 4  # So many tokens in a row are rarely met twice in one block.
_PERIODS_TRIED = 12
_MOST_SEARCHES = 64


def repeats(tokens: Sequence[Hashable], find_needs: Callable[[], Needs]) -> list[list[range]]:
    """Series of blocks that have the same tokens and inner edges, each of which reads the one before."""
    numbers: dict[Hashable, int] = {}
    text = np.array([numbers.setdefault(token, len(numbers)) for token in tokens], np.int64)
    found: list[list[range]] = []
    needs: Needs | None = None
    waiting = [range(len(text))]
    for part in waiting:
        for period, stretches in _candidates(text[part.start : part.stop].tobytes()):
            needs = find_needs() if needs is None else needs
            shifted = (range(part.start + each.start, part.start + each.stop) for each in stretches)
            if series := [one for each in shifted for one in _series(each, period, needs)]:
                found += series
                ends = [
                    part.start,
                    *(end for one in series for end in (one[0].start, one[-1].stop)),
                    part.stop,
                ]
                waiting += map(range, ends[::2], ends[1::2]) if len(waiting) < _MOST_SEARCHES else ()
                break
    return found


def whole_repeats(tokens: Sequence[Hashable]) -> int:
    """Of how many equal stretches they consist."""
    count = len(tokens)
    periods = (at for at in range(1, count // 2 + 1) if tokens[at] == tokens[0] and count % at == 0)
    return next((count // period for period in periods if tokens[period:] == tokens[:-period]), 1)


@lru_cache(maxsize=64)  # Layers repeat, and so do their groups from step to step.
def _candidates(packed: bytes) -> list[tuple[int, list[range]]]:
    """Periods with the stretches that have them. The one that covers most comes first."""
    text = np.frombuffer(packed, np.int64)
    if len(text) < _FEWEST_REPEATS * _SHORTEST_BLOCK:
        return []
    phrases = np.zeros(len(text) - _PHRASE + 1, np.int64)
    for at in range(_PHRASE):
        phrases = phrases * 1_000_003 + text[at : at + len(phrases)]
    order = np.argsort(phrases, kind="stable")
    gaps = np.diff(order)[np.diff(phrases[order]) == 0]
    periods, counts = np.unique(gaps[gaps <= len(text) // _FEWEST_REPEATS], return_counts=True)
    likely = periods[np.argsort(-counts * np.sqrt(periods), kind="stable")[:_PERIODS_TRIED]]
    found = [(period, _stretches(text, period)) for period in likely.tolist() if period >= _SHORTEST_BLOCK]
    found.sort(key=lambda each: (-sum(len(one) // each[0] * each[0] for one in each[1]), each[0]))
    return [each for each in found if each[1]]


def _stretches(text: NDArray[np.int64], period: int) -> list[range]:
    """They do not overlap, and have no shorter period."""
    edges = np.flatnonzero(np.diff(text[period:] == text[:-period], prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2] + period
    long = stops - starts >= _FEWEST_REPEATS * period
    found: list[range] = []
    for start, stop in zip(starts[long].tolist(), stops[long].tolist(), strict=True):
        if whole_repeats(text[start : start + period].tolist()) == 1:
            found.append(range(max(start, found[-1].stop) if found else start, stop))
    return found


def _series(stretch: range, period: int, needs: Needs) -> Iterator[list[range]]:
    if len(stretch) < _FEWEST_REPEATS * period:
        return
    first = stretch.start + _best_start(stretch, period, needs)
    blocks = [range(*ends) for ends in pairwise(range(first, stretch.stop + 1, period))]

    def edges(block: range) -> list[set[int]]:
        return [{at - needed for needed in needs[at] if needed >= block.start} for at in block]

    for _, same in groupby(blocks, edges):
        alike = list(same)
        chained = (any(needed in a for at in b for needed in needs[at]) for a, b in pairwise(alike))
        if len(alike) >= _FEWEST_REPEATS and all(chained):
            yield alike


def _best_start(stretch: range, period: int, needs: Needs) -> int:
    """Of the starts that lose no block, where the fewest values cross and most read them: at a residual."""
    second = stretch.start + period
    choices = len(stretch) % period + 1
    values, reads = [0] * (choices + 1), [0] * (choices + 1)
    last_read: dict[int, int] = {}

    def count(crossing: list[int], source: int, reader: int) -> None:
        low, high = max(source + 1 - second, 0), min(reader + 1 - second, choices)
        if low < high:
            crossing[low] += 1
            crossing[high] -= 1

    for reader in range(second, second + period + choices - 1):
        for source in needs[reader]:
            if reader - source <= period:
                last_read[source] = reader
                count(reads, source, reader)
    for source, reader in last_read.items():
        count(values, source, reader)
    return int(np.lexsort((-np.cumsum(reads[:-1]), np.cumsum(values[:-1])))[0])
