"""A recorded rewrite as an instance of a pattern."""

from explorer.ir.diff import same_attributes
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.passes.journal import Rewrite
from explorer.session.patterns.instance import CONSTANT, NOTHING, Instance, is_constant


def instance_of(rewrite: Rewrite, place: int, start: Graph, end: Graph) -> Instance:
    """`start` and `end` are the graphs around the whole step."""
    changes, matched = rewrite.node_changes(), rewrite.matched
    made, lost = _constants(rewrite)
    before: list[Node] = []
    after: list[Node] = []
    for key, (old, new) in changes.items():
        if old and new and key not in matched and not _is_altered(old, new, made):
            continue
        if old and not (new and old.block != new.block):  # One that leaves a body is new to its block.
            before.append(old)
        if new:
            after.append(new)
    for key in matched:
        if key not in changes and (node := start.nodes.get(key) or end.nodes.get(key)):
            before.append(node)
            after.append(node)
    before, after = _outermost_ops(before), _outermost_ops(after)
    if before or after:
        return Instance(before, after, rewrite.reason, (NOTHING, CONSTANT if made else NOTHING), (), place)
    edited = dict.fromkeys(key for where, key, _, _ in rewrite.edits if where in ("value", "fact"))
    values = [key for key in edited if key in start.values or key in end.values]
    words = (CONSTANT if lost else NOTHING, CONSTANT if made else NOTHING)
    return Instance((), (), rewrite.reason, words if made or lost else ("", ""), values, place)


def _constants(rewrite: Rewrite) -> tuple[set[ValueId], bool]:
    """The values that it gave data to, and whether it took any data away."""
    made, lost = set[ValueId](), False
    for where, key, old, new in rewrite.edits:
        if where == "value":
            was, now = old and old.tensor, new and new.tensor
            if now is not was:
                (made.discard if now is None else made.add)(key)
                lost = lost or was is not None
    return made, lost


def _is_altered(old: Node, new: Node, made: set[ValueId]) -> bool:
    """Whether it does more than read or give the same results under other ids."""
    is_same = (old.kind, old.block) == (new.kind, new.block) and same_attributes(old.attrs, new.attrs)
    return not is_same or not made.isdisjoint(set(new.inputs).difference(old.inputs))


def _outermost_ops(nodes: list[Node]) -> list[Node]:
    bodies = {body for node in nodes for body in node.bodies.values()}
    return [node for node in nodes if node.block not in bodies and not is_constant(node)]
