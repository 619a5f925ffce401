"""What inference has learnt about a graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from explorer.ir.dims import Dim, SymbolicDim
from explorer.ir.dtypes import Array
from explorer.ir.table import Table
from explorer.ir.types import UNKNOWN_TYPE, Type


class Fact(NamedTuple):
    """The inferred type of one value and, for small tensors, its elements. Compare with `same_fact`."""

    type: Type
    content: Array | None = None  # A plain array if every element is known, else an object array of dims.
    items: tuple[Type, ...] | None = None  # Of a sequence whose length is known.


UNKNOWN_FACT = Fact(UNKNOWN_TYPE)


def same_fact(a: Fact | None, b: Fact | None) -> bool:
    if a is b or a is None or b is None:
        return a is b
    if a.type != b.type or a.items != b.items:
        return False
    if a.content is None or b.content is None or a.content.dtype != b.content.dtype:
        return a.content is b.content
    if a.content.dtype.hasobject:
        return bool(a.content.tolist() == b.content.tolist())
    return a.content.tobytes() == b.content.tobytes()


class Origin(NamedTuple):
    """Where a made-up symbol, or an unknown rank, first appears."""

    value: int
    axis: int | None  # None for an unknown rank.
    symbol: SymbolicDim | None
    reason: str


@dataclass(frozen=True, slots=True, eq=False)
class Inference:
    """What the last inference left for the next one and for its explanations. Numbers are ids of values."""

    inputs: Mapping[int, Type] = field(default_factory=dict)  # The what-if shapes, which persist.
    equal: frozenset[str] = frozenset()  # Names that the user has stated to be one size wherever they stand.
    variable_rule: str = "relax"
    exact: bool = False  # Nothing is taken on trust: see `shapes.infer`.
    pinned: Mapping[int, Type] = field(default_factory=dict)  # Types settled from outside: those of state.
    origins: Mapping[int, tuple[Origin, ...]] = field(default_factory=dict)
    state_nodes: frozenset[int] = frozenset()
    # By id, each variable as it was last checked, and its problems.
    variables: Mapping[str, tuple[Any, tuple[Any, ...]]] = field(default_factory=dict)
    assumed: frozenset[Dim] = frozenset()  # What rules took not to be negative.
    stored: frozenset[int] = frozenset()  # The values whose types were filled in from the file's.
    cyclic: bool = False
    languages: object = None  # The Passthrough handlers that were in force.
    seeds: Mapping[int, Type] = field(default_factory=dict)  # The types that the inputs were given.
    # The graph's nodes, values, blocks and facts as they were, to find what has changed since.
    tables: tuple[Table[Any], Table[Any], Table[Any], Table[Fact]] | None = None
    proven: Callable[[], Table[Fact]] | None = None  # The facts that hold in every run.
