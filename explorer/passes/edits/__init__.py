"""Edits: passes that change one named thing on purpose."""

from explorer.passes.edits import batch, interface, nodes

# These need only an editor, so every format has them.
NODE_EDITS = (nodes.remove_node, nodes.insert_node, nodes.reconnect, nodes.set_attribute, nodes.set_constant)
# These are for formats that save the names, inputs and outputs that the graph has.
INTERFACE_EDITS = (
    interface.rename,
    interface.add_outputs,
    interface.remove_outputs,
    interface.reorder_outputs,
    interface.cut,
    interface.set_input,
    batch.set_batch,
)
