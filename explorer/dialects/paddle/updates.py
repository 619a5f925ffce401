"""Parameters that a program updates, and so carries from one run to the next.

Paddle has no ops for this. In the graph, a ReadValue and an Assign mark each, as in the other formats.
"""

from collections.abc import Mapping

from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, OpKind, ValueId
from explorer.ir.variables import variables
from explorer.support.errors import ModelError

Updates = Mapping[ValueId, ValueId]  # For each parameter, the value that it holds when a run ends.

READ_VALUE, ASSIGN = OpKind("openvino", "ReadValue", "", 6), OpKind("openvino", "Assign", "", 6)
_LAST = 1 << 62  # A position after that of any op.


def with_variables(graph: Graph, updates: Updates) -> Graph:
    """The parameter's value becomes the result of a ReadValue, and its data that node's initial value."""
    updates = {first: last for first, last in updates.items() if _is_state(graph, first, last)}
    if not updates:
        return graph
    draft, ids = Draft(graph), graph.lineage
    for first, last in updates.items():
        value, attrs = graph.values[first], {"variable_id": graph.values[first].name}
        initial = next(ids.value_ids)
        read = Node(next(ids.node_ids), value.name, READ_VALUE, (initial,), (first,), attrs)
        write = Node(next(ids.node_ids), f"{value.name}/Assign", ASSIGN, (last,), (), attrs, MAIN, _LAST)
        if (holder := graph.producer(first)) is not None:
            draft.put_node(holder.id, holder._replace(outputs=(initial,)))
        draft.put_value(initial, value._replace(id=initial, name=f"{value.name}/initial", overridable=False))
        draft.put_value(first, value._replace(producer=read.id, tensor=None, overridable=False))
        draft.put_node(read.id, read)
        draft.put_node(write.id, write)
    draft.put_block(MAIN, graph.main._replace(inputs=tuple(k for k in graph.main.inputs if k not in updates)))
    return draft.freeze()


def _is_state(graph: Graph, first: ValueId, last: ValueId) -> bool:
    """An op with a training mode, such as a quantiser, lists outputs that it fills only in that mode."""
    writer = graph.producer(last)
    return bool(graph.users(first) and writer and (writer.bodies or "is_test" not in writer.attrs))


def without_variables(graph: Graph) -> tuple[Graph, Updates]:
    """For a writer: each variable is a parameter again. Its Assign stays, last, to keep its input alive."""
    if not (found := variables(graph)):
        return graph, {}
    draft, updates = Draft(graph), {}
    for variable in found.values():
        nodes = [graph.nodes[key] for key in (*variable.readers, *variable.writers)]
        is_pair = [(node.kind.name, node.block) for node in nodes] == [("ReadValue", MAIN), ("Assign", MAIN)]
        if not (is_pair and variable.initial and variable.written and graph.constant(variable.initial[0])):
            raise ModelError(
                f"{graph.header.title}: the variable '{variable.id}' is no Paddle parameter: "
                "that takes one ReadValue of a constant and one Assign, outside any body"
            )
        (read, write), initial = nodes, graph.values[variable.initial[0]]
        first = read.outputs[0]
        if first is None or graph.is_output(first) or any(map(graph.is_used, write.outputs)):
            raise ModelError(
                f"{graph.header.title}: Paddle cannot return the variable '{variable.id}' itself"
            )
        draft.put_node(read.id, None)
        draft.put_node(write.id, write._replace(position=_LAST))
        holder = None
        if not draft.is_used(initial.id):  # Else a pass has merged it with an equal constant.
            draft.put_value(initial.id, None)
            if (holder := graph.producer(initial.id)) is not None:
                draft.put_node(holder.id, holder._replace(outputs=(first,)))
        parameter = graph.values[first]._replace(tensor=initial.tensor, overridable=True)
        draft.put_value(first, parameter._replace(producer=holder.id if holder else None))
        updates[first] = variable.written[0]
    return draft.freeze(), updates
