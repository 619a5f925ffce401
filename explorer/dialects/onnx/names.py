"""The names that values are saved under. A graph may hold any; ONNX wants one definition for each."""

from collections.abc import Iterable
from functools import cached_property

from onnx import FunctionProto

from explorer.dialects.names import UniqueNames
from explorer.dialects.onnx.records import origin_of
from explorer.ir.graph import Graph
from explorer.ir.records import Block, BlockId, NodeId, Value, ValueId


class ValueNames:
    """Names stay as they are unless they are empty or clash, and then the interface has first choice."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.of: dict[ValueId | None, str] = {None: ""}
        self._scopes: dict[BlockId, dict[str, Value]] = {}
        self._in_file: dict[BlockId, set[str]] = {}
        self._ranks: dict[BlockId, dict[NodeId, int]] = {}

    @cached_property
    def fresh(self) -> UniqueNames:
        return UniqueNames(value.name for value in self._graph.values)

    def assign(self, block: Block, members: Iterable[Value]) -> dict[str, Value]:
        """Name the block's values, after those of the blocks around it. Returns them by name."""
        values, names = self._graph.values, self.of
        scope = self._scopes[block.id] = {}
        interface = [values[key] for key in (*block.inputs, *block.outputs) if values[key].block == block.id]
        for value in (*interface, *members):
            if value.id not in names:
                name = value.name
                if not name or name in scope or (block.owner is not None and self._hides(value, block)):
                    name = self.fresh.claim(name or "value")
                names[value.id] = name
                scope[name] = value
        return scope

    def in_file(self, block: Block) -> set[str]:
        """The names that the block defined when it was read."""
        if block.id not in self._in_file:
            names = self._in_file[block.id] = set()
            if (proto := origin_of(block)) is not None:
                names.update(name for node in proto.node for name in node.output[:])
            if isinstance(proto, FunctionProto):
                names.update(proto.input)
            elif proto is not None:
                names.update(entry.name for entry in proto.input)
                names.update(entry.name for entry in proto.initializer)
                names.update(entry.values.name for entry in proto.sparse_initializer)
        return self._in_file[block.id]

    def _hides(self, value: Value, body: Block) -> bool:
        """Whether a body's value must give way to an outer one. The file's own reuse of a name may stay."""
        graph, block = self._graph, body
        while (owner := block.owner) is not None:
            block = graph.blocks[graph.nodes[owner].block]
            outer = self._scopes[block.id].get(value.name)
            if outer is None:
                continue
            if value.name not in self.in_file(body) or value.name not in self.in_file(block):
                return True
            if body.owner is not None and outer.id in graph.captures(body.owner):
                return True
            if value.producer is not None and not self._comes_after(outer, owner):
                return True
        return False

    def _comes_after(self, value: Value, node: NodeId) -> bool:
        if value.block not in self._ranks:
            self._ranks[value.block] = {n.id: rank for rank, n in enumerate(self._graph.order(value.block))}
        ranks = self._ranks[value.block]
        return value.producer is not None and ranks[value.producer] >= ranks[node]
