"""Shape inference as a step."""

from collections.abc import Mapping, Sequence
from typing import Any

from explorer.ir.graph import Graph
from explorer.passes.base import graph_pass
from explorer.passes.rewriter import Rewriter
from explorer.shapes.infer import infer


def _narrows_inputs(options: Mapping[str, Any]) -> bool:
    return options.get("inputs") is not None or bool(options.get("equal"))


@graph_pass(stage="Front", changes_results=_narrows_inputs)
def infer_shapes(
    rewriter: Rewriter,
    *,
    inputs: Mapping[str, Sequence[Any]] | None = None,
    variable_rule: str | None = None,
    equal: Sequence[str] | None = None,
) -> Graph:
    """Work out every shape and element type that can be known.

    `inputs` sets the shapes of inputs, by name.
    `variable_rule="merge"` types variables as nGraph did in 2021.
    `equal` lists the names of dims that later passes may take for one size wherever they stand.
    """
    return infer(rewriter.start, inputs, variable_rule, equal)
