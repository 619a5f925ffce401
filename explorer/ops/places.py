"""Where a node of any format lies in its model, and where it came from."""

from explorer.ir.graph import GraphReader
from explorer.ir.provenance import Place, Provenance, name_scope
from explorer.ir.records import Node
from explorer.ops.meaning import meaning
from explorer.plugins.dialect import dialect_named


def place_of(graph: GraphReader, node: Node) -> Place:
    """From the file's metadata, or else from the node's name."""
    if (told := told_place(graph, node)) is not None:
        return told
    marks_an_output = not node.outputs and meaning(node.kind).category == "interface"
    if marks_an_output:  # As in `logits/sink_port_0`.
        return Place(())
    return Place(name_scope(placing_name(graph, node)) or ())


def placing_name(graph: GraphReader, node: Node) -> str:
    """A compiler may name a fused node after its op, as `Gelu_token_0`. Its result then still has a path."""
    name = node.name
    if "/" not in name and name.startswith(node.op) and node.outputs and node.outputs[0] is not None:
        result = graph.values[node.outputs[0]].name
        return result if "/" in result else name
    return name


def told_place(graph: GraphReader, node: Node) -> Place | None:
    """None if only its name tells."""
    told = dialect_named(node.kind.dialect).place(graph, node)
    if told is None and node.inherited and (earlier := _before_dump(node)):
        return earlier.place
    return told


def provenance_of(graph: GraphReader, node: Node) -> Provenance:
    """What its file says, and what another tool dropped on the way there."""
    own = dialect_named(node.kind.dialect).provenance(graph, node) or Provenance()
    if (earlier := _before_dump(node)) is None:
        return own
    placed = own if own.place else earlier
    metadata = {**earlier.metadata, **own.metadata}
    return Provenance(metadata, own.source or earlier.source, placed.scope, placed.modules)


def _before_dump(node: Node) -> Provenance | None:
    return next((each for each in node.inherited if isinstance(each, Provenance)), None)
