"""Where ONNX's own inference disputes what really runs, so that a true shape in the file does harm."""

from itertools import repeat

from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ops.apply import proven_fact
from explorer.ops.meaning import meaning
from explorer.passes.as_written import is_fragile
from explorer.passes.branches import condition


def is_safer_untold(graph: Graph) -> bool:
    """Whether onnxruntime, told more shapes than the file gave, may refuse the model or run it otherwise.

    It checks bodies that never run, holds empty tensors to rules that its kernels waive, and shapes the
    results of a Loop that is skipped by what it has been told.
    """
    if any(problem.kind == "conflict" for problem in graph.problems):
        return True
    if any(_is_disputed_flow(graph, node) for node in graph.nodes if node.bodies):
        return True
    # An empty constant is also how older opsets leave out a parameter.
    empty = (value for value in graph.values if 0 in (graph.type(value.id).shape or ()))
    return any(
        value.tensor is None or meaning(graph.nodes[reader].kind).family == "concat"
        for value in empty
        for reader in graph.users(value.id)
    )


def _is_disputed_flow(graph: Graph, node: Node) -> bool:
    if meaning(node.kind).family != "if":
        return is_fragile(graph, node)
    branches = (graph.blocks[body].outputs for body in node.bodies.values())
    results = {tuple(proven_fact(graph, key).type for key in outputs) for outputs in branches}
    return len(results) > 1 or condition(graph, node) is not None


def disputed_values(graph: Graph) -> set[ValueId]:
    """Values whose true shape ONNX's checker may reject: all that follow a pool which it miscounts."""
    waiting = [node for node in graph.nodes if node.attrs.get("ceil_mode") and _may_drop_a_window(node)]
    if not waiting:
        return set()
    seen, disputed = {node.id for node in waiting}, set()
    while waiting:
        node = waiting.pop()
        inner = (value for body in node.bodies.values() for value in graph.blocks[body].inputs)
        values = [value for value in (*node.outputs, *inner) if value is not None]
        disputed.update(values)
        following = {user for value in values for user in graph.users(value)}
        if (owner := graph.blocks[node.block].owner) is not None:
            following.add(owner)
        waiting.extend(graph.nodes[key] for key in following - seen)
        seen |= following
    return disputed


def _may_drop_a_window(pool: Node) -> bool:
    """Runtimes drop a last window that starts in the padding. Before opset 22, ONNX's inference counts it."""
    kernel, strides, pads = (pool.attrs.get(name, ()) for name in ("kernel_shape", "strides", "pads"))
    if pool.kind.version >= 22 or not all(map(_is_ints, (kernel, strides, pads))):
        return False
    ends = pads[len(kernel) :]
    axes = zip(kernel, strides or repeat(1), ends or repeat(0), strict=False)
    return any(end + stride > size for size, stride, end in axes)


def _is_ints(attribute: object) -> bool:
    return isinstance(attribute, tuple) and all(isinstance(item, int) for item in attribute)
