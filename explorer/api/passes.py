"""Finding and ordering passes, and making one of another tool's function."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from explorer.api.graph import Graph, load
from explorer.ir import graph
from explorer.ir.text import aligned
from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.passes.pipeline import ANCHORS, constraints
from explorer.plugins.dialect import DIALECTS, dialect_named, installed_dialects
from explorer.session.tracing.foreign import as_declared, function_pass, tracer_pass
from explorer.support.arguments import expect, listed
from explorer.support.errors import UnknownNameError

registry.FINDERS.append(tracer_pass)


class Drawing(NamedTuple):
    """DOT source that shows as a picture in a notebook, with no system Graphviz."""

    source: str

    def _repr_svg_(self) -> str:
        import pygraphviz

        return bytes(pygraphviz.AGraph(string=self.source).draw(format="svg", prog="dot")).decode()


class PassList(dict[str, Pass]):
    """Passes by name. It prints as a table of what each does, with its options."""

    def __repr__(self) -> str:
        rows = []
        for name, each in self.items():
            rows.append([name, each.summary])
            rows += [["", f"  {option}={default!r}"] for option, default in each.defaults.items()]
        return "\n".join(aligned(rows))


def list_passes(dialect: str | None = None) -> dict[str, Pass]:
    """Every pass by name, or those that suit one dialect."""
    expect(dialect, str | None, "a dialect is a name such as 'onnx'")
    if dialect is not None and dialect not in DIALECTS:
        names = ", ".join(each.name for each in installed_dialects())
        raise UnknownNameError(f"there is no dialect '{dialect}'; choose from {names}")
    return PassList(registry.available(dialect))


def get_pass(name: str) -> Pass:
    """The pass of this name. Its `with_options` and `switched` give copies for a pipeline."""
    return registry.find(name)


def remove_pass(wanted: str | Pass) -> None:
    """Take a pass made by `rewrite` off the list. Steps that it made stay."""
    expect(wanted, str | Pass, "a pass is a Pass or its name")
    registry.unregister(wanted.name if isinstance(wanted, Pass) else wanted)


def draw_order(pipeline: Iterable[str | Pass]) -> Drawing:
    """The declarations that order a pipeline, without those that follow from others."""
    import graphviz
    import networkx

    passes = [registry.find(each) for each in listed(pipeline, str | Pass, "a pipeline lists passes")]
    order = networkx.transitive_reduction(networkx.DiGraph(constraints(passes)))
    picture = graphviz.Digraph(
        node_attr={"fontname": "Helvetica", "fontsize": "11", "shape": "box", "style": "rounded"}
    )
    picture.attr(rankdir="LR")
    for index, each in enumerate(passes):
        picture.node(str(index), graphviz.escape(f"{index + 1}. {each.name}"))
    for index, anchor in enumerate(ANCHORS, len(passes)):
        picture.node(str(index), anchor, shape="plaintext", fontcolor="gray40")
    picture.edges((str(earlier), str(later)) for earlier, later in sorted(order.edges))
    return Drawing(picture.source)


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
