"""AttributeProto to plain values and back.

An attribute is an int, a float, a str (bytes if not UTF-8), a Tensor, a Type, a tuple of one of these,
or, inside a function, an AttributeRef. Graphs are not attributes but `Node.bodies`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from onnx import AttributeProto, defs

from explorer.dialects.onnx.tensor_writer import TensorWriter
from explorer.dialects.onnx.tensors import Sparse, TensorReader
from explorer.dialects.onnx.types import code_of, read_type, text, write_type
from explorer.dialects.raw import text_or_bytes
from explorer.ir.dtypes import FLOAT32, INT64, STRING
from explorer.ir.records import OpKind
from explorer.ir.tensor import Tensor
from explorer.ir.types import Type
from explorer.support.errors import ModelError

# The field that holds one item, and that which holds a list of such. A list's type is named like its field.
_LIST_FIELDS = {
    "f": "floats",
    "i": "ints",
    "s": "strings",
    "t": "tensors",
    "g": "graphs",
    "sparse_tensor": "sparse_tensors",
    "tp": "type_protos",
}
_ITEM_FIELDS = {plural: single for single, plural in _LIST_FIELDS.items()}
_CODES: dict[str, Any] = {
    field: AttributeProto.AttributeType.Value(name.upper())
    for single, plural in _LIST_FIELDS.items()
    for field, name in ((single, plural.removesuffix("s")), (plural, plural))
}
_FIELDS: dict[int, str] = {code: field for field, code in _CODES.items()}
_PLAIN: dict[str, Callable[[Any], Any]] = {
    "i": int,
    "f": float,
    "s": lambda string: string.encode() if isinstance(string, str) else string,
}
_CONSTANT_DTYPES = {"value_int": INT64, "value_float": FLOAT32, "value_string": STRING}


@dataclass(frozen=True, slots=True)
class AttributeRef:
    """Stands for the attribute `name` of the call, in a function's node."""

    name: str
    type: int  # An AttributeProto.AttributeType.

    def __repr__(self) -> str:
        return f"@{self.name}"


def field_of(proto: AttributeProto) -> str:
    """The field that holds the value. The oldest files give no type."""
    field = _FIELDS.get(proto.type) or next((f.name for f, _ in proto.ListFields() if f.name in _CODES), None)
    if field is None:
        raise ModelError(f"attribute '{text(proto.name)}' has neither a type nor a value")
    return field


def holds_graphs(proto: AttributeProto) -> bool:
    return not proto.ref_attr_name and field_of(proto) in ("g", "graphs")


def read_attribute(proto: AttributeProto, tensors: TensorReader) -> Any:
    if proto.ref_attr_name:
        return AttributeRef(text(proto.ref_attr_name), proto.type)
    field = field_of(proto)
    stored = getattr(proto, field)
    if field in ("ints", "floats"):
        return tuple(stored[:])
    if field in _ITEM_FIELDS:
        return tuple(_read_item(_ITEM_FIELDS[field], item, tensors) for item in stored)
    return _read_item(field, stored, tensors)


def constant_tensor(attrs: Mapping[str, Any]) -> Tensor | None:
    """What a Constant node yields, in whichever attribute it is given."""
    if len(attrs) != 1:
        return None
    ((name, content),) = attrs.items()
    if isinstance(content, Tensor):
        return content if name in ("value", "sparse_value") else None
    dtype = _CONSTANT_DTYPES.get(name.removesuffix("s"))
    items = content if isinstance(content, tuple) else (content,)
    wanted = {"i": int, "f": float, "O": str | bytes}
    if dtype is None or not all(isinstance(item, wanted[dtype.kind]) for item in items):
        return None
    return Tensor.of(content, dtype)


def write_attribute(proto: AttributeProto, content: Any, kind: OpKind, tensors: TensorWriter) -> None:
    """Set the value of `proto`, which has its name and may be a copy of what the file held."""
    if isinstance(content, AttributeRef):
        if proto.ref_attr_name != content.name:
            _clear_value(proto)
            proto.ref_attr_name, proto.type = content.name, content.type  # type: ignore[assignment]
        return
    if isinstance(content, np.ndarray):
        content = Tensor.of(content)
    listed = isinstance(content, tuple | list)
    items: list[Any] = [
        code_of(item) if isinstance(item, np.dtype) else item for item in (content if listed else [content])
    ]
    field = _item_field(proto, items, kind)
    if _already_says(proto, field, listed, items):
        return
    _clear_value(proto)
    proto.type = _CODES[_LIST_FIELDS[field] if listed else field]
    if field in _PLAIN:
        plain = list(map(_PLAIN[field], items))
        if listed:
            getattr(proto, _LIST_FIELDS[field]).extend(plain)
        else:
            setattr(proto, field, plain[0])
        return
    for item in items:
        target = getattr(proto, _LIST_FIELDS[field]).add() if listed else getattr(proto, field)
        if field == "tp":
            write_type(target, item)
        elif field == "t":
            tensors.write(target, item)
        else:
            tensors.write_sparse(target, item)


def _clear_value(proto: AttributeProto) -> None:
    for field, _ in proto.ListFields():
        if field.name in _CODES or field.name == "ref_attr_name":
            proto.ClearField(field.name)


def _already_says(proto: AttributeProto, field: str, listed: bool, items: list[Any]) -> bool:
    """Spares what a plain value does not carry: a type's denotations, or a zero that is left out."""
    if proto.ref_attr_name or _FIELDS.get(proto.type) != (_LIST_FIELDS[field] if listed else field):
        return False
    stored = getattr(proto, _FIELDS[proto.type])
    if field == "tp":
        return [read_type(item) for item in (stored if listed else [stored])] == items
    return not listed and field in _PLAIN and repr(stored) == repr(_PLAIN[field](items[0]))


def _item_field(proto: AttributeProto, items: list[Any], kind: OpKind) -> str:
    if all(isinstance(item, Integral | np.bool_) for item in items):
        # Python's 1 may be meant as a float, and an empty tuple as a list of anything.
        expected = _FIELDS.get(proto.type or _schema_type(kind, proto.name), "i")
        expected = _ITEM_FIELDS.get(expected, expected)
        return expected if expected == "f" or not items else "i"
    for field, classes in ("f", Real), ("s", str | bytes), ("tp", Type), ("t", Tensor):
        if all(isinstance(item, classes) for item in items):
            sparse = field == "t" and all(isinstance(item.meta, Sparse) for item in items)
            return "sparse_tensor" if sparse and proto.name != "value" else field
    raise ModelError(f"attribute '{proto.name}' holds a {type(items[0]).__name__}, which ONNX cannot store")


def _schema_type(kind: OpKind, name: str) -> int:
    try:
        schema = defs.get_schema(kind.name, kind.version or defs.onnx_opset_version(), kind.domain)
        return int(schema.attributes[name].type)  # type: ignore[call-overload, no-any-return]
    except (defs.SchemaError, KeyError):
        return AttributeProto.UNDEFINED


def _read_item(field: str, stored: Any, tensors: TensorReader) -> Any:
    match field:
        case "s":
            return text_or_bytes(stored)
        case "t":
            return tensors.read(stored)[0]
        case "sparse_tensor":
            return tensors.read_sparse(stored)[0]
        case "tp":
            return read_type(stored)
    return stored
