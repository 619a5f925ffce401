"""Trying, on the user's inputs, what error is left when some nodes stay in f32."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.ir.dtypes import BOOL, Array, DType, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.meaning import family
from explorer.passes.half.floats import float_types
from explorer.passes.half.rounding import Rounder
from explorer.passes.half.simulation import Narrowing, Simulation
from explorer.passes.half.units import Units, draws
from explorer.runtime.branches import watchable_nodes
from explorer.runtime.distance import Distance
from explorer.runtime.executor import Executor
from explorer.runtime.inputs import Feed, elements, make_feed
from explorer.runtime.program import Settings
from explorer.support.cancelling import check_cancelled
from explorer.support.closing import Closing


class Reference:
    """The outputs of the model as it is. Every other run gets the same inputs and random draws."""

    def __init__(self, graph: Graph, inferences: Sequence[Mapping[str, Any]], settings: Settings) -> None:
        self.settings = settings
        self._feeds = [make_feed(graph, each) for each in inferences]
        self._outputs: list[list[Any]] = []
        self._state: dict[str, Array] = {}  # What the last inference leaves, which later ones would read.
        drawn = [key for node in graph.order() if draws(node) for key in node.results]
        ifs = [node for node in watchable_nodes(graph) if family(node) == "if"]
        conditions = [key for node in ifs if (key := node.inputs[0]) is not None]
        taken: dict[ValueId, set[bool]] = {key: set() for key in conditions}
        with Executor(graph, settings) as executor:
            turns = self._run(executor, {}, self._state, [*drawn, *conditions])
            for feed, values in zip(self._feeds, turns, strict=True):
                feed |= {key: values[key] for key in drawn}
                self._outputs.append([values[key] for key in graph.main.outputs])
                for key in taken.keys() & values.keys():
                    taken[key].add(bool(np.all(values[key])))
        # The Ifs that went only one way, with that way.
        self.one_sided: list[tuple[Node, bool]] = [
            (node, True in taken[key])
            for node, key in zip(ifs, conditions, strict=True)
            if len(taken[key]) == 1
        ]

    def error(self, executor: Executor, extra: Feed | None = None) -> float:
        """The worst of any output in any inference, and of any variable at the end."""
        outputs, worst, state = executor.graph.main.outputs, 0.0, dict[str, Array]()
        for expected, values in zip(self._outputs, self._run(executor, extra or {}, state), strict=True):
            worst = max([worst, *map(_error, expected, map(values.__getitem__, outputs))])
        return max([worst, *(_error(held, state[name]) for name, held in self._state.items())])

    def resolution(self, dtype: DType) -> float:
        """The error of rounding an output just once: the least, of those that rounding changes."""
        arrays = (array for outputs in self._outputs for array in map(elements, outputs))
        with np.errstate(all="ignore"):
            errors = [_error(array, array.astype(dtype)) for array in arrays if is_float(array.dtype)]
        return min((each for each in errors if 0 < each < np.finfo(np.float16).eps * 16), default=0.0)

    def _run(
        self, executor: Executor, extra: Feed, state: dict[str, Array], also: Sequence[ValueId] = ()
    ) -> Iterator[Feed]:
        for feed in self._feeds:
            check_cancelled()
            turn = executor.infer(feed | extra, state, also)
            state |= turn.written
            yield turn.values


def _error(expected: Any, got: Any) -> float:
    expected, got = elements(expected), elements(got)
    distance = Distance().add(expected, got)
    if distance.is_comparable:
        return distance.error
    return 0.0 if np.array_equal(expected, got) else np.inf


class Trials(Closing):
    """One simulation serves them all: an input switches the rounding of each `free` unit on or off."""

    def __init__(self, units: Units, reference: Reference, free: Sequence[NodeId]) -> None:
        graph = units.floats.graph
        types = float_types(graph.header.dialect)
        assert types is not None
        self.count = 0
        self._units, self._reference = units, reference
        self._keeps_casts = reference.settings.backend(graph).keeps_casts
        can_switch = Rounder(graph, False).can_spell("select")
        self._switched = [
            key for key in free if can_switch and (types.BODIES_CAPTURE or graph.nodes[key].block == MAIN)
        ]
        self._built: tuple[frozenset[NodeId], Executor, ValueId] | None = None
        self._known: dict[frozenset[NodeId], float] = {}

    def error(self, kept: Collection[NodeId]) -> float:
        """With these units in f32, and all others narrow."""
        if (kept := frozenset(kept)) not in self._known:
            unswitched = kept.difference(self._switched)
            if self._built is None or self._built[0] != unswitched:
                self.close()
                self._built = unswitched, *self._build(unswitched)
            _, executor, switches = self._built
            narrow = np.array([key not in kept for key in self._switched], bool)
            self._known[kept] = self._reference.error(executor, {switches: narrow})
            self.count += 1
        return self._known[kept]

    def close(self) -> None:
        if self._built is not None:
            self._built[1].close()
            self._built = None

    def _build(self, kept: Collection[NodeId]) -> tuple[Executor, ValueId]:
        units, graph = self._units, self._units.floats.graph
        rounder = Rounder(graph, self._keeps_casts)
        draft, switches = rounder.draft, rounder.value(BOOL)
        declared = Type(BOOL, Shape([len(self._switched)]))
        draft.put_value(switches, draft.values[switches]._replace(declared=declared))
        draft.put_block(MAIN, draft.main._replace(inputs=(*draft.main.inputs, switches)))
        switch = {
            key: rounder.op("gather", switches, rounder.constant(Tensor.of(np.int64(at))), made=BOOL, axis=0)
            for at, key in enumerate(self._switched)
        }
        narrowings = {
            key: Narrowing(ports, switch.get(units.unit[key]))
            for key, ports in units.ports.items()
            if units.unit[key] not in kept
        }
        simulated = Simulation(rounder, graph, units.floats, units.dtype, narrowings).graph()
        return Executor(simulated, replace(self._reference.settings, precision="f32")), switches
