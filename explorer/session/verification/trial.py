"""Running whole graphs on the same inputs, state and random draws."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from explorer.ir.diff import same_attributes
from explorer.ir.dtypes import Array, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ops.meaning import Trait, meaning
from explorer.plugins.dialect import dialect_named
from explorer.runtime.errors import CompileError, InputError, MissingRuntimeError, RunError
from explorer.runtime.executor import Execution, Executor
from explorer.runtime.generate import RECIPES, Recipe, first_accepted, generate_inputs
from explorer.runtime.inputs import Feed, conform, elements, fits, input_names, make_feed
from explorer.runtime.program import Settings
from explorer.runtime.samples import identical
from explorer.runtime.slots import Slot, find_slots
from explorer.session.verification.change import find_region
from explorer.session.verification.head_start import HeadStart
from explorer.session.verification.tolerance import Strain, is_blank
from explorer.session.verification.values import PLAIN, Style
from explorer.support.walking import reachable

_LEAST_INFERENCES = 3  # With variables: one from the initial state, and two that read what was written.
_LONGEST_DELAY = 31

Named = Mapping[str, Any]  # One inference's inputs.
Inferences = Sequence[Named]
MakeInputs = Callable[[Mapping[str, Array]], Named]  # Inputs that fit the state.
Attempt = Callable[[MakeInputs, int], "Run"]  # Runs so many inferences, or the usual number for 0.
T = TypeVar("T")

_known_random: WeakKeyDictionary[Graph, list[Node]] = WeakKeyDictionary()


class _Link(NamedTuple):
    """A variable of one step, by the names of the input and output that it is in another."""

    read: str
    written: str


class Side(NamedTuple):
    executor: Executor
    wanted: list[ValueId]


@dataclass
class Run:
    """A whole graph's inferences."""

    graph: Graph
    slots: Mapping[str, Slot]
    runtime: str | None = None
    inputs: list[dict[str, Any]] = field(default_factory=list)
    turns: list[Execution] = field(default_factory=list)
    draws: list[Node] = field(default_factory=list)  # The nodes that drew at random.
    replayed: dict[int, Node] = field(default_factory=dict)  # By id: the reference's node whose draws it got.
    strain: Strain = Strain.NONE
    style: Style = PLAIN
    unequal: Sequence[str] = ()  # The groups of axes that were given several sizes.

    @property
    def values(self) -> list[Feed]:
        return [turn.values for turn in self.turns]

    @property
    def outputs_are_blank(self) -> bool:
        """Whether every output is empty or NaN throughout, so that agreement would mean nothing."""
        return bool(self._outputs) and all(map(is_blank, self._outputs))

    @property
    def has_nans(self) -> bool:
        return any(is_float(each.dtype) and np.isnan(each).any() for each in map(elements, self._outputs))

    @property
    def _outputs(self) -> list[Any]:
        return [turn.values[key] for turn in self.turns for key in self.graph.main.outputs]


class Trial:
    """The graphs from one baseline to the next all get the same inputs, state and random draws."""

    def __init__(self, graphs: Sequence[Graph], settings: Settings) -> None:
        self._settings = settings
        self._links: dict[str, _Link] = {}
        self._inferences = 1
        self._head_start: HeadStart | None = None
        # Variables can only stand for inputs and outputs where the interface changes.
        by_interface = {(graph.lineage, graph.main.inputs): graph for graph in graphs}
        for graph in dict.fromkeys((*by_interface.values(), graphs[0])):
            if slots := find_slots(graph):
                self._inferences = max(self._inferences, _LEAST_INFERENCES, _delay(graph, slots) + 1)
            for name, slot in slots.items():
                if slot.reads and slot.written is not None:
                    ends = graph.values[next(iter(slot.reads))], graph.values[slot.written]
                    self._links.setdefault(name, _Link(ends[0].name, ends[1].name))

    def start(
        self, graph: Graph, inputs: Inferences | None, wanted: Collection[ValueId] = (), seed: int = 0
    ) -> Run:
        """Run the baseline, on tame inputs if none are given. `wanted` values are kept, if possible."""
        if inputs is None:
            return self._keeping(graph, wanted, partial(self.generated, seed))
        return self._keeping(graph, wanted, partial(_run, inputs, None))

    def survey(
        self,
        graph: Graph,
        probe: Callable[[Graph, Mapping[str, Slot], Attempt], list[Run]],
        wanted: Collection[ValueId],
    ) -> list[Run]:
        """Compile the baseline once, for all the runs that `probe` makes of it."""

        def survey(executor: Executor, kept: list[ValueId]) -> list[Run]:
            def attempt(make: MakeInputs, count: int) -> Run:
                return _run([make] * (count or self._inferences), None, executor, kept)

            return probe(graph, executor.slots, attempt)

        return self._keeping(graph, wanted, survey)

    def follow(self, graph: Graph, reference: Run, wanted: Collection[ValueId] = ()) -> Run:
        """Run a graph with the reference's inputs and draws."""
        return self._keeping(graph, wanted, partial(_run, reference.inputs, reference))

    def follow_each(
        self, graph: Graph, references: Sequence[Run], wanted: Collection[ValueId] = ()
    ) -> list[Run | RunError]:
        """The same for several, with the error in place of each run that fails on its inputs."""

        def follow(executor: Executor, kept: list[ValueId]) -> list[Run | RunError]:
            runs: list[Run | RunError] = []
            for reference in references:
                try:
                    runs.append(_run(reference.inputs, reference, executor, kept))
                except (CompileError, MissingRuntimeError):
                    raise
                except RunError as error:
                    if kept and not runs and not isinstance(error, InputError):
                        raise
                    runs.append(error)
            return runs

        return self._keeping(graph, wanted, follow)

    def executor(self, graph: Graph) -> Executor:
        return Executor(graph, self._settings, self._carried(graph))

    @contextmanager
    def expecting(self, graph: Graph) -> Iterator[None]:
        """The graph will be run later in the block, so it may be compiled meanwhile."""
        with HeadStart(graph, self._settings, self._carried(graph)) as self._head_start:
            yield

    def _keeping(
        self, graph: Graph, wanted: Collection[ValueId], run: Callable[[Executor, list[ValueId]], T]
    ) -> T:
        kept = [key for key in wanted if key in graph.values and graph.values[key].block == MAIN]
        ready = self._head_start.take(graph) if self._head_start and not kept else None
        with ready or self.executor(graph) as executor:
            try:
                return run(executor, kept)
            except RunError as error:
                if not kept or isinstance(error, InputError | MissingRuntimeError):
                    raise
            return run(executor, [])  # A runtime cannot hand out every kind of tensor.

    def generated(self, seed: int, executor: Executor, wanted: list[ValueId]) -> Run:
        """By the first recipe that works, unless one of small values gets rid of its NaNs."""

        def attempt(recipe: Recipe) -> Run:
            random = np.random.default_rng(seed)
            make = partial(generate_inputs, executor.graph, random, recipe, executor.slots)
            return _run([make] * self._inferences, None, executor, wanted)

        recipe, run = first_accepted(RECIPES, attempt)
        small_values = [each for each in RECIPES[RECIPES.index(recipe) + 1 :] if each.small_values]
        if run.has_nans and small_values:
            with suppress(RunError):
                _, calmer = first_accepted(small_values, attempt)
                return calmer if run.outputs_are_blank or not calmer.has_nans else run
        return run

    def _carried(self, graph: Graph) -> dict[str, Slot]:
        """The graph's inputs that are variables in another step, to be fed from its own outputs."""
        inputs, outputs = input_names(graph), graph.by_name(graph.main.outputs)
        links = {link: name for name, link in reversed(self._links.items())}
        return {
            name: Slot(graph.type(inputs[link.read]), {inputs[link.read]: None}, outputs[link.written])
            for link, name in links.items()
            if link.read in inputs and link.written in outputs
        }


def side_by_side(first: Side, second: Side, inferences: Iterable[Named]) -> Iterator[tuple[Run, Run]]:
    """Both runs after each inference. They hold the arrays of that inference alone."""
    old, new = (Run(side.executor.graph, side.executor.slots) for side in (first, second))
    following = _infer(new, old.inputs, old, *second)
    for _ in _infer(old, inferences, None, *first):
        if len(old.turns) == 1:
            old.draws = _draws(old)
        next(following)
        yield old, new
        for run in old, new:
            for held in run.inputs[-1], run.turns[-1].values, run.turns[-1].read, run.turns[-1].written:
                held.clear()


def _run(
    inferences: Iterable[Named | MakeInputs], reference: Run | None, executor: Executor, wanted: list[ValueId]
) -> Run:
    run = Run(executor.graph, executor.slots)
    for _ in _infer(run, inferences, reference, executor, wanted):
        pass
    run.runtime, run.draws = executor.runtime, _draws(run)
    return run


def _infer(
    run: Run,
    inferences: Iterable[Named | MakeInputs],
    reference: Run | None,
    executor: Executor,
    wanted: list[ValueId],
) -> Iterator[None]:
    """Add to the run, and pause after each inference."""
    graph, random = executor.graph, _random(executor.graph)
    wanted = [*wanted, *(key for node in random for key in (*graph.reads(node), *node.results))]
    if reference is not None:
        run.replayed = _replayable(graph, random, reference.graph, reference.draws)
        run.strain, run.style, run.unequal = reference.strain, reference.style, reference.unequal
    state = _same_zeros(executor.slots, reference) | _first_state(graph, executor.carried, reference)
    for index, planned in enumerate(inferences):
        given = planned(state) if callable(planned) else planned
        feed = _feed(run, given, state, reference)
        for key, source in run.replayed.items():
            assert reference is not None
            drawn = [reference.turns[index].values[each] for each in source.results]
            feed |= dict(zip(graph.nodes[key].results, drawn, strict=True))
        run.inputs.append(dict(given))
        run.turns.append(executor.infer(feed, state, wanted))
        state |= run.turns[-1].written
        yield


def _random(graph: Graph) -> list[Node]:
    if (random := _known_random.get(graph)) is None:
        random = _known_random[graph] = _random_nodes(graph)
    return random


def _draws(run: Run) -> list[Node]:
    return [node for node in _random(run.graph) if not _passes_through(node, run.values)]


def _delay(graph: Graph, slots: Mapping[str, Slot]) -> int:
    """How many inferences it takes for what any variable stores to reach an output."""
    readers = {key: slot for slot in slots.values() for key in slot.reads}
    ends, seen = list(graph.main.outputs), set[ValueId]()
    for delay in range(_LONGEST_DELAY):
        if not (met := set(graph.stops(ends, readers)) - seen):
            return delay
        seen |= met
        ends = [written for key in met if (written := readers[key].written) is not None]
    return _LONGEST_DELAY


def _feed(run: Run, given: Mapping[str, Any], state: dict[str, Array], reference: Run | None) -> Feed:
    """An input that this graph keeps in a variable sets that variable."""
    graph, named = run.graph, dict(given)
    for name, slot in run.slots.items():
        for key in slot.reads:
            if (label := graph.values[key].name) in named:
                what = f"{graph.header.title}: the input '{label}'"
                state[name] = conform(named.pop(label), slot.type, what)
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
            named[name] = _requantized(data, source, old.get(name), target, new[name])
        elif len(source.required_inputs) == len(target.required_inputs):
            key = by_place.get(old.get(name, -1))
            if key is not None and key not in claimed:
                named[target.values[key].name] = _requantized(data, source, old[name], target, key)
    return named


def _requantized(data: Any, source: Graph, was: ValueId | None, target: Graph, now: ValueId) -> Any:
    """Where one model takes codes and the other real numbers, each gets what stands for the same."""
    if was is None or (theirs := source.type(was).dtype) is None or (ours := target.type(now).dtype) is None:
        return data
    if is_float(theirs) and not is_float(ours):
        grid = dialect_named(target.header.dialect).quantization(target, now)
        return data if grid is None else grid.codes(np.asarray(data), ours)
    if is_float(ours) and not is_float(theirs):
        grid = dialect_named(source.header.dialect).quantization(source, was)
        return data if grid is None else grid.real(np.asarray(data))
    return data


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


def _random_nodes(graph: Graph) -> list[Node]:
    """The nodes of the main block that may draw at random, themselves or in a body or function."""
    nodes = list(graph.nodes)
    kinds = {kind for kind in {node.kind for node in nodes} if Trait.RANDOM in meaning(kind).traits}
    drawing = [node.id for node in nodes if node.kind in kinds]
    owners = cache(lambda block: () if block == MAIN else [owner.id for owner in graph.owners(block)])
    found = (graph.nodes[key] for key in reachable(drawing, lambda key: owners(graph.nodes[key].block)))
    return [node for node in found if node.block == MAIN and node.results]


def _replayable(graph: Graph, random: list[Node], reference: Graph, drawn: list[Node]) -> dict[int, Node]:
    """For the `random` nodes, by id, the node among the reference's `drawn` that draws the same way."""
    related = graph.lineage is reference.lineage

    def identity(owner: Graph, node: Node) -> object:
        return node.id if related else owner.values[node.results[0]].name

    sources = {identity(reference, node): node for node in drawn}
    pairs = {}
    for node in random:
        source = sources.get(identity(graph, node))
        if source is None or source.kind[:3] != node.kind[:3] or len(source.results) != len(node.results):
            continue
        if not same_attributes(source.attrs, node.attrs):
            continue
        if Trait.RANDOM not in meaning(node.kind).traits:  # Replaying it would hide a change inside.
            region = find_region(reference, graph)
            if region is None or node.id in region.nodes:
                continue
        pairs[node.id] = source
    return pairs


def _passes_through(node: Node, inferences: Sequence[Feed]) -> bool:
    """A dropout outside training draws nothing."""
    first = next(iter(node.inputs), None)
    return first is not None and all(identical(each[first], each[node.results[0]]) for each in inferences)
