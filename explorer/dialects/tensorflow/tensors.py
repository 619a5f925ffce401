"""Element types, shapes and tensors, to and from their messages."""

import math
from typing import Any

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


DTYPES: dict[int, DType] = {
    each.number: _dtype(each.name.removeprefix("DT_").lower())
    for each in POOL.FindEnumTypeByName("tensorflow.DataType").values
    if 0 < each.number < REFERENCE
}
_CODES = {dtype: code for code, dtype in DTYPES.items()}
RESOURCE, VARIANT = opaque_dtype("resource"), opaque_dtype("variant")

# By type code: the field that lists elements where there is no `tensor_content`, and the type of its numbers.
_LISTS = {
    1: ("float_val", "f4"), 2: ("double_val", "f8"), 3: ("int_val", "i4"), 4: ("int_val", "u1"),
    5: ("int_val", "i2"), 6: ("int_val", "i1"), 7: ("string_val", "O"), 8: ("scomplex_val", "f4"),
    9: ("int64_val", "i8"), 10: ("bool_val", "?"), 11: ("int_val", "i1"), 12: ("int_val", "u1"),
    13: ("int_val", "i4"), 14: ("half_val", "u2"), 15: ("int_val", "i2"), 16: ("int_val", "u2"),
    17: ("int_val", "u2"), 18: ("dcomplex_val", "f8"), 19: ("half_val", "u2"), 22: ("uint32_val", "u4"),
    23: ("uint64_val", "u8"), **dict.fromkeys(range(24, 29), ("float8_val", "u1")),
}  # fmt: skip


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
    if proto.dtype not in _LISTS or (packed and dtype.hasobject):
        return Type(dtype, shape)
    field, number = _LISTS[proto.dtype]
    given = packed or len(getattr(proto, field)) * np.dtype(number).itemsize
    if given % dtype.itemsize or (given != needed if packed else given > needed > 0):
        raise ModelError(f"has {given:,} bytes for a tensor {Type(dtype, shape)}, which takes {needed:,}")
    if needed - given > MAX_FILLED_BYTES:
        return Type(dtype, shape)
    return Tensor(dtype, sizes, _decode, meta=_Source(proto))


class _Source:
    """Marks a tensor as read from this message, which is then saved as it is."""

    __slots__ = ("proto",)

    def __init__(self, proto: Message) -> None:
        self.proto = proto


def _decode(tensor: Tensor) -> Array:
    assert isinstance(tensor.meta, _Source)
    proto = tensor.meta.proto
    if packed := proto.tensor_content:
        return np.frombuffer(packed, tensor.dtype).reshape(tensor.shape)
    field, number = _LISTS[proto.dtype]
    listed = getattr(proto, field)
    if tensor.dtype.hasobject:
        given = np.array([text_or_bytes(each) for each in listed or [b""]], object)
    else:
        # Narrow integers are listed as int32, and wrap as they do in TensorFlow.
        given = np.array(list(listed), np.int32 if number in ("i1", "u1", "i2", "u2") else number)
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
