"""Where the picture of a step opens."""

from msgspec import Struct

from explorer.ir.diff import Diff
from explorer.ir.records import Node, NodeId
from explorer.session.patterns.instance import is_constant
from explorer.session.step import Step
from explorer.support.errors import UnknownNameError
from explorer.view.queries.changes import rewrite_row, value_row
from explorer.view.queries.listing import Row

_FEW = 6  # Changes, which are then all uncovered.


class FirstChange(Struct):
    row: Row  # Marked as a conflict if verification blames it.
    others: list[NodeId]  # The groups around these open too.


def first_change(diff: Diff, step: Step | None) -> FirstChange | None:
    """What verification blames, the rewrite just made, or else the change that comes first in the graph."""
    if step is not None and (row := _blamed(step) or _just_made(step)):
        return FirstChange(row, [])
    if step is not None and step.outcome and step.outcome.recorded:
        rows = [rewrite_row(each, step) for each in step.rewrites[: _FEW + 1]]
        if rows := [row for row in rows if row.nodes]:
            few = len(step.rewrites) <= _FEW
            return FirstChange(rows[0], [row.nodes[0] for row in rows[1:]] if few else [])
    if nodes := _changed_nodes(diff):
        first = min(nodes, key=lambda node: (is_constant(node), node.position))
        others = [node.id for node in nodes] if len(nodes) <= 2 * _FEW else []
        return FirstChange(Row(first.op, nodes=[first.id]), others)
    ports = (value.id for each in diff.ports if (value := each.new or each.old))
    values = [*ports, *diff.retyped[:1], *diff.removed_initializers[:1], *diff.added_initializers[:1]]
    return FirstChange(Row("", values=values[:1]), []) if values else None


def _blamed(step: Step) -> Row | None:
    if (found := step.found) is None or found.verdict != "different":
        return None
    if found.rewrite is not None:
        row = rewrite_row(found.rewrite, step)
        row.mark, row.title = "conflict", f"At fault: {row.title}"
        return row
    try:
        row = value_row(step.graph, step.graph.find_value(found.tensor or "").id)
    except UnknownNameError:
        return None
    row.mark, row.title = "conflict", f"First wrong tensor: {row.name}"
    return row


def _just_made(step: Step) -> Row | None:
    return rewrite_row(step.rewrites[-1], step) if step.shown else None


def _changed_nodes(diff: Diff) -> list[Node]:
    """Those of the kind of change that tells most."""
    before, after = diff.before, diff.after
    come_or_go = [*map(after.nodes.__getitem__, diff.added), *map(before.nodes.__getitem__, diff.removed)]
    return (
        [node for node in come_or_go if not is_constant(node)]
        or [after.nodes[key] for key in diff.changed]
        or come_or_go
        or [node for key in diff.retyped if (node := after.producer(key))]
    )
