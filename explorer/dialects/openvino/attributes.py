"""Element types and attributes, to and from their text.

A type has two spellings: `f32` in attributes and `FP32` on ports. The XML gives attributes no types, so their
names and spelling decide.
"""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from explorer.ir.dims import Dim, bounds, interval
from explorer.ir.dtypes import STRING, DType, bit_width, opaque_dtype
from explorer.ir.types import Shape

SHAPES = frozenset({"shape", "variable_shape"})

_TEXTS = frozenset(
    {"variable_id", "equation", "element_type", "variable_type", "logical_type", "language", "function"}
)
# One element must still be a tuple, and none an empty one.
_LISTS = frozenset(
    """activations activations_alpha activations_beta aspect_ratio axes begin_mask density dilations
    ellipsis_mask end_mask fixed_ratio fixed_size height kernel mask max_size min_size new_axis_mask
    output_padding pads_begin pads_end pyramid_scales rates ratio scale shrink_axis_mask sizes strides
    variance width anchors deltas_weights""".split()  # noqa: SIM905
)
# Old tools wrote these as 0 and 1.
_FLAGS = frozenset(
    """across_channels align_corners antialias causal ctc_merge_repeated do_softmax exclude-pad exclusive
    flip keep_dims linear_before_reset m_pythondiv merge_repeated normalize_variance reverse
    scale_all_sizes share_location sort_result_descending special_zero transpose_a transpose_b""".split()  # noqa: SIM905
)
_TRUTH = {"true": True, "false": False}
_INTEGER = re.compile(r"[+-]?[0-9]{1,20}")
_FLOAT = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|nan)", re.IGNORECASE)
_BOUNDS = re.compile(r"([0-9]*)\s*\.\.\s*([0-9]*|-1|\?)")
_NAME_SEPARATOR = re.compile(r"(?<!\\),")


class Element(NamedTuple):
    name: str
    precision: str
    dtype: DType

    @property
    def bits(self) -> int:
        """0 for strings, whose size varies."""
        return 0 if self.dtype.hasobject else bit_width(self.dtype)


_ELEMENTS = [
    Element("boolean", "BOOL", np.dtype(bool)),
    Element("string", "STRING", STRING),
    Element("u1", "BIN", opaque_dtype("u1")),
    *(Element(f"f{bits}", f"FP{bits}", np.dtype(f"float{bits}")) for bits in (16, 32, 64)),
    *(Element(f"i{bits}", f"I{bits}", np.dtype(f"int{bits}")) for bits in (4, 8, 16, 32, 64)),
    *(Element(f"u{bits}", f"U{bits}", np.dtype(f"uint{bits}")) for bits in (2, 4, 8, 16, 32, 64)),
    *(Element(name, name.upper(), opaque_dtype(name)) for name in ("u3", "u6", "nf4")),
    Element("bf16", "BF16", np.dtype(ml_dtypes.bfloat16)),
    Element("f8e4m3", "F8E4M3", np.dtype(ml_dtypes.float8_e4m3fn)),
    Element("f8e5m2", "F8E5M2", np.dtype(ml_dtypes.float8_e5m2)),
    Element("f8e8m0", "F8E8M0", np.dtype(ml_dtypes.float8_e8m0fnu)),
    Element("f4e2m1", "F4E2M1", np.dtype(ml_dtypes.float4_e2m1fn)),
]
# OpenVINO's plugins give an absent operand, such as a bias, an empty constant with no type.
UNTYPED = Element("dynamic", "UNSPECIFIED", opaque_dtype("dynamic"))
_BY_SPELLING = {text.lower(): element for element in _ELEMENTS for text in (element.name, element.precision)}
_BY_DTYPE = {element.dtype: element for element in (*_ELEMENTS, UNTYPED)}
_UNKNOWN = frozenset({"", "dynamic", "undefined", "unspecified"})


def dtype_of(text: object) -> DType | None:
    """The dtype for either spelling; None for `dynamic`. A type newer than this table is opaque."""
    name = text.strip().lower() if isinstance(text, str) else ""
    if name in _UNKNOWN:
        return None
    return _BY_SPELLING[name].dtype if name in _BY_SPELLING else opaque_dtype(name)


def element_of(dtype: DType) -> Element | None:
    return _BY_DTYPE.get(dtype)


def type_name(dtype: DType | None) -> str:
    """The spelling used in attributes."""
    if dtype is None:
        return "dynamic"
    element = element_of(dtype)
    return element.name if element else dtype.names[0] if dtype.names else dtype.name


def precision_name(dtype: DType | None) -> str:
    """The spelling used on ports."""
    if dtype is None:
        return "UNSPECIFIED"
    element = element_of(dtype)
    return element.precision if element else type_name(dtype).upper()


def decode(name: str, text: str, standard: bool) -> Any:
    """An op outside the `standard` opsets may use any name for anything, so there only spelling counts."""
    if name in _TEXTS:
        return text
    if standard and name in SHAPES:
        return parse_shape(text)
    parts = tuple(_scalar(part.strip()) for part in text.split(",")) if text.strip() else ()
    if standard and name in _LISTS:
        return parts
    if not parts or any(isinstance(part, str) for part in parts):
        return text
    if len(parts) > 1:
        return parts
    return bool(parts[0]) if standard and name in _FLAGS else parts[0]


def encode(name: str, value: Any) -> str:
    if name in SHAPES and (value is None or isinstance(value, tuple)):
        return shape_text(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, tuple | list):
        return ", ".join(encode("", element) for element in value)
    return type_name(value) if isinstance(value, np.dtype) else str(value)


def parse_shape(text: str) -> Shape | None:
    """`1,?,2..8`; `...` is an unknown rank and nothing is a scalar. Raises ValueError."""
    text = text.strip().removeprefix("[").removesuffix("]").strip()
    if text == "...":
        return None
    return Shape(map(parse_dim, text.split(",")) if text else ())


def parse_dim(text: str | None) -> Dim:
    text = (text or "").strip()
    if text in ("?", "-1"):
        return interval()
    match = _BOUNDS.fullmatch(text)
    limits = [part if part.isdigit() else "" for part in match.groups()] if match else [text, text]
    if (match or (text.isascii() and text.isdigit())) and max(map(len, limits)) < 20:
        lower, upper = int(limits[0] or 0), int(limits[1]) if limits[1] else None
        if upper is None or lower <= upper:
            return interval(lower, upper)
    raise ValueError(f"'{text[:40]}' is not a dimension")


def shape_text(shape: Iterable[Dim] | None) -> str:
    """The format has no symbols, so only their bounds are written."""
    return "..." if shape is None else ",".join(map(_dim_text, shape))


def parse_names(text: str) -> tuple[str, ...]:
    if "," not in text:
        return (text,) if text else ()
    return tuple(name.replace("\\,", ",") for name in _NAME_SEPARATOR.split(text) if name)


def names_text(names: Iterable[str]) -> str:
    return ",".join([name.replace(",", "\\,") for name in names])


def _dim_text(dim: Dim) -> str:
    lower, upper = bounds(dim)
    if lower == upper:
        return str(lower)
    return "?" if lower <= 0 and upper is None else f"{max(lower, 0) or ''}..{upper or ''}"


def _scalar(text: str) -> int | float | bool | str:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _TRUTH.get(text.lower(), text)
