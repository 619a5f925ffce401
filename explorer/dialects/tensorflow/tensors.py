"""Element types, shapes and tensors, to and from their messages."""

import math
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from explorer.dialects.raw import text_or_bytes
from explorer.dialects.tensorflow.messages import POOL, Message
from explorer.ir import dims
from explorer.ir.dtypes import STRING, Array, DType, dtype_name, opaque_dtype
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.op import MAX_RANK
from explorer.support.errors import ModelError

# A constant may give one element for all. Past this size it is a node with a type, and its data is not made.
MAX_FILLED_BYTES = 1 << 28
REFERENCE = 100  # Added to a type's code for a reference to a TensorFlow 1 variable.


def _dtype(name: str) -> DType:
    if name.startswith("q"):
        return np.dtype([(name, name[1:])])
    if name in ("resource", "variant"):
        return opaque_dtype(name)
    usual: dict[str, Any] = {"float": np.float32, "string": STRING}
    return np.dtype(usual.get(name) or getattr(ml_dtypes, name, name))


_TYPES = POOL.FindEnumTypeByName("tensorflow.DataType").values
_NAMES = {e.number: e.name.removeprefix("DT_").lower() for e in _TYPES if 0 < e.number < REFERENCE}
DTYPES: dict[int, DType] = {code: _dtype(name) for code, name in _NAMES.items()}
_CODES = {dtype: code for code, dtype in DTYPES.items()}
RESOURCE, VARIANT = opaque_dtype("resource"), opaque_dtype("variant")
_SMALL_INTEGERS = "int8", "int16", "int32", "uint8", "uint16"

# By type: the field that lists elements where there is no `tensor_content`, and the type of its numbers.
_LISTS = {
    **{name: (f"{name}_val", _dtype(name)) for name in ("float", "double", "bool", "string")},
    **{name: (f"{name}_val", _dtype(name)) for name in ("int64", "uint32", "uint64")},
    **{q + name: ("int_val", _dtype(name)) for name in _SMALL_INTEGERS for q in ("", "q")},
    **dict.fromkeys(("half", "bfloat16"), ("half_val", _dtype("uint16"))),
    **{name: ("float8_val", _dtype("uint8")) for name in _NAMES.values() if "float8" in name},
    "complex64": ("scomplex_val", _dtype("float")),
    "complex128": ("dcomplex_val", _dtype("double")),
}


def dtype_of(code: int) -> DType | None:
    return DTYPES.get(code - REFERENCE if code > REFERENCE else code)


def code_of(dtype: DType) -> int:
    if dtype not in _CODES:
        raise ModelError(f"TensorFlow has no element type {dtype_name(dtype)}")
    return _CODES[dtype]


def read_shape(proto: Message) -> Shape | None:
    if proto.unknown_rank:
        return None
    listed = proto.dim[:]
    if len(listed) > MAX_RANK:
        raise ModelError(f"has a shape of rank {len(listed)}, and the most is {MAX_RANK}")
    return Shape([dims.UNKNOWN_DIM if (size := dim.size) < 0 else size for dim in listed])


def write_shape(proto: Message, shape: Shape | None) -> None:
    proto.SetInParent()
    proto.unknown_rank = shape is None
    for dim in shape or ():
        proto.dim.add(size=dim if isinstance(dim, int) else -1)


def bytes_of(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def read_tensor(proto: Message) -> Tensor | Type:
    """The tensor, decoded when it is first needed. Only its type where it has no form as an array."""
    dtype, shape = dtype_of(proto.dtype), read_shape(proto.tensor_shape)
    sizes = tuple([dim for dim in shape or () if isinstance(dim, int)])
    if dtype is None or shape is None or len(sizes) < len(shape):
        raise ModelError("has a tensor with no element type or no fixed shape")
    if math.prod(filter(None, sizes)) >= 1 << 56:
        raise ModelError(f"has a tensor of the impossible shape {shape!r}")
    needed, packed = math.prod(sizes) * dtype.itemsize, len(proto.tensor_content)
    if _NAMES.get(proto.dtype) not in _LISTS or (packed and dtype.hasobject):
        return Type(dtype, shape)
    field, number = _LISTS[_NAMES[proto.dtype]]
    given = packed or len(getattr(proto, field)) * number.itemsize
    if given % dtype.itemsize or (given != needed if packed else given > needed > 0):
        raise ModelError(f"has {given:,} bytes for a tensor {Type(dtype, shape)}, which takes {needed:,}")
    if needed - given > MAX_FILLED_BYTES:
        return Type(dtype, shape)
    return Tensor(dtype, sizes, _decode, meta=_Source(proto))


class _Source(NamedTuple):
    """Marks a tensor as read from this message, which is then saved as it is."""

    proto: Message


def _decode(tensor: Tensor) -> Array:
    assert isinstance(tensor.meta, _Source)
    proto = tensor.meta.proto
    if packed := proto.tensor_content:
        return np.frombuffer(packed, tensor.dtype).reshape(tensor.shape)
    field, number = _LISTS[_NAMES[proto.dtype]]
    listed = getattr(proto, field)
    if tensor.dtype.hasobject:
        given = np.array([text_or_bytes(each) for each in listed or [b""]], object)
    else:
        # Narrow integers are listed as int32, and wrap as they do in TensorFlow.
        given = np.array(list(listed), np.int32 if field in ("int_val", "half_val") else number)
        given = given.astype(number).view(tensor.dtype)
    array = np.zeros(tensor.size, tensor.dtype)
    if given.size and array.size:  # The last element stands for the rest.
        array[: given.size], array[given.size :] = given, given[-1]
    return array.reshape(tensor.shape)


def stored_size(tensor: Tensor) -> int | None:
    """A file need not repeat the last element."""
    if not isinstance(tensor.meta, _Source) or tensor.meta.proto.tensor_content:
        return None
    return int(tensor.meta.proto.ByteSize())


def write_tensor(proto: Message, tensor: Tensor) -> None:
    if isinstance(tensor.meta, _Source):
        proto.CopyFrom(tensor.meta.proto)
        return
    proto.dtype = code_of(tensor.dtype)
    write_shape(proto.tensor_shape, Shape(tensor.shape))
    array = tensor.array()
    if array.dtype.hasobject:
        proto.string_val.extend(map(bytes_of, array.flat))
    else:
        proto.tensor_content = array.tobytes()
