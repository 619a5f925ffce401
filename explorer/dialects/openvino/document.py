"""The XML text of a graph. Whatever a pass left unnamed, unnumbered or untyped is made valid here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count

from explorer.dialects.openvino import attributes
from explorer.dialects.openvino.elements import dtype_of, precision_name, type_name
from explorer.dialects.openvino.markup import quoted, tag
from explorer.dialects.openvino.naming import layer_names, tensor_names
from explorer.dialects.openvino.port_maps import Interface, port_map_lines
from explorer.dialects.openvino.records import (
    DIALECT,
    PORT_MAPS,
    BlockMeta,
    Data,
    LayerMeta,
    PortMeta,
    op_kind,
    version_text,
)
from explorer.ir.dtypes import same_dtype
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, MAIN, BlockId, Node, NodeId, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE, Type

_NEW_LAYER = LayerMeta(-1, (), (), Data(EMPTY, EMPTY), EMPTY, "", EMPTY)
_NOT_DATA = frozenset({*PORT_MAPS.values(), "back_edges"})


class Document:
    def __init__(self, graph: Graph, place: Callable[[Tensor], tuple[int, int]]) -> None:
        self._graph, self._place = graph, place
        self._port_texts: dict[tuple[Type, str], tuple[str, str]] = {}

    def text(self) -> str:
        meta = self._graph.main.meta
        stated = meta.attributes if isinstance(meta, BlockMeta) else {"name": "", "version": "11"}
        net = tag("net", {**stated, "name": self._graph.header.name})
        lines, _ = self._block_lines(MAIN, "\t")
        return "\n".join(['<?xml version="1.0"?>', f"{net}>", *lines, "</net>", ""])

    def _block_lines(self, block: BlockId, indent: str) -> tuple[list[str], Interface]:
        nodes = self._layers(block)
        ids, titles = _layer_ids(nodes), layer_names(nodes)
        names = tensor_names(self._graph, block, nodes, titles)
        ports = {node.id: _port_ids(node) for node in nodes}
        ends = {
            value: f'from-layer="{ids[node.id]}" from-port="{port}"'
            for node in nodes
            for value, port in zip(node.outputs, ports[node.id][1], strict=True)
            if value is not None
        }
        layers, edges = [f"{indent}<layers>"], [f"{indent}<edges>"]
        for node in nodes:
            layers += self._layer_lines(
                node, ids[node.id], titles[node.id], ports[node.id], names, indent + "\t"
            )
            for value, port in zip(node.inputs, ports[node.id][0], strict=False):
                if value not in ends:
                    raise ValueError(f"input {port} of {node.label} comes from no layer of the same graph")
                edges.append(f'{indent}\t<edge {ends[value]} to-layer="{ids[node.id]}" to-port="{port}" />')
        interface = Interface(
            *([ids[node.id] for node in nodes if node.op == op] for op in ("Parameter", "Result"))
        )
        meta = self._graph.blocks[block].meta
        extras = [indent + meta.extras] if isinstance(meta, BlockMeta) and meta.extras else []
        return [*layers, f"{indent}</layers>", *edges, f"{indent}</edges>", *extras], interface

    def _layers(self, key: BlockId) -> list[Node]:
        """The block's nodes, with one Parameter an input and one Result an output, in the block's order."""
        graph, block = self._graph, self._graph.blocks[key]
        fresh = count(-1, -1)

        def made(op: str, name: str, inputs: tuple[ValueId, ...], outputs: tuple[ValueId, ...]) -> Node:
            return Node(next(fresh), name, op_kind(op, "opset1"), inputs, outputs)

        nodes = sorted(graph.order(key), key=lambda node: node.position)
        markers: dict[ValueId | None, list[Node]] = {}
        for node in reversed(nodes):
            if node.op == "Result":
                markers.setdefault(node.inputs[0], []).append(node)
        parameters = {node.outputs[0]: node for node in nodes if node.op == "Parameter"}
        queues = {
            "Parameter": [
                parameters.get(value) or made("Parameter", graph.values[value].name, (), (value,))
                for value in reversed(block.inputs)
            ],
            "Result": [
                markers[value].pop()
                if markers.get(value)
                else made("Result", f"{graph.values[value].name}/sink_port_0", (value,), ())
                for value in block.outputs
            ][::-1],
        }
        # OpenVINO orders the interface as the file does, so its layers take each other's places.
        layers = [
            queues[node.op].pop() if node.op in queues else node
            for node in nodes
            if queues.get(node.op, True)
        ]
        produced = {None, *block.inputs, *(value for node in layers for value in node.outputs)}
        read = dict.fromkeys((*(value for node in layers for value in node.inputs), *block.outputs))
        loose = [graph.values[value] for value in read if value is not None and value not in produced]
        consts = [
            made("Const", value.name, (), (value.id,))._replace(attrs={"value": value.tensor})
            for value in loose
            if value.tensor is not None
        ]
        return [*consts, *layers, *reversed(queues["Parameter"]), *reversed(queues["Result"])]

    def _layer_lines(
        self,
        node: Node,
        key: int,
        title: str,
        ports: tuple[Sequence[int], Sequence[int]],
        names: Mapping[ValueId, tuple[str, ...]],
        indent: str,
    ) -> Iterator[str]:
        if node.kind.dialect != DIALECT:
            raise ValueError(f"{node.label} is an op of the {node.kind.dialect} dialect")
        meta, inner = _meta(node), indent + "\t"
        fields = {"id": key, "name": title, "type": node.op}
        if version := version_text(node.kind):
            fields["version"] = version
        fields |= meta.attributes
        if "output_names" in fields and node.inputs and node.inputs[0] is not None:
            stated, current = attributes.parse_names(str(fields["output_names"])), names[node.inputs[0]]
            fields["output_names"] = attributes.names_text([n for n in stated if n in current] or current[:1])
        yield f"{indent}{tag('layer', fields)}>"
        if data := self._data(node, meta.data):
            yield f"{inner}{tag('data', data)} />"
        if meta.extras:
            yield inner + meta.extras
        if ports[0]:
            yield f"{inner}<input>"
            for index, port in enumerate(ports[0]):
                yield self._port(port, node.inputs[index], (), meta.input_extras.get(index, ""), inner + "\t")
            yield f"{inner}</input>"
        if ports[1]:
            yield f"{inner}<output>"
            for port, value in zip(ports[1], node.outputs, strict=True):
                stored = None if value is None else self._graph.values[value].meta
                extras = stored.extras if isinstance(stored, PortMeta) else ""
                yield self._port(port, value, () if value is None else names[value], extras, inner + "\t")
            yield f"{inner}</output>"
        if node.bodies:
            bodies = {name: self._block_lines(block, inner + "\t") for name, block in node.bodies.items()}
            interfaces = {name: interface for name, (_, interface) in bodies.items()}
            yield from (inner + line for line in port_map_lines(node.attrs, interfaces, len(ports[0])))
            for name, (lines, _) in bodies.items():
                yield from (f"{inner}<{name}>", *lines, f"{inner}</{name}>")
        yield f"{indent}</layer>"

    def _data(self, node: Node, stored: Data) -> dict[str, object]:
        texts: dict[str, object] = {}
        for name, value in node.attrs.items():
            if name in stored.texts and stored.decoded.get(name, stored) is value:
                texts[name] = stored.texts[name]
            elif not (node.bodies and name in _NOT_DATA) and not isinstance(value, Tensor):
                texts[name] = attributes.encode(name, value)
        if node.op == "Const":
            return self._const_data(node.attrs["value"]) | texts
        if node.op == "Parameter" and node.outputs[0] is not None:
            # Input shapes that inference was given have shaped every later step, so they are saved.
            known = self._graph.type(node.outputs[0])
            given = node.block == MAIN and known != UNKNOWN_TYPE
            shape = attributes.shape_text(known.shape)
            if "shape" not in texts or (given and shape != attributes.shape_text(node.attrs["shape"])):
                texts["shape"] = shape
            stated = texts.get("element_type")
            if stated is None or (given and not same_dtype(dtype_of(stated), known.dtype)):
                texts["element_type"] = type_name(known.dtype)
        return texts

    def _const_data(self, tensor: Tensor) -> dict[str, object]:
        offset, size = self._place(tensor)
        shape = attributes.shape_text(tensor.shape)
        return {"element_type": type_name(tensor.dtype), "shape": shape, "offset": offset, "size": size}

    def _port(self, port: int, value: ValueId | None, names: Sequence[str], extras: str, indent: str) -> str:
        known = UNKNOWN_TYPE if value is None else self._graph.type(value)
        if known == UNKNOWN_TYPE and (tensor := self._graph.constant(value)) is not None:
            known = tensor.type
        texts = self._port_texts.get((known, indent))
        if texts is None:
            sizes = (dim if isinstance(dim, int) else -1 for dim in known.shape or ())
            dims = "".join(f"\n{indent}\t<dim>{size}</dim>" for size in sizes)
            texts = self._port_texts[known, indent] = quoted(precision_name(known.dtype)), dims
        start = f'{indent}<port id="{port}" precision={texts[0]}'
        if names:
            start += f" names={quoted(attributes.names_text(names))}"
        content = f"{texts[1]}\n{indent}\t{extras}" if extras else texts[1]
        return f"{start}>{content}\n{indent}</port>" if content else f"{start} />"


def _meta(node: Node) -> LayerMeta:
    return node.meta if isinstance(node.meta, LayerMeta) else _NEW_LAYER


def _layer_ids(nodes: Sequence[Node]) -> dict[NodeId, int]:
    """The file's own ids; new ones for new layers and for copies."""
    owners = {_meta(node).id: node.id for node in reversed(nodes) if _meta(node) is not _NEW_LAYER}
    kept = {node: key for key, node in owners.items()}
    fresh = count(max(owners, default=-1) + 1)
    return {node.id: kept[node.id] if node.id in kept else next(fresh) for node in nodes}


def _port_ids(node: Node) -> tuple[Sequence[int], Sequence[int]]:
    meta, inputs = _meta(node), len(node.inputs)
    while inputs and node.inputs[inputs - 1] is None:
        inputs -= 1
    if (len(meta.input_ids), len(meta.output_ids)) == (inputs, len(node.outputs)) and not node.bodies:
        return meta.input_ids, meta.output_ids
    return range(inputs), range(inputs, inputs + len(node.outputs))
