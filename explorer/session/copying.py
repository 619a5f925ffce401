"""A history that goes its own way from where another stands."""

from copy import copy
from typing import Any, TypeVar

from explorer.session.history import History
from explorer.session.step import Step

Kind = TypeVar("Kind", bound=History)


def copied(history: Kind) -> Kind:
    """Only the steps are made anew. Graphs, journals and measurements never change, so both share them."""
    with history.lock:
        steps = {step for line in (*history.branches, history.steps) for step in line}
        twins = {step: copy(step) for step in steps}

        def relinked(value: Any) -> Any:
            if isinstance(value, Step):
                return twins.get(value, value)
            if isinstance(value, list):
                return list(map(relinked, value))
            if isinstance(value, tuple) and any(isinstance(each, Step) for each in value):
                return type(value)(*map(relinked, value))  # A record about a step, as a trace keeps.
            return value

        twin = copy(history)
        for each in twin, *twins.values():
            vars(each).update({name: relinked(value) for name, value in vars(each).items()})
        twin.stand_alone(history.runner.copy())
        return twin
