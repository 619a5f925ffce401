"""Computing ahead of time what does not depend on the inputs."""

from collections.abc import Mapping, Sequence
from functools import partial

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import SMALL_BYTES, Tensor
from explorer.ops.apply import compute, output_facts, proven_fact
from explorer.ops.meaning import meaning
from explorer.ops.op import is_symbolic, static_size
from explorer.passes.base import graph_pass
from explorer.passes.rewriter import Rewriter

# Transposed and reshaped weights above this size are worked out when read, so history holds no copy.
_LAZY_BYTES = 1 << 20


@graph_pass(stage="Middle", needs_shapes=True)
def fold_constants(rewriter: Rewriter, *, max_growth: int = 1 << 16) -> None:
    """Replace nodes whose results are the same in every run by those results.

    A node stays if folding it would add more than `max_growth` bytes to the model. So do random ops,
    state, quantisation, and the casts that widen compressed weights.
    """
    refused: set[int] = set()
    while True:
        for_runtime = []
        for node in rewriter.nodes():
            if node.id not in refused and _fold_or_defer(rewriter, node, max_growth, refused):
                for_runtime.append(node)
        if not for_runtime:
            return
        computed = rewriter.evaluator(rewriter.graph, for_runtime, {}) if rewriter.evaluator else {}
        before = len(rewriter.rewrites)
        for node in for_runtime:
            refused.add(node.id)
            if node.id in rewriter.graph.nodes:
                _fold_computed(rewriter, rewriter.graph.nodes[node.id], computed, max_growth)
        if len(rewriter.rewrites) == before:
            return


def _fold_or_defer(rewriter: Rewriter, node: Node, max_growth: int, refused: set[int]) -> bool:
    """Fold the node if that needs no runtime. True if it can be folded by one."""
    graph = rewriter.graph
    if not node.inputs or node.bodies or node.controls or not rewriter.is_pure(node):
        return False
    constants = [graph.constant(value) for value in node.inputs if value is not None]
    wanted = [value for value in node.outputs if value is not None and rewriter.is_used(value)]
    if not wanted:
        return False
    about = meaning(node.kind)
    if about.category != "quantize":
        facts = [proven_fact(graph, value) for value in wanted]
        if all(fact.content is not None and not is_symbolic(fact) for fact in facts):
            why = "its inputs are constant" if all(constants) else "the shapes that it reads are known"
            _fold(
                rewriter,
                node,
                {value: Tensor.of(fact.content) for value, fact in zip(wanted, facts, strict=True)},
                why,
            )
            return False
    if not all(constants):
        return False

    types = [fact.type for fact in output_facts(graph, node)]
    sizes = [
        None if each.dtype is None or (size := static_size(each)) is None else size * each.dtype.itemsize
        for each in types
    ]
    size = sum(each or 0 for each in sizes)
    tensors = [tensor for tensor in constants if tensor]
    if any(each.containers for each in types):
        reason = None
    elif about.category == "quantize":
        reason = "folding would undo the quantisation"
    elif any(tensor.missing for tensor in tensors):
        reason = "its weights are missing"
    elif about.family == "cast" and size > max(tensors[0].nbytes, SMALL_BYTES):
        reason = "it widens a compressed weight"
    elif (growth := size - _freed_bytes(rewriter, node)) > max_growth:
        reason = f"the result would add {growth:,} bytes, and max_growth is {max_growth:,}"
    elif about.family in ("transpose", "reshape") and size > _LAZY_BYTES and about.kernel:
        shape = tuple(dim for dim in types[0].shape or () if isinstance(dim, int))
        inputs = {
            value: tensor for value in node.inputs if value is not None and (tensor := graph.constant(value))
        }
        lazy = Tensor(tensors[0].dtype, shape, partial(_compute_late, rewriter.start, node, inputs))
        _fold(rewriter, node, {wanted[0]: lazy})
        return False
    elif (arrays := compute(graph, node)) is not None:
        _fold_computed(
            rewriter,
            node,
            {key: array for key, array in zip(node.outputs, arrays, strict=True) if key is not None},
            max_growth,
        )
        return False
    else:
        return True
    refused.add(node.id)
    if reason:
        rewriter.decline(node, reason)
    return False


def _fold_computed(
    rewriter: Rewriter, node: Node, computed: Mapping[ValueId, Array], max_growth: int
) -> None:
    wanted = [value for value in node.outputs if value is not None and rewriter.is_used(value)]
    if not all(value in computed for value in wanted):
        rewriter.decline(node, "no kernel or installed runtime could compute it")
    elif sum(computed[value].nbytes for value in wanted) - _freed_bytes(rewriter, node) > max_growth:
        rewriter.decline(node, f"the result would add more than max_growth, {max_growth:,} bytes")
    else:
        _fold(rewriter, node, {value: Tensor.of(computed[value]) for value in wanted})


def _fold(
    rewriter: Rewriter, node: Node, results: Mapping[ValueId, Tensor], why: str = "its inputs are constant"
) -> None:
    with rewriter.rewrite(why, node):
        for value, tensor in results.items():
            rewriter.make_constant(value, tensor)


def _freed_bytes(rewriter: Rewriter, node: Node) -> int:
    graph = rewriter.graph
    private = {value for value in node.inputs if value is not None and len(graph.users(value)) == 1}
    tensors = (graph.constant(value) for value in private if not graph.is_output(value))
    return sum(tensor.nbytes for tensor in tensors if tensor)


def _compute_late(graph: Graph, node: Node, inputs: Mapping[ValueId, Tensor], _: Tensor) -> Array:
    arrays: Sequence[Array] | None = compute(
        graph, node, {key: tensor.array() for key, tensor in inputs.items()}
    )
    assert arrays is not None
    return arrays[0].copy(order="C")
