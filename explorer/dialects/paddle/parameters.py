"""Parameter files. They hold no names: tensors follow each other in the order of their sorted names."""

import math
import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from google.protobuf.message import DecodeError

from explorer.dialects.paddle.records import dtype_of, element_of
from explorer.dialects.paddle.schema import messages
from explorer.dialects.raw import chunks
from explorer.ir.dtypes import DType
from explorer.ir.errors import ModelError, WeightsError
from explorer.ir.impostors import describe_non_model
from explorer.ir.records import Problem
from explorer.ir.tensor import SMALL_BYTES, Stored, Tensor
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile

BARE_NAME = "__model__"

# Before each tensor: a version, the levels of raggedness, another version, the size of its description.
_HEAD = struct.Struct("<IQIi")
_MAX_LOD_LEVELS = 16
_MAX_DESCRIPTION = 4096


def parameter_path(model: Path) -> Path:
    """Where the parameters of a model are saved."""
    return (
        model.with_name("__params__") if model.name.lower() == BARE_NAME else model.with_suffix(".pdiparams")
    )


def read_parameters(model: Path, declared: Mapping[str, Type]) -> tuple[dict[str, Tensor], list[Problem]]:
    """From one file beside the model or, as early versions saved them, from a file for each."""
    if not declared:
        return {}, []
    beside = {path.name: path for path in model.parent.iterdir()}
    usual = parameter_path(model)
    wanted = [usual.name, *(["params"] if usual.name == "__params__" else [])]
    folded = {name.lower(): path for name, path in beside.items()}
    whole = next((path for name in wanted if (path := beside.get(name) or folded.get(name.lower()))), None)
    if whole is not None:
        return _read_file(WeightFile(whole), declared, model), []
    tensors, absent = {}, WeightFile(usual)
    for name, type_ in declared.items():
        if name in beside:
            # Held in memory, since a model may have more parameters than a process may have open files.
            tensor = _read_file(WeightFile(beside[name]), {name: type_}, model)[name]
            tensors[name] = tensor if tensor.missing else Tensor.of(tensor.array())
        else:
            tensors[name] = _missing(absent, name, type_, model)
    count = sum(tensor.missing for tensor in tensors.values())
    message = f"{usual}: the parameter file is missing, so {count:,} parameters have no data"
    return tensors, [Problem("weights", message)] if count else []


def parameter_chunks(tensors: Mapping[str, Tensor]) -> Iterator[bytes]:
    for name in sorted(tensors):
        tensor = tensors[name]
        try:
            code = element_of(tensor.dtype).code
        except ValueError as error:
            raise ModelError(f"the parameter '{name}' cannot be saved: {error}") from None
        description = messages.Tensor(data_type=code, dims=tensor.shape).SerializeToString()
        yield _HEAD.pack(0, 0, 0, len(description)) + description
        if tensor.stored is None:
            yield tensor.array().tobytes()
        else:
            yield from chunks(tensor.stored)


def _missing(file: WeightFile, name: str, type_: Type, model: Path) -> Tensor:
    shape = tuple(dim for dim in type_.shape or () if isinstance(dim, int))
    if type_.dtype is None or type_.shape is None or len(shape) < len(type_.shape):
        raise ModelError(f"{model}: the parameter '{name}' is declared as {type_}, and its file is missing")
    return Tensor(type_.dtype, shape, stored=Stored(file, 0, math.prod(shape) * type_.dtype.itemsize))


def _read_file(file: WeightFile, declared: Mapping[str, Type], model: Path) -> dict[str, Tensor]:
    if file.missing:
        return {name: _missing(file, name, type_, model) for name, type_ in declared.items()}
    if (what := describe_non_model(file.read(0, min(file.size, 256)))) is not None:
        raise ModelError(f"{file.path}: not a parameter file: it is {what}")
    tensors, offset = {}, 0
    for name in sorted(declared):
        try:
            tensor, offset = _read_tensor(file, offset)
        except WeightsError:
            raise ModelError(f"{file.path}: the file ends before the parameter '{name}' does") from None
        except (ValueError, DecodeError):
            raise ModelError(f"{file.path}: the parameter '{name}' is damaged") from None
        if not _fits(tensor, declared[name].shape):
            raise ModelError(
                f"{file.path}: these are not the parameters of {model.name}: "
                f"'{name}' is declared as {declared[name]}, but the file has {tensor.type} in its place"
            )
        tensors[name] = tensor
    if offset < file.size:
        raise ModelError(
            f"{file.path}: these are not the parameters of {model.name}: "
            f"{file.size - offset:,} bytes follow the {len(tensors):,} that it declares"
        )
    return tensors


def _fits(tensor: Tensor, shape: Shape | None) -> bool:
    """Quantised models store int8 under a float declaration, and early versions saved scalars as [1]."""
    if shape == tensor.shape or (not shape and tensor.size == 1):
        return True
    return Type(shape=shape).compatible(Type(shape=tensor.type.shape))


def _read_tensor(file: WeightFile, offset: int) -> tuple[Tensor, int]:
    """The tensor, and where it ends. Raises ValueError or DecodeError."""
    version, levels, inner_version, length = _HEAD.unpack(file.read(offset, _HEAD.size))
    if version or levels > _MAX_LOD_LEVELS:
        raise ValueError
    for _ in range(levels):  # The offsets of ragged rows lie in the middle of the head.
        offset += 8 + int.from_bytes(file.read(offset + 12, 8), "little")
        *_, inner_version, length = _HEAD.unpack(file.read(offset, _HEAD.size))
    if inner_version or not 0 <= length <= _MAX_DESCRIPTION:
        raise ValueError
    dtype, shape = _described(file.read(offset + _HEAD.size, length))
    stored = Stored(file, offset + _HEAD.size + length, math.prod(shape) * dtype.itemsize)
    tensor = Tensor(dtype, shape, stored=stored)
    if stored.size <= SMALL_BYTES:
        tensor.array()
    else:
        file.read(stored.offset + stored.size, 0)  # Raises if the file ends sooner.
    return tensor, stored.offset + stored.size


@lru_cache(maxsize=256)
def _described(data: bytes) -> tuple[DType, tuple[int, ...]]:
    description = messages.Tensor.FromString(data)
    dtype, shape = dtype_of(description.data_type), tuple(description.dims)
    if dtype is None or min(shape, default=0) < 0:
        raise ValueError
    return dtype, shape
