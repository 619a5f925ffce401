"""Other tools' functions as passes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from explorer.api.graph import Graph, load
from explorer.ir import graph
from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.plugins.dialect import dialect_named
from explorer.session.tracing.foreign import as_declared, function_pass, tracer_pass

registry.FINDERS.append(tracer_pass)


def model_pass(function: Callable[..., Any], options: Mapping[str, Any]) -> Pass:
    """A function from model to model as a pass. It may also change its argument and return nothing.

    It gets the framework's own object, or a Graph if its first parameter is annotated as one.
    """

    def change(current: graph.Graph, **chosen: Any) -> graph.Graph:
        dialect = dialect_named(current.header.dialect)
        model = Graph(current) if _takes_graph(function) else dialect.to_object(as_declared(current))
        result = function(model, **chosen)
        if isinstance(result, tuple) and result:  # A model and a flag, as onnxsim returns.
            result = result[0]
        return load(model if result is None or isinstance(result, bool) else result).ir

    named = function.func if isinstance(function, partial) else function
    name = getattr(named, "__name__", type(named).__name__).strip("<>")
    return replace(function_pass(name, change, options), model_function=function)


def _takes_graph(function: Callable[..., Any]) -> bool:
    try:
        first = next(iter(inspect.signature(function).parameters.values()))
    except (ValueError, StopIteration):  # Functions of extension modules have no signature.
        return False
    return first.annotation in (Graph, "Graph", "explorer.Graph")
