"""`torch.onnx.export` runs as it always does, and the model is read after each of its stages."""

import inspect
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import onnx_ir
import torch

from explorer.dialects.pytorch.capture import check_capture, failure_cause, positional, unchanged
from explorer.ir.graph import Graph
from explorer.plugins.tracer import Recorder
from explorer.support.errors import ArgumentError, ExplorerError, ModelError
from explorer.tracers.pytorch.hooks import Hooks, escapes, nodes_in_hand, recording, root_cause
from explorer.tracers.pytorch.onnx_models import OnnxModels
from explorer.tracers.pytorch.programs import (
    Weights,
    culprit,
    kept_names,
    opened,
    read_program,
    retraced_names,
)

_TOOL = "torch.onnx"
_EXPORTER = "torch.onnx._internal.exporter"

_Result = tuple[Graph | None, Mapping[str, str]]  # With its origins.


def trace(model: object, recorder: Recorder, /, args: Any = None, **options: Any) -> None:
    _check_options(options)
    weights = Weights()
    given = opened(model, recorder, weights, _TOOL)
    is_module = isinstance(given, torch.nn.Module)
    if is_module:
        check_capture(given, args, options.get("kwargs"))
    stages = _Stages(recorder, weights, type(given).__name__, has_begun=given is not model)
    with escapes(), Hooks(_TOOL) as hooks, unchanged(given) if is_module else nullcontext():
        hooks.wrap(f"{_EXPORTER}._fx_passes:decompose_with_registry", stages.decompose)
        hooks.wrap(f"{_EXPORTER}._fx_passes:insert_type_promotion_nodes", stages.in_place("type_promotion"))
        hooks.wrap(f"{_EXPORTER}._fx_passes:remove_assertion_nodes", stages.in_place("remove_assertions"))
        hooks.wrap(f"{_EXPORTER}._core:_exported_program_to_onnx_program", stages.translate)
        hooks.wrap("onnx_ir.passes:PassBase.__call__", stages.onnx_pass)
        hooks.wrap("onnxscript.rewriter.onnx_fusions:fuse", stages.fuse)
        try:
            result = torch.onnx.export(given, positional(args), **{"verbose": False} | options)
        except Exception as error:
            if not stages.has_begun:
                first = error.__cause__ if isinstance(error.__cause__, Exception) else error
                raise ModelError(f"{stages.title} cannot be captured: {failure_cause(first)}") from error
            suspects = nodes_in_hand(error, torch.fx.Node, onnx_ir.Node)
            recorder.fail(root_cause(error), culprit(recorder.graph, suspects))
        if stages.model is None:
            hooks.refuse("its exporter no longer goes through the stages that are watched")
        # Last, it names the inputs, the outputs and their axes as it was asked to.
        recorder.finished("rename", None, stages.models.read(result.model))


def _check_options(options: Mapping[str, Any]) -> None:
    known = inspect.signature(torch.onnx.export).parameters.keys() - {"model"}
    for name in options.keys() - known:
        raise ExplorerError(
            f"a trace of {_TOOL} has no option '{name}' (it takes those of torch.onnx.export)"
        )
    if not options.get("dynamo", True):
        raise ArgumentError("dynamo=False asks for the TorchScript exporter, which cannot be traced")


class _Stages:
    """Each public method is a hook."""

    def __init__(self, recorder: Recorder, weights: Weights, title: str, has_begun: bool) -> None:
        self.title, self.has_begun = title, has_begun
        self.models = OnnxModels(weights)
        self.model: Any = None  # Once it has been translated.
        self._recorder, self._weights = recorder, weights
        self._program: Any = None
        self._is_running = False

    def decompose(self, original: Any, program: Any, *arguments: Any, **keywords: Any) -> Any:
        if not self.has_begun:
            with recording():
                self._recorder.begin(read_program(program, self._weights, self.title))
            self.has_begun = True

        def read(result: Any) -> _Result:
            self._program = result
            return read_program(result, self._weights), retraced_names(program.graph, result.graph)

        return self._run("decompose", lambda: original(program, *arguments, **keywords), read)

    def in_place(self, name: str) -> Callable[..., Any]:
        def read(_: Any) -> _Result:
            return read_program(self._program, self._weights), kept_names(self._program.graph)

        return lambda original, *given, **keywords: self._run(
            name, lambda: original(*given, **keywords), read
        )

    def translate(self, original: Any, program: Any, *arguments: Any, **keywords: Any) -> Any:
        def read(result: Any) -> _Result:
            self.model = result.model
            return self.models.read(self.model, is_fresh=True), kept_names(program.graph)

        return self._run("translate", lambda: original(program, *arguments, **keywords), read)

    def onnx_pass(self, original: Any, applied: Any, given: Any, *arguments: Any) -> Any:
        if self.model is None or isinstance(applied, onnx_ir.passes.Sequential):  # That is a list of passes.
            return original(applied, given, *arguments)
        name = type(applied).__name__
        return self._run(
            name, lambda: original(applied, given, *arguments), lambda made: self._read(made.model)
        )

    def fuse(self, original: Any, model: Any, **keywords: Any) -> Any:
        return self._run("onnx_fusions", lambda: original(model, **keywords), lambda _: self._read(model))

    def _read(self, model: Any) -> _Result:
        return self.models.read(model), {}

    def _run(self, name: str, stage: Callable[[], Any], read: Callable[[Any], _Result]) -> Any:
        if self._is_running:  # It is a part of another.
            return stage()
        with recording():
            self._recorder.started(name)
        self._is_running, start = True, time.perf_counter()
        try:
            result = stage()
        finally:
            self._is_running = False
        seconds = time.perf_counter() - start
        with recording():
            self._recorder.finished(name, seconds, *read(result))
        return result
