"""What verification found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from explorer.passes.journal import Rewrite

Verdict = Literal["equal", "different", "undecided"]


class StepVerdict(NamedTuple):
    """How a step compares with the one before. A baseline is compared with nothing."""

    index: int  # type: ignore[assignment]  # Hides tuple.index, which nobody needs here.
    name: str
    verdict: Verdict | Literal["baseline"]
    reason: str
    tensor: str | None = None  # The first that is wrong.
    rewrite: Rewrite | None = None  # The one that made it wrong.
    rewrite_index: int | None = None  # Its place in the step's rewrites.

    def __repr__(self) -> str:
        return f"{self.index} {self.name}: {self.verdict} ({self.reason})"


@dataclass(frozen=True, repr=False)
class Report:
    steps: tuple[StepVerdict, ...]
    runtime: str | None  # The names and versions of the runtimes used; None if nothing ran.
    inputs: str  # What the steps were run on, in words.
    # By the index of a different step: inputs that show it, for each inference.
    witnesses: Mapping[int, list[dict[str, Any]]] = field(default_factory=dict, compare=False)

    @property
    def verdict(self) -> Verdict:
        found = {step.verdict for step in self.steps}
        if "different" in found:
            return "different"
        return "equal" if "equal" in found and "undecided" not in found else "undecided"

    def __bool__(self) -> bool:
        """So that `assert session.verify()` means something."""
        return self.verdict == "equal"

    @property
    def first_bad_step(self) -> int | None:
        """The index of the first step that is different."""
        return None if self._first_bad is None else self._first_bad.index

    @property
    def rewrite(self) -> Rewrite | None:
        """The rewrite at fault in the first bad step, where one could be singled out."""
        return None if self._first_bad is None else self._first_bad.rewrite

    @property
    def tensor(self) -> str | None:
        """The first wrong tensor of the first bad step."""
        return None if self._first_bad is None else self._first_bad.tensor

    @property
    def witness(self) -> list[dict[str, Any]] | None:
        """Inputs on which the first bad step differs, as `verify` takes them."""
        return None if self._first_bad is None else self.witnesses.get(self._first_bad.index)

    @property
    def _first_bad(self) -> StepVerdict | None:
        return next((step for step in self.steps if step.verdict == "different"), None)

    def __repr__(self) -> str:
        bad = self._first_bad
        heading = self.verdict + ("" if bad is None else f", first at step {bad.index} ({bad.name})")
        lines = [f"{heading}; {self.runtime} on {self.inputs}" if self.runtime else heading]
        width = max((len(step.name) for step in self.steps), default=0)
        above = ""
        for step in self.steps:
            reason = "as above" if step.verdict == "undecided" and step.reason == above else step.reason
            lines.append(f"{step.index:3} {step.name:{width}}  {step.verdict:9}  {reason}")
            above = step.reason
        return "\n".join(lines)
