"""A number for each node, to colour the graph by."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, NodeId
from explorer.ir.tensor import Tensor
from explorer.ir.variables import variables
from explorer.session.measurements import Measurement, Overlay
from explorer.support.errors import ExplorerError
from explorer.view.layout.wiring import reads_data

KINDS = {"parameters": "Parameters", "flops": "FLOPs", "activations": "Activation size"}

_LONGEST_INDEX_LIST = 16


class Scale(NamedTuple):
    """The amounts that an overlay's colours span. A closed group's may be as high as the total."""

    total: float
    low: float
    high: float
    logarithmic: bool

    def share(self, amount: float) -> float:
        """From 0 at `low` to 1 at `high`."""
        points = self.low, max(amount, self.low), self.high
        low, at, high = map(math.log, points) if self.logarithmic else points
        return (at - low) / (high - low or 1)


def scale(shown: Overlay) -> Scale:
    amounts, sums = shown.amounts.values(), shown.combine == "sum"
    smallest, largest = min(amounts, default=0), max(amounts, default=0)
    positive = [amount for amount in amounts if amount > 0]
    least, high = min(positive, default=largest), sum(positive) if sums and positive else largest
    logarithmic = smallest >= 0 and high > 100 * least
    low = max(least, high / 1e5) if logarithmic else smallest
    return Scale(sum(amounts) if sums else largest, low, high, logarithmic)


def overlay(
    graph: Graph,
    kind: str,
    sizes: Mapping[str, int] | None = None,
    measurements: Mapping[str, Measurement] = EMPTY,
) -> Overlay:
    """Symbols of the inputs that `sizes` leaves out count as 1."""
    if kind in measurements:
        return measurements[kind].overlay()
    if kind == "parameters":
        return Overlay(KINDS["parameters"], parameters(graph))
    if kind not in KINDS:
        known = ", ".join([*KINDS, *measurements])
        raise ExplorerError(f"there is no overlay '{kind}' of this step: choose from {known}")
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
