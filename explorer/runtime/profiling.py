"""Timing whole models as they are deployed: optimised, and with the runtime keeping their state."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, ValueId
from explorer.ir.variables import variables
from explorer.plugins.backend import BACKENDS, Backend
from explorer.plugins.profiler import Profiler, Timed
from explorer.runtime.errors import RunError, UnsupportedError
from explorer.runtime.inputs import Feed, unsized_type_of
from explorer.runtime.passthrough import unwrapped
from explorer.runtime.program import Compiled, Settings, with_inputs
from explorer.runtime.worker import REMOTE


class Timing(NamedTuple):
    """One inference of a model, repeated."""

    runtime: str
    seconds: Sequence[float]  # With the profiler off. Models that were timed together took turns.
    kernels: Sequence[Timed]
    states: Mapping[str, Sequence[int]] = EMPTY  # The shape that each variable had before it.


def time_models(
    models: Sequence[tuple[Graph, Sequence[Feed]]],
    settings: Settings,
    threads: int | None,
    repeats: int | None,
) -> list[list[Timing]]:
    """For each model, and each of its inferences, which run in a row from empty state."""
    with ExitStack() as stack, (worker := settings.worker).turn():
        loaded = [
            stack.enter_context(_Profiled(graph, feeds[0], settings, threads)) for graph, feeds in models
        ]
        inferences = [[*map(each.inputs, feeds)] for each, (_, feeds) in zip(loaded, models, strict=True)]
        try:
            for each in loaded:
                each.load()
            results = worker.call(
                REMOTE / "profiling.py", "measure", [each.key for each in loaded], inferences, repeats
            )
        except RunError as error:
            raise type(error)(f"{models[0][0].header.title} cannot be run: {error}") from error.__cause__
        return [
            each.timings(result, len(feeds))
            for each, result, feeds in zip(loaded, results, inferences, strict=True)
        ]


class _Profiled(Compiled):
    def __init__(self, graph: Graph, feed: Feed, settings: Settings, threads: int | None) -> None:
        backend = settings.backend(graph)
        if backend.profiler is None:
            able = [
                each.name
                for each in BACKENDS.working()
                if each.profiler and graph.header.dialect in each.dialects
            ]
            others = f"; choose runtime='{able[0]}'" if able else "; export the model, and profile that"
            raise UnsupportedError(f"{graph.header.title}: {backend.name} cannot be profiled{others}")
        self._profiler: Profiler = backend.profiler
        self._threads = threads
        types = {
            key: known
            if (known := graph.type(key)).dtype is not None and known.shape is not None
            else unsized_type_of(array)
            for key, array in feed.items()
        }
        whole = with_inputs(unwrapped(graph), types)
        deployed = replace(settings, runtime=backend.name, optimize=True)
        super().__init__(whole, deployed, had_variables=bool(variables(graph)), is_whole=True)

    def inputs(self, feed: Mapping[ValueId, Array]) -> list[Array]:
        return [feed[key] for key in self._graph.main.inputs]

    def timings(self, result: Mapping[str, Any], inferences: int) -> list[Timing]:
        kernels = self._profiler.kernels(result["report"], result["runs"])
        return [
            Timing(
                self.runtime or "",
                result["seconds"][at::inferences],
                [each._replace(seconds=each.seconds[at::inferences]) for each in kernels],
                result["states"][at],
            )
            for at in range(inferences)
        ]

    def _loader(
        self, backend: Backend, settings: dict[str, Any], folder: Path
    ) -> tuple[Path, dict[str, Any]]:
        more = {"folder": str(folder), "threads": self._threads, "precision": self._settings.type_name}
        return self._profiler.script, settings | more
