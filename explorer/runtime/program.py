"""Any part of a stateless graph, compiled by a backend in the worker."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from explorer.ir.draft import Draft
from explorer.ir.dtypes import HALVES, Array, DType
from explorer.ir.extract import extract
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, ValueId
from explorer.ir.types import Type
from explorer.ir.variables import variables
from explorer.ir.weight_file import WeightFile
from explorer.ops.passthrough import is_passthrough
from explorer.plugins.backend import BACKENDS, Backend, Simulated
from explorer.runtime.choice import choose
from explorer.runtime.errors import CompileError, MissingRuntimeError, RunError, UnsupportedError
from explorer.runtime.passthrough import Relay, unwrapped
from explorer.runtime.worker import REMOTE, Worker, shared_worker
from explorer.support.arguments import expect, listed, user_path
from explorer.support.closing import Closing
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
    runtime: str | None = None  # A backend's name. By default, the first installed that suits the format.
    optimize: bool = False  # Whether the runtime may optimise as it does when deployed.

    def __post_init__(self) -> None:
        expect(self.device, str | None, "device is a name such as 'CPU'")
        expect(self.precision, str | None, "precision is a name such as 'f16'")
        expect(self.python, str | os.PathLike | None, "python is the path of an interpreter")
        expect(self.optimize, bool | None, "optimize is True or False")
        if self.runtime is not None:
            BACKENDS.named(self.runtime)

    @property
    def worker(self) -> Worker:
        return shared_worker(self.python)

    def backend(self, graph: Graph) -> Backend:
        return choose(graph.header.dialect, self.runtime, self.worker)[0]

    @property
    def type_name(self) -> str | None:
        """The precision. Old IR files spell them FP16 and BF16."""
        return self.precision and self.precision.replace("FP", "f").replace("BF", "bf")

    @property
    def is_cpu(self) -> bool:
        return (self.device or "CPU").lower().removesuffix("executionprovider") == "cpu"

    @property
    def simulates(self) -> bool:
        """Whether narrow floats are rounded after every op by us, and not left to the runtime."""
        return self.is_cpu and (self.type_name in HALVES or not (self.precision or self.optimize))

    def for_script(self) -> dict[str, Any]:
        given = () if self.extensions is None else self.extensions
        libraries = [user_path(each) for each in listed(given, str | os.PathLike, "an extension is a path")]
        for library in libraries:
            if not os.path.isfile(library):
                raise RunError(f"the extension {library} does not exist")
        return {
            "device": self.device or "CPU",
            "precision": self.type_name or "f32",
            "extensions": [str(library) for library in libraries],
            "optimize": bool(self.optimize),
        }


_keys = count()


class Compiled(Closing):
    """A graph without variables in the worker. It is compiled on first need, and again in a new worker."""

    def __init__(self, graph: Graph, settings: Settings, model: Graph | None = None, **flags: bool) -> None:
        """`flags` tell the script whether the graph `had_variables`, `is_whole`, or is to be `as_saved`.

        Rounding is simulated only in a graph that is given with the `model` that it was cut from.
        """
        self.runtime: str | None = None  # Its name and version, once compiled.
        self._graph, self._settings, self._model = graph, settings, model
        self._narrow_outputs: Sequence[DType | None] = ()
        self._flags = dict.fromkeys(("had_variables", "is_whole", "as_saved"), False) | flags
        self._files: list[WeightFile] = []
        self._unfilled: Sequence[int] = ()
        self._home: tuple[Worker, Path] | None = None
        self._release: weakref.finalize[..., Compiled] | None = None
        self.key = next(_keys)

    def load(self) -> Worker:
        worker, lacking = self._settings.worker, None
        with worker.turn():
            if self._home is None:
                worker.discard_if_dead()
            try:
                if self._home != (worker, worker.folder):
                    self.close()
                    backend, lacking = choose(self._graph.header.dialect, self._settings.runtime, worker)
                    self._compile(backend, worker)
            except RunError as error:
                kind = CompileError if type(error) is RunError else type(error)
                if lacking is not None and kind is UnsupportedError:
                    kind = MissingRuntimeError
                raise kind(f"{error}; {lacking}" if lacking else str(error)) from error.__cause__
        return worker

    def run(self, inputs: list[Array]) -> list[Array]:
        with self._settings.worker.turn():
            self._check_weights()
            try:
                outputs: list[Array] = self.load().call(_PROGRAMS, "run", self.key, inputs)
            finally:
                self._check_weights()  # The runtime maps them, so it would not notice a change itself.
        for place in self._unfilled:
            outputs.insert(place, np.zeros(0, np.uint8))
        if len(outputs) != len(self._graph.main.outputs):
            raise RunError(f"{self.runtime} gave {len(outputs)} of {len(self._graph.main.outputs)} outputs")
        for place, dtype in enumerate(self._narrow_outputs):
            if dtype is not None:
                with np.errstate(over="ignore"):
                    outputs[place] = outputs[place].astype(dtype)
        return outputs

    def close(self) -> None:
        self._home = None
        if self._release is not None and (detached := self._release.detach()):
            _, add_cleanup, unload, _ = detached
            add_cleanup(*unload, at_once=True)

    def _check_weights(self) -> None:
        for file in self._files:
            file.read(0, 0)

    def _compile(self, backend: Backend, worker: Worker) -> None:
        for tensor in (value.tensor for value in self._graph.values):
            if tensor is not None and tensor.missing and tensor.stored is not None:
                header, file = self._graph.header, tensor.stored.file
                cause = f"; the file {file.fault}" if file.path == header.path else ""
                raise WeightsError(
                    f"{header.title} cannot be run: its weights ({file.path}) are missing{cause}"
                )
        settings = self._settings.for_script() | self._flags
        worker.run_cleanups()  # Dropped models make room first.
        self.key = next(_keys)
        try:
            folder = Path(tempfile.mkdtemp(dir=worker.folder))
            unload = _PROGRAMS, "unload", self.key, str(folder)
            self._release = weakref.finalize(self, worker.add_cleanup, *unload)
            with collector_paused():
                simulated = self._simulated(backend)
                staged = backend.stage(simulated.graph if simulated else self._graph, folder)
        except OSError as error:
            raise RunError(f"{worker.folder}: {error.strerror or error}") from error
        except ModelError as error:
            raise RunError(str(error)) from error
        self._files, self._unfilled = list(staged.files), staged.unfilled
        if simulated or (self._flags["as_saved"] and self._settings.simulates):
            settings["precision"] = "f32"
        if simulated:
            settings["optimize"], self._narrow_outputs = False, simulated.outputs
        script, settings = self._loader(backend, settings, folder)
        arguments = self.key, str(script), staged.model, settings
        runtime = worker.call(_PROGRAMS, "load", *arguments, requirement=backend.requirement)
        if not all(file.is_at_path() for file in self._files):
            raise RunError("its file was replaced while the runtime was reading it; try again")
        self.runtime = f"{runtime} with {simulated.types} simulated{simulated.but}" if simulated else runtime
        self._home = worker, worker.folder

    def _loader(
        self, backend: Backend, settings: dict[str, Any], folder: Path
    ) -> tuple[Path, dict[str, Any]]:
        """The script whose `load` compiles it, and what that is told."""
        return backend.script, settings

    def _simulated(self, backend: Backend) -> Simulated | None:
        if self._model is None or not self._settings.simulates:
            return None
        return backend.simulate(self._graph, self._model, HALVES.get(self._settings.type_name or ""))


class Program(Closing):
    """Computes `outputs` from `inputs`, which may be any values of the main graph."""

    def __init__(
        self,
        graph: Graph,
        inputs: Mapping[ValueId, Type],
        outputs: Iterable[ValueId],
        settings: Settings,
        is_whole: bool = False,
    ) -> None:
        """A device may leave a part of a model to the CPU, but is refused if it leaves the whole."""
        self._graph = graph = unwrapped(graph)
        self._outputs = tuple(dict.fromkeys(outputs))
        self._computed = [key for key in self._outputs if key not in inputs and not graph.values[key].tensor]
        with collector_paused():
            self._part = with_inputs(extract(graph, self._computed, list(inputs)), inputs)
        self._engine = (
            Relay(self._part, partial(Program, settings=settings))
            if any(map(is_passthrough, self._part.nodes))
            else Compiled(
                self._part, settings, graph, had_variables=bool(variables(graph)), is_whole=is_whole
            )
        )

    @property
    def runtime(self) -> str | None:
        return self._engine.runtime

    def load(self) -> None:
        """Compile it before the first run."""
        if isinstance(self._engine, Compiled) and self._computed:
            self._engine.load()

    def run(self, feed: Mapping[ValueId, Array]) -> dict[ValueId, Array]:
        results = self._compute(feed) if self._computed else {}
        for key in self._outputs:
            if key not in results:
                tensor = self._graph.values[key].tensor
                results[key] = feed[key] if key in feed or tensor is None else tensor.array()
        return results

    def close(self) -> None:
        self._engine.close()

    def _compute(self, feed: Mapping[ValueId, Array]) -> dict[ValueId, Array]:
        if isinstance(self._engine, Relay):
            return self._engine.run(feed)
        try:
            arrays = self._engine.run([feed[key] for key in self._part.main.inputs])
        except RunError as error:
            raise type(error)(f"{self._graph.header.title} cannot be run: {error}") from error.__cause__
        return dict(zip(self._computed, arrays, strict=True))


def with_inputs(graph: Graph, inputs: Mapping[ValueId, Type]) -> Graph:
    """The graph to run. Its inputs have the given types, and a default that is not fed is a constant."""
    draft = Draft(graph)
    for key in draft.main.inputs:
        value = draft.values[key]
        if key in inputs:
            draft.put_value(key, value._replace(declared=inputs[key], tensor=None, overridable=False))
        elif value.tensor is not None:
            draft.put_value(key, value._replace(overridable=False))
        else:
            raise RunError(f"{graph.header.title}: the input '{value.name}' is needed but has no value")
    fed = tuple(key for key in draft.main.inputs if key in inputs)
    draft.put_block(MAIN, draft.main._replace(inputs=fed))
    return draft.freeze()


def is_simulated(runtime: str | None) -> bool:
    """Whether the run that names its runtime so had its rounding simulated."""
    return runtime is not None and " simulated" in runtime


def has_unread_nodes(graph: Graph) -> bool:
    return any(node.inputs and not any(map(graph.is_used, node.outputs)) for node in graph.nodes)
