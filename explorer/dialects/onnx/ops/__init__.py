"""What ONNX's operators mean."""

from collections.abc import Mapping
from typing import Any

from explorer.dialects.onnx.attributes import AttributeRef
from explorer.dialects.onnx.ops import microsoft, ml, standard
from explorer.dialects.onnx.ops.schemas import PortNames, infer_with_onnx, schema_of
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, OpKind
from explorer.ops.meaning import UNTOLD, Meaning, Trait


def meaning(kind: OpKind) -> Meaning | None:
    found = None
    if kind.domain == "":
        found = standard.meaning(kind.name, kind.version) or microsoft.DEFAULT_DOMAIN.get(kind.name)
    elif kind.domain == "ai.onnx.ml":
        found = ml.OPS.get(kind.name)
    elif kind.domain in microsoft.DOMAINS:
        return microsoft.DOMAINS[kind.domain].get(kind.name)
    if found is None and schema_of(kind) is not None:
        # Nothing says whether an op newer than this table is random, so passes leave it alone.
        found = Meaning("", "layer", Trait.NONE, rule=infer_with_onnx, dtypes=(UNTOLD,))
    return found and found.but(inputs=found.inputs or PortNames(kind))


def bound_attributes(graph: GraphReader, call: Node, node: Node) -> Mapping[str, Any]:
    """The attributes of a function's node, with references replaced by what `call` gives."""
    if not any(isinstance(attribute, AttributeRef) for attribute in node.attrs.values()):
        return node.attrs
    function = graph.blocks[graph.header.functions[call.kind.domain, call.kind.name]]
    given = {**getattr(function.meta, "defaults", {}), **call.attrs}
    bound = {
        name: given.get(attribute.name) if isinstance(attribute, AttributeRef) else attribute
        for name, attribute in node.attrs.items()
    }
    return {name: attribute for name, attribute in bound.items() if attribute is not None}
