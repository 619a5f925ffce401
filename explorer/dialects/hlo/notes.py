"""What a module says beside the computation: scopes, source lines and the names of fusions."""

from explorer.dialects.hlo.records import Notes
from explorer.dialects.name_stacks import jax_scope
from explorer.ir.graph import Graph
from explorer.ir.presentation import Presentation
from explorer.ir.provenance import Place, Provenance, metas_of
from explorer.ir.records import Node

_NO_NOTES = Notes("", "", ())


def _notes(node: Node) -> Notes:
    return next(iter(metas_of(node, Notes)), _NO_NOTES)


def provenance(node: Node) -> Provenance:
    notes = _notes(node)
    said = {"op_name": notes.op_name, "op_type": notes.op_type}
    return Provenance({name: text for name, text in said.items() if text}, notes.source, place(node).scope)


def place(node: Node) -> Place:
    return Place(() if node.op == "parameter" else jax_scope(_notes(node).op_name))


def presentation(graph: Graph) -> Presentation:
    """A fusion goes by its name, as it does in a profile."""
    titles = {node.id: node.name for node in graph.nodes if node.op == "fusion"}
    unplaced = frozenset(node.id for node in graph.nodes if "/" not in _notes(node).op_name)
    packing = (
        node for node in graph.nodes if node.op in ("tuple", "get-tuple-element") and not node.controls
    )
    wires = frozenset(node.id for node in packing if len(node.inputs) == len(node.outputs) > 0)
    return Presentation(titles=titles, unplaced=unplaced, wires=wires)
