"""Reading TensorFlow graphs, with no TensorFlow."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError, EncodeError

from explorer.dialects.tensorflow import flow
from explorer.dialects.tensorflow.blocks import BlockReader
from explorer.dialects.tensorflow.checkpoint import prefix_beside, with_checkpoint
from explorer.dialects.tensorflow.containers import KINDS, Contents, parse_binary, parse_file
from explorer.dialects.tensorflow.messages import Message
from explorer.dialects.tensorflow.records import DIALECT_NAME, PLACEHOLDERS, GraphOrigin, Traces, is_op
from explorer.dialects.tensorflow.tensors import RESOURCE
from explorer.dialects.tensorflow.variables import HOLDERS
from explorer.ir.draft import Draft
from explorer.ir.dtypes import same_dtype
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Header, Node, ValueId
from explorer.ir.types import Type
from explorer.ir.validate import check_acyclic
from explorer.ops.control import opened
from explorer.ops.meaning import Trait, meaning
from explorer.support.errors import ModelError, UnknownNameError, model_errors

_OBJECTS = {f"tensorflow.{kind}": kind for kind in KINDS}

_FIRST_WITH_SCALARS = 22  # Before this graph version, a Placeholder's empty shape meant an unknown one.
_SAVING = ("Save", "SaveV2", "SaveSlices", "Restore", "RestoreV2", "RestoreSlice", "MergeV2Checkpoints")
_ONE_RESULT = ("FusedBatchNorm", "Merge", "RefMerge")  # Their other outputs are bookkeeping.


def read_file(path: Path) -> Graph:
    with model_errors(path):
        contents = parse_file(path)
        graph = _build(contents, path.parent.name if contents.kind == "SavedModel" else path.stem, path)
    graph = _with_interface(graph, contents)
    if contents.kind == "GraphDef":
        return graph
    return with_checkpoint(graph, prefix_beside(path, contents.kind))


def read_object(model: object) -> Graph:
    """A GraphDef, MetaGraphDef or SavedModel message, or a `tf.Graph`."""
    message = model.as_graph_def() if hasattr(model, "as_graph_def") else model
    kind = _OBJECTS.get(getattr(getattr(message, "DESCRIPTOR", None), "full_name", ""))
    if kind is None or not hasattr(message, "SerializeToString"):
        raise ModelError(
            f"cannot read a {type(model).__name__}: expected a GraphDef, MetaGraphDef or tf.Graph"
        )
    with model_errors(f"the {kind}", EncodeError):
        contents = parse_binary(message.SerializeToString(), kind)
        graph = _build(contents, "graph", None)
    return _with_interface(graph, contents)


def _build(contents: Contents, name: str, path: Path | None) -> Graph:
    read = BlockReader(contents.graph_def)
    origin = GraphOrigin(contents, len(read.blocks) > 1, _traces(contents, path))
    header = Header(DIALECT_NAME, name, path, properties=_properties(contents), meta=origin)
    return Graph.build(header, read.nodes, read.values, read.blocks)


def _traces(contents: Contents, path: Path | None) -> Traces:
    info = contents.graph_def.debug_info
    if path and contents.kind == "SavedModel" and not info.ByteSize():
        debug = path.parent / "debug/saved_model_debug_info.pb"
        with suppress(OSError, DecodeError):  # The model is whole without it.
            return Traces(type(info).FromString(debug.read_bytes())) if debug.is_file() else Traces(info)
    return Traces(info)


def _properties(contents: Contents) -> dict[str, str]:
    graph_def, meta_graph = contents.graph_def, contents.meta_graph
    found = {
        "format": contents.kind,
        "graph version": str(graph_def.versions.producer or ""),
        "functions": str(len(graph_def.library.function) or ""),
    }
    if meta_graph is not None:
        shown = _chosen_signature(meta_graph)
        found |= {
            "producer": (version := meta_graph.meta_info_def.tensorflow_version) and f"TensorFlow {version}",
            "tags": ", ".join(meta_graph.meta_info_def.tags),
            "signature": shown.key if shown else "",
            "other signatures": ", ".join(
                sorted(each.key for each in meta_graph.signature_def if each != shown)
            ),
        }
    return {name: text for name, text in found.items() if text}


def _chosen_signature(meta_graph: Message) -> Message | None:
    """The default one, or else the first by name."""
    offered = [e for e in meta_graph.signature_def if not e.key.startswith("__") and e.value.outputs]
    return min(offered, key=lambda each: (each.key != "serving_default", each.key), default=None)


def _with_interface(graph: Graph, contents: Contents) -> Graph:
    """Settles the inputs and outputs, which only a signature states."""
    check_acyclic(opened(graph))
    draft = Draft(graph)
    fed = [node for node in graph.nodes if node.block == MAIN and _can_be_fed(graph, node)]
    _settle_inputs(draft, graph, fed, contents.graph_def.versions.producer)
    signature = None if contents.meta_graph is None else _chosen_signature(contents.meta_graph)
    if signature is None:
        outputs = _unread(graph)
    else:
        named = _signature_values(draft, graph, signature.value.inputs)
        outputs = _signature_values(draft, graph, signature.value.outputs)
        needed = flow.needed_by(graph, outputs)
        fed = [node for node in fed if node.id in needed or node.outputs[0] in named]
    inputs = tuple(node.outputs[0] for node in fed if node.outputs[0] is not None)
    draft.put_block(MAIN, graph.main._replace(name=graph.header.name, inputs=inputs, outputs=tuple(outputs)))
    return draft.freeze()


def _can_be_fed(graph: Graph, node: Node) -> bool:
    if node.op == "PlaceholderWithDefault":
        return is_op(node) and len(node.inputs) == 1 and graph.constant(node.inputs[0]) is not None
    return is_op(node, *PLACEHOLDERS) and not node.inputs


def _settle_inputs(draft: Draft, graph: Graph, fed: Iterable[Node], version: int) -> None:
    ranked: set[int] | None = None
    for node in fed:
        assert node.outputs[0] is not None
        value = graph.values[node.outputs[0]]
        if node.inputs:
            draft.put_value(value.id, value._replace(tensor=graph.constant(node.inputs[0]), overridable=True))
        elif value.declared.shape == () and node.op == "Placeholder" and version < _FIRST_WITH_SCALARS:
            # Freezing drops the version. An empty shape is then a scalar, unless a later op minds rank.
            if ranked is None:
                ranked = flow.needed_by(graph, (), [each.id for each in graph.order() if _minds_rank(each)])
            if version or node.id in ranked:
                draft.put_value(value.id, value._replace(declared=Type(value.declared.dtype)))


def _minds_rank(node: Node) -> bool:
    about = meaning(node.kind)
    steers = about.category == "control" and not node.bodies
    return bool(node.inputs) and Trait.ELEMENTWISE not in about.traits and not steers


def _signature_values(draft: Draft, graph: Graph, ports: Iterable[Message]) -> list[ValueId]:
    """The tensors that a signature names, each of which gets its key as an alias."""
    found = []
    for port in sorted((each for each in ports if each.value.name), key=lambda each: each.key):
        try:
            value = draft.values[graph.find_value(port.value.name).id]
        except UnknownNameError:
            value = None
        if value is None or value.block != MAIN:
            raise ModelError(
                f"{graph.header.title}: its signature names '{port.value.name}', which nothing produces"
            )
        draft.put_value(value.id, value._replace(aliases=(*value.aliases, port.key)))
        found.append(value.id)
    return list(dict.fromkeys(found))


def _unread(graph: Graph) -> list[ValueId]:
    """The results that nothing reads, but for those of saving, of updating variables and of one branch."""
    nodes = [node for node in graph.nodes if node.block == MAIN]
    if returned := [node for node in nodes if is_op(node, "_Retval")]:
        returned.sort(key=lambda node: str(node.attrs.get("index")).zfill(9))
        return [key for node in returned for key in node.inputs[:1] if key is not None]
    read = {key for node in nodes for key in node.inputs}
    awaited = {key for node in nodes for key in node.controls}
    ends = [node for node in nodes if node.outputs and read.isdisjoint(node.outputs)]
    unfit = flow.conditional(graph) | flow.following(graph, [node.id for node in nodes if node.op in _SAVING])
    ends = [node for node in ends if node.id not in unfit and _gives_result(graph, node)]
    ends = [node for node in ends if node.id not in awaited] or ends
    ends = [node for node in ends if node.op not in ("Const", *PLACEHOLDERS)] or ends
    return [key for node in ends for key in node.results[: 1 if node.op.startswith(_ONE_RESULT) else None]]


def _gives_result(graph: Graph, node: Node) -> bool:
    handle = node.outputs[0] is not None and same_dtype(graph.type(node.outputs[0]).dtype, RESOURCE)
    return not (handle or node.op in HOLDERS or flow.writes(node))
