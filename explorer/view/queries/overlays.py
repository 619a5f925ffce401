"""A number for each node, to colour the graph by."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.ir.tensor import Tensor
from explorer.ir.variables import variables
from explorer.support.errors import ExplorerError
from explorer.view.layout.wiring import reads_data

KINDS = {"parameters": "Parameters", "flops": "FLOPs", "activations": "Activation size"}

_LONGEST_INDEX_LIST = 16


class Overlay(NamedTuple):
    title: str
    amounts: Mapping[NodeId, float]
    unit: str = ""
    combine: Literal["sum", "max"] = "sum"  # Over a closed group.
    sizes: Mapping[str, int] = {}  # What the input symbols were taken to be.
    unknown: int = 0  # How many nodes could not be measured.


def overlay(graph: Graph, kind: str, sizes: Mapping[str, int] | None = None) -> Overlay:
    """Symbols of the inputs that `sizes` leaves out count as 1."""
    if kind == "parameters":
        return Overlay(KINDS["parameters"], parameters(graph))
    if kind not in KINDS:
        raise ExplorerError(f"there is no overlay '{kind}': choose from {', '.join(KINDS)}")
    # Imported late: the first picture needs none of inference.
    from explorer.shapes.infer import infer
    from explorer.view.queries import costs

    graph = infer(graph)
    taken = _symbol_sizes(graph, sizes or {})
    cost, unit = (costs.flops, "") if kind == "flops" else (costs.activation_bytes, "B")
    amounts, unknown = costs.measure(graph, cost, taken, repeats=kind == "flops")
    return Overlay(KINDS[kind], amounts, unit, "sum", taken, unknown)


def _symbol_sizes(graph: Graph, given: Mapping[str, int]) -> dict[str, int]:
    state = [node for found in variables(graph).values() for node in found.readers]
    values = [*graph.required_inputs, *(value for node in state for value in graph.nodes[node].outputs)]
    shapes = (graph.type(value).shape or () for value in values if value is not None)
    names = sorted({name for shape in shapes for dim in shape for name in dims.symbols(dim)})
    if strange := given.keys() - names:
        raise ExplorerError(
            f"the inputs have no symbol '{min(strange)}'; they have: {', '.join(names) or 'none'}"
        )
    return {name: given.get(name, 1) for name in names}


def is_parameter(tensor: Tensor) -> bool:
    """Weights, as against scalars, shapes, indices and masks."""
    if tensor.dtype.kind in "bO" or tensor.dtype == "int64":
        return False
    return tensor.size > (_LONGEST_INDEX_LIST if tensor.dtype == "int32" else 1)


def parameters(graph: Graph) -> dict[NodeId, int]:
    """Each weight counts once: on its own node, or if it has none, on the first that reads its data."""
    amounts: dict[NodeId, int] = {}
    for value in graph.values:
        if value.tensor is not None and is_parameter(value.tensor):
            readers = (key for key in graph.users(value.id) if reads_data(graph.nodes[key], value.id))
            holder = min(readers, default=None) if value.producer is None else value.producer
            if holder is not None:
                amounts[holder] = amounts.get(holder, 0) + value.tensor.size
    return amounts
