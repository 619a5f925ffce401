"""Ops that work element by element, and casts."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import BOOL, Array, DType, dtype_name
from explorer.ir.types import Shape
from explorer.ops import costs, elements
from explorer.ops.meaning import Category, Meaning, Trait
from explorer.ops.op import Conflict, Each, Kernel, Op, Undecided

POINTWISE = Trait.PURE | Trait.ELEMENTWISE
COMPARISONS = frozenset({"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"})

Function = Callable[..., Any]


def same_shape(op: Op) -> Shape:
    return op.shape(0)


def broadcast_shapes(a: Sequence[Dim], b: Sequence[Dim]) -> Sequence[Dim]:
    if a == b or not b:
        return a
    longer, shorter = (a, b) if len(a) >= len(b) else (b, a)
    result = list(longer)
    for axis, dim in enumerate(shorter, len(longer) - len(shorter)):
        stretched = dims.broadcast(result[axis], dim)
        if stretched is None:
            raise Conflict(f"cannot broadcast {Shape(a)!r} with {Shape(b)!r}")
        result[axis] = stretched
    return result


def broadcast_all(op: Op) -> Sequence[Dim]:
    return reduce(broadcast_shapes, map(op.shape, range(1, len(op.operands))), op.shape(0))


def check_dtypes(op: Op, first: int = 0) -> None:
    """The operands from `first` on must be of one element type."""
    seen: DType | None = None
    for fact in op.operands[first:]:
        dtype = None if fact is None else fact.type.dtype
        if dtype is not None and dtype is not seen:
            if seen is not None and seen != dtype:
                raise Conflict(f"needs one element type, but has {dtype_name(seen)} and {dtype_name(dtype)}")
            seen = dtype


def _broadcast_alike(op: Op) -> Sequence[Dim]:
    check_dtypes(op)
    return broadcast_all(op)


def _pair(op: Op) -> Sequence[Dim]:
    if len(op.operands) != 2:
        raise Conflict(f"needs 2 inputs, not {len(op.operands)}")
    return _broadcast_alike(op)


def kernel(numeric: Function, whole: Function | None = None, real: Function | None = None) -> Kernel:
    """A kernel from a numpy function and its like for dims in integer (`whole`) and float tensors."""

    def run(op: Op) -> Any:
        arrays = op.arrays()
        if all(array.dtype.kind in "iufb" for array in arrays):
            return numeric(*arrays)
        dtypes = [fact and fact.type.dtype for fact in op.operands]
        if not op.partial or any(dtype is None or dtype.kind not in "iufb" for dtype in dtypes):
            raise Undecided
        kinds = {dtype.kind for dtype in dtypes if dtype is not None}
        function = real if "f" in kinds else whole
        if function is None:
            raise Undecided
        arrays = [array.astype(np.int64) if array.dtype == BOOL else array for array in arrays]
        return fitted(elements.mapped(function, *arrays), op.results[0].dtype)

    return run


def fitted(array: Array, dtype: DType | None) -> Array:
    """Dims as elements of this type, unless they might wrap. Sizes are taken to fit in 32 bits."""
    if dtype is None or (dtype.kind == "f" and dtype.itemsize < 4):
        raise Undecided
    most = 1 << (8 * dtype.itemsize - 1 if dtype.kind != "f" else 24)
    if any(isinstance(number, int) and not -most <= number < most for number in array.flat):
        raise Undecided
    if dtype.kind == "u" or (dtype.kind == "i" and dtype.itemsize < 4):
        limits = np.iinfo(dtype)
        for dim in array.flat:
            if dims.lowest(dim) < limits.min or (dtype.itemsize < 4 and dims.highest(dim) > limits.max):
                raise Undecided
    return array


def unary(
    family: str,
    category: Category = "math",
    numeric: Function | None = None,
    whole: Function | None = None,
    real: Function | None = None,
) -> Meaning:
    run = numeric and kernel(numeric, whole, real)
    return Meaning(family, category, POINTWISE, rule=same_shape, kernel=run, symbolic=bool(whole or real))


def binary(
    family: str,
    numeric: Function | None = None,
    whole: Function | None = None,
    real: Function | None = None,
    commutes: bool = False,
) -> Meaning:
    traits = POINTWISE | Trait.COMMUTATIVE if commutes else POINTWISE
    run = numeric and kernel(numeric, whole, real)
    return Meaning(family, "math", traits, rule=_pair, kernel=run, symbolic=whole is not None)


def variadic(family: str, numeric: Function | None = None, whole: Function | None = None) -> Meaning:
    return binary(family, numeric, whole).but(rule=_broadcast_alike)


def _predicate(family: str, numeric: Function, whole: Function, commutes: bool = False) -> Meaning:
    return binary(family, numeric, whole, commutes=commutes).but(dtypes=(BOOL,))


def _folding(function: Function) -> Function:
    return lambda *operands: reduce(function, operands)


def _of_floats(function: Function) -> Function:
    """Computed in double precision and then rounded, which is within an ulp or two of any runtime."""

    def run(array: Array) -> Any:
        if array.dtype.kind != "f":
            raise Undecided
        return function(array.astype(np.float64))

    return run


def approximate(base: Meaning) -> Meaning:
    """Inference follows only the results that need no rounding: a Floor could make a size of the last bit."""

    def run(op: Op) -> Any:
        if not base.symbolic and op.array().dtype.hasobject:
            raise Undecided
        found = np.asarray(base.compute(op))
        if op.partial and found.dtype.kind == "f" and (found != found.astype(np.float32)).any():
            raise Undecided
        return found

    return base.but(traits=base.traits | Trait.APPROXIMATE, kernel=run, symbolic=True)


def _stepped(base: Meaning) -> Meaning:
    return base.but(traits=base.traits | Trait.STEPPED)


def _without_nans(function: Function) -> Function:
    """Runtimes differ on what a NaN does here."""

    def run(*arrays: Array) -> Any:
        if any(np.isnan(array).any() for array in arrays):
            raise Undecided
        return function(*arrays)

    return run


def _checked_divisor(b: Array) -> Array:
    if not b.all():
        raise Undecided
    return b


def _truncated_divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, _checked_divisor(b))) // b


def _floored_divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else a // _checked_divisor(b)


def _floored_whole(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        raise Undecided
    return a // _checked_divisor(b)


def _power(a: Array, b: Array) -> Any:
    if b.dtype.kind in "iu" and (b != b.astype(np.float64).astype(b.dtype)).any():
        raise Undecided  # Rounding would lose whether it is odd.
    result = np.power(a.astype(np.float64), b.astype(np.float64))
    if a.dtype.kind != "f":
        is_exact = (result % 1 == 0) & (abs(result) < min(np.iinfo(a.dtype).max, 2**53))
        if not is_exact.all():
            raise Undecided
    return result


def _by_rounding(truncated: Kernel, floored: Kernel) -> Kernel:
    return lambda op: (floored if op.param("floored") else truncated)(op)


def _select(op: Op) -> Sequence[Dim]:
    check_dtypes(op, 1)
    return broadcast_all(op)


def _clip(op: Op) -> Array:
    array, dtype = op.array(), op.dtype()
    if dtype is None or dtype.kind not in "iuf":
        raise Undecided
    # onnxruntime takes the largest finite number for a limit that is not given.
    if array.dtype.kind == "f" and np.isinf(array).any() and not (op.dims("min") and op.dims("max")):
        raise Undecided
    for name, numeric, whole in ("min", np.maximum, dims.maximum), ("max", np.minimum, dims.minimum):
        for limit in op.dims(name):
            if not array.dtype.hasobject and isinstance(limit, int | float):
                array = _without_nans(numeric)(array, np.array(limit, array.dtype))
            elif dtype.kind == "i" and op.partial:
                array = elements.mapped(whole, array, np.array(limit, object))
            else:
                raise Undecided
    return array


def _cast(op: Op) -> Any:
    array, source, target = op.array(), op.dtype(), op.results[0].dtype
    if source is None or target is None:
        raise Undecided
    if source == target:
        return array
    if not (_casts_plainly(source) and _casts_plainly(target)):
        raise Undecided
    if array.dtype.hasobject:
        if target.kind == "b":
            return elements.mapped(lambda x: elements.not_equal(elements.fraction(x)[0], 0), array)
        if source.kind == "f" and target.kind != "f":
            array = elements.mapped(elements.truncate, array)
        return fitted(array, target)
    if source.kind == "f" and target.kind in "iu":
        limits, wide = np.iinfo(target), array.astype(np.float64)
        if not ((wide > limits.min - 1) & (wide < limits.max + 1)).all():
            raise Undecided
    if source.itemsize == 8 and target == np.float16:
        return array.astype(np.float32)  # Runtimes round twice.
    return array.astype(target)


def _casts_plainly(dtype: DType) -> bool:
    """Runtimes saturate and round 8-bit floats in ways of their own."""
    return dtype.kind in "iub" or (dtype.kind == "f" and dtype.itemsize > 1)


def _identity(op: Op) -> Each:
    return Each(op.operands)


IDENTITY = Meaning("identity", "layout", POINTWISE, rule=_identity, kernel=Op.arrays, symbolic=True)
# Parameters: training, ratio; keeps_all, if outside training its mask is sure to be all true.
DROPOUT = Meaning(
    "dropout",
    "layer",
    Trait.RANDOM,
    rule=same_shape,
    dtypes=(0, BOOL),
    defaults={"training": 0},
    flops=costs.free,
)
# Parameter: to.
CAST = Meaning("cast", "data", POINTWISE, rule=same_shape, kernel=_cast, symbolic=True, dtypes=("to",))
# Parameters: min, max.
CLIP = Meaning("clip", "activation", POINTWISE, rule=same_shape, kernel=_clip, symbolic=True)
ACTIVATION = unary("", "activation")
SHAPE_PRESERVING = Meaning("", "math", rule=same_shape)

ADD = binary("add", np.add, operator.add, elements.add_floats, commutes=True)
SUBTRACT = binary("subtract", np.subtract, operator.sub, lambda x, y: elements.add_floats(x, y, -1))
MULTIPLY = binary("multiply", np.multiply, operator.mul, elements.multiply_floats, commutes=True)
# Parameter of these two: floored, if integers round down rather than towards zero.
DIVIDE = binary("divide").but(
    symbolic=True,
    kernel=_by_rounding(
        kernel(_truncated_divide, elements.truncated_divide, elements.divide_floats),
        kernel(_floored_divide, dims.floor_divide, elements.divide_floats),
    ),
)
MODULO = _stepped(binary("modulo")).but(
    symbolic=True,
    kernel=_by_rounding(
        kernel(lambda a, b: np.fmod(a, _checked_divisor(b)), elements.truncated_modulo),
        kernel(lambda a, b: np.mod(a, _checked_divisor(b)), dims.modulo),
    ),
)
FLOOR_DIVIDE = binary("", _floored_whole, dims.floor_divide)
POWER = approximate(binary("power", _power, elements.power)).but(rule=broadcast_all)
SUM = variadic("sum", _folding(np.add), _folding(operator.add))
MINIMUM = variadic("minimum", _without_nans(_folding(np.minimum)), _folding(dims.minimum))
MAXIMUM = variadic("maximum", _without_nans(_folding(np.maximum)), _folding(dims.maximum))
SELECT = binary("select", np.where, dims.choose).but(rule=_select, dtypes=(1,))

EQUAL = _predicate("equal", np.equal, elements.equal, commutes=True)
NOT_EQUAL = _predicate("not_equal", np.not_equal, elements.not_equal, commutes=True)
LESS = _predicate("less", np.less, elements.less)
LESS_EQUAL = _predicate("less_equal", np.less_equal, elements.less_equal)
GREATER = _predicate("greater", np.greater, lambda a, b: elements.less(b, a))
GREATER_EQUAL = _predicate("greater_equal", np.greater_equal, lambda a, b: elements.less_equal(b, a))
AND = _predicate("and", np.logical_and, dims.minimum, commutes=True)
OR = _predicate("or", np.logical_or, dims.maximum, commutes=True)
XOR = _predicate("xor", np.logical_xor, elements.not_equal, commutes=True)
NOT = unary("not", "math", np.logical_not, elements.negation)
IS_NAN = unary("is_nan", "math", np.isnan).but(dtypes=(BOOL,))
BITWISE_AND = binary("bitwise_and", np.bitwise_and, commutes=True)
BITWISE_OR = binary("bitwise_or", np.bitwise_or, commutes=True)
BITWISE_XOR = binary("bitwise_xor", np.bitwise_xor, commutes=True)
BITWISE_NOT = unary("bitwise_not", "math", np.invert)

NEGATE = unary("negate", "math", np.negative, operator.neg, lambda x: elements.multiply_floats(x, -1))
ABS = unary("abs", "math", np.abs, elements.absolute)
SIGN = _stepped(unary("sign", "math", _without_nans(np.sign)))
FLOOR = _stepped(unary("floor", "math", np.floor, lambda dim: dim, elements.floor))
CEIL = _stepped(unary("ceil", "math", np.ceil, lambda dim: dim, elements.ceil))
ROUND = _stepped(unary("round", "math", _of_floats(np.rint)))  # Halves go to even.
SQRT = unary("sqrt", "math", _of_floats(np.sqrt))
RECIPROCAL = unary("reciprocal", "math", _of_floats(np.reciprocal))
EXP = approximate(unary("exp", "math", _of_floats(np.exp)))
LOG = approximate(unary("log", "math", _of_floats(np.log)))
SIN = approximate(unary("sin", "math", _of_floats(np.sin)))
COS = approximate(unary("cos", "math", _of_floats(np.cos)))
ERF = unary("erf")
TANH = approximate(unary("tanh", "activation", _of_floats(np.tanh)))
SIGMOID = unary("sigmoid", "activation")
GELU = unary("gelu", "activation")
RELU = unary("relu", "activation", _without_nans(lambda x: np.maximum(x, 0)), lambda x: dims.maximum(x, 0))
