"""Cutting a bad step down to the smallest model that still shows the difference, for a bug report."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from explorer.dialects.files import write_model
from explorer.ir.draft import Draft
from explorer.ir.extract import extract
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.table import Table
from explorer.ir.text import counted
from explorer.passes.running import run_pass
from explorer.plugins.dialect import dialect_named
from explorer.runtime.evaluator import WorkerEvaluator
from explorer.runtime.inputs import GivenInputs, type_of, unsized_type_of
from explorer.runtime.program import Settings
from explorer.session.history import History
from explorer.session.masking import mask_folders
from explorer.session.measurements.capture import Capture, capture
from explorer.session.step import Step
from explorer.session.tracing.recorder import TracedHistory
from explorer.session.verification import verify
from explorer.session.verification.change import Pair
from explorer.session.verification.flow import comes_from_source
from explorer.session.verification.outputs import compare_runs, paired_outputs
from explorer.session.verification.tolerance import Tolerance
from explorer.session.verification.trial import Trial
from explorer.support.cancelling import cancellable
from explorer.support.errors import Cancelled, ExplorerError
from explorer.support.saving import replacing

_SUSPECTS = 4  # How many wrong tensors are tried. Each try runs the pass again.
_BALANCING_MOVES = 32

Repeat = Callable[[Graph], Graph | None]  # Runs the step's pass on another graph. None if it is idle.


class _Case(NamedTuple):
    before: Graph
    after: Graph
    inputs: dict[str, Any]
    difference: str


@dataclass(frozen=True, repr=False)
class Reduction:
    step: str
    before: Path
    after: Path
    inputs: Path
    nodes: int  # In the model before.
    difference: str
    repeated: bool  # Whether `after` is what the pass makes of `before`, and not just cut from its result.

    def __repr__(self) -> str:
        made = f"the same part of the model after {self.step}; the part alone may not set it off"
        if self.repeated:
            made = f"what {self.step} makes of it"
        return (
            f"{self.before.name}: {counted(self.nodes, 'node')}\n{self.after.name}: {made}\n"
            f"On {self.inputs.name}, {self.difference}."
        )


def reduce_step(
    history: History, folder: Path, index: int | None, inputs: GivenInputs, tolerance: Tolerance, seed: int
) -> Reduction:
    """`index` defaults to the first step that verification finds different."""
    with history.changing(), cancellable(history.cancelled):
        if index is None:
            index = history.verify(inputs, tolerance.rtol, tolerance.atol, seed).first_bad_step
            if index is None:
                title = history.graph.header.title
                raise ExplorerError(f"{title}: no step is different, so there is nothing to reduce")
        step = history.steps[history.checked_index(index)]
        if step.parent is None:
            raise ExplorerError("step 0 is the loaded model; name a step that changed it")
        # A step that cannot run is no reference; verification skips it too.
        start = step.parent
        while start.verdict == "undecided" and start.parent is not None and not _runs(start, history):
            start = start.parent
        settings = history.runner.settings
        if inputs is None:  # A difference may show only on a few of the inputs that verification tries.
            steps = [Step(start.name, start.graph), Step(step.name, step.graph)]
            inputs = verify(steps, None, tolerance.rtol, tolerance.atol, seed, settings=settings).witness
        runs = capture(start.graph, step.graph, inputs, seed, (settings, settings))
        search = _Search(runs, replace(tolerance, precision=settings.precision), settings, history)
        repeat = _repeater(history, step)
        case = search.smallest(repeat) if repeat else None
        repeated = case is not None
        if (case := case or search.smallest(None)) is None:
            raise ExplorerError(
                f"{step.graph.header.title}: step {index} ({step.name}) shows no difference on these inputs"
            )
        return _save(case, step.name, repeated, folder)


def _runs(step: Step, history: History) -> bool:
    try:
        Trial([step.graph], history.runner.settings).start(step.graph, None)
    except Cancelled:
        raise
    except ExplorerError:
        return False
    return True


def _repeater(history: History, step: Step) -> Repeat | None:
    if (applied := step.applied) is not None:
        return lambda graph: run_pass(applied, graph, WorkerEvaluator(history.runner.settings)).graph
    # A tool that runs in this process starts from the user's own object, of which there are no parts.
    if isinstance(history, TracedHistory) and step in history.traced and history.tool.run is None:
        return history.repeater(step)
    return None


class _Search:
    """Looks for a wrong tensor and a cut above it, such that the part between still goes wrong."""

    def __init__(self, runs: Capture, tolerance: Tolerance, settings: Settings, history: History) -> None:
        self._runs, self._tolerance, self._settings, self._history = runs, tolerance, settings, history
        self._before, self._after = runs.old.graph, runs.new.graph
        self._wrong: dict[Pair, int] = {}  # With the first inference in which each is.
        for pair in runs.pairs:
            turns = (turn for turn, both in enumerate(runs.arrays(pair)) if tolerance.difference(*both))
            if (turn := next(turns, None)) is not None:
                self._wrong[pair] = turn
        self._tries = 0

    def smallest(self, repeat: Repeat | None) -> _Case | None:
        for pair in self._suspects():
            for cut in self._cuts(pair):
                self._history.progress("reduce", self._tries)
                self._tries += 1
                try:
                    if case := self._attempt(pair, cut, repeat):
                        return case
                except Cancelled:
                    raise
                except ExplorerError:  # The part does not run alone, or the tool refuses it.
                    continue
        return None

    def _suspects(self) -> list[Pair]:
        """Wrong tensors that lead to a wrong output, earliest first, and then that output."""
        before, after = self._before, self._after
        outputs = [(was, now) for _, was, now in paired_outputs(self._runs.old, self._runs.new)]
        ends = [pair for pair in self._wrong if pair in outputs]
        if not ends:
            return []
        end = min(ends, key=self._wrong.__getitem__)
        right = {pair[0] for pair in self._runs.pairs if pair not in self._wrong}
        part = extract(before, [end[0]], list(right))

        def keeps_its_meaning(key: ValueId) -> bool:
            """A pass may move a scale or a transpose along, but then it changes the readers too."""
            readers = (node for node in before.readers(key) if node.id in after.nodes)
            return any(node.inputs == after.nodes[node.id].inputs for node in readers)

        inner = [pair for pair in self._wrong if pair[0] in part.values and pair != end]
        inner.sort(key=self._wrong.__getitem__)
        return [*islice((pair for pair in inner if keeps_its_meaning(pair[0])), _SUSPECTS), end]

    def _cuts(self, pair: Pair) -> Iterator[Collection[ValueId]]:
        """Each twice as far upstream as the last, since a pass may need to see more than it changes."""
        before, after, turn = self._before, self._after, self._wrong[pair]
        values = self._runs.old.values[turn]
        # The cut always holds what cannot be computed again, and starts with all that is still right.
        fixed = {key for key in values if comes_from_source(before, key) or comes_from_source(after, key)}
        fixed = (fixed | values.keys() & {*before.required_inputs, *after.required_inputs}) - {pair[0]}
        shared = (old for old, new in self._runs.pairs if old == new)
        right = {key for key in shared if self._wrong.get((key, key), turn + 1) > turn}
        free, depth = self._balanced(pair, right - fixed, fixed), 1
        while True:
            border = free.intersection(before.stops([pair[0]], free | fixed))
            if not border or depth.bit_count() == 1:
                yield free | fixed
            if not border:
                return
            free, depth = free - border, depth + 1

    def _balanced(self, pair: Pair, free: set[ValueId], fixed: set[ValueId]) -> set[ValueId]:
        """Move the cut upstream until both sides read the same, if that is near."""
        ranks, left = {old: rank for rank, (old, _) in enumerate(self._runs.pairs)}, free.copy()
        for _ in range(_BALANCING_MOVES):
            cut = left | fixed
            one_sided = left & ({*self._before.stops([pair[0]], cut)} ^ {*self._after.stops([pair[1]], cut)})
            if not one_sided:
                return left
            left.remove(max(one_sided, key=ranks.__getitem__))
        return free

    def _attempt(self, pair: Pair, cut: Collection[ValueId], repeat: Repeat | None) -> _Case | None:
        turn = self._wrong[pair]
        values = self._runs.old.values[turn]
        old, new = self._runs.arrays(pair)[turn]
        ends = (self._before, pair[0]), (self._after, pair[1])
        met = sorted({key for graph, end in ends for key in graph.stops([end], cut)})
        before = _part(self._before, pair[0], met, values, old)
        after = repeat(before) if repeat else _part(self._after, pair[1], met, values, new)
        if after is None:
            return None
        fed = ((graph, key) for graph in (before, after) for key in graph.required_inputs)
        inputs = {graph.values[key].name: values[key] for graph, key in fed if key in met}
        runs = []
        for graph in before, after:
            names = [graph.values[key].name for key in graph.required_inputs]
            own = {name: inputs[name] for name in names if name in inputs}
            runs.append(Trial([graph], self._settings).start(graph, [own]))
        mismatch = compare_runs(runs[0], runs[1], self._tolerance)
        return mismatch and _Case(before, after, inputs, str(mismatch))


def _part(graph: Graph, end: ValueId, cut: list[ValueId], values: dict[ValueId, Any], result: Any) -> Graph:
    """A model of its own. Where the graph does not know the type of an input, the data tells."""
    draft = Draft(replace(extract(graph, [end], [key for key in cut if key in graph.values]), facts=Table()))
    for key, data in ((end, result), *((key, values[key]) for key in draft.required_inputs)):
        value = draft.values[key]
        if isinstance(data, np.ndarray) and (value.declared.dtype is None or value.declared.shape is None):
            known = unsized_type_of(data) if key == end else type_of(data)
            draft.put_value(key, value._replace(declared=known))
    return draft.freeze()


def _save(case: _Case, step: str, repeated: bool, folder: Path) -> Reduction:
    paths = [
        folder / f"{name}{dialect_named(graph.header.dialect).suffix_for(graph)}"
        for name, graph in (("before", case.before), ("after", case.after))
    ]
    report = Reduction(
        step, paths[0], paths[1], folder / "inputs.npz", len(case.before.order()), case.difference, repeated
    )
    notes = folder / "report.txt"
    for path in (*paths, report.inputs, notes):
        if path.exists():
            raise ExplorerError(f"{path} exists already; name another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for graph, path in zip((case.before, case.after), paths, strict=True):
            write_model(graph, path)
            mask_folders(graph, path)
        with replacing(report.inputs, notes) as (arrays, text):
            np.savez(arrays, **case.inputs)
            text.write(f"{report}\n".encode())
    except OSError as error:
        raise ExplorerError(f"{folder}: {error.strerror or error}") from error
    return report
