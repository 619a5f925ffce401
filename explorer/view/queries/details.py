"""What the inspector says of one node or value."""

from typing import NotRequired, TypedDict

import numpy as np

from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, OpKind, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE
from explorer.ops.meaning import meaning
from explorer.view.labels import constant_label, port_name
from explorer.view.layout.wiring import Item, input_item
from explorer.view.style import list_text, shorten

_MOST_LISTED = 200
_LONGEST_ATTRIBUTE = 2000


class Port(TypedDict):
    port: str
    value: ValueId
    name: str
    type: str
    constant: NotRequired[str]
    peers: list[tuple[NodeId, str]]  # The nodes at the other end, with their ops.


class NodeDetails(TypedDict):
    kind: OpKind
    name: str
    category: str
    attrs: dict[str, str]
    inputs: list[Port]
    outputs: list[Port]
    controls: list[tuple[NodeId, str]]
    problems: list[str]


class ValueDetails(TypedDict):
    role: str
    name: str
    aliases: tuple[str, ...]
    type: str
    declared: str | None
    constant: bool
    item: Item | None  # The box that shows it.
    producers: list[tuple[NodeId, str]]
    readers: list[tuple[NodeId, str]]
    problems: list[str]


def node_details(graph: Graph, key: NodeId) -> NodeDetails | None:
    node = graph.nodes.get(key)
    if node is None:
        return None

    def port(name: str, value: ValueId, peers: list[tuple[NodeId, str]]) -> Port:
        record = graph.values[value]
        found = Port(port=name, value=value, name=record.name, type=type_text(graph, value), peers=peers)
        if record.tensor is not None:
            found["constant"] = constant_label(record.tensor)
        return found

    return {
        "kind": node.kind,
        "name": node.name,
        "category": meaning(node.kind).category,
        "attrs": {name: readable(attribute) for name, attribute in node.attrs.items()},
        "inputs": [
            port(port_name(node, at), value, _producers(graph, value))
            for at, value in enumerate(node.inputs[:_MOST_LISTED])
            if value is not None
        ],
        "outputs": [
            port(str(at), value, _readers(graph, value))
            for at, value in enumerate(node.outputs[:_MOST_LISTED])
            if value is not None
        ],
        "controls": [(first, graph.nodes[first].op) for first in node.controls[:_MOST_LISTED]],
        "problems": [problem.message for problem in graph.problems if problem.node == key],
    }


def value_details(graph: Graph, key: ValueId) -> ValueDetails | None:
    value = graph.values.get(key)
    if value is None:
        return None
    item = value.producer
    if item is None:
        item = input_item(key) if value.tensor is None else next(iter(graph.users(key)), None)
    interface = (
        "Input" if key in graph.blocks[value.block].inputs else "Output" if graph.is_output(key) else ""
    )
    return {
        "role": interface or ("Value" if value.tensor is None else "Constant"),
        "name": value.name,
        "aliases": value.aliases,
        "type": type_text(graph, key),
        "declared": None if value.declared in (UNKNOWN_TYPE, graph.type(key)) else repr(value.declared),
        "constant": value.tensor is not None,
        "item": item,
        "producers": _producers(graph, key),
        "readers": _readers(graph, key),
        "problems": [problem.message for problem in graph.problems if problem.value == key],
    }


def type_text(graph: Graph, value: ValueId) -> str:
    known = graph.type(value)
    return "type not known" if known == UNKNOWN_TYPE else repr(known)


def _producers(graph: Graph, value: ValueId) -> list[tuple[NodeId, str]]:
    producer = graph.producer(value)
    return [] if producer is None else [(producer.id, producer.op)]


def _readers(graph: Graph, value: ValueId) -> list[tuple[NodeId, str]]:
    return [(reader, graph.nodes[reader].op) for reader in graph.users(value)[:_MOST_LISTED]]


def readable(attribute: object) -> str:
    if type(attribute) is tuple:
        return list_text(map(readable, attribute), _LONGEST_ATTRIBUTE)
    if isinstance(attribute, Tensor):
        return constant_label(attribute).removeprefix("= ")
    if isinstance(attribute, float):
        # Most were stored as 32 bits: 1e-05, not 9.999999747378752e-06.
        with np.errstate(over="ignore"):
            narrow = np.float32(attribute)
        return str(narrow) if float(narrow) == attribute else repr(attribute)
    return shorten(str(attribute), _LONGEST_ATTRIBUTE)
