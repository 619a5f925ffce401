"""A pipeline, and how far a line of history has come through it."""

from dataclasses import dataclass, replace
from itertools import takewhile
from operator import is_
from typing import Self

from explorer.passes.base import Pass


@dataclass(frozen=True)
class Plan:
    passes: tuple[Pass, ...] = ()
    at: int = 0
    returns: int = 0  # How often the current phase has gone back to its first pass.
    dirty: bool = False  # Whether the current sweep has changed anything.
    gave_up: str | None = None  # Set just after a phase has reached its bound.

    @property
    def upcoming(self) -> tuple[Pass, ...]:
        return self.passes[self.at :]

    def followed_by(self, passes: tuple[Pass, ...]) -> Self:
        return replace(self, passes=self.passes[: self.at] + passes)

    def edited_as(self, later: "Plan") -> Self:
        """At this place, with the edits that were made further along the line."""
        # A phase that has gone back can be edited before this place: it then goes on from the edit.
        shared = sum(1 for _ in takewhile(bool, map(is_, self.passes, later.passes)))
        return replace(self, passes=later.passes, at=min(self.at, shared))

    def advanced(self, changed: bool) -> "Plan":
        """The plan after the next pass has run."""
        passes, at, phase = self.passes, self.at, self.passes[self.at].phase
        if phase is None or phase.mode == "once":
            return Plan(passes, at + 1)
        is_last = at + 1 == len(passes) or passes[at + 1].phase != phase
        dirty = self.dirty or changed
        goes_back = changed if phase.mode == "restart" else is_last and dirty
        if goes_back and self.returns < phase.bound:
            while at and passes[at - 1].phase == phase:
                at -= 1
            return Plan(passes, at, self.returns + 1)
        gave_up = f"phase '{phase.name}' was still changing after {phase.bound} rounds" if goes_back else None
        if is_last:
            return Plan(passes, at + 1, gave_up=gave_up)
        return Plan(passes, at + 1, self.returns, dirty, gave_up)
