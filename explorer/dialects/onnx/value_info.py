"""The types that values are saved with: what the file declared, and what inference adds for any run."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import TypeAlias

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from onnx import TypeProto, ValueInfoProto

from explorer.dialects.onnx.names import ValueNames
from explorer.dialects.onnx.types import DTYPES, TypeReader, text, write_type
from explorer.ir import dims
from explorer.ir.dims import UNKNOWN_DIM, Dim
from explorer.ir.dtypes import same_dtype
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, BlockId, Node, NodeId, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type
from explorer.ops.apply import proven_fact
from explorer.ops.control import known_condition
from explorer.ops.meaning import meaning
from explorer.passes.as_written import is_fragile
from explorer.support.walking import reachable

Entries: TypeAlias = "RepeatedCompositeFieldContainer[ValueInfoProto]"

_ONNX_DTYPES = frozenset(DTYPES.values())


class ValueInfoWriter:
    def __init__(self, graph: Graph, names: ValueNames) -> None:
        self._graph = graph
        self._names = names
        self._read = TypeReader()
        self._given = graph.inference.inputs if graph.inference else {}
        # A function serves every call, so what inference found at one of them is not saved.
        self._inferred = {block.id for block in graph.blocks if MAIN in graph.enclosing(block.id)}
        self._inputs = {key: self._input_type(graph.values[key]) for key in graph.main.inputs}
        # The only symbols that mean anything to another reader are those that the inputs bind.
        self._symbols = {
            dim for type_ in self._inputs.values() for dim in type_.shape or () if not dims.is_anonymous(dim)
        }
        self._disputed = _disputed_values(graph)
        self._adds_shapes = graph.inference is not None and not _may_break_with_more_shapes(graph)
        self._merged: dict[tuple[Type, Type, Type], Type] = {}

    def write_ports(
        self,
        entries: Entries,
        originals: Iterable[ValueInfoProto],
        block: BlockId,
        ports: Iterable[tuple[Value, str]],
    ) -> None:
        """A graph's inputs or its outputs, each given with the name that it is saved under."""
        in_file = {text(entry.name): entry for entry in originals}
        for value, name in ports:
            original = in_file.get(value.name)
            if original is not None and value.declared == UNKNOWN_TYPE and value.id not in self._inputs:
                value = value._replace(declared=self._read(original.type))
            self._add(entries, original, name, value, self._port_type(value, block))

    def write_inner(
        self, entries: Entries, originals: Sequence[ValueInfoProto], block: Block, scope: Mapping[str, Value]
    ) -> None:
        """A block's `value_info`: the file's entries in their order, then those that are new."""
        is_function = block.id != MAIN and block.owner is None
        ports = set() if is_function else {*block.inputs, *block.outputs}
        described = set()
        for original in originals:
            name = text(original.name)
            described.add(name)
            if (value := scope.get(name)) is None:
                if name not in self._names.in_file(block) and not self._is_stale(block.id):
                    entries.append(original)  # It speaks of an outer value, or of none.
            elif value.tensor is not None and _fits(self._read(original.type), value.tensor):
                entries.append(original)
            else:
                type_ = self._port_type(value, block.id) if value.id in ports else self._inner_type(value)
                if _can_be_written(type_) or value.meta is not None or not original.HasField("type"):
                    self._add(entries, original, name, value, type_)
        if self._adds_shapes:
            for name, value in scope.items():
                if value.tensor is None and name not in described and value.id not in ports:
                    self._add_new(entries, name, value)

    def _add_new(self, entries: Entries, name: str, value: Value) -> None:
        type_ = self._inner_type(value)
        if not _can_be_written(type_):
            return
        if value.meta is None:
            entries.add(name=name).type.CopyFrom(_type_proto(type_))
        else:
            self._add(entries, None, name, value, type_)

    def _add(
        self, entries: Entries, original: ValueInfoProto | None, name: str, value: Value, type_: Type
    ) -> None:
        entry = entries.add()
        own = value.meta if isinstance(value.meta, ValueInfoProto) else None
        if (template := original or own) is not None:
            entry.CopyFrom(template)
        if entry.name != name:
            entry.name = name
        as_read = own is not None and type_ is value.declared and self._read(own.type) == type_
        as_read &= own is not None and (template is own or own.name == name)  # Not a former namesake's entry.
        if not as_read and _can_be_written(type_) and self._read(entry.type) != type_:
            write_type(entry.type, type_)

    def _is_stale(self, block: BlockId) -> bool:
        """Whether the shapes that the block declares were set aside by new input shapes."""
        return bool(self._given) and block in self._inferred

    def _input_type(self, value: Value) -> Type:
        """As declared, unless the user gave input shapes."""
        declared, latest = value.declared, self._graph.type(value.id)
        if value.id in self._given or declared == UNKNOWN_TYPE:
            return latest
        if self._given and declared.shape and latest.shape and len(declared.shape) == len(latest.shape):
            # A size given to a symbol of another input holds here too.
            pairs = zip(declared.shape, latest.shape, strict=True)
            shape = Shape(old if dims.is_anonymous(old) else new for old, new in pairs)
            return declared if shape == declared.shape else Type(declared.dtype, shape, declared.containers)
        return declared

    def _port_type(self, value: Value, block: BlockId) -> Type:
        declared = value.declared
        if value.id in self._inputs:
            return self._inputs[value.id]
        if value.tensor is not None and not value.overridable:
            return declared if _fits(declared, value.tensor) else value.tensor.type
        if declared != UNKNOWN_TYPE and not self._is_stale(block):
            return declared
        known = self._inner_type(value)
        if known.shape is None and declared.shape is not None and block == MAIN:
            # ONNX demands a rank of the model's outputs.
            return Type(known.dtype, Shape([UNKNOWN_DIM] * len(declared.shape)), known.containers)
        return known

    def _inner_type(self, value: Value) -> Type:
        if value.tensor is not None and not value.overridable:
            return value.tensor.type
        declared = value.declared
        if self._is_stale(value.block):
            declared = Type(declared.dtype, None, declared.containers)
        fact = self._graph.facts.get(value.id) if value.block in self._inferred else None
        if fact is None:
            return declared
        if value.id in self._disputed or not (self._adds_shapes or self._graph.is_output(value.id)):
            return Type(fact.type.dtype, declared.shape, fact.type.containers)
        key = declared, fact.type, proven_fact(self._graph, value.id).type
        if (merged := self._merged.get(key)) is None:
            merged = self._merged[key] = self._merge(*key)
        return merged

    def _merge(self, declared: Type, believed: Type, proven: Type) -> Type:
        """What is proven, filled in from what the file declared of this very value."""
        if not _can_be_written(believed):
            return declared
        shapes = declared.shape, believed.shape, proven.shape
        if believed.shape is None or (proven.shape is None and declared.shape is None):
            return Type(believed.dtype, declared.shape, believed.containers)
        unknown = (UNKNOWN_DIM,) * len(believed.shape)
        ranked = (shape if shape is not None and len(shape) == len(unknown) else unknown for shape in shapes)
        return Type(believed.dtype, Shape(map(self._merge_dim, *ranked)), believed.containers)

    def _merge_dim(self, declared: Dim, believed: Dim, proven: Dim) -> Dim:
        if isinstance(proven, int) or proven in self._symbols:
            return proven
        return UNKNOWN_DIM if isinstance(declared, int) and declared != believed else declared


@lru_cache(maxsize=1024)
def _type_proto(type_: Type) -> TypeProto:
    """Copying one is many times faster than writing its dims."""
    write_type(proto := TypeProto(), type_)
    return proto


def _can_be_written(type_: Type) -> bool:
    """ONNX cannot give a shape without an element type."""
    return type_.dtype is not None and type_.dtype in _ONNX_DTYPES


def _fits(declared: Type, tensor: Tensor) -> bool:
    shape = tensor.shape if declared.shape is None else declared.shape
    if not same_dtype(declared.dtype, tensor.dtype) or len(shape) != len(tensor.shape):
        return False
    return all(dim == size for dim, size in zip(shape, tensor.shape, strict=True) if isinstance(dim, int))


def _may_break_with_more_shapes(graph: Graph) -> bool:
    """Whether onnxruntime, told more shapes than the file gave, may refuse the model or run it otherwise.

    It checks bodies that never run, holds empty tensors to rules that its kernels waive, and shapes the
    results of a Loop that is skipped by what it has been told.
    """
    if any(problem.kind == "conflict" for problem in graph.problems):
        return True
    if any(_is_disputed_flow(graph, node) for node in graph.nodes if node.bodies):
        return True
    # An empty constant is also how older opsets leave out a parameter.
    empty = (value for value in graph.values if 0 in (graph.type(value.id).shape or ()))
    return any(
        value.tensor is None or meaning(graph.nodes[reader].kind).family == "concat"
        for value in empty
        for reader in graph.users(value.id)
    )


def _is_disputed_flow(graph: Graph, node: Node) -> bool:
    if meaning(node.kind).family != "if":
        return is_fragile(graph, node)
    branches = (graph.blocks[body].outputs for body in node.bodies.values())
    results = {tuple(proven_fact(graph, key).type for key in outputs) for outputs in branches}
    return len(results) > 1 or known_condition(graph, node) is not None


def _disputed_values(graph: Graph) -> set[ValueId]:
    """Values whose true shape ONNX's checker may reject: all that follow a pool which it miscounts."""

    def made(key: NodeId) -> list[ValueId]:
        node = graph.nodes[key]
        return [
            *node.results,
            *(value for body in node.bodies.values() for value in graph.blocks[body].inputs),
        ]

    def following(key: NodeId) -> list[NodeId | None]:
        owner = graph.blocks[graph.nodes[key].block].owner
        return [owner, *(user for value in made(key) for user in graph.users(value))]

    pools = (node.id for node in graph.nodes if node.attrs.get("ceil_mode") and _may_drop_a_window(node))
    return {value for key in reachable(pools, following) for value in made(key)}


def _may_drop_a_window(pool: Node) -> bool:
    """Runtimes drop a last window that starts in the padding. Before opset 22, ONNX's inference counts it."""
    kernel, strides, pads = (pool.attrs.get(name, ()) for name in ("kernel_shape", "strides", "pads"))
    if pool.kind.version >= 22 or not all(map(_is_ints, (kernel, strides, pads))):
        return False
    ends = pads[len(kernel) :]
    axes = zip(kernel, strides or repeat(1), ends or repeat(0), strict=False)
    return any(end + stride > size for size, stride, end in axes)


def _is_ints(attribute: object) -> bool:
    return isinstance(attribute, tuple) and all(isinstance(item, int) for item in attribute)
