"""Arithmetic on the single elements of tensors that hold dims.

A truth value is a dim that is 0 or 1. In a float tensor an element may be a `Ratio`, which is how
exporters write `floor(h * 0.5)`; that is exact for the sizes that float32 holds exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import Array
from explorer.ops.op import Undecided

_MAX_DENOMINATOR = 1 << 8


@dataclass(frozen=True, slots=True)
class Ratio:
    numerator: Dim
    denominator: int

    def __repr__(self) -> str:
        return f"({self.numerator}) / {self.denominator}"


def mapped(function: Callable[..., Any], *arrays: Array) -> Array:
    """The object array of `function` of each element, with broadcasting."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def fraction(element: Any, rounded: bool = False) -> tuple[Dim, int]:
    """A float element as a fraction. Thirds and the like are inexact, so serve only to be `rounded`."""
    if isinstance(element, Ratio):
        top, bottom = element.numerator, element.denominator
    else:
        top, bottom = element.as_integer_ratio() if isinstance(element, float) else (element, 1)
    if not (rounded and isinstance(element, Ratio)) and (bottom > _MAX_DENOMINATOR or bottom & (bottom - 1)):
        raise Undecided
    return top, bottom


def _ratio(top: Dim, bottom: int) -> Any:
    if isinstance(top, int):
        return top / bottom
    whole = dims.exact_quotient(top, bottom)
    return Ratio(top, bottom) if whole is None else whole


def add_floats(x: Any, y: Any, sign: int = 1) -> Any:
    (a, b), (c, d) = fraction(x), fraction(y)
    return _ratio(a * d + sign * c * b, b * d)


def multiply_floats(x: Any, y: Any) -> Any:
    (a, b), (c, d) = fraction(x), fraction(y)
    return _ratio(a * c, b * d)


def divide_floats(x: Any, y: Any) -> Any:
    (a, b), (c, d) = fraction(x), fraction(y)
    if not isinstance(c, int) or c <= 0:
        raise Undecided
    return _ratio(a * d, b * c)


def floor(element: Any) -> Dim:
    return dims.floor_divide(*fraction(element, rounded=True))


def ceil(element: Any) -> Dim:
    return dims.ceil_divide(*fraction(element, rounded=True))


def truncate(element: Any) -> Dim:
    return int(element) if isinstance(element, float) else truncated_divide(*fraction(element, rounded=True))


def truncated_divide(a: Dim, b: Dim) -> Dim:
    if dims.highest(b) <= 0 and b != 0:
        a, b = -a, -b
    if dims.lowest(b) < 0:
        return dims.ANY_INTEGER
    return dims.choose(-a, -dims.floor_divide(-a, b), dims.floor_divide(a, b))


def truncated_modulo(a: Dim, b: Dim) -> Dim:
    return a - b * truncated_divide(a, b)


def absolute(a: Dim) -> Dim:
    return dims.maximum(dims.maximum(a, -a), 0) if dims.is_anonymous(a) else dims.choose(-a, -a, a)


def power(a: Dim, b: Dim) -> Dim:
    if not isinstance(b, int) or not 0 <= b <= 8:
        raise Undecided
    return dims.product([a] * b)


def less(a: Dim, b: Dim) -> Dim:
    return dims.choose(b - a, 1, 0)


def less_equal(a: Dim, b: Dim) -> Dim:
    return dims.choose(a - b, 0, 1)


def equal(a: Dim, b: Dim) -> Dim:
    return 0 if dims.merge(a, b) is None else dims.choose(absolute(a - b), 0, 1)


def negation(a: Dim) -> Dim:
    return dims.choose(a, 0, 1)


def not_equal(a: Dim, b: Dim) -> Dim:
    return negation(equal(a, b))
