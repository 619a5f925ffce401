"""What a TensorFlow graph says beyond dataflow: which nodes run at all, and in what order.

A Switch leaves one output dead, and every node that reads or awaits a dead one is dead too, as far as a
Merge. A rewrite that is right for the values can still cut such a chain, or lose an update of a variable.
"""

from collections.abc import Iterable, Iterator

from explorer.dialects.tensorflow.records import DIALECT_NAME, before_identities, is_op
from explorer.dialects.tensorflow.signatures import signature, spread
from explorer.dialects.tensorflow.variables import HANDLE, HOLDERS, READERS, WRITERS, holder_of
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ops.control import opened
from explorer.ops.meaning import meaning
from explorer.support.walking import reachable

_SWITCHES = ("Switch", "RefSwitch", "_SwitchN")
_ENTERS = ("Enter", "RefEnter")

# What must hold for a value to be live: (a predicate, a port of its Switch), or (_LOOP, a depth).
_Terms = frozenset[tuple[int, int]]
_LOOP = -1
_ALWAYS: _Terms = frozenset()
_MOST_TERMS = 256
_TOO_DEEP: _Terms = frozenset({(-2, 0)})  # Nothing ever takes this one away.


def sources(graph: GraphReader, node: Node) -> Iterator[NodeId]:
    """The nodes that it reads or awaits."""
    for key in node.inputs:
        if key is not None and (producer := graph.values[key].producer) is not None:
            yield producer
    yield from node.controls


def needed_by(graph: GraphReader, values: Iterable[ValueId], nodes: Iterable[NodeId] = ()) -> set[NodeId]:
    """The nodes that a session would run to get these."""
    ends = [*nodes, *(graph.values[key].producer for key in values)]
    return set(reachable(ends, lambda key: sources(graph, graph.nodes[key])))


def following(graph: Graph, nodes: Iterable[NodeId]) -> set[NodeId]:
    """These nodes, and all that come after them."""
    found = set(nodes)
    for node in opened(graph).walk() if found else ():
        if not found.isdisjoint(sources(graph, node)):
            found.add(node.id)
    return found


def writes(node: Node) -> bool:
    """Whether the op may change a variable, a table or anything else that it is handed."""
    known = signature(node.op) if node.kind.dialect == DIALECT_NAME else None
    if known is None or node.bodies or not node.inputs or node.op in READERS:
        return False
    if node.op in WRITERS:
        return True
    return meaning(node.kind).rule is None and (
        known.is_stateful or any(p.is_reference for p in known.inputs)
    )


def written_by(graph: GraphReader, node: Node) -> list[Node]:
    """The variables that the op may change. An optimiser changes several."""
    known = signature(node.op)
    if known is None or not writes(node):
        return []
    ports = spread(known.inputs, len(node.inputs))
    references = {key for port, taken in ports if port.is_reference for key in node.inputs[taken]}
    holders = ((key, holder_of(graph, key)) for key in node.inputs)
    return [holder for key, holder in holders if holder and (holder.op == HANDLE or key in references)]


def _has_effects(graph: Graph, node: Node) -> bool:
    return any(writes(inner) for body in node.bodies.values() for inner in graph.walk(body))


def conditional(graph: Graph) -> set[NodeId]:
    """The nodes inside a TensorFlow 1 branch or loop."""
    if {node.kind.name for node in graph.nodes}.isdisjoint((*_SWITCHES, *_ENTERS)):
        return set()
    of_value: dict[ValueId | None, _Terms] = {}
    of_node: dict[NodeId, _Terms] = {}
    for node in opened(graph).walk():
        read = [of_value.get(key, _ALWAYS) for key in node.inputs]
        terms = _merged(read) if is_op(node, "Merge", "RefMerge") else _ALWAYS.union(*read)
        terms = terms.union(*(of_node.get(key, _ALWAYS) for key in node.controls))
        if is_op(node, *_ENTERS):
            terms |= {(_LOOP, _depth(terms) + 1)}
        elif is_op(node, "Exit", "RefExit"):
            terms -= {(_LOOP, _depth(terms))}
        of_node[node.id] = terms = terms if len(terms) < _MOST_TERMS else _TOO_DEEP
        predicate = _predicate(graph, node)
        for port, key in enumerate(node.outputs):
            # The ports of a many-way Switch are not known to cover every case.
            side = port + 2 * (node.op == "_SwitchN")
            of_value[key] = terms if predicate is None else terms | {(predicate, side)}
    return {key for key, terms in of_node.items() if terms}


def _depth(terms: _Terms) -> int:
    return max((depth for what, depth in terms if what == _LOOP), default=0)


def _predicate(graph: Graph, node: Node) -> ValueId | None:
    """What a Switch decides by, unless it is the test of a loop."""
    if not is_op(node, *_SWITCHES) or len(node.inputs) < 2:
        return None
    key = before_identities(graph, node.inputs[1])
    return None if is_op(graph.producer(key), "LoopCond") else key


def _merged(read: list[_Terms]) -> _Terms:
    """Two values that differ only in the side of one Switch cover both, so that term goes."""
    every = _ALWAYS.union(*read)
    if len(read) == 2:
        differing = sorted(read[0] ^ read[1])
        if [side for _, side in differing] == [0, 1] and differing[0][0] == differing[1][0]:
            return read[0] & read[1] if len(read[0]) == len(read[1]) else every
    return every


def off_limits(graph: Graph) -> dict[NodeId, str]:
    """The nodes that dataflow reasoning must leave alone, and why."""
    nodes = list(graph.nodes)
    found = dict.fromkeys(conditional(graph), "it is inside a TensorFlow 1 branch or loop")
    waiting = [node for node in nodes if node.controls]
    for node in waiting:
        found.setdefault(node.id, "it has a control edge")
        for key in node.controls:
            found.setdefault(key, "another node awaits it")
    kinds = {node.kind: node for node in nodes if node.inputs and not node.bodies}
    writing = {kind for kind, node in kinds.items() if writes(node)}
    ordered = [
        node.id for node in nodes if node.kind in writing or (node.bodies and _has_effects(graph, node))
    ]
    if waiting:
        stateful = following(graph, (node.id for node in nodes if node.op in HOLDERS or node.op in READERS))
        ordered += [node.id for node in waiting if not stateful.isdisjoint(node.controls)]
    for key in following(graph, ordered):
        found.setdefault(key, "it is ordered against the use of a variable")
    for holder in [node for node in nodes if node.kind.name in HOLDERS]:
        for reader in graph.consumers(holder):
            found.setdefault(reader.id, "it reads a variable")
    return found
