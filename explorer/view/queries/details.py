"""What the inspector says of one node or value."""

from typing import TypeAlias

from msgspec import Struct

from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, OpKind, ValueId
from explorer.ir.types import UNKNOWN_TYPE
from explorer.ops.meaning import meaning
from explorer.runtime.weights import weight_of
from explorer.view.labels import attribute_text, constant_label, port_name
from explorer.view.layout.wiring import Item, input_item
from explorer.view.queries.quantized import Grid, grid_of

_MOST_LISTED = 200

Peer: TypeAlias = tuple[NodeId, str]  # A node, with its op.


class Port(Struct, omit_defaults=True):
    port: str
    value: ValueId
    name: str
    type: str
    peers: list[Peer]  # Those at the other end.
    constant: str = ""
    grid: str = ""  # Its quantisation.


class NodeDetails(Struct):
    kind: OpKind
    name: str
    category: str
    attrs: dict[str, str]
    inputs: list[Port]
    outputs: list[Port]
    controls: list[Peer]
    problems: list[str]


class ValueDetails(Struct):
    role: str
    name: str
    aliases: tuple[str, ...]
    type: str
    declared: str | None
    constant: bool
    item: Item | None  # The box that shows it.
    producers: list[Peer]
    readers: list[Peer]
    problems: list[str]
    grid: Grid | None = None


def node_details(graph: Graph, key: NodeId) -> NodeDetails | None:
    node = graph.nodes.get(key)
    if node is None:
        return None

    def port(name: str, value: ValueId, peers: list[Peer]) -> Port:
        record = graph.values[value]
        constant = "" if record.tensor is None else constant_label(record.tensor)
        grid = grid_of(graph, value)
        return Port(
            name, value, record.name, type_text(graph, value), peers, constant, grid.line if grid else ""
        )

    return NodeDetails(
        kind=node.kind._replace(version=node.kind.opset),
        name=node.name,
        category=meaning(node.kind).category,
        attrs={name: attribute_text(attribute) for name, attribute in node.attrs.items()},
        inputs=[
            port(port_name(node, at), value, _producers(graph, value))
            for at, value in enumerate(node.inputs[:_MOST_LISTED])
            if value is not None
        ],
        outputs=[
            port(str(at), value, _readers(graph, value))
            for at, value in enumerate(node.outputs[:_MOST_LISTED])
            if value is not None
        ],
        controls=[(first, graph.nodes[first].op) for first in node.controls[:_MOST_LISTED]],
        problems=[problem.message for problem in graph.problems if problem.node == key],
    )


def value_details(graph: Graph, key: ValueId) -> ValueDetails | None:
    value = graph.values.get(key)
    if value is None:
        return None
    item = value.producer
    if item is None:
        item = input_item(key) if value.tensor is None else next(iter(graph.users(key)), None)
    is_constant = value.tensor is not None or weight_of(graph, key) is not None
    is_input = key in graph.blocks[value.block].inputs
    interface = "Input" if is_input else "Output" if graph.is_output(key) else ""
    return ValueDetails(
        role=interface or ("Constant" if is_constant else "Value"),
        name=value.name,
        aliases=value.aliases,
        type=type_text(graph, key),
        declared=None if value.declared in (UNKNOWN_TYPE, graph.type(key)) else repr(value.declared),
        constant=is_constant,
        item=item,
        producers=_producers(graph, key),
        readers=_readers(graph, key),
        problems=[problem.message for problem in graph.problems if problem.value == key],
        grid=grid_of(graph, key),
    )


def type_text(graph: Graph, value: ValueId) -> str:
    known = graph.type(value)
    return "type not known" if known == UNKNOWN_TYPE else repr(known)


def _producers(graph: Graph, value: ValueId) -> list[Peer]:
    producer = graph.producer(value)
    return [] if producer is None else [(producer.id, producer.op)]


def _readers(graph: Graph, value: ValueId) -> list[Peer]:
    return [(reader, graph.nodes[reader].op) for reader in graph.users(value)[:_MOST_LISTED]]
