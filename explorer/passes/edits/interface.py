"""Edits of what callers see of a model: its names, inputs and outputs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.types import Type
from explorer.ir.variables import variables
from explorer.ops.meaning import meaning
from explorer.passes.edits import naming
from explorer.passes.edits.base import edit
from explorer.passes.edits.declared import declarable
from explorer.passes.parsing import to_dtype, to_shape
from explorer.passes.rewriter import Rewriter
from explorer.shapes.seeds import ShapeRequest
from explorer.support.arguments import expect, listed
from explorer.support.errors import ArgumentError, PassError, UnknownNameError


@edit(only_if_listed=True)
def rename(
    rewriter: Rewriter, *, names: Mapping[str, str] | None = None, nodes: Mapping[str, str] | None = None
) -> None:
    """Give tensors and nodes other names.

    `names` maps old names to new ones: those of tensors, or else of nodes. `nodes` is for nodes alone.
    """
    start, graph = rewriter.start, rewriter.graph
    tensors: dict[ValueId, str] = {}
    titles = {naming.find_node(start, old).id: new for old, new in _renamings(nodes, "nodes").items()}
    for old, new in _renamings(names, "names").items():
        found = _tensor_or_node(start, old)
        if isinstance(found, Node):
            titles[found.id] = new
            continue
        tensors[found.id] = new
        if (maker := start.producer(found.id)) and maker.name == found.name:  # They are shown as one.
            titles.setdefault(maker.id, new)
    with rewriter.rewrite("renamed", prune=False):
        for key, new in tensors.items():
            value = graph.values[key]
            is_annotated = rewriter.annotation(key) or rewriter.is_kept(value)  # Annotations go by name.
            if new != value.name:
                aliases = (value.name, *value.aliases) if is_annotated else ()
                rewriter.put_value(key, value._replace(name=new, aliases=aliases))
        for key, new in titles.items():
            if new != graph.nodes[key].name:
                rewriter.put_node(key, graph.nodes[key]._replace(name=new))
    for what, given, old_names, new_names in (
        ("tensor", tensors, naming.tensor_names(start), naming.tensor_names(graph)),
        ("node", titles, [each.name for each in start.nodes], [each.name for each in graph.nodes]),
    ):
        for new in given.values():
            if new_names.count(new) > max(old_names.count(new), 1):
                raise PassError(f"another {what} is named '{new}'")


def _renamings(given: Any, option: str) -> Mapping[str, str]:
    expect(given, Mapping | None, f"`{option}` is a dict from old names to new ones")
    for old, new in (given or {}).items():
        expect(old, str, "a name is text")
        expect(new, str, f"the new name of '{old}' is text")
        if not new or not new.isprintable():
            raise ArgumentError(f"the new name of '{old}' is printable text, not {new!r}")
    return given or {}


def _tensor_or_node(graph: Graph, name: str) -> Value | Node:
    if found := naming.tensors_named(graph, name) or naming.nodes_named(graph, name):
        return found[0]
    if "#" in name:
        return naming.find_tensor(graph, name)
    known = [*naming.tensor_names(graph), *(node.name for node in graph.nodes)]
    raise UnknownNameError(f"there is no tensor or node named '{name}'{naming.nearest(name, known)}")


@edit("names", only_if_listed=True)
def add_outputs(rewriter: Rewriter, *, names: Sequence[str] | None = None) -> None:
    """Make tensors outputs of the model, after those that it has."""
    old = rewriter.start.main.outputs
    new = [value.id for value in naming.find_tensors(rewriter.start, names, "names") if value.id not in old]
    with rewriter.rewrite("they become outputs", prune=False):
        _set_outputs(rewriter, [*old, *new])


@edit("names", only_if_listed=True)
def remove_outputs(rewriter: Rewriter, *, names: Sequence[str] | None = None) -> None:
    """Remove outputs of the model, and the nodes that only they needed."""
    gone = _outputs_named(rewriter.start, names)
    with rewriter.rewrite("they are outputs no more"):
        _set_outputs(rewriter, [key for key in rewriter.start.main.outputs if key not in gone])


@edit("names", only_if_listed=True)
def reorder_outputs(rewriter: Rewriter, *, names: Sequence[str] | None = None) -> None:
    """Put these outputs first, in this order."""
    first = _outputs_named(rewriter.start, names)
    order = sorted(
        rewriter.start.main.outputs, key=lambda key: first.index(key) if key in first else len(first)
    )
    with rewriter.rewrite("the outputs are reordered", prune=False):
        _set_outputs(rewriter, order)


def _outputs_named(graph: Graph, names: Any) -> list[ValueId]:
    given = listed(names, str, "`names` is a list of the names of outputs")
    return [naming.find_port(graph, name, "output").id for name in given]


def _set_outputs(rewriter: Rewriter, outputs: Sequence[ValueId]) -> None:
    graph = rewriter.graph
    if not outputs:
        raise PassError("the model would have no output left; add another first")
    old, new = Counter(graph.main.outputs), Counter(outputs)
    for key in old - new:
        for reader in graph.readers(key):
            if reader.block == MAIN and _is_mark(reader):
                rewriter.remove(reader)
    added, fed = new - old, set(graph.main.inputs)
    types = declarable(rewriter.start, {key: graph.values[key].declared for key in added if key not in fed})
    for key in added:
        value = graph.values[key]
        if key in types:
            rewriter.put_value(key, value._replace(declared=types[key]))
        if mark := rewriter.emit.spell(graph, "output", {}):
            name = naming.unused_name(graph, f"{value.name}/sink_port_0")
            rewriter.add_node(mark.kind, [key], mark.attrs, near=beside(rewriter, key), outputs=0, name=name)
    if tuple(outputs) != graph.main.outputs:
        rewriter.put_block(MAIN, graph.main._replace(outputs=tuple(outputs)))


@edit(only_if_listed=True)
def cut(
    rewriter: Rewriter, *, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None
) -> None:
    """Keep only the part between named tensors.

    `outputs` defaults to the model's. Inputs of the model that the part still reads stay, and so does what
    writes a variable that it reads.
    """
    start, graph = rewriter.start, rewriter.graph
    fed = [value.id for value in naming.find_tensors(start, inputs or [], "inputs")]
    ends = [value.id for value in naming.find_tensors(start, outputs or [], "outputs")] or start.main.outputs
    nodes, values = _needed(start, ends, set(fed))
    for key in fed:
        if key not in values:
            raise PassError(f"the outputs do not depend on '{start.values[key].name}'")
    with rewriter.rewrite("the rest is cut away", prune=False):
        _set_outputs(rewriter, ends)
        for key in fed:
            if key not in start.main.inputs:
                _make_input(rewriter, key)
        kept = dict.fromkeys(key for key in (*fed, *start.main.inputs) if key in values)
        rewriter.put_block(MAIN, graph.main._replace(inputs=tuple(kept)))
        for node in start.order():
            is_port = _is_mark(node) and all(key in ends for key in node.inputs) and not node.outputs
            if node.id not in nodes and node.id in graph.nodes and not is_port:
                rewriter.remove(node)
        for key in graph.sourceless(MAIN):
            if key not in values and not rewriter.is_kept(graph.values[key]):
                rewriter.put_value(key, None)


def _needed(graph: Graph, ends: Sequence[ValueId], fed: set[ValueId]) -> tuple[set[NodeId], set[ValueId]]:
    fed = fed.difference(graph.main.inputs)
    writers: dict[NodeId, list[Node]] = {}
    for variable in variables(graph).values():
        for reader in variable.readers:
            written = (graph.lifted(graph.nodes[key]) for key in variable.writers)
            writers.setdefault(graph.lifted(graph.nodes[reader]).id, []).extend(written)
    nodes: set[NodeId] = set()
    values = set(ends)
    waiting = [graph.producer(key) for key in ends if key not in fed]
    while waiting:
        if (node := waiting.pop()) is not None and node.id not in nodes:
            nodes.add(node.id)
            values.update(reads := graph.reads(node))
            waiting += [graph.producer(key) for key in reads if key not in fed]
            waiting += writers.get(node.id, ())
    return nodes, values


def _make_input(rewriter: Rewriter, key: ValueId) -> None:
    def plain(dim: Dim) -> Dim:
        name = dims.symbol_name(dim)
        return dim if isinstance(dim, int) else dims.symbol(name) if name else dims.UNKNOWN_DIM

    graph, near = rewriter.graph, beside(rewriter, key)
    type_, value = rewriter.start.type(key).with_dims(plain), graph.values[key]
    if value.producer is not None:
        rewriter.interpose(key, ())
    rewriter.put_value(key, value._replace(producer=None, tensor=None, declared=type_))
    if mark := rewriter.emit.spell(graph, "input", {"type": type_}):
        rewriter.add_node(mark.kind, (), mark.attrs, near=near, outputs=[key], name=value.name)


@edit("name", only_if_listed=True)
def set_input(
    rewriter: Rewriter, *, name: str | None = None, dtype: Any = None, shape: ShapeRequest = None
) -> None:
    """Change the element type or the shape of an input."""
    value = naming.find_port(rewriter.start, name, "input")
    if dtype is None and shape is None:
        raise ArgumentError("give a dtype, a shape or both")
    type_ = input_type(rewriter.start, value.id)
    type_ = type_ if dtype is None else replace(type_, dtype=to_dtype(dtype))
    type_ = type_ if shape is None else replace(type_, shape=to_shape(shape))
    if value.tensor is not None and not type_.compatible(value.tensor.type):
        raise PassError(f"'{name}' has a default of type {value.tensor.type}; change that with set_constant")
    with rewriter.rewrite(f"'{value.name}' becomes {type_}", prune=False):
        retype_input(rewriter, value.id, type_)


def input_type(graph: Graph, key: ValueId) -> Type:
    """As declared, or as `infer_shapes` was told."""
    asked = graph.inference.inputs if graph.inference else {}
    return asked.get(key, graph.values[key].declared)


def retype_input(rewriter: Rewriter, key: ValueId, type_: Type) -> None:
    graph = rewriter.graph
    rewriter.put_value(key, graph.values[key]._replace(declared=type_))
    if (node := graph.producer(key)) and (mark := rewriter.emit.spell(graph, "input", {"type": type_})):
        rewriter.update(node, attrs={**node.attrs, **mark.attrs})
    if graph.inference and key in graph.inference.inputs:
        graph.inference = replace(graph.inference, inputs={**graph.inference.inputs, key: type_})


def beside(rewriter: Rewriter, key: ValueId) -> Node:
    """The node in whose place a new one goes that belongs to this value."""
    graph = rewriter.graph
    return graph.producer(key) or Node(-1, "", OpKind("", ""), (), (), block=graph.values[key].block)


def _is_mark(node: Node) -> bool:
    return meaning(node.kind).category == "interface"
