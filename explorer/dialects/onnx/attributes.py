"""AttributeProto to plain values and back.

An attribute is an int, a float, a str (bytes if not UTF-8), a Tensor, a Type, a tuple of one of these,
or, inside a function, an AttributeRef. Graphs are not attributes but `Node.bodies`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import AttributeProto

from explorer.dialects.onnx.tensors import TensorReader, text_or_bytes
from explorer.dialects.onnx.types import read_type, text
from explorer.ir.dtypes import STRING
from explorer.ir.errors import ModelError
from explorer.ir.tensor import Tensor

FIELDS: dict[int, str] = {
    AttributeProto.FLOAT: "f",
    AttributeProto.INT: "i",
    AttributeProto.STRING: "s",
    AttributeProto.TENSOR: "t",
    AttributeProto.GRAPH: "g",
    AttributeProto.SPARSE_TENSOR: "sparse_tensor",
    AttributeProto.TYPE_PROTO: "tp",
    AttributeProto.FLOATS: "floats",
    AttributeProto.INTS: "ints",
    AttributeProto.STRINGS: "strings",
    AttributeProto.TENSORS: "tensors",
    AttributeProto.GRAPHS: "graphs",
    AttributeProto.SPARSE_TENSORS: "sparse_tensors",
    AttributeProto.TYPE_PROTOS: "type_protos",
}
CODES = {field: code for code, field in FIELDS.items()}
LIST_FIELDS = {
    "f": "floats",
    "i": "ints",
    "s": "strings",
    "t": "tensors",
    "g": "graphs",
    "sparse_tensor": "sparse_tensors",
    "tp": "type_protos",
}
ITEM_FIELDS = {plural: single for single, plural in LIST_FIELDS.items()}

_CONSTANT_DTYPES = {
    "value_int": np.dtype(np.int64),
    "value_float": np.dtype(np.float32),
    "value_string": STRING,
}


@dataclass(frozen=True, slots=True)
class AttributeRef:
    """Stands for the attribute `name` of the call, in a function's node."""

    name: str
    type: int  # An AttributeProto.AttributeType.

    def __repr__(self) -> str:
        return f"@{self.name}"


def field_of(proto: AttributeProto) -> str:
    """The field that holds the value. The oldest files give no type."""
    field = FIELDS.get(proto.type) or next((f.name for f, _ in proto.ListFields() if f.name in CODES), None)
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
    if field in ITEM_FIELDS:
        return tuple(_read_item(ITEM_FIELDS[field], item, tensors) for item in stored)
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
