"""Proofs about the order of dims. Each answers "proven" or "not proven", never "probably"."""

import math
from collections.abc import Iterable

from explorer.ir.polynomial import (
    INFINITY,
    Atom,
    Bound,
    Dim,
    SymbolicDim,
    is_anonymous,
    of_atom,
    polynomial,
    remembered,
)

# How many calls of min, max and // one proof may open, each of which can double its cases.
_DEPTH = 4


def lowest(dim: Dim) -> Bound:
    return dim if isinstance(dim, int) else _lowest(dim, _DEPTH)


def highest(dim: Dim) -> Bound:
    return -lowest(-dim)


def at_least(a: Dim, b: Dim, sizes: Iterable[Dim] = ()) -> bool:
    """Whether `a >= b` in every run. `sizes` are the dims of tensors that exist, so none is negative."""
    gap = a - b
    if isinstance(gap, int):
        return gap >= 0
    if gap.low >= 0 or lowest(gap) >= 0:
        return True
    for size in sizes:
        if not isinstance(size, int) and size.low < 0 and size.terms and gap.terms and _follows(gap, size):
            return True
    return False


@remembered
def _follows(claim: SymbolicDim, given: SymbolicDim) -> bool:
    """Whether `given >= 0` makes `claim >= 0`: `2*n - 1 >= 0` means `n >= 1`."""
    if lowest(claim - given) >= 0:
        return True
    varying = [monomial for monomial in given.terms if monomial]
    if len(varying) > 1 or len(varying[0]) > 1 or given.terms[varying[0]] < 0:
        return False
    (part,) = varying[0]
    floor = -(given.terms.get((), 0) // given.terms[part,])
    return floor > part.low > -INFINITY and lowest(_shifted(claim, {part: floor - int(part.low)})) >= 0


def _shifted(dim: SymbolicDim, offsets: dict[Atom, int]) -> Dim:
    return sum(
        math.prod((of_atom(part) + offsets.get(part, 0) for part in monomial), start=factor)
        for monomial, factor in dim.terms.items()
    )


@remembered
def _lowest(dim: SymbolicDim, depth: int) -> Bound:
    if not depth or is_anonymous(dim) or len(dim.terms) - (() in dim.terms) == 1:
        return dim.low
    best = max(dim.low, _lowest_by_factoring(dim, depth))
    calls = [monomial[0] for monomial in dim.terms if len(monomial) == 1 and monomial[0].function]
    if calls:
        # The outermost first, since opening it may cancel the others.
        best = max(best, _lowest_by_cases(dim, max(calls, key=lambda part: (part.weight, part.key)), depth))
    return best


def _lowest_by_factoring(dim: SymbolicDim, depth: int) -> Bound:
    """`2*n*n - n` is `n * (2*n - 1)`, which is 0 or else at least 1."""
    varying = [monomial for monomial in dim.terms if monomial]
    for part in varying[0]:
        if part.low >= 0 and all(part in monomial for monomial in varying):
            rest = polynomial({_without(monomial, part): dim.terms[monomial] for monomial in varying})
            if part.low == 0 and not isinstance(rest, int) and rest.terms:
                rest = _shifted(rest, {part: 1})
            least = _bound(rest, depth - 1)
            if least >= 0:
                return part.low * least + dim.terms.get((), 0)
    return -INFINITY


def _without(monomial: tuple[Atom, ...], part: Atom) -> tuple[Atom, ...]:
    at = monomial.index(part)
    return monomial[:at] + monomial[at + 1 :]


def _lowest_by_cases(dim: SymbolicDim, call: Atom, depth: int) -> Bound:
    factor = dim.terms[call,]
    rest = dim - factor * of_atom(call)
    if call.function == "//":
        dividend, divisor = call.arguments
        if not isinstance(divisor, int):
            return -INFINITY
        scaled = _bound(rest * divisor + factor * (dividend - (divisor - 1) * (factor > 0)), depth - 1)
        return scaled if scaled == -INFINITY else -(-int(scaled) // divisor)
    choices = call.arguments[1:] if call.function == "if" else call.arguments
    cases = [_bound(rest + factor * choice, depth - 1) for choice in choices]
    return max(cases) if call.function == ("max" if factor > 0 else "min") else min(cases)


def _bound(dim: Dim, depth: int) -> Bound:
    return dim if isinstance(dim, int) else _lowest(dim, depth)
