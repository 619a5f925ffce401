"""Simplifying the integer arithmetic that exporters write to carry dynamic sizes around."""

from collections.abc import Hashable, Sequence
from functools import reduce

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import INT64, same_dtype
from explorer.ir.graph import GraphReader
from explorer.ir.records import BlockId, Node, ValueId
from explorer.ops.apply import known_fact, output_facts, proven_fact
from explorer.ops.creation import MEASURING
from explorer.ops.elementwise import COMPARISONS, broadcast_shapes
from explorer.ops.meaning import Trait, is_pure, meaning
from explorer.ops.op import Conflict, is_symbolic
from explorer.passes.as_written import upstream
from explorer.passes.base import graph_pass
from explorer.passes.emitter import Operand
from explorer.passes.library.control_flow import decide_ifs
from explorer.passes.library.identities import check_removable
from explorer.passes.library.proofs import data, result, same_shape, shape_of
from explorer.passes.rewriter import Rewriter

_ARITHMETIC = ("add", "subtract", "multiply", "divide", "power")
_BROADCASTING = frozenset([*_ARITHMETIC, *COMPARISONS, "select", "and", "or", "xor"])
_CANDIDATES = 16  # Bounds the search in models with thousands of shapes that share a dim.


@graph_pass(stage="Middle", needs_shapes=True, run_after=("eliminate_identities",))
def simplify_shapes(rewriter: Rewriter) -> None:
    """Cut down shape arithmetic by what symbolic dims prove.

    A Reshape gets a constant target where 0s or one -1 can say it. An Expand goes if its readers broadcast
    anyway. Sizes that are computed twice are computed once, and picked from a shape in one step.
    """
    graph = rewriter.graph
    decide_ifs.function(rewriter)  # As in folding: plainer shapes let runtimes fault an untaken branch.
    for node in rewriter.nodes("reshape"):
        if len(node.inputs) == 2 and graph.constant(node.inputs[1]) is None:
            target = constant_target(shape_of(graph, node.inputs[0]), node, graph)
            if target is not None:
                with rewriter.rewrite(f"its target can be written as {target}", node):
                    # Runtimes do this much themselves, before they look for anything to fuse.
                    is_own_shape = _measured(graph, node.inputs[1]) == {data(node)}
                    rewriter.check_free(node, spare_fusions=not is_own_shape)
                    _retarget(rewriter, node, target)
    for node in rewriter.nodes("expand"):
        _drop_expand(rewriter, node)
    _Sizes(rewriter).share()


def _measured(graph: GraphReader, sizes: ValueId | None) -> frozenset[ValueId | None]:
    """The tensors from whose shapes the sizes are worked out. It is hot, so the walk is written out."""
    found: list[ValueId | None] = []
    waiting, seen = [sizes], set()
    while waiting:
        node = graph.producer(waiting.pop())
        if node is not None and node.id not in seen:
            seen.add(node.id)
            (found if meaning(node.kind).family in MEASURING else waiting).extend(node.inputs)
    return frozenset(found)


def _retarget(rewriter: Rewriter, node: Node, target: list[int]) -> None:
    inputs: list[Operand] = [data(node), np.array(target, INT64)]
    template = rewriter.spell("reshape", {})
    if template.kind == node.kind:  # It stays the same node, which reads better in a diff.
        rewriter.update(node, inputs, template.attrs)
    else:
        rewriter.replace(node, "reshape", inputs)


def constant_target(before: Sequence[Dim] | None, node: Node, graph: GraphReader) -> list[int] | None:
    """A target that turns a tensor of shape `before` into the node's result at every size, 0 included."""
    after = shape_of(graph, node.outputs[0])
    if after is None:
        return None
    target = []
    for axis, dim in enumerate(after):
        if isinstance(dim, int) and dim > 0:
            target.append(dim)
        elif before is not None and axis < len(before) and dims.same(dim, before[axis]):
            target.append(0)
        else:
            target.append(-1)
    # A -1 beside a copied dim is refused in a run where that dim is 0.
    return None if -1 in target and (0 in target or target.count(-1) > 1) else target


def _drop_expand(rewriter: Rewriter, node: Node) -> None:
    graph = rewriter.graph
    expanded = node.outputs[0]
    if expanded is None or len(node.inputs) != 2 or (small := node.inputs[0]) is None:
        return
    for key in list(graph.users(expanded)):
        reader = graph.nodes.get(key)
        if reader is None or len(reader.inputs) < 2 or not _broadcasts(reader):
            continue
        inputs = [small if each == expanded else each for each in reader.inputs]
        shapes: list[Sequence[Dim]] = [
            shape for each in inputs if (shape := shape_of(graph, each)) is not None
        ]
        try:
            without = reduce(broadcast_shapes, shapes) if len(shapes) == len(inputs) else None
        except Conflict:
            continue
        if same_shape(without, shape_of(graph, reader.outputs[0])) and _keeps_dtype(graph, reader, inputs):
            with rewriter.rewrite(f"{reader.label} broadcasts to that shape by itself", node, reader):
                rewriter.check_free(node)
                check_removable(rewriter, node)
                rewriter.update(reader, inputs)


def _keeps_dtype(graph: GraphReader, node: Node, inputs: Sequence[ValueId | None]) -> bool:
    """Where types are promoted, a scalar has less say than a tensor."""
    before, after = (output_facts(graph, each)[0] for each in (node, node._replace(inputs=tuple(inputs))))
    return same_dtype(before.type.dtype, after.type.dtype)


def _broadcasts(node: Node) -> bool:
    about = meaning(node.kind)
    if about.family not in _BROADCASTING or Trait.ELEMENTWISE not in about.traits:
        return False
    # Paddle and early ONNX can line up a shorter operand elsewhere than at the end.
    from_the_end = node.attrs.get("axis", -1) == -1 and "broadcast" not in node.attrs
    return from_the_end and str(node.attrs.get("auto_broadcast", "numpy")).lower() == "numpy"


class _Sizes:
    """The tensors of sizes met so far, by what they hold."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        graph = rewriter.graph
        targets = (graph.producer(node.inputs[1]) for node in rewriter.nodes("reshape") if node.inputs[1:])
        ends = filter(None, targets)
        self._in_targets = upstream(graph, ends, lambda node: meaning(node.kind).family in MEASURING)
        self._holding: dict[tuple[BlockId, Hashable], ValueId] = {}
        self._containing: dict[tuple[BlockId, Dim], list[tuple[ValueId, list[Dim]]]] = {}

    def share(self) -> None:
        rewriter, graph = self._rewriter, self._rewriter.graph
        for node in rewriter.nodes():
            if len(node.outputs) != 1 or (value := node.outputs[0]) is None or node.controls:
                continue
            fact = proven_fact(graph, value)
            if fact.content is None or not is_symbolic(fact) or not is_pure(node):
                continue
            elements = fact.content.ravel().tolist()
            if not all(isinstance(each, Dim) and not dims.is_anonymous(each) for each in elements):
                continue
            key = fact.type, tuple(elements)
            scopes = list(graph.enclosing(node.block))
            earlier = (self._holding.get((block, key)) for block in scopes)
            first = next((each for each in earlier if each is not None and each in graph.values), None)
            if first is not None and rewriter.can_forward(value, first) and self._may_stand_in(first, node):
                reason = f"'{graph.values[first].name}' already holds {_text(graph, node)}"
                with rewriter.rewrite(reason, node):
                    rewriter.check_free(node)
                    rewriter.merge(value, first)
                continue
            self._holding[node.block, key] = value
            if fact.type.dtype == INT64 and fact.content.ndim <= 1:
                self._pick(node, elements, fact.content.ndim, scopes)
                for element in dict.fromkeys(elements) if fact.content.ndim else ():
                    self._containing.setdefault((node.block, element), []).append((value, elements))

    def _may_stand_in(self, other: ValueId, node: Node) -> bool:
        """A runtime that could see through a Reshape's target may not once it measures another tensor."""
        graph = self._rewriter.graph
        return node.id not in self._in_targets or _measured(graph, other) == _measured(graph, node.outputs[0])

    def _pick(self, node: Node, elements: list[Dim], rank: int, scopes: list[BlockId]) -> None:
        """Take the elements from an earlier vector with one Gather, if that spares a node."""
        rewriter, graph = self._rewriter, self._rewriter.graph
        if meaning(node.kind).family == "shape_of":
            return
        computed = (key for key in node.inputs if key is not None and graph.constant(key) is None)
        if not (private := {key for key in computed if len(graph.users(key)) == 1}):
            return
        sought = next(each for each in elements if not isinstance(each, int))
        for block in scopes:
            for vector, held in self._containing.get((block, sought), ())[:_CANDIDATES]:
                is_usable = vector in graph.values and vector not in private
                if is_usable and all(each in held for each in elements) and self._may_stand_in(vector, node):
                    indices = np.array([held.index(each) for each in elements], INT64).reshape([-1] * rank)
                    reason = f"{_text(graph, node)} can be picked from '{graph.values[vector].name}'"
                    with rewriter.rewrite(reason, node):
                        rewriter.check_free(node)
                        rewriter.replace(node, "gather", [vector, indices], axis=0)
                    return


def _text(graph: GraphReader, node: Node) -> str:
    """The sizes that the node gives, in the names that are shown."""
    content = known_fact(graph, result(node)).content
    return "these sizes" if content is None else f"[{', '.join(map(str, content.flat))}]"
