"""A debugger for model compilers that lives in a Jupyter cell."""

from explorer.api.graph import Diff, Graph, Node, Value, load
from explorer.api.session import Session, Step, explore
from explorer.ir.errors import ExplorerError

__all__ = ["Diff", "ExplorerError", "Graph", "Node", "Session", "Step", "Value", "explore", "load"]
