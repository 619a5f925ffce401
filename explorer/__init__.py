"""A debugger for model compilers that lives in a Jupyter cell."""

from explorer import examples
from explorer.api.builder import GraphBuilder
from explorer.api.graph import Diff, Graph, Node, Value, load
from explorer.api.rewrite import Match, rewrite
from explorer.api.session import Session, Step, explore
from explorer.ir.errors import ExplorerError
from explorer.passes.base import Pass, Phase

__all__ = [
    "Diff",
    "ExplorerError",
    "Graph",
    "GraphBuilder",
    "Match",
    "Node",
    "Pass",
    "Phase",
    "Session",
    "Step",
    "Value",
    "examples",
    "explore",
    "load",
    "rewrite",
]
