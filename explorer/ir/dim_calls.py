"""The functions of dims that are not polynomials, each simplified as far as can be proven."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

from explorer.ir.dim_bounds import at_least, highest, lowest
from explorer.ir.polynomial import (
    INFINITY,
    Atom,
    Bound,
    Dim,
    Function,
    Monomial,
    SymbolicDim,
    Terms,
    atom,
    between,
    is_anonymous,
    of_atom,
    operand_text,
    polynomial,
    remembered,
    rough_bounds,
    sole_atom,
    terms_of,
)


def product(factors: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for factor in factors:
        result = result * factor
    return result


def floor_divide(a: Dim, b: Dim) -> Dim:
    """`a // b` in the runs where `b` is not 0."""
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    return _divide_by_number(a, b) if isinstance(b, int) else _divide_by_dim(a, b)


def ceil_divide(a: Dim, b: Dim) -> Dim:
    return floor_divide(a + b - 1, b) if lowest(b) >= 0 else -floor_divide(-a, b)


def modulo(a: Dim, b: Dim) -> Dim:
    return a - b * floor_divide(a, b)


@remembered
def _divide_by_number(a: Dim, b: int) -> Dim:
    if b < 0:
        return floor_divide(-a, -b)
    if b == 1:
        return a
    if is_anonymous(a):
        return between(_floor(lowest(a), b), _floor(highest(a), b))
    whole = polynomial({monomial: factor // b for monomial, factor in terms_of(a).items()})
    rest = {monomial: factor % b for monomial, factor in terms_of(a).items() if factor % b}
    common = math.gcd(b, *(factor for monomial, factor in rest.items() if monomial))
    rest, b = {monomial: factor // common for monomial, factor in rest.items()}, b // common
    dividend = polynomial(rest)
    for monomial, factor in rest.items():
        if factor == 1 and len(monomial) == 1 and monomial[0].function == "//":
            inner, divisor = monomial[0].arguments
            if isinstance(divisor, int):
                return whole + floor_divide(inner + (dividend - of_atom(monomial[0])) * divisor, divisor * b)
    low, high = _floor(lowest(dividend), b), _floor(highest(dividend), b)
    return whole + _call("//", (dividend, b), low, high)


def _floor(bound: Bound, divisor: int) -> Bound:
    return bound // divisor if isinstance(bound, int) else bound


@remembered
def _divide_by_dim(a: Dim, b: SymbolicDim) -> Dim:
    if not is_anonymous(a) and b.terms:
        common = math.gcd(*terms_of(a).values(), *b.terms.values())
        if common > 1:
            return floor_divide(floor_divide(a, common), floor_divide(b, common))
        content = math.gcd(*b.terms.values())
        quotient = exact_quotient(a, floor_divide(b, content))
        if quotient is not None:
            return floor_divide(quotient, content)
        shared = reduce(Counter.__and__, map(Counter, (*terms_of(a), *b.terms)))
        if shared:
            return floor_divide(_cancel(terms_of(a), shared), _cancel(b.terms, shared))
    if lowest(a) >= 0 and lowest(b) >= 0:
        return _call("//", (a, b), 0, highest(a))
    return _call("//", (a, b), -INFINITY, INFINITY)


def _cancel(terms: Terms, shared: Counter[Atom]) -> Dim:
    return polynomial({tuple((Counter(monomial) - shared).elements()): terms[monomial] for monomial in terms})


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """`q` such that `a` is `q * b` term for term, if there is one."""

    def order(monomial: Monomial) -> tuple[object, ...]:
        return len(monomial), [part.key for part in reversed(monomial)]

    if is_anonymous(b) or b == 0:
        return None
    lead = max(terms_of(b), key=order)
    quotient: Dim = 0
    while a != 0:
        if is_anonymous(a):
            return None
        top = max(terms_of(a), key=order)
        factor, remainder = divmod(terms_of(a)[top], terms_of(b)[lead])
        if remainder or Counter(lead) - Counter(top):
            return None
        term = _cancel({top: factor}, Counter(lead))
        quotient, a = quotient + term, a - term * b
    return quotient


def minimum(a: Dim, b: Dim) -> Dim:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else _extreme("min", a, b)


def maximum(a: Dim, b: Dim) -> Dim:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else _extreme("max", a, b)


@remembered
def _extreme(function: Function, a: Dim, b: Dim) -> Dim:
    def beats(x: Dim, y: Dim) -> bool:
        return at_least(x, y) if function == "max" else at_least(y, x)

    if beats(a, b):
        return a
    if beats(b, a):
        return b
    kept = _unbeaten(function, a, b, beats)
    pick = max if function == "max" else min
    return _call(function, kept, pick(map(lowest, kept)), pick(map(highest, kept)))


def _unbeaten(function: Function, a: Dim, b: Dim, beats: Callable[[Dim, Dim], bool]) -> tuple[Dim, ...]:
    """The arguments of `function(a, b)`, flattened and sorted, less those that another makes idle."""
    arguments = [*_arguments(function, a), *_arguments(function, b)]
    kept: list[Dim] = []
    for dim in sorted(arguments, key=lambda dim: (isinstance(dim, int), len(str(dim)), str(dim))):
        if not any(beats(other, dim) for other in kept):
            kept = [*(other for other in kept if not beats(dim, other)), dim]
    return tuple(kept)


def _arguments(function: Function, dim: Dim) -> tuple[Dim, ...]:
    part = sole_atom(dim)
    return part.arguments if part is not None and part.function == function else (dim,)


def choose(test: Dim, then: Dim, otherwise: Dim) -> Dim:
    """`then` where `test > 0`, else `otherwise`."""
    if lowest(test) > 0 or (then == otherwise and not is_anonymous(then)):
        return then
    if highest(test) <= 0:
        return otherwise
    if lowest(test) == 0 and (at_zero := solve(test, 0)) and substitute(then - otherwise, at_zero) == 0:
        return then
    flag = sole_atom(test)
    if flag is not None and flag.function == "if" and flag.arguments[1:] in ((1, 0), (0, 1)):
        return choose(flag.arguments[0], *((then, otherwise) if flag.arguments[1] else (otherwise, then)))
    low, high = min(lowest(then), lowest(otherwise)), max(highest(then), highest(otherwise))
    if then == test:
        low = min(1, lowest(otherwise))
    return _call("if", (test, then, otherwise), low, high)


def broadcast(a: Dim, b: Dim) -> Dim | None:
    """The size that `a` and `b` stretch to, in the runs where they can. None if they never can."""
    if a == b or b == 1:
        return a
    return b if a == 1 else _broadcast(a, b)


@remembered
def _broadcast(a: Dim, b: Dim) -> Dim | None:
    if not _may_be_one(a) and not _may_be_one(b):
        return merge(a, b)
    for fixed in a, b:
        if not _may_be_one(fixed):
            return fixed
    kept = _unbeaten("broadcast", a, b, _absorbs)
    return _call("broadcast", kept, min(map(lowest, kept)), max(map(highest, kept)))


def _may_be_one(dim: Dim) -> bool:
    if isinstance(dim, int):
        return dim == 1
    step = math.gcd(*(factor for monomial, factor in dim.terms.items() if monomial)) or 1
    return (1 - dim.terms.get((), 0)) % step == 0 and lowest(dim) <= 1 <= highest(dim)


def _absorbs(a: Dim, b: Dim) -> bool:
    """Whether `b` is 1 whenever `a` is, so that `a` is never the one stretched."""
    if is_anonymous(a) or is_anonymous(b):
        return False
    if a == b or (lowest(b) >= 1 and at_least(a, b)):
        return True
    solved = solve(a, 1)
    return solved is not None and substitute(b, solved) == 1


def solve(dim: Dim, target: int) -> dict[Atom, Dim] | None:
    """What atoms must be for `dim` to equal `target`, where that is plain."""
    if isinstance(dim, int) or not dim.terms:
        return None
    varying = {monomial: factor for monomial, factor in dim.terms.items() if monomial}
    wanted = target - dim.terms.get((), 0)
    if len(varying) == 1:
        ((monomial, factor),) = varying.items()
        if len(monomial) == 1:
            return None if wanted % factor else {monomial[0]: wanted // factor}
        if wanted == factor and all(part.low >= 0 for part in monomial):
            return dict.fromkeys(monomial, 1)
    if wanted == 0 and all(len(m) == 1 and m[0].low >= 0 and factor > 0 for m, factor in varying.items()):
        return {monomial[0]: 0 for monomial in varying}
    return None


def merge(a: Dim, b: Dim) -> Dim | None:
    """The best description of a size that is both `a` and `b`. None if nothing is."""
    if a == b:
        return a
    if not (_can_be(a, b) or _can_be(b, a)) and (at_least(a, b + 1) or at_least(b, a + 1)):
        return None
    if is_anonymous(a) and is_anonymous(b):
        return between(max(lowest(a), lowest(b)), min(highest(a), highest(b)))
    return min(a, b, key=_obscurity)


def _can_be(free: Dim, other: Dim) -> bool:
    """Whether it is a symbol that is free to take the other's size, as most that files store are."""
    part = sole_atom(free)
    if part is None or part.function or part.high < INFINITY:
        return False
    return part not in symbol_atoms(other) and (
        rough_bounds(other)[0] >= part.low or highest(other) >= part.low
    )


def _obscurity(dim: Dim) -> tuple[int, ...]:
    if isinstance(dim, int):
        return (0,)
    return 1, not dim.terms, any(part.origin is not None for part in symbol_atoms(dim)), dim.weight


@remembered
def symbol_atoms(dim: Dim) -> frozenset[Atom]:
    found: set[Atom] = set()
    for monomial in terms_of(dim):
        for part in monomial:
            found.update(*(map(symbol_atoms, part.arguments) if part.function else [[part]]))
    return frozenset(found)


def substitute(dim: Dim, replacements: Mapping[Atom, Dim]) -> Dim:
    """The dim with atoms replaced. It is anonymous where that leaves it with no meaning."""
    if isinstance(dim, int) or not dim.terms:
        return dim

    def replaced(part: Atom) -> Dim:
        if part in replacements or part.function is None:
            return replacements.get(part, of_atom(part))
        first, *rest = (substitute(argument, replacements) for argument in part.arguments)
        if part.function == "if":
            return choose(first, *rest)
        for other in rest:
            result = None if part.function == "//" and other == 0 else _BINARY[part.function](first, other)
            first = between(part.low, part.high) if result is None else result
        return first

    return sum(factor * product(map(replaced, monomial)) for monomial, factor in dim.terms.items())


_BINARY: dict[str, Callable[[Dim, Dim], Dim | None]] = {
    "//": floor_divide, "min": minimum, "max": maximum, "broadcast": broadcast,
}  # fmt: skip


def _call(function: Function, arguments: tuple[Dim, ...], low: Bound, high: Bound) -> Dim:
    if len(arguments) == 1:
        return arguments[0]
    if low == high or any(map(is_anonymous, arguments)):
        return between(low, high)
    if function == "//":
        text = " // ".join(map(operand_text, arguments))
    elif function == "if":
        text = "{1} if {0} > 0 else {2}".format(*map(operand_text, arguments))
    else:
        text = f"{function}({', '.join(map(str, arguments))})"
    return of_atom(atom(text, low, high, None, function, arguments))
