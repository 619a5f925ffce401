"""The places where ops moved into a body or out of one, as when they are fused."""

from collections.abc import Iterator

from explorer.ir.diff import Diff
from explorer.ir.records import BlockId, Node
from explorer.ops.meaning import family
from explorer.session.patterns.instance import Instance, is_constant
from explorer.support.grouping import grouped


def moved_places(diff: Diff) -> Iterator[Instance]:
    """One for each block that took ops in."""
    before, after = diff.before, diff.after
    # An op that serves several fusions is copied into each, and only one copy is the op itself.
    copies = grouped((after.nodes[key].block, after.nodes[key]) for key in diff.added) if diff.moved else {}
    arrivals = grouped((after.nodes[key].block, after.nodes[key]) for key in diff.moved)
    for block, nodes in copies.items():
        owner = after.blocks[block].owner
        is_new_fusion = (
            owner is not None and owner not in before.nodes and family(after.nodes[owner]) == "fusion"
        )
        if owner is not None and is_new_fusion and block not in arrivals:
            yield Instance(_ops(nodes), [after.nodes[owner]], "copied into its body")
    for block, nodes in arrivals.items():
        sources = dict.fromkeys(before.nodes[node.id].block for node in nodes)
        owners = (before.blocks[each].owner for each in sources)
        emptied = [before.nodes[key] for key in owners if key is not None and key not in after.nodes]
        if (owner := after.blocks[block].owner) is None and block not in before.blocks:
            ops = _ops([*nodes, *copies.get(block, ())])
            yield Instance(emptied or _ops(nodes), ops, "moved into a new function")
            continue
        if owner is None or _is_around(diff, block, sources):
            yield Instance(emptied, _ops(nodes), "moved out of a body")
            continue
        was = [*_ops([*nodes, *copies.get(block, ())]), *filter(None, [before.nodes.get(owner)])]
        yield Instance([*was, *emptied], [after.nodes[owner]], "moved into its body")


def _is_around(diff: Diff, block: BlockId, sources: dict[BlockId, None]) -> bool:
    return all(block in diff.before.enclosing(each) for each in sources)


def _ops(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if not is_constant(node)]
