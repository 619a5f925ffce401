"""Brings a graph's facts up to date: all of them, or only those that its changes reach."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from explorer.ir.dims import symbol_atoms
from explorer.ir.facts import UNKNOWN_FACT, Fact, Inference, Origin, same_fact
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node, NodeId, ValueId
from explorer.ir.table import Table, TableDraft
from explorer.ir.types import Type
from explorer.ops.control import back_edges, opened, settle
from explorer.ops.passthrough import languages
from explorer.shapes.naming import is_open
from explorer.shapes.outcomes import Outcomes
from explorer.shapes.seeds import seed
from explorer.shapes.walker import Context, Walker
from explorer.support.garbage_collection import collector_paused


def propagate(
    graph: Graph, settings: Inference | None = None, pinned: Mapping[ValueId, Type] | None = None
) -> Graph:
    """The graph with facts for all its values.

    `pinned` values get the given types whatever their producers say, now and until it is given again.
    Its anonymous dims get symbols, which keep their names from one call to the next.
    """
    before = graph.inference or Inference()
    settings = settings or before
    fed = set(graph.main.inputs)
    inputs = {value: type_ for value, type_ in settings.inputs.items() if value in fed}
    pinned = settings.pinned if pinned is None else pinned
    pinned = {value: type_ for value, type_ in pinned.items() if value in graph.values}
    seeds = seed(graph, settings, inputs)
    settings = replace(settings, inputs=inputs, pinned=pinned, seeds=seeds.types, languages=languages())
    context = Context(graph, settings, seeds.names, Outcomes(seeds.freed))
    with collector_paused():
        same_start = (before.seeds, before.inputs, before.languages) == (seeds.types, inputs, languages())
        if before.tables and not before.cyclic and same_start:
            update = _Update(context, before)
            if update.run():
                return _graph_of(context, update.walker, update.visited)
        walker = _walk(context, graph.order(), {})
        if walker.facts.read_too_early and (edges := back_edges(graph)):
            walker = _walk_loops(context, edges)
        for value in graph.main.outputs:
            walker.facts[value] = walker.facts[value]  # No node may have asked for it.
        return _graph_of(context, walker, None)


def _walk(context: Context, nodes: Sequence[Node], assumed: Mapping[ValueId | None, Fact | None]) -> Walker:
    walker = Walker(context, Table())
    _give_inputs(walker)
    walker.facts.update(assumed)
    walker.visit(nodes)
    return walker


def _walk_loops(context: Context, edges: Sequence[ValueId]) -> Walker:
    """Walks first with the back edges absent, then until what they carry holds of every iteration."""
    nodes = opened(context.graph).order()
    walker = _walk(context, nodes, dict.fromkeys(edges))

    def carried() -> list[Fact]:
        return [walker.facts[key] or UNKNOWN_FACT for key in edges]

    # A loop may read a list that an earlier one fills, and what it loses in the first walk stays lost.
    filled: dict[ValueId | None, Fact | None] = {}
    while more := {key: fact for key in edges if key not in filled and _is_filled(fact := walker.facts[key])}:
        filled.update(more.items())
        walker = _walk(context, nodes, dict.fromkeys(edges) | filled)

    def iterate(assumed: Sequence[Fact]) -> list[Fact]:
        nonlocal walker
        walker = _walk(context, nodes, dict(zip(edges, map(context.outcomes.shared, assumed), strict=True)))
        return carried()

    settle(carried(), iterate)
    walker.facts.read_too_early = True  # An update would not look for the fixed point again.
    return walker


def _is_filled(fact: Fact | None) -> bool:
    """Whether it is a handle, and the shape of what has last been put in it is known."""
    return fact is not None and any(not is_open(put) for put in (fact.items or ())[1:])


def _give_inputs(walker: Walker) -> None:
    for value, type_ in walker.context.settings.seeds.items():
        walker.facts[value] = walker.context.outcomes.shared(Fact(type_))
        walker.given.add(value)


class _Update:
    """Visits the nodes that changed, then the readers of each fact that came out different."""

    def __init__(self, context: Context, before: Inference) -> None:
        assert before.tables is not None
        self._graph, self._before = context.graph, before
        self._nodes, self._values, self._blocks, self._facts = before.tables
        self._pinned = context.settings.pinned
        self.walker = Walker(context, self._facts)
        self.visited: set[NodeId] = set()
        self._due: set[NodeId] = set()
        self._queue: list[tuple[int, NodeId]] = []
        self._in_function = False
        _give_inputs(self.walker)

    def run(self) -> bool:
        """False if it has to be done from the start after all."""
        graph, facts = self._graph, self.walker.facts
        self._find_changes()
        spare = 64  # Visits beyond two for each node: an order so bad that a fresh start is cheaper.
        while self._queue and not self._in_function:
            stack = [heapq.heappop(self._queue)[1]]
            while stack and stack[-1] in self._due:
                node = graph.nodes[stack[-1]]
                first = next((key for key in self._producers(node) if key in self._due), None)
                if first is not None and len(stack) <= len(self._due):
                    stack.append(first)
                    continue
                self._due.remove(stack.pop())
                spare += -1 if node.id in self.visited else 1
                if first is not None or spare < 0 or facts.read_too_early:
                    return False
                self._visit(node)
        return not (self._in_function or facts.read_too_early)

    def _visit(self, node: Node) -> None:
        facts = self.walker.facts
        outputs = node.results
        old = [facts.get(value) or self._facts.get(value) for value in outputs]
        self.visited.add(node.id)
        self.walker.problems.pop(node.id, None)
        self.walker.visit([node])
        self.visited.update(inner.id for body in node.bodies.values() for inner in self._graph.walk(body))
        for value, fact in zip(outputs, old, strict=True):
            if not same_fact(fact, facts[value]):
                self._wake_readers(value)

    def _producers(self, node: Node) -> Iterator[NodeId | None]:
        return (self._graph.values[value].producer for value in self._graph.reads(node))

    def _find_changes(self) -> None:
        graph, before = self._graph, self._before
        for key in self._nodes.changed_keys(graph.nodes):
            if key in graph.nodes:
                self._wake(key)
        for key in self._blocks.changed_keys(graph.blocks):
            if key != MAIN and key in graph.blocks:
                self._wake_owner(key)
        pinned = {*self._pinned, *before.pinned}
        repinned = [key for key in pinned if self._pinned.get(key) != before.pinned.get(key)]
        edited = *self._values.changed_keys(graph.values), *self._facts.changed_keys(graph.facts)
        for key in {*edited, *repinned}:
            record = graph.values.get(key)
            if record is None:
                continue
            if record.producer is not None:
                self._wake(record.producer)
            elif record.block != MAIN:
                self._wake_owner(record.block)
            if graph.constant(key) and not same_fact(self.walker.facts[key], self._facts.get(key)):
                self._wake_readers(key)

    def _wake_readers(self, value: ValueId) -> None:
        for reader in self._graph.users(value):
            self._wake(reader)
        for block in self._returning.get(value, ()):
            self._wake_owner(block)

    @cached_property
    def _returning(self) -> dict[ValueId, list[BlockId]]:
        returning: dict[ValueId, list[BlockId]] = {}
        for block in self._graph.blocks:
            for value in block.outputs if block.id != MAIN else ():
                returning.setdefault(value, []).append(block.id)
        return returning

    def _wake_owner(self, block: BlockId) -> None:
        owner = self._graph.blocks[block].owner
        if owner is None:
            self._in_function = True
        else:
            self._wake(owner)

    def _wake(self, key: NodeId) -> None:
        """A node in a body is visited through the node of the main graph that holds it."""
        node = self._graph.lifted(self._graph.nodes[key])
        if node.block != MAIN:
            self._in_function = True
        elif node.id not in self._due:
            self._due.add(node.id)
            heapq.heappush(self._queue, (node.position, node.id))


def _graph_of(context: Context, walker: Walker, visited: set[NodeId] | None) -> Graph:
    """`visited` is None after a walk of the whole graph."""
    graph, settings = context.graph, context.settings
    found: dict[ValueId, Fact] = walker.facts  # type: ignore[assignment]
    del walker.facts[None]
    facts = _merged(graph, found, whole=visited is None)

    def is_kept(node: NodeId | None) -> bool:
        return visited is not None and node not in visited and node is not None and node in graph.nodes

    problems = [problem for problem in graph.problems if problem.kind != "conflict" or is_kept(problem.node)]
    problems += (problem for listed in walker.problems.values() for problem in listed)
    origins = {
        value: listed
        for value, listed in {**({} if visited is None else settings.origins), **walker.namer.origins}.items()
        if listed and value in graph.values and (value not in found or _still_holds(listed[0], found[value]))
    }
    inference = replace(
        settings,
        origins=settings.origins if origins == settings.origins else origins,
        state_nodes=frozenset((*walker.state_nodes, *filter(is_kept, settings.state_nodes))),
        assumed=frozenset(context.outcomes.assumed).union(() if visited is None else settings.assumed),
        stored=frozenset(context.stored).union(() if visited is None else settings.stored),
        cyclic=walker.facts.read_too_early,
        tables=(graph.nodes, graph.values, graph.blocks, facts),
    )
    uses = graph.uses_if_known
    return replace(graph, facts=facts, problems=tuple(problems), inference=inference, known_uses=uses)


def _still_holds(origin: Origin, fact: Fact | None) -> bool:
    if fact is None or fact.type.shape is None:
        return fact is not None and origin.symbol is None
    return origin.symbol is not None and any(
        symbol_atoms(origin.symbol) <= symbol_atoms(dim) for dim in fact.type.shape
    )


def _merged(graph: Graph, found: Mapping[ValueId, Fact], whole: bool) -> Table[Fact]:
    """The graph's facts with these put in. One that says the same stays the object that it was."""
    old = graph.facts.flat() if whole else []
    if whole and not old:
        return Table([found.get(value) for value in range(max(found, default=-1) + 1)])
    draft = TableDraft(graph.facts)
    for value, fact in found.items():
        if not same_fact(graph.facts.get(value), fact):
            draft.put(value, fact)
    unreached = (value for value, fact in enumerate(old) if fact is not None and value not in found)
    for value in unreached:
        if value not in graph.values or graph.constant(value) is None:
            draft.put(value, None)
    return draft.freeze()
