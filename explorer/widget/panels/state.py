"""The State panel, and the captured tensors that the Node panel shows."""

from collections.abc import Iterator, Sequence

from explorer.ir.dtypes import Array
from explorer.ir.records import MAIN, ValueId
from explorer.runtime.samples import Sample
from explorer.view.queries import state
from explorer.view.queries.slices import Cells, Slice, View, array_slice, default_view, whole_array
from explorer.widget.messages import Capture, Shelved
from explorer.widget.panels.canvas import follow_runner
from explorer.widget.protocol import Recorded, Table, recorder, request
from explorer.widget.viewer import Viewer

# What an exported page carries. `weights=True` raises the bytes.
_RECORDED_INFERENCES = 128
_RECORDED_BYTES = {False: 2 << 20, True: 64 << 20}
_RECORDED_ELEMENTS = 1 << 18
_ARRAYS = Table[int, Cells]("arrays")
_CAPTURES = Table[tuple[int, ValueId], Shelved]("captures")  # By graph and value.
_STATES = Table[tuple[int | None, state.Side], dict[str, Shelved]]("states")  # By inference and side.


@request("recorded")
def state_variables(viewer: Viewer, graph: int) -> list[state.VariableInfo]:
    return state.variable_infos(viewer.graph(graph))


@request("recorded")
def state_moment(viewer: Viewer, inference: int | None) -> state.Moment:
    follow_runner(viewer)
    return state.moment(viewer.session.runner, inference)


@request("recorded")
def state_stops(viewer: Viewer) -> list[int]:
    """The inferences that an exported page has.

    They are the latest, an even spread of the rest, and each at which a NaN or an infinity first appears.
    """
    history, half = viewer.session.runner.history, _RECORDED_INFERENCES // 2
    every = range(len(history))
    return sorted({*every[:: max(len(every) // half, 1)], *every[-half:], *history.first_nonfinite.values()})


@request("recorded")
def state_series(viewer: Viewer, name: str) -> list[state.Point]:
    return state.series(viewer.session.runner.history[:], name)


@request("worked out")
def state_slice(
    viewer: Viewer, name: str, inference: int | None, side: state.Side, view: View | None
) -> Slice | str:
    """Or why there is none."""
    runner = viewer.session.runner
    if side == "now":
        if (array := runner.state.get(name)) is None:
            return "It holds nothing yet: a read gives its initial value."
        return array_slice(array, view)
    record = state.record_at(runner, inference)
    if record is None or name not in record.variables:
        return "No inference has read it." if record is None else "That inference did not have this variable."
    exchange = record.variables[name]
    shown = (exchange.read if side == "read" else exchange.written).array
    minus = exchange.read.array if side == "difference" else None
    if shown is None or (side == "difference" and minus is None):
        return _dropped(viewer)
    if minus is not None and minus.ndim != shown.ndim:
        return "What was read and what was written differ in rank."
    # The axes that suit the last shape, so that they stay put while a cache grows.
    last = runner.history[-1].variables.get(name, exchange).written
    return array_slice(shown, view or default_view(last.shape), minus)


@request("command")
def run_inference(viewer: Viewer, watch: Sequence[str] = ()) -> None:
    """It goes on watching what the last inference watched, so far as this graph has it."""
    runner = viewer.session.runner
    record = state.record_at(runner, None)
    earlier = record.watched if record else {}
    values = runner.graph.values if earlier else ()
    kept = [name for value in values for name in (value.name, *value.aliases) if name in earlier]
    runner.repeat(watch=[*kept, *watch])


@request("command")
def reset_state(viewer: Viewer) -> None:
    viewer.session.runner.reset()


@request("command")
def rewind_state(viewer: Viewer, inference: int) -> None:
    """Take back this inference and those after it."""
    runner = viewer.session.runner
    runner.rewind(len(runner.history) - inference)


@request("recorded")
def watched(viewer: Viewer, graph: int) -> list[tuple[str, ValueId]]:
    """What the latest inference of a graph watched."""
    shown = viewer.graph(graph)
    latest_first = reversed(viewer.session.runner.history[:])
    names = next((each.watched for each in latest_first if each.graph is shown), ())
    return [(name, shown.find_value(name).id) for name in names]


@request("recorded")
def captured(viewer: Viewer, graph: int, value: ValueId) -> Capture | None:
    """None for a value that no run can give."""
    follow_runner(viewer)
    record = viewer.graph(graph).values.get(value)
    if record is None or record.tensor is not None or record.block != MAIN:
        return None
    if (found := _capture(viewer, graph, value)) is None:
        return Capture(record.name)
    inference, sample = found
    return Capture(record.name, inference, repr(sample.type), state.statistics(sample))


@request("worked out")
def captured_slice(viewer: Viewer, graph: int, value: ValueId, view: View | None) -> Slice | str:
    found = _capture(viewer, graph, value)
    array = found and found[1].array
    return _dropped(viewer) if array is None else array_slice(array, view)


def _capture(viewer: Viewer, graph: int, value: ValueId) -> tuple[int, Sample] | None:
    return state.last_capture(viewer.session.runner.history[:], viewer.graph(graph), value)


def _dropped(viewer: Viewer) -> str:
    budget = viewer.session.runner.history.budget / 2**20
    return f"These values were dropped to keep the history within {budget:,.4g} MiB. Statistics remain."


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    session, runner = viewer.session, viewer.session.runner
    numbers = list(dict.fromkeys(viewer.number(step.graph) for step in session.steps))
    yield from (state_variables.record(viewer, graph=number) for number in numbers)
    stops = state_stops.handle(viewer)
    records = [runner.history[inference] for inference in stops]
    yield state_stops.record_as(stops)
    yield from (state_moment.record(viewer, inference=inference) for inference in (None, *stops))
    for name in dict.fromkeys(name for each in records for name in each.variables):
        yield state_series.record(viewer, name=name)

    shelf = _Shelf(_RECORDED_BYTES[weights])
    for number in numbers:
        yield from _record_captures(viewer, number, shelf)
    yield _STATES.record((None, "now"), {name: shelf.put(array) for name, array in runner.state.items()})
    for each in reversed(records):
        written, read = dict[str, Shelved](), dict[str, Shelved]()
        for name, exchange in each.variables.items():
            written[name], read[name] = shelf.put(exchange.written.array), shelf.put(exchange.read.array)
        yield _STATES.record((each.index, "written"), written)
        yield _STATES.record((each.index, "read"), read)
    yield from (_ARRAYS.record(number, whole_array(array)) for number, array in enumerate(shelf.arrays))


def _record_captures(viewer: Viewer, number: int, shelf: "_Shelf") -> Iterator[Recorded]:
    graph = viewer.graph(number)
    runs = (each for each in viewer.session.runner.history if each.graph is graph)
    names = dict.fromkeys(name for each in runs for name in (*each.watched, *each.inputs, *each.outputs))
    yield watched.record(viewer, graph=number)
    for value in dict.fromkeys(graph.find_value(name).id for name in names):
        found = _capture(viewer, number, value)
        yield captured.record(viewer, graph=number, value=value)
        yield _CAPTURES.record((number, value), shelf.put(found and found[1].array))


class _Shelf:
    """The arrays that a page carries. The past of a cache is a corner of it, and costs nothing more."""

    def __init__(self, room: int) -> None:
        self.arrays: list[Array] = []
        self._room = room
        self._numbers: dict[object, int] = {}

    def put(self, array: Array | None) -> Shelved:
        """The number of the array that holds it, and its shape. None if there is no room."""
        if array is None:
            return None
        key = array.ctypes.data, array.strides, array.dtype
        number = self._numbers.get(key)
        if number is None or any(a > b for a, b in zip(array.shape, self.arrays[number].shape, strict=True)):
            if array.size > _RECORDED_ELEMENTS or array.nbytes > self._room:
                return None
            self._room -= array.nbytes
            self._numbers[key] = number = len(self.arrays)
            self.arrays.append(array)
        return number, array.shape
