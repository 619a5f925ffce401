"""Giving each step from one baseline to the next its verdict.

One run of the baseline captures what the changed regions read. A step whose regions agree on those
values needs no run of its own. The whole graph is run where they do not, and at the end.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from explorer.ir.cancelling import check_cancelled
from explorer.ir.errors import WeightsError
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.text import counted
from explorer.ir.types import Type
from explorer.runtime.errors import InputError, RunError
from explorer.runtime.program import Settings
from explorer.session.step import Step
from explorer.session.verification.local import Captured, Finding, check_region
from explorer.session.verification.noise import rounding_explains
from explorer.session.verification.outputs import (
    compare_draws,
    compare_interfaces,
    compare_order,
    compare_runs,
)
from explorer.session.verification.region import Pair, Region, find_region
from explorer.session.verification.report import StepVerdict, Verdict
from explorer.session.verification.tolerance import Mismatch, Tolerance
from explorer.session.verification.trial import Inferences, Run, Trial

_CANNOT_RUN = RunError, WeightsError
_MOST_SUSPECTS = 8  # Each step or rewrite that is suspected and then cleared costs a run of the whole graph.
_AMPLIFIED = "{} agrees up to rounding, which the model amplifies: {}"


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
        self._steps, self._settings, self._settle = steps, settings, settle
        self._tolerance = replace(tolerance, forgives_noise=True)
        # A loose tolerance is for outputs. Inside, it would pass off a real error as rounding.
        self._strict = list(dict.fromkeys([Tolerance(precision=tolerance.precision), tolerance]))
        self._trial = Trial([step.graph for step in steps.values()], settings)
        graphs = {index: step.graph for index, step in steps.items()}
        self._regions = {
            index: _region(graphs[index - 1], graph) for index, graph in graphs.items() if index - 1 in graphs
        }
        self._anchor: Run  # The last run of a whole graph.
        self._graph: Graph  # The last that is known to run, and whose values are captured.
        self._captured: Captured = ()
        # The steps since the anchor, with the tensors that each rounds differently.
        self._pending: dict[int, Mapping[Pair, Type]] = {}

    def verify(self, inputs: Inferences | None, seed: int) -> None:
        started, failure = False, ""
        for index in self._steps:
            check_cancelled()
            region = self._regions.get(index)
            if failure and region is not None and region.is_empty:
                self._say(index, "undecided", failure)
                continue
            try:
                if started:
                    self._check(index)
                else:
                    self._start(index, inputs, seed)
                    started = True
                failure = ""
            except _CANNOT_RUN as error:
                if isinstance(error, InputError) and inputs is not None and index == 0:
                    raise
                failure = str(error)
                # A pass has changed what the model takes. Another file may just name its inputs otherwise.
                is_pass = started and self._steps[index].graph.lineage is self._graph.lineage
                self._say(
                    index, "different" if is_pass and isinstance(error, InputError) else "undecided", failure
                )
        if started:
            self._confirm()

    def _start(self, index: int, inputs: Inferences | None, seed: int) -> None:
        run = self._trial.start(self._steps[index].graph, inputs, self._wanted(index), seed)
        self._rest_on(run)
        if run.is_blind:
            raise RunError("every output is NaN on these inputs, so there is nothing to compare")
        if index != min(self._steps):
            self._say(index, "undecided", "no step before it could be run")
        else:
            self._say(index, "baseline", "meant to change results" if index else "later steps start from it")

    def _check(self, index: int) -> None:
        graph, planned = self._steps[index].graph, self._regions[index]
        region = planned if planned and planned.before is self._graph else _region(self._graph, graph)
        finding = self._locally(region, self._captured)
        if region is None or finding is None or finding.mismatch is not None:
            self._check_whole(index, finding and finding.mismatch)
            return
        wanted = self._wanted(index) | self._roots
        self._captured = [
            {key: values[key] for key in wanted if key in values} for values in finding.captured
        ]
        self._graph = graph
        if self._pending or not region.is_empty:
            self._pending[index] = finding.rounded
        if untaken := finding.untaken:
            self._say(
                index, "undecided", f"in a branch that the inputs do not take, {untaken}", untaken.tensor
            )
        else:
            self._say(index, "equal", _agreement(region, finding))

    def _check_whole(self, index: int, inside: Mismatch | None) -> None:
        step, captured = self._steps[index], self._captured
        old = self._confirm()
        new = self._trial.follow(step.graph, old, self._wanted(index))
        self._rest_on(new)
        outside = compare_runs(old, new, self._tolerance)
        fresh = [node for node in new.draws if node.id not in new.replayed]
        # Two files may well list their outputs in different orders. A pass has no cause to change it.
        reordered = compare_order(old.graph, new.graph) if step.applied else None
        if outside is None and (ports := compare_interfaces(old, new) or reordered):
            self._convict(index, int(len(step.rewrites) == 1), ports, ports)
        elif outside is None:
            self._excuse(index, old, new, inside)
        elif fresh:
            self._say(index, "undecided", f"{outside}, but the draws of {fresh[0].label} cannot be replayed")
        elif (
            inside is None
            and outside.is_numeric
            and rounding_explains(self._trial, old, new, outside.tensor, {})
        ):
            self._say(index, "undecided", f"{outside}, but rounding in the inputs changes it as much")
        else:
            self._blame(index, old, captured, inside or outside, outside)

    def _excuse(self, index: int, old: Run, new: Run, inside: Mismatch | None) -> None:
        """The outputs agree. That settles it, unless they could not have shown a difference."""
        if hidden := compare_draws(old, new, self._tolerance):
            self._say(index, "undecided", f"{hidden}, and a random op reads it", hidden.tensor)
        elif inside and (faint := compare_runs(old, new, replace(self._tolerance, forgives_noise=False))):
            self._say(
                index, "undecided", f"{faint}: too small to tell from rounding; give atol=", faint.tensor
            )
        else:
            self._say(
                index, "equal", f"the outputs agree, though {inside}" if inside else "the outputs agree"
            )

    def _blame(self, index: int, old: Run, captured: Captured, inside: Mismatch, outside: Mismatch) -> None:
        """Bisect the step's rewrites for one that is wrong on its own and changes the outputs."""
        step, start, done = self._steps[index], old, 0
        count, rounded = len(step.rewrites), dict[Pair, Type]()

        def is_wrong(made: int) -> bool:
            graph = step.graph_after(made)
            if (finding := self._locally(_region(old.graph, graph), captured)) is None:
                return self._differs(graph, old) is not None
            rounded.update(finding.rounded)
            return finding.mismatch is not None

        follows = self._steps[index - 1].graph is old.graph
        with suppress(*_CANNOT_RUN):
            for _ in range(_MOST_SUSPECTS if count and follows else 0):
                suspect = bisect_left(range(count + 1), True, done + 1, key=is_wrong)
                if suspect > count:
                    if not self._fails_noise_test(index, start, self._anchor, rounded, outside):
                        self._say(index, "equal", _AMPLIFIED.format("each rewrite", outside))
                    return
                before, after = step.graph_after(suspect - 1), step.graph_after(suspect)
                region = _region(before, after)
                wanted = self._wanted(index - 1) | (region.inputs if region else set())
                if suspect > done + 1:
                    old = self._trial.follow(before, old, wanted)
                    captured = old.values
                alone = self._locally(region, captured)
                new = self._anchor if suspect == count else self._trial.follow(after, old, wanted)
                if (alone is None or alone.mismatch) and (shown := compare_runs(old, new, self._tolerance)):
                    self._convict(index, suspect, (alone and alone.mismatch) or shown, shown)
                    return
                old, captured, done = new, new.values, suspect
        self._convict(index, 0, inside, outside)

    def _confirm(self) -> Run:
        """Run the whole of the graph that the pending steps led to."""
        old, pending, self._pending = self._anchor, self._pending, {}
        if not pending:
            old.graph = self._graph  # The same computation, perhaps with other facts.
            return old
        try:
            new = self._anchor = self._trial.follow(self._graph, old)
            if outside := compare_runs(old, new, self._tolerance):
                self._account_for(outside, old, new, pending)
        except _CANNOT_RUN as error:
            broken = _first(list(pending), lambda each: not self._runs(each, old))
            for index in pending:
                if index >= broken:
                    self._say(index, "undecided", str(error))
            self._rest_on(old)
            return old
        return new

    def _account_for(
        self, outside: Mismatch, old: Run, new: Run, pending: Mapping[int, Mapping[Pair, Type]]
    ) -> None:
        """Every region agreed, yet the outputs do not."""
        sites = {key: type_ for rounded in pending.values() for (_, key), type_ in rounded.items()}
        if sites and rounding_explains(self._trial, new, old, outside.tensor, sites):
            first = next(index for index in pending if pending[index])
            self._say(first, "equal", _AMPLIFIED.format("it", outside))
            return
        left = list(pending)
        for _ in range(_MOST_SUSPECTS):
            index = _first(left, lambda each: self._differs(self._steps[each].graph, old))  # noqa: B023
            before = old if index == left[0] else self._trial.follow(self._steps[index - 1].graph, old)
            after = self._trial.follow(self._steps[index].graph, old)
            if (shown := compare_runs(before, after, self._tolerance)) is None:
                self._say(index, "undecided", f"it is within the tolerance, but the steps add up: {outside}")
            elif self._fails_noise_test(index, before, after, pending[index], shown):
                return
            else:
                self._say(index, "equal", _AMPLIFIED.format("it", shown))
            old, left = after, left[left.index(index) + 1 :]
            if not (left and compare_runs(old, new, self._tolerance)):
                return

    def _fails_noise_test(
        self, index: int, before: Run, after: Run, rounded: Mapping[Pair, Type], shown: Mismatch
    ) -> bool:
        """For a step whose regions all but agree. One that fails is given its verdict here."""
        step, sites = self._steps[index], {key: type_ for (key, _), type_ in rounded.items()}
        if rounding_explains(self._trial, before, after, shown.tensor, sites):
            return False
        if not sites:  # The runtime itself may round differently: it packs constant weights, and fuses.
            self._say(index, "undecided", f"what it changed agrees exactly, yet {shown}")
            return True
        numbers = range(1, len(step.rewrites) + 1)
        suspect = (
            _first(numbers, lambda made: self._differs(step.graph_after(made), before)) if numbers else 0
        )
        sole = before.graph.values.get(next(iter(sites))) if len(sites) == 1 else None
        self._convict(index, suspect, Mismatch(sole.name, "changes very little") if sole else shown, shown)
        return True

    def _convict(self, index: int, number: int, cause: Mismatch, effect: Mismatch) -> None:
        """`number` counts the step's rewrites from 1. It is 0 if none can be singled out."""
        step = self._steps[index]
        reason = str(effect) if cause.tensor == effect.tensor else f"{cause}, and so {effect}"
        verdict = StepVerdict(index, step.name, "different", reason, cause.tensor)
        if number:
            rewrite, before = step.rewrites[number - 1], step.graph_after(number - 1)
            matched = [before.nodes[key].label for key in rewrite.matched[:1] if key in before.nodes]
            rule = " at ".join([f'"{rewrite.reason}"', *matched])
            if matched or len(step.rewrites) > 1:  # Else it is the whole step, such as a user's function.
                reason = f"rewrite {number:,} of {len(step.rewrites):,}, {rule} ({rewrite.source}): {reason}"
            verdict = verdict._replace(reason=reason, rewrite=rewrite, rewrite_index=number - 1)
        self._settle(verdict)

    def _differs(self, graph: Graph, reference: Run) -> Mismatch | None:
        return compare_runs(reference, self._trial.follow(graph, reference), self._tolerance)

    def _runs(self, index: int, reference: Run) -> bool:
        try:
            self._trial.follow(self._steps[index].graph, reference)
        except _CANNOT_RUN:
            return False
        return True

    def _locally(self, region: Region | None, captured: Captured) -> Finding | None:
        """None where a region cannot be run on its own."""
        try:
            return check_region(region, captured, self._strict, self._settings) if region else None
        except _CANNOT_RUN:
            return None

    def _rest_on(self, run: Run) -> None:
        self._anchor, self._graph, self._pending = run, run.graph, {}
        self._captured = run.values
        if run.runtime is not None:
            self.runtimes[run.runtime] = None

    @property
    def _roots(self) -> set[ValueId]:
        """The captured values from which any other can be computed."""
        run = self._anchor
        drawn = {key for node in run.draws for key in node.outputs if key is not None}
        return {*run.graph.main.inputs, *drawn, *(key for slot in run.slots.values() for key in slot.reads)}

    def _wanted(self, index: int) -> set[ValueId]:
        """What the steps after `index` read, as far as the first that needs a run of its own."""
        wanted: set[ValueId] = set()
        while (index := index + 1) in self._regions and (region := self._regions[index]) is not None:
            wanted |= region.inputs
        return wanted

    def _say(
        self, index: int, verdict: Verdict | Literal["baseline"], reason: str, tensor: str | None = None
    ) -> None:
        self._settle(StepVerdict(index, self._steps[index].name, verdict, reason, tensor))


def _agreement(region: Region, finding: Finding) -> str:
    if region.is_empty:
        return "no computation changed"
    if not region.pairs:
        return "the same ops compute the same values"
    verb = "agrees" if len(region.pairs) == 1 else "agree"
    how = "up to rounding" if finding.rounded else "exactly"
    return f"{counted(len(region.pairs), 'changed tensor')} {verb} {how}"


def _first(candidates: Sequence[int], is_bad: Callable[[int], object]) -> int:
    """The first that is bad, by bisection. The last is known to be."""
    return candidates[
        bisect_left(candidates, True, hi=len(candidates) - 1, key=lambda each: bool(is_bad(each)))
    ]


def _region(before: Graph, after: Graph) -> Region | None:
    try:
        return find_region(before, after)
    except WeightsError:  # Comparing constants reads them. Running the graph will say what is wrong.
        return None
