"""Inductor compiles a captured program for inference, and is stopped where it would generate code."""

import copy
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from explorer.dialects.pytorch.capture import export, symbol_names
from explorer.dialects.pytorch.fx import read_fx
from explorer.ir.graph import Graph
from explorer.plugins.tracer import Recorder
from explorer.support.errors import ArgumentError, ExplorerError
from explorer.tracers.pytorch.hooks import Escape, Hooks, escapes, nodes_in_hand, recording, root_cause
from explorer.tracers.pytorch.programs import Weights, culprit, kept_names, opened, retraced_names

_TOOL = "inductor"
_COMPILER = "torch._inductor.compile_fx"
_OBSERVER = "torch.fx.passes.graph_transform_observer:GraphTransformObserver"
# A hit would skip the passes, and nothing is to be left in the user's caches.
_UNCACHED = {"fx_graph_cache": False, "fx_graph_remote_cache": False}
_AUTOGRAD_UNCACHED = {"enable_autograd_cache": False, "enable_remote_autograd_cache": False}


def trace(
    model: object,
    recorder: Recorder,
    /,
    args: Any = None,
    kwargs: Any = None,
    dynamic_shapes: Any = None,
    options: Mapping[str, Any] | None = None,
    **others: Any,
) -> None:
    for name in others:
        raise ExplorerError(
            f"a trace of {_TOOL} has no option '{name}' (its options: args, kwargs, dynamic_shapes, options)"
        )
    weights, symbols = Weights(), {}
    program = given = opened(model, recorder, weights, _TOOL)
    with escapes(), Hooks(_TOOL) as hooks:
        hooks.enter_context(_statistics_kept(hooks))
        hooks.enter_context(hooks.find("torch._inductor:config").patch(_settings(hooks, options or {})))
        hooks.enter_context(hooks.find("torch._functorch.config").patch(_AUTOGRAD_UNCACHED))
        if isinstance(given, torch.nn.Module):
            program = export(given, args, kwargs, dynamic_shapes)
            symbols = symbol_names(program, given, args, kwargs, dynamic_shapes)
        elif any(each is not None for each in (args, kwargs, dynamic_shapes)):
            raise ArgumentError(
                "a program has been captured already, so it takes no args, kwargs or dynamic_shapes"
            )
        tensors, title = weights.by_placeholder(program), type(given).__name__

        def read(module: torch.fx.GraphModule) -> Graph:
            return read_fx(module, tensors, name=title, program=program, symbols=symbols)

        if given is model:
            recorder.begin(read(program.graph_module))
        module = _copy(program.graph_module)  # Inductor edits what it is given.
        for each in _placeholders(module):
            if not each.users and isinstance(each.meta.get("val"), str | int | float | None):
                module.graph.erase_node(each)  # Capturing has written its value into the graph.
        module.recompile()
        passes = _Passes(recorder, module, read)
        for stage in "pre_grad", "joint_graph", "post_grad":
            hooks.wrap(f"{_COMPILER}:_recursive_{stage}_passes", passes.stage(stage))
        hooks.wrap(f"{_COMPILER}:view_to_reshape", passes.view_to_reshape)
        hooks.wrap(f"{_OBSERVER}.__enter__", passes.enter)
        hooks.wrap(f"{_OBSERVER}.__exit__", passes.exit)
        compile_fx = hooks.find(f"{_COMPILER}:compile_fx")
        try:
            with torch.no_grad():
                compile_fx(module, [each.meta.get("val") for each in _placeholders(module)])
        except Exception as error:
            recorder.fail(root_cause(error), culprit(recorder.graph, nodes_in_hand(error, torch.fx.Node)))
        # Hooks leave by Escape. Without them, only a graph that computes nothing gets this far.
        if any(node.op.startswith("call") for node in module.graph.nodes):
            hooks.refuse("Inductor did not run its passes in this process")


def _settings(hooks: Hooks, options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` are those of `torch.compile`."""
    current = hooks.find("torch._inductor:config").get_config_copy()
    chosen = {name.replace("-", "_"): each for name, each in options.items()}
    for name in chosen.keys() - current.keys():
        raise ArgumentError(f"Inductor has no option '{name}'; torch._inductor.list_options() lists them")
    if (current | chosen).get("freezing"):
        raise ArgumentError("Inductor's freezing cannot be traced; give options={'freezing': False}")
    return chosen | _UNCACHED


@contextmanager
def _statistics_kept(hooks: Hooks) -> Iterator[None]:
    tables = [hooks.find(f"torch._dynamo.utils:{name}") for name in ("counters", "compilation_time_metrics")]
    saved = copy.deepcopy(tables)
    try:
        yield
    finally:
        for table, entries in zip(tables, saved, strict=True):
            table.clear()
            table.update(entries)


def _copy(module: torch.fx.GraphModule) -> torch.fx.GraphModule:
    """With its bodies, but with the same fake tensors."""
    graph = torch.fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    made = torch.fx.GraphModule(module, graph)
    for name, body in list(made.named_children()):
        if isinstance(body, torch.fx.GraphModule):
            setattr(made, name, _copy(body))
    return made


def _placeholders(module: torch.fx.GraphModule) -> list[torch.fx.Node]:
    return list(module.graph.find_nodes(op="placeholder"))


class _Passes:
    """It skips the passes that run inside others, or on the patterns that Inductor traces."""

    def __init__(
        self, recorder: Recorder, module: torch.fx.GraphModule, read: Callable[[torch.fx.GraphModule], Graph]
    ) -> None:
        self._recorder, self._module, self._read = recorder, module, read
        self._stage = ""
        self._running: Any = None
        self._start = time.perf_counter()
        self._text = _text(module)

    def stage(self, name: str) -> Callable[..., Any]:
        def hook(original: Any, module: Any, *arguments: Any, **keywords: Any) -> Any:
            if self._stage:  # It has come to a body.
                return original(module, *arguments, **keywords)
            if name == "joint_graph":
                self._take_retraced(module)
            self._stage = name
            self._begin(name)
            result = original(module, *arguments, **keywords)
            self._module = module if result is None else result
            self._note_unnamed()
            self._stage = ""
            if name == "post_grad":
                raise Escape
            self._begin("aot_autograd" if name == "pre_grad" else "post_grad")
            return result

        return hook

    def view_to_reshape(self, original: Any, module: Any) -> Any:
        if module is not self._module:
            return original(module)
        self._begin("view_to_reshape")
        result = original(module)
        self._end("view_to_reshape")
        return result

    def enter(self, original: Any, observer: Any) -> Any:
        if self._stage and self._running is None and observer.gm in set(self._module.modules()):
            self._note_unnamed()
            self._running = observer
            self._begin(f"{self._stage}.{observer.passname}")
        return original(observer)

    def exit(self, original: Any, observer: Any, *failure: Any) -> Any:
        result = original(observer, *failure)
        if observer is self._running and failure[0] is None:
            self._running = None
            self._end(f"{self._stage}.{observer.passname}")
            self._begin(self._stage)
        return result

    def _take_retraced(self, module: torch.fx.GraphModule) -> None:
        """AOTAutograd has made a new graph by running the old, and has numbered its inputs."""
        with recording():
            seconds, before, self._module = time.perf_counter() - self._start, self._module, module
            for old, new in zip(_placeholders(before), _placeholders(module), strict=True):
                new._rename(old.name)
            self._text = _text(module)
            origins = retraced_names(before.graph, module.graph)
            self._recorder.finished("aot_autograd", seconds, self._read(module), origins)

    def _note_unnamed(self) -> None:
        """Not every edit is announced to the observer."""
        if _text(self._module) != self._text:
            self._end(self._stage)

    def _begin(self, name: str) -> None:
        with recording():
            self._recorder.started(name)
        self._start = time.perf_counter()

    def _end(self, name: str) -> None:
        with recording():
            seconds = time.perf_counter() - self._start
            earlier, self._text = self._text, _text(self._module)
            graph = None if earlier == self._text else self._read(self._module)
            self._recorder.finished(name, seconds, graph, kept_names(self._module.graph))


def _text(module: torch.fx.GraphModule) -> list[str]:
    graphs = (each.graph for each in module.modules() if isinstance(each, torch.fx.GraphModule))
    return [
        f"{node.name} {node.target} {node.args} {node.kwargs}" for graph in graphs for node in graph.nodes
    ]
