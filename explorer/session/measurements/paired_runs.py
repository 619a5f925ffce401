"""Running a step beside its reference one inference at a time, so that memory does not grow with them."""

from collections.abc import Collection, Generator, Mapping
from typing import Any, NamedTuple

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ops.meaning import is_source
from explorer.passes.counterparts import Counterparts, Signal, varying_values
from explorer.runtime.branches import Path, watchable_blocks
from explorer.runtime.executor import Execution
from explorer.runtime.inputs import GivenInputs, each_inference
from explorer.runtime.program import Settings
from explorer.session.verification.outputs import paired_outputs
from explorer.session.verification.trial import Side, Trial, side_by_side
from explorer.support.arguments import whole_number


class Turn(NamedTuple):
    """One inference of both."""

    old: Execution
    new: Execution
    outputs: list[tuple[ValueId, ValueId]]  # With what the variables store.
    counterparts: Counterparts  # Of the paths that the two took.

    def arrays(self, signal: Signal, key: ValueId) -> tuple[Any, Any]:
        """The reference of one of the signal's values, and that value as real numbers."""
        assert signal.partner is not None
        return self.old.values[signal.partner], self.counterparts.real(key, self.new.values[key])


class PairedRuns:
    def __init__(
        self, before: Graph, after: Graph, inputs: GivenInputs, seed: int, settings: tuple[Settings, Settings]
    ) -> None:
        self.before, self.after, self.settings = before, after, settings
        self.inputs = list(inputs) if isinstance(inputs, list) else inputs
        self.seed = whole_number(seed, "seed")
        # Known once it has run.
        self.minds_watching, self.count = False, 0
        self.runtime: str | None = None  # That of the step.
        self._generated: list[dict[str, Array]] | None = None

    def turns(self, only: Collection[ValueId] | None = None) -> Generator[Turn, None, None]:
        """It watches every tensor that has a reference, or `only` these. The outputs are always given."""
        first, second = (Trial([self.before, self.after], each) for each in self.settings)
        with first.executor(self.before) as old, second.executor(self.after) as new:
            wanted = self._wanted(only)
            if self.inputs is None and self._generated is None:
                self._generated = first.generated(self.seed, old, wanted[0]).inputs
            inferences = self._generated or each_inference(self.before, self.inputs)
            paths: tuple[Path, Path] | None = None
            for runs in side_by_side(Side(old, wanted[0]), Side(new, wanted[1]), inferences):
                was, now = (run.turns[-1]._replace(values=dict(run.turns[-1].values)) for run in runs)
                outputs = [(a, b) for _, a, b in paired_outputs(*runs) if b is not None]
                if paths != (was.path, now.path):
                    paths = was.path, now.path
                    counterparts = self._counterparts(*paths, outputs)
                self.minds_watching = old.minds_watching or new.minds_watching
                self.runtime, self.count = new.runtime, len(runs[1].turns)
                yield Turn(was, now, outputs, counterparts)

    def _wanted(self, only: Collection[ValueId] | None) -> tuple[list[ValueId], list[ValueId]]:
        """Which tensors have partners can depend on the branches, so with Ifs all are watched."""
        graphs = self.before, self.after
        if only is not None and not only:
            return [], []
        if any(len(watchable_blocks(graph)) > 1 for graph in graphs):
            return list(varying_values(self.before)), list(varying_values(self.after))
        signals = [each for each in Counterparts(*graphs).signals if each.partner is not None or each.links]
        signals = [each for each in signals if only is None or any(key in only for key in each.values)]
        sources = [
            [key for node in graph.order() if is_source(node) for key in node.results] for graph in graphs
        ]
        return (
            [*sources[0], *(each.partner for each in signals if each.partner is not None)],
            [*sources[1], *(key for each in signals for key in watched_values(self.after, each))],
        )

    @staticmethod
    def _counterparts(old: Path, new: Path, outputs: list[tuple[ValueId, ValueId]]) -> Counterparts:
        pairs = *((key, key) for key in (*old.aliases, *new.aliases)), *outputs
        on_path = ((old.source(was), new.source(now)) for was, now in pairs)
        known: Mapping[ValueId, ValueId] = {b: a for a, b in on_path if a is not None and b is not None}
        return Counterparts(old.graph, new.graph, known)


def watched_values(graph: Graph, signal: Signal) -> list[ValueId]:
    """A result that only its quantiser reads is measured after that, so that runtimes can fuse the two."""
    source, links = signal.source, {node.id for node in signal.links}
    is_hidden = signal.partner is not None and links.issuperset(graph.users(source))
    if is_hidden and not graph.is_output(source) and source not in graph.main.inputs:
        return signal.ends
    return list(dict.fromkeys((source, *signal.ends)))
