"""Turns `<layers>` and `<edges>` into nodes and values."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple, cast

from lxml.etree import _Element

from explorer.dialects.openvino import attributes
from explorer.dialects.openvino.attributes import UNTYPED, dtype_of, element_of
from explorer.dialects.openvino.constants import Layout, layout_of, stored_tensor
from explorer.dialects.openvino.markup import attributes_of, children, integer, source_text
from explorer.dialects.openvino.port_maps import Interface, read_port_maps
from explorer.dialects.openvino.records import (
    NO_DATA,
    PORT_MAPS,
    BlockMeta,
    Data,
    LayerMeta,
    PortMeta,
    default_name,
    op_kind,
)
from explorer.ir.records import EMPTY, Block, BlockId, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError

_LAYER_FIELDS = frozenset({"id", "name", "type", "version"})
_STRUCTURE = frozenset({*PORT_MAPS, *PORT_MAPS.values(), "back_edges"})
_UNNAMED = PortMeta(())
# Their rank depends on the contents of their second input.
_RANK_BY_AXES = ("Squeeze", "Unsqueeze", "Reduce")
_CONST_FIELDS = frozenset({"element_type", "shape", "offset", "size"})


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
        self._data, self._title = _DataReader(weights), title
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
        fed = tuple(value for node in parameters for value in node.results)
        outputs = tuple(value for node in results for value in node.inputs if value is not None)
        inputs = set(fed)
        for result, key in zip(results, outputs, strict=True):
            self.values[key] = _named_as_output(self.values[key], result, key in inputs)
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
                input_ids = _port_ids(children(child))
                if child in self._annotated_inputs:
                    input_extras = {index: _port_extras(port) for index, port in enumerate(child)}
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
            integer(element, "id"), input_ids, _port_ids(ports), data, others, extras, input_extras
        )
        outputs = self._add_values(ports, name, op, data, node, block)
        return _Layer(element, name, kind, outputs, meta, has_bodies)

    def _add_values(
        self, ports: list[_Element], layer: str, op: str, data: Data, node: NodeId, block: BlockId
    ) -> tuple[ValueId, ...]:
        values, first, attrs = self.values, len(self.values), data.decoded
        tensor = attrs["value"] if op == "Const" else None
        for index, port in enumerate(ports):
            declared, meta = _read_output(port, op, attrs)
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
                place = f"{self._title}: the edge on line {edge.sourceline}"
                raise ModelError(f"{place} is wrong: {_edge_fault(edge, layers)}") from None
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
            if _rank_is_known(node, [values[key] for key in node.inputs if key is not None]):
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


def _port_ids(ports: Iterable[_Element]) -> tuple[int, ...]:
    """Raises ValueError."""
    ids = tuple([integer(port, "id") for port in ports])
    if len(ids) > 1 and len(set(ids)) < len(ids):
        raise ValueError("two of its ports have the same id")
    return ids


def _port_extras(port: _Element) -> str:
    return "".join(source_text(child) for child in port if child.tag != "dim")


def _read_output(port: _Element, op: str, attrs: Mapping[str, Any]) -> tuple[Type, PortMeta]:
    """Raises ValueError."""
    if op == "Const":  # Its dims only repeat its data, so they are not read.
        declared = attrs["value"].type
        extras = "" if len(port) == len(declared.shape) else _port_extras(port)
    else:
        extras, dims = "", [child.text for child in children(port)]
        if None in dims:  # An element that holds other elements, or an empty <dim>.
            extras, dims = _port_extras(port), [dim.text for dim in port.iterchildren("dim")]
        declared = _port_type(port.get("precision"), *dims)
    if op == "Parameter":  # Ports lose the bounds of dims.
        dtype = dtype_of(attrs["element_type"]) if "element_type" in attrs else declared.dtype
        declared = Type(dtype, attrs.get("shape", declared.shape))
    names = attributes.parse_names(port.get("names", ""))
    return declared, PortMeta(names, extras) if names or extras else _UNNAMED


@lru_cache(maxsize=4096)
def _port_type(precision: str | None, *dims: str | None) -> Type:
    return Type(dtype_of(precision), Shape(map(attributes.parse_dim, dims)) or None)


def _rank_is_known(node: Node, inputs: Sequence[Value]) -> bool:
    """Whether a port of the node that has no dims is a scalar: an unknown rank is spelt the same."""
    if not inputs or not node.kind.version or node.bodies:
        return False
    if node.op == "ReadValue" and node.attrs.get("variable_shape", ()) != ():
        return False
    if node.op.startswith(_RANK_BY_AXES) and any(value.tensor is None for value in inputs[1:]):
        return False
    return all(value.declared.shape is not None and value.declared.shape.is_static for value in inputs)


def _named_as_output(value: Value, result: Node, is_input: bool) -> Value:
    """What a Result reads, under the name that callers know the output by. An input keeps its own."""
    own = (value.name, *value.aliases) if value.meta.names else ()
    stated = attributes.parse_names(result.meta.attributes.get("output_names", ""))
    if not own and not stated:
        return value
    # OpenVINO also lists the Result's own name, and calls a Result "<tensor>/sink_port_0".
    preferred = (
        [name for name in stated if name != result.name]
        or stated
        or [name for name in own if name == result.name.partition("/sink_port_")[0]]
    )
    names = tuple(dict.fromkeys((*([value.name] if is_input else ()), *preferred[:1], *own, *stated)))
    meta = value.meta._replace(names=value.meta.names or names)
    return value._replace(name=names[0], aliases=names[1:], meta=meta)


class _DataReader:
    """Layers that say the same share one record, and so constants with the same bytes share one tensor."""

    def __init__(self, weights: WeightFile) -> None:
        self._weights = weights
        self._known: dict[tuple[object, ...], Data] = {}

    def read(self, kind: OpKind, element: _Element) -> Data:
        """Raises ValueError."""
        items = attributes_of(element)
        key = (kind, *items)
        if (data := self._known.get(key)) is None:
            texts = dict(items)
            data = self._known[key] = Data(texts, MappingProxyType(self._decode(kind, texts, element)))
        return data

    def _decode(self, kind: OpKind, texts: dict[str, str], element: _Element) -> dict[str, Any]:
        hidden = _CONST_FIELDS if kind.name == "Const" else ()
        standard = kind.version > 0 or kind.name in ("Parameter", "ReadValue")
        decoded = {
            name: attributes.decode(name, texts[name], standard) for name in texts if name not in hidden
        }
        if kind.name == "Const":
            layout = _read_layout(texts.get("element_type", ""), texts.get("shape", "..."))
            offset, size = integer(element, "offset"), integer(element, "size")
            decoded["value"] = stored_tensor(layout, self._weights, offset, size)
        return decoded


@lru_cache(maxsize=1024)
def _read_layout(element_type: str, shape_text: str) -> Layout:
    dtype, shape = dtype_of(element_type), attributes.parse_shape(shape_text)
    sizes = tuple(dim for dim in shape or () if isinstance(dim, int))
    element = element_of(dtype) if dtype is not None else UNTYPED if 0 in sizes else None
    if element is None:
        raise ValueError(f"'{element_type[:40]}' is no element type for a constant")
    if shape is None or len(sizes) < len(shape):
        raise ValueError("a constant needs a static shape")
    return layout_of(element, sizes)
