"""Running one pass on one graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from explorer.ir.graph import Graph
from explorer.ir.records import Node
from explorer.ir.table import Table
from explorer.ops.evaluator import Evaluator
from explorer.passes.base import Pass
from explorer.passes.checks import find_conflict, find_fault
from explorer.passes.record import Declined, Edit, Place, Rewrite, Source, replay
from explorer.passes.rewriter import Rewriter
from explorer.shapes.infer import infer
from explorer.support.errors import Cancelled, ExplorerError, PassError
from explorer.support.garbage_collection import collector_paused


@dataclass(frozen=True, eq=False)
class Outcome:
    applied: Pass | None
    start: Graph
    graph: Graph
    recorded: Sequence[Rewrite] | None = None  # None if the graph was made whole.
    declined: Sequence[Declined] = ()
    skipped: str | None = None

    @cached_property
    def rewrites(self) -> Sequence[Rewrite]:
        return list(self._derive_rewrites()) if self.recorded is None else self.recorded

    def graph_after(self, count: int) -> Graph:
        """The graph once the first `count` rewrites are made."""
        return self.graph if count >= len(self.rewrites) else replay(self.start, self.rewrites[:count])

    def _derive_rewrites(self) -> Iterator[Rewrite]:
        """Inference, which changes facts alone, reads as one rewrite a node; anything else as one in all."""
        before, after = self.start, self.graph
        if before is after:
            return
        code = getattr(self.applied and self.applied.function, "__code__", None)
        source = Source(code.co_filename, code.co_firstlineno) if code else Source("", 0)
        edits = [
            *_edits("node", before.nodes, after.nodes),
            *_edits("value", before.values, after.values),
            *_edits("block", before.blocks, after.blocks),
        ]
        facts = {edit[1]: edit for edit in _edits("fact", before.facts, after.facts)}
        if edits:
            reason = (self.applied and self.applied.summary) or "the graph was replaced"
            yield Rewrite(
                reason, (), source, (*edits, *facts.values(), ("header", 0, before.header, after.header))
            )
            return
        carried: list[Edit] = []  # Facts that change no type travel with the next that does.
        nodes: list[Node | None] = [None, *after.walk()]
        for node in nodes:
            results = node.outputs if node else [key for key in facts if after.values[key].producer is None]
            made = [key for key in results if key is not None and key in facts]
            carried += [facts[key] for key in made]
            retyped = [key for key in made if before.type(key) != after.type(key)]
            if retyped:
                reason = ", ".join(f"{after.values[key].name} is {after.type(key)}" for key in retyped[:4])
                yield Rewrite(reason, (node.id,) if node else (), source, tuple(carried))
                carried = []


def _edits(place: Place, before: Table[Any], after: Table[Any]) -> list[Edit]:
    return [(place, *change) for change in before.changes(after)]


def _without_solved_problems(before: Graph, after: Graph) -> Graph:
    """Once the last tensor whose data was missing has gone, the model is whole."""
    kept = tuple(problem for problem in after.problems if problem.kind != "weights")
    solved = len(kept) < len(after.problems) and not after.lacks_weights and before.lacks_weights
    return replace(after, problems=kept) if solved else after


def run_pass(
    applied: Pass, graph: Graph, evaluator: Evaluator | None = None, tick: Callable[[int], None] | None = None
) -> Outcome:
    """Raises PassError if the pass fails. Graphs are immutable, so nothing is changed then."""
    rewriter = None
    try:
        with collector_paused():
            if (reason := applied.skip_reason(graph)) is not None:
                return Outcome(applied, graph, graph, (), skipped=reason)
            start = infer(graph) if applied.needs_shapes else graph
            rewriter = Rewriter(start, evaluator, tick)
            whole = rewriter.run(applied)
            if whole is not None and applied.at is not None:
                raise ExplorerError("it works on the whole graph, so it cannot be applied at chosen nodes")
            if whole is None and not rewriter.rewrites:
                return Outcome(applied, graph, graph, (), rewriter.declined)
            result = rewriter.graph.freeze() if whole is None else whole
            if fault := find_fault(start, result, look_for_cycles=not applied.built_in):
                raise ExplorerError(f"it left an invalid graph: {fault}")
            result = _without_solved_problems(start, result)
            if result.inference is not None and result.nodes is not start.nodes:
                result = infer(result)
            if not (applied.built_in or applied.starts_baseline) and (fault := find_conflict(start, result)):
                raise ExplorerError(f"it left an invalid graph: {fault}")
            return Outcome(
                applied, start, result, rewriter.rewrites if whole is None else None, rewriter.declined
            )
    except Cancelled:
        raise
    except Exception as error:
        place = f" at {rewriter.at.label}" if rewriter and rewriter.at else ""
        cause = str(error) if isinstance(error, ExplorerError) else f"{type(error).__name__}: {error}"
        raise PassError(f"{graph.header.title}: pass '{applied.name}' failed{place}: {cause}") from error
