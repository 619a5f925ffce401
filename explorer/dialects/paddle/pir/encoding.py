"""Attributes and types, between JSON and Python's values."""

import json
import math
from typing import Any

from explorer.dialects.paddle.records import SEQUENCE, dtype_of, element_of, read_shape, write_shape
from explorer.ir.facts import Fact
from explorer.ir.types import UNKNOWN_TYPE, Type

# The dialects of ops, by the number that stands before their names.
DOMAINS = {"0": "builtin", "1": "", "2": "cf", "3": "custom_op"}

_ARRAY, _TENSOR, _VECTOR, _TENSOR_ARRAY = "0.a_array", "0.t_dtensor", "0.t_vec", "1.t_dense_tensor_array"
_NOT_FINITE = {"NaN": math.nan, "INF": math.inf, "-INF": -math.inf}
_TAGS = {
    bool: ("0.a_bool",),
    int: ("0.a_i32", "0.a_i64", "0.a_index", "0.a_f32", "0.a_f64"),
    float: ("0.a_f32", "0.a_f64"),
    str: ("0.a_str", "1.a_dtype", "1.a_layout"),
}
_PLAIN_LISTS = ("1.a_intarray", "1.a_place")
# How attributes of these names are spelt on a node that no file gave.
_USUAL = {"dtype": "1.a_dtype", "place": "1.a_place"}
CPU = (1, 0, "")


def decode_attribute(spelt: Any) -> Any:
    if "VD" in spelt:
        return _NOT_FINITE[spelt["VD"]]
    data = spelt.get("D")
    if spelt["#"] == _ARRAY:
        return tuple(map(decode_attribute, data))
    if spelt["#"] == "1.a_scalar":
        data = data[1]
    if isinstance(data, list) and not any(isinstance(each, list | dict) for each in data):
        return tuple(data)
    return json.dumps(data) if data is None or isinstance(data, list | dict) else data


def encode_attribute(name: str, value: Any, like: Any = None) -> dict[str, Any]:
    """The type of the attribute that it replaces is kept if the value fits."""
    wanted = like["#"] if like else _USUAL.get(name)
    if isinstance(value, tuple):
        if wanted in _PLAIN_LISTS:
            return {"#": wanted, "D": list(value)}
        first = next(iter(like["D"]), None) if wanted == _ARRAY else None
        return {"#": _ARRAY, "D": [encode_attribute("", each, first) for each in value]}
    if type(value) not in _TAGS:
        raise ValueError(f"its attribute '{name}' holds {value!r}, which Paddle cannot store")
    tag = wanted if wanted in _TAGS[type(value)] else _TAGS[type(value)][0]
    if isinstance(value, float) and not math.isfinite(value):
        return {"#": tag, "VD": "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"}
    return {"#": "0.a_i64" if tag == "0.a_i32" and not -(1 << 31) <= value < 1 << 31 else tag, "D": value}


def decode_type(spelt: Any) -> Type:
    tag = spelt["#"]
    if tag == _TENSOR:
        return Type(dtype_of(spelt["D"][0]["#"]), read_shape(spelt["D"][1]))
    if tag == _VECTOR and not isinstance(spelt["D"], list):
        raise ValueError("its list of types is no list")
    for part in spelt["D"] if tag == _VECTOR else ():
        decode_type(part)  # Saving reads these.
    return Type(containers=SEQUENCE) if tag in (_VECTOR, _TENSOR_ARRAY) else UNKNOWN_TYPE


def encode_type(known: Fact, like: Any = None) -> Any:
    """What is known of a value, with the gaps filled from the type that the file gave it."""
    if known.items is not None and (like is None or like["#"] == _VECTOR):
        parts = like["D"] if like and len(like["D"]) == len(known.items) else [None] * len(known.items)
        return {"#": _VECTOR, "D": list(map(encode_type, map(Fact, known.items), parts))}
    dtype, shape = known.type.dtype, known.type.shape
    if like is not None and (like["#"] != _TENSOR or dtype is None or shape is None):
        return like
    if shape is None or known.type.containers:
        raise ValueError("the rank of its result is not known, and PIR needs it")
    rest = like["D"][2:] if like else ["NCHW", [], 0]
    return {"#": _TENSOR, "D": [{"#": element_of(dtype).tag}, write_shape(shape), *rest]}
