"""What passes may take as true in every run. Shapes that a file merely stores are no proof."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from explorer.ir.dims import Dim
from explorer.ir.dtypes import Array, DType
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape
from explorer.ops.apply import NO_ANSWER, op_of, proven_fact
from explorer.ops.meaning import meaning
from explorer.ops.op import Op
from explorer.passes.journal import Decline


def shape_of(graph: GraphReader, value: ValueId | None) -> Shape | None:
    if value is None:
        return None
    known = proven_fact(graph, value).type
    return None if known.containers else known.shape


def dtype_of(graph: GraphReader, value: ValueId | None) -> DType | None:
    return None if value is None else proven_fact(graph, value).type.dtype


def same_shape(a: Sequence[Dim] | None, b: Sequence[Dim] | None) -> bool:
    return a is not None and b is not None and Shape(a).same(Shape(b))


def result(node: Node) -> ValueId:
    """The node's first output."""
    value = node.outputs[0] if node.outputs else None
    if value is None:
        raise Decline
    return value


def data(node: Node, operand: int = 0) -> ValueId:
    """One of the inputs that hold the node's data."""
    operands = meaning(node.kind).pick(node.inputs)
    value: ValueId | None = operands[operand] if operand < len(operands) else None
    if value is None:
        raise Decline
    return value


def source(graph: GraphReader, value: ValueId | None, *families: str) -> Node | None:
    """The node of one of these families whose first output the value is."""
    node = graph.producer(value)
    return node if node and node.outputs[0] == value and meaning(node.kind).family in families else None


def has_one_reader(graph: GraphReader, value: ValueId) -> bool:
    return len(graph.users(value)) == 1 and not graph.is_output(value)


def weights(graph: GraphReader, value: ValueId, what: str) -> Array:
    """A constant's data, or else the rewrite is declined."""
    tensor = graph.constant(value)
    if tensor is None or tensor.missing:
        raise Decline(f"{what} is {'missing from disk' if tensor else 'not constant'}")
    return tensor.array()


@contextmanager
def known(graph: GraphReader, node: Node) -> Iterator[Op]:
    """The node's parameters. Inside a rewrite, one that is unknown or makes no sense declines it."""
    try:
        yield op_of(graph, node)
    except NO_ANSWER:
        raise Decline from None
