"""Gathering the doubts about a step that was found to agree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.runtime.program import Settings
from explorer.session.verification import doubts
from explorer.session.verification.change import Change
from explorer.session.verification.doubts import Doubt, Severity
from explorer.session.verification.local import Finding
from explorer.session.verification.paths import hidden_mismatch
from explorer.session.verification.region import Region
from explorer.session.verification.sides import Captured
from explorer.session.verification.tolerance import Strain, Tolerance, is_blank
from explorer.session.verification.trial import Run
from explorer.session.verification.wide import WideCheck

_FEW_NODES = 64


@dataclass(frozen=True)
class Review:
    change: Change
    region: Region | None
    finding: Finding | None  # None if only whole graphs were compared.
    captured: Captured  # Of the graph before.
    runs: Sequence[Run]  # The latest of a whole graph.
    tolerance: Tolerance
    settings: Settings

    def untried(self, wide: WideCheck | None, reach: int | None) -> Iterator[Doubt]:
        """What the inputs did not bring about. `reach` is their largest size, if they were generated."""
        if all(run.outputs_are_blank for run in self.runs):
            yield Doubt(Severity.UNTRIED, "every output is empty or NaN, so there is nothing to compare")
        if self.finding is None:
            graph, turns = self.change.after, [values for run in self.runs for values in run.values]
            blank = [key for key in graph.main.outputs if all(is_blank(each[key]) for each in turns)]
        else:
            graph, blank = self.change.before, list(self.finding.blank)
        if (
            (blank := doubts.may_hold_elements(graph, blank))
            and wide is not None
            and self.finding is not None
        ):
            blank = wide.still_blank(blank, self.captured)
        for name in [graph.values[key].name for key in blank[:1]]:
            yield Doubt(Severity.UNTRIED, f"'{name}' is empty or NaN on all the inputs tried", name)
        if reach is not None:
            yield from doubts.size_limits(self.change, self.captured, reach)

    def hidden(self, baseline: Graph, roots: Iterable[ValueId]) -> Iterator[Doubt]:
        """Differences that these inputs cannot show, but that are there to be seen."""
        change, region = self.change, self.region
        if region is None or not region.keeps_ports:
            # A compiler may set sizes aside for some passes, and then put them back.
            narrowed = {doubt.tensor for doubt in doubts.narrowed_inputs(change.before, change.after)}
            yield from (
                each for each in doubts.narrowed_inputs(baseline, change.after) if each.tensor in narrowed
            )
        if found := hidden_mismatch(
            change, region, self._wrong, self.captured, roots, self.tolerance, self.settings
        ):
            yield Doubt(Severity.FIRM, f"on a path that the inputs do not take, {found}", found.tensor)

    def beyond_probes(self, wide: WideCheck | None) -> Iterator[Doubt]:
        """For generated inputs, which stand for all."""
        change, wrong = self.change, self._wrong
        yield from doubts.changed_windows(change)
        for doubt in doubts.changed_tables(
            change, replace(self.tolerance, forgives_noise=False), self.settings
        ):
            # What follows may make up for a table that is known to differ.
            yield doubt._replace(severity=Severity.SLIGHT) if wrong else doubt
        if wide is not None and (found := wide.mismatch(self.captured)):
            reason = f"on wide values of its own, which no input was found to bring about, {found}"
            yield Doubt(Severity.FIRM, reason, found.tensor)
        # Only whole graphs were compared here, and perhaps on no wide values.
        if (self.finding is None or wrong) and not any(run.strain is Strain.EXTREME for run in self.runs):
            yield Doubt(Severity.SLIGHT)
        if self.finding is None and len(change.old + change.new) < _FEW_NODES and change.marks:
            yield Doubt(Severity.SLIGHT)
        if wrong and not doubts.is_made_up_for(change, wrong):
            yield Doubt(Severity.STRONG)

    @property
    def _wrong(self) -> list[ValueId]:
        return [new for _, new in self.finding.wrong] if self.finding else []
