"""What makes a pass an edit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from explorer.ir.draft import Draft
from explorer.passes.base import Condition, Pass, graph_pass
from explorer.passes.edits.declared import redeclarations
from explorer.passes.rewriter import Rewriter
from explorer.shapes.infer import infer

IS_ASKED = Condition(
    lambda graph, options: any(each is not None for each in options.values()), "it was given no options"
)


def edit(*required: str, **declared: Any) -> Callable[[Callable[..., None]], Pass]:
    """Make an edit of a function, which cannot do without the `required` options."""

    def make(function: Callable[..., None]) -> Pass:
        def run(rewriter: Rewriter, **options: Any) -> None:
            function(rewriter, **options)
            rewriter.at = None
            if not rewriter.rewrites:
                return
            after = infer(rewriter.graph.freeze())
            rewriter.graph = Draft(after)  # So that the step need not infer all this again.
            if types := redeclarations(rewriter.start, after):
                with rewriter.rewrite("the declared types follow the edit", prune=False):
                    for key, type_ in types.items():
                        rewriter.put_value(key, rewriter.graph.values[key]._replace(declared=type_))

        made = graph_pass(needs_shapes=True, changes_results=True, conditions=(IS_ASKED,), **declared)(
            function
        )
        return replace(made, function=run, is_edit=True, required=required)

    return make
