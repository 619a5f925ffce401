"""Handing a user inner tensors, without changing the results that they get."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, ValueId
from explorer.runtime.branches import watchable_blocks
from explorer.runtime.distance import ROUNDING, Distance
from explorer.runtime.errors import InputError
from explorer.runtime.executor import Execution, Executor
from explorer.runtime.inputs import Feed
from explorer.support.arguments import listed

# The values of each name. The branches of an If often use the same names.
Watched: TypeAlias = Mapping[str, Sequence[ValueId]]


def values_named(graph: Graph, names: str | Iterable[str]) -> Watched:
    values = {name: graph.find_value(name) for name in listed(names, str, "watch takes names")}
    found = {name: [value.id] if value.block == MAIN else [] for name, value in values.items()}
    if inner := {name for name, keys in found.items() if not keys}:
        blocks = watchable_blocks(graph)
        for value in graph.values:
            for name in inner.intersection((value.name, *value.aliases)) if value.block in blocks else ():
                found[name].append(value.id)
    for name in (name for name, keys in found.items() if not keys):
        raise InputError(
            f"{graph.header.title}: '{name}' is inside a loop or a function, where it cannot be watched"
        )
    return found


def infer_watching(
    executor: Executor, feed: Feed, state: Mapping[str, Array], watched: Watched
) -> tuple[Execution, dict[str, Array]]:
    """The inference as it goes unwatched, and the watched arrays by name."""
    graph, keys = executor.graph, [key for each in watched.values() for key in each]
    turn, seen = executor.infer(feed, state, keys), {}
    for name, candidates in watched.items():
        if (key := next(filter(turn.values.__contains__, candidates), None)) is None:
            raise InputError(f"{graph.header.title}: '{name}' is in a branch that these inputs do not take")
        seen[name] = turn.values[key]
    if set(keys) <= {*feed, *graph.main.outputs} or not executor.minds_watching:
        return turn, seen
    plain = executor.infer(feed, state)
    changes = {key: Distance().add(plain.values[key], turn.values[key]).error for key in graph.main.outputs}
    if (worst := max(changes, key=changes.__getitem__, default=None)) is not None and changes[
        worst
    ] > ROUNDING:
        warnings.warn(
            f"{graph.header.title}: watching changes how the runtime fuses or rounds, and moves the output "
            f"'{graph.values[worst].name}' by {changes[worst]:.2g}. The outputs and the state come from a "
            "run that watched nothing",
            stacklevel=4,
        )
    return plain, {name: plain.values.get(watched[name][0], array) for name, array in seen.items()}
