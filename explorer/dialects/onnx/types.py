"""ONNX's element types and TypeProto, to and from the IR's."""

from functools import lru_cache

import numpy as np
from onnx import TensorProto, TensorShapeProto, TypeProto, helper

from explorer.ir import dims
from explorer.ir.dtypes import DType, bit_width, dtype_name
from explorer.ir.types import Shape, Type
from explorer.support.errors import ModelError

DTYPES: dict[int, DType] = {
    code: np.dtype(helper.tensor_dtype_to_np_dtype(code)) for code in helper.get_all_tensor_dtypes()
}
NARROW_BITS = {code: bit_width(dtype) for code, dtype in DTYPES.items() if bit_width(dtype) < 8}
_CODES = {dtype: code for code, dtype in DTYPES.items()}
_MAP_KEYS = {f"map<{dtype_name(dtype)}>": code for code, dtype in DTYPES.items()}

# What exporters write for "unknown". Two dims so named need not be equal.
_NO_NAME = frozenset({"", "?", "*", "-1", "None"})


def code_of(dtype: DType) -> int:
    if dtype not in _CODES:
        raise ModelError(f"ONNX has no element type {dtype_name(dtype)}")
    return _CODES[dtype]


def packed_size(code: int, count: int) -> int:
    """The bytes that this many elements take in `raw_data`."""
    return -(-count * bit_width(DTYPES[code]) // 8)


def text(string: str | bytes) -> str:
    """A protobuf string field, which comes as bytes when it is not UTF-8."""
    return string if isinstance(string, str) else string.decode(errors="backslashreplace")


def read_type(proto: TypeProto) -> Type:
    containers: list[str] = []
    while (kind := proto.WhichOneof("value")) in ("sequence_type", "optional_type", "map_type"):
        if kind == "map_type":
            key = DTYPES.get(proto.map_type.key_type)
            containers.append(f"map<{'?' if key is None else dtype_name(key)}>")
            proto = proto.map_type.value_type
        else:
            containers.append(kind.removesuffix("_type"))
            proto = getattr(proto, kind).elem_type
    if kind == "opaque_type":
        return Type(containers=(*containers, "opaque"))
    if kind is None:
        return Type(containers=tuple(containers))
    if kind == "sparse_tensor_type":
        containers.append("sparse")
    tensor = getattr(proto, kind)
    shape = Shape(map(_read_dim, tensor.shape.dim[:])) if tensor.HasField("shape") else None
    return Type(DTYPES.get(tensor.elem_type), shape, tuple(containers))


def write_type(proto: TypeProto, type_: Type) -> None:
    """Make `proto` say `type_`. Denotations stay as long as the structure does."""
    for container in type_.containers:
        if container in ("sequence", "optional"):
            proto = getattr(proto, f"{container}_type").elem_type
        elif container.startswith("map"):
            proto.map_type.key_type = _MAP_KEYS.get(container, TensorProto.UNDEFINED)
            proto = proto.map_type.value_type
        elif container == "opaque":
            proto.opaque_type.SetInParent()
            return
    tensor = proto.sparse_tensor_type if "sparse" in type_.containers else proto.tensor_type
    tensor.elem_type = TensorProto.UNDEFINED if type_.dtype is None else code_of(type_.dtype)
    if type_.shape is None:
        tensor.ClearField("shape")
        return
    tensor.shape.SetInParent()
    entries = tensor.shape.dim
    if len(entries) != len(type_.shape):
        del entries[:]
        for _ in type_.shape:
            entries.add()
    for entry, dim in zip(entries, type_.shape, strict=True):
        if isinstance(dim, int):
            entry.dim_value = dim
        elif dims.is_anonymous(dim):
            entry.ClearField("value")
        else:
            entry.dim_param = str(dim)


class TypeReader:
    """A model declares few distinct types, so each is read once."""

    def __init__(self) -> None:
        self._known: dict[bytes, Type] = {}

    def __call__(self, proto: TypeProto) -> Type:
        key = proto.SerializeToString()
        if (known := self._known.get(key)) is None:
            known = self._known[key] = read_type(proto)
        return known


def _read_dim(proto: TensorShapeProto.Dimension) -> dims.Dim:
    size = proto.dim_value
    return size if size > 0 or (size == 0 and proto.HasField("dim_value")) else _named(text(proto.dim_param))


@lru_cache(maxsize=4096)
def _named(name: str) -> dims.Dim:
    return dims.UNKNOWN_DIM if name in _NO_NAME else dims.symbol(name)
