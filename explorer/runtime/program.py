"""Any part of a stateless graph, compiled by its dialect's runtime in the worker."""

import os
import tempfile
import weakref
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, cast

from explorer.ir.draft import Draft
from explorer.ir.dtypes import Array
from explorer.ir.extract import extract
from explorer.ir.graph import Graph
from explorer.ir.plugins import dialect_part
from explorer.ir.records import MAIN, ValueId
from explorer.ir.types import Type
from explorer.ir.variables import variables
from explorer.ir.weight_file import WeightFile
from explorer.ops.passthrough import is_passthrough
from explorer.runtime.errors import CompileError, RunError
from explorer.runtime.relay import Relay
from explorer.runtime.unwrap import unwrapped
from explorer.runtime.worker import REMOTE, Worker, shared_worker
from explorer.support.arguments import expect, listed, user_path
from explorer.support.errors import ModelError, WeightsError
from explorer.support.garbage_collection import collector_paused

_PROGRAMS = REMOTE / "programs.py"

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Settings:
    """Where and how a model runs. The defaults are this Python, the CPU and f32."""

    device: str | None = None
    precision: str | None = None
    extensions: PathLike | Iterable[PathLike] | None = ()  # Libraries of custom ops.
    python: PathLike | None = None

    def __post_init__(self) -> None:
        expect(self.device, str | None, "device is a name such as 'CPU'")
        expect(self.precision, str | None, "precision is a name such as 'f16'")
        expect(self.python, str | os.PathLike | None, "python is the path of an interpreter")

    def for_script(self) -> dict[str, Any]:
        given = () if self.extensions is None else self.extensions
        libraries = [user_path(each) for each in listed(given, str | os.PathLike, "an extension is a path")]
        for library in libraries:
            if not os.path.isfile(library):
                raise RunError(f"the extension {library} does not exist")
        return {
            "device": self.device or "CPU",
            # Old IR files spell them FP16 and BF16.
            "precision": (self.precision or "f32").replace("FP", "f").replace("BF", "bf"),
            "extensions": [str(library) for library in libraries],
        }


class Staged(NamedTuple):
    model: object  # For the script's `load`: plain data and arrays.
    files: Iterable[WeightFile] = ()  # Those that the runtime will read where they lie.


class Adapter(Protocol):
    """A dialect's `runtime` module.

    Its script runs in the worker, and defines `version()` and `load(model, settings)`. That returns a
    function from the list of the graph's inputs to the list of its outputs.
    """

    SCRIPT: Path
    EXTRA: str  # The extra that installs the runtime.

    def stage(self, graph: Graph, folder: Path) -> Staged:
        """`folder` is for files that the model needs, and lasts as long as the model does."""
        ...


_keys = count()


class Program:
    """Computes `outputs` from `inputs`, which may be any values of the main graph.

    It is compiled on first need, and again if the worker has been replaced.
    """

    def __init__(
        self,
        graph: Graph,
        inputs: Mapping[ValueId, Type],
        outputs: Iterable[ValueId],
        settings: Settings,
        is_whole: bool = False,
    ) -> None:
        """A device may leave a part of a model to the CPU, but is refused if it leaves the whole."""
        self.runtime: str | None = None  # Its name and version, once compiled.
        graph = unwrapped(graph)
        self._graph, self._settings, self._is_whole = graph, settings, is_whole
        self._outputs = tuple(dict.fromkeys(outputs))
        self._computed = [key for key in self._outputs if key not in inputs and not graph.values[key].tensor]
        with collector_paused():
            self._part = _cut(graph, inputs, self._computed)
        self._relay: Relay | None = None
        if any(map(is_passthrough, self._part.nodes)):
            self._relay = Relay(self._part, partial(Program, settings=settings))
        self._files: list[WeightFile] = []
        self._home: tuple[Worker, Path] | None = None
        self._release: weakref.finalize[..., Program] | None = None
        self._key = next(_keys)

    @property
    def inputs(self) -> tuple[ValueId, ...]:
        """Those that are really read."""
        return self._part.main.inputs

    def run(self, feed: Mapping[ValueId, Array]) -> dict[ValueId, Array]:
        results = self._compute(feed) if self._computed else {}
        for key in self._outputs:
            if key not in results:
                tensor = self._graph.values[key].tensor
                results[key] = feed[key] if key in feed or tensor is None else tensor.array()
        return results

    def close(self) -> None:
        self._home = None
        if self._relay is not None:
            self._relay.close()
        if self._release is not None and (detached := self._release.detach()):
            _, add_chore, unload, _ = detached
            add_chore(*unload, at_once=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _compute(self, feed: Mapping[ValueId, Array]) -> dict[ValueId, Array]:
        if self._relay is not None:
            results = self._relay.run(feed)
            self.runtime = self._relay.runtime
            return results
        worker = shared_worker(self._settings.python)
        with worker.turn():
            self._check_weights()
            if self._home is None:
                worker.discard_if_dead()
            loaded = False
            try:
                if self._home != (worker, worker.folder):
                    self._load(worker)
                loaded = True
                arrays = worker.call(_PROGRAMS, "run", self._key, [feed[key] for key in self.inputs])
            except RunError as error:
                kind = CompileError if type(error) is RunError and not loaded else type(error)
                raise kind(f"{self._graph.header.title} cannot be run: {error}") from error.__cause__
            finally:
                self._check_weights()  # The runtime maps them, so it would not notice a change itself.
        return dict(zip(self._computed, arrays, strict=True))

    def _check_weights(self) -> None:
        for file in self._files:
            file.read(0, 0)

    def _load(self, worker: Worker) -> None:
        self.close()
        dialect = self._graph.header.dialect
        adapter = cast(Adapter | None, dialect_part(dialect, "runtime"))
        if adapter is None:
            raise RunError(f"no runtime takes a graph of the {dialect} dialect")
        for value in self._part.values:
            if value.tensor is not None and value.tensor.missing and value.tensor.stored is not None:
                path = value.tensor.stored.file.path
                raise WeightsError(
                    f"{self._graph.header.title} cannot be run: its weights ({path}) are missing"
                )
        settings = self._settings.for_script() | {
            "had_variables": bool(variables(self._graph)),
            "is_whole": self._is_whole,
        }
        worker.do_chores()  # Dropped models make room first.
        self._key = next(_keys)
        try:
            folder = Path(tempfile.mkdtemp(dir=worker.folder))
            unload = _PROGRAMS, "unload", self._key, str(folder)
            self._release = weakref.finalize(self, worker.add_chore, *unload)
            with collector_paused():
                staged = adapter.stage(self._part, folder)
        except OSError as error:
            raise RunError(f"{worker.folder}: {error.strerror or error}") from error
        except ModelError as error:
            raise RunError(str(error)) from error
        self._files = list(staged.files)
        script = str(adapter.SCRIPT)
        runtime = worker.call(
            _PROGRAMS, "load", self._key, script, staged.model, settings, extra=adapter.EXTRA
        )
        if not all(file.is_at_path() for file in self._files):
            raise RunError("its file was replaced while the runtime was reading it; try again")
        self.runtime, self._home = runtime, (worker, worker.folder)


def _cut(graph: Graph, inputs: Mapping[ValueId, Type], outputs: list[ValueId]) -> Graph:
    """The part to run. Its inputs have the given types, and a default that is not fed is a constant."""
    draft = Draft(extract(graph, outputs, list(inputs)))
    for key in draft.main.inputs:
        value = draft.values[key]
        if key in inputs:
            draft.put_value(key, value._replace(declared=inputs[key], tensor=None, overridable=False))
        elif value.tensor is not None:
            draft.put_value(key, value._replace(overridable=False))
        else:
            raise RunError(f"{graph.header.title}: the input '{value.name}' is needed but has no value")
    draft.put_block(
        MAIN, draft.main._replace(inputs=tuple(key for key in draft.main.inputs if key in inputs))
    )
    return draft.freeze()


def stops(graph: Graph, outputs: Iterable[ValueId], candidates: Container[ValueId]) -> list[ValueId]:
    """The candidates that a walk back from `outputs` meets first."""
    waiting, seen, met = list(outputs), set(), []
    while waiting:
        key = waiting.pop()
        if key in seen:
            continue
        seen.add(key)
        if key in candidates:
            met.append(key)
        elif (node := graph.producer(key)) is not None:
            waiting += graph.reads(node)
    return met
