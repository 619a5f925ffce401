"""Turns `<layers>` and `<edges>` into nodes and values."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, cast

from lxml.etree import _Element

from explorer.dialects.openvino import attributes, constants
from explorer.dialects.openvino.elements import UNTYPED, dtype_of, element_of
from explorer.dialects.openvino.markup import attributes_of, integer, source_text
from explorer.dialects.openvino.port_maps import Interface, read_port_maps
from explorer.dialects.openvino.records import (
    PORT_MAPS,
    BlockMeta,
    Data,
    LayerMeta,
    PortMeta,
    default_name,
    op_kind,
)
from explorer.ir.errors import ModelError
from explorer.ir.records import EMPTY, Block, BlockId, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile

_NO_DATA = Data(EMPTY, EMPTY)
_UNNAMED = PortMeta(())
_LAYER_FIELDS = frozenset({"id", "name", "type", "version"})
_STRUCTURE = frozenset({*PORT_MAPS, *PORT_MAPS.values(), "back_edges"})
_CONST_FIELDS = frozenset({"element_type", "shape", "offset", "size"})
# Their rank depends on the contents of their second input.
_RANK_BY_AXES = ("Squeeze", "Unsqueeze", "Reduce")


class _Layer(NamedTuple):
    """A layer whose inputs are not yet connected."""

    element: _Element
    name: str
    kind: OpKind
    outputs: tuple[ValueId, ...]
    meta: LayerMeta
    has_bodies: bool


class LayerReader:
    """Collects the records of one model. Equal attributes, types and constants are shared."""

    def __init__(self, root: _Element, weights: WeightFile, title: str) -> None:
        self.nodes: list[Node] = []
        self.values: list[Value] = []
        self.blocks: list[Block] = []
        self._weights, self._title = weights, title
        self._data: dict[tuple[object, ...], Data] = {}
        self._types: dict[tuple[str | None, ...], Type] = {}
        self._port_ids: dict[tuple[str | None, ...], tuple[int, ...]] = {}
        # Input ports repeat what outputs say, so only those that hold something more are looked into.
        annotated = root.xpath(".//layers/layer/input[port/*[not(self::dim)]]")
        self._annotated_inputs = set(cast(list[_Element], annotated))

    def read_block(self, element: _Element, name: str, owner: NodeId | None) -> tuple[BlockId, Interface]:
        """Bodies recurse, but the XML parser has already limited how deep they nest."""
        block, first = len(self.blocks), len(self.nodes)
        self.blocks.append(Block(block))
        if element.find("layers") is None:
            raise ModelError(f"{self._title}: <{element.tag}> on line {element.sourceline} has no <layers>")
        layers: dict[int, _Layer] = {}
        try:
            for child in element.iterfind("layers/layer"):
                layer = self._read_layer(child, first + len(layers), block)
                if layers.setdefault(layer.meta.id, layer) is not layer:
                    raise ValueError(f"its id {layer.meta.id} is also that of '{layers[layer.meta.id].name}'")
        except ValueError as error:
            raise self._refusal(child, error) from error
        sources = self._read_edges(element, layers)
        for position, (key, layer) in enumerate(layers.items()):
            inputs = tuple([sources.get((key, port)) for port in layer.meta.input_ids])
            if None in inputs:
                port = layer.meta.input_ids[inputs.index(None)]
                raise self._refusal(layer.element, f"no edge leads to its input port {port}")
            attrs = layer.meta.data.decoded
            self.nodes.append(
                Node(first + position, layer.name, layer.kind, inputs, layer.outputs, attrs, block, position,
                     EMPTY, (), layer.meta)
            )  # fmt: skip
        nodes = self.nodes[first:]
        for node, layer in zip(nodes, layers.values(), strict=True):
            if layer.has_bodies:
                self._read_bodies(node, layer.element)
        self._mark_scalars(nodes)
        parameters = [node for node in nodes if node.kind.name == "Parameter"]
        results = [node for node in nodes if node.kind.name == "Result"]
        for result in results:
            self._name_output(result)
        fed = tuple(value for node in parameters for value in node.outputs if value is not None)
        outputs = tuple(value for node in results for value in node.inputs if value is not None)
        extras = "".join(source_text(child) for child in element if child.tag not in ("layers", "edges"))
        meta = BlockMeta(dict(attributes_of(element)), extras)
        self.blocks[block] = Block(block, name, fed, outputs, owner, meta)
        return block, Interface([node.meta.id for node in parameters], [node.meta.id for node in results])

    def _read_layer(self, element: _Element, node: NodeId, block: BlockId) -> _Layer:
        name, op = element.get("name", ""), element.get("type")
        if not op:
            raise ValueError("it has no type")
        kind = op_kind(op, element.get("version", ""))
        data, extras, has_bodies = _NO_DATA, "", False
        input_ids: tuple[int, ...] = ()
        input_extras: Mapping[int, str] = EMPTY
        ports: list[_Element] = []
        for child in element:
            tag = child.tag
            if tag == "output":
                ports = list(child)
            elif tag == "data":
                data = self._read_data(kind, child)
            elif tag == "input":
                input_ids = self._read_port_ids(list(child))
                if self._annotated_inputs and child in self._annotated_inputs:
                    input_extras = {index: _port_extras(port) for index, port in enumerate(child)}
            elif tag in _STRUCTURE:
                has_bodies = True
            else:
                extras += source_text(child)
        if op in ("Parameter", "Const"):
            if input_ids or len(ports) != 1 or data is _NO_DATA:
                raise ValueError("it should have a <data> element, one output and no input")
        elif op == "Result" and len(input_ids) != 1:
            raise ValueError("it should have one input")
        first = len(self.values)
        for index, port in enumerate(ports):
            self._read_value(port, default_name(name, index, len(ports)), node, block, op, data.decoded)
        others = EMPTY
        if not _LAYER_FIELDS.issuperset(element.keys()):
            others = {key: text for key, text in attributes_of(element) if key not in _LAYER_FIELDS}
        meta = LayerMeta(
            integer(element, "id"), input_ids, self._read_port_ids(ports), data, others, extras, input_extras
        )
        return _Layer(element, name, kind, tuple(range(first, len(self.values))), meta, has_bodies)

    def _read_port_ids(self, ports: list[_Element]) -> tuple[int, ...]:
        texts = tuple([port.get("id") for port in ports])
        ids = self._port_ids.get(texts)
        if ids is None:
            ids = self._port_ids[texts] = tuple(integer(port, "id") for port in ports)
            if len(set(ids)) < len(ids):
                raise ValueError("two of its ports have the same id")
        return ids

    def _read_data(self, kind: OpKind, element: _Element) -> Data:
        items = attributes_of(element)
        key = (kind, *items)
        data = self._data.get(key)
        if data is None:
            texts = dict(items)
            hidden = _CONST_FIELDS if kind.name == "Const" else ()
            standard = kind.version > 0 or kind.name in ("Parameter", "ReadValue")
            decoded = {
                name: attributes.decode(name, text, standard) for name, text in items if name not in hidden
            }
            if kind.name == "Const":
                decoded["value"] = self._read_tensor(element)
            data = self._data[key] = Data(texts, MappingProxyType(decoded))
        return data

    def _read_tensor(self, data: _Element) -> Tensor:
        dtype, shape = dtype_of(data.get("element_type")), attributes.parse_shape(data.get("shape", "..."))
        sizes = tuple(dim for dim in shape or () if isinstance(dim, int))
        element = element_of(dtype) if dtype is not None else UNTYPED if 0 in sizes else None
        if element is None:
            raise ValueError(f"'{data.get('element_type', '')[:40]}' is no element type for a constant")
        if shape is None or len(sizes) < len(shape):
            raise ValueError("a constant needs a static shape")
        return constants.stored_tensor(
            element, sizes, self._weights, integer(data, "offset"), integer(data, "size")
        )

    def _read_value(
        self, port: _Element, name: str, node: NodeId, block: BlockId, op: str, attrs: Mapping[str, Any]
    ) -> None:
        tensor, extras = None, ""
        if op == "Const":
            tensor = attrs["value"]
            declared = tensor.type
            if len(port) != len(tensor.shape):
                extras = _port_extras(port)
        else:
            texts = [child.text for child in port]
            if None in texts:  # An element that holds other elements, or an empty <dim>.
                extras, texts = _port_extras(port), [dim.text for dim in port.iterchildren("dim")]
            key = (port.get("precision"), *texts)
            declared = self._types.get(key) or self._types.setdefault(
                key, Type(dtype_of(key[0]), Shape(map(attributes.parse_dim, texts)) or None)
            )
            if op == "Parameter":  # Ports lose the bounds of dims.
                dtype = dtype_of(attrs["element_type"]) if "element_type" in attrs else declared.dtype
                declared = Type(dtype, attrs.get("shape", declared.shape))
        names = attributes.parse_names(port.get("names", ""))
        meta = PortMeta(names, extras) if names or extras else _UNNAMED
        if len(names) > 1 and name in names:
            names = (name, *(other for other in names if other != name))
        self.values.append(
            Value(
                len(self.values),
                names[0] if names else name,
                node,
                block,
                declared,
                tensor,
                False,
                names[1:],
                meta,
            )
        )

    def _read_edges(self, element: _Element, layers: Mapping[int, _Layer]) -> dict[tuple[int, int], ValueId]:
        """The value that reaches each (layer id, input port id)."""
        sources: dict[tuple[int, int], ValueId] = {}
        for edge in element.iterfind("edges/edge"):
            get = edge.get
            try:
                source, key, port = (
                    layers[int(get("from-layer", ""))],
                    int(get("to-layer", "")),
                    int(get("to-port", "")),
                )
                value = source.outputs[source.meta.output_ids.index(int(get("from-port", "")))]
                if port not in layers[key].meta.input_ids or sources.setdefault((key, port), value) != value:
                    raise ValueError
            except (KeyError, ValueError):
                fault = _edge_fault(edge, layers)
                raise ModelError(
                    f"{self._title}: the edge on line {edge.sourceline} is wrong: {fault}"
                ) from None
        return sources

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

    def _mark_scalars(self, nodes: list[Node]) -> None:
        """A port without dims is a scalar or has an unknown rank. Static inputs rule the second out."""
        values = self.values
        for node in nodes:
            for output in node.outputs:
                if output is None or values[output].declared.shape is not None:
                    continue
                inputs = [values[value] for value in node.inputs if value is not None]
                if not inputs or not node.kind.version or self.nodes[node.id].bodies:
                    continue
                if node.op == "ReadValue" and node.attrs.get("variable_shape", ()) != ():
                    continue
                if node.op.startswith(_RANK_BY_AXES) and any(value.tensor is None for value in inputs[1:]):
                    continue
                if all(
                    value.declared.shape is not None and value.declared.shape.is_static for value in inputs
                ):
                    values[output] = values[output]._replace(
                        declared=Type(values[output].declared.dtype, Shape())
                    )

    def _name_output(self, result: Node) -> None:
        """Of a tensor's names, the one that callers know the output by comes first."""
        assert result.inputs[0] is not None
        value = self.values[result.inputs[0]]
        stated = attributes.parse_names(result.meta.attributes.get("output_names", ""))
        known = (value.name, *value.aliases) if value.meta.names else ()
        wanted = [name for name in stated if name != result.name] or stated
        wanted = wanted or [name for name in known if name == result.name.partition("/sink_port_")[0]]
        names = list(dict.fromkeys((*wanted[:1], *known, *stated)))
        if names and self.nodes[value.producer or 0].op == "Parameter":
            names = list(dict.fromkeys((value.name, *names)))
        if names:
            meta = value.meta._replace(names=value.meta.names or tuple(names))
            self.values[value.id] = value._replace(name=names[0], aliases=tuple(names[1:]), meta=meta)

    def _refusal(self, layer: _Element, cause: object) -> ModelError:
        label = f"{layer.get('type') or 'layer'} '{layer.get('name', '')}'"
        return ModelError(f"{self._title}: {label} on line {layer.sourceline}: {cause}")


def _port_extras(port: _Element) -> str:
    return "".join(source_text(child) for child in port if child.tag != "dim")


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
