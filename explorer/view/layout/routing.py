"""Where each wire leaves and meets its boxes. The canvas and still pictures both draw what is chosen here.

An end is an offset from the middle of a closed box. Where the box is an open group, the wire goes to the port
that has its value instead. Groups order their ports by the same layout, so the wires stay uncrossed.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

PITCH = 11  # Between wires on one edge, if there is room.
CORNER = 10


class Route(NamedTuple):
    start: int
    lanes: tuple[int, ...]  # Where it crosses each row below its source.
    # One a reader, or none if all are None. None is a box's only wire, which may come straight in.
    stops: tuple[int | None, ...]


def route(
    nets: Sequence[tuple[int, Sequence[int]]],
    lanes: Sequence[tuple[int, ...]],
    row: Sequence[int],
    x: Sequence[int],
    widths: Sequence[int],
    rooms: Sequence[int],
) -> tuple[Route, ...]:
    """A net is a source box and its readers. One between two others gets its room on its right."""

    def offsets(ends: dict[int, list[tuple[int, int]]], rooms: Sequence[int]) -> dict[tuple[int, int], int]:
        """By box and net, given where the nets on each box's edge come from or go."""
        found: dict[tuple[int, int], int] = {}
        for box, sharing in ends.items():
            if len(sharing) > 1:
                sharing.sort()
                gaps = [PITCH, *(max(PITCH, rooms[net]) for _, net in sharing[1:-1])]
                places = _along_edge([towards - x[box] for towards, _ in sharing], gaps, widths[box] / 2)
                found |= {(box, net): round(place) for (_, net), place in zip(sharing, places, strict=True)}
        return found

    leaving, arriving = defaultdict(list), defaultdict(list)
    for net, (source, readers) in enumerate(nets):
        leaving[source].append((lanes[net][0] if lanes[net] else x[readers[0] if readers else source], net))
    starts = offsets(leaving, rooms)
    for net, (source, readers) in enumerate(nets):
        trunk = x[source] + starts.get((source, net), 0), *lanes[net]
        for reader in readers:
            arriving[reader].append((trunk[row[reader] - row[source] - 1], net))
    stops, routes = offsets(arriving, [0] * len(nets)), []
    for net, (source, readers) in enumerate(nets):
        own = tuple([stops.get((reader, net)) for reader in readers])
        start = starts.get((source, net), 0)
        routes.append(Route(start, lanes[net], own if own.count(None) < len(own) else ()))
    return tuple(routes)


def _along_edge(headings: list[int], gaps: list[int], half: float) -> list[float]:
    """In the same order, and straight where they can be."""
    reach = max(half - CORNER, half / 2)
    squeeze = min(1, 2 * reach / sum(gaps))
    places = [to if abs(to) <= reach else math.copysign(0.7 * reach, to) for to in headings]
    for at in range(1, len(places)):
        places[at] = max(places[at], places[at - 1] + squeeze * gaps[at - 1])
    for at in reversed(range(len(places))):
        places[at] = min(places[at], places[at + 1] - squeeze * gaps[at] if at + 1 < len(places) else reach)
    return places
