"""A debugger for model compilers that lives in a Jupyter cell."""

import sys

from explorer.support.garbage_collection import made_to_last as _made_to_last

# Importing makes no garbage, yet sets off collections that take a sixth of its time.
with _made_to_last():
    from explorer import examples
    from explorer.api.builder import GraphBuilder
    from explorer.api.config import config_entry, config_matches, replacement
    from explorer.api.elements import Node, Value, Variable
    from explorer.api.graph import Graph, load
    from explorer.api.languages import register_language
    from explorer.api.opening import compare, explore
    from explorer.api.passes import draw_order, get_pass, list_passes, remove_pass
    from explorer.api.rewrite import Match, rewrite
    from explorer.api.runner import Runner
    from explorer.api.session import Session
    from explorer.api.steps import Diff, Step
    from explorer.api.trace import trace
    from explorer.passes.base import Pass, Phase
    from explorer.support.errors import ExplorerError

    if "ipykernel" in sys.modules:
        # A notebook is sure to ask for a picture, whose imports take longer than drawing a small model.
        from explorer.widget.warm import warm_up as _warm_up

        _warm_up()

__all__ = [
    "Diff",
    "ExplorerError",
    "Graph",
    "GraphBuilder",
    "Match",
    "Node",
    "Pass",
    "Phase",
    "Runner",
    "Session",
    "Step",
    "Value",
    "Variable",
    "compare",
    "config_entry",
    "config_matches",
    "draw_order",
    "examples",
    "explore",
    "get_pass",
    "list_passes",
    "load",
    "register_language",
    "remove_pass",
    "replacement",
    "rewrite",
    "trace",
]
