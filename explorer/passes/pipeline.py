"""A pipeline: putting passes in the order that they declare, and how far a history has come through it."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, takewhile
from operator import is_
from typing import Self

from explorer.passes.base import Pass
from explorer.support.errors import PassError

ANCHORS = (
    "LoadFinish",
    "FrontStart",
    "FrontFinish",
    "PreMiddleStart",
    "MiddleStart",
    "MiddleFinish",
    "PostMiddleStart",
    "BackStart",
    "BackFinish",
)


def constraints(passes: Sequence[Pass], as_listed: bool = False) -> list[tuple[int, int]]:
    """Pairs of (earlier, later), as indices into the passes followed by the anchors.

    With `as_listed`, built-in passes declare nothing, so that a user can put them in any order.
    """
    places: dict[str, list[int]] = {}
    for index, name in enumerate((*(each.name for each in passes), *ANCHORS)):
        places.setdefault(name, []).append(index)
    pairs = list(pairwise(range(len(passes), len(passes) + len(ANCHORS))))
    for index, each in enumerate(passes):
        if as_listed and each.built_in:
            continue
        after, before = each.run_after, each.run_before
        if each.stage:
            after, before = (*after, f"{each.stage}Start"), (*before, f"{each.stage}Finish")
        # A named pass that this pipeline lacks constrains nothing.
        pairs += [(other, index) for name in after for other in places.get(name, ())]
        pairs += [(index, other) for name in before for other in places.get(name, ())]
    return pairs


def order_passes(passes: Sequence[Pass], as_listed: bool = False) -> list[Pass]:
    """Where the declarations leave a choice, the given order decides.

    A user's pass that joins a default pipeline runs as soon after its `run_after` as it can.
    """
    count = len(passes)
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(count), ()))
    for earlier, later in constraints(passes, as_listed):
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError as error:
        names = [*(each.name for each in passes), *ANCHORS]
        cycle = " → ".join(names[index] for index in error.args[1])
        raise PassError(f"these passes must each run before the next, which is a cycle: {cycle}") from None

    def is_eager(index: int) -> bool:
        if index >= count:
            return as_listed
        return not (as_listed or passes[index].built_in) and bool(passes[index].run_after)

    ready: list[tuple[bool, int]] = []
    ordered = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, (not is_eager(index), index))
        _, index = heapq.heappop(ready)
        sorter.done(index)
        if index < count:
            ordered.append(passes[index])
    return ordered


@dataclass(frozen=True)
class Plan:
    passes: tuple[Pass, ...] = ()
    at: int = 0
    returns: int = 0  # How often the current phase has gone back to its first pass.
    dirty: bool = False  # Whether the current sweep has changed anything.
    gave_up: str | None = None  # Set just after a phase has reached its bound.

    @property
    def upcoming(self) -> tuple[Pass, ...]:
        return self.passes[self.at :]

    def followed_by(self, passes: tuple[Pass, ...]) -> Self:
        return replace(self, passes=self.passes[: self.at] + passes)

    def edited_as(self, later: "Plan") -> Self:
        """At this place, with the edits that were made further along the line."""
        # A phase that has gone back can be edited before this place: it then goes on from the edit.
        shared = sum(1 for _ in takewhile(bool, map(is_, self.passes, later.passes)))
        return replace(self, passes=later.passes, at=min(self.at, shared))

    def advanced(self, changed: bool) -> "Plan":
        """The plan after the next pass has run."""
        passes, at, phase = self.passes, self.at, self.passes[self.at].phase
        if phase is None or phase.mode == "once":
            return Plan(passes, at + 1)
        is_last = at + 1 == len(passes) or passes[at + 1].phase != phase
        dirty = self.dirty or changed
        goes_back = changed if phase.mode == "restart" else is_last and dirty
        if goes_back and self.returns < phase.bound:
            while at and passes[at - 1].phase == phase:
                at -= 1
            return Plan(passes, at, self.returns + 1)
        gave_up = f"phase '{phase.name}' was still changing after {phase.bound} rounds" if goes_back else None
        if is_last:
            return Plan(passes, at + 1, gave_up=gave_up)
        return Plan(passes, at + 1, self.returns, dirty, gave_up)
