"""Turning lists of NodeDefs into records. A function becomes a body of each node that names it."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from explorer.dialects.declarations import ATTRIBUTE as DECLARED
from explorer.dialects.tensorflow.attributes import read_attribute
from explorer.dialects.tensorflow.messages import Message
from explorer.dialects.tensorflow.records import (
    CALLEE,
    COLOCATION,
    FUNCTION,
    OUTPUT_SHAPES,
    PLACEHOLDERS,
    NodeOrigin,
    named_functions,
    op_kind,
)
from explorer.dialects.tensorflow.signatures import as_dtype, port_dtypes, signature
from explorer.dialects.tensorflow.tensors import dtype_of
from explorer.ir.dtypes import DType
from explorer.ir.errors import ModelError
from explorer.ir.records import MAIN, Block, BlockId, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type
from explorer.ops.op import MAX_CONTENT

MAX_OUTPUTS = 65_536  # Of one node.
MAX_NESTING = 48  # Of calls.
MAX_ADDED_VALUES = 500_000  # Beyond one for each node of the main graph: further outputs, and bodies.

Attrs = Mapping[str, Any]


class _Form(NamedTuple):
    """What nodes with the same op and attributes share."""

    kind: OpKind
    attrs: Attrs
    ports: Mapping[str, Type] | None  # Outputs, as a function spells them. None where only readers tell.
    shapes: Sequence[Shape | None]
    tensor: Tensor | None
    functions: Mapping[str, str]


class _Call(NamedTuple):
    block: BlockId
    owner: NodeId
    callers: tuple[str, ...]  # The function last.


class BlockReader:
    def __init__(self, graph_def: Message) -> None:
        self.nodes: list[Node] = []
        self.values: list[Value] = []
        self.blocks = [Block(MAIN)]
        self.functions = {each.signature.name: each for each in graph_def.library.function}
        self._forms: dict[tuple[Any, ...], _Form] = {}
        self._types: dict[tuple[Type, Shape | None], Type] = {}
        self._calls: deque[_Call] = deque()
        self._most_values = len(graph_def.node) + MAX_ADDED_VALUES
        self._read_nodes(graph_def.node, MAIN, {}, ())
        while self._calls:
            call = self._calls.popleft()
            try:
                self._read_function(call)
            except ModelError as error:
                raise ModelError(f"function '{call.callers[-1]}': {error}") from None

    def _read_function(self, call: _Call) -> None:
        function = self.functions[call.callers[-1]]
        inputs = {}
        for arg in function.signature.input_arg:
            inputs[arg.name] = key = len(self.values)
            self.values.append(Value(key, arg.name, None, call.block, Type(dtype_of(arg.type))))
        returned = {each.key: each.value for each in function.ret}
        results = [returned.get(arg.name, arg.name) for arg in function.signature.output_arg]
        tensors = self._read_nodes(function.node_def, call.block, inputs, call.callers, results)
        if absent := [name for name in results if name not in tensors]:
            raise ModelError(f"it returns '{absent[0]}', which nothing produces")
        outputs = tuple(tensors[name] for name in results)
        self.blocks[call.block] = Block(
            call.block, call.callers[-1], tuple(inputs.values()), outputs, call.owner, function
        )

    def _read_nodes(
        self,
        protos: Sequence[Message],
        block: BlockId,
        arguments: Mapping[str, ValueId],
        callers: tuple[str, ...],
        results: Sequence[str] = (),
    ) -> dict[str, ValueId]:
        tensors, keys = dict(arguments), dict[str, NodeId]()
        listed = [(proto, proto.name, proto.input[:]) for proto in protos]
        read: dict[str, set[str]] | None = None
        made = []
        for key, (proto, name, _) in enumerate(listed, len(self.nodes)):
            try:
                if keys.setdefault(name, key) != key:
                    raise ModelError("has the name of an earlier node")
                form = self._form(proto)
                ports = form.ports
                if ports is None:
                    if read is None:
                        read = _ports_read([*results, *(each for _, _, inputs in listed for each in inputs)])
                    ports = _guessed_ports(read.get(name, set()), len(form.shapes), block != MAIN)
                if len(self.values) + len(ports) + 1 > self._most_values:
                    raise ModelError(f"outputs and function calls add over {MAX_ADDED_VALUES:,} values")
            except ModelError as error:
                raise ModelError(f"{proto.op or 'node'} '{name}' {error}") from None
            self._most_values -= block != MAIN and not ports
            made.append((form, self._add_outputs(key, name, block, form, ports, tensors)))
        for (proto, name, inputs), (form, outputs) in zip(listed, made, strict=True):
            key = len(self.nodes)
            try:
                data = tuple([tensors[each] for each in inputs if each[:1] != "^"])
                waits = [each[1:] for each in inputs if each[:1] == "^"] if len(data) < len(inputs) else ()
                controls = tuple([keys[each] for each in waits if each not in arguments])
            except KeyError as error:
                raise ModelError(f"{proto.op} '{name}' reads {error}, which nothing produces") from None
            origin = NodeOrigin(proto, form.attrs, data)
            node = Node(
                key, name, form.kind, data, outputs, form.attrs, block, key, controls=controls, meta=origin
            )
            self.nodes.append(self._with_bodies(node, form.functions, callers) if form.functions else node)
        return tensors

    def _add_outputs(
        self,
        node: NodeId,
        name: str,
        block: BlockId,
        form: _Form,
        ports: Mapping[str, Type],
        tensors: dict[str, ValueId],
    ) -> tuple[ValueId, ...]:
        first = len(self.values)
        for index, (port, type_) in enumerate(ports.items()):
            key, numbered = first + index, f"{name}:{index}"
            if type_.shape is None and index < len(form.shapes):
                shape = form.shapes[index]
                type_ = self._types.setdefault((type_, shape), Type(type_.dtype, shape))
            names = (numbered,) if index else (name, numbered) if len(ports) == 1 else (numbered, name)
            for each in names if block == MAIN else (f"{name}:{port}",):
                tensors.setdefault(each, key)
            aliases, spelling = (names[1:], None) if block == MAIN else ((), port)
            self.values.append(
                Value(key, names[0], node, block, type_, form.tensor, False, aliases, spelling)
            )
        return tuple(range(first, len(self.values)))

    def _with_bodies(self, node: Node, functions: Mapping[str, str], callers: tuple[str, ...]) -> Node:
        """A function that is absent, or that calls itself, stays a name."""
        bodies = {}
        for body, function in functions.items():
            if function in self.functions and function not in callers:
                if len(callers) >= MAX_NESTING:
                    raise ModelError(f"calls are nested more than {MAX_NESTING} deep")
                bodies[body] = key = len(self.blocks)
                self.blocks.append(Block(key))
                self._calls.append(_Call(key, node.id, (*callers, str(function))))
        return node._replace(bodies=bodies)

    def _form(self, proto: Message) -> _Form:
        op, entries = proto.op, proto.attr[:]
        if op == "Const" and any(_is_large(entry.value.tensor) for entry in entries):
            return self._new_form(op, entries)
        key = (op, *[entry.SerializeToString() for entry in entries if entry.key != COLOCATION])
        form = self._forms.get(key)
        if form is None:
            form = self._forms[key] = self._new_form(op, entries)
        return form

    def _new_form(self, op: str, entries: Sequence[Message]) -> _Form:
        if not op:
            raise ModelError("has no op")
        attrs = {entry.key: read_attribute(entry.value) for entry in entries if entry.key != COLOCATION}
        stored = attrs.pop(OUTPUT_SHAPES, None)
        shapes = (
            [each if isinstance(each, Shape) else None for each in stored] if type(stored) is tuple else []
        )
        if op in self.functions:
            args = self.functions[op].signature.output_arg
            ports = {f"{arg.name}:0": Type(dtype_of(arg.type)) for arg in args}
            return _Form(op_kind(op, FUNCTION), attrs, ports, shapes, None, {CALLEE: op})
        tensor = attrs.get("value") if op == "Const" else None
        if op == "Const" and not isinstance(tensor, Tensor | Type):
            raise ModelError("has no tensor for its value")
        whole = tensor.type if isinstance(tensor, Tensor) else tensor
        known = known_ports(op, attrs) if whole is None else {"output:0": whole}
        known = None if DECLARED in attrs else known  # An op of our own may have the name of any other.
        tensor = tensor if isinstance(tensor, Tensor) else None
        return _Form(op_kind(op), attrs, known, shapes, tensor, named_functions(attrs))


def _is_large(tensor: Message) -> bool:
    return math.prod([dim.size for dim in tensor.tensor_shape.dim[:8]]) > MAX_CONTENT


def known_ports(op: str, attrs: Attrs) -> dict[str, Type] | None:
    """An op's outputs, as a function spells them. None if the op is not known, or lacks a count."""
    known = signature(op)
    if known is None:
        return None
    given = {**known.defaults, **attrs}
    shape = given.get("shape") if op in PLACEHOLDERS or op == "PlaceholderWithDefault" else None
    ports = {}
    for port in known.outputs:
        listed = port_dtypes(port, given)
        if listed is None:
            return None
        _check_count(listed if isinstance(listed, int) else len(listed))
        dtype: DType | None = as_dtype(given.get(port.type) if isinstance(port.type, str) else port.type)
        for index, each in enumerate([dtype] * listed if isinstance(listed, int) else listed):
            type_ = Type(each, shape if isinstance(shape, Shape) else None)
            ports[f"{port.name}:{index}"] = UNKNOWN_TYPE if type_ == UNKNOWN_TYPE else type_
    return ports


def _ports_read(references: Sequence[str]) -> dict[str, set[str]]:
    read: dict[str, set[str]] = {}
    for reference in references:
        name, _, port = reference.partition(":")
        read.setdefault(name, set()).add(port or "0")
    return read


def _guessed_ports(read: set[str], stored: int, in_function: bool) -> dict[str, Type]:
    """The outputs of an op that is not known: those that are read, or that have a stored shape."""
    if in_function:
        return dict.fromkeys(sorted(read, key=lambda port: (len(port), port)), UNKNOWN_TYPE)
    count = max([1, stored, *(int(port) + 1 for port in read if port.isdecimal() and len(port) < 19)])
    _check_count(count)
    return {f"output:{index}": UNKNOWN_TYPE for index in range(count)}


def _check_count(outputs: int) -> None:
    if outputs > MAX_OUTPUTS:
        raise ModelError(f"has {outputs:,} outputs, and the most is {MAX_OUTPUTS:,}")
