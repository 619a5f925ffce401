"""Giving each step from one baseline to the next its verdict.

One run of the baseline captures what the changed regions read. A step whose regions agree on those
values needs no run of its own. The whole graph is run where they do not, and at the end.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from itertools import repeat

import numpy as np

from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.text import counted
from explorer.ir.types import Type
from explorer.ir.variables import variables
from explorer.ops.passthrough import is_passthrough, keeps_sub_graph
from explorer.runtime.errors import InputError, RunError, WorkerCrashError
from explorer.runtime.program import Compiled, Settings, has_unread_nodes, is_simulated
from explorer.session.step import Step
from explorer.session.verification.change import Change, Pair, Region, region_between
from explorer.session.verification.doubts import Doubt, Review, Severity, nearby_clues
from explorer.session.verification.judge import CANNOT_RUN, Judge, first_bad, is_fault
from explorer.session.verification.local import Captured, Finding, samples_of
from explorer.session.verification.outputs import compare_runs, describe_inputs
from explorer.session.verification.probes import Clues, Prober, Scope, Search
from explorer.session.verification.report import StepVerdict
from explorer.session.verification.tolerance import Tolerance
from explorer.session.verification.trial import Inferences, Run, Trial
from explorer.session.verification.wide_values import WideCheck
from explorer.support.cancelling import check_cancelled
from explorer.support.errors import WeightsError

_FEW_PROBES = 4


class Verifier:
    def __init__(
        self,
        steps: Mapping[int, Step],
        tolerance: Tolerance,
        settings: Settings,
        settle: Callable[[StepVerdict], None],
    ) -> None:
        """`steps` are by index, the baseline first. `settle` may hear of a step again, with a later word."""
        self.runtimes: dict[str, None] = {}
        self.doubts: dict[int, list[Doubt]] = {}  # About steps that were called equal.
        self.references: dict[int, int] = {}  # The step that each was compared with.
        self._steps, self._settings = steps, settings
        self._trial = Trial([step.graph for step in steps.values()], settings)
        self._judge = Judge(steps, self._trial, tolerance, settings, settle)
        self._tolerance = self._judge.tolerance
        self.verdicts, self.witnesses = self._judge.verdicts, self._judge.witnesses
        self._regions = {
            index: region_between(steps[index - 1].graph, steps[index].graph) for index in list(steps)[1:]
        }
        self._anchors: list[Run]  # The last runs of a whole graph. The first is on ordinary inputs.
        self._index: int  # The last step that is known to run, and whose values are captured.
        self._captured: Captured = ()
        # The steps since the anchors, with the tensors that each rounds differently.
        self._pending: dict[int, Mapping[Pair, Type]] = {}
        self._probes: list[Run] = []  # The baseline's runs, for their inputs.
        self._failure = ""  # Why the step before could not be run.
        self._prober: Prober | None = None
        self._is_search = self._is_hasty = self.was_too_hasty = False

    def verify(
        self,
        inputs: Inferences | None,
        seed: int,
        search: Search | None = None,
        clues: Clues | None = None,
        may_hurry: bool = False,
    ) -> None:
        """A `search` follows up the doubts of an earlier verification, by their `clues`.

        In a hurry, steps that agree on ordinary inputs are given the other probes all together.
        If that shows anything, `was_too_hasty` is set, and the verdicts are worth nothing.
        """
        self._random, self._is_search = np.random.default_rng(seed), search is not None
        graphs = [step.graph for step in self._steps.values()]
        changed = [region for region in self._regions.values() if not _changes_nothing(region)]
        if inputs is None:
            clues = clues or Clues(Change(graphs[0], graphs[-1]).marks)
            scope: Scope = "whole" if None in changed else "regions" if changed else "nothing"
            self._prober = Prober(graphs, seed, clues, self._settings, search=search, scope=scope)
            self._is_hasty = may_hurry and scope == "regions"
        with self._trial.expecting(graphs[-1]) if changed else nullcontext():
            self._go_through(inputs)

    def _go_through(self, inputs: Inferences | None) -> None:
        started = False
        for index in self._steps:
            check_cancelled()
            if self.was_too_hasty:
                return
            if self._failure and _changes_nothing(self._regions.get(index)):
                self._judge.say(index, "undecided", self._failure)
                continue
            try:
                if started:
                    self._check(index)
                else:
                    self._start(index, inputs)
                    started = True
            except CANNOT_RUN as error:
                if isinstance(error, InputError) and inputs is not None and index == 0:
                    raise
                self._failure = str(error)
                self._judge.say(index, "undecided", self._failure)
        if started:
            self._confirm(len(self._anchors) if self._is_hasty else 1)
        if started and not self.was_too_hasty:
            self._check_saved()

    def _start(self, index: int, inputs: Inferences | None) -> None:
        graph, wanted = self._steps[index].graph, self._wanted(index)
        if self._prober is None:
            runs = [self._trial.start(graph, inputs, wanted)]
        else:
            runs = self._trial.survey(graph, self._prober, wanted)
        self._set_reference(index, runs)
        # A heavy model has few probes, and starting again would cost more than they do.
        self._is_hasty &= len(runs) > _FEW_PROBES
        self._probes = [replace(run, turns=[]) for run in runs]
        if index != min(self._steps):
            self._judge.say(index, "undecided", "no step before it could be run")
        else:
            reason = "meant to change results" if index else "later steps start from it"
            self._judge.say(index, "baseline", reason)

    def _check(self, index: int) -> None:
        graph, planned = self._steps[index].graph, self._regions[index]
        self.references[index] = self._index
        region = planned if planned and planned.before is self._graph else region_between(self._graph, graph)
        change, wide, captured = Change(self._graph, graph), None, self._captured
        if region is not None and self._prober is not None and not self._is_search:
            wide = WideCheck(region, change, self._tolerance, self._settings, self._random)
        finding = self._judge.locally(region, captured, wide, self._is_hasty)
        roots = self._roots
        if region is None or finding is None or finding.mismatch is not None or not region.keeps_ports:
            if not self._check_whole(index, finding):
                return
        else:
            wanted = self._wanted(index) | roots
            self._captured = [each.only(wanted) for each in finding.kept]
            self._index, self._failure = index, ""
            if self._pending or not region.is_empty:
                self._pending[index] = finding.rounded
            self._judge.say(index, "equal", _agreement(region, finding))
        captured = finding.captured if finding else captured
        review = Review(change, region, finding, captured, self._anchors, self._tolerance, self._settings)
        found = list(review.untried(wide, self._prober.reach if self._prober else None))
        if not self._is_search:
            found += review.hidden(self._steps[min(self.references.values())].graph, roots)
            found += review.beyond_probes(wide) if self._prober else ()
        if found:
            self.doubts[index] = [*found, Doubt(Severity.SLIGHT, clues=nearby_clues(change))]

    def _check_whole(self, index: int, finding: Finding | None) -> bool:
        """Whether the step is equal."""
        captured = self._captured
        olds = self._confirm(len(self._anchors))
        if self.was_too_hasty:
            return False
        news = self._follow(self._steps[index].graph, olds, self._wanted(index))
        if not isinstance(news, list):
            self._fail(index, *news)
            return False
        self._set_reference(index, news)
        return self._judge.compare_whole(index, olds, news, finding, captured)

    def _check_saved(self) -> None:
        """What is run is cut down to what the outputs need, and told no types. A saved file is not."""
        if self._is_search or not self.references or self._failure:
            return
        ran = range(min(self.references.values()), self._index + 1)
        first, runs = self._steps[ran[0]].graph, self._probes

        @cache
        def refused(index: int) -> dict[int, RunError]:
            found = _refusals(self._steps[index].graph, runs, self._settings)
            excused = refused(ran[0]) if found and index != ran[0] else {}
            return {at: error for at, error in found.items() if at not in excused}

        is_widened = any(map(is_simulated, self.runtimes))
        if _is_at_risk(self._graph, first, self._settings, is_widened) and refused(ran[-1]):
            index = first_bad(ran[1:], refused)
            at, error = next(iter(refused(index).items()))
            is_new = self.verdicts[index].verdict != "different"
            if is_new and is_fault(error, first, self._steps[index], self._settings):
                self.witnesses[index] = runs[at].inputs
                reason = f"once saved, it fails: {error}{describe_inputs(runs[at])}"
                self._judge.say(index, "different", reason)

    def _fail(self, index: int, old: Run, error: Exception) -> None:
        self._judge.fail(index, old, error, is_first=not self._failure)
        self._failure = str(error)

    def _confirm(self, count: int) -> list[Run]:
        """Run the whole of the graph that the pending steps led to, on the first `count` probes."""
        olds, pending, self._pending = self._anchors, self._pending, {}
        if not pending:
            for old in olds:
                old.graph = self._graph  # The same computation, perhaps with other facts.
            return olds
        news = self._follow(self._graph, olds[:count])
        if self._is_hasty and (
            not isinstance(news, list) or any(map(compare_runs, olds[1:], news[1:], repeat(self._tolerance)))
        ):
            self.was_too_hasty = True
            return olds
        if not isinstance(news, list):
            failures = {}

            def fails(index: int) -> bool:
                if not isinstance(found := self._follow(self._steps[index].graph, [news[0]]), list):
                    failures[index] = found
                return index in failures

            broken = first_bad(list(pending), fails)
            self._set_reference(self.references[next(iter(pending))], olds)
            for index in pending:
                if index >= broken:
                    self._fail(index, *failures.get(index, news))
            return olds
        self._anchors = news
        if outside := compare_runs(olds[0], news[0], self._tolerance):
            try:
                self._judge.account_for(outside, olds[0], news[0], pending)
            except CANNOT_RUN as error:
                reason = f"{outside}, and a step before cannot be run: {error}"
                self._judge.say(max(pending), "undecided", reason)
        return news

    def _follow(
        self, graph: Graph, olds: Sequence[Run], wanted: Collection[ValueId] = (), tries: int = 2
    ) -> list[Run] | tuple[Run, Exception]:
        """The graph's runs, or else the first that it fails on."""
        try:
            news: Sequence[Run | Exception] = self._trial.follow_each(graph, olds, wanted)
        except CANNOT_RUN as error:
            news = [error]
        for old, new in zip(olds, news, strict=False):
            if isinstance(new, WorkerCrashError) and tries > 1:  # Something else may have killed it.
                return self._follow(graph, olds, wanted, tries - 1)
            if isinstance(new, Exception):
                return old, new
        return [new for new in news if isinstance(new, Run)]

    def _set_reference(self, index: int, runs: list[Run]) -> None:
        self._anchors, self._index, self._pending, self._failure = runs, index, {}, ""
        self._captured = samples_of(runs)
        if runs[0].runtime is not None:
            self.runtimes[runs[0].runtime] = None

    @property
    def _graph(self) -> Graph:
        return self._steps[self._index].graph

    @property
    def _roots(self) -> set[ValueId]:
        """The captured values from which any other can be computed."""
        run = self._anchors[0]
        drawn = {key for node in run.draws for key in node.results}
        return {*run.graph.main.inputs, *drawn, *(key for slot in run.slots.values() for key in slot.reads)}

    def _wanted(self, index: int) -> set[ValueId]:
        """What the steps after `index` read, as far as the first that needs a run of its own."""
        wanted: set[ValueId] = set()
        while (index := index + 1) in self._regions and (region := self._regions[index]) is not None:
            wanted |= region.inputs
        return wanted


def _agreement(region: Region, finding: Finding) -> str:
    if region.is_empty:
        return "no computation changed"
    if not region.pairs:
        return "the same ops compute the same values"
    verb = "agrees" if len(region.pairs) == 1 else "agree"
    how = "up to rounding" if finding.rounded else "exactly"
    return f"{counted(len(region.pairs), 'changed tensor')} {verb} {how}"


def _changes_nothing(region: Region | None) -> bool:
    return region is not None and region.is_empty and region.keeps_ports


def _is_at_risk(graph: Graph, reference: Graph, settings: Settings, is_widened: bool) -> bool:
    """Whether, once saved, it may fare worse than the reference, though what its outputs need has run."""
    if any(is_passthrough(node) or keeps_sub_graph(node) for node in graph.nodes):
        return False  # They are meant for another runtime.
    if is_widened and graph is not reference and not variables(graph):
        return True  # A simulation computes all in f32, where types that clash go unnoticed.
    return settings.backend(graph).may_refuse_saved(graph, reference)


def _refusals(graph: Graph, runs: Sequence[Run], settings: Settings) -> dict[int, RunError]:
    """The errors of the graph as it would be saved, by failing run. If it does not load, all fail."""
    names, errors = [graph.values[key].name for key in graph.main.inputs], {}
    with Compiled(graph, settings, as_saved=True) as compiled:
        try:
            compiled.load()
        except WeightsError:
            return {}
        except RunError as error:
            return dict.fromkeys(range(len(runs)), error)
        is_worth_running = settings.backend(graph).runs_unread_nodes and has_unread_nodes(graph)
        for index, run in enumerate(runs if is_worth_running else ()):
            try:
                if all(name in run.inputs[0] for name in names):
                    compiled.run([run.inputs[0][name] for name in names])
            except RunError as error:
                errors[index] = error
    return errors
