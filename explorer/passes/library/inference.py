"""Shape inference as a step."""

from collections.abc import Mapping, Sequence
from typing import Any

from explorer.ir.graph import Graph
from explorer.passes.base import graph_pass
from explorer.passes.rewriter import Rewriter
from explorer.shapes.infer import infer


@graph_pass(stage="Front", changes_results=lambda options: options.get("inputs") is not None)
def infer_shapes(
    rewriter: Rewriter, *, inputs: Mapping[str, Sequence[Any]] | None = None, variable_rule: str | None = None
) -> Graph:
    """Work out every shape and element type that can be known.

    `inputs` sets the shapes of inputs, by name.
    `variable_rule="merge"` types variables as nGraph did in 2021.
    """
    return infer(rewriter.start, inputs, variable_rule)
