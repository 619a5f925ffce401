"""Where a node of any format lies in its model."""

from explorer.ir.graph import GraphReader
from explorer.ir.provenance import Place, name_scope
from explorer.ir.records import Node
from explorer.ops.meaning import meaning
from explorer.plugins.dialect import dialect_named


def place_of(graph: GraphReader, node: Node) -> Place:
    """From the file's metadata, or else from the node's name."""
    if (told := dialect_named(node.kind.dialect).place(graph, node)) is not None:
        return told
    marks_an_output = not node.outputs and meaning(node.kind).category == "interface"
    return Place(() if marks_an_output else name_scope(node.name) or ())  # As in `logits/sink_port_0`.
