"""Reading `<port>` elements: their ids, and the type and names of an output's value."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from lxml.etree import _Element

from explorer.dialects.openvino import attributes
from explorer.dialects.openvino.elements import dtype_of
from explorer.dialects.openvino.markup import children, integer, source_text
from explorer.dialects.openvino.records import PortMeta
from explorer.ir.records import Node, Value
from explorer.ir.types import Shape, Type

_UNNAMED = PortMeta(())
# Their rank depends on the contents of their second input.
_RANK_BY_AXES = ("Squeeze", "Unsqueeze", "Reduce")


def port_ids(ports: Iterable[_Element]) -> tuple[int, ...]:
    """Raises ValueError."""
    ids = tuple([integer(port, "id") for port in ports])
    if len(ids) > 1 and len(set(ids)) < len(ids):
        raise ValueError("two of its ports have the same id")
    return ids


def port_extras(port: _Element) -> str:
    return "".join(source_text(child) for child in port if child.tag != "dim")


def read_output(port: _Element, op: str, attrs: Mapping[str, Any]) -> tuple[Type, PortMeta]:
    """Raises ValueError."""
    if op == "Const":  # Its dims only repeat its data, so they are not read.
        declared = attrs["value"].type
        extras = "" if len(port) == len(declared.shape) else port_extras(port)
    else:
        extras, dims = "", [child.text for child in children(port)]
        if None in dims:  # An element that holds other elements, or an empty <dim>.
            extras, dims = port_extras(port), [dim.text for dim in port.iterchildren("dim")]
        declared = _port_type(port.get("precision"), *dims)
    if op == "Parameter":  # Ports lose the bounds of dims.
        dtype = dtype_of(attrs["element_type"]) if "element_type" in attrs else declared.dtype
        declared = Type(dtype, attrs.get("shape", declared.shape))
    names = attributes.parse_names(port.get("names", ""))
    return declared, PortMeta(names, extras) if names or extras else _UNNAMED


@lru_cache(maxsize=4096)
def _port_type(precision: str | None, *dims: str | None) -> Type:
    return Type(dtype_of(precision), Shape(map(attributes.parse_dim, dims)) or None)


def rank_is_known(node: Node, inputs: Sequence[Value]) -> bool:
    """Whether a port of the node that has no dims is a scalar: an unknown rank is spelt the same."""
    if not inputs or not node.kind.version or node.bodies:
        return False
    if node.op == "ReadValue" and node.attrs.get("variable_shape", ()) != ():
        return False
    if node.op.startswith(_RANK_BY_AXES) and any(value.tensor is None for value in inputs[1:]):
        return False
    return all(value.declared.shape is not None and value.declared.shape.is_static for value in inputs)


def named_as_output(value: Value, result: Node, is_input: bool) -> Value:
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
