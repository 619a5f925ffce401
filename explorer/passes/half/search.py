"""Finding few units that, kept in f32, hold a tolerance."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from explorer.ir.records import NodeId
from explorer.passes.half.trials import Reference, Trials
from explorer.passes.half.units import Units

# Devices add in other orders, and so round a little otherwise. A choice stays this far within the tolerance.
_MARGIN = 0.9
# Trials are counted and not timed, so that a script makes the same choice again.
_WORK = 3e10  # Elements that all trials together may go through.
_FEWEST_TRIALS, _MOST_TRIALS = 60, 2000


class Choice(NamedTuple):
    kept: dict[NodeId, float | None]  # With the error if that one were narrow too, where it was tried.
    error: float


def choose(
    units: Units, reference: Reference, suspects: Sequence[NodeId], tolerance: float, elements: int
) -> Choice:
    """`suspects` touch what the type cannot hold. `elements` is the work of one trial."""
    budget = int(min(max(_WORK / max(elements, 1), _FEWEST_TRIALS), _MOST_TRIALS))
    goal = _MARGIN * tolerance
    if suspects:
        with Trials(units, reference, suspects) as trials:
            if (error := trials.error(suspects)) <= tolerance:
                return _pruned(trials, suspects, max(goal, error), budget)
    with Trials(units, reference, units.all) as trials:
        if (error := trials.error(units.all)) > goal:
            return Choice(dict.fromkeys(units.all), error)
        ranked = [*suspects, *_ranked(trials, units.all, suspects, goal, budget // 2)]
        enough = bisect_left(
            range(len(ranked)), True, len(suspects), key=lambda count: trials.error(ranked[:count]) <= goal
        )
        return _pruned(trials, ranked[:enough][::-1], goal, max(budget, trials.count + budget // 2))


def _ranked(
    trials: Trials, units: Sequence[NodeId], kept: Sequence[NodeId], goal: float, budget: int
) -> list[NodeId]:
    """The other units, the most harmful first.

    Runs of them are made narrow on their own, and the worst is halved, until what is left hardly matters.
    Independent errors add up as their squares do.
    """
    everything, spared = set(units), set(kept)
    runs = [(-math.inf, 0, [key for key in units if key not in spared])]
    singles: list[tuple[float, int, list[NodeId]]] = []
    while runs and trials.count < budget and -sum(cost for cost, _, _ in runs) > goal**2 / 4:
        _, start, run = heapq.heappop(runs)
        middle = len(run) // 2
        for at, half in (start, run[:middle]), (start + middle, run[middle:]):
            if half:
                entry = -(trials.error(everything.difference(half)) ** 2), at, half
                heapq.heappush(runs if len(half) > 1 else singles, entry)
    by_cost = sorted([*singles, *runs], key=lambda entry: (entry[0] / len(entry[2]), entry[1]))
    return [key for _, _, run in by_cost for key in run]


def _pruned(trials: Trials, kept: Sequence[NodeId], goal: float, budget: int) -> Choice:
    """Let go of each that is not needed, the first first: in runs, where there are many."""
    found: dict[NodeId, float | None] = dict.fromkeys(kept)
    while True:
        waiting, size, released = list(found), 1, False
        while waiting and (left := budget - trials.count) > 0:
            size = max(size, math.ceil(len(waiting) / left))
            run, rest = waiting[:size], waiting[size:]
            if (error := trials.error(found.keys() - run)) <= goal:
                found = {key: each for key, each in found.items() if key not in run}
                waiting, size, released = rest, 2 * size, True
            elif size > math.ceil(len(waiting) / left):
                size = 1
            else:
                found |= dict.fromkeys(run, error if len(run) == 1 else None)
                waiting, size = rest, 1
        # One that was needed may have been so only for the sake of another, which has gone since.
        if not released or trials.count >= budget:
            return Choice(found, trials.error(found))
