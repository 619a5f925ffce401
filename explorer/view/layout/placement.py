"""Where the boxes of one group go. Both steps are remembered by structure, so repeated blocks cost one.

Rows are chosen here, because which edges become stubs depends on them. Graphviz orders and spaces each row.
"""

import threading
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from pygraphviz import AGraph

from explorer.view.layout.routing import Route, route
from explorer.view.style import SIZE

Net: TypeAlias = tuple[int, tuple[int, ...]]  # A source box and the boxes that read it.

_LONGEST_EDGE = 28  # In rows.
_WIDEST_FAN = 8
_LOOSE_BOXES_A_ROW = 6
# Graphviz cannot be interrupted, so its input is bounded: edges beyond this many segments become stubs.
_MOST_SEGMENTS = 700
_POINTS_AN_INCH = 72
_graphviz_lock = threading.Lock()  # It keeps its state in globals.


class Rows(NamedTuple):
    of_box: tuple[int, ...]
    drawn: tuple[Net, ...]  # Each net without the readers that get a stub instead.


class Columns(NamedTuple):
    of_box: tuple[int, ...]  # Centres.
    routes: tuple[Route, ...]  # One a net.


@lru_cache(maxsize=4096)
def choose_rows(count: int, nets: tuple[Net, ...], top: frozenset[int], bottom: frozenset[int]) -> Rows:
    """Each box sits as close above its readers as it can. `top` and `bottom` get rows of their own.

    The others are numbered in dataflow order: an edge to an earlier box closes a loop, and becomes a stub.
    """
    needs: list[list[int]] = [[] for _ in range(count)]
    for source, readers in nets:
        for reader in readers:
            needs[reader].append(source)
    order = sorted(range(count), key=lambda box: (box in bottom) - (box in top))
    place = {box: index for index, box in enumerate(order)}
    needs = [[source for source in needs[box] if place[source] < place[box]] for box in range(count)]

    row, first = [0] * count, 1 if top else 0
    for box in order:
        if box not in top:
            row[box] = max((row[source] + 1 for source in needs[box]), default=first)
    ceiling: dict[int, int] = {}
    for box in reversed(order):
        if box not in bottom:
            row[box] = row[box] if box in top else ceiling.get(box, row[box])
            for source in needs[box]:
                ceiling[source] = min(ceiling.get(source, count), row[box] - 1)

    joined = {box for source, readers in nets for box in (source, *readers)} | top | bottom
    for index, box in enumerate(box for box in range(count) if box not in joined):
        row[box] = first + index // _LOOSE_BOXES_A_ROW
    last = 1 + max((row[box] for box in range(count) if box not in bottom), default=0)
    for box in bottom:
        row[box] = last
    return Rows(tuple(row), _without_stubs(nets, row))


def _without_stubs(nets: tuple[Net, ...], row: list[int]) -> tuple[Net, ...]:
    spans = sorted(
        (row[reader] - row[source], index, reader)
        for index, (source, readers) in enumerate(nets)
        for reader in readers
    )
    far_nets = Counter(nets[index][0] for index in {index for span, index, _ in spans if span > 2})
    drawn: list[list[int]] = [[] for _ in nets]
    reach, segments = [1] * len(nets), 0
    for span, index, reader in spans:
        fans_out = len(nets[index][1]) > _WIDEST_FAN and drawn[index] and span > reach[index]
        fans_out = fans_out or (span > 2 and far_nets[nets[index][0]] > _WIDEST_FAN)
        cost = 1 + span - reach[index]
        if 0 < span <= _LONGEST_EDGE and not fans_out and segments + cost <= _MOST_SEGMENTS:
            drawn[index].append(reader)
            reach[index], segments = span, segments + cost
    return tuple((source, tuple(readers)) for (source, _), readers in zip(nets, drawn, strict=True))


@lru_cache(maxsize=4096)
def choose_columns(
    widths: tuple[int, ...],
    minor: frozenset[int],
    rows: Rows,
    ports: tuple[range, range],
    rooms: tuple[int, ...],
) -> Columns:
    """The readers of a net share one lane. Edges of `minor` boxes give way to the main path.

    Each range of `ports` keeps its order, from left to right. `rooms` are for the labels of the nets.
    """
    row, sizes = list(rows.of_box), list(widths)
    edges: list[tuple[int, int, int]] = []
    lanes: list[range] = []
    for source, readers in rows.drawn:
        end = max((row[reader] for reader in readers), default=0)
        crossed = range(row[source] + 1, end)
        lanes.append(range(len(row), len(row) + len(crossed)))
        row += crossed
        sizes += [1] * len(crossed)
        trunk = [source, *lanes[-1]]
        edges += [(a, b, (3 if source in minor else 2) if a == source else 24) for a, b in pairwise(trunk)]
        for reader in readers:
            start = trunk[row[reader] - row[source] - 1]
            main = start == source and source not in minor and reader not in minor
            edges.append((start, reader, 8 if main else 3 if start == source else 2))
    edges += [(a, b, 1) for side in ports for a, b in pairwise(side)]
    x = [0] * len(row) if len(set(row)) == len(row) else _run_graphviz(sizes, row, edges)
    crossings = [tuple([x[point] for point in lane]) for lane in lanes]
    return Columns(tuple(x[: len(widths)]), route(rows.drawn, crossings, row, x, widths, rooms))


def _run_graphviz(sizes: list[int], row: list[int], edges: list[tuple[int, int, int]]) -> list[int]:
    # An edge from above settles a point's row. The others are tied to a spine with one point a row.
    settled = {end for start, end, _ in edges if row[start] < row[end]}
    settled -= {point for start, end, _ in edges if row[start] == row[end] for point in (start, end)}
    tied: dict[int, str] = {}
    for point, level in enumerate(row):
        if point not in settled:
            tied[level] = tied.get(level, "") + f"{point};"
    levels = sorted(tied)
    lines = [
        f"digraph{{splines=none;nodesep={SIZE['boxGap'] / _POINTS_AN_INCH:.3f};nslimit=8;",
        'node[shape=none,fixedsize=true,label=""];',
        *(f"{point}[width={size / _POINTS_AN_INCH:.3f}];" for point, size in enumerate(sizes)),
        *(f"{start}->{end}[weight={weight}];" for start, end, weight in edges),
        *(f"{{rank=same;s{level};{tied[level]}}}" for level in levels),
        *(f"s{upper}->s{lower}[minlen={lower - upper}];" for upper, lower in pairwise(levels)),
        "}",
    ]
    with _graphviz_lock:
        plain = AGraph(string="".join(lines)).draw(format="plain", prog="dot")
    x = [0] * len(row)
    for line in plain.splitlines():
        words = line.split(maxsplit=3)
        if words[0] == b"node" and words[1].isdigit():
            x[int(words[1])] = round(float(words[2]) * _POINTS_AN_INCH)
    return x
