"""Which variable a node touches.

In TensorFlow 1 the variable is a node, whose output is read like any tensor and written through a
reference. A resource variable is a handle, which ReadVariableOp reads.
"""

from collections.abc import Iterable

from explorer.dialects.tensorflow.records import PLACEHOLDERS, is_op
from explorer.dialects.tensorflow.signatures import as_dtype
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.variables import Access, Variable

HANDLE = "VarHandleOp"
HOLDERS = frozenset({"Variable", "VariableV2", HANDLE})
READERS = frozenset({
    "ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp",
    "IsVariableInitialized",
})  # fmt: skip
ASSIGNS = ("Assign", "AssignVariableOp")
_SCATTERS = "Update Add Sub Mul Div Min Max NdUpdate NdAdd NdSub"
_OPTIMIZERS = "GradientDescent Momentum Adam AdaMax Adagrad Adadelta RMSProp CenteredRMSProp Ftrl"
_UPDATES = [
    "StridedSliceAssign",
    *(f"Scatter{how}" for how in _SCATTERS.split()),
    *(f"Apply{name}" for name in _OPTIMIZERS.split()),
]
WRITERS = frozenset(
    [*ASSIGNS, "AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp", "CountUpTo"]
    + [prefix + op for prefix in ("", "Resource") for op in _UPDATES]
)
OPS = HOLDERS | WRITERS | {"ReadVariableOp"}

_CARRIERS = ("Identity", "RefIdentity", "Switch", "RefSwitch", "Enter", "RefEnter", "Assign")


def access(graph: GraphReader, node: Node) -> Access | None:
    holder = node if node.op in HOLDERS else holder_of(graph, node.inputs[0]) if node.inputs else None
    if holder is None or holder.outputs[0] is None or not is_op(node):
        return None
    if holder.op in HOLDERS:
        declared = held_type(holder)
    elif node.op in WRITERS or node.outputs[0] is None:
        declared = Type()
    else:  # The handle is an input, so only a reader says what is behind it.
        declared = graph.values[node.outputs[0]].declared
    # A size that is not fixed may change between two reads of one run.
    stated = declared if declared.shape is not None and declared.shape.is_static else Type(declared.dtype)
    name = graph.values[holder.outputs[0]].name
    return Access(
        name, "write" if node.op in WRITERS else "hold" if node.op == HANDLE else "read", declared, stated
    )


def faults(graph: Graph, variable: Variable, node: Node) -> Iterable[str]:
    """TensorFlow lets a variable have any number of readers and writers. Their rules check the types."""
    return ()


def held_type(holder: Node) -> Type:
    shape = holder.attrs.get("shape")
    unknown = not isinstance(shape, Shape) or (holder.op == "Variable" and not shape)
    return Type(as_dtype(holder.attrs.get("dtype")), None if unknown else shape)


def holder_of(graph: GraphReader, key: ValueId | None) -> Node | None:
    """The node that a handle or reference comes from, followed out of the functions that were handed it."""
    while key is not None:
        value, node = graph.values[key], graph.producer(key)
        if node is None:
            block = graph.blocks[value.block]
            if block.id == MAIN or block.owner is None or key not in block.inputs:
                return None
            handed = graph.nodes[block.owner].inputs
            # Counted from the end, since a branch's selector comes first.
            port = block.inputs.index(key) + len(handed) - len(block.inputs)
            key = handed[port] if port >= 0 else None
        elif is_op(node, *_CARRIERS) and node.inputs:
            key = node.inputs[0]
        else:
            return node if is_op(node, *HOLDERS, *PLACEHOLDERS) else None
    return None
