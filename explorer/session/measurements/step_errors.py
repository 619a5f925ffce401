"""Measuring the errors of one step against another."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.runtime.distance import ROUNDING, Distance
from explorer.runtime.errors import InputError, MissingRuntimeError, RunError
from explorer.runtime.inputs import GivenInputs
from explorer.runtime.program import Settings
from explorer.session.measurements.errors import Errors, LayerError
from explorer.session.measurements.own_errors import OwnErrors, Tally
from explorer.session.measurements.paired_runs import PairedRuns, Turn, watched_values


def measure_errors(
    before: Graph, after: Graph, inputs: GivenInputs, seed: int, settings: tuple[Settings, Settings]
) -> Errors:
    """Run two graphs of one lineage, each with its settings, on the same inputs."""
    runs = PairedRuns(before, after, inputs, seed, settings)
    found = _Measuring(runs)
    try:
        found.watch_all()
    except (InputError, MissingRuntimeError):
        raise
    except RunError as error:  # A runtime cannot hand out every kind of tensor.
        found = _Measuring(runs)
        found.totals |= _outputs_alone(runs)
        found.notes.append(f"only the outputs are compared, since watching the rest failed: {error}")
    else:
        if runs.minds_watching:
            found.correct_outputs(_outputs_alone(runs))
    return found.result()


class _Measuring:
    def __init__(self, runs: PairedRuns) -> None:
        self._runs = runs
        self.totals: defaultdict[ValueId, Distance] = defaultdict(Distance)
        self.notes: list[str] = []
        self._tallies: dict[ValueId, Tally] = {}
        self._same: dict[ValueId, list[ValueId]] = {}  # Values that take the worst error of others.
        self._own: OwnErrors | None = None
        self._ranks = True

    def watch_all(self) -> None:
        """Each turn is added up on another thread, while the runtime is busy with what comes next."""
        try:
            with closing(self._runs.turns()) as turns, ThreadPoolExecutor(1) as adder:
                jobs: list[Future[None]] = []
                for turn in turns:
                    while jobs:
                        jobs.pop().result()
                    jobs.append(adder.submit(self._add_totals, turn))
                    if self._ranks and (add := self._run_layers(turn)):
                        jobs.append(adder.submit(add))
                        del add
                    del turn  # So that the arrays go as soon as the jobs are done.
                for job in jobs:
                    job.result()
        finally:
            if self._own is not None:
                self._own.close()

    def correct_outputs(self, unwatched: dict[ValueId, Distance]) -> None:
        """Watching blocks fusions, and makes some runtimes round."""
        pairs = [(key, self.totals[key].error, each.error) for key, each in unwatched.items()]
        moved = [each for each in pairs if not abs(each[1] - each[2]) <= ROUNDING + each[2] / 100]
        for key, watched, plain in [each for each in moved if each[1] != each[2]][:1]:
            self.notes.append(
                "watching inner tensors changes how the runtime fuses or rounds: the error of the output "
                f"'{self._runs.after.values[key].name}' is {plain:.2g} as reported, but {watched:.2g} in "
                "the run that the other figures come from"
            )
        self.totals |= unwatched

    def result(self) -> Errors:
        graph = self._runs.after
        totals = self.totals | {key: each.total for key, each in self._tallies.items() if each.total}
        errors = {key: each.error for key, each in totals.items() if each.is_comparable}
        incomparable = len(totals) - len(errors)
        for key, others in self._same.items():
            if key not in totals and (known := [errors[each] for each in others if each in errors]):
                errors[key] = max(known)
        worst: dict[ValueId, Tally] = {}  # Of the quantised copies of each result.
        for tally in sorted(self._tallies.values(), key=lambda each: each.local.error):
            if tally.local.is_comparable and tally.end in errors and not tally.is_noise:
                worst[tally.value] = tally
        if noise := [each.node.label for each in self._tallies.values() if each.is_noise]:
            more = f" and {len(noise) - 1} more" * (len(noise) > 1)
            self.notes.append(f"not ranked, since both models give 0 but for rounding: {noise[0]}{more}")
        places = {node.id: place for place, node in enumerate(graph.walk())}
        layers = [
            _row(graph, tally, errors[tally.end])
            for tally in sorted(worst.values(), key=lambda each: (places[each.node.id], each.value))
        ]
        return Errors(graph, errors, layers, incomparable, self.notes, self._runs.runtime, self._runs)

    def _add_totals(self, turn: Turn) -> None:
        pairs, was, now = turn.counterparts, turn.old.values, turn.new.values
        outputs = {key: partner for partner, key in turn.outputs}
        for key, partner in outputs.items():
            self.totals[key].add(was[partner], pairs.real(key, now[key]))
        for signal in pairs.signals:
            for key in watched_values(pairs.after, signal) if signal.partner in was else ():
                if key in now and key not in outputs:
                    right, got = turn.arrays(signal, key)
                    is_early = signal.is_folded and key not in signal.ends
                    self.totals[key].add(right, signal.bounded(got) if is_early else got)
            if signal.links:
                copies = signal.values if signal.partner is not None else signal.values[1:]
                self._same |= dict.fromkeys(copies, signal.ends)
        for outer, inner in turn.new.path.aliases.items():
            if inner not in self._same.setdefault(outer, []):
                self._same[outer] = [*self._same[outer], inner]

    def _run_layers(self, turn: Turn) -> Callable[[], None] | None:
        try:
            if self._own is None or self._own.counterparts is not turn.counterparts:
                if self._own is not None:
                    self._own.close()
                self._own = OwnErrors(turn, self._runs.settings, self._tallies)
            return self._own.run(turn)
        except RunError as error:
            self._ranks = False
            self._tallies.clear()
            self.notes.append(f"no layer is ranked, since they cannot be run apart: {error}")
            return None


def _outputs_alone(runs: PairedRuns) -> dict[ValueId, Distance]:
    totals: defaultdict[ValueId, Distance] = defaultdict(Distance)
    with closing(runs.turns(only=())) as turns:
        for turn in turns:
            for was, now in turn.outputs:
                totals[now].add(turn.old.values[was], turn.counterparts.real(now, turn.new.values[now]))
    return totals


def _row(graph: Graph, tally: Tally, total: float) -> LayerError:
    own = tally.local
    return LayerError(
        graph.nodes[tally.node.id],
        graph.values[tally.value].name,
        tally.value,
        own.error,
        total,
        own.sqnr_db,
        own.cosine,
        tally.clipped / tally.size if tally.size else 0.0,
        tally.cause,
        parts=tuple(node.id for node in tally.nodes),
    )
