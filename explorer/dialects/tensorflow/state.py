"""TensorFlow's variables as the runner's state.

The runner feeds a variable's value in place of its node. The graph that runs stores it in a variable of its
own first and reads it back last, so that TensorFlow orders the reads and writes in between.
"""

from typing import Any

from explorer.dialects.tensorflow import flow
from explorer.dialects.tensorflow.records import is_op, op_kind
from explorer.dialects.tensorflow.variables import ASSIGNS, HANDLE, HOLDERS, held_type, holder_of
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId, Value, ValueId
from explorer.ir.types import Type
from explorer.ops.meaning import Trait, meaning
from explorer.runtime.slots import Slot


def find_slots(graph: Graph) -> dict[str, Slot]:
    """The variables that the outputs need. As in a session, only the writers that they need run."""
    holders = [node for node in graph.nodes if is_op(node, *HOLDERS) and node.block == MAIN]
    if not holders:
        return {}
    needed = flow.needed_by(graph, graph.main.outputs)
    tops = [graph.nodes[key] for key in needed]
    running = tops + [inner for node in tops for body in node.bodies.values() for inner in graph.walk(body)]
    written = {holder.id for node in running for holder in flow.written_by(graph, node)}
    initializers = _initializers(graph, needed)
    is_whole = not any(problem.kind == "weights" for problem in graph.problems)
    slots = {}
    for holder in holders:
        if holder.id in needed and (key := holder.outputs[0]) is not None:
            initial = holder.inputs[0] if holder.inputs else initializers.get(holder.id)
            # Where the saved values are lost, zeros must not pass for them: with no shape, none are made.
            type_ = held_type(holder) if is_whole or initial is not None else Type(held_type(holder).dtype)
            slots[graph.values[key].name] = Slot(type_, {key: initial}, key if holder.id in written else None)
    return slots


def _initializers(graph: Graph, running: set[NodeId]) -> dict[NodeId, ValueId | None]:
    """What each variable's first Assign stores, of those that no inference runs and that need no input."""
    nodes = [node for node in graph.nodes if node.block == MAIN]
    open_ended = flow.following(
        graph, (n.id for n in nodes if not meaning(n.kind).traits & (Trait.PURE | Trait.RANDOM))
    )
    found: dict[NodeId, ValueId | None] = {}
    for node in nodes:
        if is_op(node, *ASSIGNS) and len(node.inputs) == 2 and node.id not in running:
            holder, source = holder_of(graph, node.inputs[0]), graph.producer(node.inputs[1])
            if holder and source and source.id not in open_ended and node.name.startswith(f"{holder.name}/"):
                found.setdefault(holder.id, node.inputs[1])
    return found


def bypass_writers(graph: Graph) -> tuple[Graph, dict[ValueId, ValueId]]:
    """The graph to run and, for each variable that is written, the value that it ends with."""
    draft, finals = Draft(graph), {}
    results = tuple(
        node.id for key in graph.main.outputs if (node := graph.producer(key)) and node.op not in HOLDERS
    )
    for slot in find_slots(graph).values():
        (fed,) = slot.reads
        holder = graph.producer(fed)
        assert holder is not None
        if holder.op != HANDLE and slot.written is None:
            continue  # It is read like any tensor.
        attrs = {"dtype": slot.type.dtype, "shape": held_type(holder).shape}
        if holder.op == HANDLE:
            handle = _add(draft, holder, HANDLE, (), {**attrs, "shared_name": f"variable{fed}"})
            stored = _add(draft, holder, "AssignVariableOp", (handle.outputs[0], fed), {}, outputs=0)
            ready = _add(draft, holder, "Identity", handle.outputs, {}, (stored.id,))
        else:
            variable = _add(draft, holder, "VariableV2", (), attrs)
            ready = _add(draft, holder, "Assign", (variable.outputs[0], fed), {})
        for key in graph.users(fed):
            reader = draft.nodes[key]
            inputs = tuple(ready.outputs[0] if each == fed else each for each in reader.inputs)
            draft.put_node(key, reader._replace(inputs=inputs))
        if slot.written is not None:
            op = "ReadVariableOp" if holder.op == HANDLE else "Identity"
            typed = {"dtype": slot.type.dtype} if holder.op == HANDLE else {}
            (finals[fed],) = _add(draft, holder, op, ready.outputs, typed, results).results
    return draft.freeze(), finals


def _add(
    draft: Draft,
    holder: Node,
    op: str,
    inputs: tuple[ValueId | None, ...],
    attrs: dict[str, Any],
    controls: tuple[NodeId, ...] = (),
    outputs: int = 1,
) -> Node:
    key, name = next(draft.lineage.node_ids), f"{holder.name}/{op}"
    results = tuple(next(draft.lineage.value_ids) for _ in range(outputs))
    for result in results:
        draft.put_value(result, Value(result, name, key))
    node = Node(key, name, op_kind(op), inputs, results, attrs, MAIN, holder.position, controls=controls)
    draft.put_node(key, node)
    return node
