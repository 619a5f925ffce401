"""An op's options as attributes, and attributes as options again."""

import struct
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import tflite
from flatbuffers import flexbuffers

from explorer.dialects.raw import text_or_bytes
from explorer.dialects.tflite import schema
from explorer.dialects.tflite.records import ACTIVATION
from explorer.dialects.tflite.tables import Source, numbers, text
from explorer.ir.dtypes import dtype_name
from explorer.ir.tensor import Stored, Tensor

UNIONS = ("BuiltinOptions", "BuiltinOptions2")
BLOB = "composite_attributes"

# The bindings give an enum as a number, and do not say of which enum.
_ENUMS = {
    ACTIVATION: "ActivationFunctionType",
    "padding": "Padding",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "mode": "MirrorPadMode",
    "combiner": "CombinerType",
    "type": "LSHProjectionType",
    "comparison_direction": "StablehloComparisonDirection",
    "compare_type": "StablehloComparisonType",
    "algorithm": "RngAlgorithm",
    "reduce_function": "ReduceWindowFunction",
    "composite_attributes_format": "CustomOptionsFormat",
}
_BODY, _BODIES = "_subgraph_index", "called_computations"
_DEEPEST = 8
_NOT_A_MAP = (struct.error, LookupError, TypeError, ValueError, OverflowError, AssertionError)


class Options(NamedTuple):
    table: str = ""
    attrs: Mapping[str, Any] = {}
    subgraphs: Mapping[str, int] = {}  # By the name of the body.
    blob: bytes = b""
    is_understood: bool = True


def read_options(source: Source, operator: Any) -> Options:
    for union in UNIONS:
        if (code := getattr(operator, f"{union}Type")()) and (found := getattr(operator, union)()):
            if (table := schema.enum(union).get(code)) is None:
                return Options(is_understood=False)
            return _read_table(source, table, source.table(getattr(tflite, table), found.Pos))
    return Options()


def _read_table(source: Source, table: str, made: Any) -> Options:
    attrs, subgraphs, blob = {}, {}, b""
    for field, accessor, is_vector in _accessors(table):
        value = accessor(made)
        if isinstance(value, Stored):
            value = source.read(value.offset, value.size)
        elif is_vector:
            value = numbers(value)
        elif value is None or isinstance(value, bytes):
            value = text(value)
        elif field in _ENUMS:
            value = schema.enum(_ENUMS[field]).get(value, value)
        elif _names_a_type(field):
            value = schema.dtypes().get(value, value)
        if field == BLOB:
            blob = value or b""
        elif field.endswith(_BODY):
            subgraphs[field.removesuffix(_BODY)] = value
        elif field == _BODIES:
            subgraphs |= {f"{field}[{place}]": index for place, index in enumerate(value)}
        else:
            attrs[field] = value
    return Options(table, attrs, subgraphs, blob, not schema.has_newer_fields(made))


@cache
def _accessors(table: str) -> list[tuple[str, Any, bool]]:
    methods = vars(getattr(tflite, table))
    return [
        (field, methods.get(f"{name}AsNumpy", methods[name]), f"{name}AsNumpy" in methods)
        for field, name in schema.fields(table).items()
    ]


def _names_a_type(field: str) -> bool:
    return field.endswith(("_type", "_dtype")) and field not in _ENUMS


def blob_attributes(blob: bytes) -> dict[str, Any] | None:
    """The options of a custom or composite op, if they are a FlexBuffer map, as most are."""
    budget = 4 * len(blob)  # Its offsets may lead to one part many times.

    def plain(reference: Any, depth: int) -> Any:
        nonlocal budget
        if (budget := budget - 1) < 0 or depth > _DEEPEST:
            raise ValueError
        if reference.IsMap:
            found = reference.AsMap
            keys = (each.AsKey for each in found.Keys)
            return {key: plain(each, depth + 1) for key, each in zip(keys, found.Values, strict=True)}
        if reference.IsVector or reference.IsTypedVector:
            items = reference.AsVector if reference.IsVector else reference.AsTypedVector
            return tuple(plain(each, depth + 1) for each in items)
        value = text_or_bytes(reference.AsStringBytes) if reference.IsString else reference.Value
        budget -= len(value) // 16 if isinstance(value, str | bytes | bytearray) else 0
        return tuple(value) if isinstance(value, list) else value

    def flat(found: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        nested = (
            flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
            for key, value in found.items()
        )
        return {key: value for each in nested for key, value in each.items() if value is not None}

    try:
        root = flexbuffers.GetRoot(blob)
        return flat(plain(root, 0)) if root.IsMap else None
    except _NOT_A_MAP:
        return None


def blob_as_attribute(blob: bytes) -> Tensor:
    return Tensor.of(np.frombuffer(blob, np.uint8))


def table_for(op: str, attributes: frozenset[str]) -> str:
    """The options of a node that no file has described: those named after it, or the first that fit."""
    tables = [name for union in UNIONS for name in schema.enum(union).values() if name != "NONE"]
    namesakes = (name for name in tables if name.upper() == f"{op.replace('_', '')}OPTIONS")
    fitting = (name for name in tables if attributes and attributes <= schema.fields(name).keys())
    return next(namesakes, "") or next(fitting, "")


def option_values(table: str, attrs: Mapping[str, Any], subgraphs: Mapping[str, int]) -> dict[str, Any]:
    """By accessor, in the schema's own terms. Raises ValueError for a name that its enum lacks."""
    values: dict[str, Any] = {}
    for field, accessor in schema.fields(table).items():
        if field.endswith(_BODY):
            values[accessor] = subgraphs.get(field.removesuffix(_BODY), 0)
        elif field == _BODIES:
            values[accessor] = list(subgraphs.values())
        elif field in attrs:
            values[accessor] = _option_value(field, attrs[field])
    return values


def _option_value(field: str, value: Any) -> Any:
    known: Mapping[str, int]
    if isinstance(value, np.dtype):
        value = dtype_name(value)
    if isinstance(value, str) and field in _ENUMS:
        known = schema.codes(_ENUMS[field])
    elif isinstance(value, str) and _names_a_type(field):
        known = {dtype_name(dtype): code for code, dtype in schema.dtypes().items()}
    else:
        return list(value) if isinstance(value, tuple | bytes) else value
    if value not in known:
        raise ValueError(f"has '{value}' for {field}, which is none of {', '.join(known)}")
    return known[value]
