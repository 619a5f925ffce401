"""Which variable a ReadValue or Assign touches, in an OpenVINO graph or any other."""

from explorer.dialects.openvino.elements import dtype_of
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node
from explorer.ir.types import Shape, Type
from explorer.ir.variables import Access

OPS = frozenset({"ReadValue", "Assign"})


def access(graph: GraphReader, node: Node) -> Access | None:
    if "variable_id" not in node.attrs:
        return None
    name = str(node.attrs["variable_id"])
    if node.op == "Assign":
        return Access(name, "write")
    if owns_variable(node) and node.inputs and node.inputs[0] is not None:
        return Access(name, "read", graph.values[node.inputs[0]].declared)
    return Access(name, "read", stated_type(node))


def owns_variable(node: Node) -> bool:
    """Before opset 6, a ReadValue has a variable of its own, typed by its initial value."""
    return 0 < node.kind.version < 6


def stated_type(node: Node) -> Type:
    shape = node.attrs.get("variable_shape")
    return Type(dtype_of(node.attrs.get("variable_type")), None if shape is None else Shape(shape))
