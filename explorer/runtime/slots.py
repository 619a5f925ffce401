"""A graph's variables as extra inputs and outputs, which is how every runtime is given them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from explorer.ir import dims
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.variables import Variable, variable_type, variables
from explorer.plugins.dialect import dialect_named
from explorer.runtime.errors import CompileError


class Slot(NamedTuple):
    """A variable, as the values through which it is read and written."""

    type: Type
    reads: Mapping[ValueId, ValueId | None]  # What each reader yields, with its initial value.
    written: ValueId | None


class SlotFinder(Protocol):
    """For a dialect whose variables are not a plain pair of reader and writer."""

    def find_slots(self, graph: Graph) -> dict[str, Slot]: ...

    def bypass_writers(self, graph: Graph) -> tuple[Graph, dict[ValueId, ValueId]]: ...


def find_slots(graph: Graph) -> dict[str, Slot]:
    if own := dialect_named(graph.header.dialect).slot_finder():
        return own.find_slots(graph)
    return {name: _slot(graph, variable) for name, variable in variables(graph).items()}


def _slot(graph: Graph, variable: Variable) -> Slot:
    readers = [graph.nodes[key] for key in variable.readers]
    reads = {node.outputs[0]: next(iter(node.inputs), None) for node in readers if node.outputs}
    written = next((value for key in variable.writers for value in graph.nodes[key].inputs[:1]), None)
    # What is declared is the contract. Inference only fills its gaps.
    declared, inferred = variable.declared, variable_type(graph, variable)
    dtype = inferred.dtype if declared.dtype is None else declared.dtype
    shape = inferred.shape if declared.shape is None else declared.shape
    return Slot(Type(dtype, shape), {key: first for key, first in reads.items() if key is not None}, written)


def bypass_writers(graph: Graph) -> tuple[Graph, dict[ValueId, ValueId]]:
    """A writer passes its input on. Returns a graph in which no node reads one, and what each passes."""
    if own := dialect_named(graph.header.dialect).slot_finder():
        return own.bypass_writers(graph)
    passed_on: dict[ValueId, ValueId] = {}
    for variable in variables(graph).values():
        check_outside_bodies(graph, variable)
        writers = [graph.nodes[key] for key in variable.writers]
        if len({node.inputs for node in writers}) > 1:
            raise _refusal(
                graph, variable, f"is written by {' and '.join(node.label for node in writers[:4])}"
            )
        for node in writers:
            if node.inputs and node.inputs[0] is not None:
                passed_on |= dict.fromkeys(node.results, node.inputs[0])
    return passing_on(graph, passed_on)


def check_outside_bodies(graph: Graph, variable: Variable) -> None:
    for node in map(graph.nodes.__getitem__, (*variable.readers, *variable.writers)):
        if node.block != MAIN:
            raise _refusal(graph, variable, f"is used inside a body, by {node.label}")


def _refusal(graph: Graph, variable: Variable, cause: str) -> CompileError:
    return CompileError(f"{graph.header.title} cannot be run: the variable '{variable.id}' {cause}")


def passing_on(graph: Graph, passed_on: dict[ValueId, ValueId]) -> tuple[Graph, dict[ValueId, ValueId]]:
    """The graph in which the readers of these values take what each finally stands for, and what that is."""
    for key in passed_on:
        while passed_on[key] in passed_on:
            passed_on[key] = passed_on[passed_on[key]]
    readers = [reader for key in passed_on for reader in graph.readers(key)]
    if not readers:
        return graph, passed_on
    draft = Draft(graph)
    for node in readers:
        inputs = tuple(None if key is None else passed_on.get(key, key) for key in node.inputs)
        draft.put_node(node.id, node._replace(inputs=inputs))
    return draft.freeze(), passed_on


def size_sources(
    graph: Graph, shape: Shape, read: ValueId, written: ValueId | None, inputs: Iterable[ValueId]
) -> dict[int, tuple[ValueId, int]]:
    """For each dynamic axis of an empty variable that follows an input, that input and its axis.

    `graph` is inferred. An axis that grows follows none.
    """
    offered = [(dim, key, axis) for key in inputs for axis, dim in enumerate(graph.type(key).shape or ())]
    dynamic = [axis for axis, dim in enumerate(shape) if not isinstance(dim, int)]
    candidates = list(enumerate(graph.type(read).shape or ()))
    if written is not None:
        # The written value shows a batch, which leads. Its later axes may have grown to a mask's length.
        leading = (graph.type(written).shape or ())[:2]
        candidates += [(axis, dim) for axis, dim in enumerate(leading) if dims.symbol_name(dim)]
    sources: dict[int, tuple[ValueId, int]] = {}
    for axis, wanted in candidates:
        for dim, key, place in offered:
            if axis in dynamic and dims.same(dim, wanted):
                sources.setdefault(axis, (key, place))
    # While another axis is 0 there are no elements to get wrong, so the first can be taken for the batch.
    batches = [(key, 0) for dim, key, place in offered if place == 0 and not isinstance(dim, int)]
    if batches and 0 in dynamic and any(axis not in sources for axis in dynamic[1:]):
        sources.setdefault(0, batches[0])
    return sources
