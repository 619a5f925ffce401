"""Copying nodes, with all that their bodies hold, into another block."""

from collections.abc import Iterable, Mapping, Sequence

from explorer.ir.records import BlockId, Node, NodeId, ValueId
from explorer.passes.journal import Decline, Journal


class Copier:
    def __init__(
        self, journal: Journal, into: BlockId, stand_ins: Mapping[ValueId, ValueId | None], prefix: str = ""
    ) -> None:
        """The copies read `stand_ins` in place of its keys, and their names start with `prefix`."""
        self._journal, self._graph = journal, journal.graph
        self._into, self._prefix = into, prefix
        self._nodes: dict[NodeId, NodeId] = {}
        self._blocks: dict[BlockId, BlockId] = {}
        self.values = dict(stand_ins)  # By original. One that is not here is read as it is.

    def copy(self, top: Sequence[Node], initializers: Iterable[ValueId]) -> list[Node]:
        """The copies of these nodes and of those nested in them, for the caller to put into the graph."""
        graph = self._graph
        nested = (inner for node in top if node.bodies for inner in graph.nested(node))
        nodes = sorted([*top, *nested], key=lambda node: (node.position, node.id))  # Ids break ties in order.
        self._nodes = {node.id: next(graph.lineage.node_ids) for node in nodes}
        bodies = (body for node in nodes for body in node.bodies.values())
        self._blocks = {body: next(graph.lineage.block_ids) for body in bodies}
        inner_values = (value for body in self._blocks for value in graph.sourceless(body))
        outputs = (value for node in nodes for value in node.results)
        for value in [*initializers, *inner_values, *outputs]:
            if value not in self.values:
                self._copy_value(value)
        for body in self._blocks:
            self._copy_body(body)
        return list(map(self._copy_of, nodes))

    def ports(self, originals: Iterable[ValueId]) -> tuple[ValueId, ...]:
        """What stands for a block's inputs or outputs."""
        copies = [self.values.get(value, value) for value in originals]
        if None in copies:
            raise Decline("a body returns an input that is not given")
        return tuple(value for value in copies if value is not None)

    def _copy_value(self, original: ValueId) -> None:
        old = self._graph.values[original]
        key = self.values[original] = next(self._graph.lineage.value_ids)
        producer = None if old.producer is None else self._nodes[old.producer]
        block = self._blocks.get(old.block, self._into)
        copy = old._replace(id=key, name=self._prefix + old.name, producer=producer, block=block)
        self._journal.put_value(key, copy)

    def _copy_body(self, original: BlockId) -> None:
        old, key = self._graph.blocks[original], self._blocks[original]
        assert old.owner is not None
        inputs, outputs = self.ports(old.inputs), self.ports(old.outputs)
        copy = old._replace(id=key, inputs=inputs, outputs=outputs, owner=self._nodes[old.owner])
        self._journal.put_block(key, copy)

    def _copy_of(self, node: Node) -> Node:
        return node._replace(
            id=self._nodes[node.id],
            name=node.name and self._prefix + node.name,
            inputs=tuple(None if value is None else self.values.get(value, value) for value in node.inputs),
            outputs=tuple(None if value is None else self.values[value] for value in node.outputs),
            block=self._blocks.get(node.block, self._into),
            bodies={name: self._blocks[body] for name, body in node.bodies.items()},
            controls=tuple(self._nodes[key] for key in node.controls if key in self._nodes),
        )
