"""How large each float tensor of a graph gets, over any number of inferences, in constant memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array, DType, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ops.meaning import family, meaning
from explorer.passes.half.floats import Floats, inlined, is_cast
from explorer.passes.half.masks import HIGHEST_MASK, Limits, carries, fill_of
from explorer.runtime.branches import watchable_nodes
from explorer.runtime.executor import Executor
from explorer.runtime.inputs import elements, make_feed
from explorer.runtime.program import Settings
from explorer.shapes.infer import infer
from explorer.support.cancelling import check_cancelled
from explorer.support.walking import reachable


@dataclass
class Extent:
    """Masks are left out of its magnitudes."""

    largest: float = 0.0  # NaNs aside.
    faintest: float = math.inf  # The least of its largest magnitudes in each inference, if not 0.
    has_mask: bool = False

    def include(self, other: "Extent") -> None:
        self.largest, self.faintest = max(self.largest, other.largest), min(self.faintest, other.faintest)
        self.has_mask |= other.has_mask

    def overflows(self, dtype: DType) -> bool:
        with np.errstate(all="ignore"):
            return not np.isfinite(np.float64(self.largest).astype(dtype))

    def vanishes(self, dtype: DType) -> bool:
        """Whether, in some inference, all of it would round to 0."""
        return self.faintest <= float(ml_dtypes.finfo(dtype).smallest_subnormal) / 2


class Nonfinite(NamedTuple):
    """The first NaN or infinity that a node gave."""

    value: ValueId
    inference: int
    is_nan: bool
    source: ValueId | None  # An input or a weight that had one already.


class _Seen(NamedTuple):
    """One tensor in one inference."""

    largest: float = 0.0
    has_nan: bool = False
    mask: Limits | None = None
    mask_is_infinite: bool = False

    @property
    def is_finite(self) -> bool:
        return not self.has_nan and self.largest < math.inf


class Extents:
    def __init__(self, floats: Floats) -> None:
        self.of: dict[ValueId, Extent] = {}
        self.first_nonfinite: Nonfinite | None = None
        self.unmeasured: list[NodeId] = []
        self.inferences = 0
        self.elements = 0  # Of the weights and of the largest inference.
        self.runtime: str | None = None
        self._floats, self._graph = floats, floats.graph
        self._reached: set[ValueId] = set()
        self._weights: dict[ValueId, _Seen] = {}

    def measure(self, inferences: Iterable[Mapping[str, Any]], settings: Settings) -> "Extents":
        """Variables carry over from each inference to the next."""
        graph, floats = self._graph, self._floats
        nodes = list(watchable_nodes(graph))
        # Unpacked weights would fill the memory, and are as large as the packed ones.
        wanted = [key for node in nodes for key in node.results if self._may_be_float(key)]
        wanted = [key for key in wanted if not (graph.constant(key) or floats.weight(key))]
        state: dict[str, Array] = {}
        with Executor(graph, settings) as executor:
            for inputs in inferences:
                check_cancelled()
                turn = executor.infer(make_feed(graph, inputs), state, wanted)
                state |= turn.written
                self._add(nodes, turn.values, turn.path.aliases)
                del turn  # Before the next one is made.
            self.runtime = executor.runtime
        self.unmeasured = [
            node.id
            for node in graph.walk()
            if any(self._may_be_float(key) and key not in self._reached for key in node.results)
            and meaning(node.kind).category != "interface"
        ]
        ports = (key for node in graph.walk() for key in (*node.inputs, *node.outputs) if key is not None)
        self.of = {
            key: self.of[key] for key in (*graph.main.inputs, *ports, *graph.main.outputs) if key in self.of
        }
        return self

    def _may_be_float(self, value: ValueId) -> bool:
        type_ = self._graph.type(value)
        return (type_.dtype is None or is_float(type_.dtype)) and type_.containers in ((), ("sequence",))

    def _add(
        self, nodes: list[Node], arrays: Mapping[ValueId, Any], aliases: Mapping[ValueId, ValueId]
    ) -> None:
        graph = self._graph
        if not self.inferences:
            self._weights = dict(self._read_weights())
        seen = dict(self._weights)
        for key in filter(arrays.__contains__, graph.main.inputs):
            seen[key] = _look(arrays[key], partial(self._input_limits, key))
        # An If comes before its branches, and its results are theirs.
        for node in nodes:
            sources = {aliases.get(key, key) for key in graph.reads(node)}
            for key in node.results:
                if key in arrays and key not in seen and key not in aliases:
                    seen[key] = self._result(
                        node, key, arrays[key], [seen[each] for each in sources if each in seen]
                    )
                    if not (seen[key].is_finite or self.first_nonfinite):
                        self.first_nonfinite = self._nonfinite(key, sources, seen)
        seen |= {key: seen[source] for key, source in aliases.items() if source in seen}
        self._reached.update(seen)
        for key, found in seen.items():
            if key in self._weights or key not in arrays or _holds_floats(arrays[key]):
                extent = Extent(found.largest, found.largest or math.inf, found.mask is not None)
                self.of.setdefault(key, extent).include(extent)
        weights = (self._graph.constant(key) for key in self._weights)
        sizes = (
            *(each.size for each in weights if each),
            *(np.size(each) for each in arrays.values() if not isinstance(each, list)),
        )
        self.elements = max(self.elements, sum(sizes))
        self.inferences += 1

    def _input_limits(self, value: ValueId) -> Limits:
        return Limits(self._floats.masks.limits(value).low)

    def _read_weights(self) -> Iterator[tuple[ValueId, _Seen]]:
        graph, floats = self._graph, self._floats
        found = {}
        for value in graph.values:
            if value.tensor is not None and is_float(value.tensor.dtype):
                found[value.id] = _look(value.tensor.array(), partial(floats.masks.limits, value.id))
                if not value.overridable:
                    yield value.id, found[value.id]
        for node in filter(is_cast, graph.nodes):
            yield from ((key, found[floats.origin(key)]) for key in node.results if floats.weight(key))

    def _result(self, node: Node, key: ValueId, array: Any, sources: list[_Seen]) -> _Seen:
        """A huge number is a mask only where it was handed on from one."""
        if fill_of(node) is not None or family(node) == "read_value":
            return _look(array, lambda: self._floats.masks.limits(key))
        masked = [each for each in sources if each.mask is not None] if carries(node) else []
        if not masked:
            return _look(array, Limits)
        ends = np.array([each.mask for each in masked])
        low, high = np.fmax.reduce(ends[:, 0]), np.fmin.reduce(ends[:, 1])
        if family(node) in ("subtract", "negate", "multiply"):
            low, high = np.fmax(low, -high), np.fmin(high, -low)
        found = _look(array, lambda: Limits(low, high))
        if found.mask is not None and family(node) in ("multiply", "divide"):
            # A mask is switched on and off. Data that is scaled by such a number does overflow.
            huge = np.unique(elements(array)[found.mask.cover(elements(array))])
            is_new = found.mask_is_infinite and not any(each.mask_is_infinite for each in masked)
            if is_new or np.isfinite(huge).sum() > 1:
                return _look(array, Limits)
        return found

    def _nonfinite(self, key: ValueId, sources: set[ValueId], seen: Mapping[ValueId, _Seen]) -> Nonfinite:
        source = next((each for each in sorted(sources) if each in seen and not seen[each].is_finite), None)
        return Nonfinite(key, self.inferences, seen[key].has_nan, source)


def measure_extents(graph: Graph, inferences: Iterable[Mapping[str, Any]], settings: Settings) -> Extents:
    """By the ids of a graph as it was loaded. A function's tensors stand for those of all its calls."""
    flat = infer(inlined(graph))
    found = Extents(Floats(flat)).measure(inferences, settings)
    written = {id(node.meta): node for node in graph.nodes if node.meta is not None}

    def original(node: Node | None) -> Node | None:
        return node and (graph.nodes.get(node.id) or written.get(id(node.meta)))

    def originals(key: ValueId) -> list[ValueId | None]:
        copy = flat.producer(key)
        node = original(copy)
        inner = [node.outputs[copy.outputs.index(key)]] if node and copy else []
        return list(dict.fromkeys([*inner, *[key] * (key in graph.values)]))

    extents, found.of = found.of, {}
    for key, extent in extents.items():
        for each in originals(key):
            if each is not None:
                found.of.setdefault(each, Extent()).include(extent)
    if first := found.first_nonfinite:
        # What has no original lies in a function, and shows in what the call gives.
        later = reachable(
            [first.value], lambda key: [each for node in flat.readers(key) for each in node.results]
        )
        value = next((each for key in later for each in originals(key) if each is not None), None)
        source = None if first.source is None else next(iter(originals(first.source)), None)
        found.first_nonfinite = None if value is None else first._replace(value=value, source=source)
    nodes = (original(flat.nodes[key]) for key in found.unmeasured)
    found.unmeasured = list(dict.fromkeys(node.id for node in nodes if node))
    return found


def _holds_floats(value: Any) -> bool:
    return is_float(elements(value).dtype)


def _look(value: Any, find_limits: Callable[[], Limits]) -> _Seen:
    """Most tensors need two passes, and no copy."""
    array = elements(value)
    if not array.size or not is_float(array.dtype):
        return _Seen()
    array = array.astype(np.float32) if array.itemsize < 4 else array
    low, high = float(array.min()), float(array.max())
    if max(-low, high) < -HIGHEST_MASK:
        return _Seen(max(abs(low), abs(high)))
    limits = find_limits()
    covered = limits.cover(array)
    largest = float(np.fmax.reduce(np.abs(array), axis=None, where=~covered, initial=0))
    if not covered.any():
        return _Seen(largest, math.isnan(low))
    return _Seen(largest, math.isnan(low), limits, bool(np.isinf(array[covered]).any()))
