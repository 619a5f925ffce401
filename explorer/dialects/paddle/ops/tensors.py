"""Arithmetic and layout, where Paddle's conventions differ from the shared rules'."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dialects.paddle.ops.arguments import element, given, listed, ports, with_operands
from explorer.dialects.paddle.records import PIR
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import FLOAT32, INT64, Array, DType
from explorer.ir.facts import Fact
from explorer.ir.types import Shape, Type
from explorer.ops import creation, elementwise, indexing, reduction, reshaping
from explorer.ops.elementwise import fitted, same_shape
from explorer.ops.meaning import Fixed, Meaning
from explorer.ops.op import Conflict, Each, Op, Undecided, normal_axis, replaced, unknown_dims


def _aligned_operands(op: Op) -> Sequence[Fact | None]:
    """`axis` says where the shorter operand's dims start among the longer one's."""
    facts, axis = [op.fact(0), op.fact(1)], op.node.attrs.get("axis", -1)
    if axis == -1:
        return facts
    shapes = op.shape(0), op.shape(1)
    short = int(len(shapes[0]) >= len(shapes[1]))
    room, shape = len(shapes[1 - short]) - axis, list[Any](shapes[short])
    if len(shapes[0]) == len(shapes[1]):
        return facts
    while len(shape) > room and shape[-1] == 1:
        shape.pop()
    if axis < 0 or len(shape) > room:
        raise Conflict(f"cannot place {shapes[short]!r} at axis {axis} of {shapes[1 - short]!r}")
    shape += [1] * (room - len(shape))
    content = facts[short].content
    facts[short] = Fact(
        Type(op.dtype(short), Shape(shape)), None if content is None else content.reshape(shape)
    )
    return facts


def aligned(about: Meaning) -> Meaning:
    return with_operands(about, _aligned_operands)


def floating(about: Meaning) -> Meaning:
    """For a function that gives f32 for integers."""

    def dtype(op: Op) -> DType | None:
        taken = op.dtype()
        return FLOAT32 if taken is not None and taken.kind in "iu" else taken

    return about.but(dtypes=("dtype",)).reading(dtype=dtype)


def compares_exactly(op: Op) -> bool:
    """Paddle takes floats within 1e-8 of each other for equal."""
    a, b = op.arrays()
    return not (a.dtype.kind == b.dtype.kind == "f" and ((a != b) & (abs(a - b) <= 1e-8)).any())


def _quotient_type(op: Op) -> DType | None:
    """Versions of Paddle differ on whether PIR's quotient of integers is an integer."""
    taken = op.dtype()
    return None if op.node.kind.version == PIR and taken is not None and taken.kind in "iu" else taken


def _magnitude_type(op: Op) -> DType | None:
    taken = op.dtype()
    return np.finfo(taken).dtype if taken is not None and taken.kind == "c" else taken


def _floor_divided(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f" or (a < 0).any() or (b <= 0).any():
        raise Undecided  # Versions of Paddle round these differently.
    return a // b


def _scaled(op: Op) -> Any:
    array, dtype = op.array(), op.dtype()
    (factor,), bias = listed(op, "ScaleTensor", "scale") or (1.0,), op.node.attrs.get("bias", 0.0)
    is_whole = factor % 1 == 0 and bias % 1 == 0  # For integers, Paddle truncates each first.
    bias = bias if op.node.attrs.get("bias_after_scale", True) else bias * factor
    if dtype is not None and dtype.kind == "i" and is_whole:
        return fitted(np.asarray(array.astype(object) * int(factor) + int(bias), object), dtype)
    if array.dtype.kind != "f":
        raise Undecided
    return array * factor + bias


def _with_old_shape(about: Meaning) -> Meaning:
    """The second output, XShape, is empty: it records the input's shape after a dim of 0."""

    def rule(op: Op) -> Each:
        shape, result = op.fact().type.shape, about.infer(op)
        return Each([result, None if shape is None else [0, *shape]])

    def kernel(op: Op) -> list[Array]:
        return [about.compute(op), *(np.empty(reshaping.result_shape(op, 1)) for _ in op.results[1:])]

    return about.but(rule=rule, kernel=kernel, operands=(0,))


def _squeeze(op: Op) -> list[Dim]:
    """An axis that is not 1 is left alone."""
    shape = op.shape()
    axes = op.axes(max(len(shape), 1)) or range(len(shape))
    if any(shape[axis] != 1 and dims.merge(shape[axis], 1) is not None for axis in axes if shape):
        raise Undecided
    return [dim for axis, dim in enumerate(shape) if axis not in axes or dim != 1]


def _unsqueeze(op: Op) -> list[Dim]:
    """Each axis counts in the shape as the ones before have left it."""
    shape = list(op.shape())
    for axis in op.ints("axes"):
        shape.insert(normal_axis(axis, len(shape) + 1), 1)
    return shape


def _flatten_range(op: Op) -> list[Dim]:
    shape = op.shape() or (1,)
    first, last = op.axis(len(shape), "start_axis"), op.axis(len(shape), "stop_axis")
    return [*shape[:first], dims.product(shape[first : last + 1]), *shape[last + 1 :]]


def _expansion(op: Op) -> tuple[Dim, ...]:
    """-1 keeps the input's dim, as 1 does in a broadcast. A computed size may turn out to be -1."""
    sizes = listed(op, "Shape", "expand_shapes_tensor", "shape")
    return tuple(1 if dim == -1 else dim if dims.lowest(dim) >= 0 else dims.UNKNOWN_DIM for dim in sizes)


def _slice(op: Op) -> list[Dim]:
    if min(op.ints("axes"), default=0) < 0:
        raise Undecided  # Paddle's exporters never write these, and its kernels ignore them.
    shape = indexing.SLICE.infer(op)
    dropped = op.axes(len(shape), "decrease_axis")
    return [dim for axis, dim in enumerate(shape) if axis not in dropped]


def _sliced(op: Op) -> Any:
    return indexing.SLICE.compute(op).reshape(reshaping.result_shape(op))


def _gather_operands(op: Op) -> Sequence[Fact | None]:
    """Indices of shape [n, 1] count as [n]."""
    shape = op.shape(1)
    return [op.fact(0), Fact(Type(op.dtype(1), Shape(shape[:1]))) if len(shape) == 2 else op.fact(1)]


def _arg_reduce(op: Op) -> Any:
    if op.param("flatten"):
        return [1] * len(op.shape()) if op.param("keepdims") else []
    return reduction.ARG_REDUCE.infer(op)


def reduced(about: Meaning) -> Meaning:
    def axes(op: Op) -> tuple[Any, ...]:
        return () if op.node.attrs.get("reduce_all") else listed(op, "dim", "axis")

    return about.reading(axes=axes, keepdims=given("keep_dim", "keepdim")).but(operands=(0,))


def _sum_type(op: Op) -> Any:
    dtype = op.dtype()
    widened = INT64 if dtype is not None and dtype in (np.bool_, np.int32) else dtype
    named = element("out_dtype", "dtype")(op)
    return widened if named is None else named


def _constant_value(op: Op) -> Any:
    if (text := op.node.attrs.get("str_value")) and not ports(op, "ValueTensor"):
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return given("ValueTensor", "value", default=0)(op)


def _batch_like(op: Op) -> list[Dim]:
    shape = op.node.attrs["shape"]
    source = op.shape()[op.node.attrs.get("input_dim_idx", 0)]
    return replaced(shape, op.node.attrs.get("output_dim_idx", 0), source)


def _listed_values(op: Op) -> Array:
    names = "values", "fp32_values", "fp64_values", "int32_values", "int64_values", "bool_values"
    return np.array(listed(op, *names)).reshape(reshaping.result_shape(op))


def _pads(side: int) -> Any:
    return lambda op: listed(op, "paddings")[side::2]


def _expand_as(op: Op) -> Sequence[Dim]:
    return op.shape(1) if op.has(1) else unknown_dims(len(op.dims("target_shape")))


_DTYPE = element("dtype", default="float32")
_SHAPE = given("ShapeTensor", "ShapeTensorList", "shape", default=())

ABS = elementwise.ABS.but(dtypes=("dtype",)).reading(dtype=_magnitude_type)
DIVIDE = elementwise.DIVIDE.but(dtypes=("dtype",)).reading(dtype=_quotient_type)
FLOOR_DIVIDE = elementwise.binary("", _floor_divided, dims.floor_divide)
SCALE = Meaning("scale", "math", elementwise.POINTWISE, rule=same_shape, kernel=_scaled, symbolic=True)
RESHAPE = _with_old_shape(reshaping.RESHAPE.reading(shape=given("ShapeTensor", "Shape", "shape", default=())))
TRANSPOSE = _with_old_shape(reshaping.TRANSPOSE.reading(perm=given("axis", "perm")))
FLATTEN = _with_old_shape(reshaping.FLATTEN)
FLATTEN_RANGE = _with_old_shape(reshaping.FLATTEN.but(family="", rule=_flatten_range))
_AXES = given("AxesTensor", "AxesTensorList", "axes", "axis")
SQUEEZE = _with_old_shape(reshaping.SQUEEZE.but(family="", rule=_squeeze).reading(axes=_AXES))
UNSQUEEZE = _with_old_shape(reshaping.UNSQUEEZE.but(family="", rule=_unsqueeze).reading(axes=_AXES))
EXPAND = reshaping.EXPAND.reading(shape=_expansion).but(operands=(0,))
EXPAND_AS = Meaning("", "layout", rule=_expand_as)
_REPEATS = given(
    "RepeatTimes", "ExpandTimes", "repeat_times_tensor", "expand_times_tensor", "repeat_times", "expand_times"
)
TILE = reshaping.TILE.reading(repeats=_REPEATS, pads_rank=Fixed(True)).but(operands=(0,))
SLICE = indexing.SLICE.but(family="", rule=_slice, kernel=_sliced).reading(
    starts=given("StartsTensor", "StartsTensorList", "starts"),
    ends=given("EndsTensor", "EndsTensorList", "ends"),
    steps=given("StridesTensor", "StridesTensorList", "strides"),
)
GATHER = with_operands(indexing.GATHER.reading(axis=given("Axis", "axis")), _gather_operands).but(family="")
PAD = indexing.PAD.but(family="", kernel=None).reading(pads_begin=_pads(0), pads_end=_pads(1))
ARG_REDUCE = reduction.ARG_REDUCE.but(rule=_arg_reduce, dtypes=("dtype",)).reading(
    axis=given("axis"), dtype=lambda op: INT64 if (named := element("dtype")(op)) is None else named
)
REDUCE_SUM = reduced(reduction.REDUCE_SUM).but(dtypes=("dtype",)).reading(dtype=_sum_type)
CUMULATE = Meaning(
    "", "reduce", rule=lambda op: [dims.product(op.shape())] if op.param("flatten") else op.shape()
)
FILL = creation.FILL.reading(shape=_SHAPE, value=_constant_value, dtype=_DTYPE)
FILL_LIKE = FILL.but(family="", rule=same_shape).reading(dtype=element("dtype", like=0))
FILL_BATCH_LIKE = FILL.but(family="", rule=_batch_like, kernel=None)
INTEGERS = FILL.but(
    family="",
    category="constant",
    rule=lambda op: [len(op.node.attrs["value"])],
    kernel=lambda op: op.node.attrs["value"],
)
LISTED = FILL.but(family="", kernel=_listed_values, symbolic=False)
RANDOM = creation.RANDOM.reading(shape=_SHAPE, dtype=_DTYPE)
