"""In the Node panel, a constant's elements. A compressed weight gives its real numbers, unless `stored`."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from explorer.ir.dtypes import Array, dtype_name
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.tensor import Tensor
from explorer.runtime.weights import Weight, weight_of
from explorer.support.errors import ExplorerError, WeightsError
from explorer.view.queries.slices import Slice, View, array_slice, whole_array
from explorer.view.queries.statistics import elements_text, statistics
from explorer.widget.messages import Constant
from explorer.widget.panels.inspector import changes_by_step
from explorer.widget.panels.tensor_files import FilePart, file_part
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer

_LISTED_ELEMENTS = 64  # More get a heatmap.
_SURVEYED_ELEMENTS = 100_000_000  # What a page reads for its statistics, unless it is to hold the weights.


@request("inherited")
def constant_details(viewer: Viewer, graph: int, value: ValueId, stored: bool) -> Constant | None:
    weight = _weight(viewer.graph(graph), value)
    return weight and _constant(viewer, weight, stored)


@request("worked out")
def constant_slice(
    viewer: Viewer, graph: int, value: ValueId, stored: bool, view: View | None
) -> Slice | str:
    """Or, in an exported page, why there is none."""
    return array_slice(_array(viewer, _weight(viewer.graph(graph), value), stored), view)


@request("live")
def constant_file(viewer: Viewer, graph: int, value: ValueId, stored: bool, start: int) -> FilePart:
    return file_part(_array(viewer, _weight(viewer.graph(graph), value), stored), start)


def _weight(graph: Graph, value: ValueId) -> Weight | None:
    record = graph.values.get(value)
    if record is not None and record.tensor is not None and record.overridable:
        return Weight(graph, value, record.tensor)  # An input's default.
    return record and weight_of(graph, value)


def _constant(viewer: Viewer, weight: Weight, stored: bool) -> Constant:
    answer = _unread(weight)
    try:
        array = _array(viewer, weight, stored)
    except WeightsError as error:
        answer.absent = str(error)
    else:
        answer.elements = elements_text(array) if array.size <= _LISTED_ELEMENTS else ""
        answer.shape, answer.statistics = array.shape, statistics(array)
    answer.unread = False
    return answer


def _unread(weight: Weight) -> Constant:
    packing = dtype_name(weight.stored.dtype) if weight.is_compressed else ""
    return Constant(weight.stored.shape, weight.stored.nbytes, packing=packing, unread=True)


def _array(viewer: Viewer, weight: Weight | None, stored: bool) -> Array:
    """The last one read is kept, since the user goes on to slice it."""
    if weight is None:
        raise ExplorerError("that value is no constant")
    if stored or not weight.is_compressed:
        return viewer.remembered(Tensor.array, weight.stored)
    unpacked = viewer.remembered(_unpacked_from, weight.stored)
    key = weight.graph, weight.value
    if key not in unpacked:
        unpacked.clear()
        unpacked[key] = weight.array(viewer.session.runner.settings)
    return unpacked[key]


def _unpacked_from(_: Tensor) -> dict[object, Array]:
    return {}


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """Recorded where they change: the page falls back on earlier graphs."""
    known: dict[ValueId, object] = {}
    found: list[tuple[int, Weight]] = []
    for graph, _, values in changes_by_step(viewer):
        for weight in _with_unpacked(graph, values):
            parts = _parts(weight)
            if known.get(weight.value) != parts:
                known[weight.value] = parts
                found.append((viewer.number(graph), weight))
    wanted = {(number, weight.value): weight.stored for number, weight in found if not _is_half_way(weight)}
    largest = math.inf if weights else _largest_surveyed(wanted.values())
    for number, weight in found:
        tensor = weight.stored
        if (tensor.size > largest or (number, weight.value) not in wanted) and not tensor.missing:
            answer = _unread(weight)
        else:
            answer = _constant(viewer, weight, stored=False)
            if weights and tensor.size > _LISTED_ELEMENTS and not answer.absent:
                answer.whole = whole_array(_array(viewer, weight, stored=False))
        yield constant_details.record_as(answer, graph=number, value=weight.value, stored=False)


def _with_unpacked(graph: Graph, values: Iterable[ValueId]) -> Iterable[Weight]:
    """Those that are weights, and the weights that are unpacked from them or with them."""
    found = {key: weight for key in values if (weight := _weight(graph, key))}
    pending = list(found)
    while pending:
        made = (key for reader in graph.readers(pending.pop()) for key in reader.results)
        for key in made:
            if key not in found and (unpacked := weight_of(graph, key)):
                found[key] = unpacked
                pending.append(key)
    return found.values()


def _parts(weight: Weight) -> list[object]:
    """What its numbers depend on."""
    graph = weight.graph
    readers = weight.nodes or (graph.readers(weight.value) if weight.is_compressed else ())
    return [id(weight.stored), *(id(graph.constant(key)) for node in readers for key in node.inputs)]


def _is_half_way(weight: Weight) -> bool:
    """Whether it is only a step in unpacking."""
    graph, value = weight.graph, weight.value
    if not weight.nodes or graph.is_output(value):
        return False
    return all(weight_of(graph, key) for reader in graph.readers(value) for key in reader.results)


def _largest_surveyed(tensors: Iterable[Tensor]) -> int:
    """The size up to which all of them can be read."""
    largest, total = _LISTED_ELEMENTS, 0
    for size, count in sorted(Counter(tensor.size for tensor in tensors).items()):
        if (total := total + size * count) <= _SURVEYED_ELEMENTS:
            largest = max(largest, size)
    return largest
