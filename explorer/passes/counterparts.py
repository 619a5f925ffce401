"""Which tensor of a reference model each tensor of a changed one stands for.

A tensor and its quantised copies are one `Signal`: a quantiser adds nodes, but no tensors of its own.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from explorer.ir.dtypes import Array, DType, is_float
from explorer.ir.graph import Graph
from explorer.ir.quantization import Quantization
from explorer.ir.records import EMPTY, Node, ValueId
from explorer.ops.apply import known_op
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import family, is_source
from explorer.ops.op import Conflict, Undecided
from explorer.passes.library.precision import MOVING, holds_quantization, is_quantization
from explorer.plugins.dialect import dialect_named
from explorer.runtime.branches import watchable_nodes
from explorer.support.grouping import grouped
from explorer.support.walking import reachable

SELECTING = MOVING | {"max_pool", "relu"}  # What they give lies on the grid of what they are given.
_UNPACKING = {("cast", "subtract"), ("cast", "multiply"), ("subtract", "multiply")}
_LIMITING = ("relu", "clip")


@dataclass(eq=False)
class Signal:
    source: ValueId  # As it is computed: real numbers, or the codes that an integer op gives.
    links: list[Node] = field(default_factory=list)  # Those that quantise and dequantise it, in order.
    ends: list[ValueId] = field(default_factory=list)  # The copies that are read, or else the source.
    partner: ValueId | None = None  # In the reference.
    # The limits of a ReLU or a clip beside its quantiser. What lies beyond them is meant to be lost.
    bounds: tuple[float, float] | None = None
    is_folded: bool = False  # The quantiser does that op's work, and the partner is that op's result.

    @property
    def values(self) -> list[ValueId]:
        return [self.source, *(node.results[0] for node in self.links)]

    def bounded(self, array: Array) -> Array:
        return array if self.bounds is None else np.clip(array, *self.bounds).astype(array.dtype, copy=False)


class Counterparts:
    """For two graphs of one lineage. What is made of constants alone is left out."""

    def __init__(self, before: Graph, after: Graph, known: Mapping[ValueId, ValueId] = EMPTY) -> None:
        """`known` are partners that the ids do not tell, by the value of `after`."""
        self.before, self.after = before, after
        self.varying, self.varying_before = varying_values(after), varying_values(before)
        self._is_quantized = holds_quantization(after)
        self._grids: dict[ValueId, Quantization | None] = {}
        blocks = grouped((before.values[key].block, key) for key in self.varying_before)
        # By block, since the branches of an If often use the same names.
        self._by_name = {block: before.by_name(keys) for block, keys in blocks.items() if self._is_quantized}
        if not self._names_agree():
            self._by_name = {}
        self._unpacked: set[ValueId] = set()  # The steps from codes to numbers, where they are spelt out.
        self.signal_of: dict[ValueId, Signal] = {}
        self.signals = list(self._signals())
        self._pair(known)

    def grid(self, key: ValueId) -> Quantization | None:
        """The quantisation that a value of `after` has, or that it was just dequantised from."""
        if self._is_quantized and key not in self._grids:
            graph, node = self.after, self.after.producer(key)
            found = dialect_named(graph.header.dialect).quantization(graph, key)
            unpacks = node is not None and (family(node) == "dequantize" or key in self._unpacked)
            if found is None and node and unpacks and node.inputs[0] is not None:
                found = self.grid(node.inputs[0])
            self._grids[key] = found
        return self._grids.get(key)

    def real(self, key: ValueId, array: Array) -> Array:
        """A value of `after` as real numbers, if it holds codes in the place of those."""
        grid = self.grid(key) if self.holds_codes(key, array) else None
        return array if grid is None else grid.real(array)

    def holds_codes(self, key: ValueId, array: object) -> bool:
        """Where the reference has the same codes, they are compared as they are."""
        if not isinstance(array, np.ndarray) or (is_float(array.dtype) and array.itemsize > 1):
            return False
        partner = self.signal_of[key].partner if key in self.signal_of else None
        if partner is None or self.grid(key) is None:
            return False
        return dialect_named(self.before.header.dialect).quantization(self.before, partner) is None

    def layer(self, signal: Signal, borders: Mapping[ValueId, object]) -> tuple[list[Node], list[ValueId]]:
        """The nodes that compute a signal, last first, and the values among `borders` that they read."""
        return nodes_between(self.after, signal.source, borders, self.varying)

    def repeats_grid(self, signal: Signal) -> bool:
        """Whether its quantiser only repeats the one before, and so loses nothing in a real run."""
        node = self.after.producer(signal.source)
        if not (signal.links and node and family(node) in SELECTING):
            return False
        data = [key for key in node.inputs if key is not None and self.varying.get(key)]
        grids = [self.grid(key) for key in (*data, *signal.ends)]
        return bool(data) and grids[0] is not None and all(each == grids[0] for each in grids)

    def has_new_weights(self, nodes: Iterable[Node]) -> bool:
        """Whether they read constants that the reference does not have."""
        before, after = self.before, self.after
        fixed = (key for node in nodes for key in after.reads(node) if key not in self.varying)
        tensors = {key: after.values[key].tensor for key in after.upstream(fixed, lambda *_: True)}
        return any(
            key not in before.values or before.values[key].tensor is not tensor
            for key, tensor in tensors.items()
            if tensor is not None and tensor.dtype not in (np.int64, np.bool_)  # Those are shapes and axes.
        )

    def _names_agree(self) -> bool:
        """Quantisers keep names, where exporters that number their tensors pass them on to others."""
        named = ((key, self._named(key)) for key in self.varying)
        agree = [key == other for key, other in named if other is not None and key in self.varying_before]
        return 2 * sum(agree) >= len(agree)

    def _named(self, key: ValueId) -> ValueId | None:
        value = self.after.values[key]
        return _first(map(self._by_name.get(value.block, EMPTY).get, (value.name, *value.aliases)))

    def _signals(self) -> Iterator[Signal]:
        graph, found = self.after, []
        for key in self.varying:
            node = graph.producer(key)
            if node is not None and self._is_link(node):
                signal = self.signal_of[node.inputs[0]]  # type: ignore[index]
                signal.links.append(node)
            else:
                found.append(signal := Signal(key))
            self.signal_of[key] = signal
        for signal in found:
            links = {node.id for node in signal.links}
            copies = signal.values[1:]
            read = [key for key in copies if graph.is_output(key) or not links.issuperset(graph.users(key))]
            signal.ends = read or [signal.source]
            yield signal

    def _is_link(self, node: Node) -> bool:
        """Whether it only rounds a tensor, by fixed parameters, where the reference does not."""
        if (
            len(node.outputs) != 1
            or not node.results
            or not node.inputs
            or node.inputs[0] not in self.varying
        ):
            return False
        if any(key in self.varying for key in node.inputs[1:]):
            return False
        if not is_quantization(node):
            return self._spells_out(node, node.inputs[0], node.results[0])
        key = node.results[0]
        same = self._named(key) if self._by_name else key if key in self.varying_before else None
        return same is None or not is_quantization(self.before.producer(same))

    def _spells_out(self, node: Node, read: ValueId, made: ValueId) -> bool:
        """Without a dequantising op, a quantiser's levels are cast to codes and back, shifted and scaled."""
        last = self.after.producer(read)
        if last is None or self.signal_of[read].source == read:
            return False
        if family(node) == "cast" and _is_code(self.after.type(made).dtype):
            return is_quantization(last)
        if family(node) == "cast":
            unpacks = family(last) == "quantize" or _is_code(self.after.type(read).dtype)
        else:
            unpacks = read in self._unpacked and (family(last), family(node)) in _UNPACKING
        if unpacks:
            self._unpacked.add(made)
        return unpacks

    def _pair(self, known: Mapping[ValueId, ValueId]) -> None:
        for signal in self.signals if self._by_name else ():
            signal.partner = _first(map(self._named, signal.values))
            if signal.partner is None and self.grid(signal.source) is not None:  # As in "relu_quantized".
                value = self.after.values[signal.source]
                signal.partner = self._by_name.get(value.block, EMPTY).get(value.name.rpartition("_")[0])
        claimed = {signal.partner for signal in self.signals}
        for signal in (each for each in self.signals if each.partner is None):
            same = (key for key in signal.values if key in self.varying_before and key not in claimed)
            signal.partner = _first((*map(known.get, signal.values), *same))
        claimed = {signal.partner for signal in self.signals}
        for signal in self.signals:
            if signal.partner is not None and (signal.links or self.grid(signal.source)):
                self._find_bounds(signal, signal.partner, claimed)

    def _find_bounds(self, signal: Signal, partner: ValueId, claimed: set[ValueId | None]) -> None:
        before, maker = self.before, self.after.producer(signal.source)
        made_by, readers = before.producer(partner), before.readers(partner)
        if made_by is not None and family(made_by) in _LIMITING:
            if maker is not None and family(maker) not in _LIMITING:
                signal.bounds, signal.is_folded = _bounds(before, made_by), True
        elif len(readers) == 1 and family(readers[0]) in _LIMITING and not before.is_output(partner):
            signal.bounds = _bounds(before, readers[0])
            if readers[0].results[0] not in claimed:
                signal.partner, signal.is_folded = readers[0].results[0], True


def varying_values(graph: Graph) -> dict[ValueId, bool]:
    """The values that can be watched and that depend on inputs, state or chance, in order.

    Each tells whether it depends on their elements, and not on their sizes alone.
    """
    found = dict.fromkeys(graph.required_inputs, True)
    for node in watchable_nodes(graph):
        reads = [found[key] for key in graph.reads(node) if key in found]
        if reads or is_source(node):
            by_data = is_source(node) or (any(reads) and family(node) not in MEASURING)
            inner = (key for body in node.bodies.values() for key in graph.blocks[body].inputs)
            found |= dict.fromkeys((*node.results, *(inner if family(node) == "if" else ())), by_data)
    return found


def nodes_between(
    graph: Graph, end: ValueId, borders: Mapping[ValueId, object], varying: Mapping[ValueId, bool]
) -> tuple[list[Node], list[ValueId]]:
    """The nodes from the borders to `end`, last first, and the borders met. Constants are not followed."""

    def earlier(key: ValueId) -> Iterable[ValueId]:
        node = graph.producer(key)
        if node is None or is_source(node) or (key != end and key in borders):
            return ()
        return (each for each in graph.reads(node) if each in varying)

    met = reachable([end], earlier)
    inside = (graph.producer(key) for key in met if key == end or key not in borders)
    nodes = {node.id: node for node in inside if node is not None and node.inputs and not is_source(node)}
    return list(nodes.values()), [key for key in met if key != end and key in borders]


def _is_code(dtype: DType | None) -> bool:
    return dtype is not None and dtype.itemsize <= 2 and dtype.kind != "b" and not is_float(dtype)


def _first(keys: Iterable[ValueId | None]) -> ValueId | None:
    return next((key for key in keys if key is not None), None)


def _bounds(graph: Graph, node: Node) -> tuple[float, float] | None:
    if family(node) == "relu":
        return 0.0, math.inf
    try:
        op = known_op(graph, node)
        (low,), (high,) = op.dims("min") or (-math.inf,), op.dims("max") or (math.inf,)
        return float(low), float(high)  # type: ignore[arg-type]
    except (Undecided, Conflict, TypeError, ValueError):
        return None
