"""Turns `<layers>` and `<edges>` into nodes and values."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, cast

from lxml.etree import _Element

from explorer.dialects.openvino.data import DataReader
from explorer.dialects.openvino.markup import attributes_of, children, integer, source_text
from explorer.dialects.openvino.port_maps import Interface, read_port_maps
from explorer.dialects.openvino.ports import (
    named_as_output,
    port_extras,
    port_ids,
    rank_is_known,
    read_output,
)
from explorer.dialects.openvino.records import NO_DATA, PORT_MAPS, BlockMeta, LayerMeta, default_name, op_kind
from explorer.ir.records import EMPTY, Block, BlockId, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError

_LAYER_FIELDS = frozenset({"id", "name", "type", "version"})
_STRUCTURE = frozenset({*PORT_MAPS, *PORT_MAPS.values(), "back_edges"})


class _Layer(NamedTuple):
    """A layer whose inputs are not yet connected."""

    element: _Element
    name: str
    kind: OpKind
    outputs: tuple[ValueId, ...]
    meta: LayerMeta
    has_bodies: bool


class LayerReader:
    """Collects the records of one model."""

    def __init__(self, root: _Element, weights: WeightFile, title: str) -> None:
        self.nodes: list[Node] = []
        self.values: list[Value] = []
        self.blocks: list[Block] = []
        self._data, self._title = DataReader(weights), title
        # Input ports repeat what outputs say, so only those that hold something more are looked into.
        annotated = root.xpath(".//layers/layer/input[port/*[not(self::dim)]]")
        self._annotated_inputs = set(cast(list[_Element], annotated))

    def read_block(self, element: _Element, name: str, owner: NodeId | None) -> tuple[BlockId, Interface]:
        """Bodies recurse, but the XML parser has already limited how deep they nest."""
        block, first = len(self.blocks), len(self.nodes)
        self.blocks.append(Block(block))
        layers = self._read_layers(element, block)
        self._add_nodes(layers, self._read_edges(element, layers), block)
        nodes = self.nodes[first:]
        for node, layer in zip(nodes, layers.values(), strict=True):
            if layer.has_bodies:
                self._read_bodies(node, layer.element)
            self._mark_scalars(self.nodes[node.id])
        parameters = [node for node in nodes if node.kind.name == "Parameter"]
        results = [node for node in nodes if node.kind.name == "Result"]
        fed = tuple(value for node in parameters for value in node.outputs if value is not None)
        outputs = tuple(value for node in results for value in node.inputs if value is not None)
        inputs = set(fed)
        for result, key in zip(results, outputs, strict=True):
            self.values[key] = named_as_output(self.values[key], result, key in inputs)
        extras = "".join(source_text(child) for child in element if child.tag not in ("layers", "edges"))
        meta = BlockMeta(dict(attributes_of(element)), extras)
        self.blocks[block] = Block(block, name, fed, outputs, owner, meta)
        return block, Interface([node.meta.id for node in parameters], [node.meta.id for node in results])

    def _read_layers(self, element: _Element, block: BlockId) -> dict[int, _Layer]:
        """By their ids in the file."""
        if element.find("layers") is None:
            raise ModelError(f"{self._title}: <{element.tag}> on line {element.sourceline} has no <layers>")
        layers: dict[int, _Layer] = {}
        for node, child in enumerate(element.iterfind("layers/layer"), len(self.nodes)):
            try:
                layer = self._read_layer(child, node, block)
            except ValueError as error:
                raise self._refusal(child, error) from error
            if (earlier := layers.setdefault(layer.meta.id, layer)) is not layer:
                raise self._refusal(child, f"its id {layer.meta.id} is also that of '{earlier.name}'")
        return layers

    def _read_layer(self, element: _Element, node: NodeId, block: BlockId) -> _Layer:
        name, op = element.get("name", ""), element.get("type")
        if not op:
            raise ValueError("it has no type")
        kind = op_kind(op, element.get("version", ""))
        data, extras, has_bodies = NO_DATA, "", False
        input_ids: tuple[int, ...] = ()
        input_extras: Mapping[int, str] = EMPTY
        ports: list[_Element] = []
        for child in children(element):
            tag = child.tag
            if tag == "output":
                ports = children(child)
            elif tag == "data":
                data = self._data.read(kind, child)
            elif tag == "input":
                input_ids = port_ids(children(child))
                if child in self._annotated_inputs:
                    input_extras = {index: port_extras(port) for index, port in enumerate(child)}
            elif tag in _STRUCTURE:
                has_bodies = True
            else:
                extras += source_text(child)
        if op in ("Parameter", "Const"):
            if input_ids or len(ports) != 1 or data is NO_DATA:
                raise ValueError("it should have a <data> element, one output and no input")
        elif op == "Result" and len(input_ids) != 1:
            raise ValueError("it should have one input")
        others = EMPTY
        if not _LAYER_FIELDS.issuperset(element.keys()):
            others = {key: text for key, text in attributes_of(element) if key not in _LAYER_FIELDS}
        meta = LayerMeta(
            integer(element, "id"), input_ids, port_ids(ports), data, others, extras, input_extras
        )
        outputs = self._add_values(ports, name, op, data.decoded, node, block)
        return _Layer(element, name, kind, outputs, meta, has_bodies)

    def _add_values(
        self,
        ports: list[_Element],
        layer: str,
        op: str,
        attrs: Mapping[str, Any],
        node: NodeId,
        block: BlockId,
    ) -> tuple[ValueId, ...]:
        values, first = self.values, len(self.values)
        tensor = attrs["value"] if op == "Const" else None
        for index, port in enumerate(ports):
            declared, meta = read_output(port, op, attrs)
            default = default_name(layer, index, len(ports))
            names = meta.names or (default,)
            if default in names[1:]:  # Of several names, the layer's own is the one that people know.
                names = (default, *(name for name in names if name != default))
            values.append(
                Value(first + index, names[0], node, block, declared, tensor, False, names[1:], meta)
            )
        return tuple(range(first, len(values)))

    def _read_edges(self, element: _Element, layers: Mapping[int, _Layer]) -> dict[tuple[int, int], ValueId]:
        """The value that reaches each (layer id, input port id)."""
        sources: dict[tuple[int, int], ValueId] = {}
        for edge in element.iterfind("edges/edge"):
            get = edge.get
            try:
                source = layers[int(get("from-layer", ""))]
                key, port = int(get("to-layer", "")), int(get("to-port", ""))
                value = source.outputs[source.meta.output_ids.index(int(get("from-port", "")))]
                if port not in layers[key].meta.input_ids or sources.setdefault((key, port), value) != value:
                    raise ValueError
            except (KeyError, ValueError):
                fault = _edge_fault(edge, layers)
                raise ModelError(
                    f"{self._title}: the edge on line {edge.sourceline} is wrong: {fault}"
                ) from None
        return sources

    def _add_nodes(
        self, layers: Mapping[int, _Layer], sources: Mapping[tuple[int, int], ValueId], block: BlockId
    ) -> None:
        nodes = self.nodes
        for position, (element, name, kind, outputs, meta, _) in enumerate(layers.values()):
            inputs = tuple([sources.get((meta.id, port)) for port in meta.input_ids])
            if None in inputs:
                port = meta.input_ids[inputs.index(None)]
                raise self._refusal(element, f"no edge leads to its input port {port}")
            attrs = meta.data.decoded
            nodes.append(Node(len(nodes), name, kind, inputs, outputs, attrs, block, position, meta=meta))

    def _read_bodies(self, node: Node, element: _Element) -> None:
        blocks, interfaces = {}, {}
        for body in element.iterchildren(*PORT_MAPS):
            if body.tag in blocks:
                raise self._refusal(element, f"it has two <{body.tag}> elements")
            blocks[body.tag], interfaces[body.tag] = self.read_block(body, body.tag, node.id)
        try:
            maps = read_port_maps(element, interfaces, len(node.inputs), len(node.outputs))
        except ValueError as error:
            raise self._refusal(element, error) from error
        self.nodes[node.id] = node._replace(
            attrs=MappingProxyType({**node.attrs, **maps}), bodies=MappingProxyType(blocks)
        )

    def _mark_scalars(self, node: Node) -> None:
        values = self.values
        for value in [values[key] for key in node.outputs if key is not None]:
            # A port with no element type either says nothing at all: it was saved before any inference.
            if value.declared.shape is not None or value.declared.dtype is None:
                continue
            if rank_is_known(node, [values[key] for key in node.inputs if key is not None]):
                values[value.id] = value._replace(declared=Type(value.declared.dtype, Shape()))

    def _refusal(self, layer: _Element, cause: object) -> ModelError:
        label = f"{layer.get('type') or 'layer'} '{layer.get('name', '')}'"
        return ModelError(f"{self._title}: {label} on line {layer.sourceline}: {cause}")


def _edge_fault(edge: _Element, layers: Mapping[int, _Layer]) -> str:
    for end, side in ("from", "output"), ("to", "input"):
        try:
            key, port = integer(edge, f"{end}-layer"), integer(edge, f"{end}-port")
        except ValueError as error:
            return str(error)
        if key not in layers:
            return f"there is no layer with id {key}"
        layer = layers[key]
        if port not in (layer.meta.output_ids if end == "from" else layer.meta.input_ids):
            return f"{layer.kind.name} '{layer.name}' has no {side} port {port}"
    return f"another edge already leads to port {port} of {layer.kind.name} '{layer.name}'"
