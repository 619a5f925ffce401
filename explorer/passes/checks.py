"""Checking that a pass left a valid graph, at a cost that follows what it changed."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from weakref import WeakSet

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId
from explorer.ir.table import Table
from explorer.ops.apply import apply_rule, op_of
from explorer.ops.passthrough import is_passthrough

# Tables in which no edge runs back to an earlier position. There, only level edges can form a cycle.
_running_forward: WeakSet[Table[Node]] = WeakSet()


def find_fault(before: Graph, after: Graph, look_for_cycles: bool) -> str | None:
    touched = [node for key in before.nodes.changed_keys(after.nodes) if (node := after.nodes.get(key))]
    for key in before.values.changed_keys(after.values):
        value = after.values.get(key)
        if value is None:
            name = before.values[key].name
            for reader in after.users(key):
                return f"{after.nodes[reader].label} reads '{name}', which no longer exists"
            if after.is_output(key):
                return f"the output '{name}' no longer exists"
        elif value.producer is not None:
            producer = after.nodes.get(value.producer)
            if producer is None or producer.block != value.block or key not in producer.outputs:
                return f"nothing produces '{value.name}'"
    for node in touched:
        old = before.nodes.get(node.id) if is_passthrough(node) else None
        if old is not None and len(old.inputs) != len(node.inputs):
            return f"{node.label} takes {len(old.inputs)} inputs, so it cannot be given {len(node.inputs)}"
        for read in node.inputs:
            if read is None:
                continue
            if (value := after.values.get(read)) is None:
                return f"{node.label} reads a value that does not exist"
            if value.block != node.block and value.block not in after.enclosing(node.block):
                return f"{node.label} reads '{value.name}', which belongs to another body"
    if look_for_cycles and (cycle := _new_cycle(before, after, touched)):
        return f"{' → '.join(after.nodes[key].label for key in cycle[:8])} form a cycle"
    return None


def find_conflict(before: Graph, after: Graph) -> str | None:
    """A node that can no longer run. A stored shape that no longer fits is left to verification."""
    known = {problem.node for problem in before.problems}
    for problem in after.problems:
        if problem.kind == "conflict" and problem.node is not None and problem.node not in known:
            _, conflict = apply_rule(op_of(after, after.nodes[problem.node]))
            if conflict is not None:
                return problem.message
    return None


def _new_cycle(before: Graph, after: Graph, touched: list[Node]) -> list[NodeId] | None:
    if before.nodes not in _running_forward and _runs_forward(before, before.nodes):
        _running_forward.add(before.nodes)
    readers = [
        after.nodes[key]
        for node in touched
        for out in node.outputs
        if out is not None
        for key in after.users(out)
    ]
    local = all(node.block == MAIN for node in (*touched, *readers))
    if local and before.nodes in _running_forward and _runs_forward(after, (*touched, *readers)):
        _running_forward.add(after.nodes)
        return _cycle(after, touched, level_only=True)
    cycle = _cycle(after, touched, level_only=False)
    return None if cycle is None or _cycle(before, before.nodes, level_only=False) else cycle


def _sources(graph: Graph, node: Node) -> Iterator[Node]:
    """The producers that the node waits for, but for those with no inputs, which no cycle can hold."""
    for source in map(graph.producer, graph.reads(node)):
        if source and (source.inputs or source.bodies) and source.block == node.block:
            yield source


def _runs_forward(graph: Graph, nodes: Iterable[Node]) -> bool:
    return all(source.position <= node.position for node in nodes for source in _sources(graph, node))


def _cycle(graph: Graph, starts: Iterable[Node], level_only: bool) -> list[NodeId] | None:
    needs: dict[NodeId, list[NodeId]] = {}
    waiting = list(starts)
    while waiting:
        node = waiting.pop()
        if node.id not in needs:
            sources = [
                each for each in _sources(graph, node) if not level_only or each.position == node.position
            ]
            needs[node.id] = [each.id for each in sources]
            waiting += sources
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None
