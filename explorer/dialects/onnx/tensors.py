"""TensorProto to Tensor.

A tensor that was read keeps its proto as `meta`, and `stored`, when set, is in the layout of `raw_data`.
"""

import math
import ntpath
import os
import sys
from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError, Message
from onnx import SparseTensorProto, TensorProto, helper, numpy_helper

from explorer.dialects.neighbours import linked_names
from explorer.dialects.onnx.skim import MARK, NOTE, field_header
from explorer.dialects.onnx.types import DTYPES, NARROW_BITS, code_of, packed_size, text
from explorer.dialects.raw import MAX_PROTO_BYTES, text_or_bytes
from explorer.ir.dtypes import Array, DType
from explorer.ir.records import Problem
from explorer.ir.tensor import SMALL_BYTES, Stored, Tensor
from explorer.ir.text import counted
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile
from explorer.ops.op import MAX_RANK
from explorer.support.errors import ModelError, WeightsError

_MANY_FILES, _OPEN_FILES = 64, 10_240
_STORE_MARKER = ".huggingface-shared-blobs"

_RAW_LAYOUT_FIELDS = frozenset({"raw_data", "float_data", "double_data"})
_MAX_ELEMENTS = 2**48


class _ExternalFiles:
    def __init__(self, model: Path | None) -> None:
        self._folders = [name.parent for name in linked_names(model)] if model else []
        self._by_location: dict[str, WeightFile] = {}
        self._by_target: dict[Path, WeightFile] = {}

    def locate(self, proto: TensorProto, size: int) -> Stored:
        """Where the `size` bytes of an external tensor lie. A file that cannot be followed is missing."""
        entries = {entry.key: text(entry.value) for entry in proto.external_data}
        location = entries.get("location", "")
        if location not in self._by_location:
            self._by_location[location] = self._open(location)
        file = self._by_location[location]
        offset, length = _count(entries, "offset"), _count(entries, "length")
        if offset is None or length is None:
            offset, file = 0, WeightFile.absent(file.path, "is given an offset or length that is no number")
        elif 0 < length < size:
            file = WeightFile.absent(file.path, "is given a length that is too short for the shape")
        elif not file.missing and offset + size > file.size:
            file = file.too_short()
        return Stored(file, offset, size)

    def _open(self, location: str) -> WeightFile:
        # Windows' rules take both separators, so a path is judged alike on every system.
        relative = PureWindowsPath(location)
        if not relative.parts or "\0" in location:
            return WeightFile.absent(Path(repr(location)), "is no file name")
        if relative.anchor or ntpath.normpath(location).partition("\\")[0] == "..":
            return WeightFile.absent(Path(location), "lies outside the model's folder, and is not read")
        if not self._folders:
            return WeightFile.absent(Path(location))  # A model in memory has no folder to look in.
        # If only the model was linked, its data lies beside what the link leads to.
        paths = [folder.joinpath(*relative.parts) for folder in self._folders]
        path = next(filter(os.path.lexists, paths), paths[0])
        target = Path(os.path.realpath(path))
        if not any(_may_read(folder.resolve(), target) for folder in self._folders):
            return WeightFile.absent(path, "is a link that leads outside the model's folder, and is not read")
        if target not in self._by_target:
            if len(self._by_target) == _MANY_FILES:
                _allow_more_open_files()
            self._by_target[target] = WeightFile(path)
        return self._by_target[target]


def _may_read(folder: Path, target: Path) -> bool:
    """In its own folder or, in Hugging Face's cache, among the blobs of its repository or the store."""
    if target.is_relative_to(folder):
        return True
    repository = store = target.parent.parent
    if target.parent.name == "blobs" and folder.is_relative_to(repository / "snapshots"):
        return True
    is_beside = store.name == "blobs" and folder.is_relative_to(store.parent)
    return is_beside and os.path.isfile(store / _STORE_MARKER)


def _allow_more_open_files() -> None:
    """Exporters may write a file a tensor, each is held open, and a process starts with as few as 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _count(entries: dict[str, str], key: str) -> int | None:
    written = entries.get(key, "").strip() or "0"
    return int(written) if written.isdecimal() and len(written) < 20 else None


class Sparse(NamedTuple):
    """The `meta` of a sparse tensor, which the IR sees as dense."""

    values: Tensor
    indices: Tensor


class _Layout(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    nbytes: int
    type: Type


class TypedTensor(Tensor):
    """A large tensor left on disk in one of the typed fields, such as `int32_data`."""

    __slots__ = ("field", "place")

    def __init__(self, proto: TensorProto, layout: _Layout, field: str, place: Stored) -> None:
        if field in _RAW_LAYOUT_FIELDS:
            super().__init__(layout.dtype, layout.shape, None, place, proto)
        else:
            super().__init__(layout.dtype, layout.shape, _decode_varints, None, proto)
        self.field = field
        self.place = place

    def merge_into(self, proto: TensorProto) -> None:
        number = TensorProto.DESCRIPTOR.fields_by_name[self.field].number
        try:
            proto.MergeFromString(field_header(number, self.place.size) + self.place.read())
        except DecodeError as error:
            raise WeightsError(f"{self.place.file.path}: the data of a {self.type} is damaged") from error


class TensorReader:
    def __init__(self, file: WeightFile | None) -> None:
        self._file = file
        self._external = _ExternalFiles(file.path if file else None)
        self._layouts: dict[tuple[int, ...], _Layout] = {}
        self._nowhere = WeightFile.absent(file.path if file else Path("model"))
        self._missing: Counter[tuple[Path, str]] = Counter()  # Tensors, by their file and its fault.
        self._stripped = 0

    def read(self, proto: TensorProto, may_be_stripped: bool = False) -> tuple[Tensor, Type]:
        """One that `may_be_stripped` may have no data at all: people share a model's structure so."""
        try:
            key = (proto.data_type, *proto.dims[:])
            layout = self._layouts.get(key)
            if layout is None:
                layout = self._layouts[key] = _layout(key[0], key[1:])
            dtype, shape, nbytes, type_ = layout
            raw = proto.raw_data
            if proto.data_location:
                return self._read_external(proto, layout), type_
            if len(raw) == NOTE.size and raw.startswith(MARK):
                return self._read_skipped(proto, layout), type_
            if may_be_stripped and not raw and nbytes and not _has_entries(proto):
                self._stripped += 1  # As an offset, it keeps any two from passing as equal.
                return Tensor(dtype, shape, None, Stored(self._nowhere, self._stripped, nbytes), proto), type_
            if not raw or len(raw) != nbytes or key[0] == TensorProto.STRING:
                _check_data(proto, layout)
            return Tensor(dtype, shape, _decode_inline, None, proto), type_
        except ModelError as error:
            name = f"tensor '{text(proto.name)}'" if proto.name else "a tensor"
            raise ModelError(f"{name}: {error}") from None

    def read_sparse(self, proto: SparseTensorProto) -> tuple[Tensor, Type]:
        (values, _), (indices, _) = self.read(proto.values), self.read(proto.indices)
        layout = _layout(proto.values.data_type, tuple(proto.dims))
        # It is missing, like a dense tensor, if either part is.
        absent = next((part.stored for part in (values, indices) if part.missing), None)
        return Tensor(layout.dtype, layout.shape, _densify, absent, Sparse(values, indices)), layout.type

    def take_in(self, message: Message) -> None:
        """Move external data into a message that is saved as it is, so that the data goes with it."""
        if isinstance(message, TensorProto):
            tensor = self.read(message)[0] if message.data_location else None
            if tensor is not None and tensor.stored and not tensor.missing:
                message.raw_data = tensor.stored.read()
                message.ClearField("external_data")
                message.ClearField("data_location")
            return
        for field, held in message.ListFields():
            if field.message_type is not None:
                for inner in [held] if isinstance(held, Message) else held:
                    self.take_in(inner)

    def problems(self) -> list[Problem]:
        advice = "" if self._file else "; open the model by its path, or load it with its external data"
        messages = [
            f"the weight file {path} {fault} ({counted(count, 'tensor')}), so the model cannot be run{advice}"
            for (path, fault), count in self._missing.items()
        ]
        if self._stripped:
            messages.append(
                f"weights are missing: the file gives a shape but no data for {self._stripped:,} of its "
                "initializers, so the model cannot be run"
            )
        return [Problem("weights", message) for message in messages]

    def _read_external(self, proto: TensorProto, layout: _Layout) -> Tensor:
        if layout.dtype.hasobject:
            raise ModelError("strings cannot be stored as external data")
        stored = self._external.locate(proto, layout.nbytes)
        tensor = _stored_tensor(proto, layout, stored)
        if tensor.missing:
            self._missing[stored.file.path, stored.file.fault] += 1
        elif layout.nbytes <= SMALL_BYTES:
            tensor.array()
        return tensor

    def _read_skipped(self, proto: TensorProto, layout: _Layout) -> Tensor:
        """One whose data `skim` left on disk."""
        assert self._file is not None
        _, number, offset, size = NOTE.unpack(proto.raw_data)
        field = TensorProto.DESCRIPTOR.fields_by_number[number].name
        if layout.dtype.hasobject or field not in ("raw_data", helper.tensor_dtype_to_field(proto.data_type)):
            raise ModelError(f"a {layout.type} cannot be stored in {field}")
        place = Stored(self._file, offset, size)
        if field in _RAW_LAYOUT_FIELDS:
            _check_amount(layout, layout.nbytes, size, "bytes")
        elif size < (count := _entry_count(proto.data_type, layout)):
            raise ModelError(f"{layout.type} needs {count:,} entries, but has only {size:,} bytes")
        if field == "raw_data":
            return _stored_tensor(proto, layout, place)
        return TypedTensor(proto, layout, field, place)


def _layout(code: int, shape: tuple[int, ...]) -> _Layout:
    if code not in DTYPES:
        raise ModelError(f"element type {code} is undefined, or newer than the installed onnx package")
    if len(shape) > MAX_RANK:
        raise ModelError(f"its rank of {len(shape)} is above the limit of {MAX_RANK}")
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > _MAX_ELEMENTS:
        raise ModelError(f"its declared size {list(shape)} is impossible")
    dtype = DTYPES[code]
    return _Layout(dtype, shape, packed_size(code, math.prod(shape)), Type(dtype, Shape(shape)))


def _entry_count(code: int, layout: _Layout) -> int:
    """In its typed field, where 2-bit and 4-bit elements are packed a byte an entry."""
    if NARROW_BITS.get(code) in (2, 4):
        return layout.nbytes
    return math.prod(layout.shape) * (2 if layout.dtype.kind == "c" else 1)


def _has_entries(proto: TensorProto) -> bool:
    return any(field.name.endswith("_data") and len(entries) for field, entries in proto.ListFields())


def _check_data(proto: TensorProto, layout: _Layout) -> None:
    if proto.raw_data and not layout.dtype.hasobject:
        _check_amount(layout, layout.nbytes, len(proto.raw_data), "bytes")
    else:
        entries = getattr(proto, helper.tensor_dtype_to_field(proto.data_type))
        _check_amount(layout, _entry_count(proto.data_type, layout), len(entries), "entries")
        if entries and not layout.dtype.hasobject:
            proto.ClearField("raw_data")  # An empty one would hide the entries.


def _check_amount(layout: _Layout, needed: int, present: int, unit: str) -> None:
    if needed != present:
        raise ModelError(f"{layout.type} needs {needed:,} {unit}, but has {present:,}")


def _stored_tensor(proto: TensorProto, layout: _Layout, stored: Stored) -> Tensor:
    decode = _decode_narrow if proto.data_type in NARROW_BITS else None
    return Tensor(layout.dtype, layout.shape, decode, stored, proto)


def _decode_narrow(tensor: Tensor) -> Array:
    assert tensor.stored is not None
    return _to_array(
        TensorProto(data_type=code_of(tensor.dtype), dims=tensor.shape, raw_data=tensor.stored.read())
    )


def _decode_varints(tensor: Tensor) -> Array:
    assert isinstance(tensor, TypedTensor)
    proto = TensorProto(data_type=code_of(tensor.dtype), dims=tensor.shape)
    tensor.merge_into(proto)
    return _to_array(proto)


def _decode_inline(tensor: Tensor) -> Array:
    proto = tensor.meta
    assert isinstance(proto, TensorProto)
    if tensor.dtype.hasobject:
        return np.array([text_or_bytes(entry) for entry in proto.string_data], object).reshape(tensor.shape)
    if (raw := proto.raw_data) and proto.data_type not in NARROW_BITS:
        return np.frombuffer(raw, tensor.dtype).reshape(tensor.shape)
    return _to_array(proto)


def _to_array(proto: TensorProto) -> Array:
    try:
        return numpy_helper.to_array(proto)
    except ValueError as error:
        raise WeightsError(f"the data of a tensor of shape {proto.dims[:]} is damaged: {error}") from error


def _densify(tensor: Tensor) -> Array:
    assert isinstance(tensor.meta, Sparse)
    values, indices = (part.array() for part in tensor.meta)
    if tensor.size * tensor.dtype.itemsize > MAX_PROTO_BYTES:
        raise WeightsError(f"a sparse {tensor.type} would take more than 2 GB when made dense")
    dense = np.zeros(tensor.size, tensor.dtype)
    if tensor.dtype.hasobject:
        dense[:] = ""
    try:
        by_axis = tuple(indices.T) if indices.ndim == 2 else (indices,)
        dense[np.ravel_multi_index(by_axis, tensor.shape if indices.ndim == 2 else (tensor.size,))] = values
    except (ValueError, TypeError) as error:
        raise WeightsError(f"the indices of a sparse {tensor.type} do not fit it") from error
    return dense.reshape(tensor.shape)
