"""A number for each node, to colour the graph by."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, NodeId
from explorer.ir.tensor import Tensor
from explorer.session.measurements import Measurement, Overlay
from explorer.shapes.infer import infer, inferred_aside
from explorer.support.errors import ExplorerError
from explorer.view.layout.wiring import reads_data
from explorer.view.symbols import spelling, symbols_of

KINDS = {"parameters": "Parameters", "flops": "FLOPs", "activations": "Activation size"}

_LONGEST_INDEX_LIST = 16


class Scale(NamedTuple):
    """The amounts that an overlay's colours span."""

    low: float
    high: float
    logarithmic: bool

    def share(self, amount: float) -> float:
        """From 0 at `low` to 1 at `high`."""
        points = self.low, max(amount, self.low), self.high
        low, at, high = map(math.log, points) if self.logarithmic else points
        return (at - low) / (high - low or 1)


def scale(amounts: Collection[float], unit: str = "") -> Scale:
    """For the boxes of one picture. `graph/marks.ts` does the same for those on screen."""
    smallest, high = min(amounts, default=0), max(amounts, default=0)
    least = min((amount for amount in amounts if amount > 0), default=high)
    if unit != "s" and smallest >= 0 and high > 100 * least:  # Of times, only the large ones matter.
        return Scale(max(least, high / 1e5), high, True)
    return Scale(min(smallest, 0) if smallest == high else smallest, high, False)


def overlay(
    graph: Graph,
    kind: str,
    sizes: Mapping[str, int] | None = None,
    measurements: Mapping[str, Measurement] = EMPTY,
    is_strict: bool = True,
) -> Overlay:
    """Symbols of the inputs that `sizes` leaves out get their usual sizes.

    Without `is_strict`, `sizes` may be those of another step, which has other symbols.
    """
    if kind in measurements:
        return measurements[kind].overlay()
    if kind == "parameters":
        return Overlay(KINDS["parameters"], parameters(graph))
    if kind not in KINDS:
        known = ", ".join([*KINDS, *measurements])
        raise ExplorerError(f"there is no overlay '{kind}' of this step: choose from {known}")
    # Imported late: the first picture needs neither.
    from explorer.ops.costs import flops
    from explorer.view.queries import costs
    from explorer.view.queries.usual_sizes import usual_sizes

    graph, given = infer(inferred_aside(graph)), sizes or {}
    usual = usual_sizes(graph)
    if is_strict and (strange := given.keys() - usual.keys()):
        known = ", ".join(sorted(usual)) or "none"
        raise ExplorerError(f"the inputs have no symbol '{min(strange)}'; they have: {known}")
    # A language model's sizes must agree, so those that follow from others are not asked for.
    following = {**symbols_of(graph).likely(graph), **spelling(graph).equalities}
    taken = {
        name: given.get(name, size) for name, size in usual.items() if name in given or name not in following
    }
    followed = {name: dims.evaluate(size, usual | taken) for name, size in following.items()}
    every = usual | {name: size for name, size in followed.items() if size is not None} | taken
    cost, unit = (flops, "") if kind == "flops" else (costs.activation_bytes, "B")
    amounts, unmeasured = costs.measure(graph, cost, every, repeats=kind == "flops")
    return Overlay(KINDS[kind], amounts, unit, "sum", taken, len(unmeasured), unmeasured)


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
