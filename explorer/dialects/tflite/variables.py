"""Resource variables: which one a node touches, and how the runner is given them.

A VAR_HANDLE names a variable, READ_VARIABLE and ASSIGN_VARIABLE take the handle, and the body of a CALL_ONCE
assigns the first values. A variable tensor needs nothing here: it is read as a ReadValue and an Assign.
"""

from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

from explorer.dialects.tflite.records import SUBGRAPH, is_op
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ir.types import Type
from explorer.ir.variables import Access, Variable, variable_type, variables
from explorer.runtime.slots import Slot, check_outside_bodies, passing_on

HANDLE, READ, ASSIGN, ONCE = "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"
OPS = frozenset({HANDLE, READ, ASSIGN})

_initial: WeakKeyDictionary[GraphReader, dict[str, ValueId]] = WeakKeyDictionary()


def access(graph: GraphReader, node: Node) -> Access | None:
    top, name = graph.lifted(node), _name(graph, node)
    if name is None or top.kind == SUBGRAPH:  # Another signature's.
        return None
    if node.op == HANDLE or is_op(top, ONCE):
        return Access(name, "hold")
    if node.op == ASSIGN:
        return Access(name, "write", value=_stored(node))
    if not node.results:
        return None
    declared, initial = graph.values[node.results[0]].declared, _initial_values(graph).get(name)
    # An assignment may resize it, so the shape that is stored for a reader binds nothing.
    return Access(name, "read", declared, declared if initial is None else Type(declared.dtype), initial)


def faults(graph: Graph, variable: Variable, node: Node) -> Iterable[str]:
    if node.op == READ and not (variable.initial or variable.writers):
        yield f"reads the variable '{variable.id}', which nothing assigns"


def _stored(node: Node) -> ValueId | None:
    return node.inputs[1] if len(node.inputs) > 1 else None


def _name(graph: GraphReader, node: Node) -> str | None:
    holder = node if node.op == HANDLE else _holder(graph, next(iter(node.inputs), None))
    if holder is None or not is_op(node, *OPS):
        return None
    parts = (holder.attrs.get("container"), holder.attrs.get("shared_name"))
    return "/".join(str(each) for each in parts if each) or "variable"


def _holder(graph: GraphReader, key: ValueId | None) -> Node | None:
    """The VAR_HANDLE that a handle comes from, followed through loops and out of bodies."""
    while key is not None:
        node, block = graph.producer(key), graph.blocks[graph.values[key].block]
        if node is not None and not is_op(node, "WHILE"):
            return node if is_op(node, HANDLE) else None
        if node is not None:
            handed, port = node.inputs, node.outputs.index(key)
        elif block.owner is not None and key in block.inputs:
            handed = graph.nodes[block.owner].inputs
            port = block.inputs.index(key) + len(handed) - len(block.inputs)  # An IF's condition comes first.
        else:
            return None
        key = handed[port] if 0 <= port < len(handed) else None
    return None


def _initializers(graph: GraphReader) -> Iterator[Node]:
    """The assignments that run once, before the first inference."""
    bodies = {
        body
        for node in graph.nodes
        if is_op(node, ONCE) and node.block == MAIN
        for body in node.bodies.values()
    }
    return (node for node in graph.nodes if node.block in bodies and is_op(node, ASSIGN))


def _initial_values(graph: GraphReader) -> dict[str, ValueId]:
    if (found := _initial.get(graph)) is None:
        pairs = ((_name(graph, node), _stored(node)) for node in _initializers(graph))
        found = {name: key for name, key in pairs if name is not None and key is not None}
        if isinstance(graph, Graph):  # A draft may change.
            _initial[graph] = found
    return found


def _follow(graph: Graph, variable: Variable) -> tuple[list[ValueId], dict[ValueId, ValueId], ValueId | None]:
    """The reads of what it held before, the other reads with what each yields, and what it holds after."""
    early, later, held = list[ValueId](), {}, None
    nodes = (graph.nodes[key] for key in (*variable.readers, *variable.writers))
    for node in sorted(nodes, key=lambda node: (node.position, node.id)):
        if node.id in variable.writers:
            held = _stored(node) if is_op(node, ASSIGN) else next(iter(node.inputs), None)
        elif held is not None and is_op(node, READ):
            later[node.results[0]] = held
        else:
            early += node.results[:1]
    return early, later, held


def find_slots(graph: Graph) -> dict[str, Slot]:
    found = {}
    for name, variable in variables(graph).items():
        early, _, written = _follow(graph, variable)
        if early or written is not None:
            held = (
                variable_type(graph, variable) if variable.readers or written is None else graph.type(written)
            )
            found[name] = Slot(held, dict.fromkeys(early, next(iter(variable.initial), None)), written)
    return found


def bypass_writers(graph: Graph) -> tuple[Graph, dict[ValueId, ValueId]]:
    """A read after an assignment yields what was assigned. The first values move into the main graph."""
    passed_on: dict[ValueId, ValueId] = {}
    for variable in variables(graph).values():
        check_outside_bodies(graph, variable)
        passed_on |= _follow(graph, variable)[1]
    graph, passed_on = passing_on(graph, passed_on)
    if not _initial_values(graph):
        return graph, passed_on
    draft = Draft(graph)
    for node in _initializers(graph):
        draft.put_node(node.id, None)
    for key in graph.upstream(_initial_values(graph).values(), lambda *_: True):
        maker = graph.producer(key)
        for each in maker.results if maker else (key,):
            draft.put_value(each, graph.values[each]._replace(block=MAIN))
        if maker is not None:
            draft.put_node(maker.id, maker._replace(block=MAIN))
    return draft.freeze(), passed_on
