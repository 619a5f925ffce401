"""The compilers that can be traced, and how a model gets to one and back."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from explorer.dialects.files import read_model, write_model
from explorer.ir.graph import Graph
from explorer.ir.plugins import DIALECTS, dialect_part
from explorer.ir.table import Table
from explorer.ir.tensor import Tensor
from explorer.runtime.program import Settings
from explorer.runtime.worker import Worker
from explorer.session.matching import align
from explorer.support.errors import ExplorerError, UnknownNameError, WeightsError

_SCRIPTS = Path(__file__).with_name("scripts")


class Tool(NamedTuple):
    name: str
    extra: str  # The one that installs it.
    dialects: tuple[str, ...]
    defaults: Mapping[str, Any]
    keeps_names: bool = True  # False if it numbers new values differently in each run.

    def call(
        self,
        function: str,
        graph: Graph,
        worker: Worker,
        settings: Settings,
        options: Mapping[str, Any],
        on_event: Callable[[Any], object] | None = None,
    ) -> Any:
        """Run a function of the tool's script on a copy of the graph, in the worker's folder."""
        script = str(_SCRIPTS / f"trace_{self.name}.py")
        arguments = script, function, self._stage(graph, worker.folder), settings.for_script(), dict(options)
        return worker.call(_SCRIPTS / "events.py", "call", *arguments, on_event=on_event, extra=self.extra)

    def check(self, graph: Graph) -> None:
        title, dialect = graph.header.title, graph.header.dialect
        if dialect not in self.dialects:
            takes = " or ".join(DIALECTS[each].title for each in self.dialects)
            raise ExplorerError(f"{title}: {self.name} takes {takes} models, not {DIALECTS[dialect].title}")
        for problem in graph.problems:
            if problem.kind == "weights":
                raise WeightsError(f"{title}: {self.name} needs the weights, but {problem}")

    def _stage(self, graph: Graph, folder: Path) -> str | list[str]:
        dialect, graph = graph.header.dialect, as_declared(graph)
        path = folder / f"model{file_suffix(graph)}"
        if dialect == "openvino" and (adapter := dialect_part(dialect, "runtime")):  # The weights stay put.
            staged = adapter.stage(graph, folder).model
            path.write_bytes(staged["xml"])
            return [str(path), staged["weights"]]
        write_model(graph, path)
        return [str(path)] if self.name == "openvino" else str(path)


TOOLS = {
    tool.name: tool
    for tool in (
        Tool(
            "openvino",
            "run",
            ("openvino", "onnx", "tensorflow", "paddle"),
            {"stage": "offline", "fold_constants": False, "smart_reshape": False},
        ),
        Tool("onnxruntime", "run", ("onnx",), {"level": "all"}),
        Tool("onnxoptimizer", "onnxoptimizer", ("onnx",), {"passes": None}),
        Tool("onnxscript", "onnxscript", ("onnx",), {}),
        Tool("onnxslim", "onnxslim", ("onnx",), {}),
        Tool("paddle", "paddle", ("paddle",), {"passes": None}, keeps_names=False),
    )
}


def find_tool(name: str) -> Tool:
    tool = TOOLS.get(str(name).strip().lower())
    if tool is None:
        raise UnknownNameError(f"{name!r} cannot be traced: choose from {', '.join(TOOLS)}")
    return tool


def file_suffix(graph: Graph) -> str:
    """That of the model's own file where it fits, since one dialect may have forms that do not convert."""
    known, path = DIALECTS[graph.header.dialect].suffixes, graph.header.path
    known = known or (".pb",)  # The canonical dialect has no file of its own, and goes back to TensorFlow's.
    return path.suffix.lower() if path and path.suffix.lower() in known else known[0]


def as_declared(graph: Graph) -> Graph:
    """Without what we inferred, which would come back as declared. Reshaped inputs need it."""
    return graph if graph.inference and graph.inference.inputs else replace(graph, facts=Table())


def read_dump(before: Graph, path: str | os.PathLike[str]) -> Graph:
    """The model in a file that is about to go, in the lineage of `before`."""
    return adopt(before, read_model(path))


def adopt(before: Graph, result: Graph) -> Graph:
    """Another tool's result as a later step of the same model. Its new weights move into memory."""
    graph = align(before, result, _in_memory)
    return replace(graph, header=graph.header._replace(path=before.header.path, name=before.header.name))


def _in_memory(tensor: Tensor) -> Tensor:
    if tensor.missing:
        return tensor
    array = tensor.array()
    return Tensor(tensor.dtype, tensor.shape, lambda _: array)
