"""What OpenVINO IR says beside the computation, in its runtime info."""

from collections.abc import Iterator
from functools import lru_cache

from lxml import etree

from explorer.dialects.openvino.markup import attributes_of, source_text
from explorer.dialects.openvino.origin import original
from explorer.dialects.openvino.records import LayerMeta
from explorer.ir.graph import GraphReader
from explorer.ir.provenance import Provenance, metas_of
from explorer.ir.records import Node
from explorer.plugins.dialect import dialect_named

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


def provenance(graph: GraphReader, node: Node) -> Provenance:
    layer = etree.fromstring(f"<layer>{extras_of(node)}</layer>")
    metadata = {name: text for info in layer.iterfind("rt_info") for name, text in _entries(info)}
    made_from = original(graph, node)
    told = made_from and dialect_named("onnx").provenance(*made_from)
    return (told or Provenance())._replace(metadata=metadata)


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
