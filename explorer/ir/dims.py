"""Dimensions: an integer, a named symbol or an anonymous interval."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class SymbolicDim:
    name: str | None = None
    lower: int = 0
    upper: int | None = None

    def __str__(self) -> str:
        if self.name is not None:
            return self.name
        if (self.lower, self.upper) == (0, None):
            return "?"
        return f"{self.lower or ''}..{'' if self.upper is None else self.upper}"


Dim: TypeAlias = int | SymbolicDim

UNKNOWN_DIM = SymbolicDim()


def symbol(name: str) -> SymbolicDim:
    """The dim that a file calls `name`."""
    return SymbolicDim(name)


def interval(lower: int = 0, upper: int | None = None) -> Dim:
    """A nameless dim known only by its bounds."""
    return lower if lower == upper else SymbolicDim(None, lower, upper)


def is_anonymous(dim: Dim) -> bool:
    return not isinstance(dim, int) and dim.name is None


def bounds(dim: Dim) -> tuple[int, int | None]:
    return (dim, dim) if isinstance(dim, int) else (dim.lower, dim.upper)


def evaluate(dim: Dim, sizes: Mapping[str, int]) -> int | None:
    if isinstance(dim, int):
        return dim
    return None if dim.name is None else sizes.get(dim.name)
