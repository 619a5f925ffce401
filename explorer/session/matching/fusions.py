"""Matching through fusions, so that an op stays itself as it moves into one, or from one to another."""

from collections.abc import Callable
from typing import Any

from explorer.ir.graph import Graph
from explorer.ir.records import Block, BlockId, Node, ValueId
from explorer.ir.table import TableDraft
from explorer.ops.meaning import family
from explorer.session.matching.values import Match


def match_through_fusions(before: Graph, after: Graph, find: Callable[[Graph, Graph, int], Match]) -> Match:
    """`find` is given the graphs as they would be with no op fused, and how many ops were newly fused."""
    old, new = _fusions(before), _fusions(after)
    if not (old or new):
        return find(before, after, 0)
    fused = sum(node.block in new for node in after.nodes) - sum(node.block in old for node in before.nodes)
    match = find(_flattened(before, old), _flattened(after, new), max(fused, 0))
    taken = set(match.values.values())

    def pair(was: ValueId, now: ValueId) -> None:
        if was not in taken and now not in match.values:
            match.values[now] = was
            taken.add(was)

    free = {node.id: node for node in old.values()}
    named = {node.name: node for node in old.values() if node.name}
    # By name first. The other way is what they give, which a fusion that took in another also does.
    partners = [(named.get(now.name), now) for now in new.values()]
    for now in new.values():
        makers = (before.producer(match.values.get(key)) for key in now.results)
        partners += [(was, now) for was in makers]
    for was, now in partners:
        if was is None or now.id in match.nodes or not free.pop(was.id, None):
            continue
        ours, theirs = _body(before, was), _body(after, now)
        match.nodes[now.id], match.blocks[theirs.id] = was.id, ours.id
        inner = dict(zip((*was.inputs, *was.outputs), (*ours.inputs, *ours.outputs), strict=True))
        ports: Any = zip((*now.inputs, *now.outputs), (*theirs.inputs, *theirs.outputs), strict=True)
        for outer, own in ports:
            if (known := inner.get(match.values.get(outer))) is not None:
                pair(known, own)
        # What it is now given in place of a tensor that has gone.
        for outer, known, own in zip(was.inputs, ours.inputs, theirs.inputs, strict=False):
            if outer not in taken:
                pair(known, own)
    return match


def _body(graph: Graph, node: Node) -> Block:
    return graph.blocks[next(iter(node.bodies.values()))]


def _fusions(graph: Graph) -> dict[BlockId, Node]:
    """By their bodies. One that hands an input straight on, or gives a value twice, is left whole."""
    found = {}
    for block in graph.blocks:
        node = None if block.owner is None else graph.nodes[block.owner]
        if node is None or family(node) != "fusion" or len(node.bodies) > 1:
            continue
        own = {key for key in block.outputs if (maker := graph.producer(key)) and maker.block == block.id}
        is_whole = None not in node.inputs and len(node.inputs) == len(block.inputs)
        if is_whole and len(own) == len(block.outputs) == len(node.results) == len(node.outputs):
            found[block.id] = node
    return found


def _flattened(graph: Graph, fusions: dict[BlockId, Node]) -> Graph:
    """Each fusion's ops in its place, with the ids that they have. They read and make what it did."""
    nodes, values, blocks = TableDraft(graph.nodes), TableDraft(graph.values), TableDraft(graph.blocks)
    outer: dict[ValueId | None, ValueId | None] = {}
    for key, node in fusions.items():
        body = graph.blocks[key]
        outer.update(zip((*body.inputs, *body.outputs), (*node.inputs, *node.outputs), strict=True))
        nodes.put(node.id, None)
        blocks.put(key, None)

    def outermost(value: ValueId | None) -> ValueId | None:
        while value in outer:
            value = outer[value]
        return value

    def home(block: BlockId) -> BlockId:
        while block in fusions:
            block = fusions[block].block
        return block

    for value in graph.values:
        if value.id in outer:
            values.put(value.id, None)
        elif value.block in fusions:
            values.put(value.id, value._replace(block=home(value.block)))
    for node in graph.nodes:
        if node.block in fusions and node.id in nodes:
            inputs, outputs = tuple(map(outermost, node.inputs)), tuple(map(outermost, node.outputs))
            nodes.put(node.id, node := node._replace(inputs=inputs, outputs=outputs, block=home(node.block)))
            for made in node.results:
                if values[made].producer != node.id:
                    values.put(made, values[made]._replace(producer=node.id))
    return Graph(graph.header, nodes.freeze(), values.freeze(), blocks.freeze(), graph.lineage)
