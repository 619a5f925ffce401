"""Which branch an If takes."""

from explorer.ir.graph import GraphReader
from explorer.ir.records import Node
from explorer.ops.apply import op_of
from explorer.ops.control import truth
from explorer.ops.meaning import meaning


def condition(graph: GraphReader, node: Node) -> bool | None:
    """The value of an If's condition, if it is the same in every run. None for any other node."""
    if meaning(node.kind).family != "if" or len(node.bodies) != 2:
        return None
    op = op_of(graph, node)
    return truth(op.fact()) if op.has(0) else None
