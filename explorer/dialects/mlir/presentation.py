"""What the picture of a module sets aside, and what it calls the ops that hold others."""

from explorer.dialects.mlir.locations import Origin, is_placed
from explorer.ir.graph import Graph
from explorer.ir.presentation import Presentation

_ASIDE = "rest of the module"


def presentation(graph: Graph) -> Presentation:
    aside = {node.id: _ASIDE for node in graph.nodes if isinstance(node.meta, Origin) and node.meta.is_aside}
    titles = {node.id: node.name for node in graph.nodes if node.bodies and "sym_name" in node.attrs}
    unplaced = frozenset(node.id for node in graph.nodes if not is_placed(node))
    return Presentation(aside=aside, titles=titles, unplaced=unplaced)
