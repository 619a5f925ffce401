"""The XML text of a graph. Whatever the format cannot hold raises ValueError."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, count
from operator import attrgetter
from typing import TypeAlias

from explorer.dialects.names import UniqueNames
from explorer.dialects.openvino import attributes
from explorer.dialects.openvino.attributes import dtype_of, precision_name, type_name
from explorer.dialects.openvino.markup import attributes_text, quoted
from explorer.dialects.openvino.notes import extras_of
from explorer.dialects.openvino.port_maps import Interface, port_map_lines
from explorer.dialects.openvino.records import (
    DIALECT_NAME,
    NEW_LAYER,
    PORT_MAPS,
    BlockMeta,
    Data,
    LayerMeta,
    PortMeta,
    default_name,
    op_kind,
    version_text,
)
from explorer.ir.dtypes import DType, same_dtype
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, BlockId, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type
from explorer.support.grouping import grouped

Place: TypeAlias = Callable[[Tensor], tuple[int, int]]  # A constant's offset and size in the .bin file.

_NOT_DATA = frozenset({*PORT_MAPS.values(), "back_edges"})


def document(graph: Graph, place: Place) -> str:
    meta = graph.main.meta
    stated = meta.attributes if isinstance(meta, BlockMeta) else {"name": "", "version": "11"}
    net = attributes_text({**stated, "name": graph.header.name})
    lines = _BlockText(graph, MAIN, place, "\t").lines
    return "\n".join(['<?xml version="1.0"?>', f"<net{net}>", *lines, "</net>", ""])


class _BlockText:
    """The `lines` of one block, and the ids that its `interface` has in them."""

    def __init__(self, graph: Graph, key: BlockId, place: Place, indent: str) -> None:
        self._graph, self._place = graph, place
        self._layer_indent, self._indent, self._port_indent = (indent + "\t" * depth for depth in (1, 2, 3))
        block = graph.blocks[key]
        nodes = _list_layers(graph, block)
        self._ids, self._titles = _layer_ids(nodes), _layer_names(nodes)
        self._names = _tensor_names(graph, key, nodes, self._titles)
        self._data_texts: dict[tuple[int, int], str] = {}
        self._types = {
            value: _type_texts(graph, value, self._port_indent) for node in nodes for value in node.outputs
        }
        parameters = [self._ids[node.id] for node in nodes if node.kind.name == "Parameter"]
        results = [self._ids[node.id] for node in nodes if node.kind.name == "Result"]
        self.interface = Interface(parameters, results)
        ports = list(map(_port_ids, nodes))
        edges = self._edges(nodes, ports)
        self.lines = [f"{indent}<layers>"]
        for node, (inputs, outputs) in zip(nodes, ports, strict=True):
            self._add_layer(node, inputs, outputs)
        self.lines += [f"{indent}</layers>", f"{indent}<edges>", *edges, f"{indent}</edges>"]
        if isinstance(block.meta, BlockMeta) and block.meta.extras:
            self.lines.append(indent + block.meta.extras)

    def _edges(
        self, nodes: Sequence[Node], ports: Sequence[tuple[Sequence[int], Sequence[int]]]
    ) -> list[str]:
        ids, edges = self._ids, []
        starts = {
            value: f'{self._layer_indent}<edge from-layer="{ids[node.id]}" from-port="{port}"'
            for node, (_, outputs) in zip(nodes, ports, strict=True)
            for value, port in zip(node.outputs, outputs, strict=True)
        }
        for node, (inputs, _) in zip(nodes, ports, strict=True):
            for value, port in zip(node.inputs, inputs, strict=False):
                if value is None or value not in starts:
                    raise ValueError(f"input {port} of {node.label} comes from no layer of the same graph")
                edges.append(f'{starts[value]} to-layer="{ids[node.id]}" to-port="{port}" />')
        return edges

    def _add_layer(self, node: Node, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        if node.kind.dialect != DIALECT_NAME:
            raise ValueError(f"{node.label} is an op of the {node.kind.dialect} dialect")
        add, indent, meta = self.lines.append, self._indent, _layer_meta(node)
        others = self._other_attributes(node, meta.attributes) if meta.attributes else ""
        identity = f'id="{self._ids[node.id]}" name={quoted(self._titles[node.id])}'
        add(f"{self._layer_indent}<layer {identity}{_kind_text(node.kind)}{others}>")
        if data := self._data_text(node, meta.data):
            add(f"{indent}<data{data} />")
        if meta.extras:
            add(indent + meta.extras)
        if inputs:
            add(f"{indent}<input>")
            for index, port in enumerate(inputs):
                add(self._port(port, node.inputs[index], "", meta.input_extras.get(index, "")))
            add(f"{indent}</input>")
        if outputs:
            add(f"{indent}<output>")
            for index, port in enumerate(outputs):
                add(self._output_port(port, node.outputs[index]))
            add(f"{indent}</output>")
        if node.bodies:
            self._add_bodies(node, len(inputs))
        add(f"{self._layer_indent}</layer>")

    def _add_bodies(self, node: Node, inputs: int) -> None:
        indent = self._indent
        bodies = {
            name: _BlockText(self._graph, key, self._place, indent + "\t")
            for name, key in node.bodies.items()
        }
        interfaces = {name: body.interface for name, body in bodies.items()}
        self.lines += [indent + line for line in port_map_lines(node.attrs, interfaces, inputs)]
        for name, body in bodies.items():
            self.lines += [f"{indent}<{name}>", *body.lines, f"{indent}</{name}>"]

    def _other_attributes(self, node: Node, stated: Mapping[str, str]) -> str:
        """A Result may list only names that its tensor still has."""
        if "output_names" in stated and node.inputs and node.inputs[0] is not None:
            current = self._names[node.inputs[0]]
            kept = [name for name in attributes.parse_names(stated["output_names"]) if name in current]
            stated = {**stated, "output_names": attributes.names_text(kept or current[:1])}
        return attributes_text(stated)

    def _data_text(self, node: Node, stored: Data) -> str:
        if node.kind.name == "Parameter" and (value := node.outputs[0]) is not None:
            return attributes_text(_parameter_data(node, stored, self._graph.type(value)))
        key = id(node.attrs), id(stored)  # Equal layers share both.
        if key not in self._data_texts:
            text = attributes_text(_data(node, stored))
            if node.kind.name == "Const":
                tensor = node.attrs["value"]
                offset, size = self._place(tensor)
                text = f'{_layout_text(tensor.dtype, tensor.shape)} offset="{offset}" size="{size}"{text}'
            self._data_texts[key] = text
        return self._data_texts[key]

    def _output_port(self, port: int, value: ValueId | None) -> str:
        if value is None:
            return self._port(port, None, "", "")
        names, meta = self._names[value], self._graph.values[value].meta
        listed = f" names={quoted(attributes.names_text(names))}" if names else ""
        return self._port(port, value, listed, meta.extras if isinstance(meta, PortMeta) else "")

    def _port(self, port: int, value: ValueId | None, names: str, extras: str) -> str:
        indent, (precision, content) = self._port_indent, self._types[value]
        if extras:
            content += f"\n{indent}\t{extras}"
        start = f'{indent}<port id="{port}" precision={precision}{names}'
        return f"{start}>{content}\n{indent}</port>" if content else f"{start} />"


def _data(node: Node, stored: Data) -> dict[str, str]:
    texts = {}
    for name, value in node.attrs.items():
        if (name == "value" and node.kind.name == "Const") or (node.bodies and name in _NOT_DATA):
            continue
        if isinstance(value, Tensor):
            raise ValueError(f"'{name}' of {node.label} is a tensor, which only a Const can hold")
        as_read = name in stored.texts and name in stored.decoded and stored.decoded[name] is value
        texts[name] = stored.texts[name] if as_read else attributes.encode(name, value)
    return texts


def _parameter_data(node: Node, stored: Data, known: Type) -> dict[str, str]:
    """Input shapes that inference was given have shaped every later step, so they are saved."""
    texts, shape = _data(node, stored), attributes.shape_text(known.shape)
    given = node.block == MAIN and known != UNKNOWN_TYPE
    if "shape" not in texts or (given and shape != attributes.shape_text(node.attrs["shape"])):
        texts["shape"] = shape
    stated = texts.get("element_type")
    if stated is None or (given and not same_dtype(dtype_of(stated), known.dtype)):
        texts["element_type"] = type_name(known.dtype)
    return texts


def _type_texts(graph: Graph, value: ValueId | None, indent: str) -> tuple[str, str]:
    """A port's precision, and the lines of its dims."""
    known = UNKNOWN_TYPE if value is None else graph.type(value)
    if known.dtype is None and (tensor := graph.constant(value)) is not None:
        known = tensor.type
    return _port_texts(known.dtype, known.shape, indent)


@lru_cache(maxsize=4096)
def _port_texts(dtype: DType | None, shape: Shape | None, indent: str) -> tuple[str, str]:
    sizes = (dim if isinstance(dim, int) else -1 for dim in shape or ())
    return quoted(precision_name(dtype)), "".join(f"\n{indent}\t<dim>{size}</dim>" for size in sizes)


@lru_cache(maxsize=1024)
def _layout_text(dtype: DType, shape: tuple[int, ...]) -> str:
    return attributes_text({"element_type": type_name(dtype), "shape": attributes.shape_text(shape)})


@lru_cache(maxsize=1024)
def _kind_text(kind: OpKind) -> str:
    version = version_text(kind)
    return attributes_text({"type": kind.name, "version": version} if version else {"type": kind.name})


def _layer_names(nodes: Sequence[Node]) -> dict[NodeId, str]:
    """Names from a file stay, as those of tensors do; new ones give way."""
    kept = {node.id: node.name for node in nodes if isinstance(node.meta, LayerMeta)}
    names = UniqueNames(kept.values())
    return kept | {node.id: names.claim(node.name or node.op) for node in nodes if node.id not in kept}


def _tensor_names(
    graph: Graph, key: BlockId, nodes: Sequence[Node], layers: Mapping[NodeId, str]
) -> dict[ValueId, tuple[str, ...]]:
    block = graph.blocks[key]
    interface = {*block.inputs, *block.outputs}
    kept: dict[ValueId, tuple[str, ...]] = {}
    new: dict[ValueId, tuple[str, ...]] = {}
    for node in nodes:
        for index, output in enumerate(node.outputs):
            if output is None:
                continue
            value = graph.values[output]
            names, from_file = _names_of(value), isinstance(value.meta, PortMeta)
            if from_file and value.meta.names:
                as_read = len(names) > 1 and set(names) == set(value.meta.names)
                kept[output] = value.meta.names if as_read else names  # In the file's order.
            elif from_file and names == (default_name(layers[node.id], index, len(node.outputs)),):
                kept[output] = ()  # Reading the file gives it the same name again.
            else:
                (kept if output in interface else new)[output] = names
    if not new:
        return kept
    taken = UniqueNames(chain(*kept.values(), (graph.values[value].name for value in interface)))
    return kept | {value: tuple(map(taken.claim, names)) for value, names in new.items()}


def _names_of(value: Value) -> tuple[str, ...]:
    if not value.aliases:
        return (value.name,) if value.name else ()
    return tuple(filter(None, dict.fromkeys((value.name, *value.aliases))))


def _list_layers(graph: Graph, block: Block) -> list[Node]:
    """The block's nodes, with a Parameter for each input, a Result for each output and a Const for each
    constant that has no node. Those that are made up have negative ids."""
    ids = count(-1, -1)

    def made(op: str, name: str, inputs: tuple[ValueId, ...], outputs: tuple[ValueId, ...]) -> Node:
        return Node(next(ids), name, op_kind(op, "opset1"), inputs, outputs)

    nodes = sorted(graph.order(block.id), key=attrgetter("position"))
    feeding = {node.outputs[0]: node for node in nodes if node.kind.name == "Parameter"}
    # Reversed, so that `pop` gives the first.
    returning = grouped((node.inputs[0], node) for node in reversed(nodes) if node.kind.name == "Result")
    parameters = deque(
        feeding.get(key) or made("Parameter", graph.values[key].name, (), (key,)) for key in block.inputs
    )
    results = deque(
        returning[key].pop()
        if returning.get(key)
        else made("Result", f"{graph.values[key].name}/sink_port_0", (key,), ())
        for key in block.outputs
    )
    layers = _with_interface(nodes, {"Parameter": parameters, "Result": results})
    produced = {key for node in layers for key in node.outputs}
    loose = dict.fromkeys(key for node in layers for key in node.inputs if key not in produced)
    constants = [
        made("Const", value.name, (), (value.id,))._replace(attrs={"value": value.tensor})
        for value in (graph.values[key] for key in loose if key is not None)
        if value.tensor is not None
    ]
    return constants + layers


def _with_interface(nodes: Sequence[Node], waiting: Mapping[str, deque[Node]]) -> list[Node]:
    """OpenVINO orders inputs and outputs as the file does, so their layers take each other's places."""
    layers = []
    for node in nodes:
        queue = waiting.get(node.kind.name)
        if queue is None:
            layers.append(node)
        elif queue:
            layers.append(queue.popleft())
    return layers + [node for queue in waiting.values() for node in queue]


def _layer_meta(node: Node) -> LayerMeta:
    if isinstance(node.meta, LayerMeta):
        return node.meta
    return NEW_LAYER._replace(extras=extras_of(node)) if node.inherited else NEW_LAYER


def _layer_ids(nodes: Sequence[Node]) -> dict[NodeId, int]:
    """The file's own ids; new ones for new layers and for copies."""
    owners = {node.meta.id: node.id for node in reversed(nodes) if isinstance(node.meta, LayerMeta)}
    kept = {node: key for key, node in owners.items()}
    fresh = count(max(owners, default=-1) + 1)
    return {node.id: kept[node.id] if node.id in kept else next(fresh) for node in nodes}


def _port_ids(node: Node) -> tuple[Sequence[int], Sequence[int]]:
    """Of its inputs, less those omitted at the end, and its outputs. With bodies, they count from 0."""
    meta, inputs = _layer_meta(node), len(node.inputs)
    while inputs and node.inputs[inputs - 1] is None:
        inputs -= 1
    if len(meta.input_ids) == inputs and len(meta.output_ids) == len(node.outputs) and not node.bodies:
        return meta.input_ids, meta.output_ids
    return range(inputs), range(inputs, inputs + len(node.outputs))
