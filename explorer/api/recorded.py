"""Sessions on another compiler's passes, as users see them."""

from typing import NamedTuple

from explorer.api.session import Session
from explorer.api.steps import UNREAD, Diff, Step
from explorer.session.tracing.recorded import RecordedHistory


class PassRun(NamedTuple):
    """One turn of one of the tool's passes."""

    name: str
    seconds: float | None  # None where the tool does not say.
    step: Step | None  # None if it was idle.

    def __repr__(self) -> str:
        took = "" if self.seconds is None else f" ({self.seconds * 1e3:,.1f} ms)"
        return f"{self.name}{took}: {(self.step.ir.known_summary or UNREAD) if self.step else 'idle'}"


class Trace(Session):
    """A session whose steps are the passes of another tool that changed the model."""

    ir: RecordedHistory

    @property
    def passes(self) -> list[PassRun]:
        """Every pass that the tool ran, in order."""
        return [PassRun(each.name, each.seconds, self._wrap_any(each.step)) for each in self.ir.passes]

    @property
    def idle(self) -> list[PassRun]:
        return [each for each in self.passes if each.step is None]

    @property
    def untraced(self) -> Diff | None:
        """From the trace's last graph to what the tool gives when left alone. None if that is unknown."""
        ir = self.ir
        return Diff(ir.diff(ir.traced[-1] if ir.traced else 0, ir.untraced)) if ir.untraced else None

    def __repr__(self) -> str:
        if self.ir.is_closed:
            return super().__repr__()
        return f"{super().__repr__()}\n{len(self.idle):,} of {len(self.passes):,} passes were idle"
