"""Graphs built in code."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from explorer.api.graph import Graph
from explorer.dialects.names import UniqueNames
from explorer.ir import graph as ir
from explorer.ir.draft import Draft
from explorer.ir.records import MAIN, Block, Header, Node, OpKind, Value
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.ir.validate import validate
from explorer.ops.passthrough import DOMAIN as PASSTHROUGH_DOMAIN
from explorer.passes.emitter import emitter
from explorer.passes.parsing import to_attribute, to_constant, to_dtype, to_shape, to_type
from explorer.plugins.dialect import installed_dialects
from explorer.shapes.seeds import ShapeRequest
from explorer.support.arguments import expect, whole_number
from explorer.support.errors import ExplorerError


class Port(NamedTuple):
    """A value of the graph being built."""

    id: int
    lineage: ir.Lineage


class GraphBuilder:
    """Ops are named as in the dialect's files. Arrays, numbers and lists given as inputs become constants.

    >>> b = GraphBuilder()
    >>> b.output(b.op("Relu", b.input("x", "f32", ["batch", 4])), "y")
    >>> [node.op for node in b.build().nodes]
    ['Relu']
    """

    def __init__(self, dialect: str = "onnx", name: str = "model", opset: int | None = None) -> None:
        opsets = {each.name: each.builder_opset for each in installed_dialects() if each.builder_opset}
        if not isinstance(dialect, str) or dialect not in opsets:
            raise ExplorerError(f"graphs can be built in {' or '.join(opsets)}, not in {dialect!r}")
        opset = opsets[dialect] if opset is None else whole_number(opset, "opset")
        header = Header(dialect, name, opsets={"": opset})
        self._draft = Draft(ir.Graph.build(header, [], [], [Block(MAIN, name)]))
        self._emit = emitter(self._draft)
        self._block = MAIN
        self._scopes: list[str] = []
        self._names = UniqueNames()

    def input(self, name: str, dtype: Any = "f32", shape: ShapeRequest = None) -> Port:
        """`shape` holds integers, names of symbols, and None for unknown dims."""
        expect(name, str, "the name of an input is text")
        declared = Type(to_dtype(dtype), to_shape(shape))
        marker = self._emit.spell(self._draft, "input", {"type": declared})
        if marker is None:
            port = self._value(name, declared=declared)
        else:
            (port,) = self._node(marker.kind, (), marker.attrs, name, [declared])
        block = self._draft.blocks[self._block]
        self._draft.put_block(block.id, block._replace(inputs=(*block.inputs, port.id)))
        return port

    def constant(self, data: Any, name: str | None = None) -> Port:
        """Add an array or a number as a constant."""
        tensor = to_constant(data, None)
        name = self._unique(name or "constant")
        holder = self._emit.constant(self._draft, tensor)
        if holder is None:
            return self._value(name, declared=tensor.type, tensor=tensor)
        (port,) = self._node(holder.kind, (), holder.attrs, name, [tensor.type])
        self._draft.put_value(port.id, self._draft.values[port.id]._replace(tensor=tensor))
        return port

    def op(
        self,
        op: str,
        /,
        *inputs: Any,
        name: str | None = None,
        outputs: int = 1,
        domain: str = "",
        version: int | None = None,
        **attrs: Any,
    ) -> Any:
        """The op's output, or a tuple of them. An attribute that is a `body()` becomes a body."""
        expect(op, str, "an op is a name such as 'Relu'")
        if domain:
            self._import(domain, version or 1)
        kind = self._emit.kind(self._draft, op, domain)
        kind = kind._replace(version=version or kind.version)
        ports = self._node(kind, inputs, attrs, self._unique(name or op), [UNKNOWN_TYPE] * outputs)
        return ports[0] if outputs == 1 else tuple(ports)

    def read_value(
        self,
        variable: str,
        initial: Any = None,
        *,
        dtype: Any = None,
        shape: ShapeRequest = None,
        opset: int = 6,
    ) -> Port:
        """What `assign` stored in the last inference; in the first, `initial` or else zeros."""
        expect(variable, str, "the id of a variable is text")
        declared = Type(to_dtype(dtype), to_shape(shape))
        inputs = () if initial is None else (initial,)
        kind, attrs, _ = self._emit.variable_reader(variable, declared, opset)
        return self._node(kind, inputs, attrs, self._unique(f"read_{variable}"), [declared])[0]

    def assign(self, variable: str, value: Port, *, opset: int = 6) -> None:
        """Store a value for the next inference."""
        kind, attrs, _ = self._emit.variable_writer(variable, opset)
        self._node(kind, [value], attrs, self._unique(f"assign_{variable}"), [UNKNOWN_TYPE])

    def passthrough(
        self,
        *inputs: Any,
        logical_type: str,
        outputs: Sequence[tuple[Any, ShapeRequest]],
        language: str = "",
        function: str = "",
        name: str | None = None,
    ) -> Any:
        """An opaque op whose outputs, each a (dtype, shape), are taken on trust."""
        self._import(PASSTHROUGH_DOMAIN, 1)
        kind = self._emit.kind(self._draft, "Passthrough", PASSTHROUGH_DOMAIN)
        attrs = {"logical_type": logical_type, "language": language, "function": function}
        expect(outputs, list | tuple, "outputs is a list of (dtype, shape) pairs")
        types = [to_type(each) for each in outputs]
        ports = self._node(kind, inputs, attrs, self._unique(name or logical_type), types)
        return ports[0] if len(ports) == 1 else tuple(ports)

    def output(
        self, value: Port, name: str | None = None, dtype: Any = None, shape: ShapeRequest = None
    ) -> None:
        """Make a value an output, under `name` if one is given."""
        draft = self._draft
        record = draft.values[self._id(value, "")]
        if name is not None and name != record.name:
            if draft.is_output(record.id) or record.id in draft.blocks[record.block].inputs:
                raise ExplorerError(
                    f"'{record.name}' is already an input or output, so it cannot be named '{name}'"
                )
            record = record._replace(name=name)
        if dtype is not None or shape is not None:
            record = record._replace(declared=Type(to_dtype(dtype), to_shape(shape)))
        draft.put_value(record.id, record)
        if (marker := self._emit.spell(draft, "output", {})) is not None:
            self._node(marker.kind, [value], marker.attrs, f"{record.name}/result", [])
        block = draft.blocks[self._block]
        draft.put_block(block.id, block._replace(outputs=(*block.outputs, record.id)))

    def body(self) -> "GraphBuilder":
        """A builder for a branch or loop body. Its ops may read this builder's values."""
        inner = copy.copy(self)
        inner._block = next(self._draft.lineage.block_ids)
        self._draft.put_block(inner._block, Block(inner._block, self._unique("body")))
        return inner

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Prefix the names of nodes made inside. The viewer draws a scope as a group."""
        self._scopes.append(name)
        try:
            yield
        finally:
            self._scopes.pop()

    def build(self) -> Graph:
        """Check what was built, and return it as a Graph."""
        graph = self._draft.freeze()
        if any(block.id != MAIN and block.owner is None for block in graph.blocks):
            raise ExplorerError(f"{graph.header.title}: a body() was never given to an op as an attribute")
        validate(graph)
        ports = dict.fromkeys((*graph.main.inputs, *graph.main.outputs))
        for name, count in Counter(graph.values[key].name for key in ports).items():
            if count > 1:
                raise ExplorerError(f"{graph.header.title}: {count} inputs or outputs are named '{name}'")
        return Graph(graph)

    def _unique(self, name: str) -> str:
        return self._names.claim("/".join([*self._scopes, name]))

    def _import(self, domain: str, version: int) -> None:
        header = self._draft.header
        self._draft.header = header._replace(opsets={domain: version, **header.opsets})

    def _id(self, given: Any, name: str) -> int:
        if not isinstance(given, Port):
            return self.constant(given, name).id
        if given.lineage is not self._draft.lineage:
            raise ExplorerError("this value belongs to another GraphBuilder")
        return given.id

    def _value(self, name: str, **fields: Any) -> Port:
        key = next(self._draft.lineage.value_ids)
        self._draft.put_value(key, Value(key, name, block=self._block, **fields))
        return Port(key, self._draft.lineage)

    def _node(
        self, kind: OpKind, inputs: Sequence[Any], attrs: Any, name: str, types: Sequence[Type]
    ) -> list[Port]:
        draft, stem = self._draft, name.rpartition("/")[2]
        reads = [None if each is None else self._id(each, f"{stem}_in{n}") for n, each in enumerate(inputs)]
        key = next(draft.lineage.node_ids)
        names = [name] if len(types) == 1 else [f"{name}:{port}" for port in range(len(types))]
        described = zip(names, types, strict=True)
        ports = [self._value(each, producer=key, declared=type_) for each, type_ in described]
        bodies = {label: each._block for label, each in attrs.items() if isinstance(each, GraphBuilder)}
        for block in bodies.values():
            draft.put_block(block, draft.blocks[block]._replace(owner=key))
        plain = {label: to_attribute(each) for label, each in attrs.items() if label not in bodies}
        outputs = tuple(port.id for port in ports)
        draft.put_node(key, Node(key, name, kind, tuple(reads), outputs, plain, self._block, key, bodies))
        return ports
