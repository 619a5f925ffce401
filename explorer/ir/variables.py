"""The state that a graph keeps between inferences, derived from the nodes that read and write it."""

from typing import Literal, NamedTuple, Protocol, cast

from explorer.ir.graph import GraphReader
from explorer.ir.plugins import dialect_part
from explorer.ir.records import Node, NodeId
from explorer.ir.types import UNKNOWN_TYPE, Type


class Access(NamedTuple):
    """What one node does to a variable."""

    variable: str
    role: Literal["read", "write"]
    declared: Type = UNKNOWN_TYPE  # What the node says of the variable's type.


class VariableAccess(Protocol):
    """A dialect's `variables` module."""

    OPS: frozenset[str]  # The ops that may touch a variable.

    def access(self, graph: GraphReader, node: Node) -> Access | None: ...


class Variable(NamedTuple):
    id: str
    declared: Type  # What the file says, on the first node that says anything.
    readers: tuple[NodeId, ...]
    writers: tuple[NodeId, ...]


def variables(graph: GraphReader) -> dict[str, Variable]:
    """Every variable by id, bodies included, in the order of the nodes that first mention them."""
    nodes = list(graph.nodes)
    parts = {
        kind: part
        for kind in {node.kind for node in nodes}
        if (part := cast(VariableAccess | None, dialect_part(kind.dialect, "variables")))
        and kind.name in part.OPS
    }
    if not parts:
        return {}
    uses: dict[str, list[tuple[NodeId, Access]]] = {}
    for node in sorted(
        (node for node in nodes if node.kind in parts), key=lambda node: (node.block, node.position)
    ):
        if (access := parts[node.kind].access(graph, node)) is not None:
            uses.setdefault(access.variable, []).append((node.id, access))
    return {
        name: Variable(
            name,
            next((access.declared for _, access in found if access.declared != UNKNOWN_TYPE), UNKNOWN_TYPE),
            tuple(node for node, access in found if access.role == "read"),
            tuple(node for node, access in found if access.role == "write"),
        )
        for name, found in uses.items()
    }


def variable_type(graph: GraphReader, variable: Variable) -> Type:
    """The latest known type: what its reader was inferred to yield, else what is declared."""
    for reader in variable.readers:
        for output in graph.nodes[reader].outputs[:1]:
            if output is not None and (output in graph.facts or variable.declared == UNKNOWN_TYPE):
                return graph.type(output)
    return variable.declared
