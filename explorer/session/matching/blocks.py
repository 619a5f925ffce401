"""Which blocks of two graphs are one, and which ops have moved from one block to another."""

from collections import Counter
from collections.abc import Collection, Iterator

from explorer.ir.diff import same_attributes
from explorer.ir.records import MAIN, BlockId, Node, NodeId
from explorer.session.matching.pairing import Pairing
from explorer.support.grouping import grouped


def pair_blocks(pairing: Pairing, moved: Collection[NodeId] = ()) -> dict[BlockId, BlockId]:
    """From the new graph's to the old. The bodies of the `moved` nodes go with them."""
    before, after = pairing.old.graph, pairing.new.graph
    functions = before.header.functions
    pairs = [(MAIN, MAIN)]
    pairs += [(block, functions[name]) for name, block in after.header.functions.items() if name in functions]
    if pairing.is_renamed:
        pairs += _renamed_functions(pairing, dict(pairs))

    def bodies(now: Node) -> list[tuple[BlockId, BlockId]]:
        was = before.nodes[pairing.old_of[now.id]]
        return [(body, was.bodies[name]) for name, body in now.bodies.items() if name in was.bodies]

    keys = (key for key in dict.fromkeys(block.owner for block in after.blocks) if key in pairing.old_of)
    owners = grouped((after.nodes[key].block, after.nodes[key]) for key in keys if key not in moved)
    pairs += [pair for key in moved for pair in bodies(after.nodes[key])]
    for new, old in pairs:
        for now in owners.get(new, ()):
            if before.nodes[pairing.old_of[now.id]].block == old:
                pairs += bodies(now)
    return dict(pairs)


def _renamed_functions(pairing: Pairing, named: dict[BlockId, BlockId]) -> Iterator[tuple[BlockId, BlockId]]:
    """Those that have most of their ops in common."""
    old, new = pairing.old, pairing.new
    olds = {*old.graph.header.functions.values()} - {*named.values()}
    news = {*new.graph.header.functions.values()} - named.keys()
    sizes = Counter(node.block for node in new.vertices.values())
    votes = Counter((new.vertices[now].block, old.vertices[was].block) for now, was in pairing.old_of.items())
    for (now, was), count in votes.most_common():
        if now in news and was in olds and 2 * count > sizes[now]:
            olds.remove(was)
            yield now, was


def moved_nodes(pairing: Pairing, blocks: dict[BlockId, BlockId]) -> set[NodeId]:
    """Ops that went as they were into a new block, or out of one that has gone: outlined, inlined, fused.

    Likeness alone would pair any two additions, so an op must also keep its origin or a neighbour.
    """
    old, new, kept = pairing.old, pairing.new, set(blocks.values())

    def has_neighbour(was: Node, now: Node) -> bool:
        ends = zip(map(old.makers.get, was.inputs), map(new.makers.get, now.inputs), strict=False)
        pairs = [(a[0], b[0]) for a, b in ends if a and b]
        for a, b in zip(was.outputs, now.outputs, strict=False):
            ours = {reader for reader, _ in old.readers.get(a, ())}
            theirs = (reader for reader, _ in new.readers.get(b, ()))
            pairs += [(pairing.old_of[each], each) for each in theirs if pairing.old_of.get(each) in ours]
        owners = old.graph.blocks[was.block].owner, new.graph.blocks[now.block].owner
        return any(a >= 0 and pairing.old_of.get(b) == a and (a, b) != owners for a, b in pairs)

    def is_same(was: Node, now: Node) -> bool:
        if was.name != now.name or old.marks(was) != new.marks(now):
            return False
        has_origin = bool(was.name) and was.meta == now.meta
        return same_attributes(was.attrs, now.attrs) and (has_origin or has_neighbour(was, now))

    pairs = ((old.vertices[was], new.vertices[now]) for now, was in pairing.old_of.items() if now >= 0)
    return {
        now.id
        for was, now in pairs
        if (now.block not in blocks or was.block not in kept) and is_same(was, now)
    }


def renamed_calls(pairing: Pairing, blocks: dict[BlockId, BlockId]) -> list[tuple[Node, Node]]:
    """A call goes by what it calls, so those of a renamed function have not been paired."""
    before, after = pairing.old.graph, pairing.new.graph
    olds, news = pairing.unpaired()
    waiting = grouped(((node.block, before.called(node)), node) for node in reversed(olds))
    calls = ((node, called) for node in news if (called := after.called(node)) in blocks)
    found = ((waiting.get((blocks.get(node.block, -1), blocks[called])), node) for node, called in calls)
    return [(alike.pop(), node) for alike, node in found if alike]
