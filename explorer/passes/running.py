"""Running one pass on one graph, and checking the result at a cost that follows what it changed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any
from weakref import WeakSet

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId
from explorer.ir.table import Table
from explorer.ops.apply import apply_rule, op_of
from explorer.ops.passthrough import is_passthrough
from explorer.passes.base import Pass
from explorer.passes.failure import PassFailedError, calls_of
from explorer.passes.journal import Declined, Edit, Place, Rewrite, Source, replay
from explorer.passes.printing import Printed, keeping_output
from explorer.passes.retyping import Retypings
from explorer.passes.rewriter import Evaluator, Rewriter
from explorer.shapes.infer import infer, inferred_aside
from explorer.support.errors import Cancelled, ExplorerError
from explorer.support.garbage_collection import collector_paused
from explorer.support.walking import reachable

# Tables in which no edge runs back to an earlier position. There, only level edges can form a cycle.
_running_forward: WeakSet[Table[Node]] = WeakSet()


@dataclass(frozen=True, eq=False)
class Outcome:
    applied: Pass | None
    start: Graph
    graph: Graph
    recorded: Sequence[Rewrite] | None = None  # None if the graph was made whole.
    declined: Sequence[Declined] = ()
    skipped: str | None = None
    printed: Sequence[Printed] = ()

    @cached_property
    def rewrites(self) -> Sequence[Rewrite]:
        with collector_paused():
            return self._derive_rewrites() if self.recorded is None else self.recorded

    def graph_after(self, count: int) -> Graph:
        """The graph once the first `count` rewrites are made."""
        return self.graph if count >= len(self.rewrites) else replay(self.start, self.rewrites[:count])

    def _derive_rewrites(self) -> Sequence[Rewrite]:
        """Inference, which changes facts alone, reads as one rewrite a node; anything else as one in all."""
        before, after = self.start, self.graph
        if before is after:
            return []
        code = getattr(self.applied and self.applied.function, "__code__", None)
        source = Source(code.co_filename, code.co_firstlineno) if code else Source("", 0)
        edits = [
            *_edits("node", before.nodes, after.nodes),
            *_edits("value", before.values, after.values),
            *_edits("block", before.blocks, after.blocks),
        ]
        if not edits:
            return Retypings(before, after, source)
        reason = (self.applied and self.applied.summary) or "the graph was replaced"
        header: Edit = "header", 0, before.header, after.header
        return [Rewrite(reason, (), source, (*edits, *_edits("fact", before.facts, after.facts), header))]


def _edits(place: Place, before: Table[Any], after: Table[Any]) -> list[Edit]:
    return [(place, *change) for change in before.changes(after)]


def _without_solved_problems(before: Graph, after: Graph) -> Graph:
    """Once the last tensor whose data was missing has gone, the model is whole."""
    kept = tuple(problem for problem in after.problems if problem.kind != "weights")
    solved = len(kept) < len(after.problems) and not after.lacks_weights and before.lacks_weights
    return replace(after, problems=kept) if solved else after


def run_pass(
    applied: Pass,
    graph: Graph,
    evaluator: Evaluator | None = None,
    tick: Callable[[int], None] | None = None,
    first: Graph | None = None,
) -> Outcome:
    """Raises PassError if the pass fails. Graphs are immutable, so nothing is changed then."""
    rewriter: Rewriter | None = None
    printed: list[Printed] = []
    try:
        with collector_paused(), keeping_output(printed, lambda: rewriter.at if rewriter else None):
            if (reason := applied.skip_reason(graph)) is not None:
                return Outcome(applied, graph, graph, (), skipped=reason, printed=printed)
            applied.check_complete()
            start = inferred_aside(graph) if applied.is_edit else graph  # A page may have inferred it.
            start = infer(start) if applied.needs_shapes else start
            rewriter = Rewriter(start, evaluator, tick)
            rewriter.first = first or start
            whole = rewriter.run(applied)
            if whole is not None and applied.at is not None:
                raise ExplorerError("it works on the whole graph, so it cannot be applied at chosen nodes")
            if whole is None and not rewriter.rewrites:
                return Outcome(applied, graph, graph, (), rewriter.declined, printed=printed)
            result = rewriter.graph.freeze() if whole is None else whole
            if fault := _find_fault(start, result, look_for_cycles=not applied.built_in):
                raise ExplorerError(f"it left an invalid graph: {fault}")
            result = _without_solved_problems(start, result)
            if result.inference is not None and (applied.is_edit or result.nodes is not start.nodes):
                result = infer(result)
            if not (applied.built_in or applied.starts_baseline) and (fault := _find_conflict(start, result)):
                raise ExplorerError(f"it left an invalid graph: {fault}")
            recorded = rewriter.rewrites if whole is None else None
            return Outcome(applied, start, result, recorded, rewriter.declined, printed=printed)
    except Cancelled:
        raise
    except Exception as error:
        place = f" at {rewriter.at.label}" if rewriter and rewriter.at else ""
        cause = str(error) if isinstance(error, ExplorerError) else f"{type(error).__name__}: {error}"
        failure = PassFailedError(f"{graph.header.title}: pass '{applied.name}' failed{place}: {cause}")
        failure.calls, failure.printed = calls_of(error), printed
        failure.node = rewriter.at if rewriter else None
        raise failure from error


def _find_fault(before: Graph, after: Graph, look_for_cycles: bool) -> str | None:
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


def _find_conflict(before: Graph, after: Graph) -> str | None:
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
    readers = [reader for node in touched for reader in after.consumers(node)]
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
    @cache
    def needs(key: NodeId) -> list[NodeId]:
        node = graph.nodes[key]
        return [each.id for each in _sources(graph, node) if not level_only or each.position == node.position]

    met = reachable((node.id for node in starts), needs)
    try:
        TopologicalSorter({key: needs(key) for key in met}).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None
