"""The real numbers of a weight that is stored compressed: narrow, or as codes with a scale."""

from typing import NamedTuple

from explorer.ir.dtypes import Array
from explorer.ir.graph import GraphReader
from explorer.ir.quantization import Quantization
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.apply import compute, output_facts
from explorer.ops.meaning import meaning
from explorer.plugins.dialect import dialect_named
from explorer.runtime.evaluator import WorkerEvaluator
from explorer.runtime.program import Settings
from explorer.support.errors import WeightsError

CONVERSIONS = {"cast", "cast_like", "dequantize"}
UNPACKING = {"subtract", "multiply", "reshape"}  # What follows a conversion.


class Weight(NamedTuple):
    """A constant, or what is made of one by unpacking it."""

    graph: GraphReader
    value: ValueId
    stored: Tensor
    nodes: tuple[Node, ...] = ()  # Those that unpack it, in order.

    @property
    def is_compressed(self) -> bool:
        return bool(self.nodes) or _quantization(self.graph, self.value) is not None

    def array(self, settings: Settings = Settings()) -> Array:  # noqa: B008
        graph, known = self.graph, dict[ValueId, Array]()
        if not self.nodes:
            codes, scaling = self.stored.array(), _quantization(graph, self.value)
            return codes if scaling is None else _real(codes, scaling)
        for node in self.nodes:
            for tensor in filter(None, map(graph.constant, node.inputs)):
                if tensor.missing:
                    tensor.array()  # Raises, and names the file.
            if arrays := compute(graph, node, known) or _dequantized(graph, node):
                known[node.results[0]] = arrays[0]
            elif computed := WorkerEvaluator(settings)(graph, [node], known):
                known |= computed
            else:
                raise WeightsError(f"{node.label} unpacks this weight, and no installed runtime can run it")
        return known[self.value]


def weight_of(graph: GraphReader, value: ValueId, depth: int = 6) -> Weight | None:
    """None for a value that is computed in any other way, or by a chain of over `depth` nodes."""
    if (tensor := graph.constant(value)) is not None:
        return Weight(graph, value, tensor)
    node = graph.producer(value)
    if node is None or not depth or not _may_unpack(graph, node):
        return None
    sources = []
    for key in node.inputs:
        if key is not None:
            if (source := weight_of(graph, key, depth - 1)) is None:
                return None
            sources.append(source)
    earlier = {each.id: each for source in sources for each in source.nodes}
    return Weight(graph, value, sources[0].stored, (*earlier.values(), node))


def _may_unpack(graph: GraphReader, node: Node) -> bool:
    if len(node.outputs) != 1 or not node.inputs or node.inputs[0] is None:
        return False
    family = meaning(node.kind).family
    return family in CONVERSIONS or (family in UNPACKING and graph.constant(node.inputs[0]) is None)


def _quantization(graph: GraphReader, value: ValueId) -> Quantization | None:
    return dialect_named(graph.header.dialect).quantization(graph, value)


def _dequantized(graph: GraphReader, node: Node) -> list[Array] | None:
    """Without a runtime, where the model states the scale."""
    codes = graph.constant(node.inputs[0])
    if meaning(node.kind).family != "dequantize" or codes is None or node.inputs[0] is None:
        return None
    scaling, dtype = _quantization(graph, node.inputs[0]), output_facts(graph, node)[0].type.dtype
    return None if scaling is None or dtype is None else [_real(codes.array(), scaling).astype(dtype)]


def _real(codes: Array, scaling: Quantization) -> Array:
    try:
        return scaling.real(codes)
    except (ValueError, IndexError, TypeError) as error:
        raise WeightsError(f"the scale of this weight does not fit its codes: {error}") from error
