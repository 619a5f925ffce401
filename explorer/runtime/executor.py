"""One inference of a graph: from inputs and state to outputs and the next state. It keeps no state itself."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array, is_narrow_float
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, MAIN, ValueId
from explorer.ir.types import Type
from explorer.ops.meaning import meaning
from explorer.runtime.branches import Path
from explorer.runtime.errors import CompileError, RunError
from explorer.runtime.inputs import Feed, bind_sizes, fits, type_of, unsized_type_of
from explorer.runtime.program import Program, Settings
from explorer.runtime.slots import Slot, bypass_writers, find_slots, size_sources
from explorer.shapes.infer import infer
from explorer.support.closing import Closing

_KEPT_PROGRAMS = 4  # One each for initial values and for conditions, one plain and one that watches.


class Execution(NamedTuple):
    """One inference. `values` has what was fed, read, written, returned or asked for."""

    values: dict[ValueId, Array]
    read: dict[str, Array]
    written: dict[str, Array]
    path: Path  # It has entered the Ifs only if something in them was asked for.


class Executor(Closing):
    def __init__(self, graph: Graph, settings: Settings, carried: Mapping[str, Slot] = EMPTY) -> None:
        """`carried` are inputs to treat as variables, fed from an output of the inference before."""
        self.graph = graph
        self.carried = carried
        self.slots = {**find_slots(graph), **carried}
        self.runtime: str | None = None
        self._settings = settings
        self._read_types = {key: slot.type for slot in self.slots.values() for key in slot.reads}
        self._programs: dict[object, Program] = {}

    def infer(self, feed: Feed, state: Mapping[str, Array], also: Iterable[ValueId] = ()) -> Execution:
        """`feed` may hold any value of the main graph, in place of computing it.

        `also` may name values inside Ifs. Those of the branches that are not taken are left out.
        """
        known = dict(feed)
        unset: dict[ValueId, ValueId] = {}
        for name, slot in self.slots.items():
            for key, initial in slot.reads.items():
                if name in state:
                    known[key] = state[name]
                elif initial is None:
                    known[key] = self._zeros(name, key, feed)
                else:
                    unset[key] = initial
        self._initialize(unset, known)
        read = {name: known[next(iter(slot.reads))] for name, slot in self.slots.items() if slot.reads}
        writes = {name: slot.written for name, slot in self.slots.items() if slot.written is not None}
        wanted, path = (*self.graph.main.outputs, *writes.values(), *also), self._start
        if any(self.graph.values[key].block != MAIN for key in wanted):
            path = path.follow(lambda part, conditions: self._compute(part, known, conditions))
        known |= self._compute(path, known, wanted, is_whole=True)
        for name, key in writes.items():
            if not fits(known[key], self.slots[name].type):
                raise RunError(
                    f"{self.graph.header.title}: the variable '{name}' is {self.slots[name].type}, "
                    f"so it cannot store '{self.graph.values[key].name}', which is {type_of(known[key])}"
                )
        return Execution(known, read, {name: known[key] for name, key in writes.items()}, path)

    def prepare(self) -> None:
        """Compile what a plain inference will need, if the model says enough of its inputs."""
        graph, passed_on = self.graph, self._runnable[1]
        types = {key: graph.type(key) for key in graph.required_inputs} | self._read_types
        writes = (slot.written for slot in self.slots.values() if slot.written is not None)
        if all(each.dtype is not None and each.shape is not None for each in types.values()):
            outputs = [passed_on.get(key, key) for key in (*graph.main.outputs, *writes)]
            self._program(self._start, types, outputs, is_whole=True).load()

    def compute(self, known: Feed, wanted: Iterable[ValueId], is_whole: bool = False) -> dict[ValueId, Array]:
        return self._compute(self._start, known, wanted, is_whole)

    @cached_property
    def minds_watching(self) -> bool:
        """Whether handing out inner tensors may change its results by more than f32's rounding.

        No runtime fuses across such a tensor, and some round a narrow float only there.
        """
        graph = self.graph
        dtypes = {
            value.tensor.dtype if value.tensor else graph.type(value.id).dtype for value in graph.values
        }
        if self._settings.optimize or (not self._settings.simulates and any(map(is_narrow_float, dtypes))):
            return True
        is_quantized = any(
            meaning(kind).category == "quantize" for kind in {each.kind for each in graph.nodes}
        )
        is_reduced = is_quantized or self._settings.for_script()["precision"] != "f32"
        return is_reduced and self._settings.backend(graph).always_fuses

    def _compute(
        self, path: Path, known: Feed, wanted: Iterable[ValueId], is_whole: bool = False
    ) -> dict[ValueId, Array]:
        passed_on = self._runnable[1]
        on_path = ((key, path.source(passed_on.get(key, key))) for key in wanted)
        sources = {key: source for key, source in on_path if source is not None}
        fed = {path.aliases.get(key, key): key for key in known}
        types = {source: self._port_type(key, known[key]) for source, key in fed.items()}
        known = {source: known[key] for source, key in fed.items()}
        if all(source in known for source in sources.values()):  # As a merged decoder's condition is.
            return {key: known[source] for key, source in sources.items()}
        program = self._program(path, types, list(sources.values()), is_whole)
        results = program.run(known)
        self.runtime = program.runtime or self.runtime
        return {key: results[source] for key, source in sources.items()}

    def _program(
        self, path: Path, types: Mapping[ValueId, Type], outputs: list[ValueId], is_whole: bool
    ) -> Program:
        signature = path, frozenset(types.items()), frozenset(outputs)
        program = self._programs.pop(signature, None) or Program(
            path.graph, types, outputs, self._settings, is_whole
        )
        self._programs[signature] = program
        if len(self._programs) > _KEPT_PROGRAMS:
            self._programs.pop(next(iter(self._programs))).close()
        return program

    def close(self) -> None:
        while self._programs:
            self._programs.popitem()[1].close()

    @cached_property
    def _runnable(self) -> tuple[Graph, dict[ValueId, ValueId]]:
        return bypass_writers(self.graph)

    @cached_property
    def _start(self) -> Path:
        return Path(self._runnable[0])

    def _port_type(self, key: ValueId, array: Array) -> Type:
        """Runtimes need a dtype and a rank. Where the model gives none, the data does."""
        stated = self._read_types.get(key) or self.graph.type(key)
        if stated.containers or not isinstance(array, np.ndarray):
            return unsized_type_of(array) if stated.dtype is None else stated
        if stated.dtype is not None and stated.shape is not None:
            return stated
        return unsized_type_of(array) if stated.shape is None else Type(array.dtype, stated.shape)

    def _initialize(self, unset: dict[ValueId, ValueId], known: Feed) -> None:
        """Initial values come from a small program of their own, so the large one is compiled only once."""
        graph = self._runnable[0]
        while unset:
            ready = unset
            if graph.stops(unset.values(), unset):  # Some start from what others read.
                ready = {key: first for key, first in unset.items() if not graph.stops([first], unset)}
            values = self.compute(known, ready.values())
            known |= {key: values[first] for key, first in ready.items()}
            unset = {key: first for key, first in unset.items() if key not in ready}

    def _zeros(self, name: str, read: ValueId, feed: Feed) -> Array:
        """What an empty variable with no initial value yields. Sizes come from the inputs, or are least."""
        slot = self.slots[name]
        dtype, shape = slot.type.dtype, slot.type.shape
        if dtype is None or shape is None:
            raise CompileError(
                f"{self.graph.header.title}: the variable '{name}' has no initial value and is only known "
                f"to be {slot.type}; give it a value first"
            )
        arrays = {key: feed[key] for key in self.graph.main.inputs if isinstance(feed.get(key), np.ndarray)}
        symbols = bind_sizes((self.graph.type(key).shape, array.shape) for key, array in arrays.items())
        sizes = list(shape.evaluate(symbols))
        if None in sizes:
            for axis, (key, place) in size_sources(self._inferred, shape, read, slot.written, arrays).items():
                sizes[axis] = arrays[key].shape[place] if sizes[axis] is None else sizes[axis]
        least = [dims.bounds(dim)[0] for dim in shape]
        return np.zeros([least[axis] if size is None else size for axis, size in enumerate(sizes)], dtype)

    @cached_property
    def _inferred(self) -> Graph:
        return infer(self.graph)
