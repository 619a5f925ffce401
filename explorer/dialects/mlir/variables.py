"""The globals that may change are variables."""

from collections.abc import Iterable

from explorer.dialects.mlir.locations import Origin
from explorer.dialects.mlir.symbols import LOADS, STORES, global_of
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Node
from explorer.ir.variables import Access, Variable

OPS = frozenset(LOADS + STORES)


def access(graph: GraphReader, node: Node) -> Access | None:
    values = node.results if node.op in LOADS else node.inputs
    if not (isinstance(node.meta, Origin) and node.meta.touches_state and values) or values[0] is None:
        return None
    name, type_ = global_of(node.attrs).removeprefix("@"), graph.values[values[0]].declared
    if node.op in LOADS:
        return Access(name, "read", type_, type_)
    return Access(name, "write", type_, type_, values[0])


def faults(graph: Graph, variable: Variable, node: Node) -> Iterable[str]:
    """A global may have any number of loads and stores, and the parser has checked their types."""
    return ()
