"""MLIR's types, from the text that its printer gives them."""

import re
from functools import lru_cache

import ml_dtypes
import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import BOOL, INT64, STRING, DType, opaque_dtype
from explorer.ir.quantization import Quantization, limits_of, quantization
from explorer.ir.types import Shape, Type

_FLOAT64 = np.dtype(np.float64)
_NAMED: dict[str, DType] = {
    "i1": BOOL, "index": INT64, "f16": np.dtype(np.float16), "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32), "f64": _FLOAT64,
    "complex<f32>": np.dtype(np.complex64), "complex<f64>": np.dtype(np.complex128),
    "!torch.int": INT64, "!torch.float": _FLOAT64, "!torch.bool": BOOL, "!torch.str": STRING,
    "!torch.qint8": np.dtype(np.int8), "!torch.quint8": np.dtype(np.uint8),
    "!torch.qint32": np.dtype(np.int32), "!tf_type.string": STRING,
}  # fmt: skip
_INTEGER = re.compile(r"(si|ui|i|u)(2|4|8|16|32|64)")
_NARROW_FLOAT = re.compile(r"f(\d)(E\w+)")
_SHAPED = re.compile(r"(?:tensor|memref|vector)<(\*x|(?:(?:\d+|\?|\[\d+\])x)*)(.*)>", re.DOTALL)
_TORCH_TENSOR = re.compile(r"!torch\.v?tensor(?:<(?:\*|\[([-\d?,]*)\]),(.*)>)?")
_WRAPPED = re.compile(r"!\w+\.dispatch\.tensor<\w+:(.*)>")
_UNIFORM = re.compile(r"!quant\.uniform<(\w+)(?:<(-?\d+):(-?\d+)>)?:\w+(?::(\d+))?, \{?([^{}>]*)\}?>")
_STORAGE = re.compile(r"!quant\.(?:uniform|any)<(\w+)")


@lru_cache(maxsize=4096)
def read_type(text: str) -> Type:
    """What is no tensor or number counts as one element of a type that goes by its own name."""
    if found := _WRAPPED.fullmatch(text):
        return read_type(found[1])
    if found := _SHAPED.fullmatch(text):
        shape = None if found[1] == "*x" else _shape(found[1].split("x")[:-1])
        return Type(read_dtype(_first_parameter(found[2])), shape)
    if found := _TORCH_TENSOR.fullmatch(text):
        element = _first_parameter(found[2] or "unk")
        shape = None if found[1] is None else _shape(found[1].split(",") if found[1] else [])
        return Type(None if element == "unk" else read_dtype(element), shape)
    if text.startswith("!tosa.shape<"):
        return Type(INT64, _shape([text[len("!tosa.shape<") : -1]]))
    return Type(read_dtype(text), Shape())


def read_dtype(text: str) -> DType:
    if text in _NAMED:
        return _NAMED[text]
    if found := _STORAGE.match(text):
        return read_dtype(found[1])
    name = ""
    if found := _INTEGER.fullmatch(text):
        name = f"{'u' * found[1].startswith('u')}int{found[2]}"
    elif found := _NARROW_FLOAT.fullmatch(text):
        name = f"float{found[1]}_{found[2].lower()}"
    scalar = getattr(np, name, None) or getattr(ml_dtypes, name, None)
    return opaque_dtype(text.removeprefix("!")[:60]) if scalar is None else np.dtype(scalar)


def quantization_in(text: str) -> Quantization | None:
    """Of a type that is uniformly quantised, as a whole or along an axis."""
    if not (found := _UNIFORM.search(text)):
        return None
    pairs = [each.strip().partition(":") for each in found[5].split(",")]
    scale = np.array([float(scale) for scale, _, _ in pairs])
    zero_point = np.array([int(zero or 0) for _, _, zero in pairs])
    told = quantization(scale, zero_point, int(found[4]) if found[4] else None)
    limits = (float(found[2]), float(found[3])) if found[2] else limits_of(read_dtype(found[1]))
    return told and told._replace(limits=limits)


def _shape(sizes: list[str]) -> Shape:
    return Shape(int(size) if size.isdigit() else dims.UNKNOWN_DIM for size in sizes)


def _first_parameter(text: str) -> str:
    """A layout, a memory space or an encoding may follow the element type."""
    depth = 0
    for mark in re.finditer(r"[<,]|(?<!-)>", text):
        if mark[0] == "," and not depth:
            return text[: mark.start()]
        depth += {"<": 1, ">": -1}.get(mark[0], 0)
    return text
