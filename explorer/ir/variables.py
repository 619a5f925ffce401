"""The state that a graph keeps between inferences, derived from the nodes that read and write it."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, Protocol

from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Node, NodeId, Problem, ValueId
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type
from explorer.plugins.dialect import dialect_named


class Access(NamedTuple):
    """What one node does to a variable."""

    variable: str
    role: Literal["read", "write", "hold"]  # The last only names it, as a handle does.
    declared: Type = UNKNOWN_TYPE  # What the file says of the variable's type.
    stated: Type = UNKNOWN_TYPE  # The part of that which binds, whatever shapes the inputs are given.
    value: ValueId | None = None  # A reader's initial value, or what a writer stores.


class Variable(NamedTuple):
    id: str
    declared: Type  # These two come from the first node that says anything.
    readers: tuple[NodeId, ...]
    writers: tuple[NodeId, ...]
    stated: Type = UNKNOWN_TYPE
    initial: tuple[ValueId, ...] = ()
    written: tuple[ValueId, ...] = ()


class VariableAccess(Protocol):
    """How a dialect's ops touch variables."""

    OPS: frozenset[str]  # The ops that may touch a variable.

    def access(self, graph: GraphReader, node: Node) -> Access | None: ...

    def faults(self, graph: Graph, variable: Variable, node: Node) -> Iterable[str]:
        """What is wrong with one of its nodes in an inferred graph; each completes the node's name."""
        ...


def variables(graph: GraphReader, among: Iterable[NodeId] | None = None) -> dict[str, Variable]:
    """Every variable by id, in the order of the nodes that first mention them, bodies included.

    `among` spares the search where the nodes that touch state are known.
    """
    nodes = list(graph.nodes) if among is None else [graph.nodes[key] for key in among]
    parts = {
        kind: part
        for kind in {node.kind for node in nodes}
        if (part := dialect_named(kind.dialect).variables()) and kind.name in part.OPS
    }
    touching = [node for node in nodes if node.kind in parts] if parts else []
    uses: dict[str, list[tuple[NodeId, Access]]] = {}
    for node in sorted(touching, key=lambda node: (node.block, node.position, node.id)):
        if (access := parts[node.kind].access(graph, node)) is not None:
            uses.setdefault(access.variable, []).append((node.id, access))
    return {name: _variable(name, found) for name, found in uses.items()}


def variable_type(graph: GraphReader, variable: Variable) -> Type:
    """The latest known type: what its reader was inferred to yield, else what is declared."""
    for reader in variable.readers:
        for output in graph.nodes[reader].outputs[:1]:
            if output is not None and (output in graph.facts or variable.declared == UNKNOWN_TYPE):
                return _within(graph.type(output), variable.stated)
    return variable.declared


def variable_problems(graph: Graph, variable: Variable) -> Iterator[Problem]:
    for node in map(graph.nodes.__getitem__, (*variable.readers, *variable.writers)):
        part = dialect_named(node.kind.dialect).variables()
        for fault in part.faults(graph, variable, node) if part else ():
            yield Problem("variable", f"{node.label} {fault}", node.id)


def _variable(name: str, uses: list[tuple[NodeId, Access]]) -> Variable:
    reads, writes = ([use for use in uses if use[1].role == role] for role in ("read", "write"))
    typed = next((access for _, access in uses if access.declared != UNKNOWN_TYPE), uses[0][1])
    return Variable(
        name,
        typed.declared,
        tuple(node for node, _ in reads),
        tuple(node for node, _ in writes),
        typed.stated,
        tuple(access.value for _, access in reads if access.value is not None),
        tuple(access.value for _, access in writes if access.value is not None),
    )


def _within(read: Type, stated: Type) -> Type:
    """Under the merge rule a reader yields its initial value, which may be vaguer than the variable."""
    if read.shape is None or stated.shape is None or len(read.shape) != len(stated.shape):
        return read
    return Type(
        read.dtype,
        Shape(b if isinstance(b, int) else a for a, b in zip(read.shape, stated.shape, strict=True)),
    )
