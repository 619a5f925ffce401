"""Computing ahead of time what does not depend on the inputs."""

from collections.abc import Mapping, Sequence

from explorer.ir import dims
from explorer.ir.dtypes import Array
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.tensor import SMALL_BYTES, Rearranged, Tensor
from explorer.ir.types import Type
from explorer.ops.apply import compute, op_of, output_facts, proven_fact
from explorer.ops.meaning import meaning
from explorer.ops.op import is_symbolic
from explorer.ops.reshaping import permutation
from explorer.passes.base import graph_pass
from explorer.passes.effects import is_pure
from explorer.passes.library.control_flow import decide_ifs
from explorer.passes.library.proofs import data, result
from explorer.passes.rewriter import Rewriter

# Transposed and reshaped weights above this size are worked out when read, so history holds no copy.
_LAZY_BYTES = 1 << 20
_REARRANGING = ("transpose", "reshape", "flatten", "squeeze", "unsqueeze", "identity")
_CONSTANT_INPUTS = "its inputs are constant"


@graph_pass(stage="Middle", needs_shapes=True)
def fold_constants(rewriter: Rewriter, *, max_growth: int = 1 << 16) -> None:
    """Replace nodes whose results are the same in every run by those results.

    A node stays if folding it would add more than `max_growth` bytes to the model. So do random ops,
    state, quantisation, and the casts that widen compressed weights.
    """
    # A branch that is never taken may not fit the constants, and runtimes check both when they load.
    decide_ifs.function(rewriter)
    folder = _Folder(rewriter, max_growth)
    while folder.sweep():
        pass


class _Folder:
    """Folds with numpy kernels as it goes, and hands what has none to the runtime in one batch a sweep."""

    def __init__(self, rewriter: Rewriter, max_growth: int) -> None:
        self._rewriter, self._graph, self._max_growth = rewriter, rewriter.graph, max_growth
        self._seen: set[NodeId] = set()
        self._batch: list[Node] = []
        self._promised: set[ValueId | None] = set()  # Small results of the batch, which it may read on.

    def sweep(self) -> bool:
        """Whether the runtime folded anything, which may let more be folded."""
        rewriter, graph = self._rewriter, self._graph
        self._batch, self._promised = [], set()
        for node in rewriter.nodes():
            if self._is_candidate(node) and node.id not in self._seen and is_pure(node):
                self._visit(node)
        batch = [node for node in self._batch if node.id in graph.nodes]
        computed = rewriter.evaluator(graph, batch, {}) if batch and rewriter.evaluator else {}
        for node in batch:
            if node.id in graph.nodes:
                self._fold_arrays(graph.nodes[node.id], computed)
        return bool(computed)

    def _is_candidate(self, node: Node) -> bool:
        """Most nodes read something that varies and give something unknown, which is quick to see."""
        if not node.inputs or node.controls:
            return False
        graph, first = self._graph, node.inputs[0]
        if first is None or first in self._promised or graph.values[first].tensor is not None:
            return True
        for value in node.outputs:
            fact = None if value is None else graph.facts.get(value)
            if fact is not None and fact.content is None and graph.is_used(value):
                return False
        return True

    def _visit(self, node: Node) -> None:
        graph, about = self._graph, meaning(node.kind)
        wanted = self._wanted(node)
        inputs = {value: graph.constant(value) for value in node.inputs if value is not None}
        facts = [proven_fact(graph, value) for value in wanted]
        if about.category != "quantize" and all(f.content is not None and not is_symbolic(f) for f in facts):
            results = {value: Tensor.of(fact.content) for value, fact in zip(wanted, facts, strict=True)}
            self._fold(
                node,
                results,
                _CONSTANT_INPUTS if all(inputs.values()) else "the sizes that it reads are known",
            )
            return
        if not all(tensor or value in self._promised for value, tensor in inputs.items()):
            return
        self._seen.add(node.id)
        types = [fact.type for fact in output_facts(graph, node)]
        if any(each.containers for each in types):
            return
        tensors = {value: tensor for value, tensor in inputs.items() if tensor}
        sizes = list(map(_bytes, types))
        size = sum(each or 0 for each in sizes)
        if reason := self._objection(node, list(tensors.values()), size):
            self._rewriter.decline(node, reason)
        elif len(tensors) == len(inputs) and about.family in _REARRANGING and size > _LAZY_BYTES:
            shape = tuple(dim for dim in types[0].shape or () if isinstance(dim, int))
            order = permutation(op_of(graph, node)) if about.family == "transpose" else None
            self._fold(node, {result(node): Rearranged(tensors[data(node)], shape, order)})
        elif len(tensors) == len(inputs) and (arrays := compute(graph, node)) is not None:
            self._fold_arrays(node, dict(zip(node.outputs, arrays, strict=True)))
        else:
            self._batch.append(node)
            if None not in sizes and size <= min(self._max_growth, SMALL_BYTES):
                self._promised.update(node.outputs)

    def _objection(self, node: Node, tensors: Sequence[Tensor], size: int) -> str | None:
        about = meaning(node.kind)
        if about.category == "quantize":
            return "folding would undo the quantisation"
        if any(tensor.missing for tensor in tensors):
            return "its weights are missing"
        if about.family == "cast" and tensors and size > max(tensors[0].nbytes, SMALL_BYTES):
            return "it widens a compressed weight"
        graph = self._graph
        private = {value for value in node.inputs if value is not None and len(graph.users(value)) == 1}
        freed = (graph.constant(value) for value in private if not graph.is_output(value))
        growth = size - sum(tensor.nbytes for tensor in freed if tensor)
        if growth > self._max_growth:
            return f"the result would add {growth:,} bytes, and max_growth is {self._max_growth:,}"
        return None

    def _wanted(self, node: Node) -> list[ValueId]:
        return [value for value in node.outputs if value is not None and self._graph.is_used(value)]

    def _fold_arrays(
        self, node: Node, arrays: Mapping[ValueId, Array] | Mapping[ValueId | None, Array]
    ) -> None:
        wanted = self._wanted(node)
        if not all(value in arrays for value in wanted):
            self._rewriter.decline(node, "no kernel or installed runtime could compute it")
        elif reason := self._objection(node, (), sum(arrays[value].nbytes for value in wanted)):
            self._rewriter.decline(node, reason)
        else:
            self._fold(node, {value: Tensor.of(arrays[value]) for value in wanted})

    def _fold(self, node: Node, results: Mapping[ValueId, Tensor], why: str = _CONSTANT_INPUTS) -> None:
        with self._rewriter.rewrite(why, node):
            self._rewriter.make_constants(results)


def _bytes(type_: Type) -> int | None:
    size = None if type_.shape is None else dims.product(type_.shape)
    return size * type_.dtype.itemsize if isinstance(size, int) and type_.dtype is not None else None
