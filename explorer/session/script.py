"""Python source that repeats a branch."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.dialects.files import file_of
from explorer.passes.base import Pass
from explorer.session.step import Step


def to_python(steps: Sequence[Step], index: int, opening: str | None = None) -> str:
    """`opening` is the expression that makes the first steps, if loading the model's path does not."""
    path = file_of(steps[0].graph)
    lines = ["import explorer", ""]
    if opening is None and path is None:
        lines.append("# `model` is the in-memory model that the session was opened on.")
    model = literal(path) if path else "model"
    lines.append(f"session = {opening or f'explorer.explore({model}, pipeline=[])'}")
    for step in steps[1:]:
        if step.applied is not None and step.parent is not None:
            lines += _repeating(step, step.applied, step.parent)
    if index != len(steps) - 1:
        lines.append(f"session.goto({index})")
    return "\n".join(lines) + "\n"


def _repeating(step: Step, applied: Pass, parent: Step) -> Iterator[str]:
    name, keywords = literal(applied.name), _keywords(applied.options)
    chosen = f"explorer.get_pass({name})" + (f".with_options({keywords})" if keywords else "")
    if not applied.built_in:
        yield f"# The pass {name} must be defined first."
    if applied.at is not None:
        graph = parent.graph  # Nodes need not have names, but their results do.
        made = ([key for key in graph.nodes[node].outputs if key is not None] for node in sorted(applied.at))
        names = literal([graph.values[keys[0]].name for keys in made if keys])
        yield f"session.apply({chosen}, at=[session.graph.value(name).producer for name in {names}])"
    elif step.shown is not None:
        if parent.shown is None:
            yield f"session.pipeline = [{chosen}]"
        else:  # After a pass that is itself half done, `step_rewrite` would go on with that one.
            yield f"session.apply({chosen})\nsession.undo()"
        yield f"for _ in range({step.shown}):\n    session.step_rewrite()"
    elif not applied.enabled:
        yield f"session.apply({chosen}.switched(False))"
    else:
        yield f"session.apply({name}, {keywords})" if keywords else f"session.apply({name})"


def literal(value: Any) -> str:
    """Source for an option's value. Text from a model stays inside its quotes."""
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


def _keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={literal(value)}" for name, value in options.items())
