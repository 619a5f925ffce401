"""Keeping errors with a step, and telling what a step that is meant to lessen them has gained."""

from explorer.runtime.errors import RunError
from explorer.runtime.program import Settings
from explorer.session.measurements.errors import Errors, OwnErrorOverlay
from explorer.session.measurements.step_errors import measure_errors
from explorer.session.step import Step


def keep_errors(step: Step, errors: Errors) -> None:
    step.keep("own errors", OwnErrorOverlay(errors))
    step.keep("errors", errors)


def measure_gain(step: Step, settings: Settings) -> None:
    """Measure it as the step before last was, or else both on generated inputs, and note the gain."""
    assert step.parent is not None
    old = step.parent.measurements.get("errors")
    try:
        if not isinstance(old, Errors) or old.runs is None:
            old = measure_errors(step.line()[0].graph, step.parent.graph, None, 0, (settings, settings))
        assert old.runs is not None
        new = measure_errors(old.runs.before, step.graph, old.runs.inputs, old.runs.seed, old.runs.settings)
    except RunError as error:
        step.note = f"what it gains is unknown: {error}"
        return
    keep_errors(step, new)
    was, now = old.outputs, new.outputs
    changes = {name: abs(now[name] - was[name]) for name in was if name in now}
    if changes:
        name = max(changes, key=changes.__getitem__)
        inputs = " on generated inputs" * (old.runs.inputs is None)
        step.note = f"the error of '{name}' goes from {was[name]:.2g} to {now[name]:.2g}{inputs}"
