"""How far each tensor of a model is from its reference, and which layers are to blame.

This is the result alone. `step_errors.py` fills it by running two steps.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.provenance import SourceFrame
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.text import aligned
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import meaning
from explorer.runtime.distance import ROUNDING, Distance
from explorer.session.measurements import Overlay, TableRow
from explorer.session.measurements.histograms import Histograms, measure_histograms
from explorer.session.measurements.paired_runs import PairedRuns
from explorer.support.arguments import whole_number
from explorer.support.errors import ArgumentError, ExplorerError
from explorer.support.grouping import grouped

_JUMP = 4.0  # Times the own error of the usual layer.
_MANY = 4  # Among fewer layers that add an error, none is usual.
_GRAVE = 0.25  # An own error that stands out whatever the others are.
_LISTED = 10
_BINS = 64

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
    parts: tuple[NodeId, ...] = ()  # All nodes of a layer that has several: its op, its quantiser, and so on.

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


class Level(NamedTuple):
    """The worst errors at one depth."""

    depth: int
    local: float
    total: float
    layer: LayerError  # The one with the worst own error.


@dataclass(frozen=True, eq=False, repr=False)
class Errors:
    """An error is |after − before| / |before| over a whole tensor; infinite with a new NaN or infinity."""

    graph: Graph  # The model that was measured, whose ids and names these are.
    values: Mapping[ValueId, float]  # In a whole run.
    layers: Sequence[LayerError]  # In the order of the graph.
    incomparable: int = 0  # Matched tensors whose shapes differ, or of which only one holds floats.
    notes: Sequence[str] = ()  # What must be known to read the figures rightly.
    runtime: str | None = None  # That ran the model.
    runs: PairedRuns | None = None  # For running the same two steps again.
    _histograms: dict[int, dict[ValueId, Histograms | None]] = field(default_factory=dict, init=False)

    @cached_property
    def ranked(self) -> list[LayerError]:
        """The worst own error first."""
        return sorted(self.layers, key=lambda layer: -layer.local)

    @cached_property
    def jumps(self) -> list[Jump]:
        """The layers whose own error stands out, in the order of the graph."""
        own = [layer.local for layer in self._culprits]
        usual = own[len(own) // 2] if len(own) >= _MANY else 0.0
        least, upstream = max(ROUNDING, min(_JUMP * usual, _GRAVE)), self._upstream()
        found = (
            Jump(layer.node, layer.tensor, layer.total, upstream.get(layer.node.id, 0.0))
            for layer in self.layers
            if layer.local > least
        )
        return [jump for jump in found if jump.upstream < math.inf]  # After an overflow, nothing is right.

    def by_depth(self) -> list[Level]:
        """The error along the model. A layer's depth is the most layers on a path from an input to it.

        Layers that only work out sizes are left out: no error passes through them.
        """
        graph, levels = self.graph, dict[int, list[LayerError]]()
        sizing = _sizing_nodes(graph)
        shown = (each for each in self.layers if each.local or each.total or each.node.id not in sizing)
        layers = grouped((layer.node.id, layer) for layer in shown)
        depths: dict[ValueId, int] = {}
        for node in graph.walk():
            depth = max((depths.get(key, 0) for key in graph.reads(node)), default=0) + (node.id in layers)
            inner = (key for body in node.bodies.values() for key in graph.blocks[body].inputs)
            depths |= dict.fromkeys((*node.results, *inner), depth)
            if node.id in layers:
                levels.setdefault(depth, []).extend(layers[node.id])
        worst = {depth: max(found, key=lambda each: each.local) for depth, found in levels.items()}
        return [
            Level(depth, layer.local, max(each.total for each in levels[depth]), layer)
            for depth, layer in sorted(worst.items())
        ]

    def histograms(self, tensor: str, bins: int = _BINS) -> Histograms:
        """Of one tensor and its reference, for which the inputs are run again."""
        if whole_number(bins, "bins") < 1:
            raise ArgumentError(f"bins is at least 1, not {bins}")
        key = self.graph.find_value(tensor).id
        key = next((each for each in self.values if self.graph.values[each].name == tensor), key)
        if self.runs is None:
            raise ExplorerError("histograms need two steps, and these errors are against a reference")
        if (found := self.histograms_of([key], bins=bins).get(key)) is None:
            title = self.graph.header.title
            raise ExplorerError(f"{title}: '{tensor}' has no counterpart to compare it with")
        return found

    def histograms_of(
        self, keys: Sequence[ValueId], also: Sequence[ValueId] = (), bins: int = _BINS
    ) -> dict[ValueId, Histograms]:
        """Of those that have any. If that takes a run, it measures `also` for later."""
        known = self._histograms.setdefault(bins, {})
        if self.runs is not None and not all(key in known for key in keys):
            wanted = {key for key in (*keys, *also) if key not in known}
            known |= dict.fromkeys(wanted) | measure_histograms(self.runs, wanted, bins)
        return {key: found for key in keys if (found := known.get(key)) is not None}

    @property
    def nodes(self) -> dict[NodeId, float]:
        """The worst of each node's results."""
        made = sorted(self.values.items(), key=lambda item: item[1])
        return {node: error for key, error in made if (node := self.graph.values[key].producer) is not None}

    @property
    def tensors(self) -> dict[str, float]:
        return {self.graph.values[key].name: error for key, error in self.values.items()}

    @property
    def outputs(self) -> dict[str, float]:
        """The worst first."""
        keys = (key for key in self.graph.main.outputs if key in self.values)
        worst = sorted(keys, key=self.values.__getitem__, reverse=True)
        return {self.graph.values[key].name: self.values[key] for key in worst}

    @property
    def remarks(self) -> list[str]:
        """The notes, for a page that shows nothing else in words."""
        return [*[f"it ran on {self.runtime}"] * bool(self._simulation), *self.notes]

    def overlay(self) -> Overlay:
        return _overlay("Relative error", self.nodes)

    def table(self) -> tuple[str, list[TableRow]]:
        caption = f"Relative error, over {len(self.values):,} tensors{self._simulation}. "
        caption += "".join(f"{note[0].upper()}{note[1:]}. " for note in self.notes)
        caption += "What each layer adds:" if self._culprits else "No layer adds any." * bool(self.layers)
        return caption.strip(), [
            TableRow(layer.node.op, layer.tensor, f"{layer.local:.2g}", [layer.node])
            for layer in self._culprits[:_LISTED]
        ]

    def to_dict(self) -> dict[str, Any]:
        """For JSON, which has no infinity and no NaN: those are the texts "inf", "-inf" and "nan"."""
        figures = "local", "total", "sqnr_db", "cosine", "clipped"
        return {
            "outputs": {name: _plain(error) for name, error in self.outputs.items()},
            "ranked": [
                {"node": layer.node.name, "op": layer.node.op, "tensor": layer.tensor, "cause": layer.cause}
                | {name: _plain(getattr(layer, name)) for name in figures}
                for layer in self.ranked
            ],
            "jumps": [jump.tensor for jump in self.jumps],
            "tensors": {name: _plain(error) for name, error in self.tensors.items()},
            "incomparable": self.incomparable,
            "runtime": self.runtime,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        lines = [f"{len(self.values):,} tensors compared{self._simulation}"]
        if self.incomparable:
            lines[0] += f"; {self.incomparable:,} more differ in shape or kind"
        lines += [f"output '{name}': {error:.2g}" for name, error in list(self.outputs.items())[:3]]
        lines += [f"note: {note}" for note in self.notes]
        if not self._culprits:
            return "\n".join([*lines, *["no layer adds an error beyond rounding"] * bool(self.layers)])
        rows = [("own", "total", "SQNR", "cosine", "clipped", "cause", "layer")]
        rows += [_cells(layer) for layer in self._culprits[:_LISTED]]
        more = len(self._culprits) - _LISTED
        return "\n".join([*lines, *aligned(rows), *[f"and {more:,} more layers"] * (more > 0)])

    @property
    def _simulation(self) -> str:
        return f", on {self.runtime}" if self.runtime and "simulated" in self.runtime else ""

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


class OwnErrorOverlay(NamedTuple):
    """The same errors, coloured by what each layer adds. After a fault, all totals are large."""

    errors: Errors

    @property
    def graph(self) -> Graph:
        return self.errors.graph

    def overlay(self) -> Overlay:
        worst_last = reversed(self.errors.ranked)
        return _overlay(
            "Own error", {layer.node.id: layer.local * (layer.local > ROUNDING) for layer in worst_last}
        )

    def table(self) -> tuple[str, list[TableRow]]:
        return self.errors.table()


def _overlay(title: str, errors: Mapping[NodeId, float]) -> Overlay:
    """An infinite error is coloured as the largest."""
    ceiling = max([1.0, *filter(math.isfinite, errors.values())])
    return Overlay(title, {key: min(error, ceiling) for key, error in errors.items()}, combine="max")


def _plain(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)


def _cells(layer: LayerError) -> tuple[str, str, str, str, str, str, str]:
    # A converter may name a tensor after all the ops that it has fused, of which the node has the first.
    has_its_name = layer.node.name in (layer.tensor, layer.tensor.partition(";")[0])
    return (
        f"{layer.local:.2g}",
        f"{layer.total:.2g}",
        f"{layer.sqnr_db:.1f} dB",
        f"{layer.cosine:.4f}",
        f"{layer.clipped:.2%}" if layer.clipped else "",
        layer.cause or "",
        layer.node.label if has_its_name else f"{layer.node.label} → '{layer.tensor}'",
    )


def _sizing_nodes(graph: Graph) -> set[NodeId]:
    """Those whose results follow from constants and from the sizes of tensors."""
    found: set[NodeId] = set()
    for node in graph.walk():
        what, values = meaning(node.kind), (graph.values[key] for key in graph.reads(node))
        is_source = what.category in ("interface", "state")
        if what.family in MEASURING or (
            not is_source and all(each.tensor is not None or each.producer in found for each in values)
        ):
            found.add(node.id)
    return found
