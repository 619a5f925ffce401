"""Which values of a graph enter and leave each module of the model that it was exported from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from explorer.ir.graph import Graph
from explorer.ir.provenance import Place, Scope, path_scope
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ops.places import place_of
from explorer.runtime.eager import Call, Side
from explorer.session.measurements.capture import varying_values
from explorer.support.walking import reachable

_LATER_CALL = re.compile(r"_\d+$")  # An exporter that names scopes calls a module's second call `relu_1`.
_WRAPPERS = range(3)  # How many levels either side may have around the other.


class Borders:
    def __init__(self, graph: Graph, names: Mapping[str, str], calls: Sequence[Call]) -> None:
        self.graph = graph
        self.calls = Counter(call.path for call in calls)
        self.order = {key: at for at, key in enumerate(varying_values(graph))}
        places = {node.id: place_of(graph, node) for node in graph.order()}
        around = _modules_around(set(places.values()), names, calls)
        self.modules: dict[NodeId, Sequence[str]] = {key: around[place] for key, place in places.items()}
        self.with_nodes = {"", *(path for paths in around.values() for path in paths)}
        # Without scopes, any value may be any module's, and only the numbers can tell.
        self.is_blind = len(self.with_nodes) == 1 and len(self.calls) > 1
        self._crossing: dict[tuple[str, Side], set[ValueId]] = defaultdict(set)
        self._crossing["", "input"], self._crossing["", "output"] = (
            {*graph.main.inputs},
            {*graph.main.outputs},
        )
        self._find_crossings()
        self._sorted = {key: self._in_order(values) for key, values in self._crossing.items()}
        self._all = self._in_order(self.order)

    def values(self, path: str, side: Side) -> Sequence[ValueId]:
        """In the order of the graph."""
        if self.is_blind and path:
            return self._all
        return self._sorted.get((path, side), ())

    def with_unnamed(self, values: Iterable[ValueId]) -> list[ValueId]:
        """These, and what follows from them in no module, as in the nodes that a quantiser adds."""

        def onward(key: ValueId) -> list[ValueId]:
            unnamed = (each for each in self.graph.readers(key) if self.modules.get(each.id) == ())
            return [made for each in unnamed for made in each.results]

        return self._in_order(reachable(values, onward))

    @property
    def watched(self) -> list[ValueId]:
        return self._all if self.is_blind else self._in_order(set().union(*self._crossing.values()))

    def _find_crossings(self) -> None:
        graph = self.graph
        for node in graph.order():
            inside = set(self.modules[node.id])
            for key in filter(self.order.__contains__, graph.reads(node)):
                producer = graph.producer(key)
                made_in = set(self.modules[producer.id] if producer else ())
                self._cross(key, "input", inside - made_in)
                self._cross(key, "output", made_in - inside)
            for key in filter(graph.is_output, node.results):
                self._cross(key, "output", inside)
        self._part_calls()

    def _part_calls(self) -> None:
        """In `f(f(x))` the first result never leaves `f`, but is made just as the second is."""

        def make(node: Node) -> object:
            return node.op, tuple(self.modules[node.id])

        repeated = [path for path, count in self.calls.items() if count > 1]
        last_steps = {
            (path, make(node))
            for path in repeated
            for node in filter(None, map(self.graph.producer, self._crossing[path, "output"]))
        }
        for node in self.graph.order() if repeated else ():
            paths = [path for path in self.modules[node.id] if (path, make(node)) in last_steps]
            for key in filter(self.order.__contains__, node.results):
                self._cross(key, "output", paths)
                self._cross(key, "input", paths)

    def _cross(self, value: ValueId, side: Side, paths: Iterable[str]) -> None:
        for path in paths:
            self._crossing[path, side].add(value)

    def _in_order(self, values: Iterable[ValueId]) -> list[ValueId]:
        tensors = (key for key in values if not self.graph.type(key).containers)
        return sorted(tensors, key=lambda key: self.order.get(key, len(self.order)))


def _modules_around(
    places: Iterable[Place], names: Mapping[str, str], calls: Sequence[Call]
) -> dict[Place, tuple[str, ...]]:
    """Outermost first, and without the model itself. The export may be of a wrapper, or of a part."""
    spellings = {path_scope(name): path for name, path in names.items()}
    spellings = {_stack_scope(call): call.path for call in calls} | spellings
    readings = []
    for ours, theirs in [(0, each) for each in _WRAPPERS] + [(each, 0) for each in _WRAPPERS[1:]]:
        known = {scope[ours:]: path for scope, path in spellings.items() if scope[ours:]}
        readings.append({place: _resolve(place, theirs, known) for place in places})
    return max(readings, key=lambda reading: len(set().union(*reading.values())))


def _resolve(place: Place, skipped: int, known: Mapping[Scope, str]) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for scope in *(path_scope(module.path) for module in place.modules), place.scope:
        so_far: Scope = ()
        for level in scope[skipped:]:
            first_call = _LATER_CALL.sub("", level)
            so_far += (
                level if (*so_far, level) in known or (*so_far, first_call) not in known else first_call,
            )
            if so_far in known:
                found[known[so_far]] = None
    return tuple(found)


def _stack_scope(call: Call | None) -> Scope:
    """As a tracing exporter spells it: the last name of each running module, as in `layer1/layer1.0`."""
    levels: list[str] = []
    while call is not None:
        levels += path_scope(call.path)[-1:]
        call = call.caller
    return tuple(reversed(levels))
