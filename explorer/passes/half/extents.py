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
from explorer.ir.records import MAIN, BlockId, Node, NodeId, ValueId
from explorer.ops.meaning import family, meaning
from explorer.passes.half.floats import Floats, inlined, is_cast
from explorer.passes.half.loops import DIGEST_SIZE, with_digests
from explorer.passes.half.masks import HIGHEST_MASK, Limits, carries, fill_of
from explorer.runtime.branches import watchable_nodes
from explorer.runtime.executor import Executor
from explorer.runtime.inputs import elements, make_feed
from explorer.runtime.program import Settings
from explorer.shapes.infer import infer
from explorer.support.cancelling import check_cancelled
from explorer.support.walking import reachable

_POLES = "log", "divide", "reciprocal"  # Their infinities come from zeros, which is no overflow.


@dataclass
class Extent:
    """Masks are left out of its magnitudes."""

    largest: float = 0.0  # Infinite only where it overflowed its own type.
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

    largest: float = 0.0  # Of the finite elements, unless it has overflowed.
    has_nan: bool = False
    has_infinity: bool = False
    mask: Limits | None = None
    mask_is_infinite: bool = False

    @property
    def is_finite(self) -> bool:
        return not (self.has_nan or self.has_infinity)


class Extents:
    def __init__(self, floats: Floats) -> None:
        self.of: dict[ValueId, Extent] = {}
        self.first_nonfinite: Nonfinite | None = None
        self.unmeasured: list[NodeId] = []
        self.inferences = 0
        self.elements = 0  # Of the weights and of the largest inference.
        self.runtime: str | None = None
        self._floats, self._graph = floats, floats.graph
        self._probed, self._digests = with_digests(floats)
        self._reached: set[ValueId] = set()
        self._weights: dict[ValueId, _Seen] = {}

    def measure(self, inferences: Iterable[Mapping[str, Any]], settings: Settings) -> "Extents":
        """Variables carry over from each inference to the next."""
        graph, floats = self._graph, self._floats
        # Unpacked weights would fill the memory, and are as large as the packed ones.
        wanted = [key for node in watchable_nodes(graph) for key in node.results if self._may_be_float(key)]
        wanted = [key for key in wanted if not (graph.constant(key) or floats.weight(key))]
        nodes = list(_bodies_first(graph, MAIN))
        state: dict[str, Array] = {}
        with Executor(self._probed, settings) as executor:
            for inputs in inferences:
                check_cancelled()
                turn = executor.infer(make_feed(graph, inputs), state, [*wanted, *self._digests.values()])
                state |= turn.written
                inner = {key: turn.values[each] for key, each in self._digests.items() if each in turn.values}
                self._add(nodes, turn.values | inner, turn.path.aliases)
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
        given = (key for block in graph.blocks for key in block.inputs if key not in aliases)
        for key in filter(arrays.__contains__, given):
            seen[key] = _look(arrays[key], partial(self._input_limits, key))
        broken: dict[ValueId, set[ValueId]] = {}  # With what each is made from.
        for node in nodes:
            sources = {aliases.get(key, key) for key in graph.reads(node)}
            known = [seen[each] for each in sources if each in seen]
            for key in node.results:
                if key in arrays and key not in seen and key not in aliases:
                    seen[key] = found = self._result(node, key, arrays[key], known)
                    broken |= {} if found.is_finite else {key: sources}
                    if (
                        found.has_infinity
                        and family(node) not in _POLES
                        and all(each.is_finite for each in known)
                    ):
                        seen[key] = found._replace(largest=math.inf)
        if self._is_by_design(broken):
            broken = {key: sources for key, sources in broken.items() if key not in self._floats.static}
        if broken and not self.first_nonfinite:
            first = self._earliest(list(broken), arrays)
            is_given = (
                each for each in sorted(broken[first]) if each not in broken and each not in self._digests
            )
            source = next((each for each in is_given if each in seen and not seen[each].is_finite), None)
            self.first_nonfinite = Nonfinite(first, self.inferences, seen[first].has_nan, source)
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

    def _is_by_design(self, broken: Mapping[ValueId, set[ValueId]]) -> bool:
        """Whether those that follow from sizes alone never reach the data, as T5's log(0) does not."""
        static = broken.keys() & self._floats.static if broken else set()
        is_felt = any(sources & static for key, sources in broken.items() if key not in static)
        return bool(static) and not is_felt and static.isdisjoint(self._graph.main.outputs)

    def _earliest(self, broken: list[ValueId], arrays: Mapping[ValueId, Any]) -> ValueId:
        """In a loop, an early node may only read what a late one made in the iteration before."""
        if broken[0] not in self._digests:
            return broken[0]

        def loop_of(key: ValueId) -> NodeId | None:
            return self._probed.values[self._digests[key]].producer

        def iteration(key: ValueId) -> int:
            return int(np.argmin(np.isfinite(arrays[key]).ravel())) // DIGEST_SIZE

        return min(
            (key for key in broken if key in self._digests and loop_of(key) == loop_of(broken[0])),
            key=iteration,
        )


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


def _bodies_first(graph: Graph, block: BlockId) -> Iterator[Node]:
    for node in graph.order(block):
        for body in node.bodies.values():
            yield from _bodies_first(graph, body)
        yield node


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
    infinite = np.isinf(array)
    largest = float(np.fmax.reduce(np.abs(array), axis=None, where=~(covered | infinite), initial=0))
    found = _Seen(largest, math.isnan(low), bool((infinite & ~covered).any()))
    if not covered.any():
        return found
    return found._replace(mask=limits, mask_is_infinite=bool((infinite & covered).any()))
