"""A graph as one inference runs it: each If gives way to the branch that it takes, so that can be watched."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np

from explorer.ir.draft import Draft
from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, MAIN, BlockId, Node, ValueId
from explorer.ops.meaning import family, meaning
from explorer.plugins.dialect import dialect_named
from explorer.support.errors import Decline

_KEPT_PATHS = 4


class Path:
    """Nodes and values keep their ids. An If's results, and a branch's inputs, are `aliases` of others."""

    def __init__(self, graph: Graph, aliases: Mapping[ValueId, ValueId] = EMPTY) -> None:
        self.graph, self.aliases = graph, aliases
        self._further: dict[tuple[bool, ...], Path] = {}

    def source(self, key: ValueId) -> ValueId | None:
        """The value of the main block that this one is. None if it is not on the path."""
        key = self.aliases.get(key, key)
        value = self.graph.values.get(key)
        return key if value is not None and value.block == MAIN else None

    def follow(self, compute: Callable[["Path", list[ValueId]], Mapping[ValueId, Array]]) -> "Path":
        """Go into the Ifs, and those in them. `compute` gives the values of their conditions."""
        path = self
        while path._ifs:
            conditions = [key for node in path._ifs if (key := node.inputs[0]) is not None]
            found = compute(path, conditions)
            path = path._taking(tuple(bool(np.all(found[key])) for key in conditions))
        return path

    @cached_property
    def _ifs(self) -> list[Node]:
        return [node for node in self.graph.order() if _can_be_entered(self.graph, node)]

    def _taking(self, choices: tuple[bool, ...]) -> "Path":
        self._further[choices] = path = self._further.pop(choices, None) or self._entered(choices)
        if len(self._further) > _KEPT_PATHS:
            del self._further[next(iter(self._further))]
        return path

    def _entered(self, choices: tuple[bool, ...]) -> "Path":
        graph, draft, emitter = (
            self.graph,
            Draft(self.graph),
            dialect_named(self.graph.header.dialect).emitter(),
        )
        assert emitter is not None
        aliases = dict(self.aliases)
        taken = set[BlockId]()
        for node, choice in zip(self._ifs, choices, strict=True):
            name, arguments, results = emitter.branch(graph, node, choice)
            body = graph.blocks[node.bodies[name]]
            taken.add(body.id)
            ends = zip(node.outputs, (body.outputs[index] for index in results), strict=True)
            pairs = *zip(body.inputs, arguments, strict=False), *ends
            aliases |= {key: other for key, other in pairs if key is not None and other is not None}
            draft.put_node(node.id, None)
        for key in aliases:
            while aliases[key] in aliases:
                aliases[key] = aliases[aliases[key]]
        hosts = {node.id for node in self._ifs}
        bodies = {block.id for block in graph.blocks if block.owner in hosts}
        untaken = bodies - taken
        gone = {block.id for block in graph.blocks if not untaken.isdisjoint(graph.enclosing(block.id))}
        for node in graph.nodes:
            if node.block in gone or (node.block in taken and meaning(node.kind).category == "interface"):
                draft.put_node(node.id, None)
            elif node.id not in hosts and (node.block in taken or any(key in aliases for key in node.inputs)):
                inputs = tuple(None if key is None else aliases.get(key, key) for key in node.inputs)
                moved = node._replace(block=MAIN, position=graph.lifted(node).position)
                draft.put_node(node.id, (moved if node.block in taken else node)._replace(inputs=inputs))
        for value in graph.values:
            if value.block in gone or value.id in aliases:
                draft.put_value(value.id, None)
            elif value.block in taken:
                draft.put_value(value.id, value._replace(block=MAIN))
        for block in graph.blocks:
            kept = block._replace(outputs=tuple(aliases.get(key, key) for key in block.outputs))
            draft.put_block(block.id, None if block.id in gone | taken else kept)
        return Path(draft.freeze(), aliases)


def watchable_blocks(graph: Graph) -> set[BlockId]:
    """The main block, and the branches that lie in nothing but Ifs."""
    found = {MAIN}
    for node in graph.walk():
        if node.block in found and _can_be_entered(graph, node):
            found.update(node.bodies.values())
    return found


def watchable_nodes(graph: Graph) -> Iterator[Node]:
    """Those of the watchable blocks, in order. An If comes before its branches."""
    blocks = watchable_blocks(graph)
    return (node for node in graph.walk() if node.block in blocks)


def _can_be_entered(graph: Graph, node: Node) -> bool:
    if len(node.bodies) == 2 and family(node) == "if" and node.inputs and node.inputs[0] is not None:
        emitter = dialect_named(graph.header.dialect).emitter()
        with suppress(Decline):
            return emitter is not None and all(emitter.branch(graph, node, each) for each in (True, False))
    return False
