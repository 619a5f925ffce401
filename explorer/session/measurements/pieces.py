"""A graph cut into pieces that are all run at once, each on inputs of the caller's choice."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from explorer.ir.dims import UNKNOWN_DIM
from explorer.ir.draft import Draft
from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, NodeId, Value, ValueId
from explorer.ir.types import Shape, Type
from explorer.runtime.inputs import type_of, unsized_type_of
from explorer.runtime.program import Program, Settings
from explorer.support.closing import Closing


class Pieces(Closing):
    def __init__(self, graph: Graph, settings: Settings) -> None:
        self._graph, self._draft, self._settings = graph, Draft(graph), settings
        self._ports: dict[Hashable, ValueId] = {}
        self._types: dict[ValueId, Type] = {}
        self._program: Program | None = None

    def feed(self, key: ValueId, port: Hashable, readers: Iterable[NodeId]) -> None:
        """These readers of a value get the array that `run` is given for the port."""
        if port not in self._ports:
            self._ports[port] = fed = next(self._graph.lineage.value_ids)
            self._draft.put_value(fed, Value(fed, f"{self._graph.values[key].name}/given/{len(self._ports)}"))
        self.redirect(key, self._ports[port], readers)

    def redirect(self, key: ValueId, other: ValueId, readers: Iterable[NodeId]) -> None:
        for node in map(self._draft.nodes.__getitem__, readers):
            inputs = tuple(other if each == key else each for each in node.inputs)
            self._draft.put_node(node.id, node._replace(inputs=inputs))

    def run(
        self, ports: Mapping[Any, Array], roots: Mapping[ValueId, Any], outputs: Iterable[ValueId]
    ) -> dict[ValueId, Array]:
        """`roots` are the graph's own inputs, and the like. Every run must ask for the same outputs."""
        feed = {**roots, **{self._ports[port]: array for port, array in ports.items()}}
        # Sizes are fixed until they are seen to vary: runtimes need some, such as those of channels.
        types = {key: self._type(key, array) for key, array in feed.items()}
        if self._program is None or types != self._types:
            self.close()
            for key in self._ports.values():
                self._draft.put_value(key, self._draft.values[key]._replace(declared=types[key]))
            inputs = *self._graph.main.inputs, *self._ports.values()
            self._draft.put_block(MAIN, self._graph.main._replace(inputs=inputs))
            self._types, self._program = types, Program(self._draft.freeze(), types, outputs, self._settings)
        return self._program.run(feed)

    def close(self) -> None:
        if self._program is not None:
            self._program.close()
            self._program = None

    def _type(self, key: ValueId, array: Any) -> Type:
        if not isinstance(array, np.ndarray):
            stated = self._graph.type(key)
            return unsized_type_of(array) if stated.dtype is None else stated
        now, known = type_of(array), self._types.get(key)
        if known is None or known.shape is None or len(known.shape) != array.ndim:
            return now
        sizes = (
            dim if dim == size else UNKNOWN_DIM for dim, size in zip(known.shape, array.shape, strict=True)
        )
        return Type(array.dtype, Shape(sizes))
