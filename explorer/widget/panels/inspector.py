"""The Node panel."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, OpKind, ValueId
from explorer.ir.tensor import Tensor
from explorer.plugins.dialect import dialect_named
from explorer.support.errors import WeightsError
from explorer.view.queries import details
from explorer.view.queries.slices import Slice, View, array_slice, whole_array
from explorer.view.queries.statistics import elements_text, statistics
from explorer.widget.messages import Constant
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer

_LISTED_ELEMENTS = 64  # More get a heatmap.
_SURVEYED_ELEMENTS = 100_000_000  # What a page reads for its statistics, unless it is to hold the weights.


@request("inherited")
def node_details(viewer: Viewer, graph: int, node: NodeId) -> details.NodeDetails | None:
    return details.node_details(viewer.graph(graph), node)


@request("inherited")
def value_details(viewer: Viewer, graph: int, value: ValueId) -> details.ValueDetails | None:
    return details.value_details(viewer.graph(graph), value)


@request("recorded")
def documentation(viewer: Viewer, kind: OpKind) -> str | None:
    return dialect_named(kind.dialect).documentation(kind)


@request("inherited")
def constant_details(viewer: Viewer, graph: int, value: ValueId) -> Constant | None:
    record = viewer.graph(graph).values.get(value)
    return None if record is None or record.tensor is None else _constant(viewer, record.tensor)


def _constant(viewer: Viewer, tensor: Tensor) -> Constant:
    try:
        array = _array(viewer, tensor)
    except WeightsError as error:
        return Constant(tensor.shape, tensor.nbytes, absent=str(error))
    elements = elements_text(array) if array.size <= _LISTED_ELEMENTS else ""
    return Constant(tensor.shape, tensor.nbytes, elements=elements, statistics=statistics(array))


@request("worked out")
def constant_slice(viewer: Viewer, graph: int, value: ValueId, view: View | None) -> Slice | str:
    """Or, in an exported page, why there is none."""
    tensor = viewer.graph(graph).values[value].tensor
    assert tensor is not None
    return array_slice(_array(viewer, tensor), view)


def _array(viewer: Viewer, tensor: Tensor) -> Array:
    """The last one read is kept, since the user goes on to slice it."""
    return viewer.remembered(Tensor.array, tensor)


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    """Details are recorded where they change: the page falls back on earlier graphs."""
    kinds: set[OpKind] = set()
    tensors: dict[ValueId, Tensor] = {}
    constants: list[tuple[int, ValueId, Tensor]] = []
    for graph, nodes, values in changes_by_step(viewer):
        number = viewer.number(graph)
        yield from (node_details.record(viewer, graph=number, node=node) for node in nodes)
        yield from (value_details.record(viewer, graph=number, value=value) for value in values)
        kinds.update(graph.nodes[node].kind for node in nodes if node in graph.nodes)
        for value in filter(None, map(graph.values.get, values)):
            if value.tensor is not None and tensors.get(value.id) is not value.tensor:
                tensors[value.id] = value.tensor
                constants.append((number, value.id, value.tensor))
    yield from (documentation.record(viewer, kind=kind) for kind in sorted(kinds))
    largest = math.inf if weights else _largest_surveyed(tensor for _, _, tensor in constants)
    for number, key, tensor in constants:
        if tensor.size > largest and not tensor.missing:
            answer = Constant(tensor.shape, tensor.nbytes, unread=True)
        else:
            answer = _constant(viewer, tensor)
        if weights and tensor.size > _LISTED_ELEMENTS and not answer.absent:
            answer.whole = whole_array(_array(viewer, tensor))
        yield constant_details.record_as(answer, graph=number, value=key)


def _largest_surveyed(tensors: Iterable[Tensor]) -> int:
    """The size up to which all of them can be read."""
    largest, total = _LISTED_ELEMENTS, 0
    for size, count in sorted(Counter(tensor.size for tensor in tensors).items()):
        if (total := total + size * count) <= _SURVEYED_ELEMENTS:
            largest = max(largest, size)
    return largest


def changes_by_step(viewer: Viewer) -> Iterator[tuple[Graph, list[NodeId], list[ValueId]]]:
    """Each distinct graph of the branch, with what is to be described anew."""
    graphs = list(dict.fromkeys(step.graph for step in viewer.session.steps))
    for earlier, graph in zip([None, *graphs], graphs, strict=False):
        yield graph, *_touched(earlier, graph)


def _touched(before: Graph | None, after: Graph) -> tuple[list[NodeId], list[ValueId]]:
    """The nodes and values whose details may differ."""
    if before is None:
        return [node.id for node in after.nodes], [value.id for value in after.values]
    nodes = set(before.nodes.changed_keys(after.nodes))
    values = {*before.values.changed_keys(after.values), *before.facts.changed_keys(after.facts)}
    values |= before.output_counts.keys() ^ after.output_counts.keys()
    for problem in {*before.problems} ^ {*after.problems}:
        nodes.update(() if problem.node is None else (problem.node,))
        values.update(() if problem.value is None else (problem.value,))
    for graph in before, after:
        for node in filter(None, map(graph.nodes.get, nodes)):
            values.update(value for value in (*node.inputs, *node.outputs) if value is not None)
    for value in filter(None, map(after.values.get, values)):
        nodes.update(after.users(value.id), () if value.producer is None else (value.producer,))
    return sorted(nodes), sorted(values)
