"""A few steps of a long history, as a history of their own."""

from explorer.session.history import History
from explorer.session.step import Step
from explorer.support.arguments import expect
from explorer.support.errors import ArgumentError


def excerpt(history: History, indexes: range) -> History:
    """It starts with the step before the first, which that one's diff needs. It has only graphs and notes."""
    expect(indexes, range, "steps is a range of indexes")
    with history.lock:
        if not indexes or indexes.step != 1 or indexes.start < 0:
            raise ArgumentError(f"steps is a range of successive indexes, such as range(1, 5), not {indexes}")
        steps = history.line[max(indexes.start - 1, 0) : history.checked_index(indexes[-1]) + 1]
        for step in steps[1:]:
            _ = step.summary  # Dumps share their ids only once all of them are matched.
        part = History(steps[0].graph, [], name=steps[0].name)
        for step in steps[1:]:
            made = Step(step.name, step.graph, part.current, step.seconds, note=step.note, scope=step.scope)
            part.record(made)
    part.goto(min(indexes.start, 1))
    return part
