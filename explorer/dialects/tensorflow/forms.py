"""What a NodeDef's op and attributes say. A model repeats these, so each form is worked out once."""

import math
from collections.abc import Iterable, Mapping, Sequence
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
    named_functions,
    op_kind,
)
from explorer.dialects.tensorflow.signatures import as_dtype, port_dtypes, signature
from explorer.dialects.tensorflow.tensors import dtype_of
from explorer.ir.records import OpKind
from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type
from explorer.ops.op import MAX_CONTENT
from explorer.support.errors import ModelError

MAX_OUTPUTS = 65_536  # Of one node.

Ports = Mapping[str, Type]  # A node's outputs, as a function spells them: `name:index`.


class Form(NamedTuple):
    """What a NodeDef's op and attributes say. A model repeats these, so each is worked out once."""

    kind: OpKind
    attrs: Mapping[str, Any]
    ports: Ports | None  # None where only the node's readers tell.
    shapes: Sequence[Shape | None]  # Those that the file stores.
    tensor: Tensor | None
    functions: Mapping[str, str]  # By the name of the body that each becomes.


class Forms:
    def __init__(self, functions: Mapping[str, Message]) -> None:
        self._functions = functions
        self._known: dict[tuple[object, ...], Form] = {}

    def of(self, proto: Message) -> Form:
        op, entries = proto.op, [entry for entry in proto.attr[:] if entry.key != COLOCATION]
        if op == "Const" and any(map(_holds_weights, entries)):  # Too large for a key, and seldom repeated.
            return self._read(op, entries)
        key = (op, *[entry.SerializeToString() for entry in entries])
        if (form := self._known.get(key)) is None:
            form = self._known[key] = self._read(op, entries)
        return form

    def _read(self, op: str, entries: Sequence[Message]) -> Form:
        if not op:
            raise ModelError("has no op")
        attrs = {entry.key: read_attribute(entry.value) for entry in entries}
        stored = attrs.pop(OUTPUT_SHAPES, None)
        listed = stored if type(stored) is tuple else ()
        shapes = [each if isinstance(each, Shape) else None for each in listed]
        if op in self._functions:
            results = self._functions[op].signature.output_arg
            returned = {f"{arg.name}:0": Type(dtype_of(arg.type)) for arg in results}
            return Form(op_kind(op, FUNCTION), attrs, _shaped(returned, shapes), shapes, None, {CALLEE: op})
        value = attrs.get("value") if op == "Const" else None
        tensor = value if isinstance(value, Tensor) else None
        ports: Ports | None
        if op != "Const":
            ports = known_ports(op, attrs)
        elif isinstance(value, Tensor | Type):
            ports = {"output:0": value if isinstance(value, Type) else value.type}
        else:
            raise ModelError("has no tensor for its value")
        # An op of our own may have the name of any other.
        ports = None if ports is None or DECLARED in attrs else _shaped(ports, shapes)
        return Form(op_kind(op), attrs, ports, shapes, tensor, named_functions(attrs))


def _holds_weights(entry: Message) -> bool:
    if entry.key != "value":
        return False
    return math.prod([dim.size for dim in entry.value.tensor.tensor_shape.dim[:8]]) > MAX_CONTENT


def _shaped(ports: Ports, stored: Sequence[Shape | None]) -> Ports:
    pairs = zip(ports.items(), stored, strict=False)
    filled = {port: Type(type_.dtype, shape) for (port, type_), shape in pairs if type_.shape is None}
    return {**ports, **filled}


def known_ports(op: str, attrs: Mapping[str, Any]) -> Ports | None:
    """None if the op is not known, or lacks a count."""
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
        dtype = as_dtype(given.get(port.type) if isinstance(port.type, str) else port.type)
        for index, each in enumerate([dtype] * listed if isinstance(listed, int) else listed):
            type_ = Type(each, shape if isinstance(shape, Shape) else None)
            ports[f"{port.name}:{index}"] = UNKNOWN_TYPE if type_ == UNKNOWN_TYPE else type_
    return ports


def guessed_ports(form: Form, read: Iterable[str], in_function: bool) -> Ports:
    """The outputs of an op that is not known: those that are read, or that have a stored shape."""
    if in_function:
        names = sorted(set(read), key=lambda port: (len(port), port))
    else:
        needed = [int(port) + 1 for port in read if port.isdecimal() and len(port) < 19]
        _check_count(count := max(1, len(form.shapes), *needed))
        names = [f"output:{index}" for index in range(count)]
    return _shaped(dict.fromkeys(names, UNKNOWN_TYPE), form.shapes)


def _check_count(outputs: int) -> None:
    if outputs > MAX_OUTPUTS:
        raise ModelError(f"has {outputs:,} outputs, and the most is {MAX_OUTPUTS:,}")
