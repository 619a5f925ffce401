"""OpenVINO's ops take any float type, and a few name it in an attribute."""

from lxml import etree

from explorer.dialects.openvino.attributes import dtype_of, type_name
from explorer.dialects.openvino.markup import source_text
from explorer.dialects.openvino.notes import extras_of
from explorer.dialects.openvino.ops import detection
from explorer.dialects.openvino.records import NEW_LAYER, LayerMeta, PortLink, Slicing
from explorer.ir.dtypes import DType, same_dtype
from explorer.ir.records import Node
from explorer.ir.tensor import Tensor
from explorer.passes.float_types import Ports

BODIES_CAPTURE = False

_TYPE_ATTRIBUTES = "destination_type", "output_type", "element_type", "variable_type"
# Some results of these are f32 whatever they read. The other takes its types from the file.
_FIXED = frozenset({*detection.ROWS, "ConvertPromoteTypes"})


def ports(node: Node, dtype: DType) -> Ports | None:
    is_fixed = node.op in _FIXED or node.op.startswith("ExperimentalDetectron")
    return None if is_fixed else Ports(range(len(node.inputs)), range(len(node.outputs)))


def retyped(node: Node, old: DType, new: DType) -> Node:
    named = [name for name in _TYPE_ATTRIBUTES if same_dtype(dtype_of(node.attrs.get(name)), old)]
    return node._replace(attrs={**node.attrs, **dict.fromkeys(named, type_name(new))}) if named else node


def holding(node: Node, tensor: Tensor) -> Node:
    return node._replace(attrs={**node.attrs, "value": tensor})


def stacking(loop: Node, returned: int) -> Node:
    links, link = loop.attrs["port_map"], PortLink(len(loop.outputs) - 1, returned, Slicing(axis=0))
    return loop._replace(attrs={**loop.attrs, "port_map": links._replace(outputs=(*links.outputs, link))})


def kept_wide(node: Node) -> Node:
    """A device that computes in f16 narrows every layer that is not marked as precise."""
    layer = etree.fromstring(f"<layer>{extras_of(node)}</layer>")
    if (info := layer.find("rt_info")) is None:
        info = etree.SubElement(layer, "rt_info")
    if info.find("attribute[@name='precise']") is None:
        etree.SubElement(info, "attribute", name="precise", version="0")
    meta = node.meta if isinstance(node.meta, LayerMeta) else NEW_LAYER
    marked = meta._replace(extras="".join(map(source_text, layer)))
    return node._replace(inherited=(marked,)) if meta is NEW_LAYER else node._replace(meta=marked)
