"""Checking, on a real runtime, that the steps of a history keep a model's results."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from numbers import Real

from explorer.ir.arguments import whole_number
from explorer.ir.errors import ExplorerError
from explorer.runtime.errors import InputError
from explorer.runtime.inputs import Inputs, named_inputs
from explorer.runtime.program import PathLike, Settings
from explorer.runtime.worker import cancellable
from explorer.session.step import Step
from explorer.session.verification.report import Report, StepVerdict
from explorer.session.verification.tolerance import Tolerance
from explorer.session.verification.verifier import Verifier

__all__ = ["Report", "StepVerdict", "verify"]


def verify(
    steps: Sequence[Step],
    inputs: Inputs | Sequence[Inputs] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    *,
    progress: Callable[[StepVerdict], object] | None = None,
    cancel: threading.Event | None = None,
    device: str | None = None,
    precision: str | None = None,
    extensions: PathLike | Iterable[PathLike] = (),
    python: PathLike | None = None,
) -> Report:
    """Compare each step with the one before, on the given inputs (a list is a sequence) or generated ones.

    `progress` hears each verdict as it is reached. The run of the last graph can revise earlier ones.
    """
    for name, number in ("rtol", rtol), ("atol", atol):
        if number is not None and not (isinstance(number, Real) and 0 <= float(number) < math.inf):
            raise ExplorerError(f"{name} is a number that is 0 or more, not {number!r}")
    whole_number(seed, "seed")
    sequence = None
    if inputs is not None:
        listed = inputs if isinstance(inputs, list | tuple) else [inputs]
        if not (sequence := [named_inputs(steps[0].graph, each) for each in listed]):
            raise InputError("the list of inputs is empty")

    verdicts: dict[int, StepVerdict] = {}

    def settle(verdict: StepVerdict) -> None:
        verdicts[verdict.index] = verdict
        if progress is not None:
            progress(verdict)

    settings, runtimes = Settings(device, precision, extensions, python), dict[str, None]()
    baselines = [index for index, step in enumerate(steps) if index == 0 or step.starts_baseline]
    with cancellable(cancel):
        for start, end in pairwise([*baselines, len(steps)]):
            segment = {index: steps[index] for index in range(start, end)}
            verifier = Verifier(segment, Tolerance(rtol, atol, precision), settings, settle)
            verifier.verify(sequence, seed)
            runtimes |= verifier.runtimes
    source = f"generated inputs (seed {seed})" if sequence is None else "the given inputs"
    return Report(tuple(verdicts[index] for index in range(len(steps))), ", ".join(runtimes) or None, source)
