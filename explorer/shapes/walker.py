"""Works out the facts of nodes one at a time, through their bodies and the functions that they call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from explorer.ir.dims import Dim
from explorer.ir.facts import UNKNOWN_FACT, Fact, Inference, Origin, same_fact
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.polynomial import Atom
from explorer.ir.records import BlockId, Node, NodeId, Problem, ValueId
from explorer.ir.table import Table
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.ops.apply import apply_rule, forget
from explorer.ops.meaning import UNKNOWN_OP, Meaning, meaning
from explorer.ops.op import Conflict, Op
from explorer.ops.passthrough import is_taken_on_trust
from explorer.plugins.dialect import dialect_named
from explorer.shapes.naming import Namer, belongs_to_no_value, is_open
from explorer.shapes.outcomes import Outcome, Outcomes
from explorer.shapes.reasons import LOOP_REASON, Reasons
from explorer.shapes.stored import completed, contradicts
from explorer.support.cancelling import check_cancelled

# Bodies and calls nested deeper than this, or run for longer than this, are left unknown.
_MAX_DEPTH = 48
_MAX_INNER_VISITS = 1_000_000
_LISTED_OPERANDS = 4


@dataclass(slots=True)
class Context:
    """What the walkers of one inference share."""

    graph: Graph
    settings: Inference
    names: Mapping[str, Dim]
    outcomes: Outcomes
    stored: set[ValueId] = field(default_factory=set)  # Those whose types were filled in from the file's.
    agreeing: set[tuple[int, int]] = field(default_factory=set)  # Ids of shared facts and stored types.
    # By question: a function's results, its first conflict, and the objects whose ids are in the key.
    calls: dict[tuple[object, ...], tuple[list[Fact], list[str], object]] = field(default_factory=dict)
    # `Op.settled` for the next round of an outer loop: by the calls that lead there, the node and its life.
    loops: dict[tuple[object, ...], Sequence[tuple[Fact, Fact]]] = field(default_factory=dict)
    depth: int = 0
    visits: int = 0


class Facts(dict[ValueId | None, Fact | None]):
    """The facts found in this run. Others are looked up as they are asked for."""

    def __init__(self, context: Context, earlier: Table[Fact]) -> None:
        super().__init__({None: None})
        self._context, self._earlier = context, earlier
        self.read_too_early = False  # As happens in a cycle.

    def __missing__(self, value: ValueId) -> Fact:
        record = self._context.graph.values[value]
        if record.tensor is not None and not record.overridable:
            fact = self[value] = self._context.outcomes.constant(record.tensor)
            return fact
        known = self._earlier.get(value)
        self.read_too_early |= known is None and record.producer is not None
        return known or UNKNOWN_FACT


class Walker:
    def __init__(self, context: Context, earlier: Table[Fact], call: Node | None = None) -> None:
        """With `call`, it walks the function that the node calls."""
        self.context, self.graph = context, context.graph
        self.facts = Facts(context, earlier)
        self.namer = Namer({} if call else context.settings.origins, context.names)
        self.problems: dict[NodeId, list[Problem]] = {}
        self.state_nodes: set[NodeId] = set()
        self.given: set[ValueId | None] = set()  # Inputs of blocks, which may have nodes of their own.
        self.omitted: set[ValueId] = set()  # Inputs of the function that this call leaves out.
        self._call = call
        self._path: tuple[object, ...] = ()  # The calls that lead here.
        self._reasons = Reasons(self.graph, self.facts)
        self._live = True
        self._last_visits: dict[NodeId, tuple[bool, list[Fact | None], Outcome]] = {}
        self._pinned = context.settings.pinned
        self._binds = dialect_named(self.graph.header.dialect).has_binding_types
        self._uses_stored = self._binds or not (context.settings.exact or context.settings.inputs or call)

    def visit(self, nodes: Sequence[Node]) -> None:
        """The hot loop: for most nodes, one look-up of an answer that an earlier node got."""
        facts, known, values = self.facts, self.context.outcomes.known, self.graph.values
        agreeing, checks = self.context.agreeing, self._uses_stored
        for node in nodes:
            if self._call is not None:
                node = self._bound(node, self._call)
            outputs = node.outputs
            if not node.inputs and outputs and self._is_source(node):
                continue
            inputs = [facts[value] for value in node.inputs]
            key = (node.kind, id(node.attrs) if node.attrs else 0, len(outputs), *map(id, inputs))
            outcome = None if node.bodies else known.get(key)
            if outcome is None:
                outcome = self._work_out(node, inputs, key)
            if not outcome.is_final or (outputs and outputs[0] in self._pinned):
                self._finish(node, inputs, outcome)
                continue
            for value, fact in zip(outputs, outcome.facts, strict=True):
                if value is not None:
                    facts[value] = fact
                    declared = values[value].declared
                    if declared is UNKNOWN_TYPE or not checks or (id(fact), id(declared)) in agreeing:
                        continue
                    if self._check_stored(node, value, fact.type):
                        agreeing.add((id(fact), id(declared)))

    def _is_source(self, node: Node) -> bool:
        value = node.outputs[0]
        if value in self.given:
            return True
        tensor = self.graph.constant(value)
        if tensor is not None:
            self.facts[value] = self.context.outcomes.constant(tensor)
        return tensor is not None

    def _work_out(self, node: Node, inputs: list[Fact | None], key: tuple[object, ...]) -> Outcome:
        check_cancelled()
        about = meaning(node.kind)
        function = self.graph.called(node)
        if not self.context.depth:
            self.context.loops.clear()
        if function is not None and (about is UNKNOWN_OP or about.family == "call"):
            return self._run_function(node, function, inputs, key)
        if node.bodies:
            return self._through_bodies(node, about, inputs)
        outcomes = self.context.outcomes
        op = Op(self.graph, node, about, inputs, exact=self.context.settings.exact)
        outcome = outcomes.known[key] = outcomes.work_out(op)
        return outcome

    def _finish(self, node: Node, inputs: list[Fact | None], outcome: Outcome) -> None:
        """The slow way: reports conflicts, fills gaps from stored types, and names what is left."""
        check_cancelled()
        about = meaning(node.kind)
        if about.category == "state":
            self.state_nodes.add(node.id)
        if conflict := outcome.conflict or (outcome.forcing and self._always_runs(node) and outcome.forcing):
            self._report(_conflict_problem(Op(self.graph, node, about, inputs), conflict))
        is_call = self.graph.called(node) is not None
        trusted = (about.rule is None or is_taken_on_trust(node)) and not is_call
        shared: dict[Atom, Dim] = {}
        reason = ""
        for value, fact in zip(node.outputs, outcome.facts, strict=True):
            if value is None:
                continue
            if value in self._pinned:
                fact = Fact(self._pinned[value])
            elif trusted or (self._uses_stored and self._check_stored(node, value, fact.type)):
                fact = fact if about.sized_by_data else self._completed(value, fact, trusted)
            if trusted or is_open(fact.type):
                reason = reason or self._reason(node, about, inputs, outcome)
                inherited = not trusted and any(each and each.type.shape is None for each in inputs)
                fact = self._named(value, fact, node.op, reason, shared, inherited)
            self.facts[value] = self.context.outcomes.shared(fact)

    def _reason(self, node: Node, about: Meaning, inputs: list[Fact | None], outcome: Outcome) -> str:
        if self.context.settings.exact:
            return "it is not proven"  # Nobody is shown these.
        if outcome.conflict is not None:
            return "the node has a conflict"
        if self.graph.called(node) is not None:
            return "it arises inside the function"
        if not node.bodies or about.rule is None:
            return self._reasons.at(node, about, inputs)
        inner = (each for body in node.bodies.values() for each in self.graph.walk(body))
        origins = (self.namer.origins.get(key, ()) for each in inner for key in each.results)
        return self._reasons.inside(about, chain.from_iterable(origins))

    def _always_runs(self, node: Node) -> bool:
        """A branch may be there for just the one size at which it runs."""
        owners = (self.graph.blocks[block].owner for block in self.graph.enclosing(node.block))
        return all(key is None or meaning(self.graph.nodes[key].kind).family != "if" for key in owners)

    def _check_stored(self, node: Node, value: ValueId, inferred: Type) -> bool:
        record = self.graph.values[value]
        if contradicts(record.declared, inferred, self.context.names):
            how = f"makes '{record.name}' {inferred}, but the file stores {record.declared} for it"
            self._report(Problem("conflict", f"{node.label} {how}", node.id, value))
            return False
        return True

    def _completed(self, value: ValueId, fact: Fact, trusted: bool) -> Fact:
        declared = self.graph.values[value].declared
        is_complete = fact.type.dtype is not None and not is_open(fact.type)
        if (self.context.settings.exact and not self._binds) or declared is UNKNOWN_TYPE or is_complete:
            return fact
        type_ = completed(fact.type, declared, self.context.names, trusted)
        if type_ == fact.type:
            return fact
        self.context.stored.add(value)
        return fact._replace(type=type_)

    def _named(
        self,
        value: ValueId,
        fact: Fact,
        stem: str,
        reason: str,
        shared: dict[Atom, Dim],
        inherited: bool = False,
    ) -> Fact:
        type_ = fact.type
        if type_.containers:
            return forget(fact, belongs_to_no_value)  # The sizes of its elements may all differ.
        if type_.shape is None:
            self.namer.origins[value] = () if inherited else (Origin(value, None, None, reason),)
            return fact
        declared = self.graph.values[value].declared.shape
        shape = self.namer.name(value, type_.shape, stem, reason, declared, shared)
        return fact._replace(type=Type(type_.dtype, shape))

    def _report(self, problem: Problem) -> None:
        if self._live and problem.node is not None:
            self.problems.setdefault(problem.node, []).append(problem)

    def _through_bodies(self, node: Node, about: Meaning, inputs: list[Fact | None]) -> Outcome:
        """Where an outer loop's round has changed nothing that it reads, the last visit's facts stand."""
        read = [*inputs, *map(self.facts.__getitem__, self.graph.captures(node.id))]
        last = self._last_visits.get(node.id)
        if last is None or last[0] != self._live or not all(map(same_fact, last[1], read)):
            last = self._last_visits[node.id] = self._live, read, self._run_bodies(node, about, inputs)
        return last[2]

    def _run_bodies(self, node: Node, about: Meaning, inputs: list[Fact | None]) -> Outcome:
        idle = dict(node.bodies)

        def run(name: str, given: Sequence[Fact], live: bool) -> list[Fact]:
            idle.pop(name, None)
            return self._run_block(node.bodies[name], given, live)

        op = Op(self.graph, node, about, inputs, run, self.context.settings.exact)
        loops, place = self.context.loops, (*self._path, node.id, self._live)
        op.settled = loops.get(place, ())
        facts, conflict = apply_rule(op)
        loops[place] = op.settled
        self.context.outcomes.assumed.update(op.assumed)
        for name in list(idle):
            run(name, (), True)
        return Outcome(facts, conflict)

    def _run_block(self, key: BlockId, given: Sequence[Fact], live: bool) -> list[Fact]:
        context, block, nodes = self.context, self.graph.blocks[key], self.graph.order(key)
        context.visits += len(nodes) + 1
        if context.depth >= _MAX_DEPTH or context.visits > _MAX_INNER_VISITS:
            self._give_up(key)
            return [UNKNOWN_FACT] * len(block.outputs)
        for node in nodes:
            self.problems.pop(node.id, None)
        was_live, self._live = self._live, self._live and live
        context.depth += 1
        self.given.update(block.inputs)
        for index, value in enumerate(block.inputs):
            fact = given[index] if index < len(given) else UNKNOWN_FACT
            if self._uses_stored or index >= len(given):
                fact = self._completed(value, fact, trusted=False)
            if is_open(fact.type) and self._call is None:
                fact = self._named(value, fact, "loop", LOOP_REASON, {})
            self.facts[value] = context.outcomes.shared(fact)
        self.visit(nodes)
        context.depth -= 1
        self._live = was_live

        def is_inner(origin: int) -> bool:
            values = self.graph.values
            return belongs_to_no_value(origin) or (origin in values and values[origin].block == key)

        return [forget(self.facts[value] or UNKNOWN_FACT, is_inner) for value in block.outputs]

    def _give_up(self, key: BlockId) -> None:
        """What an earlier round found in the block need not hold of a later one."""
        values: list[ValueId | None] = [*self.graph.blocks[key].inputs]
        for node in self.graph.walk(key) if self._call is None else ():
            values += node.outputs
            values += (value for body in node.bodies.values() for value in self.graph.blocks[body].inputs)
        self.facts.update({value: UNKNOWN_FACT for value in values if value is not None})

    def _run_function(
        self, node: Node, function: BlockId, inputs: list[Fact | None], key: tuple[object, ...]
    ) -> Outcome:
        """A function's own values get no facts, since each call gives them others."""
        if key not in self.context.calls:
            inner = Walker(self.context, Table(), node)
            inner._path = (*self._path, node.id, self._live)
            ports = self.graph.blocks[function].inputs
            inner.omitted = {port for at, port in enumerate(ports) if at >= len(inputs) or not inputs[at]}
            results = inner._run_block(function, [fact or UNKNOWN_FACT for fact in inputs], True)
            found = [problem.message for problems in inner.problems.values() for problem in problems]
            self.context.calls[key] = results, found[:1], (node, inputs)
        results, found, _ = self.context.calls[key]
        for message in found:
            self._report(Problem("conflict", f"in {node.label}: {message}", node.id))
        return Outcome([*results, *[UNKNOWN_FACT] * len(node.outputs)][: len(node.outputs)])

    def _bound(self, node: Node, call: Node) -> Node:
        """A function's node, as it is in this call."""
        attrs = dialect_named(node.kind.dialect).bound_attributes(self.graph, call, node)
        inputs = tuple(None if value in self.omitted else value for value in node.inputs)
        return node._replace(inputs=inputs, attrs=attrs)


def _source_of(graph: GraphReader, value: ValueId) -> str:
    producer = graph.producer(value)
    if graph.constant(value) is not None:
        return "a constant"
    return "an input" if producer is None or not producer.inputs else f"from {producer.label}"


def _conflict_problem(op: Op, conflict: Conflict) -> Problem:
    ports = list(zip(op.node.inputs, op.inputs, strict=True))
    operands = op.meaning.pick(ports)
    blamed = [operands[index] for index in conflict.operands if index < len(operands)] or ports
    described = [
        f"'{op.graph.values[value].name}' is {fact.type}, {_source_of(op.graph, value)}"
        for value, fact in filter(None, blamed[:_LISTED_OPERANDS])
        if value is not None and fact is not None
    ]
    details = f": {'; '.join(described)}" if described else ""
    return Problem("conflict", f"{op.node.label} {conflict}{details}", op.node.id)
