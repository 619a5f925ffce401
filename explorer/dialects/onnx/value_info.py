"""The types that values are saved with: what the file declared, and what inference adds for any run."""

from onnx import ValueInfoProto

from explorer.dialects.onnx.types import DTYPES, TypeReader, write_type
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Value
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type

_ONNX_DTYPES = frozenset(DTYPES.values())


class SavedTypes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._read = TypeReader()
        self._given = frozenset(getattr(graph.inference, "inputs", ()))
        # A function serves every call, so what inference found at one of them is not saved.
        self._inferred = {block.id for block in graph.blocks if MAIN in graph.enclosing(block.id)}
        # The only symbols that mean anything to another reader are those that the inputs bind.
        shapes = (self.of_interface(graph.values[key], True).shape or () for key in graph.main.inputs)
        self._symbols = {dim for shape in shapes for dim in shape if not isinstance(dim, int)}
        self._stated: dict[tuple[Type, Type], Type] = {}

    def is_stale(self, block: BlockId) -> bool:
        """Whether the shapes that the block declares were set aside by new input shapes."""
        return bool(self._given) and block in self._inferred

    def of_interface(self, value: Value, main_input: bool = False) -> Type:
        declared = value.declared
        if main_input:
            if value.id in self._given or declared == UNKNOWN_TYPE:
                return self._graph.type(value.id)
            return declared
        if declared != UNKNOWN_TYPE and not self.is_stale(value.block):
            return declared
        if value.block == MAIN and value.producer is None and value.id in self._graph.main.inputs:
            return self.of_interface(value, True)
        known = self.of_inner(value)
        if known.shape is None and declared.shape is not None and value.block == MAIN:
            # ONNX demands a rank of the model's outputs.
            return Type(known.dtype, Shape([dims.UNKNOWN_DIM] * len(declared.shape)), known.containers)
        return known

    def of_inner(self, value: Value) -> Type:
        declared = value.declared
        fact = self._graph.facts.get(value.id) if value.block in self._inferred else None
        if value.tensor is not None and not value.overridable:
            return (
                declared if value.meta and fact is None and value.producer is not None else value.tensor.type
            )
        if self.is_stale(value.block):
            declared = Type(declared.dtype, None, declared.containers)
        if fact is None:
            return declared
        key = fact.type, declared
        if (stated := self._stated.get(key)) is None:
            stated = self._stated[key] = self._state(*key)
        return stated

    def describe(self, entry: ValueInfoProto, name: str, value: Value, type_: Type) -> None:
        """Fill in `entry`, which is empty or a copy of what the file said of the value."""
        if entry.name != name:
            fresh = not entry.name
            if fresh and isinstance(value.meta, ValueInfoProto):
                entry.CopyFrom(value.meta)
            entry.name = name
        elif type_ is value.declared and self._as_read(value) and not self.is_stale(value.block):
            return
        if is_statable(type_) and self._read(entry.type) != type_:
            write_type(entry.type, type_)

    def _as_read(self, value: Value) -> bool:
        return isinstance(value.meta, ValueInfoProto) and self._read(value.meta.type) == value.declared

    def _state(self, inferred: Type, declared: Type) -> Type:
        if not is_statable(inferred):
            return declared
        if inferred.shape is None:
            return (
                declared if declared.containers == inferred.containers and is_statable(declared) else inferred
            )
        fallback = declared.shape
        if fallback is None or len(fallback) != len(inferred.shape):
            fallback = Shape([dims.UNKNOWN_DIM] * len(inferred.shape))
        return Type(inferred.dtype, Shape(map(self._dim, inferred.shape, fallback)), inferred.containers)

    def _dim(self, inferred: Dim, declared: Dim) -> Dim:
        if isinstance(inferred, int) or (inferred in self._symbols and not dims.is_anonymous(inferred)):
            return inferred
        return dims.UNKNOWN_DIM if isinstance(declared, int) else declared


def is_statable(type_: Type) -> bool:
    """ONNX cannot give a shape without an element type."""
    return type_.dtype is not None and type_.dtype in _ONNX_DTYPES
