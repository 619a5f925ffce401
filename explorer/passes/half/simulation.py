"""A graph that computes in f32 alone, and gives what a device that rounds after every op would.

Runtimes for a CPU compute narrow floats in f32, and round only what they must hand out. Here every op is
widened, and every rounding is spelt out. Values keep their ids and types, so any can be fed or watched.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from explorer.ir.draft import Draft
from explorer.ir.dtypes import FLOAT32, HALVES, DType, dtype_name, same_dtype
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, MAIN, BlockId, Node, NodeId, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.text import counted
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import UNKNOWN_OP, family, meaning
from explorer.passes.float_types import Ports
from explorer.passes.half.floats import Floats, float_types, inlined, is_cast, is_exact, is_half
from explorer.passes.half.masks import fill_of, narrowed
from explorer.passes.half.rounding import Rounder
from explorer.plugins.backend import Simulated
from explorer.shapes.infer import infer

_known: WeakKeyDictionary[Graph, Floats | None] = WeakKeyDictionary()


class Narrowing(NamedTuple):
    """How one node comes to compute in the narrow type."""

    ports: Ports
    switch: ValueId | None = None  # A boolean that decides it anew in each run.


def simulate(part: Graph, whole: Graph, dtype: DType | None, keeps_casts: bool) -> Simulated | None:
    """A part of a model, in `dtype` or else in the model's own types. None if there is nothing to simulate.

    A model that already computes in `dtype` has chosen which of its nodes stay f32, and they do.
    """
    if float_types(part.header.dialect) is None or (floats := _floats(whole, dtype is not None)) is None:
        return None
    own = floats.own_halves
    if dtype is None and not own:
        return None
    if part.header.functions:
        floats = Floats(part := infer(inlined(part)))
    narrowed_to = None if dtype is None or dtype in own else dtype
    nodes = [] if narrowed_to is None else [node for node in part.walk() if node.id not in floats.sizing]
    simulation = Simulation(Rounder(part, keeps_casts), part, floats, narrowed_to, all_narrow(floats, nodes))
    graph = simulation.graph()
    types = " and ".join(sorted(map(dtype_name, own if narrowed_to is None else [narrowed_to])))
    but = f", but for {counted(simulation.untyped, 'tensor')} of unknown type" if simulation.untyped else ""
    outputs = [made if is_half(made := floats.dtype(key)) else None for key in part.main.outputs]
    return Simulated(graph, types, but, outputs)


def _floats(graph: Graph, is_needed: bool) -> Floats | None:
    """Most models have no narrow floats but their weights, and that is quick to see."""
    if graph not in _known or (is_needed and _known[graph] is None):
        # A copy of the graph, as a value that held its key would never be dropped.
        is_needed = is_needed or _may_round(graph)
        _known[graph] = Floats(infer(Draft(inlined(graph)).freeze())) if is_needed else None
    return _known[graph]


def _may_round(graph: Graph) -> bool:
    types = float_types(graph.header.dialect)
    assert types is not None
    for value in graph.values:
        is_narrow = is_half(value.tensor.dtype if value.tensor else value.declared.dtype)
        if is_narrow and not (value.tensor and all(map(is_cast, graph.readers(value.id)))):
            return True
    distinct = {id(node.attrs): node for node in graph.nodes if node.attrs}.values()
    return any(
        ((fill := fill_of(node)) is not None and is_half(fill.dtype))
        or any(types.retyped(node, half, FLOAT32) not in (node, None) for half in HALVES.values())
        for node in distinct
    )


def all_narrow(floats: Floats, nodes: Iterable[Node]) -> dict[NodeId, Narrowing]:
    return {node.id: Narrowing(_all_ports(floats, node)) for node in nodes}


def _all_ports(floats: Floats, node: Node) -> Ports:
    is_read = not (family(node) in MEASURING or is_cast(node))
    inputs = [port for port in range(len(node.inputs)) if is_read and port not in floats.parameters(node)]
    return Ports(inputs, range(len(node.outputs)))


class Simulation:
    def __init__(
        self,
        rounder: Rounder,
        graph: Graph,
        floats: Floats,
        dtype: DType | None = None,
        narrowings: Mapping[NodeId, Narrowing] = EMPTY,
    ) -> None:
        """The nodes in `narrowings` compute in `dtype`, and all others in their own types."""
        self.untyped = 0
        self._rounder, self._draft, self._graph, self._floats = rounder, rounder.draft, graph, floats
        self._dtype, self._narrowings = dtype, narrowings
        self._wide: dict[ValueId, ValueId] = {}  # For a narrow value, its numbers in f32.
        self._exact: dict[ValueId, DType] = {}  # The f32 values that a narrow type holds without loss.
        # By value, the nodes' block and the type: what was added there to widen or round it.
        self._copies: dict[tuple[ValueId, BlockId, DType], ValueId] = {}

    def graph(self) -> Graph:
        graph, draft, rounder = self._graph, self._draft, self._rounder
        nodes = list(graph.walk())
        for node in nodes:
            if meaning(node.kind).category not in ("interface", "constant"):
                self._visit(node)
        for node in nodes:
            if node.bodies and node.id in self._narrowings:
                self._round_returns(node)
        # A runtime may saturate what it hands out in a narrow type.
        outputs = tuple(self._wide.get(key, key) for key in graph.main.outputs)
        rounder.block = MAIN
        outputs = tuple(self._widened(key) for key in outputs)
        draft.put_block(MAIN, draft.main._replace(outputs=outputs))
        for key, wide in self._wide.items():
            if draft.values[key].producer is not None:
                continue
            if draft.is_used(key):
                rounder.block, dtype = draft.values[key].block, self._floats.dtype(key)
                assert dtype is not None
                rounder.cast(wide, dtype, into=key)
            else:
                draft.put_value(key, None)
        for value in graph.values:
            if value.tensor is not None and value.id in draft.values and not draft.is_used(value.id):
                draft.put_value(value.id, None)
                if value.producer is not None:
                    draft.put_node(value.producer, None)
        return draft.freeze()

    def _visit(self, node: Node) -> None:
        floats, narrowing = self._floats, self._narrowings.get(node.id)
        self._rounder.block, self._rounder.position = node.block, node.position
        if any(is_half(floats.dtype(key)) for key in (*node.inputs, *node.outputs)):
            widened = self._widened_node(node)
        elif narrowing is None:
            return
        else:
            widened = node
        inputs = list(node.inputs)
        for port, key in enumerate(inputs):
            if key is None or (widened is None and not floats.is_wide(key)):
                continue
            if narrowing and port in narrowing.ports.inputs and self._is_float(key):
                inputs[port] = self._read(key, narrowing.switch)
            elif not (is_cast(node) and port == 0 and key not in self._wide):
                inputs[port] = self._widened(key)
        now = (widened or node)._replace(inputs=tuple(inputs))
        if narrowing and self._dtype is not None and (fill := fill_of(now)) and node.results:
            now = self._with_fill(now, fill, narrowing)
        outputs = [self._result(now, port, widened is not None) for port in range(len(node.outputs))]
        self._draft.put_node(node.id, now._replace(outputs=tuple(outputs)))

    def _widened_node(self, node: Node) -> Node | None:
        """None for one that must run in its own types, or loses nothing by it."""
        about, types = meaning(node.kind), float_types(node.kind.dialect)
        known = self._floats.graph
        ports = [key for key in (*node.inputs, *node.results) if key is not None and key in known.values]
        if types is None or about is UNKNOWN_OP or node.bodies or about.category in ("state", "quantize"):
            return None
        if any(known.type(key).containers for key in ports):
            return None
        if about.family == "gather" and self._graph.constant(node.inputs[0]):
            return None  # Widening all of a table costs far more than its rows.
        now: Node | None = node
        for half in HALVES.values():
            now = now and types.retyped(now, half, FLOAT32)
        if now is not None and (fill := fill_of(now)) and is_half(fill.dtype):
            now = types.holding(now, Tensor.of(fill.array(), FLOAT32))
        return now

    def _with_fill(self, node: Node, fill: Tensor, narrowing: Narrowing) -> Node:
        types, limits = float_types(node.kind.dialect), self._floats.masks.limits(node.results[0])
        assert types is not None and self._dtype is not None
        if not same_dtype(fill.dtype, FLOAT32) or not limits.cover(fill.array()).any():
            return node
        return types.holding(node, narrowed(fill, self._dtype, limits, stored_as=FLOAT32))

    def _result(self, node: Node, port: int, is_widened: bool) -> ValueId | None:
        """What the node is to produce at this port. The nodes that round that are added."""
        rounder, draft, key = self._rounder, self._draft, node.outputs[port]
        if key is None or not self._is_float(key):
            is_known = key is None or key not in self._floats.graph.values or self._is_typed(key)
            self.untyped += not is_known
            return key
        own, narrowing = self._floats.dtype(key), self._narrowings.get(node.id)
        narrowing = narrowing if narrowing and port in narrowing.ports.outputs else None
        dtype, switch = (self._dtype, narrowing.switch) if narrowing else (own, None)
        assert dtype is not None
        if not is_half(own) and (narrowing is None or self._floats.weight(key)):
            return key
        is_whole = self._is_whole(node, dtype)
        if is_half(own) and not is_widened:
            wide = rounder.cast(key, FLOAT32)
            self._wide[key] = wide if node.bodies and same_dtype(own, dtype) else rounder.rounded(wide, dtype)
            self._exact[self._wide[key]] = dtype
            return key
        if not is_half(own) and (is_whole or (switch is not None and is_exact(node))):
            self._exact |= {key: dtype} if is_whole else {}
            return key
        raw = rounder.value(FLOAT32)
        draft.put_value(raw, draft.values[raw]._replace(producer=node.id))
        draft.put_value(key, draft.values[key]._replace(producer=None))
        if is_half(own):
            self._wide[key] = raw if is_whole else rounder.rounded(raw, dtype)
            self._exact[self._wide[key]] = dtype
        elif switch is None:
            self._exact[rounder.rounded(raw, dtype, into=key)] = dtype
        else:
            self._copies[key, node.block, dtype] = near = rounder.rounded(raw, dtype)
            rounder.op("select", switch, near, raw, into=key)
        return raw

    def _is_whole(self, node: Node, dtype: DType) -> bool:
        """Whether the node only hands on numbers that the type holds."""
        if not (is_exact(node) or is_cast(node)):
            return False
        values = self._draft.values
        read = node.inputs[:1] if is_cast(node) else node.inputs
        floats = [key for key in read if key is not None and (is_cast(node) or self._is_read_float(key))]
        return bool(floats) and all(
            same_dtype(self._exact.get(key, self._floats.dtype(key) if key in values else None), dtype)
            for key in floats
        )

    def _is_read_float(self, value: ValueId) -> bool:
        """What was added here is f32, and what has no known type may be."""
        return self._is_float(value) or self._floats.dtype(value) is None

    def _round_returns(self, node: Node) -> None:
        draft, switch = self._draft, self._narrowings[node.id].switch
        if switch is not None and not _captures(node):
            return  # The switch is out of its reach. What comes out is rounded even so.
        for body in map(draft.blocks.__getitem__, node.bodies.values()):
            self._rounder.block = body.id
            wide = [key for key in body.outputs if self._floats.is_wide(key)]
            returned: dict[ValueId | None, ValueId] = {key: self._read(key, switch) for key in wide}
            draft.put_block(
                body.id, body._replace(outputs=tuple(returned.get(key, key) for key in body.outputs))
            )
            for marker in self._graph.order(body.id):
                if family(marker) == "output" and marker.inputs[0] in returned:
                    draft.put_node(marker.id, marker._replace(inputs=(returned[marker.inputs[0]],)))

    def _read(self, value: ValueId, switch: ValueId | None) -> ValueId:
        """In f32, as a node sees it that computes in the narrow type."""
        rounder, dtype = self._rounder, self._dtype
        assert dtype is not None
        weight = self._floats.weight(value)
        if same_dtype(self._floats.dtype(value), dtype) or (weight and same_dtype(weight.dtype, dtype)):
            self._exact[wide := self._widened(value)] = dtype
            return wide
        if same_dtype(self._exact.get(self._wide.get(value, value)), dtype):
            return self._widened(value)
        if (near := self._copies.get((value, rounder.block, dtype))) is None:
            near = self._narrowed(value, weight) if weight else rounder.rounded(self._widened(value), dtype)
            self._copies[value, rounder.block, dtype] = near
        self._exact[near] = dtype
        return near if switch is None else rounder.op("select", switch, near, self._widened(value))

    def _narrowed(self, value: ValueId, weight: Tensor) -> ValueId:
        rounder, dtype = self._rounder, self._dtype
        assert dtype is not None
        limits = self._floats.masks.limits(self._floats.origin(value))
        if not rounder.can_spell("cast", to=dtype):
            return rounder.constant(narrowed(weight, dtype, limits, stored_as=FLOAT32))
        return rounder.cast(rounder.constant(narrowed(weight, dtype, limits)), FLOAT32)

    def _widened(self, value: ValueId) -> ValueId:
        own = self._floats.dtype(value)
        if own is None or not is_half(own) or value in self._wide:
            return self._wide.get(value, value)
        place = value, self._rounder.block, FLOAT32
        if place not in self._copies:
            self._copies[place] = self._rounder.cast(value, FLOAT32)
            self._exact[self._copies[place]] = own
        return self._copies[place]

    def _is_float(self, value: ValueId) -> bool:
        return self._floats.is_wide(value) or is_half(self._floats.dtype(value))

    def _is_typed(self, value: ValueId) -> bool:
        return self._floats.graph.type(value).dtype is not None


def _captures(node: Node) -> bool:
    types = float_types(node.kind.dialect)
    return types is not None and types.BODIES_CAPTURE
