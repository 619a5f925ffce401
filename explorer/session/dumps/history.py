"""A history with a step for each dump. It never parses a dump that nobody has asked about."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from explorer.ir.diff import Diff, diff_graphs
from explorer.ir.graph import GraphReader
from explorer.ir.records import NodeId, Problem
from explorer.passes.base import Pass
from explorer.passes.journal import Rewrite
from explorer.plugins.dumps import Dumps, Failure
from explorer.runtime.runner import Runner
from explorer.session.dumps.chain import Chain
from explorer.session.dumps.step import DumpStep
from explorer.session.matching import align
from explorer.session.step import Step
from explorer.session.tracing.recorded import Ending, PassRun, RecordedHistory
from explorer.support.cancelling import cancellable


class DumpHistory(RecordedHistory):
    reads_on_demand = True

    def __init__(
        self, dumps: Dumps, path: Path | None, runner_options: Mapping[str, Any], tool: str = "the compiler"
    ) -> None:
        self._chain = chain = Chain([each.read for each in dumps.passes if each.read], path)
        made: list[DumpStep] = []
        passes = []
        for dump in dumps.passes:
            if dump.read is not None:
                made.append(DumpStep(chain, len(made), dump, made[-1] if made else None))
            passes.append(PassRun(dump.name, None, made[-1] if dump.read else None))
        self._dumps = made
        ending = dumps.failure and self._ended(dumps.failure, tool)
        super().__init__(chain.graph(0), [], runner_options=runner_options)
        self.line, self._tips = [*made], [made[-1]]
        self.passes, self.traced, self.ending = passes[1:], [*made[1:]], ending
        self.is_complete = True

    def stand_alone(self, runner: Runner) -> None:
        super().stand_alone(runner)
        self._chain = self._chain.copy()
        for step in self._dumps:
            step.chain = self._chain
        self.observe(self._moved)

    def goto(self, index: int, rewrites: int | None = None) -> Step:
        """It reads first, so that a failure or an interrupt leaves the session where it was."""
        with self.changing(), cancellable(self.cancelled):
            self._chain.diff(_dump_of(self.line[self.checked_index(index)]))
            return super().goto(index, rewrites)

    def diff(self, before: int | Step, after: int | Step) -> Diff:
        old, new = self.step_at(before), self.step_at(after)
        if old.line()[0] is not self._dumps[0] or new.line()[0] is not self._dumps[0]:
            return super().diff(old, new)
        first, last = sorted(map(_dump_of, (old, new)))
        if last - first == 1:
            self._chain.link(last)
        if first in self._chain.run(last):
            return super().diff(old, new)
        # The steps between them stay unread, so the two are matched as any two models are.
        return diff_graphs(align(graph := new.graph, old.graph), graph)

    def origin(self, node: NodeId, graph: GraphReader | None = None) -> tuple[int, Rewrite | None]:
        with self.changing(), cancellable(self.cancelled):
            found = self._chain.locate(graph or self.graph, node)
            if found is None:  # The graph is one that a pass of ours made.
                found = _dump_of(self.line[-1]), node
                if not self._chain.has(*found):
                    return self._origin_among(node, range(found[0] + 1, len(self.line)))
            return self._walk(found[1], range(found[0], 0, -1)), None

    def follow(self, node: NodeId) -> None:
        with self.changing(), cancellable(self.cancelled):
            chain, last = self._chain, _dump_of(self.line[-1])
            holders = [each for each in chain.run(chain.focus) if chain.has(each, node)]
            if holders:
                self._walk(node, range(holders[0], 0, -1))
                self._walk(node, range(holders[-1], last))

    @property
    def followed(self) -> range:
        run, last = self._chain.run(_dump_of(self.current)), _dump_of(self.line[-1])
        return range(run.start, len(self.line) if last in run else run.stop)

    def at_hand(self, steps: list[Step]) -> list[Step]:
        run = self._chain.run(_dump_of(self.current))
        alive = (each for each in steps if not isinstance(each, DumpStep) or self._chain.is_alive(each.index))
        return [each for each in alive if _dump_of(each) in run]

    @contextmanager
    def all_read(self) -> Iterator[None]:
        with self.lock:
            self._chain.pin(focus := _dump_of(self.current))  # What is on screen keeps its ids.
            last, held = _dump_of(self.line[-1]), []
            for done, index in enumerate([*range(focus, 0, -1), *range(focus + 1, last + 1)]):
                self.progress("reading the dumps", done, last)
                held.append(self._chain.diff(index))
            was, self.reads_on_demand = self.reads_on_demand, False
            try:
                yield
            finally:
                self.reads_on_demand = was

    def _run(self, wanted: Pass, parent: Step) -> Step:
        with cancellable(self.cancelled):
            self._chain.pin(_dump_of(parent))
        return super()._run(wanted, parent)

    def _moved(self) -> None:
        self._chain.graph(index := _dump_of(self.current))
        self._chain.focus = index

    def _walk(self, node: NodeId, starts: range) -> int:
        """The farthest dump in one direction that has the node."""
        for done, at in enumerate(starts):
            self.progress("following the node", done, len(starts))
            if (partner := self._chain.partner(at, node, at + starts.step)) is None:
                return at
            node = partner
        return starts.stop if starts else starts.start

    def _ended(self, failure: Failure, tool: str) -> Ending:
        what = f"{tool} failed" + (f" in {failure.place}" if failure.place else "")
        told = f"{what}: {failure.cause}"
        self._chain.mark_last = lambda graph: Problem("failure", told, failure.find(graph))
        self._dumps[-1].note = told
        return Ending(self._dumps[-1], what, failure.cause)


def _dump_of(step: Step) -> int:
    """The dump that it is, or that it was made from."""
    while not isinstance(step, DumpStep):
        assert step.parent is not None
        step = step.parent
    return step.index
