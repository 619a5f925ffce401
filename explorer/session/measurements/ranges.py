"""How large each tensor gets, and so which of them a narrow type could not hold."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import HALVES, DType, is_named
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.text import aligned, counted
from explorer.passes.half.extents import Extent, Nonfinite, measure_extents
from explorer.runtime.errors import InputError
from explorer.runtime.inputs import GivenInputs, named_inputs
from explorer.runtime.program import Settings, is_simulated
from explorer.runtime.runner import generated_inputs
from explorer.session.measurements import Overlay, TableRow
from explorer.support.errors import ArgumentError

_E4M3, _E5M2 = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
_SHOWN = {**HALVES, "f8": _E4M3}
_TYPES: dict[str, DType] = {**_SHOWN, "f8e4m3": _E4M3, "f8e5m2": _E5M2}
_LISTED = 5


@dataclass(frozen=True, eq=False, repr=False)
class Ranges:
    graph: Graph
    extents: Mapping[ValueId, Extent]  # In the order of the graph.
    nonfinite: Nonfinite | None
    unmeasured: Sequence[NodeId]  # The nodes with float results that no run reached, or could hand out.
    inputs: str  # What it was run on, in words.
    runtime: str | None

    def overflowing(self, dtype: Any) -> list[ValueId]:
        narrow = _type_named(dtype)
        return [key for key, extent in self.extents.items() if extent.overflows(narrow)]

    def vanishing(self, dtype: Any) -> list[ValueId]:
        narrow = _type_named(dtype)
        return [key for key, extent in self.extents.items() if extent.vanishes(narrow)]

    @property
    def masks(self) -> list[ValueId]:
        return [key for key, extent in self.extents.items() if extent.has_mask]

    def overlay(self) -> Overlay:
        """An infinity is coloured as the largest number."""
        ceiling = max([1.0, *filter(math.isfinite, (each.largest for each in self.extents.values()))])
        amounts: dict[NodeId, float] = {}
        for key, extent in self.extents.items():
            for node in self._nodes(key):
                amounts[node.id] = max(amounts.get(node.id, 0.0), min(extent.largest, ceiling))
        left = [self.graph.nodes[key] for key in self.unmeasured]
        return Overlay("Largest magnitude", amounts, combine="max", unknown=len(left), unmeasured=left)

    def table(self) -> tuple[str, list[TableRow]]:
        """The first NaN or infinity; then what f16 cannot hold, what only f8 cannot, and the masks."""
        first = [self.nonfinite.value] if self.nonfinite else []
        troubled = [
            *self.overflowing("f16"),
            *self.vanishing("f16"),
            *self.overflowing("f8"),
            *self.vanishing("f8"),
        ]
        rows = [
            TableRow(self._fault(key), self.graph.values[key].name, self._amount(key), self._nodes(key))
            for key in dict.fromkeys((*first, *troubled, *self.masks))
        ]
        counts = (f"{name}: {self._counts(name)}." for name in _SHOWN)
        return " ".join([f"{self._heading}.", *counts]), rows

    def __repr__(self) -> str:
        lines = [self._heading, self._first_nonfinite]
        for name in _SHOWN:
            lines.append(f"{name}: {self._counts(name)}")
            keys = [*self.overflowing(name), *self.vanishing(name)] if name in HALVES else []
            rows = [(self._amount(key), self._described(key)) for key in keys[:_LISTED]]
            lines += [f"  {line}" for line in aligned(rows)]
            lines += [f"  and {len(keys) - _LISTED:,} more"] * (len(keys) > _LISTED)
        if masks := self.masks:
            lines.append(f"masks, which are no overflow: in {counted(len(masks), 'tensor')}")
        if self.unmeasured:
            label = self.graph.nodes[self.unmeasured[0]].label
            lines.append(f"not measured: {counted(len(self.unmeasured), 'node')}, from {label} on")
        return "\n".join(lines)

    @property
    def _heading(self) -> str:
        where = f", on {self.runtime}" if is_simulated(self.runtime) else ""
        return f"{counted(len(self.extents), 'tensor')} over {self.inputs}{where}"

    @property
    def _first_nonfinite(self) -> str:
        if (found := self.nonfinite) is None:
            return "no node gives a NaN or an infinity"
        cause = (
            "" if found.source is None else f", which reads one in '{self.graph.values[found.source].name}'"
        )
        node = self.graph.producer(found.value)
        what = "NaN" if found.is_nan else "infinity"
        return f"the first {what}, in inference {found.inference:,}: {node and node.label}{cause}"

    def _counts(self, name: str) -> str:
        over, under = len(self.overflowing(name)), len(self.vanishing(name))
        return f"{over:,} would overflow, {under:,} vanish" if over or under else "all fit"

    def _fault(self, key: ValueId) -> str:
        extent = self.extents[key]
        if self.nonfinite and key == self.nonfinite.value:
            return "First NaN" if self.nonfinite.is_nan else "First infinity"
        for name in "bf16", "f16", "f8":  # What one cannot hold, the later ones cannot either.
            if extent.overflows(_SHOWN[name]) or extent.vanishes(_SHOWN[name]):
                return f"Overflows {name}" if extent.overflows(_SHOWN[name]) else f"Vanishes in {name}"
        return "Mask"

    def _amount(self, key: ValueId) -> str:
        extent, fault = self.extents[key], self._fault(key)
        if fault in ("First NaN", "First infinity", "Mask"):
            return ""
        return f"{extent.faintest if fault.startswith('Vanishes') else extent.largest:.3g}"

    def _described(self, key: ValueId) -> str:
        node, name = self.graph.producer(key), self.graph.values[key].name
        return f"'{name}'" if node is None or not node.inputs else f"{node.op} → '{name}'"

    def _nodes(self, key: ValueId) -> list[Node]:
        """A weight or an input that is no node shows at its readers."""
        return [node] if (node := self.graph.producer(key)) else self.graph.readers(key)


def measure_ranges(graph: Graph, given: GivenInputs, settings: Settings) -> Ranges:
    """A list of inputs is read one at a time."""
    inferences = given if isinstance(given, list | tuple | Iterator) else [given]
    named = (
        [generated_inputs(graph, settings)]
        if given is None
        else (named_inputs(graph, each) for each in inferences)
    )
    found = measure_extents(graph, named, settings)
    if not found.inferences:
        raise InputError("the list of inputs is empty")
    words = "generated inputs" if given is None else counted(found.inferences, "inference")
    return Ranges(graph, found.of, found.first_nonfinite, found.unmeasured, words, found.runtime)


def _type_named(given: Any) -> DType:
    for name, dtype in _TYPES.items():
        if is_named(dtype, given) or (isinstance(given, str) and given == name):
            return dtype
    raise ArgumentError(f"the type is one of {', '.join(_TYPES)}, not {given!r}")
