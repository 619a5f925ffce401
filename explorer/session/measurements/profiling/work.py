"""What kernels had to do, by the graph's shapes: arithmetic, traffic and memory."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from math import ceil, prod

from explorer.ir.dtypes import bit_width, is_narrow_float
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape
from explorer.ir.variables import variables
from explorer.ops.apply import NO_ANSWER
from explorer.ops.costs import Sized, flops
from explorer.ops.meaning import meaning
from explorer.ops.op import Undecided
from explorer.plugins.profiler import Timed
from explorer.runtime.inputs import bind_sizes
from explorer.runtime.program import Settings
from explorer.runtime.weights import weight_of
from explorer.session.measurements.profiling.attribution import Share, heaviest
from explorer.shapes.infer import infer


class Work:
    """Shapes are inferred when first needed. What depends on a size that is not known is None."""

    def __init__(
        self,
        graph: Graph,
        shapes: Mapping[str, tuple[int, ...]],
        states: Mapping[str, Sequence[int]],
        shares: Sequence[Share],
    ) -> None:
        self._given, self._shapes, self._states, self._shares = graph, shapes, states, shares

    def flops(self, kernel: int) -> int | None:
        """None also where several kernels share a layer, or it lies in a body that may run many times."""
        nodes, is_overhead = self._shares[kernel]
        if is_overhead or not nodes or not self._is_alone(kernel):
            return 0 if is_overhead else None
        graph = self._graph
        try:
            computed = (node for node in nodes if not weight_of(graph, node.results[0]))
            return sum(flops(Sized(graph, node, self._numbers)) for node in computed if not node.bodies)
        except NO_ANSWER:
            return None

    def bytes(self, kernel: int) -> int | None:
        """What it must read and write at least. Of a table that it looks up in, only the rows count."""
        nodes, is_overhead = self._shares[kernel]
        if is_overhead or not nodes or not self._is_alone(kernel):
            return None
        graph, made = self._graph, {key for node in nodes for key in node.results}
        families = {node.id: meaning(node.kind).family for node in nodes}
        tables = {
            node.inputs[0]
            for node in nodes
            if families[node.id] in ("gather", "slice", "strided_slice", "shape")
        }
        tables |= {node.inputs[0] for node in nodes if node.outputs[:1] and node.outputs[0] in tables}
        read = {key for node in nodes for key in graph.reads(node)} - made - tables
        try:
            return sum(map(self._size, (*read, *self._leaving(nodes))))
        except NO_ANSWER:
            return None

    @cached_property
    def peak(self) -> tuple[int, int] | None:
        """The most bytes of activations that are live at once, and the kernel during which they are."""
        graph, changes = self._graph, [0] * (len(self._shares) + 1)
        own = [(at, nodes) for at, (nodes, is_overhead) in enumerate(self._shares) if not is_overhead]
        last_read = {key: at for at, nodes in own for node in nodes for key in graph.reads(node)}
        born = dict.fromkeys(graph.required_inputs, 0) | {
            key: at for at, nodes in own for key in self._leaving(nodes)
        }
        for key, at in born.items():
            try:
                size = 0 if weight_of(graph, key) else self._size(key)
            except NO_ANSWER:
                return None
            changes[at] += size
            changes[-1 if graph.is_output(key) else max(last_read.get(key, at), at) + 1] -= size
        live = [*accumulate(changes[:-1])]
        return (max(live), live.index(max(live))) if live else None

    @cached_property
    def _graph(self) -> Graph:
        return infer(self._given)

    @cached_property
    def _sizes(self) -> dict[str, int]:
        graph = self._graph
        shapes = {graph.find_value(name).id: shape for name, shape in self._shapes.items()}
        for name, variable in variables(graph).items():
            if name in self._states:
                reads = (graph.nodes[key].results[0] for key in variable.readers)
                shapes |= dict.fromkeys(reads, tuple(self._states[name]))
        return bind_sizes((graph.type(key).shape, shape) for key, shape in shapes.items())

    @cached_property
    def _main_kernel(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for at, (nodes, is_overhead) in enumerate(self._shares):
            for node in () if is_overhead else heaviest(nodes):
                found.setdefault(node.id, []).append(at)
        return found

    def _is_alone(self, kernel: int) -> bool:
        nodes = heaviest(self._shares[kernel].nodes)
        return all(self._main_kernel[node.id] == [kernel] and not self._is_in_loop(node) for node in nodes)

    def _is_in_loop(self, node: Node) -> bool:
        graph = self._graph
        owners = (graph.blocks[block].owner for block in graph.enclosing(node.block))
        return any(key is not None and meaning(graph.nodes[key].kind).iterations for key in owners)

    def _leaving(self, nodes: Sequence[Node]) -> list[ValueId]:
        graph, inside = self._graph, {node.id for node in nodes}
        made = (key for node in nodes for key in node.results)
        return [key for key in made if graph.is_output(key) or not inside.issuperset(graph.users(key))]

    def _numbers(self, shape: Shape | None) -> Sequence[int]:
        sizes = (
            []
            if shape is None
            else [each for each in shape.evaluate(self._sizes) if each is not None and each >= 0]
        )
        if shape is None or len(sizes) < len(shape):
            raise Undecided
        return sizes

    def _size(self, value: ValueId) -> int:
        known = self._graph.type(value)
        if known.dtype is None or known.containers:
            raise Undecided
        return ceil(prod(self._numbers(known.shape)) * bit_width(known.dtype) / 8)


def fallback(graph: Graph, settings: Settings, kernel: Timed, nodes: Sequence[Node]) -> str:
    """ "CPU" or "f32", if the kernel ran there though the model or the user asked for something else."""
    device = (settings.device or "CPU").upper().removesuffix("EXECUTIONPROVIDER")
    if kernel.provider == "CPU" and device != "CPU":
        return "CPU"
    layers = [node for node in nodes if meaning(node.kind).category == "layer"]
    if kernel.precision != "f32" or not layers:
        return ""

    def is_narrow(node: Node) -> bool:
        sources = [graph.producer(key) for key in node.inputs[:2]]
        is_quantized = all(each and meaning(each.kind).category == "quantize" for each in sources)
        operands = (graph.constant(key) or graph.type(key) for key in node.inputs[:2] if key is not None)
        return is_quantized or any(is_narrow_float(each.dtype) for each in operands)

    return "f32" if settings.type_name not in (None, "f32") or any(map(is_narrow, layers)) else ""
