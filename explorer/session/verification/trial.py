"""Running whole graphs over one sequence of inputs, and comparing what comes out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from explorer.ir.diff import same_attributes
from explorer.ir.dtypes import Array, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node, ValueId
from explorer.ops.meaning import Trait, meaning
from explorer.runtime.errors import InputError, MissingRuntimeError, RunError
from explorer.runtime.generate import RECIPES, Recipe, generate_inputs
from explorer.runtime.inputs import Feed, conform, fits, input_names, make_feed
from explorer.runtime.machine import Machine, Turn
from explorer.runtime.program import Settings
from explorer.runtime.samples import identical
from explorer.runtime.slots import Slot, find_slots
from explorer.session.verification.local import Mismatch
from explorer.session.verification.region import find_region, reads
from explorer.session.verification.tolerance import Tolerance

_INFERENCES = 3  # With variables: one from the initial state, and two that read what was written.


class Link(NamedTuple):
    """A variable of one step, by the names of the input and output that it is in another."""

    read: str
    written: str


@dataclass
class Run:
    graph: Graph
    slots: Mapping[str, Slot]
    runtime: str | None = None
    inputs: list[dict[str, Any]] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    draws: list[Node] = field(default_factory=list)  # The nodes that drew at random.
    replayed: dict[int, Node] = field(default_factory=dict)  # By id: the reference's node whose draws it got.

    @property
    def values(self) -> list[Feed]:
        return [turn.values for turn in self.turns]

    @property
    def is_blind(self) -> bool:
        """Whether every output is NaN throughout, so that agreement would mean nothing."""
        outputs = [turn.values[key] for turn in self.turns for key in self.graph.main.outputs]
        return bool(outputs) and all(_nan_share(output) == 1 for output in outputs)

    @property
    def has_nans(self) -> bool:
        return any(_nan_share(turn.values[key]) for turn in self.turns for key in self.graph.main.outputs)


class Trial:
    """The graphs from one baseline to the next all get the same inputs, state and random draws."""

    def __init__(self, graphs: Sequence[Graph], settings: Settings) -> None:
        self._settings = settings
        self._links: dict[str, Link] = {}
        self._stateful = False
        # Variables can only stand for inputs and outputs where the interface changes.
        for graph in {(graph.lineage, graph.main.inputs): graph for graph in graphs}.values():
            for name, slot in find_slots(graph).items():
                self._stateful = True
                if slot.reads and slot.written is not None:
                    ends = graph.values[next(iter(slot.reads))], graph.values[slot.written]
                    self._links.setdefault(name, Link(ends[0].name, ends[1].name))

    def start(
        self,
        graph: Graph,
        inputs: Sequence[Mapping[str, Any]] | tuple[Recipe, int],
        wanted: Collection[ValueId],
    ) -> Run:
        """Run the baseline on the given inputs, or on those that a recipe and seed generate."""
        return self._run(graph, inputs, None, wanted)

    def generated(self, graph: Graph, seed: int, wanted: Collection[ValueId]) -> Run:
        """Run the baseline by the first recipe that works, unless a timid one gets rid of its NaNs."""
        fallback: Run | None = None
        failures: list[RunError] = []
        for recipe in RECIPES:
            if fallback is not None and not recipe.timid:
                continue
            try:
                run = self.start(graph, (recipe, seed), wanted)
            except RunError as error:
                if type(error) is not RunError and not (failures or fallback):
                    raise  # Other sizes would fare no better.
                failures.append(error)
                continue
            if not run.has_nans:
                return run
            if fallback is not None:
                return run if fallback.is_blind else fallback
            fallback = run
        if fallback is None:
            raise RunError(f"{failures[0]} (the inputs were generated; try real ones)")
        return fallback

    def follow(
        self,
        graph: Graph,
        reference: Run,
        wanted: Collection[ValueId] = (),
        inputs: Sequence[Mapping[str, Any]] = (),
    ) -> Run:
        """Run a graph with the reference's draws and, unless others are given, its inputs."""
        return self._run(graph, inputs or reference.inputs, reference, wanted)

    def _run(
        self,
        graph: Graph,
        inputs: Sequence[Mapping[str, Any]] | tuple[Recipe, int],
        reference: Run | None,
        wanted: Collection[ValueId],
    ) -> Run:
        wanted = [key for key in wanted if key in graph.values and graph.values[key].block == MAIN]
        try:
            return self._attempt(graph, inputs, reference, wanted)
        except RunError as error:
            if not wanted or isinstance(error, InputError | MissingRuntimeError):
                raise
        return self._attempt(graph, inputs, reference, [])  # A runtime cannot hand out every kind of tensor.

    def _attempt(
        self,
        graph: Graph,
        inputs: Sequence[Mapping[str, Any]] | tuple[Recipe, int],
        reference: Run | None,
        wanted: list[ValueId],
    ) -> Run:
        carried = self._carried(graph)
        random = _random_nodes(graph)
        wanted = [*wanted, *(key for node in random for key in (*reads(graph, node), *_outputs(node)))]
        with Machine(graph, self._settings, carried) as machine:
            run = Run(
                graph, machine.slots, replayed=_replayable(graph, random, reference) if reference else {}
            )
            state = _same_zeros(machine.slots, reference) | _first_state(graph, carried, reference)
            for index, given in enumerate(self._sequence(inputs, machine, state)):
                feed = _feed(run, given, state, reference)
                for key, source in run.replayed.items():
                    assert reference is not None
                    drawn = [reference.turns[index].values[each] for each in _outputs(source)]
                    feed |= dict(zip(_outputs(graph.nodes[key]), drawn, strict=True))
                run.inputs.append(dict(given))
                run.turns.append(machine.infer(feed, state, wanted))
                state |= run.turns[-1].written
            run.runtime = machine.runtime
        run.draws = [node for node in random if not _passes_through(node, run.turns)]
        return run

    def _sequence(
        self, inputs: Sequence[Any], machine: Machine, state: Mapping[str, Array]
    ) -> Iterator[Mapping[str, Any]]:
        """Lazily, since generated inputs follow the state."""
        if not isinstance(inputs[0], Recipe):
            yield from inputs
            return
        random = np.random.default_rng(inputs[1])
        for _ in range(_INFERENCES if self._stateful else 1):
            yield generate_inputs(machine.graph, random, inputs[0], machine.slots, state)

    def _carried(self, graph: Graph) -> dict[str, Slot]:
        inputs, outputs = input_names(graph), _names(graph, graph.main.outputs)
        links = {link: name for name, link in reversed(self._links.items())}
        return {
            name: Slot(graph.type(inputs[link.read]), {inputs[link.read]: None}, outputs[link.written])
            for link, name in links.items()
            if link.read in inputs and link.written in outputs
        }


def paired_outputs(old: Run, new: Run) -> list[tuple[str, ValueId, ValueId | None]]:
    """Each output and stored value of the old run, by name, with its counterpart if there is one."""
    pairs = []
    stored = [slot.written for slot in new.slots.values() if slot.written is not None]
    offered = _names(new.graph, (*stored, *new.graph.main.outputs))
    for index, key in enumerate(old.graph.main.outputs):
        value = old.graph.values[key]
        match = next((offered[name] for name in (value.name, *value.aliases) if name in offered), None)
        if match is None and len(old.graph.main.outputs) == len(new.graph.main.outputs):
            match = new.graph.main.outputs[index]
        pairs.append((value.name, key, match))
    for name, slot in old.slots.items():
        if slot.written is not None and name in new.slots:
            pairs.append((old.graph.values[slot.written].name, slot.written, new.slots[name].written))
    return list(dict.fromkeys(pairs))


def compare_runs(old: Run, new: Run, tolerance: Tolerance) -> Mismatch | None:
    """The first difference in outputs or stored state."""
    return _first_mismatch(old, new, paired_outputs(old, new), tolerance)


def compare_draws(old: Run, new: Run, tolerance: Tolerance) -> Mismatch | None:
    """Replaying a node's draws hides any change in what it reads, so that is compared apart."""
    pairs = [
        (old.graph.values[was].name, was, now)
        for key, source in new.replayed.items()
        for was, now in zip(reads(old.graph, source), reads(new.graph, new.graph.nodes[key]), strict=False)
    ]
    return _first_mismatch(old, new, pairs, tolerance)


def _first_mismatch(
    old: Run, new: Run, pairs: Sequence[tuple[str, ValueId, ValueId | None]], tolerance: Tolerance
) -> Mismatch | None:
    for index, (before, after) in enumerate(zip(old.turns, new.turns, strict=True)):
        for name, was, now in pairs:
            if now is None:
                return Mismatch(name, "is no longer returned or stored")
            if how := tolerance.difference(before.values[was], after.values[now]):
                return Mismatch(name, f"{how} in inference {index}" if len(old.turns) > 1 else how)
    return None


def _feed(run: Run, given: Mapping[str, Any], state: dict[str, Array], reference: Run | None) -> Feed:
    """An input that this graph keeps in a variable sets that variable."""
    graph, named = run.graph, dict(given)
    for name, slot in run.slots.items():
        for key in slot.reads:
            if (label := graph.values[key].name) in named:
                state[name] = conform(
                    named.pop(label), slot.type, f"{graph.header.title}: the input '{label}'"
                )
    if reference is not None:
        named = _translated(named, reference.graph, graph)
    return make_feed(graph, named, optional=[key for slot in run.slots.values() for key in slot.reads])


def _translated(given: Mapping[str, Any], source: Graph, target: Graph) -> dict[str, Any]:
    """Inputs go by name or else by place. One that the graph no longer has is left out."""
    old, new = input_names(source), input_names(target)
    by_place = dict(zip(source.required_inputs, target.required_inputs, strict=False))
    claimed = {new[name] for name in given if name in new}
    named = {}
    for name, data in given.items():
        if name in new:
            named[name] = data
        elif len(source.required_inputs) == len(target.required_inputs):
            key = by_place.get(old.get(name, -1))
            if key is not None and key not in claimed:
                named[target.values[key].name] = data
    return named


def _same_zeros(slots: Mapping[str, Slot], reference: Run | None) -> dict[str, Array]:
    """A variable with no initial value starts as large as the reference's, though it declares less."""
    if reference is None:
        return {}
    return {
        name: zeros
        for name, zeros in reference.turns[0].read.items()
        if name in slots
        and all(first is None for each in (slots, reference.slots) for first in each[name].reads.values())
        and not zeros.any()
        and fits(zeros, slots[name].type)
    }


def _first_state(graph: Graph, carried: Mapping[str, Slot], reference: Run | None) -> dict[str, Array]:
    """What a caller who feeds the state by hand would start from."""
    state = {}
    for name, slot in carried.items():
        if reference is not None and name in reference.turns[0].read:
            state[name] = reference.turns[0].read[name]
        elif (default := graph.values[next(iter(slot.reads))].tensor) is not None:
            state[name] = default.array()
    return state


def _names(graph: Graph, keys: Sequence[ValueId]) -> dict[str, ValueId]:
    return {name: key for key in keys for name in (*graph.values[key].aliases, graph.values[key].name)}


def _outputs(node: Node) -> list[ValueId]:
    return [key for key in node.outputs if key is not None]


def _random_nodes(graph: Graph) -> list[Node]:
    """The nodes of the main block that may draw at random, themselves or in a body or function."""
    nodes = list(graph.nodes)
    kinds = {kind for kind in {node.kind for node in nodes} if Trait.RANDOM in meaning(kind).traits}
    waiting = [node for node in nodes if node.kind in kinds]
    found, seen = {}, set[BlockId]()
    while waiting:
        node = waiting.pop()
        if node.block == MAIN:
            found[node.id] = node
        elif node.block not in seen:
            seen.add(node.block)
            owner, functions = graph.blocks[node.block].owner, graph.header.functions
            calls = (each for each in nodes if functions.get((each.kind.domain, each.op)) == node.block)
            waiting += calls if owner is None else [graph.nodes[owner]]
    return [node for node in found.values() if _outputs(node)]


def _replayable(graph: Graph, random: list[Node], reference: Run) -> dict[int, Node]:
    """Pairs nodes with those of the reference that draw the same way."""
    related = graph.lineage is reference.graph.lineage

    def identity(owner: Graph, node: Node) -> object:
        return node.id if related else owner.values[_outputs(node)[0]].name

    sources = {identity(reference.graph, node): node for node in reference.draws}
    pairs = {}
    for node in random:
        source = sources.get(identity(graph, node))
        if (
            source is None
            or source.kind[:3] != node.kind[:3]
            or not same_attributes(source.attrs, node.attrs)
        ):
            continue
        if Trait.RANDOM not in meaning(node.kind).traits:  # Replaying it would hide a change inside.
            region = find_region(reference.graph, graph)
            if region is None or node.id in region.nodes:
                continue
        if len(_outputs(node)) == len(_outputs(source)):
            pairs[node.id] = source
    return pairs


def _passes_through(node: Node, turns: Sequence[Turn]) -> bool:
    """A dropout outside training draws nothing."""
    first = next(iter(node.inputs), None)
    return first is not None and all(
        identical(turn.values[first], turn.values[_outputs(node)[0]]) for turn in turns
    )


def _nan_share(data: Any) -> float:
    floats = isinstance(data, np.ndarray) and is_float(data.dtype) and data.size
    return float(np.isnan(data).mean()) if floats else 0.0
