"""What a session offers for other tools' work: their functions as steps, errors by tensor, bug reports."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from explorer.api.elements import Node
from explorer.api.graph import Graph, load
from explorer.dialects.files import file_of
from explorer.ir import graph
from explorer.ir.arguments import user_path
from explorer.passes.base import Pass
from explorer.runtime.runner import Runner
from explorer.runtime.worker import cancellable
from explorer.session.capture import GivenInputs
from explorer.session.deviation import Deviation, measure_deviation
from explorer.session.reduction import Reduction, reduce_step
from explorer.session.script import literal
from explorer.session.session import Session as History
from explorer.session.tracing.foreign import function_pass, native_model, register_tools
from explorer.session.verification.tolerance import Tolerance

if TYPE_CHECKING:
    from explorer.widget.widget import ExplorerWidget

register_tools()


class Investigation:
    ir: History

    @property
    def widget(self) -> "ExplorerWidget":
        raise NotImplementedError

    def errors(
        self,
        inputs: GivenInputs = None,
        *,
        before: int = 0,
        after: int | None = None,
        seed: int = 0,
        device: str | None = None,
        precision: str | None = None,
        show: bool = True,
    ) -> Deviation:
        """Run two steps on the same inputs, and measure the error of every tensor that both have.

        `after` defaults to the current step, and is the side that `device` and `precision` apply to.
        With `show`, the widget goes to that step and colours it by error.
        """
        history = self.ir
        with history.changing(), cancellable(history.cancelled):
            index = history.index if after is None else after
            ends, usual = history.diff(before, index), history.runner.settings
            other = replace(usual, device=device or usual.device, precision=precision or usual.precision)
            found = history.deviation = measure_deviation(
                ends.before, ends.after, inputs, seed, (usual, other)
            )
            if show:
                history.goto(index)
        if show:
            shown = found.graph
            amounts = {Node(shown, shown.nodes[key]): error for key, error in found.shown.items()}
            self.widget.overlay(amounts, "Relative error", combine="max")
        return found

    def reduce(
        self,
        folder: str | os.PathLike[str],
        step: int | None = None,
        inputs: GivenInputs = None,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        seed: int = 0,
    ) -> Reduction:
        """Save the smallest part of the model found that a step still gets wrong, with its inputs.

        `step` defaults to the first that `verify()` finds different.
        """
        target = user_path(folder)
        return reduce_step(self.ir, target, step, inputs, Tolerance(rtol, atol), seed)


def model_pass(function: Callable[..., Any], options: Mapping[str, Any]) -> Pass:
    """A function from model to model as a pass. It may also change its argument and return nothing.

    It gets the framework's own object, or a Graph if its first parameter is annotated as one.
    """

    def change(current: graph.Graph, **chosen: Any) -> graph.Graph:
        model = Graph(current) if _takes_graph(function) else native_model(current)
        result = function(model, **chosen)
        if isinstance(result, tuple) and result:  # A model and a flag, as onnxsim returns.
            result = result[0]
        return load(model if result is None or isinstance(result, bool) else result).ir

    named = function.func if isinstance(function, partial) else function
    return function_pass(getattr(named, "__name__", type(named).__name__).strip("<>"), change, options)


def _takes_graph(function: Callable[..., Any]) -> bool:
    try:
        first = next(iter(inspect.signature(function).parameters.values()))
    except (ValueError, StopIteration):  # Functions of extension modules have no signature.
        return False
    return first.annotation in (Graph, "Graph", "explorer.Graph")


def source_of(model: graph.Graph, variable: str) -> str:
    """Python for the model: its path, or else the variable that is taken to hold it."""
    return literal(path) if (path := file_of(model)) else variable


RUNNER_OPTIONS = frozenset(Runner.__init__.__kwdefaults__ or ())
