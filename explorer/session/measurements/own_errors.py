"""What each layer adds to the error when it is given right inputs.

A layer is the nodes between tensors that the reference has too, with the quantiser of its result. The model
is cut at those tensors, and all layers run at once, each on the reference's. An integer op can only be given
them rounded, which is the doing of the layer before. So it is held to what the reference makes of those.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array, DType, is_float
from explorer.ir.graph import Graph
from explorer.ir.quantization import Quantization
from explorer.ir.records import Node, ValueId
from explorer.ops.meaning import Trait, family, is_source, meaning
from explorer.passes.counterparts import SELECTING, Signal, nodes_between
from explorer.runtime.distance import MASK, ROUNDING, Distance, are_comparable
from explorer.runtime.program import Settings
from explorer.session.measurements.errors import Cause
from explorer.session.measurements.paired_runs import Turn
from explorer.session.measurements.pieces import Pieces
from explorer.support.closing import Closing

_CANCELLING = ("add", "subtract", "reduce_sum", "reduce_mean")
_STEP = 1 / 256  # Of an 8-bit quantiser, as a share of the largest number.
_SUSPECT = 0.01  # No smaller error is worth a look at whether it is only noise.


@dataclass
class Tally:
    """What is known of one quantised copy of a layer's result, or of a result that has none."""

    node: Node
    nodes: list[Node]
    value: ValueId  # The one that it goes by.
    end: ValueId  # The one that is measured.
    has_weights: bool  # That differ from the reference's.
    is_rounded: bool
    local: Distance = field(default_factory=Distance)
    total: Distance | None = None  # Only for a tensor that the reference lacks.
    unrounded: float = 0.0  # The part of `local.difference` that is there before activations are rounded.
    clipped: int = 0
    size: int = 0
    is_noise: bool | None = None  # Whether in every run, both models give only what rounding leaves of a 0.

    @property
    def cause(self) -> Cause | None:
        if self.local.error <= ROUNDING:
            return None
        if self.local.is_broken or 2 * self.unrounded >= self.local.difference:
            return "weights" if self.has_weights else None
        return "activations" if self.is_rounded else None


class _Port(NamedTuple):
    """A tensor of the reference, in the form in which it is handed to a layer."""

    partner: ValueId
    form: DType | ValueId | Literal["dynamic"] | None  # A type, the codes of a value, or rounded to 8 bits.


class _Layer(NamedTuple):
    signal: Signal
    tallies: list[Tally]
    is_given: bool  # Its source is an input or the like, so only its quantiser runs.
    rounding: Literal["none", "codes", "dynamic"]  # Of its inputs.
    inputs: list[ValueId]  # In the reference.


class OwnErrors(Closing):
    """Adds up turns that took the same paths. `tallies` are by measured value, and outlast it."""

    def __init__(
        self, first: Turn, settings: tuple[Settings, Settings], tallies: dict[ValueId, Tally]
    ) -> None:
        self.counterparts = pairs = first.counterparts
        self._tallies = tallies
        self._reference, self._pieces = Pieces(pairs.before, settings[0]), Pieces(pairs.after, settings[1])
        self._ports: dict[ValueId, _Port] = {}  # By the value of the model that each stands in for.
        self._reference_ports: set[_Port] = set()
        self._dtypes: dict[ValueId, DType] = {}  # Of codes.
        self._borders: dict[ValueId, Signal] = {}
        measured = [signal for signal in pairs.signals if self._cut(signal, first)]
        self._partners = {signal.partner: signal for signal in measured if signal.partner is not None}
        self._layers = [layer for signal in measured if (layer := self._layer(signal))]

    def run(self, turn: Turn) -> Callable[[], None]:
        """Run the layers. Returns the job that adds up their errors, which needs no runtime."""
        pairs, known = self.counterparts, turn.old.values
        given = {port: self._given(port, known[port.partner]) for port in self._ports.values()}
        sources = [each.signal.source for each in self._layers if not each.is_given]
        ends = [tally.end for each in self._layers for tally in each.tallies]
        results = self._pieces.run(given, _roots(pairs.after, turn.new.values), [*sources, *ends])
        remade: Mapping[ValueId, Array] = {}
        if self._reference_ports:
            seen = {port: self._as_seen(port, known[port.partner], given) for port in self._reference_ports}
            wanted = (each.signal.partner for each in self._layers if each.rounding != "none")
            roots = _roots(pairs.before, known)
            remade = self._reference.run(seen, roots, [key for key in wanted if key is not None])
        return partial(self._add, turn, results, remade)

    def close(self) -> None:
        self._reference.close()
        self._pieces.close()

    # Cutting

    def _cut(self, signal: Signal, turn: Turn) -> bool:
        """Let the signal's readers get right numbers, if they are to be had."""
        pairs, graph, now = self.counterparts, self.counterparts.after, turn.new.values
        links = {node.id for node in signal.links}
        readers = {key: [each for each in graph.users(key) if each not in links] for key in signal.values}
        if signal.partner is None:  # Then what is right is what its quantiser is given.
            dtypes = {getattr(now.get(key), "dtype", None) for key in (signal.source, *signal.ends)}
            if not links or len(dtypes) > 1 or not all(each and is_float(each) for each in dtypes):
                return False
            for key in signal.ends:
                self._pieces.redirect(key, signal.source, readers[key])
            return True
        if signal.partner not in turn.old.values or not all(key in now for key in signal.ends):
            return False
        was = turn.old.values[signal.partner]
        if not all(are_comparable(*turn.arrays(signal, key)) for key in signal.ends):
            return False
        if not pairs.varying[signal.source] and not is_float(was.dtype):
            return False  # Runtimes must see how shapes are computed.
        if _is_given(graph, signal.source):
            readers[signal.source] = list(graph.users(signal.source))
        for key in (key for key in signal.values if readers[key] and isinstance(now.get(key), np.ndarray)):
            if are_comparable(*turn.arrays(signal, key)):
                is_codes = pairs.holds_codes(key, now[key])
                self._dtypes[key] = now[key].dtype
                self._ports[key] = _Port(signal.partner, key if is_codes else now[key].dtype)
                self._pieces.feed(key, self._ports[key], readers[key])
                self._borders[key] = signal
        return True

    def _layer(self, signal: Signal) -> _Layer | None:
        pairs, graph = self.counterparts, self.counterparts.after
        is_given = _is_given(graph, signal.source)
        if is_given and not signal.links:
            return None
        nodes, inputs = pairs.layer(signal, self._borders) if signal.partner is not None else ([], [])
        nodes = [] if is_given else nodes
        rounding = self._round_reference(signal, nodes, inputs)
        ends = [signal.source] if inputs and pairs.repeats_grid(signal) else signal.ends
        principal = next((node for node in nodes if meaning(node.kind).category == "layer"), None)
        principal = principal or (nodes or signal.links)[0]
        members = [*reversed(nodes), *signal.links]
        name = None if signal.partner is None else pairs.before.values[signal.partner].name
        value = next((key for key in signal.values if graph.values[key].name == name), signal.source)
        has_weights = pairs.has_new_weights(nodes)
        for end in ends:
            is_rounded = end != signal.source or pairs.grid(end) is not None or rounding == "dynamic"
            self._tallies.setdefault(end, Tally(principal, members, value, end, has_weights, is_rounded))
        partners = [self._ports[key].partner for key in inputs]
        return _Layer(signal, [self._tallies[end] for end in ends], is_given, rounding, partners)

    def _round_reference(
        self, signal: Signal, nodes: list[Node], inputs: list[ValueId]
    ) -> Literal["none", "codes", "dynamic"]:
        """If the layer sees its inputs rounded, have the reference's layer run on those too."""
        ports = [self._ports[key] for key in inputs]
        rounded = {port.partner: port for port in ports if isinstance(port.form, int)}
        rounding: Literal["codes", "dynamic"] = "codes" if rounded else "dynamic"
        if not rounded:
            firsts = (node.inputs[0] for node in nodes if Trait.ROUNDS_INPUT in meaning(node.kind).traits)
            partners = (self._ports[key].partner for key in firsts if key is not None and key in inputs)
            rounded = {partner: _Port(partner, "dynamic") for partner in partners}
        if not rounded or signal.partner is None:
            return "none"
        before = self.counterparts.before
        theirs, borders = nodes_between(
            before, signal.partner, self._partners, self.counterparts.varying_before
        )
        inside = {node.id for node in theirs}
        for key in borders:
            self._reference_ports.add(port := rounded.get(key, _Port(key, None)))
            readers = (node.id for node in before.readers(key) if before.lifted(node).id in inside)
            self._reference.feed(key, port, readers)
        return rounding

    # Running

    def _given(self, port: _Port, right: Array) -> Array:
        if isinstance(port.form, int):
            grid = self.counterparts.grid(port.form)
            assert grid is not None
            with np.errstate(all="ignore"):
                return grid.codes(right, self._dtypes[port.form])
        assert isinstance(port.form, np.dtype)
        return _converted(right, port.form)

    def _as_seen(self, port: _Port, right: Array, given: Mapping[_Port, Array]) -> Array:
        if isinstance(port.form, int):
            return self.counterparts.real(port.form, given[port]).astype(right.dtype, copy=False)
        return right if port.form is None else _rounded_dynamically(right)

    def _add(self, turn: Turn, results: Mapping[ValueId, Array], remade: Mapping[ValueId, Array]) -> None:
        terms: dict[ValueId, float] = {}
        with np.errstate(all="ignore"):
            for layer in self._layers:
                self._tally(layer, turn, results, remade)
                self._note_noise(layer, turn, results, terms)

    def _note_noise(
        self, layer: _Layer, turn: Turn, results: Mapping[ValueId, Array], terms: dict[ValueId, float]
    ) -> None:
        """A sum that cancels, such as the mean of centred data, has no relative error that means anything.

        Nor has what is made of such sums alone. `terms` has, for each of those, the size of what cancelled.
        """
        if (partner := layer.signal.partner) is None:
            return
        known = turn.old.values
        for tally in layer.tallies:
            size = 0.0
            if tally.local.is_comparable and tally.local.error > _SUSPECT and layer.inputs:
                if all(key in terms for key in layer.inputs):
                    size = min(terms[key] for key in layer.inputs)
                elif family(tally.node) in _CANCELLING and is_float(known[partner].dtype):
                    size = min(_largest(known[key]) for key in layer.inputs)
            is_noise = (
                0 < size < np.inf
                and _largest(known[partner]) <= ROUNDING * size
                and _largest(self.counterparts.real(tally.end, results[tally.end])) <= _STEP * size
            )
            tally.is_noise = is_noise and tally.is_noise is not False
            if is_noise:
                terms[partner] = size

    def _tally(
        self, layer: _Layer, turn: Turn, results: Mapping[ValueId, Array], remade: Mapping[ValueId, Array]
    ) -> None:
        pairs, signal = self.counterparts, layer.signal
        source = None if layer.is_given else results[signal.source]
        if signal.partner is None:
            right = expected = turn.new.values[signal.source] if source is None else source
        else:
            right = turn.old.values[signal.partner]
            expected = right if layer.rounding == "none" else remade[signal.partner]
        if not signal.is_folded:
            right, expected = signal.bounded(right), signal.bounded(expected)
        for tally in layer.tallies:
            got, grid = pairs.real(tally.end, results[tally.end]), pairs.grid(tally.end)
            if not (are_comparable(right, got) and are_comparable(expected, got)):
                tally.local.is_comparable = False
                continue
            if not signal.is_folded or (tally.end == signal.source and grid is None):
                got = signal.bounded(got)
            if layer.rounding == "codes":
                tally.local.add(right, np.where(np.isfinite(right), right + (got - expected), got))
            else:
                tally.local.add(right, got)
            if signal.partner is None:
                tally.total = (tally.total or Distance()).add(right, turn.new.values[tally.end])
            elif source is not None and tally.has_weights:
                tally.unrounded += self._unrounded(signal, expected, source)
            elif source is not None and not tally.is_rounded:
                tally.unrounded = tally.local.difference
            if grid is not None and is_float(right.dtype):
                tally.clipped += _count_clipped(right, grid)
                tally.size += right.size

    def _unrounded(self, signal: Signal, expected: Array, source: Array) -> float:
        """The squared error of a layer's result before that is rounded."""
        pairs, node = self.counterparts, self.counterparts.after.producer(signal.source)
        found = Distance().add(expected, signal.bounded(pairs.real(signal.source, source))).difference
        grid = pairs.grid(signal.source) if pairs.holds_codes(signal.source, source) else None
        if grid is not None and node is not None and family(node) not in SELECTING:
            # An integer op rounds within. The two errors are independent, so their squares add up.
            found -= Distance().add(expected, grid.real(grid.codes(expected, source.dtype))).difference
        return found


def _largest(array: Array) -> float:
    return float(np.abs(array).max(initial=0))


def _is_given(graph: Graph, key: ValueId) -> bool:
    node = graph.producer(key)
    return node is None or is_source(node) or key in graph.main.inputs


def _roots(graph: Graph, values: Mapping[ValueId, Any]) -> dict[ValueId, Any]:
    """What a piece cannot compute: the inputs, what variables held, and what was drawn at random."""
    drawn: Iterator[ValueId] = (key for node in graph.order() if is_source(node) for key in node.results)
    return {key: values[key] for key in (*graph.main.inputs, *drawn) if key in values}


def _converted(array: Array, dtype: DType) -> Array:
    """A mask stays the lowest number of its type."""
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        if is_float(dtype) and dtype.itemsize < array.itemsize:
            array = np.where((array <= MASK) & np.isfinite(array), float(ml_dtypes.finfo(dtype).min), array)
        return array.astype(dtype)


def _rounded_dynamically(array: Array) -> Array:
    low, high = float(array.min(initial=0)), float(array.max(initial=0))
    if not 0 < high - low < np.inf:
        return array
    scale = (high - low) / 255
    grid = Quantization(np.array(scale), np.rint(np.array(-low / scale)))
    return grid.real(grid.codes(array, np.dtype(np.uint8))).astype(array.dtype, copy=False)


def _count_clipped(array: Array, grid: Quantization) -> int:
    """What lies within half a step of the range is only rounded."""
    if (limits := grid.range) is None:
        return 0
    low, high, step = (grid.spread(each, array.shape) for each in (*limits, np.abs(grid.scale)))
    return int(np.count_nonzero(array < low - step / 2) + np.count_nonzero(array > high + step / 2))
