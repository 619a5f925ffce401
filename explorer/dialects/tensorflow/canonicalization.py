"""How a canonicaliser runs, and those of the graph's interface.

A canonicaliser moves the readers of a node to canonical nodes. The old node stays, attached to its inputs,
until dead code is removed.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from explorer.dialects.canonical import ops as canonical
from explorer.dialects.canonical.emit import has_pushes
from explorer.dialects.canonical.ops import canonical_kind, is_canonical
from explorer.dialects.tensorflow import flow
from explorer.dialects.tensorflow.records import DIALECT, PLACEHOLDERS, is_op, op_kind
from explorer.ir.dtypes import Array
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.apply import MALFORMED, apply_rule, op_of
from explorer.ops.op import Conflict, Op, Undecided
from explorer.passes.base import Pass, graph_pass
from explorer.passes.effects import is_droppable
from explorer.passes.journal import Decline
from explorer.passes.library.proofs import data, result, shape_of
from explorer.passes.rewriter import Rewriter

CANONICALIZERS: list[Pass] = []
_HANDLED: set[str] = set(PLACEHOLDERS)


class Site:
    """The node being replaced."""

    def __init__(self, rewriter: Rewriter, node: Node) -> None:
        self._rewriter, self.node = rewriter, node
        self._added: Counter[str] = Counter()
        self.op: Op = op_of(rewriter.graph, node)

    def operand(self, index: int = 0) -> ValueId:
        return data(self.node, index)

    def result_shape(self) -> Shape:
        shape = shape_of(self._rewriter.graph, result(self.node))
        if shape is None:
            raise Undecided
        return shape

    def add(self, op: str, /, *inputs: ValueId, **attrs: Any) -> ValueId:
        self._added[op] += 1
        name = f"{self.node.name}_{op}" + (f"_{self._added[op]}" if self._added[op] > 1 else "")
        return result(self._rewriter.add_node(canonical_kind(op), inputs, attrs, near=self.node, name=name))

    def constant(self, content: Tensor | Array) -> ValueId:
        tensor = content if isinstance(content, Tensor) else Tensor.of(content)
        key, values = self.add("ConstGen", value=tensor), self._rewriter.graph.values
        self._rewriter.put_value(key, values[key]._replace(tensor=tensor, declared=tensor.type))
        return key

    def finish(self, replacement: ValueId) -> None:
        """The last node takes the old one's result. Its name goes to the node that does the work."""
        rewriter, output = self._rewriter, result(self.node)
        graph = rewriter.graph
        tensor, last = graph.constant(replacement), graph.producer(replacement)
        if last is not None and last.op in canonical.DECODES:
            last = graph.producer(last.inputs[0])
        assert last is not None
        rewriter.put_node(last.id, last._replace(name=self.node.name))
        rewriter.take_over(output, replacement)
        rewriter.put_value(output, graph.values[output]._replace(tensor=tensor))


def canonicalizer(*ops: str) -> Callable[[Callable[[Site], ValueId]], Pass]:
    """Make a pass of a function that builds the canonical form of one node of these ops."""
    kinds = set(map(op_kind, ops))
    _HANDLED.update(ops)

    def make(build: Callable[[Site], ValueId]) -> Pass:
        def run(rewriter: Rewriter) -> None:
            listed = [node for node in rewriter.graph.nodes if node.kind in kinds and node.block == MAIN]
            for node in _reachable(
                rewriter, [each for each in listed if rewriter.graph.is_used(each.outputs[0])]
            ):
                with rewriter.rewrite(f"{node.op} has a canonical form", node, prune=False):
                    _canonicalize(rewriter, rewriter.graph.nodes[node.id], build)

        made = graph_pass(build.__name__, stage="Middle", dialects=(DIALECT,), needs_shapes=True)(run)
        CANONICALIZERS.append(replace(made, doc=build.__doc__ or ""))
        return CANONICALIZERS[-1]

    return make


def _reachable(rewriter: Rewriter, nodes: Sequence[Node]) -> list[Node]:
    needed = flow.needed_by(rewriter.graph, rewriter.graph.main.outputs) if nodes else ()
    shown = [node for node in nodes if node.id in needed and rewriter.is_shown(node.id)]
    return sorted(shown, key=lambda node: node.position)


def _canonicalize(rewriter: Rewriter, node: Node, build: Callable[[Site], ValueId]) -> None:
    if node.id in rewriter.off_limits:
        raise Decline(rewriter.off_limits[node.id])
    site = Site(rewriter, node)
    try:
        _, conflict = apply_rule(site.op)
        if conflict is not None:
            raise conflict
        dtype = rewriter.graph.type(result(node)).dtype
        if dtype is None or dtype.kind not in "fiub":
            raise Decline("its elements are not known to be plain numbers")
        site.finish(build(site))
    except Undecided:
        raise Decline("a shape or a parameter is known only at run time") from None
    except Conflict as error:
        raise Decline(f"it {error}") from None
    except MALFORMED:
        raise Decline("its attributes or inputs do not fit it") from None


@graph_pass(stage="Middle", dialects=(DIALECT,))
def canonicalize_placeholder(rewriter: Rewriter, *, scalar_as_vector: bool = False) -> None:
    """Placeholder becomes Pull, with its element type, its unknown dims and its place among the inputs.

    `scalar_as_vector` gives a scalar the shape [1], as moco does. That changes the model.
    """
    graph = rewriter.graph
    for index, key in enumerate(graph.main.inputs):
        node = graph.producer(key)
        if node is None or not is_op(node, *PLACEHOLDERS) or not rewriter.is_shown(node.id):
            continue
        with rewriter.rewrite(f"it is input {index}", node, prune=False):
            type_ = graph.values[key].declared
            if type_.dtype is None or type_.dtype.names:
                raise Decline("it is a handle, or has no element type")
            if scalar_as_vector and type_.shape == ():
                type_ = Type(type_.dtype, Shape([1]))
            attrs = {"index": index, "dtype": type_.dtype, "shape": type_.shape}
            pull = rewriter.add_node(
                canonical_kind("Pull"), (), attrs, near=node, outputs=[key], name=node.name
            )
            rewriter.put_node(pull.id, pull._replace(controls=node.controls))
            rewriter.put_value(key, graph.values[key]._replace(declared=type_))


CANONICALIZERS.append(canonicalize_placeholder)


@graph_pass(stage="Middle", dialects=(DIALECT,))
def canonicalize_outputs(rewriter: Rewriter) -> None:
    """Mark each output with a Push, and list the ops that are still TensorFlow's.

    If there are none, the graph is now of the canonical dialect: it runs, and can be saved, as ONNX.
    """
    graph = rewriter.graph
    for index, key in () if has_pushes(graph) else enumerate(graph.main.outputs):
        if (source := graph.producer(key)) is not None:
            with rewriter.rewrite(f"'{graph.values[key].name}' is output {index}", source, prune=False):
                name = f"{source.name}_Push"
                rewriter.add_node(
                    canonical_kind("Push"), [key], {"index": index}, near=source, outputs=0, name=name
                )
    others = [node for node in graph.nodes if node.block == MAIN and not is_canonical(node)]
    remaining = _reachable(rewriter, others)
    for node in remaining:
        handled = node.op in _HANDLED and is_op(node, node.op)
        rewriter.decline(
            node, "its canonicaliser declined it" if handled else f"{node.op} has no canonicaliser"
        )
    leftovers = all(is_droppable(graph, node) or is_op(node, "NoOp") for node in others)
    if graph.main.outputs and leftovers and not remaining and rewriter.is_shown(None):
        with rewriter.rewrite("the outputs need canonical ops alone"):
            rewriter.put_header(graph.header._replace(dialect=canonical.DIALECT))
