"""The runtime info that a new layer takes over from those that it stands for."""

from functools import lru_cache

from lxml import etree

from explorer.dialects.openvino.markup import source_text
from explorer.dialects.openvino.records import LayerMeta
from explorer.ir.inherited import sources_of
from explorer.ir.records import Node

# These say what one kind of layer is for, and would be untrue of any other.
_ONLY_FOR = {
    "decompression": ("Convert",),
    "old_api_map_order": ("Parameter", "Result"),
    "old_api_map_element_type": ("Parameter",),
}


def inherited_extras(node: Node) -> str:
    return _merged(node.op, *(each.extras for each in sources_of(node.meta, LayerMeta) if each.extras))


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
