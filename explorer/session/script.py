"""Python source that repeats a branch."""

import ast
import math
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

import numpy as np

from explorer.dialects.files import file_of
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node
from explorer.passes.base import Pass
from explorer.runtime.inputs import type_of
from explorer.session.history import History
from explorer.session.python_source import NoSourceError, SourceWriter
from explorer.session.step import Step
from explorer.session.tracing.recorded import RecordedHistory

_LONGEST_LIST = 64


def to_python(history: History) -> str:
    script, steps = _Script(history), history.line
    opened = _opened(steps)
    script.open(opened[-1])
    for step in steps[len(opened) :]:
        script.repeat(step)
    if history.current.whole is not None:
        script.lines.append(f"session.goto({history.index}, rewrites={history.current.shown})")
    elif history.index != len(steps) - 1:
        script.lines.append(f"session.goto({history.index})")
    return script.text()


def literal(value: Any) -> str:
    """An option's value as a user would type it. Text from a model stays inside its quotes."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, np.ndarray | np.generic):
        return literal(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or isinstance(value, bool | int | float | str | bytes):
        return repr(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return "[" + ", ".join(map(literal, value)) + "]"
    return repr(str(value))  # Dims and dtypes are read back from their text.


def outline(value: Any) -> str:
    """An option's value for a caption, in which arrays of data show only their types."""
    if not _holds_data(value):
        return literal(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {outline(each)}" for key, each in value.items()) + "}"
    return str(type_of(value)) if isinstance(value, np.ndarray) else f"[{', '.join(map(outline, value))}]"


def _holds_data(value: Any) -> bool:
    """Whether there is an array in it that is more than a short list, such as a shape."""
    if isinstance(value, np.ndarray):
        return value.ndim > 1 or value.size > _LONGEST_LIST
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return any(map(_holds_data, items))


def _holds_numpy(value: Any) -> bool:
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return isinstance(value, np.ndarray | np.generic | np.dtype | type) or any(map(_holds_numpy, items))


def _opened(line: list[Step]) -> list[Step]:
    """The loaded graph, and the steps of a trace or comparison."""
    return list(takewhile(lambda step: step.applied is None, line))


class _Script:
    def __init__(self, history: History) -> None:
        self.lines: list[str] = []
        self._history = history
        self._needs: list[str] = []  # What the reader has to define first.
        self._given: dict[str, object] = {"session": None}  # Those names, and the script's own.
        self._bound: dict[str, object] = {"explorer": sys.modules["explorer"], "import explorer": True}
        self._defined: dict[str, object] = {}  # The function of each of the user's passes, by name.

    def text(self) -> str:
        needs = [f"# {need}" for need in dict.fromkeys(self._needs)]
        return "\n".join(["import explorer", "", *needs, *self.lines]) + "\n"

    def open(self, last: Step) -> None:
        """Make the steps that no pass of ours made, and go to the one that the branch starts from."""
        history = self._history
        path = file_of(history.steps[0].graph)
        call = history.opening or f"explorer.explore({literal(path) if path else 'model'}, pipeline=[])"
        names = (each.id for each in ast.walk(ast.parse(call)) if isinstance(each, ast.Name))
        for name in (name for name in names if name.startswith("model")):
            self._given[name] = None
            keyword = name.removeprefix("model_")
            what = f"`{keyword}`" if keyword != name and keyword.isidentifier() else "in-memory model"
            self._needs.append(f"`{name}` is the {what} that the session was opened on.")
        options = "".join(f", {name}={literal(value)}" for name, value in history.runner_options.items())
        opening = f"session = {call.removesuffix(')')}{options})"
        trace = history if isinstance(history, RecordedHistory) else None
        is_cut_short = trace is not None and not trace.is_complete
        if is_cut_short:
            self.lines += ["try:", f"    {opening}", "except explorer.ExplorerError as error:"]
        self.lines.append("    session = error.session" if is_cut_short else opening)
        if trace is not None and last is trace.untraced:
            self.lines.append("session.switch(1)")
        elif is_cut_short or history.reads_on_demand or last is not _opened(history.branches[0])[-1]:
            self.lines.append(f"session.goto({len(last.line()) - 1})")

    def repeat(self, step: Step) -> None:
        applied, parent = step.applied, step.parent
        assert applied is not None and parent is not None and step.outcome is not None
        for each in step.user_passes:
            self._define(each)
        is_partial = step.shown is not None and step.shown < len(step.outcome.rewrites)
        if is_partial and step.from_pipeline and step is self._history.line[-1] and parent.shown is None:
            # It is to be half done when the script ends, wherever that goes then.
            self.lines.append(self._written(lambda writer: self._planning(writer, applied)))
            self.lines += [f"for _ in range({step.shown}):", "    session.step_rewrite()"]
            return
        self.lines.append(self._written(lambda writer: self._applying(writer, applied, parent.graph)))
        if is_partial:
            self.lines.append(f"session.goto(-1, rewrites={step.shown})")

    def _define(self, own: Pass) -> None:
        """As it was when the step ran, which its cell may no longer say."""

        def write(writer: SourceWriter) -> str:
            if (made := own.definition) is None:
                raise NoSourceError
            decorator = writer.call(f"explorer.{made.decorator}", *made.arguments, **made.keywords)
            return f"{decorator}({writer.spell(made.function)})"

        try:
            line = self._written(write)
        except NoSourceError:
            self._needs.append(f"The pass {literal(own.name)} must be defined first, as it was when it ran.")
            return
        if self._defined.get(own.name) is not own.function:
            self._defined[own.name] = own.function
            self.lines.append(line)

    def _applying(self, writer: SourceWriter, applied: Pass, graph: Graph) -> str:
        if applied.model_function is not None:
            arguments = [self._or_named(writer, applied.model_function, applied.name)]
        elif applied.enabled:
            arguments = [literal(applied.name)]
        else:
            arguments = [f"explorer.get_pass({literal(applied.name)}).switched(False)"]
        if applied.at is not None:
            nodes = (_node(graph, graph.nodes[key]) for key in sorted(applied.at) if key in graph.nodes)
            arguments.append(f"at=[{', '.join(nodes)}]")
        return f"session.apply({', '.join([*arguments, *self._options(writer, applied)])})"

    def _planning(self, writer: SourceWriter, applied: Pass) -> str:
        name, options = literal(applied.name), ", ".join(self._options(writer, applied))
        planned = f"explorer.get_pass({name}).with_options({options})" if options else name
        return f"session.pipeline = [{planned}]"

    def _options(self, writer: SourceWriter, applied: Pass) -> list[str]:
        def spelt(name: str, value: Any) -> str:
            is_plain = applied.built_in and not _holds_data(value)
            is_plain &= not (applied.is_edit and _holds_numpy(value))  # Its element type counts.
            return literal(value) if is_plain else self._or_named(writer, value, name)

        writer.packs_arrays = applied.is_edit  # Its arrays are a part of the model.
        return [f"{name}={spelt(name, value)}" for name, value in applied.options.items()]

    def _or_named(self, writer: SourceWriter, value: Any, name: str) -> str:
        """What no source can stand for is left to the reader, under a name."""
        lines, names = writer.lines.copy(), writer.names.copy()
        with suppress(NoSourceError):
            return writer.spell(value)
        writer.lines, writer.names = lines, names
        stem = name = name if name.isidentifier() and name != "lambda" else "function"
        for number in count(2):
            if self._given.get(name, value) is value and name not in self._bound and name not in names:
                break
            name = f"{stem}_{number}"
        self._given[name] = value
        self._needs.append(f"`{name}` is the {type(value).__name__} that was given to `apply`.")
        return name

    def _written(self, write: Callable[[SourceWriter], str]) -> str:
        """A statement, once the lines that it needs are in the script."""
        writer = SourceWriter(self._bound, self._given)
        statement = write(writer)
        self.lines += writer.lines
        self._bound |= writer.names
        return statement


def _node(graph: Graph, node: Node) -> str:
    """By its name or its result's where that is enough, and otherwise by its place."""
    if node.name and next((each for each in graph.walk() if each.name == node.name), None) is node:
        return literal(node.name)
    for key in node.results:
        if graph.find_value(name := graph.values[key].name).id == key:
            return f"session.graph.value({literal(name)}).producer"
    place = f".nodes[{[each.id for each in graph.order(node.block)].index(node.id)}]"
    if node.block == MAIN:
        return f"session.graph{place}"
    if (owner := graph.blocks[node.block].owner) is None:
        function = next(name for (_, name), key in graph.header.functions.items() if key == node.block)
        return f"session.graph.functions[{literal(function)}]{place}"
    holder = _node(graph, graph.nodes[owner])
    holder = holder if holder.startswith("session") else f"session.graph.node({holder})"
    body = next(name for name, key in graph.nodes[owner].bodies.items() if key == node.block)
    return f"{holder}.bodies[{literal(body)}]{place}"
