"""A graph as a GraphDef that is safe to run."""

import re
from pathlib import Path

from explorer.dialects.tensorflow.canonical.lowering import without_input_nodes
from explorer.dialects.tensorflow.lowering import to_tensorflow
from explorer.dialects.tensorflow.records import op_kind
from explorer.dialects.tensorflow.serializer import serialize
from explorer.dialects.tensorflow.signatures import signature
from explorer.dialects.tensorflow.tensors import RESOURCE, VARIANT
from explorer.dialects.tensorflow.writer import binary
from explorer.ir.graph import Graph
from explorer.ir.records import Node
from explorer.ops.meaning import meaning
from explorer.plugins.backend import Staged
from explorer.support.errors import ModelError

# Ops that TensorFlow does not call stateful, though they touch files, call out or wait for ever.
_REACHING_OUT = re.compile("File|Debug|Immutable|PyFunc|Queue|Barrier|Reader|CustomCall")


def stage(graph: Graph, folder: Path) -> Staged:
    for node in graph.nodes:
        if _reaches_out(node):
            raise ModelError(
                f"{node.label} is never run here, since it may use files, queues or other programs"
            )
    for key in (*graph.main.inputs, *graph.main.outputs):
        if (dtype := graph.type(key).dtype) is not None and dtype in (RESOURCE, VARIANT):
            raise ModelError(f"'{graph.values[key].name}' is a handle, which has no form as an array")
    written = serialize(to_tensorflow(without_input_nodes(graph)), to_run=True)
    path = folder / "graph.pb"
    path.write_bytes(binary(written.proto))
    model = {
        "path": str(path),
        "inputs": written.inputs,
        "outputs": written.outputs,
        "channels_first": any(str(node.attrs.get("data_format")).startswith("NC") for node in graph.nodes),
    }
    return Staged(model)


def _reaches_out(node: Node) -> bool:
    known = signature(node.op)  # TensorFlow goes by the name alone, whatever domain the node is in here.
    if known is None or meaning(op_kind(node.op)).category != "unknown":
        return False
    return known.is_stateful or bool(_REACHING_OUT.search(node.op))
