"""What the inspector says of one node or value."""

from functools import cached_property
from typing import TypeAlias

from msgspec import Struct

from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, OpKind, ValueId
from explorer.ir.types import UNKNOWN_TYPE
from explorer.ops.meaning import meaning
from explorer.runtime.weights import weight_of
from explorer.support.grouping import grouped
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
    return Details(graph).node(key)


def value_details(graph: Graph, key: ValueId) -> ValueDetails | None:
    return Details(graph).value(key)


class Details:
    """Of one graph. An exported page asks about all of it, so what many nodes share is worked out once."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._node_problems = grouped((problem.node, problem.message) for problem in graph.problems)
        self._value_problems = grouped((problem.value, problem.message) for problem in graph.problems)
        self._type_texts: dict[int, str] = {}  # By the id of a type, which the graph keeps alive.
        self._ports: dict[ValueId, tuple[str, str, str, str]] = {}

    def node(self, key: NodeId) -> NodeDetails | None:
        graph = self._graph
        if (node := graph.nodes.get(key)) is None:
            return None
        return NodeDetails(
            kind=node.kind if node.kind.version >= 0 else node.kind._replace(version=node.kind.opset),
            name=node.name,
            category=meaning(node.kind).category,
            attrs={name: attribute_text(attribute) for name, attribute in node.attrs.items()},
            inputs=[
                self._port(port_name(node, at), value, self._producers(value))
                for at, value in enumerate(node.inputs[:_MOST_LISTED])
                if value is not None
            ],
            outputs=[
                self._port(str(at), value, self._readers(value))
                for at, value in enumerate(node.outputs[:_MOST_LISTED])
                if value is not None
            ],
            controls=[(first, graph.nodes[first].op) for first in node.controls[:_MOST_LISTED]],
            problems=self._node_problems.get(key, []),
        )

    def value(self, key: ValueId) -> ValueDetails | None:
        graph = self._graph
        if (value := graph.values.get(key)) is None:
            return None
        item, declared = value.producer, value.declared
        if item is None:
            item = input_item(key) if value.tensor is None else next(iter(graph.users(key)), None)
        is_constant = value.tensor is not None or weight_of(graph, key) is not None
        interface = "Input" if key in self._inputs else "Output" if graph.is_output(key) else ""
        return ValueDetails(
            role=interface or ("Constant" if is_constant else "Value"),
            name=value.name,
            aliases=value.aliases,
            type=self._type_text(key),
            declared=None if declared in (UNKNOWN_TYPE, graph.type(key)) else repr(declared),
            constant=is_constant,
            item=item,
            producers=self._producers(key),
            readers=self._readers(key),
            problems=self._value_problems.get(key, []),
            grid=grid_of(graph, key),
        )

    @cached_property
    def _inputs(self) -> set[ValueId]:
        return {value for block in self._graph.blocks for value in block.inputs}

    def _port(self, port: str, value: ValueId, peers: list[Peer]) -> Port:
        if value not in self._ports:
            record, grid = self._graph.values[value], grid_of(self._graph, value)
            label = "" if record.tensor is None else constant_label(record.tensor)
            self._ports[value] = record.name, self._type_text(value), label, grid.line if grid else ""
        name, type_text, constant, line = self._ports[value]
        return Port(port, value, name, type_text, peers, constant, line)

    def _type_text(self, value: ValueId) -> str:
        known = self._graph.type(value)
        if id(known) not in self._type_texts:
            self._type_texts[id(known)] = "type not known" if known == UNKNOWN_TYPE else repr(known)
        return self._type_texts[id(known)]

    def _producers(self, value: ValueId) -> list[Peer]:
        producer = self._graph.producer(value)
        return [] if producer is None else [(producer.id, producer.kind.name)]

    def _readers(self, value: ValueId) -> list[Peer]:
        nodes = self._graph.nodes
        return [(reader, nodes[reader].kind.name) for reader in self._graph.users(value)[:_MOST_LISTED]]
