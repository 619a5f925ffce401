"""ReadValue and Assign, in an OpenVINO graph or any other: the variable they touch, and their rules."""

from collections.abc import Iterator
from functools import lru_cache

from explorer.dialects.openvino.attributes import dtype_of
from explorer.ir import dims
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.variables import Access, Variable, variable_type
from explorer.support.walking import reachable

OPS = frozenset({"ReadValue", "Assign"})


def access(graph: GraphReader, node: Node) -> Access:
    name, value = str(node.attrs.get("variable_id", "")), _operand(node)
    if node.op == "Assign":
        return Access(name, "write", value=value)
    stated = stated_type(node)
    declared = graph.values[value].declared if _is_old(node) and value is not None else stated
    return Access(name, "read", declared, stated, value)


def stated_type(node: Node) -> Type:
    if _is_old(node):
        return Type()
    shape = node.attrs.get("variable_shape")
    return Type(dtype_of(node.attrs.get("variable_type")), None if shape is None else Shape(shape))


def faults(graph: Graph, variable: Variable, node: Node) -> Iterator[str]:
    if not variable.id:
        yield "has no variable_id"
    elif node.op == "ReadValue":
        yield from _reader_faults(graph, variable, node)
    else:
        yield from _writer_faults(graph, variable, node)


def _is_old(node: Node) -> bool:
    """Before opset 6, a ReadValue has a variable of its own, typed by its initial value."""
    return 0 < node.kind.version < 6


def _operand(node: Node) -> ValueId | None:
    return node.inputs[0] if node.inputs else None


def _reader_faults(graph: Graph, variable: Variable, node: Node) -> Iterator[str]:
    name, stated, initial = f"'{variable.id}'", stated_type(node), _operand(node)
    first = graph.nodes[variable.readers[0]]
    if not variable.writers:
        yield f"reads the variable {name}, which no Assign writes"
    if node is not first and (_is_old(node) or _is_old(first)):
        yield f"reads {name} as {first.label} does, but before opset 6 each has a variable of its own"
    elif node is not first and not loosened(stated).compatible(loosened(stated_type(first))):
        yield f"declares {name} as {stated}, but {first.label} declares it as {stated_type(first)}"
    if initial is None:
        if _is_old(node):
            yield "has no initial value, which it needs before opset 6"
        return
    given = graph.type(initial)
    sides = f"declares {name} as {stated}, but its initial value '{graph.values[initial].name}' is {given}"
    if not loosened(stated).compatible(given):
        yield sides
    elif not _merges(graph) and _is_narrower(stated, given):
        yield f"{sides}: a variable must allow all that its initial value can be"


def _writer_faults(graph: Graph, variable: Variable, node: Node) -> Iterator[str]:
    name, value = f"'{variable.id}'", _operand(node)
    if node.id != variable.writers[0]:
        yield f"writes {name}, which {graph.nodes[variable.writers[0]].label} writes too"
    if not variable.readers:
        yield f"writes the variable {name}, which no ReadValue reads"
    if not variable.readers or value is None:
        return
    reader, written = graph.nodes[variable.readers[0]], graph.type(value)
    if _is_old(node) and not _follows(graph, node, variable):
        yield f"does not depend on {reader.label}; before opset 6 it has to, to find the variable {name}"
    held = loosened(variable.stated)
    initial = loosened(graph.type(variable.initial[0])) if variable.initial else held
    if _merges(graph) or _is_old(reader):
        held = held.merge(initial) or held
    elif held.dtype is None:
        held = Type(initial.dtype, held.shape)
    # A size that has to stay as it is may have been widened already, because it grows.
    fixed = _is_old(reader) and held.shape is not None and held.shape.is_static
    if not held.compatible(written) or (fixed and not variable_type(graph, variable).compatible(written)):
        stored = graph.values[value].name
        yield f"stores '{stored}', which is {written}, but {reader.label} has {name} as {held}"


def _merges(graph: Graph) -> bool:
    return graph.inference is not None and graph.inference.variable_rule == "merge"


@lru_cache(maxsize=1024)
def loosened(type_: Type) -> Type:
    """Bounds alone: a symbol may stand for another size at the next inference."""
    return Type(type_.dtype, type_.shape and Shape(map(dims.loosened, type_.shape)))


def _is_narrower(stated: Type, given: Type) -> bool:
    """Only sizes that follow from the inputs count: any other may be vague through our own ignorance."""
    pairs = zip(loosened(stated).shape or (), given.shape or (), strict=False)
    return any(dims.is_resolved(size) and not dims.relaxes(allowed, size) for allowed, size in pairs)


def _follows(graph: Graph, node: Node, variable: Variable) -> bool:
    earlier = reachable(node.inputs, lambda key: source.inputs if (source := graph.producer(key)) else ())
    return any(graph.values[key].producer in variable.readers for key in earlier)
