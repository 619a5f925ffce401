"""Python's arithmetic on sizes, and the ops between tensors and Python's numbers."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dialects.pytorch.ops.arguments import (
    FLOAT64,
    argument,
    axis_of,
    known_dtype,
    number_type,
    tensors,
)
from explorer.ir import dims
from explorer.ir.dtypes import BOOL, INT64, DType, is_float
from explorer.ir.facts import Fact
from explorer.ir.types import Shape, Type
from explorer.ops import creation, elements
from explorer.ops.meaning import UNTOLD, Meaning, Trait
from explorer.ops.op import Op, Undecided

Function = Callable[..., Any]
_WIDEST_SHIFT = 62


def _number(dtype: DType, value: Any) -> Fact:
    scalar = Type(dtype, Shape())
    if value is None or value is dims.ANY_INTEGER or (isinstance(value, int) and abs(value) >> 63):
        return Fact(scalar)
    return Fact(scalar, np.array(value, dtype if isinstance(value, int | float) else object))


def _python(whole: Function | None, real: Function | None = None, dtype: DType | None = None) -> Meaning:
    """From its function of dims, and that of floats, which may be fractions of dims."""

    def rule(op: Op) -> Fact:
        if tensors(op):  # `torch.compile` leaves Python's operators on tensors.
            raise Undecided
        names = list(op.node.attrs)
        kinds = {number_type(op, name).kind for name in names}
        result = (FLOAT64 if "f" in kinds else INT64) if dtype is None else dtype
        function = real if "f" in kinds else whole
        try:
            given = [argument(op, name) for name in names]
            return _number(result, function and function(*(+x if type(x) is bool else x for x in given)))
        except (Undecided, ArithmeticError):
            return _number(result, None)

    return Meaning("", "shape", rule=rule, dtypes=(UNTOLD,))


def _of_floats(plain: Function, fractions: Function | None = None) -> Function:
    def run(*given: Any) -> Any:
        if all(isinstance(each, int | float) for each in given):
            return plain(*given)
        return fractions and fractions(*given)

    return run


def _logical(whole: Function) -> Meaning:
    """On integers, & and | work bit by bit, which is not followed."""
    of_truths, of_integers = _python(whole, dtype=BOOL), _python(None)

    def rule(op: Op) -> Any:
        are_truths = all(number_type(op, name) == BOOL for name in op.node.attrs)
        return (of_truths if are_truths else of_integers).infer(op)

    return of_truths.but(rule=rule)


def _power_of_two(bits: Any) -> int:
    if not isinstance(bits, int) or not 0 <= bits <= _WIDEST_SHIFT:
        raise Undecided
    return 1 << bits


def _sum(op: Op) -> Fact:
    (terms,) = (argument(op, name) for name in op.node.attrs)
    return _number(INT64, sum(terms))


def _item(op: Op) -> Fact:
    dtype, content = known_dtype(op), op.fact().content
    if dtype.kind == "c":
        raise Undecided
    number = BOOL if dtype == BOOL else FLOAT64 if is_float(dtype) else INT64
    return _number(number, None if content is None else content.item())


def _same(number: Any) -> Any:
    return number


def _rounding(plain: Function, fractions: Function | None) -> Meaning:
    def finite(number: float) -> Any:
        return plain(number) if math.isfinite(number) else None

    return _python(_same, _of_floats(finite, fractions), INT64)


_QUOTIENT = _of_floats(operator.truediv, elements.divide_floats)
_TRUNCATE = _rounding(math.trunc, elements.truncate)

PYTHON_ROWS = {
    "add": _python(operator.add, _of_floats(operator.add, elements.add_floats)),
    "sub": _python(operator.sub, _of_floats(operator.sub, lambda a, b: elements.add_floats(a, b, -1))),
    "mul": _python(operator.mul, _of_floats(operator.mul, elements.multiply_floats)),
    "truediv": _python(_QUOTIENT, _QUOTIENT, FLOAT64),
    "floordiv": _python(dims.floor_divide),
    "mod": _python(dims.modulo),
    "pow": _python(elements.power),
    "neg": _python(operator.neg, _of_floats(operator.neg, lambda a: elements.multiply_floats(a, -1))),
    "pos": _python(_same, _same),
    "abs": _python(elements.absolute),
    "lshift": _python(lambda a, bits: a * _power_of_two(bits)),
    "rshift": _python(lambda a, bits: dims.floor_divide(a, _power_of_two(bits))),
    "eq": _python(elements.equal, dtype=BOOL),
    "ne": _python(elements.not_equal, dtype=BOOL),
    "lt": _python(elements.less, dtype=BOOL),
    "le": _python(elements.less_equal, dtype=BOOL),
    "gt": _python(lambda a, b: elements.less(b, a), dtype=BOOL),
    "ge": _python(lambda a, b: elements.less_equal(b, a), dtype=BOOL),
    "and_": _logical(dims.minimum),
    "or_": _logical(dims.maximum),
    "sym_not": _python(elements.negation, dtype=BOOL),
    "sym_ite": _python(dims.choose),
    "sym_min": _python(dims.minimum),
    "sym_max": _python(dims.maximum),
    "sym_sum": _python(None).but(rule=_sum),
    "sym_float": _python(_same, _same, FLOAT64),
    "_sym_sqrt": _python(None, dtype=FLOAT64),
    "sym_int": _TRUNCATE,
    "trunc": _TRUNCATE,
    "floor": _rounding(math.floor, elements.floor),
    "ceil": _rounding(math.ceil, elements.ceil),
    "round": _rounding(round, None),
}

_SIZE = creation.SIZE_OF.but(rule=lambda op: _number(INT64, op.shape()[axis_of(op)]), kernel=None)
_ITEM = Meaning("", "shape", rule=_item, dtypes=(UNTOLD,))
_CHECK = Meaning("", "shape", Trait.SINK)

ROWS = {
    **dict.fromkeys(("sym_size.int", "size.int"), _SIZE),
    **dict.fromkeys(("sym_numel", "numel"), creation.SIZE_OF),
    **dict.fromkeys(("item", "_local_scalar_dense"), _ITEM),
    **dict.fromkeys(("_assert_scalar", "_assert_async", "sym_constrain_range"), _CHECK),
    "sym_constrain_range_for_size": _CHECK,
    # It only repeats the type that the capture saw.
    "_assert_tensor_metadata": Meaning("", "shape", Trait.PURE | Trait.READS_TYPE_ONLY),
}
