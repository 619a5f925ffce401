"""What a dialect says of its ops, so that they can compute in another float type."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from explorer.ir.dtypes import DType
from explorer.ir.records import Node
from explorer.ir.tensor import Tensor


class Ports(NamedTuple):
    """By index, the inputs and outputs that change their type together with the node."""

    inputs: Collection[int]
    outputs: Collection[int]


class FloatTypes(Protocol):
    """The dialect's emitter must also spell the families that `half/rounding.py` and `loops.py` ask for."""

    BODIES_CAPTURE: bool  # Whether a body can read a value of the blocks around it.

    def ports(self, node: Node, dtype: DType) -> Ports | None:
        """None if the op is not known to take the type."""

    def retyped(self, node: Node, old: DType, new: DType) -> Node | None:
        """With `new` wherever its attributes name `old`. None if that would change what the op means."""

    def holding(self, node: Node, tensor: Tensor) -> Node:
        """A constant's node, with other data."""

    def stacking(self, loop: Node, returned: int) -> Node:
        """A loop whose new last output is to stack this output of its body, over all iterations."""

    def kept_wide(self, node: Node) -> Node:
        """With the mark, if the format has one, that stops a runtime from narrowing it."""
