"""Checking, on a real runtime, that the steps of a history keep a model's results.

`probes` picks inputs, and `trial` runs whole graphs on them. `verifier` goes through the steps, running only
what each changed (`change`, `local`) where it can. `judge` says whether a difference is real and whose it is.
A step that agrees may still raise `doubts`, which a search with further probes then follows up.
"""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import Any

from explorer.runtime.inputs import GivenInputs, input_names, input_sequence
from explorer.runtime.program import Settings
from explorer.session.step import Step
from explorer.session.verification.doubts import Doubt, Severity, joined_clues, remaining
from explorer.session.verification.probes import Search
from explorer.session.verification.report import Report, StepVerdict
from explorer.session.verification.tolerance import Tolerance
from explorer.session.verification.verifier import Verifier
from explorer.support.arguments import whole_number

__all__ = ["Report", "StepVerdict", "verify"]


def verify(
    steps: Sequence[Step],
    inputs: GivenInputs = None,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    *,
    settings: Settings = Settings(),  # noqa: B008
    progress: Callable[[StepVerdict], object] = lambda _: None,
) -> Report:
    """Compare each step with the one before, on the given inputs (a list is a sequence) or generated ones.

    `progress` hears each verdict as it is reached. The run of the last graph can revise earlier ones.
    """
    tolerance, sequence = Tolerance(rtol, atol, settings.precision), input_sequence(steps[0].graph, inputs)
    whole_number(seed, "seed")
    verdicts: dict[int, StepVerdict] = {}
    runtimes: dict[str, None] = {}
    witnesses: dict[int, list[dict[str, Any]]] = {}

    def settle(verdict: StepVerdict) -> None:
        verdicts[verdict.index] = verdict
        progress(verdict)

    baselines = [index for index, step in enumerate(steps) if index == 0 or step.starts_baseline]
    for start, end in pairwise([*baselines, len(steps)]):
        part = {index: steps[index] for index in range(start, end)}
        following = steps[end].applied if end < len(steps) else None
        if len(part) == 1 and following and following.is_edit:  # It may be broken, and nothing rests on it.
            reason = "meant to change results" if start else "later steps start from it"
            settle(StepVerdict(start, steps[start].name, "baseline", reason))
            continue
        for may_hurry in True, False:
            verifier = Verifier(part, tolerance, settings, settle)
            verifier.verify(
                sequence and _as_named_in(steps[: start + 1], sequence), seed, may_hurry=may_hurry
            )
            if not verifier.was_too_hasty:
                break
        runtimes |= verifier.runtimes
        witnesses |= verifier.witnesses
        agreed = (index for index in verifier.doubts if verdicts[index].verdict == "equal")
        doubts = {index: verifier.doubts[index] for index in agreed}
        for kind in Search if sequence is None else ():
            if kind is Search.LONG:
                doubts = {index: each for index, each in doubts.items() if _are_serious(each)}
            if not doubts:
                break
            span = range(start, max(doubts) + 1)  # A later step may take inputs that the baseline does not.
            search = Verifier({index: steps[index] for index in span}, tolerance, settings, lambda _: None)
            search.verify(None, seed, kind, joined_clues(chain(*doubts.values())))
            for index, found in search.verdicts.items():
                if found.verdict == "different" and verdicts[index].verdict == "equal":
                    settle(found)
                    witnesses[index] = search.witnesses[index]
                    doubts.pop(index, None)
                elif found.verdict == "equal" and index in doubts:
                    doubts[index] = remaining(doubts[index], search.doubts.get(index, []))
        for index, each in doubts.items():
            lasting = (doubt for doubt in each if doubt.severity in (Severity.UNTRIED, Severity.FIRM))
            if doubt := next(lasting, None):
                settle(StepVerdict(index, steps[index].name, "undecided", doubt.reason, doubt.tensor))
    source = f"generated inputs (seed {seed})" if sequence is None else "the given inputs"
    in_order = tuple(verdicts[index] for index in range(len(steps)))
    return Report(in_order, ", ".join(runtimes) or None, source, witnesses)


def _as_named_in(steps: Sequence[Step], sequence: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The inputs for the last of these steps, if edits have renamed some or cut them away."""
    if not any(step.applied and step.applied.is_edit for step in steps):
        return sequence
    graph = steps[-1].graph
    keys = {name: key for step in steps for name, key in input_names(step.graph).items()}
    names = {name: graph.values[key].name if key in graph.main.inputs else None for name, key in keys.items()}
    return [{new: data for name, data in each.items() if (new := names.get(name, name))} for each in sequence]


def _are_serious(doubts: Sequence[Doubt]) -> bool:
    return any(doubt.severity is not Severity.SLIGHT for doubt in doubts)
