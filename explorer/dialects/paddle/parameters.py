"""Parameter files. They hold no names: tensors follow each other in the order of their sorted names."""

import math
import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from google.protobuf.message import DecodeError

from explorer.dialects.neighbours import linked_names
from explorer.dialects.paddle.records import dtype_of, element_of
from explorer.dialects.paddle.schema import messages
from explorer.dialects.raw import chunks
from explorer.ir.dtypes import DType
from explorer.ir.records import Problem
from explorer.ir.tensor import SMALL_BYTES, Stored, Tensor
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import WeightsError, model_errors
from explorer.support.wrong_files import describe_non_model

BARE_NAME = "__model__"

# Before each tensor: a version, the levels of raggedness, another version, the size of its description.
_HEAD = struct.Struct("<IQIi")
_MAX_LOD_LEVELS = 16
_MAX_DESCRIPTION = 4096


def parameter_path(model: Path) -> Path:
    """Where the parameters of a model are saved."""
    is_bare = model.name.lower() == BARE_NAME
    return model.with_name("__params__") if is_bare else model.with_suffix(".pdiparams")


def read_parameters(model: Path, declared: Mapping[str, Type]) -> tuple[dict[str, Tensor], list[Problem]]:
    """From one file beside the model or, as early versions saved them, from a file for each.

    One that has neither data nor a static type is left out.
    """
    if not declared:
        return {}, []
    usual = parameter_path(model)
    beside = {path.name: path for path in model.parent.iterdir()}
    folded = {name.lower(): path for name, path in beside.items()}
    wanted = [usual.name, *(["params"] if usual.name == "__params__" else [])]
    found = (path for name in wanted if (path := beside.get(name) or folded.get(name.lower())))
    linked = (path for path in map(parameter_path, linked_names(model)[1:]) if path.is_file())
    files: dict[Path, dict[str, Type]] = {}
    whole = next(found, None) or next(linked, None)
    for name, type_ in declared.items():
        files.setdefault(whole or beside.get(name, usual), {})[name] = type_
    tensors: dict[str, Tensor] = {}
    problems = []
    for path, held in files.items():
        try:
            read = _read_file(WeightFile(path), held, model)
        except ValueError as error:
            absent = WeightFile.absent(path, str(error))
            tensors |= {name: each for name, type_ in held.items() if (each := _missing(absent, type_))}
            message = f"{path}: the parameter file {error}, so {len(held):,} parameters have no data"
            problems.append(Problem("weights", message))
        else:
            # Held in memory, since a model may have more parameters than a process may have open files.
            tensors |= read if whole else {name: Tensor.of(each.array()) for name, each in read.items()}
    return tensors, problems


def parameter_chunks(tensors: Mapping[str, Tensor]) -> Iterator[bytes]:
    for name in sorted(tensors):
        tensor = tensors[name]
        with model_errors(f"the parameter '{name}' cannot be saved", ValueError):
            code = element_of(tensor.dtype).code
        description = messages.VarType.TensorDesc(data_type=code, dims=tensor.shape).SerializeToString()
        yield _HEAD.pack(0, 0, 0, len(description)) + description
        if tensor.stored is None:
            yield tensor.array().tobytes()
        else:
            yield from chunks(tensor.stored)


def _missing(file: WeightFile, type_: Type) -> Tensor | None:
    shape = tuple(dim for dim in type_.shape or () if isinstance(dim, int))
    if type_.dtype is None or type_.shape is None or len(shape) < len(type_.shape):
        return None
    return Tensor(type_.dtype, shape, stored=Stored(file, 0, math.prod(shape) * type_.dtype.itemsize))


def _read_file(file: WeightFile, declared: Mapping[str, Type], model: Path) -> dict[str, Tensor]:
    """Raises ValueError, with the rest of a sentence about the file."""
    if file.missing:
        raise ValueError(file.fault)
    if (what := describe_non_model(file.read(0, min(file.size, 256)))) is not None:
        raise ValueError(f"is {what}")
    tensors, offset = {}, 0
    for name in sorted(declared):
        try:
            tensor, offset = _read_tensor(file, offset)
        except WeightsError:
            raise ValueError(f"ends before the parameter '{name}' does") from None
        except (ValueError, DecodeError):
            raise ValueError(f"is damaged at the parameter '{name}'") from None
        if not _fits(tensor, declared[name].shape):
            raise ValueError(
                f"is not that of {model.name} "
                f"('{name}' is declared as {declared[name]}, but the file has {tensor.type} in its place)"
            )
        tensors[name] = tensor
    if offset < file.size:
        raise ValueError(
            f"is not that of {model.name} "
            f"({file.size - offset:,} bytes follow the {len(tensors):,} parameters that it declares)"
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
    description = messages.VarType.TensorDesc.FromString(data)
    dtype, shape = dtype_of(description.data_type), tuple(description.dims)
    if dtype is None or min(shape, default=0) < 0:
        raise ValueError
    return dtype, shape
