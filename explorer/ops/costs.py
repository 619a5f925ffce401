"""How many floating-point operations an op takes. A multiply-add is two."""

import re
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

from explorer.ir.graph import Graph
from explorer.ir.records import Block, Node, ValueId
from explorer.ir.types import Shape
from explorer.ops.apply import op_of
from explorer.ops.meaning import Trait, meaning
from explorer.ops.op import Undecided

_FREE_FAMILIES = ("identity", "cast", "cast_like", "resize")


class Sized(NamedTuple):
    """A node whose symbols have sizes. Whatever is still not known raises Undecided."""

    graph: Graph
    node: Node
    numbers: Callable[[Shape | None], Sequence[int]]

    def shape(self, value: ValueId | None) -> Sequence[int]:
        if value is None or (known := self.graph.type(value)).containers:
            raise Undecided
        return self.numbers(known.shape)

    def has(self, port: int) -> bool:
        return port < len(self.node.inputs) and self.node.inputs[port] is not None

    def input(self, port: int) -> Sequence[int]:
        return self.shape(self.node.inputs[port])

    def operand(self, index: int) -> Sequence[int]:
        return self.shape(meaning(self.node.kind).pick(self.node.inputs)[index])

    @property
    def result(self) -> Sequence[int]:
        return self.shape(self.node.outputs[0])

    @property
    def body(self) -> Block:
        return self.graph.blocks[self.node.bodies["body"]]

    def param(self, name: str) -> Any:
        return op_of(self.graph, self.node).param(name)

    def number(self, name: str) -> int:
        """A parameter that may be worked out from sizes."""
        return self.numbers(Shape([op_of(self.graph, self.node).dim(name)]))[0]


Cost: TypeAlias = Callable[[Sized], int]


def free(op: Sized) -> int:
    return 0


def each_element(op: Sized) -> int:
    return prod(op.result)


def unknown(op: Sized) -> int:
    """It depends on the algorithm, or on the data."""
    raise Undecided


def matmul(op: Sized) -> int:
    data = op.operand(0)
    return 2 * prod(op.result) * data[-2 if len(data) > 1 and op.param("transpose_a") else -1]


def by_last_axis(op: Sized) -> int:
    return 2 * prod(op.result) * op.input(0)[-1]


def pixels(op: Sized, image: Sequence[int]) -> int:
    return prod(image) // max(image[-1 if op.param("channels_last") else 1], 1)


def convolution(op: Sized) -> int:
    """Every weight meets every pixel of the output."""
    return 2 * prod(op.operand(1)) * pixels(op, op.result)


def transposed_convolution(op: Sized) -> int:
    return 2 * prod(op.operand(1)) * pixels(op, op.operand(0))


def einsum(op: Sized) -> int:
    """From left to right, two operands at a time."""
    left, arrow, right = re.sub(r"\s", "", op.param("equation")).replace("...", "*").partition("->")
    terms: list[dict[str, int]] = []
    for index, term in enumerate(left.split(",")):
        shape, (first, _, last) = op.operand(index), term.partition("*")
        # The axes under an ellipsis are broadcast from the right.
        under = [f"*{axis}" for axis in range(len(shape) - len(first) - len(last), 0, -1)]
        terms.append(dict(zip([*first, *under, *last], shape, strict=True)))
    kept = set(right if arrow else (label for label in left if label == "*" or left.count(label) == 1))
    total, held = 0, terms[0]
    for index, other in enumerate(terms[1:], 2):
        both = {label: max(held.get(label, 0), other.get(label, 0)) for label in held | other}
        total += prod(both.values())
        held = {k: n for k, n in both.items() if k[0] in kept or any(k in later for later in terms[index:])}
    return 2 * total if len(terms) > 1 else prod(held.values()) - prod(op.result)


def weighted(data: int, *weights: int) -> Cost:
    """Each row of one input meets all of these weights."""
    return lambda op: 2 * prod(op.input(data)[:-1]) * sum(prod(op.input(at)) for at in weights)


def flops(sized: Sized) -> int:
    """Of any op: by its own rule, or else by its category."""
    known = meaning(sized.node.kind)
    if known.flops is not None:
        return known.flops(sized)
    if known.family in _FREE_FAMILIES:
        return 0
    if known.category in ("reduce", "pool"):
        return prod(sized.input(0))
    if known.category in ("math", "activation", "normalization") or Trait.ELEMENTWISE in known.traits:
        return prod(sized.result)
    if known.category in ("layer", "unknown"):
        raise Undecided
    return 0
