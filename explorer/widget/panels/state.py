"""The State panel, and the captured tensors that the Node panel shows."""

from collections.abc import Iterator, Sequence

from explorer.ir.dtypes import Array
from explorer.ir.records import MAIN, ValueId
from explorer.ir.text import counted
from explorer.runtime.samples import Sample
from explorer.support.errors import ExplorerError
from explorer.view.queries import state
from explorer.view.queries.slices import (
    Cells,
    Slice,
    View,
    array_slice,
    default_view,
    difference,
    whole_array,
)
from explorer.widget.messages import Capture, Shelved
from explorer.widget.panels.canvas import follow_runner
from explorer.widget.panels.tensor_files import FilePart, file_part
from explorer.widget.protocol import Recorded, Table, recorder, request
from explorer.widget.viewer import Viewer

# What an exported page carries. `weights=True` raises the bytes.
_RECORDED_INFERENCES = 128
_PRESENT_BYTES = {False: 16 << 20, True: 128 << 20}  # For what the variables hold now, and the first NaN.
_PAST_BYTES = {False: 2 << 20, True: 64 << 20}  # For captured tensors and earlier inferences.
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
    """Or why there is none. The name may also be an output's."""
    try:
        shown, minus = _state_arrays(viewer, name, inference, side)
    except _NoValuesError as error:
        return str(error)
    # The axes that suit the last shape, so that they stay put while a cache grows.
    last = viewer.session.runner.history[-1].variables.get(name) if side != "now" else None
    return array_slice(shown, view or default_view(last.written.shape if last else shown.shape), minus)


@request("live")
def state_file(viewer: Viewer, name: str, inference: int | None, side: state.Side, start: int) -> FilePart:
    shown, minus = _state_arrays(viewer, name, inference, side)
    return file_part(shown if minus is None else difference(shown, minus), start)


class _NoValuesError(ExplorerError):
    pass


def _state_arrays(
    viewer: Viewer, name: str, inference: int | None, side: state.Side
) -> tuple[Array, Array | None]:
    """What to show, and what to subtract from it."""
    runner = viewer.session.runner
    if side == "now":
        if (array := runner.state.get(name)) is None:
            raise _NoValuesError("It holds nothing yet: a read gives its initial value.")
        return array, None
    if (record := state.record_at(runner, inference)) is None:
        raise _NoValuesError("No inference has read it.")
    if (exchange := record.variables.get(name)) is None:
        if name not in record.outputs:
            raise _NoValuesError("That inference did not have this variable.")
        return _values(viewer, record.outputs[name]), None
    shown = _values(viewer, exchange.read if side == "read" else exchange.written)
    minus = _values(viewer, exchange.read) if side == "difference" else None
    if minus is not None and minus.ndim != shown.ndim:
        raise _NoValuesError("What was read and what was written differ in rank.")
    return shown, minus


def _values(viewer: Viewer, sample: Sample | None) -> Array:
    if sample is None or (array := sample.array) is None:
        raise _NoValuesError(_dropped(viewer))
    return array


@request("recorded")
def state_left_out(viewer: Viewer) -> str:
    """What an exported page had no room for. A kernel has it all."""
    return ""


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


@request("live")
def captured_file(viewer: Viewer, graph: int, value: ValueId, start: int) -> FilePart:
    found = _capture(viewer, graph, value)
    return file_part(_values(viewer, found and found[1]), start)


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

    shelf = _Shelf(_PRESENT_BYTES[weights])
    origin = state.first_nonfinite_tensor(runner)
    origin_place = shelf.put(origin and origin[2])
    present = {name: shelf.put(array) for name, array in runner.state.items()}
    yield _STATES.record((None, "now"), present)
    lacking = sum(present[name] is None for name, array in runner.state.items() if array is not None)
    shelf.room, shelf.largest = _PAST_BYTES[weights], _PAST_BYTES[weights] // 2
    for number in numbers:
        yield from _record_captures(viewer, number, shelf)
    shelf.refused = 0
    for each in reversed(records):
        written, read = dict[str, Shelved](), dict[str, Shelved]()
        if origin is not None and origin[1] == each.index:
            written[origin[0]] = origin_place
        for name, exchange in each.variables.items():
            written[name], read[name] = shelf.put(exchange.written.array), shelf.put(exchange.read.array)
        yield _STATES.record((each.index, "written"), written)
        yield _STATES.record((each.index, "read"), read)
    yield from (_ARRAYS.record(number, whole_array(array)) for number, array in enumerate(shelf.arrays))
    yield state_left_out.record_as(_left_out(lacking, len(present), shelf.refused, weights))


def _left_out(lacking: int, variables: int, past: int, weights: bool) -> str:
    if not lacking and not past:
        return ""
    what = f"{lacking:,} of {counted(variables, 'variable')}" if lacking else "some earlier inferences"
    more = f"Export with weights=True to keep up to {(_PRESENT_BYTES[True] + _PAST_BYTES[True]) >> 20} MiB."
    return f"This page leaves out the values of {what}. {'The notebook has them.' if weights else more}"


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
        self.room = self.largest = room  # In bytes.
        self.refused = 0
        self._numbers: dict[object, int] = {}

    def put(self, array: Array | None) -> Shelved:
        """The number of the array that holds it, and its shape. None if there is no room."""
        if array is None:
            return None
        key = array.ctypes.data, array.strides, array.dtype
        number = self._numbers.get(key)
        if number is None or any(a > b for a, b in zip(array.shape, self.arrays[number].shape, strict=True)):
            if array.nbytes > min(self.room, self.largest):
                self.refused += 1
                return None
            self.room -= array.nbytes
            self._numbers[key] = number = len(self.arrays)
            self.arrays.append(array)
        return number, array.shape
