"""Reading TensorFlow graphs, with no TensorFlow."""

from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError, EncodeError

from explorer.dialects.tensorflow.blocks import BlockReader
from explorer.dialects.tensorflow.checkpoint import prefix_beside, with_checkpoint
from explorer.dialects.tensorflow.containers import KINDS, Contents, parse_binary, parse_file
from explorer.dialects.tensorflow.interface import chosen_signature, with_interface
from explorer.dialects.tensorflow.records import DIALECT, GraphOrigin, Traces
from explorer.ir.graph import Graph
from explorer.ir.records import Header
from explorer.ir.validate import check_acyclic
from explorer.ops.cycles import opened
from explorer.support.errors import ModelError

_OBJECTS = {f"tensorflow.{kind}": kind for kind in KINDS}


def read_file(path: Path) -> Graph:
    try:
        contents = parse_file(path)
        graph = _build(contents, path.parent.name if contents.kind == "SavedModel" else path.stem, path)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    graph = _finished(graph, contents)
    if contents.kind == "GraphDef":
        return graph
    if contents.kind == "SavedModel" and (debug := path.parent / "debug/saved_model_debug_info.pb").is_file():
        with suppress(OSError, DecodeError):  # The model is whole without it.
            info = contents.graph_def.debug_info
            info.MergeFrom(type(info).FromString(debug.read_bytes()))
    return with_checkpoint(graph, prefix_beside(path, contents.kind))


def read_object(model: object) -> Graph:
    """A GraphDef, MetaGraphDef or SavedModel message, or a `tf.Graph`."""
    message = model.as_graph_def() if hasattr(model, "as_graph_def") else model
    kind = _OBJECTS.get(getattr(getattr(message, "DESCRIPTOR", None), "full_name", ""))
    if kind is None or not hasattr(message, "SerializeToString"):
        raise ModelError(
            f"cannot read a {type(model).__name__}: expected a GraphDef, MetaGraphDef or tf.Graph"
        )
    try:
        contents = parse_binary(message.SerializeToString(), kind)
        graph = _build(contents, "graph", None)
    except (ModelError, EncodeError) as error:
        raise ModelError(f"the {kind}: {error}") from None
    return _finished(graph, contents)


def _build(contents: Contents, name: str, path: Path | None) -> Graph:
    read = BlockReader(contents.graph_def)
    origin = GraphOrigin(contents, len(read.blocks) > 1, Traces(contents.graph_def.debug_info))
    header = Header(DIALECT, name, path, properties=_properties(contents), meta=origin)
    return Graph.build(header, read.nodes, read.values, read.blocks)


def _finished(graph: Graph, contents: Contents) -> Graph:
    check_acyclic(opened(graph))
    return with_interface(graph, contents)


def _properties(contents: Contents) -> dict[str, str]:
    graph_def, meta_graph = contents.graph_def, contents.meta_graph
    found = {
        "format": contents.kind,
        "graph version": str(graph_def.versions.producer or ""),
        "functions": str(len(graph_def.library.function) or ""),
    }
    if meta_graph is not None:
        shown = chosen_signature(meta_graph)
        found |= {
            "producer": (version := meta_graph.meta_info_def.tensorflow_version) and f"TensorFlow {version}",
            "tags": ", ".join(meta_graph.meta_info_def.tags),
            "signature": shown.key if shown else "",
            "other signatures": ", ".join(
                sorted(each.key for each in meta_graph.signature_def if each != shown)
            ),
        }
    return {name: text for name, text in found.items() if text}
