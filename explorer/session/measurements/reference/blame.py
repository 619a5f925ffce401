"""From a module whose result differs to the node, and the line of code, at which the difference begins."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from explorer.ir.dtypes import Array, is_float
from explorer.ir.provenance import SourceFrame
from explorer.ir.records import Node, ValueId
from explorer.ops.meaning import meaning
from explorer.passes.library.precision import MOVING
from explorer.runtime.distance import ROUNDING, Distance
from explorer.runtime.eager import Call
from explorer.runtime.errors import RunError
from explorer.runtime.executor import Executor
from explorer.session.measurements.reference.following import Follower
from explorer.session.measurements.reference.matcher import Match
from explorer.support.grouping import grouped
from explorer.support.walking import reachable

_MOST_NODES = 400  # In a module's own code, for all its inner tensors to be kept.


class Blame(NamedTuple):
    node: Node
    call: Call
    line: SourceFrame | None
    note: str = ""


def blame(
    executor: Executor,
    follower: Follower,
    matches: Sequence[Match],
    rows: Sequence[Match],
    culprits: Sequence[Match],
) -> dict[Match, Blame]:
    """For each row. In the culprits, every operation of the eager model is compared too."""
    found = {each: _at_the_border(follower, matches, each) for each in rows}
    matched = {each.value for each in matches}
    regions = [_Region(follower, each, matched) for each in culprits if not found[each].note]
    regions = [each for each in regions if 0 < len(each.nodes) <= _MOST_NODES]
    by_call = grouped(((each.match.maker.path, each.match.maker.number), each) for each in regions)

    def compare(call: Call, array: Array, line: SourceFrame | None) -> None:
        for region in by_call.get((call.path, call.number), ()):
            region.compare(array, line)

    with suppress(RunError):  # A runtime cannot hand out every kind of tensor. The border then has to do.
        if regions:
            inner = [key for each in regions for key in each.values if key not in follower.values]
            arrays = {**follower.values, **executor.compute(dict(follower.values), inner)}
            for region in regions:
                region.arrays = arrays
            follower.replay(matches, on_operation=compare)
            found |= {each.match: each.blame(found[each.match]) for each in regions}
    return found


def _at_the_border(follower: Follower, matches: Sequence[Match], match: Match) -> Blame:
    borders, call = follower.borders, match.maker
    node = borders.graph.producer(match.value)
    assert node is not None
    home = (borders.modules[node.id] or ("",))[-1]
    if call.path in borders.with_nodes or borders.is_blind or call.caller is None:
        line = follower.line_of(node) if home == call.path else None
        return Blame(
            node, call, line or call.line, _fused_with(match, () if borders.is_blind else match.fused)
        )
    is_right = any(each.is_exact and each.value == match.value for each in matches)
    if is_right and not match.is_exact and not call.is_foldable:
        caller = call.caller
        while caller.caller is not None and caller.path not in borders.with_nodes:
            caller = caller.caller
        near = (node, *borders.graph.readers(match.value))
        inside = (each for each in near if caller.path in borders.modules.get(each.id, ()))
        return Blame(next(inside, node), caller, call.line, f"the export leaves out its call of {call.path}")
    return Blame(node, call, call.line, _fused_with(match, [home] * bool(home)))


def _fused_with(match: Match, paths: Sequence[str]) -> str:
    return f"it is fused with {', '.join(paths)}, which may be the cause" * bool(paths and not match.is_exact)


class _Region:
    """The nodes between a match and those before it."""

    def __init__(self, follower: Follower, match: Match, matched: set[ValueId]) -> None:
        self.match, self._follower = match, follower
        self.arrays: Mapping[ValueId, Array] = {}
        graph, order = follower.borders.graph, follower.borders.order

        def sources(key: ValueId) -> list[ValueId]:
            reads = graph.reads(node) if (node := graph.producer(key)) else ()
            return [each for each in reads if each in order and each not in matched]

        self._sources = sources
        values = (key for key in reachable([match.value], sources) if not graph.type(key).containers)
        self.values = sorted(values, key=lambda key: order.get(key, len(order)))
        self.nodes = {key: node for key in self.values if (node := graph.producer(key)) and node.inputs}
        self._right: set[ValueId] = set()
        self._strays: dict[tuple[int, ...], SourceFrame | None] = {}  # Eager results that the graph lacks.

    def compare(self, array: Array, line: SourceFrame | None) -> None:
        alike = (key for key in self.nodes if np.shape(self.arrays[key]) == array.shape)
        # Half the module's error, since a small fault may be smaller still where it begins.
        limit = min(ROUNDING, self.match.local.error / 2)
        distances = {key: Distance().add(array, self.arrays[key]) for key in alike}
        if equal := [key for key, each in distances.items() if each.is_comparable and each.error <= limit]:
            self._right.add(equal[0])
            self._strays.pop(array.shape, None)
        elif is_float(array.dtype):
            self._strays.setdefault(array.shape, line)

    def blame(self, fallback: Blame) -> Blame:
        """The first node that leads to no right tensor, and whose result has the shape of an eager stray."""
        right = set(reachable(self._right, self._sources))
        arrays = {key: self.arrays[key] for key in self.nodes if key not in right}
        floats = [
            key for key, each in arrays.items() if isinstance(each, np.ndarray) and is_float(each.dtype)
        ]
        modules, path = self._follower.borders.modules, self.match.maker.path
        own = [key for key in floats if (modules[self.nodes[key].id] or ("",))[-1] == path] or floats
        # An exporter is free to move data in other steps than the eager model, so arithmetic tells more.
        own.sort(key=lambda key: meaning(self.nodes[key].kind).family in MOVING)
        first = next((key for key in own if arrays[key].shape in self._strays), own[0] if own else None)
        if first is None:
            return fallback
        node, strays = self.nodes[first], self._strays
        stray = strays.get(arrays[first].shape) or next(iter(strays.values()), None)
        is_at_home = (modules[node.id] or ("",))[-1] == path
        line = (self._follower.line_of(node) if is_at_home else None) or stray or fallback.line
        return fallback._replace(node=node, line=line)
