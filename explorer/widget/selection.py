"""Between the names that users give and the ids that the page uses."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol, runtime_checkable

import msgspec

from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.session.history import History
from explorer.support.errors import UnknownNameError
from explorer.widget.messages import NodeTarget, Target, ValueTarget


@runtime_checkable
class Identified(Protocol):
    """A node as users hold it."""

    id: NodeId
    op: str


def _graphs(session: History) -> list[Graph]:
    """The current graph, then the others: what a step removed is still on screen."""
    return [session.graph, *(step.graph for step in reversed(session.at_hand(session.steps)))]


def parse_target(text: str) -> Target | None:
    if (fields := msgspec.json.decode(text)) is None:
        return None
    return msgspec.convert(fields, NodeTarget) if "node" in fields else msgspec.convert(fields, ValueTarget)


def target_name(session: History, target: Target | None) -> str | None:
    if target is None:
        return None
    for graph in _graphs(session):
        if isinstance(target, NodeTarget) and (node := graph.nodes.get(target.node)):
            return graph.name_of(node)
        if isinstance(target, ValueTarget) and (value := graph.values.get(target.value)):
            return value.name
    return None


def named_target(session: History, name: str) -> Target:
    for graph in _graphs(session):
        if (node := next((node for node in graph.nodes if node.name == name), None)) is not None:
            return NodeTarget(node.id)
        with suppress(UnknownNameError):
            return ValueTarget(graph.find_value(name).id)
    raise UnknownNameError(f"{session.graph.header.title} has no node or value named '{name}'")


def node_ids(graph: Graph, nodes: Iterable[object]) -> list[NodeId]:
    """Of nodes given as objects, by name, or by the name of an output."""
    by_name = {node.name: node.id for node in graph.nodes}

    def one(node: object) -> NodeId:
        if isinstance(node, Identified):
            return node.id
        if isinstance(node, str):
            if node in by_name:
                return by_name[node]
            with suppress(UnknownNameError):
                if (producer := graph.find_value(node).producer) is not None:
                    return producer
        raise UnknownNameError(f"{graph.header.title} has no node {node!r}")

    return [one(node) for node in nodes]
