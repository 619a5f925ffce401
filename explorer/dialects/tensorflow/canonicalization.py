"""How a canonicaliser runs, and those of the graph's interface.

A canonicaliser moves the readers of a node to canonical nodes. The old node stays, attached to its inputs,
until dead code is removed.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from explorer.dialects.tensorflow import flow
from explorer.dialects.tensorflow.canonical import ops as canonical
from explorer.dialects.tensorflow.canonical.emit import has_pushes
from explorer.dialects.tensorflow.canonical.ops import canonical_kind, is_canonical
from explorer.dialects.tensorflow.records import DIALECT_NAME, PLACEHOLDERS, is_op, op_kind
from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import MAIN, Node, OpKind, ValueId
from explorer.ir.table import Table
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.apply import MALFORMED, apply_rule, op_of
from explorer.ops.op import Conflict, Undecided
from explorer.passes.base import Pass, graph_pass
from explorer.passes.editor import is_droppable
from explorer.passes.journal import Decline
from explorer.passes.library.proofs import data, result, shape_of
from explorer.passes.rewriter import Rewriter
from explorer.support.grouping import grouped

CANONICALIZERS: list[Pass] = []  # `canonicalizer` adds to these two.
_HANDLED: set[str] = set(PLACEHOLDERS)

Attrs = Mapping[str, Any]


@dataclass(eq=False)
class Planned:
    """A canonical node that is yet to be made. As an input of another, it stands for its result."""

    op: str
    inputs: "Sequence[ValueId | Planned]"
    attrs: Attrs


Operand = ValueId | Planned


class Site:
    """The node being replaced, and the nodes planned in its place. The last of them gives its result."""

    def __init__(self, graph: GraphReader, node: Node) -> None:
        self.node, self.op = node, op_of(graph, node)
        self.planned: list[Planned] = []

    def operand(self, index: int = 0) -> ValueId:
        return data(self.node, index)

    def result_shape(self) -> Shape:
        shape = shape_of(self.op.graph, result(self.node))
        if shape is None:
            raise Undecided
        return shape

    def add(self, op: str, /, *inputs: Operand, **attrs: Any) -> Planned:
        self.planned.append(Planned(op, inputs, attrs))
        return self.planned[-1]

    def constant(self, content: Tensor | Array) -> Planned:
        return self.add("ConstGen", value=content if isinstance(content, Tensor) else Tensor.of(content))


Build = Callable[[Site], Planned]


def canonicalizer(*ops: str, name: str = "", doc: str = "") -> Callable[[Build], Pass]:
    """Make a pass of a function that plans the canonical form of one node of these ops.

    The pass has the function's name and docstring, unless it is to be `canonicalize_{name}`, with `doc`.
    """
    _HANDLED.update(ops)

    def make(build: Build) -> Pass:
        def run(rewriter: Rewriter) -> None:
            graph, shared = rewriter.graph, dict[object, Attrs]()
            listed = (node for op in ops for node in _by_kind(rewriter.start).get(op_kind(op), ()))
            suspects = {problem.node for problem in rewriter.start.problems}
            for node in _reachable(rewriter, [each for each in listed if graph.is_used(each.outputs[0])]):
                with rewriter.rewrite(f"{node.op} has a canonical form", node, prune=False):
                    _make_nodes(rewriter, _plan(rewriter, node, build, node.id in suspects), shared)

        title = f"canonicalize_{name}" if name else build.__name__
        made = graph_pass(title, stage="Middle", dialects=(DIALECT_NAME,), needs_shapes=True)(run)
        CANONICALIZERS.append(replace(made, doc=doc or build.__doc__ or ""))
        return CANONICALIZERS[-1]

    return make


_indexes: WeakKeyDictionary[Table[Node], dict[OpKind, list[Node]]] = WeakKeyDictionary()


def _by_kind(graph: Graph) -> dict[OpKind, list[Node]]:
    """The main block's nodes. Remembered, since every restart shows dozens of idle passes the same graph."""
    if (index := _indexes.get(graph.nodes)) is None:
        index = _indexes[graph.nodes] = grouped((n.kind, n) for n in graph.nodes if n.block == MAIN)
    return index


def _reachable(rewriter: Rewriter, nodes: Sequence[Node]) -> list[Node]:
    needed = flow.needed_by(rewriter.graph, rewriter.graph.main.outputs) if nodes else ()
    shown = [node for node in nodes if node.id in needed and rewriter.is_shown(node.id)]
    return sorted(shown, key=lambda node: node.position)


def _plan(rewriter: Rewriter, node: Node, build: Build, has_problem: bool) -> Site:
    if node.id in rewriter.off_limits:
        raise Decline(rewriter.off_limits[node.id])
    site = Site(rewriter.graph, node)
    try:
        if has_problem and (conflict := apply_rule(site.op)[1]) is not None:
            raise conflict
        dtype = rewriter.graph.type(result(node)).dtype
        if dtype is None or dtype.kind not in "fiub":
            raise Decline("its elements are not known to be plain numbers")
        build(site)
    except Undecided:
        raise Decline("a shape or a parameter is known only at run time") from None
    except Conflict as error:
        raise Decline(f"it {error}") from None
    except MALFORMED:
        raise Decline("its attributes or inputs do not fit it") from None
    return site


def _make_nodes(rewriter: Rewriter, site: Site, shared: dict[object, Attrs]) -> None:
    """The old node's name goes to the one that does the work. Equal attributes are `shared`.

    Inference remembers its answers by the identity of attributes, so that spares it most of its work.
    """
    old, last = site.node, site.planned[-1]
    worker = last.inputs[0] if last.op in canonical.DECODES else last
    results, counts = dict[Planned, ValueId](), Counter[str]()
    for each in site.planned:
        counts[each.op] += 1
        suffix = f"_{each.op}_{counts[each.op]}" if counts[each.op] > 1 else f"_{each.op}"
        name = old.name if each is last and each is worker else old.name + suffix
        inputs = [results[operand] if isinstance(operand, Planned) else operand for operand in each.inputs]
        attrs = shared.setdefault(tuple(each.attrs.items()), each.attrs)
        outputs = old.outputs[:1] if each is last else 1
        node = rewriter.add_node(canonical_kind(each.op), inputs, attrs, near=old, outputs=outputs, name=name)
        results[each] = key = result(node)
        if each is worker and each is not last:  # Only now, since its result must not get that name too.
            rewriter.put_node(node.id, node._replace(name=old.name))
        if each.op == "ConstGen":
            tensor = attrs["value"]
            rewriter.put_value(key, rewriter.graph.values[key]._replace(tensor=tensor, declared=tensor.type))


@graph_pass(stage="Middle", dialects=(DIALECT_NAME,))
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


@graph_pass(stage="Middle", dialects=(DIALECT_NAME,))
def canonicalize_outputs(rewriter: Rewriter) -> None:
    """Mark each output with a Push, and list the ops that are still TensorFlow's.

    If there are none, the graph is now of the canonical dialect: it runs, and can be saved, as ONNX.
    """
    graph = rewriter.graph
    for index, key in () if has_pushes(graph) else enumerate(graph.main.outputs):
        if (source := graph.producer(key)) is not None:
            with rewriter.rewrite(f"'{graph.values[key].name}' is output {index}", source, prune=False):
                kind, name = canonical_kind("Push"), f"{source.name}_Push"
                rewriter.add_node(kind, [key], {"index": index}, near=source, outputs=0, name=name)
    others = [node for node in graph.nodes if node.block == MAIN and not is_canonical(node)]
    remaining = _reachable(rewriter, others)
    for node in remaining:
        handled = node.op in _HANDLED and is_op(node)
        why = "its canonicaliser declined it" if handled else f"{node.op} has no canonicaliser"
        rewriter.decline(node, why)
    leftovers = all(is_droppable(graph, node) or is_op(node, "NoOp") for node in others)
    if graph.main.outputs and leftovers and not remaining and rewriter.is_shown(None):
        with rewriter.rewrite("the outputs need canonical ops alone"):
            rewriter.put_header(graph.header._replace(dialect=canonical.DIALECT_NAME))
