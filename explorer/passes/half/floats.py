"""What each node and tensor of a graph would do in a narrow type."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from explorer.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, DType, is_float, same_dtype
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import family, is_pure, meaning
from explorer.passes.float_types import FloatTypes
from explorer.passes.half.masks import Masks
from explorer.passes.library.control_flow import inline_functions
from explorer.passes.library.precision import CASTS, MOVING
from explorer.passes.running import run_pass
from explorer.plugins.dialect import dialect_named
from explorer.support.walking import reachable

_EXACT = MOVING | {"select", "minimum", "maximum", "relu", "negate", "abs", "max_pool", "triangle"}


def float_types(dialect: str) -> FloatTypes | None:
    emitter = dialect_named(dialect).emitter()
    return emitter.float_types if emitter else None


def inlined(graph: Graph) -> Graph:
    """A function's tensors have no types of their own, and cannot be watched."""
    return run_pass(inline_functions, graph).graph if graph.header.functions else graph


def is_half(dtype: DType | None) -> bool:
    return dtype is not None and dtype in (FLOAT16, BFLOAT16)


def is_exact(node: Node) -> bool:
    """Whether its results are elements of its inputs, so that it never has to round."""
    return family(node) in _EXACT and not (family(node) in ("fill", "pad", "dropout") and node.attrs)


def is_cast(node: Node | None) -> bool:
    return node is not None and family(node) in CASTS and bool(node.inputs) and node.inputs[0] is not None


class Floats:
    def __init__(self, graph: Graph) -> None:
        """The graph is inferred."""
        self.graph = graph
        self.masks = Masks(graph)

    def dtype(self, value: ValueId | None) -> DType | None:
        """None also for what is no tensor."""
        if value is None or value not in self.graph.values:
            return None
        type_ = tensor.type if (tensor := self.graph.constant(value)) else self.graph.type(value)
        return None if type_.containers else type_.dtype

    def is_wide(self, value: ValueId | None) -> bool:
        return same_dtype(self.dtype(value), FLOAT32)

    def origin(self, value: ValueId) -> ValueId:
        """What an f32 value is, before any casts to f32, and any round trips through f64."""
        while self.is_wide(value) and (source := self._cast_from(value)) is not None:
            earlier = (
                self._cast_from(source) if same_dtype(self.dtype(source), np.dtype(np.float64)) else None
            )
            value = earlier if earlier is not None and self.is_wide(earlier) else source
        return value

    def _cast_from(self, value: ValueId) -> ValueId | None:
        node = self.graph.producer(value)
        return node.inputs[0] if node is not None and is_cast(node) else None

    def weight(self, value: ValueId) -> Tensor | None:
        """The constant of floats that it is, or is cast from."""
        tensor = self.graph.constant(self.origin(value)) if value in self.graph.values else None
        return tensor if tensor is not None and is_float(tensor.dtype) else None

    def parameters(self, node: Node) -> range:
        """The inputs that are sizes or scales. No device narrows those."""
        if family(node) == "range":
            return range(len(node.inputs))
        has_some = family(node) == "resize" or meaning(node.kind).category == "quantize"
        return range(1, len(node.inputs) if has_some else 0)

    @cached_property
    def sizing(self) -> set[NodeId]:
        """The nodes that work out sizes or indices in floats, from shapes and constants alone.

        Their rounding may show only at some sizes, and then as a wholly wrong result.
        """
        return self.sizing_for(self.size_readers)

    @cached_property
    def size_readers(self) -> list[Node]:
        return [node for node in self.graph.walk() if self._sizes_read(node)]

    def sizing_for(self, readers: Iterable[Node]) -> set[NodeId]:
        graph = self.graph

        def sources(value: ValueId) -> list[ValueId]:
            node = graph.producer(value)
            is_computed = node is not None and family(node) not in MEASURING
            return [key for key in graph.reads(node) if self.is_wide(key)] if node and is_computed else []

        met = reachable((key for node in readers for key in self._sizes_read(node)), sources)
        return {node.id for node in map(graph.producer, met) if node is not None}

    def _sizes_read(self, node: Node) -> list[ValueId]:
        made = self.dtype(node.outputs[0]) if is_cast(node) and node.outputs else None
        if made is not None and made.kind in "iu":
            ports = range(1)
        else:
            ports = self.parameters(node) if family(node) in ("range", "resize") else range(0)
        read = (node.inputs[port] for port in ports)
        return [key for key in read if key is not None and self.is_wide(key) and key in self.static]

    @cached_property
    def static(self) -> set[ValueId]:
        """The values that follow from shapes and constants alone."""
        return self._made_of(shapes=True)

    @cached_property
    def own_halves(self) -> set[DType]:
        """The narrow types that it rounds to as it runs. Weights that are only stored in one do not count."""
        fixed, found = self._made_of(shapes=False), set()
        for node in self.graph.walk():
            if not (is_exact(node) or node.bodies or meaning(node.kind).category in ("interface", "state")):
                made = (self.dtype(key) for key in node.results if key not in fixed)
                found |= {dtype for dtype in made if dtype is not None and is_half(dtype)}
        return found

    def _made_of(self, shapes: bool) -> set[ValueId]:
        """The values that follow from constants alone, or from those and shapes."""
        graph = self.graph
        found = {value.id for value in graph.values if graph.constant(value.id)}
        for node in graph.walk():
            is_made = is_pure(node) and found.issuperset(graph.reads(node))
            if is_made or (shapes and family(node) in MEASURING):
                found.update(node.results)
        return found
