"""Finding the nodes that draw at random, so that every step can be given the same draws."""

from collections.abc import Sequence

from explorer.ir.diff import same_attributes
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node, ValueId
from explorer.ops.meaning import Trait, meaning
from explorer.runtime.inputs import Feed
from explorer.runtime.samples import identical
from explorer.session.verification.region import find_region


def results(node: Node) -> list[ValueId]:
    return [key for key in node.outputs if key is not None]


def random_nodes(graph: Graph) -> list[Node]:
    """The nodes of the main block that may draw at random, themselves or in a body or function."""
    nodes = list(graph.nodes)
    kinds = {kind for kind in {node.kind for node in nodes} if Trait.RANDOM in meaning(kind).traits}
    waiting = [node for node in nodes if node.kind in kinds]
    found, seen = {}, set[BlockId]()
    while waiting:
        node = waiting.pop()
        if node.block == MAIN:
            found[node.id] = node
        elif node.block not in seen:
            seen.add(node.block)
            owner, functions = graph.blocks[node.block].owner, graph.header.functions
            calls = (each for each in nodes if functions.get((each.kind.domain, each.op)) == node.block)
            waiting += calls if owner is None else [graph.nodes[owner]]
    return [node for node in found.values() if results(node)]


def replayable(graph: Graph, random: list[Node], reference: Graph, drawn: list[Node]) -> dict[int, Node]:
    """For the `random` nodes, by id, the node among the reference's `drawn` that draws the same way."""
    related = graph.lineage is reference.lineage

    def identity(owner: Graph, node: Node) -> object:
        return node.id if related else owner.values[results(node)[0]].name

    sources = {identity(reference, node): node for node in drawn}
    pairs = {}
    for node in random:
        source = sources.get(identity(graph, node))
        if (
            source is None
            or source.kind[:3] != node.kind[:3]
            or not same_attributes(source.attrs, node.attrs)
        ):
            continue
        if Trait.RANDOM not in meaning(node.kind).traits:  # Replaying it would hide a change inside.
            region = find_region(reference, graph)
            if region is None or node.id in region.nodes:
                continue
        if len(results(node)) == len(results(source)):
            pairs[node.id] = source
    return pairs


def passes_through(node: Node, inferences: Sequence[Feed]) -> bool:
    """A dropout outside training draws nothing."""
    first = next(iter(node.inputs), None)
    return first is not None and all(
        identical(values[first], values[results(node)[0]]) for values in inferences
    )
