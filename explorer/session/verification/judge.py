"""The verdict on one step, once runs are in hand: whether a difference is real, and which rewrite made it."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from explorer.ir.graph import Graph
from explorer.ir.types import Type
from explorer.ops.meaning import UNKNOWN_OP, meaning
from explorer.ops.passthrough import is_passthrough
from explorer.runtime.errors import CompileError, InputError, MissingRuntimeError, RunError, UnsupportedError
from explorer.runtime.program import Settings
from explorer.session.step import Step
from explorer.session.verification.change import Pair, Region, region_between
from explorer.session.verification.local import Captured, Finding, check_region, samples_of
from explorer.session.verification.noise import (
    looked_up_rows,
    output_distance,
    rounding_explains,
    unexplained,
)
from explorer.session.verification.outputs import (
    Disagreement,
    compare_draws,
    compare_inputs,
    compare_interfaces,
    compare_order,
    compare_runs,
    describe_inputs,
)
from explorer.session.verification.report import StepVerdict, Verdict
from explorer.session.verification.tolerance import Mismatch, Tolerance
from explorer.session.verification.trial import Run, Trial
from explorer.session.verification.wide_values import WideCheck
from explorer.support.errors import WeightsError

CANNOT_RUN = RunError, WeightsError
_MOST_SUSPECTS = 8  # Each step or rewrite that is suspected and then cleared costs a run of the whole graph.
_GROSS = 0.25  # A relative change that no rounding makes, unless the model amplifies it.
_AMPLIFIED = "{} agrees up to rounding, which the model amplifies: {}"


class Judge:
    def __init__(
        self,
        steps: Mapping[int, Step],
        trial: Trial,
        tolerance: Tolerance,
        settings: Settings,
        settle: Callable[[StepVerdict], None],
    ) -> None:
        self.verdicts: dict[int, StepVerdict] = {}
        self.witnesses: dict[int, list[dict[str, Any]]] = {}
        self.tolerance = replace(tolerance, forgives_noise=True)
        # A loose tolerance is for outputs. Inside, it would pass off a real error as rounding.
        self._strict = list(dict.fromkeys([Tolerance(precision=tolerance.precision), tolerance]))
        self._steps, self._trial, self._settings, self._tell = steps, trial, settings, settle

    def compare_whole(
        self,
        index: int,
        olds: Sequence[Run],
        news: Sequence[Run],
        finding: Finding | None,
        captured: Captured,
    ) -> bool:
        """Whether the step is equal. `captured` has a sample for each inference of `olds`."""
        step, both = self._steps[index], list(zip(olds, news, strict=True))
        found = [(old, new, each) for old, new in both if (each := compare_runs(old, new, self.tolerance))]
        ordinary = found[0][2] if found and found[0][0] is olds[0] else None
        # Two files may well list their outputs in different orders. A pass has no cause to change it.
        reordered = compare_order(olds[0].graph, step.graph) if step.applied else None
        for old, new in () if ordinary else both:
            if ports := compare_interfaces(old, new) or reordered:
                self._report_difference(index, old, int(len(step.rewrites) == 1), ports, ports)
                return False
        if found and (fresh := [node for node in news[0].draws if node.id not in news[0].replayed]):
            reason = f"{found[0][2]}, but the draws of {fresh[0].label} cannot be replayed"
            self.say(index, "undecided", reason)
            return False
        owners = [run for run in olds for _ in run.turns]
        inside = finding.mismatch if finding else None
        shown_in = owners[finding.outcome.at] if finding and finding.outcome else None
        if real := self._beyond_rounding(found, finding, shown_in):
            old, new, outside = real[0]
            own = [sample for sample, owner in zip(captured, owners, strict=True) if owner is old]
            cause = inside if inside and old is shown_in else outside
            return self._blame(index, old, new, own, cause, outside)
        if ordinary is None:
            return self._settle_agreement(index, olds[0], news[0], inside)
        if finding is not None and inside is None and finding.rounded:
            self.say(index, "equal", _AMPLIFIED.format("it", ordinary))
            return True
        self.say(index, "undecided", f"{ordinary}, but rounding in the inputs changes it as much")
        return False

    def _beyond_rounding(
        self, found: list[Disagreement], finding: Finding | None, shown_in: Run | None
    ) -> list[Disagreement]:
        """The runs whose outputs differ by more than noise would. The region differs in `shown_in`."""
        is_exact = bool(finding and finding.outcome and finding.outcome.is_exact)
        certain = [
            (old, new, outside)
            for old, new, outside in found
            if (old is shown_in and (is_exact or not old.strain)) or not (outside.is_numeric or old.strain)
        ]
        if certain or not found:
            return certain
        if finding is None:
            sites = looked_up_rows(found[0][0].graph)
        else:
            sites = {pair[0]: type_ for pair, type_ in finding.rounded.items()}
        return unexplained(self._trial, found, sites)

    def _settle_agreement(self, index: int, old: Run, new: Run, inside: Mismatch | None) -> bool:
        """The outputs agree. That settles it, unless they could not have shown a difference."""
        if hidden := compare_draws(old, new, self.tolerance):
            self.say(index, "undecided", f"{hidden}, and a random op reads it", hidden.tensor)
        elif inside and (faint := compare_runs(old, new, replace(self.tolerance, forgives_noise=False))):
            reason = f"{faint}: too small to tell from rounding; give atol="
            self.say(index, "undecided", reason, faint.tensor)
        else:
            self.say(index, "equal", f"the outputs agree, though {inside}" if inside else "the outputs agree")
            return True
        return False

    def _blame(
        self, index: int, old: Run, last: Run, captured: Captured, inside: Mismatch, outside: Mismatch
    ) -> bool:
        """Bisect the step's rewrites for one that is wrong on its own and changes the outputs.

        Returns whether the step is equal after all.
        """
        step, start, done = self._steps[index], old, 0
        count, rounded = len(step.rewrites), dict[Pair, Type]()

        def is_wrong(made: int) -> bool:
            graph = step.graph_after(made)
            if (finding := self.locally(region_between(old.graph, graph), captured)) is None:
                return self._differs(graph, old) is not None
            rounded.update(finding.rounded)
            return finding.mismatch is not None

        follows = self._steps[index - 1].graph is old.graph
        with suppress(*CANNOT_RUN):
            for _ in range(_MOST_SUSPECTS if count and follows else 0):
                suspect = bisect_left(range(count + 1), True, done + 1, key=is_wrong)
                if suspect > count:
                    if self._fails_noise_test(index, start, last, rounded, outside):
                        return False
                    self.say(index, "equal", _AMPLIFIED.format("each rewrite", outside))
                    return True
                before, after = step.graph_after(suspect - 1), step.graph_after(suspect)
                region = region_between(before, after)
                wanted = captured[0].values.keys() | (region.inputs if region else set())
                if suspect > done + 1:
                    old = self._trial.follow(before, old, wanted)
                    captured = samples_of([old])
                alone = self.locally(region, captured)
                new = last if suspect == count else self._trial.follow(after, old, wanted)
                if (alone is None or alone.mismatch) and (shown := compare_runs(old, new, self.tolerance)):
                    self._report_difference(index, start, suspect, (alone and alone.mismatch) or shown, shown)
                    return False
                old, captured, done = new, samples_of([new]), suspect
        self._report_difference(index, start, 0, inside, outside)
        return False

    def fail(self, index: int, old: Run, error: Exception, is_first: bool) -> None:
        """The step cannot be run on inputs that an earlier one could. Only the first such is to blame."""
        if is_first and is_fault(error, old.graph, self._steps[index], self._settings):
            self.witnesses[index] = old.inputs
            retyped = compare_inputs(old.graph, self._steps[index].graph)
            self.say(index, "different", str(retyped or f"{error}{describe_inputs(old)}"))
        else:
            self.say(index, "undecided", str(error))

    def account_for(
        self, outside: Mismatch, old: Run, new: Run, pending: Mapping[int, Mapping[Pair, Type]]
    ) -> None:
        """Every region agreed, yet the outputs do not."""
        sites = {key: type_ for rounded in pending.values() for (_, key), type_ in rounded.items()}
        if sites and rounding_explains(self._trial, new, old, outside, sites):
            first = next(index for index in pending if pending[index])
            self.say(first, "equal", _AMPLIFIED.format("it", outside))
            return
        left = list(pending)
        for _ in range(_MOST_SUSPECTS):
            index = first_bad(left, lambda each: self._differs(self._steps[each].graph, old))  # noqa: B023
            before = old if index == left[0] else self._trial.follow(self._steps[index - 1].graph, old)
            after = self._trial.follow(self._steps[index].graph, old)
            if (shown := compare_runs(before, after, self.tolerance)) is None:
                self.say(index, "undecided", f"it is within the tolerance, but the steps add up: {outside}")
            elif self._fails_noise_test(index, before, after, pending[index], shown):
                return
            else:
                self.say(index, "equal", _AMPLIFIED.format("it", shown))
            old, left = after, left[left.index(index) + 1 :]
            if not (left and compare_runs(old, new, self.tolerance)):
                return

    def _fails_noise_test(
        self, index: int, before: Run, after: Run, rounded: Mapping[Pair, Type], shown: Mismatch
    ) -> bool:
        """For a step whose regions all but agree. One that fails is given its verdict here."""
        step, sites = self._steps[index], {key: type_ for (key, _), type_ in rounded.items()}
        if rounding_explains(self._trial, before, after, shown, sites):
            return False
        # The runtime itself may round differently: it packs constant weights, and fuses.
        if not sites and (
            output_distance(before, after, shown) < _GROSS
            or rounding_explains(self._trial, before, after, shown, looked_up_rows(before.graph))
        ):
            self.say(index, "undecided", f"what it changed agrees exactly, yet {shown}")
            return True
        numbers, suspect = range(1, len(step.rewrites) + 1), 0
        if numbers:
            suspect = first_bad(numbers, lambda made: self._differs(step.graph_after(made), before))
        sole = before.graph.values.get(next(iter(sites))) if len(sites) == 1 else None
        cause = Mismatch(sole.name, "changes very little") if sole else shown
        self._report_difference(index, before, suspect, cause, shown)
        return True

    def _report_difference(
        self, index: int, run: Run, number: int, cause: Mismatch, effect: Mismatch
    ) -> None:
        """`number` counts the step's rewrites from 1. It is 0 if none can be singled out."""
        step = self._steps[index]
        reason = str(effect) if cause.tensor == effect.tensor else f"{cause}, and so {effect}"
        reason += describe_inputs(run)
        self.witnesses[index] = run.inputs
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
        return compare_runs(reference, self._trial.follow(graph, reference), self.tolerance)

    def locally(
        self, region: Region | None, captured: Captured, wide: WideCheck | None = None, is_hasty: bool = False
    ) -> Finding | None:
        """None where a region cannot be run on its own."""
        examine = None if wide is None else wide.examine
        with suppress(*CANNOT_RUN):
            if region is not None:
                return check_region(region, captured, self._strict, self._settings, examine, is_hasty)
        return None

    def _settle(self, verdict: StepVerdict) -> None:
        self.verdicts[verdict.index] = verdict
        self._tell(verdict)

    def say(
        self, index: int, verdict: Verdict | Literal["baseline"], reason: str, tensor: str | None = None
    ) -> None:
        self._settle(StepVerdict(index, self._steps[index].name, verdict, reason, tensor))


def first_bad(candidates: Sequence[int], is_bad: Callable[[int], object]) -> int:
    """The first that is bad, by bisection. The last is known to be."""
    return candidates[bisect_left(candidates[:-1], True, key=lambda each: bool(is_bad(each)))]


def is_fault(error: Exception, before: Graph, step: Step, settings: Settings) -> bool:
    """False where something is lacking on this machine, or the step is not meant for this runtime."""
    graph, cause = step.graph, error.__cause__
    if isinstance(error, InputError):
        return graph.lineage is before.lineage  # Another file may just name its inputs otherwise.
    if isinstance(error, MissingRuntimeError | UnsupportedError | WeightsError) or isinstance(cause, OSError):
        return False
    if not isinstance(error, CompileError):
        return True
    is_foreign = graph.header.dialect != before.header.dialect or any(map(is_passthrough, graph.nodes))
    if cause is None or is_foreign:  # With no cause, neither a writer nor a runtime has been asked.
        return False
    added = {node.kind for node in graph.nodes} - {node.kind for node in before.nodes}
    is_dump = step.applied is None and not settings.backend(graph).reads_own_dumps
    return not (is_dump and any(meaning(kind) is UNKNOWN_OP for kind in added))
