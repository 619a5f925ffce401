"""A graph being edited. It keeps its indexes true; meaning is the caller's concern."""

from collections.abc import Collection, Iterator

from explorer.ir.facts import Fact
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Block, BlockId, Node, NodeId, Value, ValueId
from explorer.ir.table import TableDraft

Ports = tuple[ValueId, ...]


def past_common_start(old: Ports, new: Ports) -> tuple[Ports, Ports]:
    """Leaves out `old` where `new` only adds to it, so that adding outputs one by one is not quadratic."""
    return ((), new[len(old) :]) if new[: len(old)] == old else (old, new)


class Draft(GraphReader):
    nodes: TableDraft[Node]
    values: TableDraft[Value]
    blocks: TableDraft[Block]
    facts: TableDraft[Fact]

    def __init__(self, base: Graph) -> None:
        self.header = base.header
        self.lineage = base.lineage
        self.problems = base.problems
        self.inference = base.inference
        self.nodes = TableDraft(base.nodes)
        self.values = TableDraft(base.values)
        self.blocks = TableDraft(base.blocks)
        self.facts = TableDraft(base.facts)
        self._uses = TableDraft(base.uses)
        # Sets while editing: a tuple for a value with thousands of readers would make edits quadratic.
        self._edited_uses: dict[ValueId, dict[NodeId, None]] = {}
        self._output_counts = base.output_counts.copy()
        # By block, what it has ever held. Few passes ask, so each is built on first use.
        self._members: dict[BlockId, dict[NodeId, None]] | None = None
        self._sourceless: dict[BlockId, dict[ValueId, None]] | None = None

    def users(self, value: ValueId) -> Collection[NodeId]:
        """A live collection: copy it before editing the nodes in it."""
        edited = self._edited_uses.get(value)
        return (self._uses.get(value) or ()) if edited is None else edited

    def is_output(self, value: ValueId) -> bool:
        return self._output_counts.get(value, 0) > 0

    def members(self, block: BlockId) -> list[Node]:
        """The block's nodes, in no particular order."""
        if self._members is None:
            self._members = {}
            for node in self.nodes:
                self._members.setdefault(node.block, {})[node.id] = None
        found = map(self.nodes.get, self._members.get(block, ()))
        return [node for node in found if node is not None and node.block == block]

    def nested(self, node: Node) -> Iterator[Node]:
        """The nodes in a node's bodies, at any depth."""
        blocks = list(node.bodies.values())
        while blocks:
            for inner in self.members(blocks.pop()):
                blocks.extend(inner.bodies.values())
                yield inner

    def sourceless(self, block: BlockId) -> list[ValueId]:
        """The block's initializers, and its inputs that are no nodes."""
        if self._sourceless is None:
            self._sourceless = {}
            for value in self.values:
                if value.producer is None:
                    self._sourceless.setdefault(value.block, {})[value.id] = None
        found = filter(None, map(self.values.get, self._sourceless.get(block, ())))
        return [value.id for value in found if value.producer is None and value.block == block]

    def put_node(self, key: NodeId, node: Node | None) -> None:
        """Add or replace a node, or remove it with None."""
        old = self.nodes.get(key)
        before, after = old.inputs if old else (), node.inputs if node else ()
        if before != after:
            for value in before:
                if value is not None:
                    self._readers(value).pop(key, None)
            for value in after:
                if value is not None:
                    self._readers(value)[key] = None
        self.nodes.put(key, node)
        if self._members is not None and node is not None:
            self._members.setdefault(node.block, {})[key] = None

    def put_value(self, key: ValueId, value: Value | None) -> None:
        self.values.put(key, value)
        if value is None and key in self.facts:
            self.facts.put(key, None)
        if self._sourceless is not None and value is not None and value.producer is None:
            self._sourceless.setdefault(value.block, {})[key] = None

    def put_fact(self, key: ValueId, fact: Fact | None) -> None:
        self.facts.put(key, fact)

    def put_block(self, key: BlockId, block: Block | None) -> None:
        old = self.blocks.get(key)
        gone, new = past_common_start(old.outputs if old else (), block.outputs if block else ())
        self._output_counts.subtract(gone)
        self._output_counts.update(new)
        self.blocks.put(key, block)

    def freeze(self) -> Graph:
        """The graph as it is now. Editing can go on."""
        for value, readers in self._edited_uses.items():
            self._uses.put(value, tuple(readers))
        self._edited_uses = {}
        problems = tuple(
            problem
            for problem in self.problems
            if (problem.node is None or problem.node in self.nodes)
            and (problem.value is None or problem.value in self.values)
        )
        return Graph(
            self.header,
            self.nodes.freeze(),
            self.values.freeze(),
            self.blocks.freeze(),
            self.lineage,
            self.facts.freeze(),
            problems,
            self.inference,
            self._uses.freeze(),
        )

    def _readers(self, value: ValueId) -> dict[NodeId, None]:
        readers = self._edited_uses.get(value)
        if readers is None:
            readers = self._edited_uses[value] = dict.fromkeys(self._uses.get(value) or ())
        return readers
