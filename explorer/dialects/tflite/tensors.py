"""A subgraph's tensors: their types and quantisation, and their data in each of its encodings."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tflite

from explorer.dialects.raw import text_or_bytes
from explorer.dialects.tflite import schema
from explorer.dialects.tflite.records import (
    RESOURCE,
    VARIANT,
    Blocks,
    Encoding,
    Grid,
    Level,
    Sparsity,
    TensorNotes,
)
from explorer.dialects.tflite.tables import Damaged, Source, numbers, text
from explorer.ir import dims
from explorer.ir.dtypes import Array, DType, bit_width, dtype_name
from explorer.ir.tensor import SMALL_BYTES, Stored, Tensor
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile
from explorer.ops.op import MAX_RANK
from explorer.support.errors import WeightsError

_MOST_ELEMENTS = 1 << 48
_MOST_SPARSE_ELEMENTS = 1 << 31


class Entry(NamedTuple):
    name: str
    type: Type  # Without a shape, it may also be a scalar: older files write the two alike.
    notes: TensorNotes
    tensor: Tensor | None
    is_variable: bool
    states_rank: bool


def read_entries(source: Source, subgraph: Any, buffers: Sequence[Stored | None]) -> list[Entry]:
    tables = list(source.each(subgraph, "Tensors"))
    blockwise: dict[int, tuple[int, int, int]] = {}
    entries = [_entry(source, table, index, buffers, blockwise) for index, table in enumerate(tables)]
    held = {index: entry.tensor for index, entry in enumerate(entries) if entry.tensor} if blockwise else {}
    for index, (scales, zero_points, size) in blockwise.items():
        if scales in held and (zero_points < 0 or zero_points in held):
            grid = Grid(blocks=Blocks(size, held[scales], held.get(zero_points)))
            entries[index] = entries[index]._replace(notes=entries[index].notes._replace(grid=grid))
    return entries


def _entry(
    source: Source,
    table: Any,
    index: int,
    buffers: Sequence[Stored | None],
    blockwise: dict[int, tuple[int, int, int]],
) -> Entry:
    name, shape = text(table.Name()) or f"tensor_{index}", numbers(table.ShapeAsNumpy())
    dtype, signature, buffer = table.Type(), numbers(table.ShapeSignatureAsNumpy()), table.Buffer()
    if len(shape) > MAX_RANK or math.prod(abs(size) or 1 for size in shape) > _MOST_ELEMENTS:
        raise Damaged(f"the tensor '{name}' has the impossible shape {list(shape[:8])}")
    if buffer >= max(len(buffers), 1):
        raise Damaged(f"the tensor '{name}' names buffer {buffer:,}, but there are {len(buffers):,}")
    dtype, stored, tensor = schema.dtypes().get(dtype), buffers[buffer] if buffers else None, None
    states_rank = table.HasRank()
    if stored is not None:
        tensor = _constant(source, name, dtype, shape, stored, source.checked(table.Sparsity()))
    elif schema.has_newer_fields(table):  # The one that has been added names an external buffer.
        tensor = absent(source.file, dtype, shape, f"keeps '{name}' in an external buffer, which is not read")
    sizes = signature if len(signature) == len(shape) and tensor is None else shape
    is_ranked = bool(shape or states_rank or tensor) or (dtype is not None and dtype in (RESOURCE, VARIANT))
    type_ = _type(table.Type(), sizes if is_ranked else None)
    notes = TensorNotes(shape)
    if (given := source.checked(table.Quantization())) is not None and any(given._tab.layout[2:]):
        least, most = numbers(given.MinAsNumpy()), numbers(given.MaxAsNumpy())
        notes = TensorNotes(shape, _grid(given), (min(least), max(most)) if least and most else None)
        details = given.Details() if given.DetailsType() == schema.BLOCKWISE else None
        if details is not None and (found := source.table(schema.Blockwise, details.Pos).read()):
            blockwise[index] = found
    return Entry(name, type_, notes, tensor, table.IsVariable(), states_rank)


@lru_cache(maxsize=4096)
def _type(code: int, sizes: tuple[int, ...] | None) -> Type:
    shape = None if sizes is None else Shape(size if size >= 0 else dims.UNKNOWN_DIM for size in sizes)
    return Type(schema.dtypes().get(code), shape)


def _grid(table: Any) -> Grid | None:
    if table.DetailsType():
        return Grid(is_understood=False)
    scale, zero_point = table.ScaleAsNumpy(), table.ZeroPointAsNumpy()
    if type(scale) is int or not scale.size:
        return None
    zeros = b"" if type(zero_point) is int else zero_point.tobytes()
    return Grid(scale.tobytes(), zeros, table.QuantizedDimension())


def absent(file: WeightFile, dtype: DType | None, shape: tuple[int, ...], fault: str) -> Tensor:
    """A constant whose data is not to be had."""
    dtype, shape = np.dtype(np.uint8) if dtype is None else dtype, tuple(max(size, 0) for size in shape)
    if 0 in shape:
        return Tensor.of(np.empty(shape, dtype))
    size = math.prod(shape) * dtype.itemsize
    return Tensor(dtype, shape, stored=Stored(WeightFile.absent(file.path, fault), 0, size))


def _constant(
    source: Source, name: str, dtype: DType | None, shape: tuple[int, ...], stored: Stored, sparse: Any
) -> Tensor:
    if dtype is None or dtype.names:
        return absent(source.file, dtype, shape, f"holds '{name}' in a type that is not read")
    count = math.prod(shape)
    sparsity = None if sparse is None else _sparsity(source, sparse)
    needed = 4 * (count + 2) if dtype.hasobject else math.ceil(count * bit_width(dtype) / 8)
    if min(shape, default=0) < 0 or (
        needed > stored.size if sparsity is None else count > _MOST_SPARSE_ELEMENTS
    ):
        raise Damaged(
            f"the tensor '{name}' is {dtype_name(dtype)}{list(shape)}, but has {stored.size:,} bytes"
        )
    is_plain = sparsity is None and not dtype.hasobject and bit_width(dtype) >= 8
    if is_plain:
        stored = stored._replace(size=needed)
    decode = partial(_decode, source.file.path, name)
    if stored.size <= SMALL_BYTES:
        return Tensor(dtype, shape, decode, meta=Encoding(source.read(stored.offset, stored.size), sparsity))
    return Tensor(dtype, shape, None if is_plain else decode, stored, Encoding(stored, sparsity))


def _sparsity(source: Source, table: Any) -> Sparsity:
    def vector(kind: int, union: Any) -> Array:
        if union is None or not (name := schema.enum("SparseIndexVector").get(kind, "")).endswith("Vector"):
            raise Damaged("a sparse tensor lacks its indices")
        found = source.table(getattr(tflite, name), union.Pos).ValuesAsNumpy()
        if isinstance(found, Stored):
            found = np.frombuffer(source.read(found.offset, found.size), np.uint8)
        return np.zeros(0, np.int32) if type(found) is int else np.asarray(found)

    levels = (
        Level(each.DenseSize())
        if each.Format() == tflite.DimensionType.DENSE
        else Level(
            each.DenseSize(),
            vector(each.ArraySegmentsType(), each.ArraySegments()),
            vector(each.ArrayIndicesType(), each.ArrayIndices()),
        )
        for each in source.each(table, "DimMetadata")
    )
    return Sparsity(numbers(table.TraversalOrderAsNumpy()), numbers(table.BlockMapAsNumpy()), tuple(levels))


def _decode(path: Path, name: str, tensor: Tensor) -> Array:
    assert isinstance(tensor.meta, Encoding)
    held, sparsity = tensor.meta
    data = held.read() if isinstance(held, Stored) else held
    try:
        elements = _strings(data) if tensor.dtype.hasobject else _elements(data, tensor.dtype)
        if sparsity is not None:
            return _densified(elements, sparsity, tensor.shape)
        return elements[: tensor.size].reshape(tensor.shape)
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise WeightsError(f"{path}: the data of the tensor '{name}' is damaged ({error})") from None


def _elements(data: bytes, dtype: DType) -> Array:
    if (bits := bit_width(dtype)) >= 8:
        return np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    # The first element of a byte is in its lowest bits.
    shifted = np.frombuffer(data, np.uint8)[:, None] >> np.arange(0, 8, bits, dtype=np.uint8)
    return (shifted & (1 << bits) - 1).reshape(-1).view(dtype)


def _strings(data: bytes) -> Array:
    """Their number, where each starts and the last one ends, and then their bytes."""
    (count,) = np.frombuffer(data, "<i4", 1).tolist()
    ends = np.frombuffer(data, "<i4", max(count, 0) + 1, 4).tolist()
    if ends != sorted(ends) or ends[0] < 0 or ends[-1] > len(data):
        raise ValueError("a string lies outside it")
    return np.array([text_or_bytes(data[a:b]) for a, b in pairwise(ends)], object)


def _densified(elements: Array, sparsity: Sparsity, shape: tuple[int, ...]) -> Array:
    """Each level refines the places that those before it have listed."""
    order, blocked_axes, levels = sparsity
    count, found = 1, dict[int, Array]()
    for axis, (size, segments, indices) in zip(order, levels, strict=True):
        if segments is not None:
            lengths = np.diff(segments.astype(np.int64))
        if (total := count * size if segments is None else int(abs(lengths).sum())) > math.prod(shape):
            raise ValueError("it lists more places than it has")
        parents = np.repeat(np.arange(count), size if segments is None else lengths)
        found = {key: each[parents] for key, each in found.items()}
        found[axis] = (
            np.arange(total) % max(size, 1) if segments is None else indices[:total].astype(np.int64)
        )
        count = total
    if sorted(found) != list(range(len(shape) + len(blocked_axes))):
        raise ValueError("its levels are not those of its axes")
    places = [found[axis] for axis in range(len(shape))]
    for inner, axis in enumerate(blocked_axes, len(shape)):
        places[axis] = places[axis] * levels[order.index(inner)].size + found[inner]
    dense = np.zeros(shape, elements.dtype)
    dense[tuple(places)] = elements[:count]
    return dense


def encoded(tensor: Tensor) -> Encoding:
    """Any constant, as a file would hold it."""
    if isinstance(tensor.meta, Encoding):
        return tensor.meta
    flat = tensor.array().reshape(-1)
    if flat.dtype.hasobject:
        parts = [each.encode() if isinstance(each, str) else each for each in flat]
        ends = np.cumsum([4 * (len(parts) + 2), *map(len, parts)])
        return Encoding(np.array([len(parts), *ends], "<i4").tobytes() + b"".join(parts))
    if (bits := bit_width(flat.dtype)) < 8:
        codes = np.pad(flat.view(np.uint8) & (1 << bits) - 1, (0, -flat.size % (8 // bits)))
        flat = np.bitwise_or.reduce(codes.reshape(-1, 8 // bits) << np.arange(0, 8, bits, dtype=np.uint8), 1)
    return Encoding(flat.tobytes())
