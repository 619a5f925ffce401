"""How far each tensor of one model is from its match in another that is meant to differ a little."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explorer.ir.dtypes import is_float
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.runtime.inputs import GivenInputs
from explorer.runtime.program import Settings
from explorer.session.measurements import Overlay, TableRow
from explorer.session.measurements.capture import capture

_JUMP = 4.0  # Times the worst error upstream. Errors that merely add up grow more slowly.
_ROUNDING = 1e-5  # What f32 arithmetic in another order may leave.
_MASK, _NARROW_MASK = -1e30, -1e4
_LISTED = 10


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

    graph: Graph  # The second model, whose ids and names these are.
    values: Mapping[ValueId, float]
    jumps: Sequence[Jump]  # In the order of the graph.
    incomparable: int  # Matched tensors whose shapes differ, or of which only one holds floats.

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
        where = "at:" if self.jumps else "nowhere."
        return f"Relative error, over {len(self.values):,} tensors. It jumps {where}", [
            TableRow(node.op, tensor, f"{upstream:.2g} → {error:.2g}", [node])
            for node, tensor, error, upstream in self.jumps
        ]

    def __repr__(self) -> str:
        lines = [f"{len(self.values):,} tensors compared"]
        if self.incomparable:
            lines[0] += f"; {self.incomparable:,} more differ in shape or kind"
        outputs = [key for key in self.graph.main.outputs if key in self.values]
        worst = sorted(outputs, key=self.values.__getitem__, reverse=True)[:_LISTED]
        lines += [f"output '{self.graph.values[key].name}': {self.values[key]:.2g}" for key in worst]
        lines.append("the error jumps at:" if self.jumps else "the error jumps nowhere")
        return "\n".join([*lines, *(f"  {jump}" for jump in self.jumps)])


def measure_errors(
    before: Graph, after: Graph, inputs: GivenInputs, seed: int, settings: tuple[Settings, Settings]
) -> Errors:
    """Run two graphs of one lineage, each with its settings, on the same inputs."""

    def measure(inner: bool) -> dict[ValueId, float | None]:
        runs = capture(before, after, inputs, seed, settings, inner)
        return {pair[1]: _worst(runs.arrays(pair)) for pair in runs.pairs}

    measured = measure(inner=True)
    errors = {key: error for key, error in measured.items() if error is not None}
    jumps = _jumps(after, errors)
    if any(each.optimize for each in settings):  # Nothing is fused across a tensor that is handed out.
        errors |= {key: error for key, error in measure(inner=False).items() if error is not None}
    return Errors(after, errors, jumps, len(measured) - len(errors))


def _worst(arrays: Sequence[tuple[object, object]]) -> float | None:
    errors = [error for old, new in arrays if (error := _relative_error(old, new)) is not None]
    return max(errors) if len(errors) == len(arrays) else None


def _relative_error(old: object, new: object) -> float | None:
    if not (isinstance(old, np.ndarray) and isinstance(new, np.ndarray)) or old.shape != new.shape:
        return None
    if is_float(old.dtype) != is_float(new.dtype) or {old.dtype.kind, new.dtype.kind} & set("OUSc"):
        return None
    was, now = old.astype(np.float64).reshape(-1), new.astype(np.float64).reshape(-1)
    # Masks stand for minus infinity with the lowest number of their type, which differs between types.
    with np.errstate(all="ignore"):
        alike = (was == now) | (np.isnan(was) & np.isnan(now))
        masked = (np.minimum(was, now) <= _MASK) & (np.maximum(was, now) <= _NARROW_MASK)
        ordinary = np.isfinite(was) & np.isfinite(now) & ~masked
        if not (ordinary | alike | masked).all():
            return math.inf
        distance, size = np.linalg.norm(now[ordinary] - was[ordinary]), np.linalg.norm(was[ordinary])
    return float(distance / size) if size else float(distance > 0)


def _jumps(graph: Graph, errors: Mapping[ValueId, float]) -> list[Jump]:
    jumps, worst = [], {key: errors.get(key, 0.0) for key in graph.main.inputs}
    for node in graph.order():
        upstream = max((worst.get(key, 0.0) for key in graph.reads(node)), default=0.0)
        for key in node.results:
            error = errors.get(key, 0.0)
            worst[key] = max(upstream, error)
            if error > max(_JUMP * upstream, _ROUNDING):
                jumps.append(Jump(node, graph.values[key].name, error, upstream))
    return jumps
