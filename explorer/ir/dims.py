"""Dimensions: an integer, an expression over named symbols, or an anonymous interval.

Dims add, subtract and multiply with the usual operators. Expressions are kept in a canonical form, so
`==` on two dims that are not anonymous proves them equal in every run. `!=` proves nothing.
A symbol stands for any size within its bounds, 0 and 1 included.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, cast

from explorer.ir.dim_bounds import at_least, highest, lowest
from explorer.ir.dim_calls import (
    broadcast,
    ceil_divide,
    choose,
    exact_quotient,
    floor_divide,
    maximum,
    merge,
    minimum,
    modulo,
    product,
    solve,
    substitute,
    symbol_atoms,
)
from explorer.ir.polynomial import INFINITY, Dim, SymbolicDim, atom, between, is_anonymous, of_atom, sole_atom

__all__ = [
    "ANY_INTEGER", "UNKNOWN_DIM", "Dim", "SymbolicDim", "at_least", "bounds", "broadcast", "ceil_divide",
    "choose", "evaluate", "exact_quotient", "floor_divide", "highest", "interval", "is_anonymous",
    "is_resolved", "join", "loosened", "lowest", "maximum", "merge", "minimum", "modulo", "parse", "product",
    "relaxes", "same", "solve", "substitute", "symbol", "symbol_atoms", "symbol_name", "symbols", "up_to",
    "with_sizes",
]  # fmt: skip

UNKNOWN_DIM = cast(SymbolicDim, between(0, INFINITY))
ANY_INTEGER = cast(SymbolicDim, between(-INFINITY, INFINITY))  # An element of a tensor, rather than a size.

_MAX_EXPRESSION = 400  # Characters.


def symbol(name: str, lower: int = 0, upper: int | None = None, origin: int | None = None) -> SymbolicDim:
    """The dim called `name`. Inference gives `origin`, a value's id, to the symbols that it makes up."""
    return cast(SymbolicDim, of_atom(atom(name, lower, INFINITY if upper is None else upper, origin)))


def interval(lower: int = 0, upper: int | None = None) -> Dim:
    """A nameless dim known only by its bounds."""
    return between(lower, INFINITY if upper is None else upper)


def bounds(dim: Dim) -> tuple[int, int | None]:
    """The least and greatest size that the dim can be; None if it has no greatest."""
    if isinstance(dim, int):
        return dim, dim
    high = highest(dim)
    return int(max(lowest(dim), 0)), None if high == INFINITY else int(high)


def loosened(dim: Dim) -> Dim:
    """A nameless size with the dim's bounds."""
    return interval(*bounds(dim))


def up_to(dim: Dim) -> Dim:
    """A nameless size that is at most the dim."""
    return interval(0, bounds(dim)[1])


def same(a: Dim, b: Dim) -> bool:
    """Whether the two are proven equal in every run."""
    return a == b and not is_anonymous(a)


def join(a: Dim, b: Dim) -> Dim:
    """A dim that holds whichever of the two turns out true."""
    return a if a == b else between(min(lowest(a), lowest(b)), max(highest(a), highest(b)))


def relaxes(a: Dim, b: Dim) -> bool:
    """Whether every size that `b` allows, `a` allows too."""
    return a == b or (is_anonymous(a) and lowest(a) <= bounds(b)[0] and highest(b) <= highest(a))


def symbol_name(dim: Dim) -> str | None:
    """The name of a dim that is one bare symbol."""
    part = sole_atom(dim)
    return part.text if part is not None and part.function is None else None


def symbols(dim: Dim) -> set[str]:
    return {part.text for part in symbol_atoms(dim)}


def is_resolved(dim: Dim) -> bool:
    """Whether the dim follows from the sizes of the model's inputs alone."""
    return not is_anonymous(dim) and all(part.origin is None for part in symbol_atoms(dim))


def with_sizes(dim: Dim, sizes: Mapping[str, int]) -> Dim:
    """The dim once the symbols that `sizes` settles are numbers."""
    known = {name: operator.index(size) for name, size in sizes.items()}
    found = {part: parse(part.text, known) for part in symbol_atoms(dim)}
    return substitute(dim, {part: size for part, size in found.items() if size is not None})


def evaluate(dim: Dim, sizes: Mapping[str, int]) -> int | None:
    result = dim if isinstance(dim, int) else with_sizes(dim, sizes)
    return result if isinstance(result, int) and result >= 0 else None


def parse(text: str, names: Mapping[str, Dim]) -> Dim | None:
    """The dim that `text` spells out over `names`, or None if it is no such expression."""
    if text in names:
        return names[text]
    if len(text) > _MAX_EXPRESSION or text.isidentifier():
        return None
    try:
        return _parsed(ast.parse(text.strip(), mode="eval").body, names)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError, RecursionError):
        return None


_OPERATORS: dict[type, Callable[[Any, Any], Dim]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: floor_divide,
    ast.Mod: modulo,
}  # fmt: skip
_CALLS: dict[str, Callable[[Any, Any], Any]] = {"min": minimum, "max": maximum, "mod": modulo}
_ROUNDINGS = {"floor": floor_divide, "ceil": ceil_divide, "ceiling": ceil_divide}


def _parsed(tree: ast.expr, names: Mapping[str, Dim]) -> Dim:
    match tree:
        case ast.Constant(value=int(number)) if not isinstance(number, bool):
            return number
        case ast.Name(id=name):
            return names[name]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_parsed(operand, names)
        case ast.BinOp(left=ast.Name(id=name), op=ast.Pow(), right=ast.Constant(value=int(power))) if (
            power < 5
        ):
            return product([names[name]] * power)
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_parsed(left, names), _parsed(right, names))
        case ast.IfExp(test=ast.Compare(left=left, ops=[ast.Gt()], comparators=[right])):
            test = _parsed(left, names) - _parsed(right, names)
            return choose(test, _parsed(tree.body, names), _parsed(tree.orelse, names))
        case ast.Call(func=ast.Name(id=name), args=[argument]) if name in _ROUNDINGS:
            return _ROUNDINGS[name](*_fraction(argument, names))
        case ast.Call(func=ast.Name(id=name), args=[_, _, *_] as arguments):
            function = _stretched if name == "broadcast" else _CALLS[name.lower()]
            return reduce(function, [_parsed(argument, names) for argument in arguments])
    raise ValueError("not an expression of dims")


def _stretched(a: Dim, b: Dim) -> Dim:
    result = broadcast(a, b)
    if result is None:
        raise ValueError("the sizes do not broadcast")
    return result


def _fraction(tree: ast.expr, names: Mapping[str, Dim]) -> tuple[Dim, Dim]:
    """The numerator and denominator inside `floor(h/2 + 1/2)`, as sympy-based exporters write it."""
    if not (isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub | ast.Mult | ast.Div)):
        return _parsed(tree, names), 1
    (a, b), (c, d) = _fraction(tree.left, names), _fraction(tree.right, names)
    if isinstance(tree.op, ast.Mult):
        return a * c, b * d
    return (
        (a * d, b * c) if isinstance(tree.op, ast.Div) else (_OPERATORS[type(tree.op)](a * d, c * b), b * d)
    )
