"""What a TensorFlow graph says beside the computation: devices, and debug info with its stack traces."""

from itertools import zip_longest

from explorer.dialects.tensorflow.messages import Message, messages
from explorer.dialects.tensorflow.records import GraphOrigin, NodeOrigin
from explorer.ir.graph import GraphReader
from explorer.ir.provenance import Provenance, metas_of
from explorer.ir.records import Node


def add_inherited(proto: Message, node: Node) -> None:
    """A function's nodes run on the device of the call, unless they name their own."""
    for each in node.inherited:
        if isinstance(each, NodeOrigin):
            proto.device = proto.device or each.proto.device
            if each.proto.HasField("experimental_debug_info"):
                proto.experimental_debug_info.MergeFrom(each.proto.experimental_debug_info)


def provenance(graph: GraphReader, node: Node) -> Provenance:
    proto, origin = messages.NodeDef(), graph.header.meta
    if isinstance(node.meta, NodeOrigin):
        proto.device = node.meta.proto.device
        proto.experimental_debug_info.CopyFrom(node.meta.proto.experimental_debug_info)
    add_inherited(proto, node)
    metadata = {"device": proto.device} if proto.device else {}
    metadata |= {field.name: ", ".join(names) for field, names in proto.experimental_debug_info.ListFields()}
    if not isinstance(origin, GraphOrigin) or (trace := trace_of(origin, node)) is None:
        return Provenance(metadata)
    return Provenance(metadata, origin.traces.frames(trace))


def trace_of(origin: GraphOrigin, node: Node) -> Message | None:
    """That of the first node which it stands for and which has one."""
    for each in metas_of(node, NodeOrigin):
        earlier = each.proto.experimental_debug_info
        names = zip_longest(earlier.original_node_names, earlier.original_func_names, fillvalue=each.function)
        for name, function in (each.proto.name, each.function), *names:
            if (trace := origin.traces.by_node.get(f"{name}@{function}")) is not None:
                return trace
    return None
