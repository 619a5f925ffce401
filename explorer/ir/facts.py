"""What inference has learnt about a graph."""

from dataclasses import dataclass
from typing import NamedTuple

from explorer.ir.dtypes import Array
from explorer.ir.types import Type


class Fact(NamedTuple):
    """The inferred type of one value and, for small tensors, its elements."""

    type: Type
    content: Array | None = None  # A plain array if every element is known, else an object array of dims.


@dataclass(frozen=True, slots=True)
class Inference:
    """What the last inference left for the next one and for its explanations."""
