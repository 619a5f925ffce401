"""The canonical form behind symbolic dims: integer polynomials over atoms.

An atom is a symbol, or a call such as `min` that arithmetic cannot open. Atoms and polynomials are
interned, so two that are written alike are one object, and `==` is a pointer comparison.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

Bound: TypeAlias = int | float  # A float only when infinite.
Monomial: TypeAlias = tuple["Atom", ...]  # Sorted, with an atom repeated for a power.
Terms: TypeAlias = Mapping[Monomial, int]
Function: TypeAlias = Literal["//", "min", "max", "broadcast", "if"]

INFINITY = math.inf

# An expression past this many parts helps nobody, and gives way to its bounds. This also bounds recursion.
_MAX_WEIGHT = 64
_MAX_COEFFICIENT = 1 << 80

remembered = lru_cache(maxsize=1 << 14)
_interned: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


class Atom:
    """A symbol, if `function` is None, or a call. `origin` is the value whose size a made-up symbol names."""

    __slots__ = ("__weakref__", "arguments", "function", "high", "key", "low", "origin", "text", "weight")

    def __init__(
        self,
        text: str,
        low: Bound,
        high: Bound,
        origin: int | None,
        function: Function | None,
        arguments: tuple[Dim, ...],
    ) -> None:
        self.text, self.low, self.high, self.origin = text, low, high, origin
        self.function, self.arguments = function, arguments
        self.weight: int = 1 + sum(dim.weight for dim in arguments if not isinstance(dim, int))
        self.key = (function is not None, text, low, high, -1 if origin is None else origin)

    def __reduce__(self) -> tuple[Any, ...]:
        return atom, (self.text, self.low, self.high, self.origin, self.function, self.arguments)


class SymbolicDim:
    """A polynomial or, with no terms, an anonymous interval. Anonymous dims are never proven equal."""

    __slots__ = ("__weakref__", "_text", "high", "low", "terms", "weight")

    def __init__(self, terms: Terms, low: Bound, high: Bound, weight: int = 1) -> None:
        self.terms = terms
        self.low, self.high = low, high  # Cheap bounds. `dim_bounds` finds tighter ones.
        self.weight = weight
        self._text: str | None = None

    def __add__(self, other: Dim) -> Dim:
        return _add(self, other) if isinstance(other, Dim) else NotImplemented

    def __mul__(self, other: Dim) -> Dim:
        return _multiply(self, other) if isinstance(other, Dim) else NotImplemented

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Dim:
        return _multiply(self, -1)

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __repr__(self) -> str:
        if self._text is None:
            self._text = _polynomial_text(self.terms) if self.terms else _interval_text(self.low, self.high)
        return self._text

    def __reduce__(self) -> tuple[Any, ...]:
        return (polynomial, (self.terms,)) if self.terms else (between, (self.low, self.high))


Dim: TypeAlias = int | SymbolicDim


def atom(
    text: str,
    low: Bound,
    high: Bound,
    origin: int | None = None,
    function: Function | None = None,
    arguments: tuple[Dim, ...] = (),
) -> Atom:
    key = (function, arguments) if function else (text, low, high, origin)
    found: Atom = _interned.get(key) or _interned.setdefault(
        key, Atom(text, low, high, origin, function, arguments)
    )
    return found


def between(low: Bound, high: Bound) -> Dim:
    """An anonymous dim."""
    low = -INFINITY if low < -_MAX_COEFFICIENT else min(low, _MAX_COEFFICIENT)
    high = INFINITY if high > _MAX_COEFFICIENT else max(high, -_MAX_COEFFICIENT)
    if low == high:
        return int(low)
    key = ("interval", low, high)
    found: SymbolicDim = _interned.get(key) or _interned.setdefault(key, SymbolicDim({}, low, high))
    return found


def polynomial(terms: Terms) -> Dim:
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    if not any(terms):
        return terms.get((), 0)
    key = frozenset(terms.items())
    found: SymbolicDim | None = _interned.get(key)
    if found is None:
        low, high = _term_bounds(terms)
        weight = sum(part.weight for monomial in terms for part in monomial)
        if weight > _MAX_WEIGHT or max(map(abs, terms.values())) > _MAX_COEFFICIENT:
            return between(low, high)
        found = _interned.setdefault(key, SymbolicDim(terms, low, high, weight))
    return found


def of_atom(part: Atom) -> Dim:
    return polynomial({(part,): 1})


def terms_of(dim: Dim) -> Terms:
    return {(): dim} if isinstance(dim, int) else dim.terms


def sole_atom(dim: Dim) -> Atom | None:
    """The atom that the dim consists of, if it is nothing more."""
    if not isinstance(dim, int) and len(dim.terms) == 1:
        ((monomial, factor),) = dim.terms.items()
        if factor == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def is_anonymous(dim: Dim) -> bool:
    return not isinstance(dim, int) and not dim.terms


def rough_bounds(dim: Dim) -> tuple[Bound, Bound]:
    return (dim, dim) if isinstance(dim, int) else (dim.low, dim.high)


def _term_bounds(terms: Terms) -> tuple[Bound, Bound]:
    low: Bound = 0
    high: Bound = 0
    for monomial, factor in terms.items():
        span: tuple[Bound, Bound] = (factor, factor)
        for part in monomial:
            span = _product_bounds(span, (part.low, part.high))
        low, high = low + span[0], high + span[1]
    return low, high


def _product_bounds(a: tuple[Bound, Bound], b: tuple[Bound, Bound]) -> tuple[Bound, Bound]:
    corners = [x * y if x and y else 0 for x in a for y in b]
    low, high = min(corners), max(corners)
    return (-INFINITY if low < -(1 << 256) else low), (INFINITY if high > 1 << 256 else high)


def _join_monomials(a: Monomial, b: Monomial) -> Monomial:
    return tuple(sorted(a + b, key=attrgetter("key"))) if a and b else a or b


@remembered
def _add(a: SymbolicDim, b: Dim) -> Dim:
    if is_anonymous(a) or is_anonymous(b):
        low, high = rough_bounds(b)
        return between(a.low + low, a.high + high)
    terms = dict(a.terms)
    for monomial, factor in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + int(factor)
    return polynomial(terms)


@remembered
def _multiply(a: SymbolicDim, b: Dim) -> Dim:
    if is_anonymous(a) or is_anonymous(b):
        return between(*_product_bounds(rough_bounds(a), rough_bounds(b)))
    terms: dict[Monomial, int] = {}
    for left, x in a.terms.items():
        for right, y in terms_of(b).items():
            monomial = _join_monomials(left, right)
            terms[monomial] = terms.get(monomial, 0) + x * y
    return polynomial(terms)


def operand_text(dim: Dim) -> str:
    """The dim, in brackets unless it is one word or call."""
    part = sole_atom(dim)
    if part is not None:
        return _factor_text(part)
    return str(dim) if isinstance(dim, int) else f"({dim})"


def _factor_text(part: Atom) -> str:
    plain = part.function not in ("//", "if") if part.function else " " not in part.text
    return part.text if plain else f"({part.text})"


def _polynomial_text(terms: Terms) -> str:
    def place(monomial: Monomial) -> tuple[object, ...]:
        return terms[monomial] < 0, -len(monomial), [part.key for part in monomial]

    text = ""
    for monomial in sorted(terms, key=place):
        factor = terms[monomial]
        if factor == 1 and len(monomial) == 1 and (len(terms) == 1 or monomial[0].function == "//"):
            words = [monomial[0].text]
        else:
            words = [str(abs(factor))] * (abs(factor) != 1 or not monomial) + [*map(_factor_text, monomial)]
        sign = (" - " if text else "-") if factor < 0 else (" + " if text else "")
        text += sign + "*".join(words)
    return text


def _interval_text(low: Bound, high: Bound) -> str:
    start, end = low if low > 0 else "", "" if high == INFINITY else high
    return "?" if start == end == "" else f"{start}..{end}"
