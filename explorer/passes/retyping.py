"""Inference as rewrites, one a node. Each is put into words only when it is asked for."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, ValueId
from explorer.passes.journal import Edit, Rewrite, Source


class Retypings(Sequence[Rewrite]):
    """Between two graphs that differ in their facts alone."""

    def __init__(self, before: Graph, after: Graph, source: Source) -> None:
        self._before, self._after, self._source = before, after, source
        changed = set(before.facts.changed_keys(after.facts))
        self._values: list[ValueId] = []  # Those with new facts, in the graph's order.
        self._ends: list[tuple[NodeId | None, int]] = []  # Each rewrite's node, and its end in `_values`.
        sourceless = [key for key in sorted(changed) if after.values[key].producer is None]
        for node, results in [(None, sourceless), *((node.id, node.results) for node in after.walk())]:
            made = [key for key in results if key in changed]
            self._values += made
            # Facts that change no type travel with the next that does.
            if any(map(self._is_retyped, made)):
                self._ends.append((node, len(self._values)))
        self._places = range(len(self._ends))
        self._made: dict[int, Rewrite] = {}

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            part = copy(self)
            part._places = self._places[index]
            return part
        if (place := self._places[index]) not in self._made:
            self._made[place] = self._rewrite(place)
        return self._made[place]

    def _is_retyped(self, key: ValueId) -> bool:
        return self._before.type(key) != self._after.type(key)

    def _rewrite(self, place: int) -> Rewrite:
        before, after, (node, end) = self._before, self._after, self._ends[place]
        keys = self._values[self._ends[place - 1][1] if place else 0 : end]
        edits: list[Edit] = [("fact", key, before.facts.get(key), after.facts.get(key)) for key in keys]
        retyped = list(filter(self._is_retyped, keys))
        reason = ", ".join(f"{after.values[key].name} is {after.type(key)}" for key in retyped[:4])
        return Rewrite(reason, () if node is None else (node,), self._source, tuple(edits))
