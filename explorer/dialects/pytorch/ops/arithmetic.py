"""Ops that work element by element, casts, and reductions."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from explorer.dialects.pytorch.ops.arguments import (
    Typing,
    accumulated,
    argument,
    axis_of,
    complex_of,
    floating,
    known_dtype,
    listed,
    named,
    promoted,
    real,
    rows,
    stated_or,
    tensors,
    typed,
)
from explorer.dialects.pytorch.records import Port
from explorer.ir.dims import Dim
from explorer.ir.dtypes import BOOL, INT64, UINT8, DType
from explorer.ir.facts import Fact
from explorer.ir.types import Shape, Type
from explorer.ops import elementwise, linear, reduction
from explorer.ops.elementwise import broadcast_shapes, same_shape
from explorer.ops.meaning import Meaning, Trait
from explorer.ops.op import Op, Undecided, normal_axis, only_if

_PLAIN = elementwise.unary("")
_STEPPED = _PLAIN.but(traits=_PLAIN.traits | Trait.STEPPED)


def _broadcast(op: Op) -> Sequence[Dim]:
    return reduce(broadcast_shapes, map(op.shape, tensors(op)), Shape())


def _to_float(op: Op) -> DType:
    return floating(promoted(op))


def _on_operands(base: Meaning) -> Any:
    """Its kernel, where no type is promoted. A literal may stand for the second operand."""

    def kernel(op: Op) -> Any:
        dtype, attrs, inputs = known_dtype(op), op.node.attrs, list(op.inputs)
        if attrs.keys() - {"other"} or promoted(op) != dtype or op.results[0].dtype not in (dtype, BOOL):
            raise Undecided
        if not isinstance(other := attrs.get("other"), Port | None):
            array = np.array(other).astype(dtype)
            if array.item() != other:
                raise Undecided
            inputs.append(Fact(Type(dtype, Shape()), array))
        if any(fact is None or fact.type.dtype != dtype for fact in inputs):
            raise Undecided
        plain = Op(op.graph, op.node, base, inputs, exact=op.exact)
        plain.results, plain.partial = op.results, op.partial
        return base.compute(plain)

    return base.kernel and kernel


def _pointwise(base: Meaning, dtype: Typing = promoted) -> Meaning:
    return typed(base.but(rule=_broadcast, kernel=_on_operands(base)), dtype)


def _test(base: Meaning) -> Meaning:
    return _pointwise(base, lambda op: BOOL)


def _quotient_type(op: Op) -> DType:
    return promoted(op) if op.node.attrs.get("rounding_mode") else _to_float(op)


def _reduced_axes(op: Op) -> tuple[int, ...]:
    """A scalar may be reduced along the axis 0."""
    return listed(op, "dim") if op.fact().type.shape != () else ()


def _reducing(base: Meaning, dtype: Typing = known_dtype, *others: Any) -> Meaning:
    row = typed(base, stated_or(dtype), *others).reading(axes=_reduced_axes, keepdims=named("keepdim"))
    return only_if(lambda op: op.results[0].dtype == op.dtype(), row)


def _along_axis(op: Op) -> Shape:
    axis_of(op, default=-1)
    return op.shape()


def _truth_type(op: Op) -> DType:
    return UINT8 if known_dtype(op) == UINT8 else BOOL


def _real_type(op: Op) -> DType:
    return real(known_dtype(op))


def _loss(op: Op) -> Sequence[Dim]:
    """Reduction 0 is none."""
    return _broadcast(op) if argument(op, "reduction", 1) == 0 else ()


def _class_loss(op: Op) -> Sequence[Dim]:
    shape = op.shape()
    return (*shape[:1], *shape[2:]) if argument(op, "reduction", 1) == 0 and len(shape) > 1 else ()


def _without_axis(op: Op) -> Sequence[Dim]:
    shape = _broadcast(op)
    axis = normal_axis(argument(op, "dim", 1), max(len(shape), 1))
    return [*shape[:axis], *shape[axis + 1 :]]


_ACTIVATION = elementwise.ACTIVATION
_SUM_TYPE = stated_or(accumulated)
_CAST = elementwise.CAST.reading(to=named("dtype"))
_SOFTMAX = typed(linear.SOFTMAX, stated_or(known_dtype)).reading(axis=named("dim"))
_EXTREME = _reducing(reduction.REDUCE, known_dtype, INT64)
_DROPOUT = elementwise.DROPOUT.reading(training=named("train", 1), ratio=named("p"))

ROWS = {
    "add": _pointwise(elementwise.ADD),
    **rows("sub subtract", _pointwise(elementwise.SUBTRACT)),
    **rows("mul multiply", _pointwise(elementwise.MULTIPLY)),
    **rows("div divide true_divide", _pointwise(elementwise.DIVIDE, _to_float)),
    **rows("div.Tensor_mode div.Scalar_mode", _pointwise(_STEPPED, _quotient_type)),
    "floor_divide": _pointwise(_STEPPED),
    "remainder": _pointwise(elementwise.MODULO.but(defaults={"floored": True})),
    "fmod": _pointwise(elementwise.MODULO),
    "pow": _pointwise(elementwise.POWER.but(kernel=None)),
    **rows("minimum min.other", _pointwise(elementwise.MINIMUM)),
    **rows("maximum max.other", _pointwise(elementwise.MAXIMUM)),
    **rows("clamp clip clamp_min clamp_max", _pointwise(elementwise.CLIP.but(kernel=None))),
    **rows(
        "rsub fmin fmax addcmul addcdiv lerp gcd lcm heaviside nan_to_num nextafter frac", _pointwise(_PLAIN)
    ),
    **rows("__lshift__ __rshift__ bitwise_left_shift bitwise_right_shift", _pointwise(_PLAIN)),
    "square": _pointwise(_PLAIN, lambda op: INT64 if known_dtype(op) == BOOL else known_dtype(op)),
    **rows("bitwise_and __and__", _pointwise(elementwise.BITWISE_AND)),
    **rows("bitwise_or __or__", _pointwise(elementwise.BITWISE_OR)),
    **rows("bitwise_xor __xor__", _pointwise(elementwise.BITWISE_XOR)),
    "bitwise_not": _pointwise(elementwise.BITWISE_NOT),
    "eq": _test(elementwise.EQUAL),
    **rows("ne not_equal", _test(elementwise.NOT_EQUAL)),
    **rows("lt less", _test(elementwise.LESS)),
    **rows("le less_equal", _test(elementwise.LESS_EQUAL)),
    **rows("gt greater", _test(elementwise.GREATER)),
    **rows("ge greater_equal", _test(elementwise.GREATER_EQUAL)),
    "logical_and": _test(elementwise.AND.but(kernel=None)),
    "logical_or": _test(elementwise.OR.but(kernel=None)),
    "logical_xor": _test(elementwise.XOR.but(kernel=None)),
    "logical_not": _test(elementwise.NOT.but(kernel=None)),
    "isnan": _test(elementwise.IS_NAN),
    **rows("isinf isfinite isposinf isneginf isclose signbit", _test(_PLAIN)),
    "isin.Tensor_Tensor": Meaning("", "math", rule=same_shape, dtypes=(BOOL,)),
    **rows(
        "where.self where.ScalarSelf where.ScalarOther where.Scalar",
        _pointwise(elementwise.SELECT.but(kernel=None), lambda op: promoted(op, first=1)),
    ),
    "masked_fill": _pointwise(_PLAIN, known_dtype),
    **rows("neg negative", _pointwise(elementwise.NEGATE)),
    **rows("abs absolute", _pointwise(elementwise.ABS, _real_type)),
    **rows("sign sgn", _pointwise(elementwise.SIGN)),
    "floor": _pointwise(elementwise.FLOOR),
    "ceil": _pointwise(elementwise.CEIL),
    "round": _pointwise(elementwise.ROUND),
    **rows("trunc fix", _pointwise(_STEPPED)),
    "sqrt": _pointwise(elementwise.SQRT, _to_float),
    "reciprocal": _pointwise(elementwise.RECIPROCAL, _to_float),
    "exp": _pointwise(elementwise.EXP, _to_float),
    "log": _pointwise(elementwise.LOG, _to_float),
    "sin": _pointwise(elementwise.SIN, _to_float),
    "cos": _pointwise(elementwise.COS, _to_float),
    "erf": _pointwise(elementwise.ERF, _to_float),
    "tanh": _pointwise(elementwise.TANH, _to_float),
    **rows("sigmoid special_expit", _pointwise(elementwise.SIGMOID, _to_float)),
    **rows(
        """rsqrt exp2 expm1 log2 log10 log1p tan asin acos atan sinh cosh asinh acosh atanh erfc erfinv logit
        sinc lgamma digamma i0 atan2 hypot xlogy logaddexp copysign deg2rad rad2deg
        logaddexp2 special_erf special_expm1 special_log1p special_logit special_ndtr special_ndtri""",
        _pointwise(_PLAIN, _to_float),
    ),
    **rows("real imag", typed(_PLAIN, _real_type)),
    "angle": typed(_PLAIN, lambda op: floating(_real_type(op))),
    **rows("conj _conj conj_physical", _PLAIN),
    **rows("complex polar", _pointwise(_PLAIN, lambda op: complex_of(known_dtype(op)))),
    "relu": _pointwise(elementwise.RELU),
    "gelu": elementwise.GELU,
    **rows(
        """relu6 leaky_relu elu selu celu silu mish hardtanh hardsigmoid hardswish hardshrink softshrink
        softplus log_sigmoid threshold""",
        _ACTIVATION,
    ),
    **rows("prelu _prelu_kernel", _ACTIVATION.but(traits=Trait.PURE)),
    **rows("softmax _softmax _safe_softmax", _SOFTMAX),
    **rows("log_softmax _log_softmax", _SOFTMAX.but(family="")),
    **rows("dropout feature_dropout alpha_dropout feature_alpha_dropout native_dropout", _DROPOUT),
    **rows(
        "clone contiguous alias detach lift_fresh positive resolve_conj resolve_neg requires_grad",
        elementwise.IDENTITY,
    ),
    **rows("to _to_copy", _CAST),
    **rows("type_as to.other", _CAST.but(family="cast_like", kernel=None, dtypes=(1,))),
    "sum": _reducing(reduction.REDUCE_SUM, accumulated),
    "prod": _reducing(reduction.REDUCE_PRODUCT, accumulated),
    "mean": _reducing(reduction.REDUCE_MEAN),
    **rows("amax max", _reducing(reduction.REDUCE_MAX)),
    **rows("amin min", _reducing(reduction.REDUCE_MIN)),
    **rows("max.dim min.dim median.dim", _EXTREME),
    **rows("median aminmax nanmean", _reducing(reduction.REDUCE)),
    "nansum": _reducing(reduction.REDUCE, accumulated),
    "all": _reducing(reduction.REDUCE_ALL, _truth_type),
    "any": _reducing(reduction.REDUCE_ANY, _truth_type),
    **rows("argmax argmin count_nonzero", _reducing(reduction.REDUCE, lambda op: INT64)),
    "logsumexp": _reducing(reduction.REDUCE, lambda op: floating(known_dtype(op))),
    **rows("var std norm linalg_vector_norm linalg_norm", _reducing(reduction.REDUCE, _real_type)),
    **rows("var_mean std_mean", _reducing(reduction.REDUCE, _real_type, 0)),
    "cumsum": typed(reduction.CUMULATIVE_SUM.but(rule=_along_axis), _SUM_TYPE).reading(axis=named("dim")),
    "cumprod": typed(Meaning("", "reduce", rule=_along_axis), _SUM_TYPE),
    **rows("logcumsumexp cummax cummin sort", Meaning("", "reduce", rule=_along_axis, dtypes=(0, INT64))),
    "argsort": Meaning("", "reduce", rule=_along_axis, dtypes=(INT64,)),
    "cosine_similarity": typed(Meaning("", "reduce", rule=_without_axis), promoted),
    **rows("mse_loss l1_loss smooth_l1_loss huber_loss", typed(Meaning("", "reduce", rule=_loss), promoted)),
    **rows("cross_entropy_loss nll_loss_nd nll_loss", Meaning("", "reduce", rule=_class_loss)),
}
