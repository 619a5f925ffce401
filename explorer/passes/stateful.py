"""Turning inputs and outputs that carry state into variables, and back."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import same_dtype
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import MAIN, Node, OpKind, ValueId
from explorer.ir.types import Type
from explorer.ir.variables import Variable, variable_type, variables
from explorer.ops.meaning import meaning
from explorer.passes.base import Condition, graph_pass
from explorer.passes.emitter import Operand
from explorer.passes.rewriter import Rewriter
from explorer.runtime.slots import size_sources
from explorer.shapes.infer import infer
from explorer.support.errors import PassError

_PAST = re.compile(r"past(_key_values?(?![a-z]))?", re.IGNORECASE)
_PRESENT = re.compile(r"presents?(_key_values?(?![a-z]))?", re.IGNORECASE)


def find_pairs(graph: GraphReader) -> dict[str, str]:
    """Inputs and outputs whose names differ only by past and present."""

    def by_rest(keys: tuple[ValueId, ...], word: re.Pattern[str]) -> dict[str, str]:
        values = (graph.values[key] for key in keys)
        names = [(name, value) for value in values for name in (*value.aliases, value.name)]
        return {word.sub("*", name, 1): value.name for name, value in names if word.search(name)}

    pasts, presents = by_rest(graph.main.inputs, _PAST), by_rest(graph.main.outputs, _PRESENT)
    return {name: presents[rest] for rest, name in pasts.items() if rest in presents}


@graph_pass(
    only_if_listed=True,
    conditions=(
        Condition(
            lambda graph, options: bool(options["pairs"] or find_pairs(graph)),
            "no input and output are named past and present; give pairs={input: output}",
        ),
    ),
)
def make_stateful(rewriter: Rewriter, *, pairs: Mapping[str, str] | None = None) -> None:
    """Keep in a variable each output that is fed back as an input.

    The input becomes a ReadValue that starts from zeros, and the output an Assign. Without `pairs`
    (input name to output name), names that differ only by "past" and "present" are paired.
    """
    graph, start = rewriter.graph, rewriter.start
    if pairs is not None and not isinstance(pairs, Mapping):
        raise PassError(f"pairs is a dict from input names to output names, not {pairs!r}")
    named = pairs or find_pairs(start)
    fed, given = _ports(start, named, "input"), _ports(start, named.values(), "output")
    ports = dict(zip(named, zip(fed, given, strict=True), strict=True))
    carried = {read for read, _ in ports.values()}
    zeros = _Zeros(rewriter, [key for key in start.required_inputs if key not in carried])
    taken = set(variables(start))
    for past, (read, written) in ports.items():
        name = past + named[past]  # As OpenVINO names it.
        if read not in graph.main.inputs or name in taken:
            raise PassError(f"'{past}' and '{named[past]}' would make the same variable twice")
        taken.add(name)
        held = _held_type(start, read, written)
        marks = [mark for mark in (graph.producer(read), *_results(graph, written)) if mark is not None]
        near = _place(graph, min(graph.readers(read), key=lambda node: node.position, default=None))
        reason = f"'{named[past]}' is kept in a variable, and read back as '{past}'"
        with rewriter.rewrite(reason, *marks, prune=False):
            for mark in marks:
                rewriter.put_node(mark.id, None)
            inputs = tuple(key for key in graph.main.inputs if key != read)
            outputs = tuple(key for key in graph.main.outputs if key != written)
            rewriter.put_block(MAIN, graph.main._replace(inputs=inputs, outputs=outputs))
            rewriter.put_value(read, graph.values[read]._replace(overridable=False))
            initial = graph.values[read].tensor or zeros.build(held, read, written, near)
            add_read(rewriter, name, held, initial, near, read)
            add_write(rewriter, name, written, _place(graph, graph.producer(written)))


class _Zeros:
    """Initial values for variables whose batch follows an input.

    Given none, OpenVINO starts every dynamic dim at 0, and then fails or crashes on the batch.
    """

    def __init__(self, rewriter: Rewriter, inputs: list[ValueId]) -> None:
        self._rewriter, self._inputs = rewriter, inputs
        self._sizes: dict[tuple[ValueId, int], ValueId] = {}

    @cached_property
    def _inferred(self) -> Graph:
        return infer(self._rewriter.start)

    def build(self, held: Type, read: ValueId, written: ValueId, near: Node) -> ValueId | None:
        rewriter, shape = self._rewriter, held.shape
        is_wanted = rewriter.emit.spell(rewriter.graph, "initial_state", {})
        if not is_wanted or held.dtype is None or shape is None:
            return None
        sources = {} if shape.is_static else size_sources(self._inferred, shape, read, written, self._inputs)
        if not sources:
            return None
        sizes = [
            self._size(*sources[axis], near) if axis in sources else np.array([dims.bounds(dim)[0]], np.int64)
            for axis, dim in enumerate(shape)
        ]
        operands = np.zeros((), held.dtype), rewriter.build("concat", sizes, near, axis=0)
        return rewriter.build("initial_state", operands, near)

    def _size(self, source: ValueId, axis: int, near: Node) -> ValueId:
        if (source, axis) not in self._sizes:
            operands = self._rewriter.build("shape_of", [source], near), np.array([axis], np.int64)
            self._sizes[source, axis] = self._rewriter.build("gather", operands, near, axis=0)
        return self._sizes[source, axis]


@graph_pass(
    only_if_listed=True,
    conditions=(Condition(lambda graph, _: bool(variables(graph)), "the graph has no variables"),),
)
def make_stateless(rewriter: Rewriter) -> None:
    """Turn each variable into an input and an output, which the caller feeds back.

    The caller also supplies the initial value, so what computed it goes.
    """
    for variable in variables(rewriter.start).values():
        nodes = [rewriter.graph.nodes[key] for key in (*variable.readers, *variable.writers)]
        if inner := [node for node in nodes if node.block != MAIN]:
            raise PassError(f"the variable '{variable.id}' is used inside a body, by {inner[0].label}")
        with rewriter.rewrite(f"the variable '{variable.id}' becomes an input and an output", *nodes):
            _expose_reads(rewriter, variable)
            _expose_writes(rewriter, variable)


def add_read(
    rewriter: Rewriter, name: str, held: Type, initial: Operand, near: Node, output: ValueId | None = None
) -> ValueId:
    """A ReadValue of the variable `name`. It takes over `output`, if that is given."""
    kind, attrs, _ = rewriter.emit.variable_reader(name, held)
    label = name if output is None else rewriter.graph.values[output].name
    inputs = () if initial is None else (initial,)
    outputs = 1 if output is None else [output]
    return rewriter.add_node(kind, inputs, attrs, near=near, outputs=outputs, name=label).results[0]


def add_write(rewriter: Rewriter, name: str, value: ValueId, near: Node) -> None:
    label = f"{near.name or rewriter.graph.values[value].name}_Assign"
    kind, attrs, _ = rewriter.emit.variable_writer(name)
    rewriter.add_node(kind, [value], attrs, near=near, name=label)


def _ports(graph: Graph, wanted: Iterable[str], role: str) -> Iterator[ValueId]:
    ports = [graph.values[key] for key in (graph.main.inputs if role == "input" else graph.main.outputs)]
    by_name = {name: port.id for port in reversed(ports) for name in (port.name, *port.aliases)}
    for name in wanted:
        if not isinstance(name, str) or name not in by_name:
            names = ", ".join(port.name for port in ports[:8]) + (", ..." if len(ports) > 8 else "")
            raise PassError(f"{name!r} is not an {role} of the model (its {role}s: {names})")
        yield by_name[name]


def _held_type(graph: Graph, read: ValueId, written: ValueId) -> Type:
    held, stored = graph.type(read), graph.type(written)
    clash = bool(held.containers or stored.containers)
    if held.dtype is not None and stored.dtype is not None:
        clash |= not same_dtype(held.dtype, stored.dtype)
    if held.shape is not None and stored.shape is not None:
        pairs = zip(held.shape, stored.shape, strict=False)
        clash |= len(held.shape) != len(stored.shape)
        clash |= any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)
    if clash:
        names = graph.values[read].name, graph.values[written].name
        raise PassError(
            f"no variable can be both '{names[0]}', which is {held}, and '{names[1]}', which is {stored}"
        )
    # Symbols that inference made up for the input's nameless dims go with the input.
    stated = graph.values[read].declared.shape or ()
    if held.shape is None or held.shape == stated:
        return held
    return held.with_dims(lambda dim: dim if dim in stated else dims.loosened(dim))


def _results(graph: GraphReader, value: ValueId) -> list[Node]:
    """The nodes that mark the value as an output, in formats that have such nodes."""
    return [node for node in graph.readers(value) if meaning(node.kind).category == "interface"]


def _place(graph: GraphReader, node: Node | None) -> Node:
    """Where in the main block a node goes that belongs beside `node`."""
    return graph.lifted(node) if node else Node(-1, "", OpKind("", ""), (), ())


def _expose_reads(rewriter: Rewriter, variable: Variable) -> None:
    graph, first = rewriter.graph, None
    held = variable.declared
    if held.dtype is None or held.shape is None:
        held = variable_type(rewriter.start, variable)
    for node in [graph.nodes[key] for key in variable.readers]:
        read = node.results[0]
        if first is not None:
            _pass_on(rewriter, node, first)
            continue
        first = read
        rewriter.put_node(node.id, None)
        rewriter.put_value(read, graph.values[read]._replace(producer=None, declared=held, meta=None))
        if mark := rewriter.emit.spell(graph, "input", {"type": held}):
            name = graph.values[read].name
            rewriter.add_node(mark.kind, (), mark.attrs, near=node, outputs=[read], name=name)
        rewriter.put_block(MAIN, graph.main._replace(inputs=(*graph.main.inputs, read)))


def _expose_writes(rewriter: Rewriter, variable: Variable) -> None:
    graph = rewriter.graph
    for key in variable.writers:
        node = graph.nodes[key]
        written = node.inputs[0]
        assert written is not None
        _pass_on(rewriter, node, written)
        if written in graph.main.outputs:
            continue
        value = graph.values[written]
        if value.declared.dtype is None:  # ONNX wants a type on every output, and dims may grow.
            grown = variable.declared.with_dims(lambda dim: dim if isinstance(dim, int) else dims.UNKNOWN_DIM)
            value = value._replace(declared=Type(grown.dtype, grown.shape))
        rewriter.put_value(written, value._replace(meta=None))
        if mark := rewriter.emit.spell(graph, "output", {}):
            rewriter.add_node(mark.kind, [written], mark.attrs, near=node, outputs=0)
        rewriter.put_block(MAIN, graph.main._replace(outputs=(*graph.main.outputs, written)))


def _pass_on(rewriter: Rewriter, node: Node, source: ValueId) -> None:
    """Remove a node whose output equals `source`."""
    for output in node.results:
        if rewriter.graph.is_output(output):
            copy_into(rewriter, source, output, node)
        else:
            rewriter.redirect(output, source)
    rewriter.remove(node)


def copy_into(rewriter: Rewriter, source: ValueId, output: ValueId, near: Node) -> None:
    """Give `output` a producer of its own that copies `source`. Not every dialect has an Identity."""
    known = [rewriter.graph.type(key).dtype for key in (source, output)]
    dtype = next((each for each in known if each is not None), None)
    if dtype is None:
        raise PassError(f"the element type of '{rewriter.graph.values[output].name}' is unknown")
    kind, attrs, _ = rewriter.spell("cast", {"to": dtype})
    rewriter.add_node(kind, [source], attrs, near=near, outputs=[output])
