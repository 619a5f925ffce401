"""Rows for ops that work element by element, reduce, or make a tensor from numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dialects.openvino.ops.plugin import on_any_device
from explorer.dialects.openvino.ops.rows import named_type, own, row, word
from explorer.ir.dims import Dim
from explorer.ir.dtypes import BOOL
from explorer.ir.types import Type
from explorer.ops import costs, creation, reduction
from explorer.ops import elementwise as each
from explorer.ops.elements import Ratio
from explorer.ops.meaning import UNTOLD, Attribute, Fixed, Meaning
from explorer.ops.op import Each, Op, Undecided, only_if


def _aligns_right(op: Op) -> bool:
    """Paddle's style of broadcast aligns the second input at an axis instead."""
    return op.node.attrs.get("auto_broadcast") not in ("pdpd", "PDPD")


def _broadcasting(base: Meaning, ports: str = "a b", widest: int = 0) -> Meaning:
    aligned = base.but(rule=lambda op: base.infer(op) if _aligns_right(op) else op.shape(widest))
    return row(only_if(_aligns_right, aligned), ports)


def _clamp_limit(name: str, inwards: Callable[[float], int]) -> Callable[[Op], Any]:
    def read(op: Op) -> Any:
        limit, dtype = op.node.attrs.get(name), op.dtype()
        if limit is None or dtype is None or dtype.kind not in "iu":
            return limit
        return inwards(limit) if np.iinfo(dtype).min < limit < np.iinfo(dtype).max else None

    return read


def _range_limit(port: int) -> Callable[[Op], Any]:
    """Limits are converted to the output's type first, which the plugins round in their own ways."""

    def read(op: Op) -> Any:
        limit = op.input(port)
        (limit,) = limit if isinstance(limit, tuple) else (limit,)
        dtype = op.param("dtype")
        if (dtype is None or dtype.kind in "iu") and isinstance(limit, float | Ratio):
            if isinstance(limit, Ratio) or not limit.is_integer():
                raise Undecided
            return int(limit)
        return limit

    return read


def _promoted(op: Op) -> Each:
    stored = [None if value is None else op.graph.values[value].declared.dtype for value in op.node.outputs]
    return Each([Type(dtype, op.fact(index).type.shape) for index, dtype in enumerate(stored)])


def _eye(op: Op) -> list[Dim]:
    return [*op.dims("batch_shape"), op.dim("num_rows"), op.dim("num_columns")]


def _reduction(base: Meaning) -> Meaning:
    return row(base, "data axes=", keepdims=Attribute("keep_dims"), noop_with_empty_axes=Fixed(True))


_BINARY = {
    "Add": each.ADD, "Subtract": each.SUBTRACT, "Multiply": each.MULTIPLY, "Power": each.POWER,
    "Divide": each.DIVIDE.reading(floored=Attribute("m_pythondiv", True)),
    "Mod": each.MODULO, "FloorMod": each.MODULO.reading(floored=Fixed(True)),
    "Minimum": each.MINIMUM, "Maximum": each.MAXIMUM,
    "SquaredDifference": each.binary("squared_difference", commutes=True),
    "Equal": each.EQUAL, "NotEqual": each.NOT_EQUAL, "Less": each.LESS, "LessEqual": each.LESS_EQUAL,
    "Greater": each.GREATER, "GreaterEqual": each.GREATER_EQUAL,
    "LogicalAnd": each.AND, "LogicalOr": each.OR, "LogicalXor": each.XOR, "Xor": each.XOR,
    "BitwiseAnd": each.BITWISE_AND, "BitwiseOr": each.BITWISE_OR, "BitwiseXor": each.BITWISE_XOR,
    "BitwiseLeftShift": each.binary(""), "BitwiseRightShift": each.binary(""),
}  # fmt: skip
_UNARY = {
    "Abs": each.ABS, "Negative": each.NEGATE, "Sign": each.SIGN, "Floor": each.FLOOR, "Ceiling": each.CEIL,
    "Round": only_if(lambda op: word(op, "mode") != "half_away_from_zero", each.ROUND.but(family="")),
    "Sqrt": each.SQRT, "Exp": each.EXP, "Log": each.LOG, "Sin": each.SIN, "Cos": each.COS, "Erf": each.ERF,
    "Tanh": each.TANH, "Sigmoid": each.SIGMOID, "Gelu": each.GELU, "ReLU": each.RELU,
    "LogicalNot": each.NOT, "BitwiseNot": each.BITWISE_NOT, "IsNaN": each.IS_NAN,
    **dict.fromkeys(["IsInf", "IsFinite"], each.unary("").but(dtypes=(BOOL,))),
    **dict.fromkeys(["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh"], each.unary("")),
    **dict.fromkeys(["Cosh", "Sinh", "Tan", "ErfInv"], each.unary("")),
    **dict.fromkeys(["Elu", "HSigmoid", "HSwish", "Mish", "SoftPlus", "SoftSign"], each.ACTIVATION),
}  # fmt: skip
_REDUCTIONS = {
    "Sum": reduction.REDUCE_SUM, "Prod": reduction.REDUCE_PRODUCT, "Max": reduction.REDUCE_MAX,
    "Min": reduction.REDUCE_MIN, "Mean": reduction.REDUCE_MEAN, "L1": reduction.REDUCE,
    "L2": reduction.REDUCE, "LogicalAnd": reduction.REDUCE_ALL, "LogicalOr": reduction.REDUCE_ANY,
}  # fmt: skip
_RANGE = row(
    creation.RANGE.but(dtypes=("dtype",)), "start stop step",
    start=_range_limit(0), stop=_range_limit(1), step=_range_limit(2), dtype=lambda op: op.dtype(),
)  # fmt: skip
_CLAMP = on_any_device(each.CLIP)
_OUTPUT_TYPE = named_type("output_type", "i64")

ROWS: dict[str, Meaning] = {
    **{name: _broadcasting(on_any_device(base)) for name, base in _BINARY.items()},
    **{name: row(on_any_device(base), "data") for name, base in _UNARY.items()},
    "Identity": row(each.IDENTITY, "data"),
    **{f"Reduce{name}": _reduction(on_any_device(base)) for name, base in _REDUCTIONS.items()},
    "Select": _broadcasting(each.SELECT, "condition then else", widest=1),
    "Swish": row(each.ACTIVATION, "data beta"),
    "Selu": row(each.ACTIVATION, "data alpha lambda"),
    "HardSigmoid": row(each.ACTIVATION, "data alpha beta"),
    "PReLU": own("activation", each.same_shape, "data slope"),
    "Clamp": row(_CLAMP, "data", min=_clamp_limit("min", math.ceil), max=_clamp_limit("max", math.floor)),
    "Convert": row(on_any_device(each.CAST), "data", to=named_type("destination_type")),
    "ConvertLike": row(
        on_any_device(each.CAST).but(family="cast_like"), "data like", to=lambda op: op.dtype(1)
    ),
    "ConvertPromoteTypes": own("data", _promoted, "a b", UNTOLD),
    "FakeQuantize": own("quantize", each.same_shape, "data input_low input_high output_low output_high"),
    "FakeConvert": own("quantize", each.same_shape, "data scale shift"),
    "CumSum": row(on_any_device(reduction.CUMULATIVE_SUM).but(defaults={"axis": 0}), "data axis="),
    "ShapeOf": row(creation.SHAPE_OF.but(dtypes=("dtype",)), "data", dtype=_OUTPUT_TYPE),
    "Range": _RANGE,
    "Range-4": _RANGE.reading(dtype=named_type("output_type")),
    "Eye": own(
        "shape", _eye, "num_rows= num_columns= diagonal_index= batch_shape=", "dtype", dtype=_OUTPUT_TYPE
    ),
    "RandomUniform": row(creation.RANDOM, "shape= min max", dtype=named_type("output_type")),
    "Multinomial": row(creation.MULTINOMIAL, "probs num_samples=samples", dtype=named_type("convert_type")),
    "NonZero": row(creation.NON_ZERO.but(dtypes=("dtype",)), "data", dtype=_OUTPUT_TYPE),
    "Unique": row(
        creation.UNIQUE.but(dtypes=(0, "index", "index", "count")),
        "data axis=",
        index=named_type("index_element_type", "i64"),
        count=named_type("count_element_type", "i64"),
    ),
    "Bucketize": own("data", each.same_shape, "data buckets", "dtype", dtype=_OUTPUT_TYPE),
    "SearchSorted": own("data", lambda op: op.shape(1), "sorted values", "dtype", dtype=_OUTPUT_TYPE),
    "Inverse": own("math", each.same_shape, "data").but(flops=costs.unknown),
    "Histc": own("reduce", None, "data"),
}
