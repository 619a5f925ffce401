"""Python source that repeats a branch."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explorer.dialects.files import file_of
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
        if (applied := step.applied) is None:
            continue
        name = literal(applied.name)
        if not applied.built_in:
            lines.append(f"# The pass {name} must be defined first.")
        chosen = f"explorer.get_pass({name})"
        if applied.options:
            chosen += f".with_options({_keywords(applied.options)})"
        if applied.at is not None and step.parent is not None:
            graph = step.parent.graph  # Nodes need not have names, but their results do.
            results = (
                next(filter(lambda key: key is not None, graph.nodes[node].outputs), None)
                for node in sorted(applied.at)
            )
            names = literal([graph.values[key].name for key in results if key is not None])
            lines.append(
                f"session.apply({chosen}, at=[session.graph.value(name).producer for name in {names}])"
            )
        elif step.shown is not None:
            # After a pass that is itself half done, `step_rewrite` would go on with that one.
            follows_half = step.parent is not None and step.parent.shown is not None
            lines += [
                f"session.apply({chosen})\nsession.undo()"
                if follows_half
                else f"session.pipeline = [{chosen}]",
                f"for _ in range({step.shown}):",
                "    session.step_rewrite()",
            ]
        elif not applied.enabled:
            lines.append(f"session.apply({chosen}.switched(False))")
        else:
            lines.append(f"session.apply({', '.join(filter(None, [name, _keywords(applied.options)]))})")
    if index != len(steps) - 1:
        lines.append(f"session.goto({index})")
    return "\n".join(lines) + "\n"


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
