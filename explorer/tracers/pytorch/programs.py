"""An FX program's graphs as steps: their weights, and which node became which."""

import os
from collections.abc import Iterable
from typing import Any

import torch

from explorer.dialects.files import read_model
from explorer.dialects.pytorch.fx import read_fx, tensor_of
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.ir.tensor import Tensor
from explorer.plugins.dialect import dialect_named
from explorer.plugins.tracer import Recorder
from explorer.support.errors import ModelError
from explorer.tracers.pytorch.archives import program_of


class Weights:
    """One Tensor for each of torch's, for all steps. It is a copy, since the user may go on training."""

    def __init__(self) -> None:
        # Each source is held, so that its address stays its own.
        self._known: dict[object, tuple[torch.Tensor, Tensor]] = {}

    def add(self, source: torch.Tensor, tensor: Tensor) -> None:
        self._known[_address(source)] = source, tensor

    def of(self, source: torch.Tensor) -> Tensor:
        if (address := _address(source)) not in self._known:
            self.add(source, tensor_of(source, copy=True))
        return self._known[address][1]

    def by_placeholder(self, program: torch.export.ExportedProgram) -> dict[str, Tensor]:
        held = {**program.constants, **program.state_dict}
        sources = {spec.arg.name: held.get(spec.target) for spec in program.graph_signature.input_specs}
        return {name: self.of(each) for name, each in sources.items() if isinstance(each, torch.Tensor)}


def _address(source: torch.Tensor) -> object:
    if type(source.data) is not torch.Tensor or source.is_meta or source.layout != torch.strided:
        return id(source)
    return source.device, source.data_ptr(), source.dtype, source.shape, source.stride(), source.is_conj()


def opened(model: object, recorder: Recorder, weights: Weights, tool: str) -> Any:
    """What torch is to be given. A file is the first step as it is, and becomes a program."""
    if isinstance(model, torch.nn.Module | torch.export.ExportedProgram):
        return model
    takes = f"{tool} takes an nn.Module, an ExportedProgram or a .pt2 file"
    if not isinstance(model, str | os.PathLike):
        raise ModelError(f"{takes}, not a {type(model).__name__}")
    graph = read_model(model)
    if graph.header.dialect != "pytorch":
        raise ModelError(f"{graph.header.title}: {takes}, not {dialect_named(graph.header.dialect).title}")
    recorder.begin(graph)
    return program_of(graph, weights.add)


def read_program(program: torch.export.ExportedProgram, weights: Weights, name: str = "") -> Graph:
    return read_fx(program.graph_module, weights.by_placeholder(program), name=name, program=program)


def kept_names(graph: torch.fx.Graph) -> dict[str, str]:
    """The origins of a graph that was edited in place, or translated node by node."""
    return {node.name: node.name for node in graph.nodes if node.op.startswith("call")}


def retraced_names(before: torch.fx.Graph, after: torch.fx.Graph) -> dict[str, str]:
    """The origins of a graph that was made by running another. Tracing numbers its nodes anew."""
    earlier = {node.name: node for node in before.nodes if node.op.startswith("call")}
    made_by = {node: _source(node) for node in after.nodes if node.op.startswith("call")}
    heirs: dict[str, torch.fx.Node] = {}
    for node, source in made_by.items():
        # Of the nodes that one became, the last that others read makes its result.
        is_read = not node.users or any(made_by.get(user) != source for user in node.users)
        if is_read and source in earlier and _form(node) == _form(earlier[source]):
            heirs[source] = node
    for name, old in earlier.items():
        # After a write in place, torch takes views again where they are read, and credits the reader.
        if name not in heirs and _view(old) and (base := heirs.get(old.args[0].name)):
            same = (user for user in base.users if _view(user) == _view(old) and made_by[user] != name)
            if again := next((each for each in same if heirs.get(made_by[each]) is not each), None):
                heirs[name] = again
    origins = {node.name: source for source, node in heirs.items()}
    for source, node in heirs.items():
        if isinstance(node.meta.get("val"), list | tuple):  # Its results go by the nodes that pick them.
            picks = {user.args[1:]: user.name for user in earlier[source].users}
            origins |= {user.name: picks[user.args[1:]] for user in node.users if user.args[1:] in picks}
    return origins


def _source(node: torch.fx.Node) -> str:
    return next((each.name for each in reversed(node.meta.get("from_node") or ())), "")


def _form(node: torch.fx.Node) -> str:
    """As text, since comparing symbolic sizes would tie them to each other."""
    example = node.meta.get("val")
    if isinstance(example, torch.Tensor):
        return f"{example.dtype} {example.shape}"
    return f"{len(example)} results" if isinstance(example, list | tuple) else str(example)


def _view(node: torch.fx.Node) -> str | None:
    """Which elements of its operand it shows, if it is a view."""
    example = node.meta.get("val")
    if not (getattr(node.target, "is_view", False) and isinstance(example, torch.Tensor)):
        return None
    return f"{_form(node)} {example.stride()} {example.storage_offset()}"


def culprit(graph: Graph, suspects: Iterable[Any]) -> NodeId | None:
    """The first of these FX or ONNX nodes that the graph has."""
    for suspect in suspects:
        is_fx = isinstance(suspect, torch.fx.Node)
        op = getattr(suspect.target, "__name__", "").partition(".")[0] if is_fx else suspect.op_type
        found = [each for each in graph.nodes if (each.name, each.op.partition(".")[0]) == (suspect.name, op)]
        if len(found) > 1 and is_fx:  # A body may use a name again.
            names = {each.name for each in suspect.graph.nodes if each.op.startswith("call")}
            found.sort(key=lambda node: len(names ^ {each.name for each in graph.order(node.block)}))
        if found:
            return found[0].id
    return None
