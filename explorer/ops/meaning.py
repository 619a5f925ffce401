"""What an operation means, whatever its format calls it."""

from dataclasses import dataclass
from enum import Flag, auto
from functools import cache
from typing import Literal, Protocol, TypeAlias, cast

from explorer.ir.plugins import dialect_part
from explorer.ir.records import OpKind

Category: TypeAlias = Literal[
    "interface", "constant", "layer", "activation", "normalization", "pool", "math", "reduce",
    "layout", "shape", "data", "quantize", "control", "state", "unknown",
]  # fmt: skip


class Trait(Flag):
    NONE = 0
    PURE = auto()  # Its outputs depend on its inputs alone: it can be folded, merged and dropped.
    RANDOM = auto()  # It can be dropped when unused, but never folded or merged.
    SINK = auto()  # A root that no pass drops: Result, Assign.
    ELEMENTWISE = auto()
    COMMUTATIVE = auto()


@dataclass(frozen=True, slots=True)
class Meaning:
    family: str  # The format-free name that passes match: "reshape", "convolution". Empty if it has none.
    category: Category
    traits: Trait = Trait.PURE
    inputs: tuple[str, ...] = ()  # Port names, for people.


# An op with no row: its declared output types are trusted, and no pass touches it unasked.
UNKNOWN_OP = Meaning("", "unknown", Trait.NONE)


class OpTable(Protocol):
    """A dialect's `ops` module."""

    def meaning(self, kind: OpKind) -> Meaning | None: ...


@cache
def meaning(kind: OpKind) -> Meaning:
    table = cast(OpTable | None, dialect_part(kind.dialect, "ops"))
    return (table and table.meaning(kind)) or UNKNOWN_OP
