"""Running a graph inference after inference. The state lives here, so it outlives the worker."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from itertools import islice
from typing import Any, NoReturn, Self

import numpy as np

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.text import aligned, counted
from explorer.runtime.choice import candidates
from explorer.runtime.continuing import continued
from explorer.runtime.errors import InputError
from explorer.runtime.executor import Executor
from explorer.runtime.generate import RECIPES, Recipe, first_accepted, generate_inputs
from explorer.runtime.history import InferenceHistory, Record
from explorer.runtime.inputs import (
    Inputs,
    conform,
    fits,
    input_names,
    listing,
    make_feed,
    named_inputs,
    shape_fits,
    type_of,
)
from explorer.runtime.program import Settings, is_simulated
from explorer.runtime.samples import summary
from explorer.runtime.watching import Watched, infer_watching, values_named
from explorer.support.arguments import expect, listed, whole_number
from explorer.support.closing import Closing
from explorer.support.errors import ArgumentError, UnknownNameError
from explorer.support.frozen import FrozenDict
from explorer.support.observers import Observers

DEFAULT_BUDGET = 512 << 20
_LISTED_VARIABLES = 64
_VARIABLE_ID = "the id of a variable is text"


class Runner(Closing):
    """Runs a graph on a real runtime, in a worker process, and records every inference."""

    def __init__(self, graph: Graph, *, budget: int = DEFAULT_BUDGET, **settings: Any) -> None:
        """`budget` is the memory, in bytes, in which the history keeps full values."""
        if not isinstance(budget, int | float) or not 0 <= budget < math.inf:
            raise InputError(f"budget is a number of bytes, not {budget!r}")
        self.settings = Settings(**settings)
        if self.settings.runtime is not None:
            candidates(graph.header.dialect, self.settings.runtime)  # A slip is reported before any run.
        self.history = InferenceHistory(int(budget))
        self.runtime: str | None = None  # Its name and version, once it has run.
        self._graph = graph
        self._built: Executor | None = None
        self._held: dict[str, Array] = {}  # Replaced, never edited, so that other threads can read it.
        self._aside: list[tuple[str, Array]] = []  # What graphs that ran earlier hold, newest first.
        self._generated: set[int] = set()  # The inferences whose inputs were.
        self._latest: tuple[Record, dict[str, Any]] | None = None  # With its inputs, whatever the budget.
        self._recipe: Recipe | None = None
        self._observers = Observers()
        self._lock = threading.RLock()

    @property
    def graph(self) -> Graph:
        """The graph that it runs."""
        return self._graph

    @property
    def state(self) -> "State":
        """What each variable holds, by id. Assign to an entry to set it."""
        return State(self)

    def infer(self, inputs: Inputs | None = None, *, watch: str | Iterable[str] = ()) -> dict[str, Array]:
        """Run once, on generated inputs if none are given. If it fails, the state stays as it was.

        Returns the outputs by name, and after them the values named in `watch`.
        """
        with self._changing():
            watched = values_named(self._graph, watch)
            if inputs is None:
                return self._infer_generated(watched)
            return self._infer(named_inputs(self._graph, inputs), watched)

    def repeat(self, *, watch: str | Iterable[str] = ()) -> dict[str, Array]:
        """Run once more, on the last inputs or generated ones. Masks and positions follow the state."""
        with self._changing():
            watched = values_named(self._graph, watch)
            if (following := self._following()) is None:
                return self._infer_generated(watched)
            inputs, is_generated = following
            return self._infer(inputs, watched, is_generated)

    def generate_inputs(self, seed: int = 0) -> dict[str, Array]:
        """Plausible inputs for the next inference."""
        return self._generate(self._recipe or RECIPES[1], whole_number(seed, "seed"))

    def reset(self, *variables: str) -> None:
        """Empty these variables, or all, so that their next read yields the initial value."""
        with self._changing():
            names = listed(variables, str, _VARIABLE_ID)
            self._assign(dict.fromkeys(names or self._held))
            self._aside = [each for each in self._aside if names and each[0] not in names]

    def snapshot(self) -> Mapping[str, Array | None]:
        """The state as it is now. It copies nothing."""
        return FrozenDict(self.state)

    def restore(self, snapshot: Mapping[str, Any]) -> None:
        """Make the state that of a snapshot. Variables that it does not name are emptied."""
        expect(snapshot, Mapping, "a snapshot is a dict of arrays by variable id")
        with self._changing():
            self._assign({**dict.fromkeys(self._held), **snapshot})

    def rewind(self, count: int = 1) -> None:
        """Take back the last inferences: their records go, and the state is what the first of them found."""
        with self._changing():
            if not 0 < whole_number(count, "count") <= len(self.history):
                raise InputError(f"cannot rewind {count} inferences: {len(self.history):,} have run")
            records, found = self.history[-count:], dict[str, Array]()
            firsts = {name: each for record in reversed(records) for name, each in record.variables.items()}
            for name, exchange in firsts.items():
                if not exchange.was_unset:
                    if (array := exchange.read.array) is None:
                        raise InputError(
                            f"cannot rewind to inference {records[0].index:,}: the value of '{name}' has "
                            f"been dropped to stay within the budget of {self.history.budget:,} bytes"
                        )
                    found[name] = array
            others = [each for each in (*self._held.items(), *self._aside) if each[0] not in firsts]
            self._settle([*found.items(), *others])
            self.history.truncate(records[0].index)

    def switch(self, graph: Graph) -> None:
        """Run another graph from now on. Variables that do not fit it wait for one that they fit."""
        with self._lock:
            if graph is self._graph:
                return
            self.close()
            self._graph, self._built, self._recipe = graph, None, None
            self._settle([*self._held.items(), *self._aside])
        self._observers.notify()

    def copy(self) -> Self:
        """A runner with the same state and history, which goes on by itself. The two share their arrays."""
        twin = object.__new__(type(self))
        with self._lock:
            vars(twin).update(vars(self))
            twin.history, twin._generated = self.history.copy(), set(self._generated)
            if self._latest is not None and self.history and self._latest[0] is self.history[-1]:
                twin._latest = twin.history[-1], self._latest[1]
        twin._built, twin._observers, twin._lock = None, Observers(), threading.RLock()
        return twin

    def observe(self, callback: Callable[[], object]) -> Callable[[], None]:
        """Call `callback` after every change. Returns the function that ends that."""
        return self._observers.add(callback)

    def close(self) -> None:
        """Free the compiled model. State and history stay, and running again compiles again."""
        with self._lock:
            if self._built is not None:
                self._built.close()

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a Runner cannot be copied or pickled this way; use its copy() or its snapshot()")

    def __repr__(self) -> str:
        variables = counted(len(self.state), "variable")
        where = f"; on {self.runtime}" if is_simulated(self.runtime) else ""
        return f"Runner of {self._graph.header.title}: {variables}, {self.history.heading}{where}"

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Hold the lock, and then tell observers, unless the change failed."""
        with self._lock:
            yield
        self._observers.notify()

    @property
    def _executor(self) -> Executor:
        executor = self._built
        if executor is None or executor.graph is not self._graph:
            executor = self._built = Executor(self._graph, self.settings)
        return executor

    def _infer(
        self, given: Mapping[str, Any], watched: Watched, is_generated: bool = False
    ) -> dict[str, Array]:
        graph, executor, start = self._graph, self._executor, time.perf_counter()
        feed = make_feed(graph, given)
        turn, seen = infer_watching(executor, feed, self._held, watched)
        seconds = time.perf_counter() - start
        # An array can be an input, an output and a variable at once. The caller's must not be ours.
        exposed = {id(turn.values[key]) for key in (*feed, *graph.main.outputs)} | set(map(id, seen.values()))
        read, written = (
            {
                name: array if array is self._held.get(name) else _frozen(array, id(array) in exposed)
                for name, array in group.items()
            }
            for group in (turn.read, turn.written)
        )
        inputs = {graph.values[key].name: array for key, array in feed.items()}
        outputs = {graph.values[key].name: _writable(turn.values[key]) for key in graph.main.outputs}
        extras = {name: _writable(array) for name, array in seen.items()}
        self.runtime, recorded = executor.runtime, len(self.history)
        try:
            self.history.add(graph, seconds, (inputs, outputs, extras), self._held, read, written)
        finally:
            if len(self.history) > recorded:  # Even if interrupted, the state agrees with the history.
                self._held = {**self._held, **written}
                self._latest = self.history[-1], inputs
                (self._generated.add if is_generated else self._generated.discard)(recorded)
        return outputs | extras

    def _infer_generated(self, watched: Watched) -> dict[str, Array]:
        self._recipe, results = first_accepted(
            [self._recipe] if self._recipe else RECIPES[1:],
            lambda recipe: self._infer(self._generate(recipe, len(self.history)), watched, is_generated=True),
        )
        return results

    def _generate(self, recipe: Recipe, seed: int) -> dict[str, Array]:
        random = np.random.default_rng(seed)
        return generate_inputs(self._graph, random, recipe, self._executor.slots, self._held)

    def _following(self) -> tuple[dict[str, Any], bool] | None:
        """The inputs that go on from the last inference that took such, and whether they are generated."""
        graph, names = self._graph, input_names(self._graph)
        required = set(graph.required_inputs)
        for record in reversed(self.history):
            if record.inputs.keys() <= names.keys() and required <= {names[name] for name in record.inputs}:
                break
        else:
            return None
        if (recorded := self._inputs_of(record)) is None or not self._has_rows_of(record):
            return None
        inputs = {graph.values[names[name]].name: value for name, value in recorded.items()}
        moved = continued(graph, inputs, self.history, record, self._held)
        if is_generated := record.index in self._generated:
            if not moved:
                return None
            fresh = self._generate(self._recipe or RECIPES[1], len(self.history))
            inputs |= {name: new for name, new in fresh.items() if type_of(new) == type_of(inputs.get(name))}
        inputs |= moved
        wanted = ((value, graph.type(names[name])) for name, value in inputs.items())
        is_usable = all(type_.containers or shape_fits(value.shape, type_.shape) for value, type_ in wanted)
        return (inputs, is_generated) if is_usable else None

    def _inputs_of(self, record: Record) -> dict[str, Any] | None:
        if self._latest is not None and self._latest[0] is record:
            return self._latest[1]
        arrays = {name: each.array for name, each in record.inputs.items() if not each.type.containers}
        is_whole = len(arrays) == len(record.inputs) and all(each is not None for each in arrays.values())
        return arrays if is_whole else None

    def _has_rows_of(self, record: Record) -> bool:
        """False once a state of another batch has been put in place of the one that the record left."""
        left = [(each, self._held[name]) for name, each in record.variables.items() if name in self._held]
        return all(
            each.read.shape[:1] != each.written.shape[:1] or each.written.shape[:1] == now.shape[:1]
            for each, now in left
        )

    def _assign(self, values: Mapping[str, Any]) -> None:
        held = dict(self._held)
        for name, data in values.items():
            self._check_name(name)
            if data is None:
                held.pop(name, None)
            else:
                what = f"{self._graph.header.title}: the variable '{name}'"
                held[name] = _frozen(conform(data, self._executor.slots[name].type, what), copy=True)
        self._held = held
        self._review_nonfinite(values)

    def _check_name(self, name: str) -> None:
        expect(name, str, _VARIABLE_ID)
        if name not in self._executor.slots:
            title, known = self._graph.header.title, listing(self._executor.slots)
            raise UnknownNameError(f"{title} has no variable {name!r}; its variables: {known}")

    def _review_nonfinite(self, assigned: Mapping[str, Any]) -> None:
        """An emptied variable starts afresh. Once no variable holds a NaN or an infinity, all do."""
        marked = self.history.first_nonfinite
        if any(summary(self._held[name]).is_nonfinite for name in marked if name in self._held):
            self.history.forget_nonfinite(marked.keys() - (assigned.keys() - self._held.keys()))
        else:
            self.history.forget_nonfinite(())

    def _settle(self, values: list[tuple[str, Array]]) -> None:
        """Each variable takes the first of its name that fits, and the rest are set aside."""
        slots = self._executor.slots if values else {}
        held: dict[str, Array] = {}
        aside = []
        for name, array in values:
            if name in slots and name not in held and fits(array, slots[name].type):
                held[name] = array
            else:
                aside.append((name, array))
        self._held, self._aside = held, aside


class State(MutableMapping[str, Array | None]):
    """What each variable holds: a read-only array, or None before its first write. Assign to replace it."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def __getitem__(self, name: str) -> Array | None:
        self._runner._check_name(name)
        return self._runner._held.get(name)

    def __setitem__(self, name: str, data: Any) -> None:
        with self._runner._changing():
            self._runner._assign({name: data})

    def __delitem__(self, name: str) -> None:
        self._runner.reset(name)

    def __contains__(self, name: object) -> bool:
        return name in self._runner._executor.slots

    def clear(self) -> None:
        self._runner.reset()

    def __iter__(self) -> Iterator[str]:
        return iter(self._runner._executor.slots)

    def __len__(self) -> int:
        return len(self._runner._executor.slots)

    def __repr__(self) -> str:
        rows = [
            (name, "unset" if array is None else repr(summary(array)))
            for name, array in islice(self.items(), _LISTED_VARIABLES)
        ]
        more = [f"… and {len(self) - len(rows):,} more"] * (len(self) > len(rows))
        return "\n".join([counted(len(self), "variable"), *aligned(rows), *more])


def generated_inputs(graph: Graph, settings: Settings) -> dict[str, Array]:
    """Plausible inputs for a first inference, of a kind that the model has been seen to take."""
    with Runner(graph, **vars(settings)) as runner:
        runner.infer()
        runner.reset()
        return runner.generate_inputs()


def _frozen(array: Array, copy: bool) -> Array:
    array = array.copy() if copy else array
    array.flags.writeable = False
    return array


def _writable(array: Array) -> Array:
    return array.copy() if isinstance(array, np.ndarray) and not array.flags.writeable else array
