"""Attributes as a node holds them, and the data of constants."""

import math
import re
import zlib
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from explorer.dialects.mlir.document import Attributes, Elements
from explorer.dialects.mlir.types import read_type
from explorer.ir.dtypes import BOOL, Array, DType, bit_width
from explorer.ir.records import EMPTY
from explorer.ir.tensor import Stored, Tensor
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import WeightsError

DATA = ("value", "values", "torch.onnx.value", "initial_value")  # Where constants keep theirs.

_LONGEST_LIST = 16
_CONVOLUTION = re.compile(r"#(?:stablehlo|mhlo)\.conv<(\[.*\])>")
_ENUM = re.compile(r"#\w+(?:<\w+ |\.\w+<)(\w+)>")
_DIMENSION_NUMBERS = re.compile(r"#(?:stablehlo|mhlo)\.(?:dot|gather|scatter)<")
_FIELD = re.compile(r"(\w+) = (?:\[([-\d, ]*)\]|(-?\d+))")
_PARAMETER = re.compile(r'#\w+\.parameter\.named<(?:"[^"]*"::)?"([^"]*)".*> : (tensor<.*>)')
_LITERAL = re.compile(r"[^\s\[\](),]+")


class AttributeReader:
    """Ops whose attributes are alike share them. A tensor's `meta` is its name, if it has one."""

    def __init__(self, plain: list[Any], path: Path, file: WeightFile | None) -> None:
        self._path, self._file = path, file
        self.missing = 0  # How many tensors have no data.
        self._values = list(map(self._value, plain))
        self._known: dict[Attributes, Mapping[str, Any]] = {(): EMPTY}

    def read(self, attributes: Attributes) -> Mapping[str, Any]:
        if (known := self._known.get(attributes)) is None:
            known = self._known[attributes] = dict(
                pair for name, index in attributes for pair in _spread(name, self._values[index])
            )
        return known

    def _value(self, plain: Any) -> Any:
        if isinstance(plain, str):
            if found := _PARAMETER.fullmatch(plain):
                return self._tensor(found[2], found[1], None)
            return found[1] if (found := _ENUM.fullmatch(plain)) else plain
        if isinstance(plain, tuple):
            return tuple(map(self._value, plain))
        if isinstance(plain, dict):
            return tuple((name, self._value(each)) for name, each in plain.items())
        return self._tensor(*plain) if isinstance(plain, list) else plain

    def _tensor(self, type_text: str, name: str, elements: Elements) -> Tensor | str:
        type_ = read_type(type_text)
        dtype = type_.dtype
        if (
            dtype is None
            or dtype.names
            or dtype.hasobject
            or type_.shape is None
            or not type_.shape.is_static
        ):
            return f"dense<{elements if isinstance(elements, str) else '...'}> : {type_text}"
        shape: Any = tuple(type_.shape)
        size = math.prod(shape) * dtype.itemsize
        meta = name if name != "__elided__" else ""
        if elements is None:
            self.missing += 1
            # The same name in another dump of the same log is the same data.
            place = Stored(_absent(self._path), zlib.crc32(name.encode()), size)
            return Tensor(dtype, shape, None, place, meta)
        if isinstance(elements, str):
            return Tensor(dtype, shape, partial(_from_literals, elements), None, meta)
        if isinstance(elements, bytes):
            return Tensor(dtype, shape, partial(_from_bytes, elements), None, meta)
        assert self._file is not None
        stored, is_hex = Stored(self._file, *elements[:2]), elements[2]
        if not is_hex and stored.size == size and bit_width(dtype) >= 8:
            return Tensor(dtype, shape, None, stored, meta)
        return Tensor(dtype, shape, partial(_from_file, stored, is_hex), None, meta)


def _spread(name: str, value: Any) -> list[tuple[str, Any]]:
    """StableHLO's dimension numbers become separate attributes, and a tensor of a few integers a list."""
    if isinstance(value, Tensor) and name not in DATA and value.dtype.kind in "iub" and not value.missing:
        return [(name, _nested(value.array().tolist()) if 0 < value.size <= _LONGEST_LIST else value)]
    if isinstance(value, str) and (found := _CONVOLUTION.fullmatch(value)):
        return [(name, found[1])]
    if not (isinstance(value, str) and _DIMENSION_NUMBERS.match(value)):
        return [(name, value)]
    return [
        (field, int(one) if one else tuple(map(int, many.replace(",", " ").split())))
        for field, many, one in _FIELD.findall(value)
    ]


def _nested(numbers: Any) -> Any:
    return tuple(map(_nested, numbers)) if isinstance(numbers, list) else numbers


@lru_cache(maxsize=64)
def _absent(path: Path) -> WeightFile:
    return WeightFile.absent(path, "does not hold this constant's data")


def _from_file(stored: Stored, is_hex: bool, tensor: Tensor) -> Array:
    try:
        return _from_bytes(bytes.fromhex(stored.read().decode()) if is_hex else stored.read(), tensor)
    except ValueError as error:
        raise WeightsError(
            f"{stored.file.path}: the constant at byte {stored.offset:,} is damaged"
        ) from error


def _from_bytes(data: bytes, tensor: Tensor) -> Array:
    """Elements that are narrower than a byte lie one to a byte, or packed from the lowest bit up."""
    dtype = tensor.dtype
    codes: Array = np.frombuffer(data, np.uint8)
    bits = 1 if dtype == BOOL else bit_width(dtype)
    if bits < 8:
        if len(codes) != tensor.size and len(codes) == -(-tensor.size * bits // 8):
            codes = (codes[:, None] >> np.arange(0, 8, bits, dtype=np.uint8)).ravel()[: tensor.size]
        codes = codes & (1 << bits) - 1
    if len(codes) != tensor.size * dtype.itemsize:
        raise WeightsError(f"a constant of type {tensor.type} has {len(data):,} bytes of data")
    return codes.view(dtype).reshape(tensor.shape)


def _from_literals(text: str, tensor: Tensor) -> Array:
    dtype = tensor.dtype
    part = np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype
    flat = np.array([_number(each, part) for each in _LITERAL.findall(text)], part).view(dtype)
    return np.broadcast_to(flat[0], tensor.shape) if len(flat) == 1 else flat.reshape(tensor.shape)


def _number(literal: str, dtype: DType) -> Any:
    if literal.startswith("0x"):  # The bits of a float that has no exact decimal.
        return np.frombuffer(int(literal, 16).to_bytes(dtype.itemsize, "little"), dtype)[0]
    if literal in ("true", "false"):
        return literal == "true"
    return int(literal) if literal.lstrip("-").isdigit() else float(literal)
