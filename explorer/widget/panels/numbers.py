"""The Numbers panel: which layers add a step's error."""

from collections.abc import Iterator
from contextlib import suppress

from explorer.ir.records import ValueId
from explorer.runtime.errors import RunError
from explorer.session.measurements.errors import Errors
from explorer.support.cancelling import cancellable
from explorer.support.errors import ExplorerError, WeightsError
from explorer.view.queries import numbers as queries
from explorer.widget.panels.checks import uploaded
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer

_WORST = 20  # The layers whose histograms are measured along with any, and go into an exported page.


def _errors_of(viewer: Viewer, step: int) -> Errors | None:
    found = viewer.session.steps[step].measurements.get("errors")
    return found if isinstance(found, Errors) else None


def _worst(errors: Errors) -> list[ValueId]:
    return [layer.value for layer in errors.ranked[:_WORST]]


@request("recorded")
def numbers(viewer: Viewer, step: int) -> queries.Numbers | None:
    if (errors := _errors_of(viewer, step)) is None:
        return None
    steps = viewer.session.at_hand(viewer.session.steps)
    names = (each.name for each in steps if errors.runs and each.graph is errors.runs.before)
    name = next(names, "the reference")
    return queries.numbers(errors, "the loaded model" if name == "load" else name)


@request("command")
def histograms(viewer: Viewer, step: int, value: ValueId) -> queries.Spread | None:
    if (errors := _errors_of(viewer, step)) is None:
        return None
    with cancellable(viewer.session.cancelled):
        found = errors.histograms_of([value], also=_worst(errors)).get(value)
    return found and queries.spread(found)


@request("command")
def measure_numbers(viewer: Viewer, file: str | None) -> bool:
    """Without a file, on the inputs that any step was last measured on, or else on generated ones."""
    session = viewer.session
    if not session.index:
        raise ExplorerError("this is the first step: go to a later one, to measure its errors against it")
    measured = (_errors_of(viewer, step) for step in (session.index, *reversed(range(len(session.steps)))))
    earlier = next((each.runs.inputs for each in measured if each and each.runs), None)
    session.errors(earlier if file is None else uploaded(viewer, file), 0, session.index)
    return True


@request("command")
def restore_layer(viewer: Viewer, name: str) -> None:
    viewer.session.apply("restore_float", node=name)


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    for step in range(len(viewer.session.steps)):
        if (errors := _errors_of(viewer, step)) and (answer := numbers.handle(viewer, step)):
            with suppress(RunError, WeightsError):  # The page then has the rest.
                found = errors.histograms_of(_worst(errors))
                answer.spreads = [(key, queries.spread(each)) for key, each in found.items()]
            yield numbers.record_as(answer, step=step)
