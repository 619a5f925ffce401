"""Tensor to TensorProto."""

from collections.abc import Iterator

from onnx import SparseTensorProto, TensorProto, helper, numpy_helper

from explorer.dialects.onnx.tensors import Sparse, TypedTensor
from explorer.dialects.onnx.types import NARROW_BITS, code_of, packed_size
from explorer.dialects.raw import CHUNK_BYTES, chunks
from explorer.ir.tensor import SMALL_BYTES, Tensor


def is_external(tensor: Tensor) -> bool:
    """Whether the tensor was read from external data."""
    return isinstance(tensor.meta, TensorProto) and tensor.meta.data_location == TensorProto.EXTERNAL


def raw_size(tensor: Tensor) -> int:
    return packed_size(code_of(tensor.dtype), tensor.size)


def raw_chunks(tensor: Tensor) -> Iterator[bytes]:
    """The tensor's data in the layout of `raw_data`, a piece at a time."""
    stored, narrow = tensor.stored, code_of(tensor.dtype) in NARROW_BITS
    if stored is not None and isinstance(tensor.meta, TensorProto) and stored.size > SMALL_BYTES:
        yield from chunks(stored)
    elif narrow:
        yield numpy_helper.from_array(tensor.array()).raw_data
    else:
        flat = tensor.array().reshape(-1)
        step = CHUNK_BYTES // flat.itemsize
        yield from (flat[start : start + step].tobytes() for start in range(0, flat.size, step))


def _write_header(proto: TensorProto, tensor: Tensor) -> None:
    """Everything but the data and where it lies."""
    if isinstance(tensor.meta, TensorProto):
        proto.CopyFrom(tensor.meta)
        for field in ("raw_data", helper.tensor_dtype_to_field(proto.data_type), "external_data"):
            proto.ClearField(field)
        if proto.data_location:
            proto.ClearField("data_location")
    else:
        proto.data_type = code_of(tensor.dtype)
        proto.dims.extend(tensor.shape)


def write_data(proto: TensorProto, tensor: Tensor) -> None:
    """Add the data to what `_write_header` wrote, in the field that it came from."""
    if isinstance(tensor, TypedTensor):
        tensor.merge_into(proto)
    elif tensor.stored is None and isinstance(tensor.meta, TensorProto):
        name = proto.name
        proto.CopyFrom(tensor.meta)
        if proto.name != name:
            proto.name = name
    elif tensor.dtype.hasobject:
        proto.string_data.extend(s if isinstance(s, bytes) else str(s).encode() for s in tensor.array().flat)
    else:
        proto.raw_data = b"".join(raw_chunks(tensor))


class TensorWriter:
    """Writes small tensors at once, and lists the large ones, whose data is still to be placed."""

    def __init__(self) -> None:
        self.pending: list[tuple[TensorProto, Tensor]] = []
        self.missing: list[Tensor] = []

    def write(self, proto: TensorProto, tensor: Tensor) -> None:
        original = tensor.meta if isinstance(tensor.meta, TensorProto) else None
        large = tensor.nbytes > SMALL_BYTES and not tensor.dtype.hasobject
        if original is not None and tensor.missing:
            proto.CopyFrom(original)  # The reference, and no invented values.
            self.missing.append(tensor)
        elif original is not None and not (large or tensor.stored or isinstance(tensor, TypedTensor)):
            proto.CopyFrom(original)
        else:
            _write_header(proto, tensor)
            if large:
                self.pending.append((proto, tensor))
            else:
                write_data(proto, tensor)

    def write_sparse(self, proto: SparseTensorProto, tensor: Tensor) -> None:
        assert isinstance(tensor.meta, Sparse)
        proto.dims.extend(tensor.shape)
        self.write(proto.values, tensor.meta.values)
        self.write(proto.indices, tensor.meta.indices)
