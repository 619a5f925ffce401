"""How far each tensor of a model is from its reference, and which layers are to blame.

This is the result alone. `step_errors.py` fills it by running two steps.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.provenance import SourceFrame
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.text import aligned
from explorer.runtime.distance import ROUNDING, Distance
from explorer.session.measurements import Overlay, TableRow

_JUMP = 4.0  # Times the own error of the usual layer.
_LISTED = 10

Cause = Literal["weights", "activations"]


@dataclass(frozen=True, repr=False)
class LayerError:
    node: Node
    tensor: str
    value: ValueId  # The tensor's id.
    local: float  # What the layer adds when it is given right inputs.
    total: float  # In a whole run.
    sqnr_db: float  # This and the cosine are of the layer's own error.
    cosine: float
    clipped: float = 0.0  # The share of elements that lie outside the range of their quantisation.
    cause: Cause | None = None
    # Against an eager model: the innermost module whose own code differs, which is "" for the model itself.
    module: str | None = None
    module_class: str = ""
    source: SourceFrame | None = None
    note: str = ""  # What a number cannot say, such as that the shapes differ.

    @classmethod
    def of(
        cls,
        graph: Graph,
        node: Node,
        value: ValueId,
        local: Distance,
        total: Distance,
        clipped: float = 0.0,
        cause: Cause | None = None,
        **more: Any,
    ) -> "LayerError":
        name = graph.values[value].name
        numbers = local.error, total.error, local.sqnr_db, local.cosine, clipped
        return cls(node, name, value, *numbers, cause, **more)

    def __repr__(self) -> str:
        cause = f", from its {self.cause}" if self.cause else ""
        where = f"{self.module or self.module_class}: " * (self.module is not None) + self.node.label
        return f"{where}, '{self.tensor}': own error {self.local:.2g}{cause}; total {self.total:.2g}"


class Jump(NamedTuple):
    node: Node
    tensor: str
    error: float
    upstream: float  # The worst among the tensors that it comes from.

    def __repr__(self) -> str:
        return f"{self.node.label}, '{self.tensor}': {self.upstream:.2g} → {self.error:.2g}"


@dataclass(frozen=True, eq=False, repr=False)
class Errors:
    """An error is |after − before| / |before| over a whole tensor; infinite with a new NaN or infinity."""

    graph: Graph  # The model that was measured, whose ids and names these are.
    values: Mapping[ValueId, float]  # In a whole run.
    layers: Sequence[LayerError]  # In the order of the graph.
    incomparable: int = 0  # Matched tensors whose shapes differ, or of which only one holds floats.

    @cached_property
    def ranked(self) -> list[LayerError]:
        """The worst own error first."""
        return sorted(self.layers, key=lambda layer: -layer.local)

    @cached_property
    def jumps(self) -> list[Jump]:
        """The layers whose own error stands out, in the order of the graph."""
        own = sorted(layer.local for layer in self.layers)
        least = max(ROUNDING, _JUMP * own[(len(own) - 1) // 2]) if len(own) > 2 else ROUNDING
        upstream = self._upstream()
        return [
            Jump(layer.node, layer.tensor, layer.total, upstream.get(layer.node.id, 0.0))
            for layer in self.layers
            if layer.local > least or layer.local == math.inf
        ]

    @property
    def nodes(self) -> dict[NodeId, float]:
        """The worst of each node's results."""
        made = sorted(self.values.items(), key=lambda item: item[1])
        return {node: error for key, error in made if (node := self.graph.values[key].producer) is not None}

    @property
    def tensors(self) -> dict[str, float]:
        return {self.graph.values[key].name: error for key, error in self.values.items()}

    def overlay(self) -> Overlay:
        """An infinite error is coloured as the largest."""
        errors = self.nodes
        ceiling = max([1.0, *filter(math.isfinite, errors.values())])
        amounts = {key: min(error, ceiling) for key, error in errors.items()}
        return Overlay("Relative error", amounts, combine="max")

    def table(self) -> tuple[str, list[TableRow]]:
        caption = f"Relative error, over {len(self.values):,} tensors. "
        caption += "Each layer's own:" if self._culprits else "No layer adds any."
        return caption, [
            TableRow(layer.node.op, layer.tensor, f"{layer.local:.2g}", [layer.node])
            for layer in self._culprits[:_LISTED]
        ]

    def __repr__(self) -> str:
        lines = [f"{len(self.values):,} tensors compared"]
        if self.incomparable:
            lines[0] += f"; {self.incomparable:,} more differ in shape or kind"
        outputs = [key for key in self.graph.main.outputs if key in self.values]
        worst = sorted(outputs, key=self.values.__getitem__, reverse=True)[:_LISTED]
        lines += [f"output '{self.graph.values[key].name}': {self.values[key]:.2g}" for key in worst]
        if not self._culprits:
            return "\n".join([*lines, "no layer adds an error beyond rounding"])
        rows = [("own", "total", "SQNR", "cosine", "clipped", "cause", "layer")]
        rows += [_cells(layer) for layer in self._culprits[:_LISTED]]
        more = len(self._culprits) - _LISTED
        return "\n".join([*lines, *aligned(rows), *[f"and {more:,} more, in .ranked"] * (more > 0)])

    @property
    def _culprits(self) -> list[LayerError]:
        return [layer for layer in self.ranked if layer.local > ROUNDING]

    def _upstream(self) -> dict[NodeId, float]:
        """For each node, the worst error of all that it comes from."""
        graph, found = self.graph, {}
        worst = {key: self.values.get(key, 0.0) for key in graph.main.inputs}
        for node in graph.walk():
            found[node.id] = before = max((worst.get(key, 0.0) for key in graph.reads(node)), default=0.0)
            worst |= {key: max(before, self.values.get(key, 0.0)) for key in node.results}
        return found


def _cells(layer: LayerError) -> tuple[str, str, str, str, str, str, str]:
    return (
        f"{layer.local:.2g}",
        f"{layer.total:.2g}",
        f"{layer.sqnr_db:.1f} dB",
        f"{layer.cosine:.4f}",
        f"{layer.clipped:.2%}" if layer.clipped else "",
        layer.cause or "",
        f"{layer.node.label} → '{layer.tensor}'",
    )
