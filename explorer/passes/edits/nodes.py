"""Edits of single nodes, edges and constants."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import Node, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Type
from explorer.ops.meaning import meaning
from explorer.passes.edits import naming
from explorer.passes.edits.base import edit
from explorer.passes.edits.interface import beside
from explorer.passes.parsing import to_attribute, to_constant, to_dtype
from explorer.passes.rewriter import Rewriter
from explorer.passes.stateful import copy_into
from explorer.runtime.inputs import conform
from explorer.support.arguments import expect, user_path
from explorer.support.errors import ArgumentError, PassError, UnknownNameError
from explorer.support.walking import reachable


@edit("node")
def remove_node(rewriter: Rewriter, *, node: str | None = None) -> None:
    """Remove a node. Its readers take its first input, and what only it needed goes too."""
    graph, found = rewriter.graph, _inner_node(rewriter.start, node)
    if meaning(found.kind).category == "state":  # A runtime wants its reader and writer as a pair.
        raise PassError(f"{found.label} belongs to a variable; apply make_stateless to be rid of those")
    source = next(iter(meaning(found.kind).pick(found.inputs)), None)
    used = [key for key in found.results if graph.is_used(key)]
    if len(used) > 1:
        names = " and ".join(f"'{graph.values[key].name}'" for key in used[:2])
        raise PassError(
            f"{found.label} has several results in use, among them {names}; reconnect their readers"
        )
    if used and source is None:
        raise PassError(f"{found.label} has no input for its readers to take; reconnect them first")
    with rewriter.rewrite("removed", found):
        for key in used:
            assert source is not None
            _bypass(rewriter, found, key, source)
        for waiter in [each for each in graph.nodes if found.id in each.controls]:
            controls = (*(key for key in waiter.controls if key != found.id), *found.controls)
            rewriter.put_node(waiter.id, waiter._replace(controls=controls))
        rewriter.remove(found)


def _bypass(rewriter: Rewriter, node: Node, result: ValueId, source: ValueId) -> None:
    """An output keeps its name, so it needs a producer of its own."""
    graph = rewriter.graph
    if not graph.is_output(result):
        rewriter.redirect(result, source)
    elif graph.constant(source) is None and rewriter.can_forward(result, source):
        rewriter.take_over(result, source)
    elif rewriter.emit.spell(graph, "output", {}) or not rewriter.emit.spell(graph, "identity", {}):
        copy_into(rewriter, source, result, node)
    else:
        kind, attrs, _ = rewriter.spell("identity", {})
        rewriter.add_node(kind, [source], attrs, near=node, outputs=[result])


@edit("tensor", "op")
def insert_node(
    rewriter: Rewriter,
    *,
    tensor: str | None = None,
    op: str | None = None,
    attributes: Mapping[str, Any] | None = None,
    operands: Sequence[Any] | None = None,
    reader: str | None = None,
    name: str | None = None,
    domain: str | None = None,
) -> None:
    """Put a new node between a tensor and its readers, or just one `reader`.

    `operands` are its further inputs: names of tensors, arrays or numbers. An output keeps its name.
    """
    start, graph = rewriter.start, rewriter.graph
    expect(op, str, "`op` is the name of an op")
    expect(attributes, Mapping | None, "`attributes` is a dict")
    expect(operands, list | tuple | None, "`operands` is a list of names, arrays or numbers")
    expect(name, str | None, "`name` is text")
    expect(domain, str | None, "`domain` is text")
    only = None if reader is None else _inner_node(start, reader)
    value = naming.find_tensor(start, tensor, only.block if only else None)
    if only and value.id not in only.inputs:
        raise PassError(f"{only.label} does not read '{value.name}'")
    kind, near = rewriter.emit.kind(graph, str(op), domain or ""), only or beside(rewriter, value.id)
    if not domain and meaning(kind).category == "unknown":
        raise UnknownNameError(
            f"there is no op named '{op}'{naming.nearest(str(op), rewriter.emit.ops(graph))}"
        )
    if meaning(kind).category in ("interface", "constant"):
        raise PassError(f"a {op} cannot stand on an edge")
    if name and naming.unused_name(graph, name) != name:
        raise PassError(f"the name '{name}' is taken")
    readers = [only] if only else graph.readers(value.id)
    others: list[ValueId | Tensor | None] = []
    for each in operands or ():
        if isinstance(each, str):
            others.append((other := naming.find_tensor(start, each, near.block)).id)
            _check_no_cycle(start, other, readers)
        else:
            others.append(None if each is None else to_constant(each, start.type(value.id).dtype))
    blank = Node(-1, "", kind, (), ())
    attrs = {key: _checked(rewriter, blank, key, each) for key, each in (attributes or {}).items()}
    name = name or naming.unused_name(graph, f"{value.name}_{op}")
    with rewriter.rewrite(f"a {op} is inserted", prune=False):
        if only is None and graph.is_output(value.id):
            _insert_before_output(rewriter, value, Node(-1, name, kind, (), (), attrs), others)
        else:
            made = rewriter.add_node(kind, [value.id, *others], attrs, near=near, name=name)
            rewriter.redirect(value.id, made.results[0], {each.id for each in readers})


def _insert_before_output(
    rewriter: Rewriter, output: Value, new: Node, others: Sequence[ValueId | Tensor | None]
) -> None:
    graph, maker = rewriter.graph, rewriter.graph.producer(output.id)
    if maker is None or output.tensor is not None or meaning(maker.kind).category == "interface":
        raise PassError(f"'{output.name}' is an output that no op computes; name a `reader`")
    name = naming.unused_name(graph, f"{output.name}_before")
    rewriter.interpose(output.id, ())
    inner = graph.nodes[maker.id].results[maker.results.index(output.id)]
    rewriter.put_value(inner, graph.values[inner]._replace(name=name))
    rewriter.put_value(output.id, output._replace(producer=None))
    inputs = [inner, *(inner if each == output.id else each for each in others)]
    rewriter.add_node(new.kind, inputs, new.attrs, near=maker, outputs=[output.id], name=new.name)


@edit("node", "input", "tensor")
def reconnect(
    rewriter: Rewriter, *, node: str | None = None, input: int | str | None = None, tensor: str | None = None
) -> None:
    """Let a node read another tensor.

    `input` is the port's number or name, or the name of what it reads now. What is left unread stays, for
    the next edit to use.
    """
    start = rewriter.start
    found = _inner_node(start, node)
    port, value = _port(start, found, input), naming.find_tensor(start, tensor, found.block)
    _check_no_cycle(start, value, [found])
    inputs = [*found.inputs, *[None] * (port + 1 - len(found.inputs))]
    if inputs[port] != value.id:
        inputs[port] = value.id
        with rewriter.rewrite(f"input {port} now reads '{value.name}'", found, prune=False):
            rewriter.update(found, inputs)


def _port(graph: Graph, node: Node, given: Any) -> int:
    titles = meaning(node.kind).inputs
    if isinstance(given, str):
        ports = {title: port for port, title in enumerate(titles)}
        read = [(port, key) for port, key in enumerate(node.inputs) if key is not None]
        ports |= {graph.values[key].name: port for port, key in reversed(read)}
        if given not in ports:
            raise UnknownNameError(f"{node.label} has no input named '{given}'{naming.nearest(given, ports)}")
        return ports[given]
    if isinstance(given, bool) or not isinstance(given, int | np.integer):
        raise ArgumentError(f"`input` is the number or the name of a port, not {given!r}")
    if not 0 <= given < (count := max(len(node.inputs), len(titles))):
        raise PassError(
            f"{node.label} has {f'inputs 0 to {count - 1}' if count else 'no inputs'}, not {given}"
        )
    return int(given)


def _check_no_cycle(graph: Graph, value: Value, readers: Sequence[Node]) -> None:
    def following(key: int) -> list[int | None]:
        node = graph.nodes[key]
        return [
            graph.blocks[node.block].owner,
            *(each for result in node.results for each in graph.users(result)),
        ]

    if value.producer is not None and value.producer in reachable((each.id for each in readers), following):
        raise PassError(f"'{value.name}' depends on the node that would read it, which would make a cycle")


@edit("node", "attribute", "value")
def set_attribute(
    rewriter: Rewriter, *, node: str | None = None, attribute: str | None = None, value: Any = None
) -> None:
    """Set an attribute of a node. The value None removes it."""
    found = _inner_node(rewriter.start, node)
    expect(attribute, str, "`attribute` is the name of an attribute")
    name = str(attribute)
    if meaning(found.kind).category == "constant":
        raise PassError(f"{found.label} is a constant; use set_constant")
    if value is not None:
        attrs = {**found.attrs, name: _checked(rewriter, found, name, value)}
    elif name in found.attrs:
        attrs = {key: each for key, each in found.attrs.items() if key != name}
    else:
        raise UnknownNameError(f"{found.label} has no attribute '{name}'{naming.nearest(name, found.attrs)}")
    with rewriter.rewrite(f"'{name}' is {'removed' if value is None else 'set'}", found, prune=False):
        rewriter.update(found, attrs=attrs)


def _checked(rewriter: Rewriter, node: Node, name: str, given: Any) -> Any:
    """The value as the node holds it. Where the format lists no attributes, the node's own are the guide."""
    expect(name, str, "the name of an attribute is text")
    label = node.label if node.id >= 0 else node.op
    listed = rewriter.emit.attribute_examples(node.kind)
    examples = node.attrs if listed is None else listed
    if name not in examples:
        hint = naming.nearest(name, examples)
        if listed is not None or "did you mean" in hint:
            raise UnknownNameError(f"{label} has no attribute '{name}'{hint}")
    example = examples.get(name)
    if isinstance(given, np.ndarray) and not isinstance(example, Tensor | None):
        given = given.tolist()
    value = rewriter.emit.attribute(node.kind, name, to_attribute(given))
    wanted, got = _sort(example), _sort(value)
    # A file without types writes the float 1.0 as 1.
    is_loose = (
        listed is None and wanted.replace("whole ", "") == got.replace("whole ", "") and name not in _AXES
    )
    is_widened = wanted == got.replace("whole ", "") or (wanted, got) == ("a whole number", "True or False")
    is_list = isinstance(example, tuple) and isinstance(value, tuple) and not (example and value)
    if not got or not (example is None or wanted == got or is_loose or is_widened or is_list):
        raise ArgumentError(f"'{name}' of {label} is {wanted or 'a plain value'}, not {given!r:.80}")
    if wanted == "a whole number" and isinstance(value, bool):
        return int(value)
    return value


_AXES = ("axis", "axes", "strides", "dilations", "kernel", "pads_begin", "pads_end", "batch_dims")
_SORTS: dict[Any, tuple[str, str]] = {
    bool: ("True or False", "flags"),
    int: ("a whole number", "whole numbers"),
    float: ("a number", "numbers"),
    str | bytes: ("text", "texts"),
    Tensor: ("an array", "arrays"),
    Type | np.dtype: ("a type", "types"),
}


def _sort(value: Any) -> str:
    """In words; empty for what no attribute holds."""
    if not isinstance(value, tuple):
        return next((one for kind, (one, _) in _SORTS.items() if isinstance(value, kind)), "")
    for kind, (_, several) in _SORTS.items():
        if all(isinstance(each, int | float if kind is float else kind) for each in value):
            return f"a list of {several}" if value else "a list"
    return ""


@edit("tensor", "data")
def set_constant(
    rewriter: Rewriter, *, tensor: str | None = None, data: Any = None, dtype: Any = None
) -> None:
    """Replace a constant by an array, or by the one in a .npy file. It keeps its name.

    The shape may differ. The element type stays as it is, unless `dtype` gives another.
    """
    graph, value = rewriter.graph, naming.find_tensor(rewriter.start, tensor)
    maker = graph.producer(value.id)
    if value.tensor is None:
        constants = (each.name for each in graph.values if each.tensor is not None)
        raise PassError(f"'{value.name}' is no constant{naming.nearest(value.name, constants)}")
    wanted = Type(value.tensor.dtype if dtype is None else to_dtype(dtype))
    expect(data, np.ndarray | np.generic | list | tuple | int | float | str | os.PathLike, _DATA)
    array = _read_array(data) if isinstance(data, str | os.PathLike) else data
    new = Tensor.of(conform(array, wanted, f"the constant '{value.name}'"))
    template = None if maker is None else rewriter.emit.constant(graph, new)
    with rewriter.rewrite(f"'{value.name}' is replaced", *filter(None, [maker])):
        if maker is not None and (template is None or template.kind.name != maker.op):
            rewriter.make_constant(value.id, new)
        elif maker is not None and template is not None:
            rewriter.update(maker, attrs={**maker.attrs, **template.attrs})
        else:
            new = new.inheriting(rewriter.inherited(beside(rewriter, value.id), value.id))
        is_open = value.overridable and value.declared.relaxes(new.type)
        declared = value.declared if is_open else new.type
        rewriter.put_value(value.id, graph.values[value.id]._replace(tensor=new, declared=declared))


_DATA = "`data` is an array, or the path of a .npy file"


def _read_array(given: str | os.PathLike[str]) -> Array:
    path = user_path(given)
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise ArgumentError(f"{_DATA}; {path}: {error.strerror}") from None
    except (ValueError, EOFError) as error:
        raise ArgumentError(f"{path} is no .npy file of numbers: {error}") from None


def _inner_node(graph: Graph, name: Any) -> Node:
    node = naming.find_node(graph, name)
    if meaning(node.kind).category == "interface":
        raise PassError(f"{node.label} only marks an input or output; use set_input, cut or remove_outputs")
    return node
