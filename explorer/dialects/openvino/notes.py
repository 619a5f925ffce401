"""What OpenVINO IR says beside the computation: runtime info and quantisation."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from lxml import etree

from explorer.dialects.openvino.markup import attributes_of, source_text
from explorer.dialects.openvino.records import LayerMeta
from explorer.ir.dtypes import Array, bit_width
from explorer.ir.graph import GraphReader
from explorer.ir.provenance import Provenance, metas_of
from explorer.ir.quantization import Quantization, numbers, quantization, stated_quantization
from explorer.ir.records import Node, ValueId

# These say what one kind of layer is for, and would be untrue of any other.
_ONLY_FOR = {
    "decompression": ("Convert",),
    "old_api_map_order": ("Parameter", "Result"),
    "old_api_map_element_type": ("Parameter",),
}


def extras_of(node: Node) -> str:
    """A layer's runtime info. A new one takes over that of those which it stands for."""
    if isinstance(node.meta, LayerMeta):
        return node.meta.extras
    return _merged(node.op, *(each.extras for each in metas_of(node, LayerMeta) if each.extras))


def provenance(node: Node) -> Provenance:
    layer = etree.fromstring(f"<layer>{extras_of(node)}</layer>")
    return Provenance({name: text for info in layer.iterfind("rt_info") for name, text in _entries(info)})


def _entries(parent: etree._Element, prefix: str = "") -> Iterator[tuple[str, str]]:
    for entry in parent.iterfind("*"):
        fields = dict(attributes_of(entry))
        name = prefix + fields.pop("name", str(entry.tag))
        if len(entry):
            yield from _entries(entry, f"{name}/")
        else:
            others = (f"{key}={each}" for key, each in fields.items() if key != "version")
            yield name, fields.get("value", ", ".join(others))


@lru_cache(maxsize=256)
def _merged(op: str, *extras: str) -> str:
    entries: dict[tuple[str, str], etree._Element] = {}
    for entry in etree.fromstring(f"<layer>{''.join(extras)}</layer>").iterfind("rt_info/*"):
        name = entry.get("name", "")
        if op in _ONLY_FOR.get(name, (op,)):
            first = entries.setdefault((entry.tag, name), entry)
            if name == "fused_names":
                fused = (each.strip() for one in (first, entry) for each in one.get("value", "").split(","))
                first.set("value", ", ".join(sorted(set(filter(None, fused)))))
    return f"<rt_info>{''.join(map(source_text, entries.values()))}</rt_info>" if entries else ""


def quantization_of(graph: GraphReader, value: ValueId) -> Quantization | None:
    """Of a FakeQuantize's result, or of a compressed weight."""
    tensor = graph.constant(value)
    is_compressed = tensor is not None and tensor.dtype.kind != "b" and bit_width(tensor.dtype) <= 8

    def stated_by(node: Node) -> Iterator[Quantization | None]:
        if node.op == "FakeQuantize" and value in node.outputs:
            yield _grid(graph, node)
        elif node.op == "Convert" and is_compressed:
            yield from _decompression(graph, node, np.zeros((), np.int32))

    return stated_quantization(graph, value, stated_by)


def _grid(graph: GraphReader, node: Node) -> Quantization | None:
    """Its levels are counted from 0, at the lowest output."""
    limits = [_widened(graph, each) for each in node.inputs[3:]]
    match limits, node.attrs.get("levels"):
        case [np.ndarray() as low, np.ndarray() as high], int(levels) if levels > 1:
            if (low.shape != high.shape and low.size != 1 != high.size) or (low == high).any():
                return None
            scale = (high.astype(float) - low) / (levels - 1)
            zero_point = -low / scale  # Whole, but for the rounding of the limits, if 0 is a level.
            is_whole = np.abs(zero_point - zero_point.round()) < 1e-3
            return quantization(scale, np.where(is_whole, zero_point.round(), zero_point) + 0.0)
    return None


def _decompression(graph: GraphReader, last: Node, zero_point: Array | None) -> Iterator[Quantization | None]:
    """A weight is widened by a Convert, perhaps shifted by a Subtract, and scaled by a Multiply."""
    for node in graph.consumers(last):
        if len(others := [each for each in node.inputs if each not in last.outputs]) != 1:
            continue
        if node.op == "Multiply":
            yield quantization(_widened(graph, others[0]), zero_point)
        elif (last.op, node.op) == ("Convert", "Subtract") and node.inputs[0] in last.outputs:
            yield from _decompression(graph, node, _widened(graph, others[0]))


def _widened(graph: GraphReader, value: ValueId | None) -> Array | None:
    """A constant, which may itself be stored in a narrower type."""
    node = graph.producer(value)
    return numbers(graph, node.inputs[0] if node and node.op == "Convert" and node.inputs else value)
