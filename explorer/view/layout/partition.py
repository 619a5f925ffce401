"""Ways to gather the vertices of a DAG so that the gathered graph has no cycle.

Vertices are numbered in dataflow order, and `needs[v]` lists lower numbers only.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate
from typing import TypeAlias

from explorer.support.grouping import grouped
from explorer.support.walking import postorder

Needs: TypeAlias = Sequence[Sequence[int]]

_PART_SIZE = 36


def quotient(runs: Sequence[Sequence[int]], needs: Needs) -> list[list[int]]:
    """What each run needs of the others."""
    owner = [0] * len(needs)
    for index, run in enumerate(runs):
        for vertex in run:
            owner[vertex] = index
    return [
        sorted({owner[needed] for vertex in run for needed in needs[vertex]} - {index})
        for index, run in enumerate(runs)
    ]


def within(vertices: Sequence[int], needs: Needs) -> list[list[int]]:
    """What these vertices need of each other, renumbered."""
    place = {vertex: index for index, vertex in enumerate(vertices)}
    return [[place[needed] for needed in needs[vertex] if needed in place] for vertex in vertices]


def dissolve_small(runs: Sequence[list[int]], smallest: int) -> list[list[int]]:
    return [kept for run in runs for kept in ([run] if len(run) >= smallest else ([each] for each in run))]


def acyclic_runs(labels: Sequence[Hashable], find_needs: Callable[[], Needs]) -> list[list[int]]:
    """Vertices gathered by label, in dataflow order. A label that the flow leaves and re-enters is split."""
    buckets = list(grouped((label, vertex) for vertex, label in enumerate(labels)).values())
    if all(bucket[-1] - bucket[0] < len(bucket) for bucket in buckets):
        return buckets  # Unbroken stretches of a dataflow order form no cycle, whatever the edges.
    needs = find_needs()
    bucket_needs = quotient(buckets, needs)
    order = postorder(range(len(buckets)), bucket_needs.__getitem__)
    rank = {bucket: place for place, bucket in enumerate(order)}
    ordered = [buckets[bucket] for bucket in order]
    if all(rank[needed] < rank[bucket] for bucket in order for needed in bucket_needs[bucket]):
        return ordered
    return _split_cycles(ordered, needs)


def _split_cycles(buckets: list[list[int]], needs: Needs) -> list[list[int]]:
    """Give each vertex a time that rises along every edge between buckets; a run is one bucket's time."""
    count = len(needs)
    owner, time = [0] * count, [0] * count
    for index, bucket in enumerate(buckets):
        for vertex in bucket:
            owner[vertex], time[vertex] = index, index * count
    for vertex in range(count):
        for needed in needs[vertex]:
            time[vertex] = max(time[vertex], time[needed] + (owner[needed] != owner[vertex]))

    # Then move each vertex to the last of its bucket's runs that is early enough, so that few runs remain.
    times = [sorted({time[vertex] for vertex in bucket}) for bucket in buckets]
    deadline = [count * (count + 1)] * count
    for vertex in reversed(range(count)):
        choices = times[owner[vertex]]
        time[vertex] = choices[bisect_right(choices, deadline[vertex]) - 1]
        for needed in needs[vertex]:
            deadline[needed] = min(deadline[needed], time[vertex] - (owner[needed] != owner[vertex]))
    runs = grouped(((time[vertex], owner[vertex]), vertex) for vertex in range(count))
    return [runs[key] for key in sorted(runs)]


def narrow_cuts(needs: Needs) -> list[list[int]]:
    """Parts of a readable size, cut where the fewest vertices feed across."""
    order = _local_order(needs)
    place = {vertex: index for index, vertex in enumerate(order)}
    last_read = {needed: index for index, vertex in enumerate(order) for needed in needs[vertex]}
    change = [0] * (len(order) + 1)
    for vertex, last in last_read.items():
        change[place[vertex] + 1] += 1
        change[last + 1] -= 1
    crossing = list(accumulate(change))

    parts, start, slack = [], 0, _PART_SIZE // 2
    while len(order) - start > _PART_SIZE + slack:
        ideal = start + _PART_SIZE
        window = range(ideal - slack, min(ideal + slack, len(order) - slack) + 1)
        _, _, cut = min((crossing[cut], abs(cut - ideal), cut) for cut in window)
        parts.append(order[start:cut])
        start = cut
    return [*parts, order[start:]]


def _local_order(needs: Needs) -> list[int]:
    """A dataflow order in which a short side branch comes just before its reader."""
    depth: list[int] = []
    for needed in needs:
        depth.append(1 + max((depth[vertex] for vertex in needed), default=0))
    read = {vertex for needed in needs for vertex in needed}
    sinks = sorted((vertex for vertex in range(len(needs)) if vertex not in read), key=depth.__getitem__)
    return postorder(sinks, lambda vertex: sorted(needs[vertex], key=depth.__getitem__, reverse=True))
