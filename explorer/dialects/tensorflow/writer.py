"""Saving a graph as a GraphDef or, once it is canonical, as an ONNX model."""

import filecmp
import shutil
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import EncodeError

from explorer.dialects import TEXT_PROTO_SUFFIXES
from explorer.dialects.files import dialects_with_suffix
from explorer.dialects.neighbours import check_unshared, in_use
from explorer.dialects.raw import MAX_PROTO_BYTES
from explorer.dialects.tensorflow import DIALECT
from explorer.dialects.tensorflow.checkpoint import prefix_beside, restored_keys, saved_files
from explorer.dialects.tensorflow.containers import kind_for, parse_file, unwrap
from explorer.dialects.tensorflow.lowering import to_tensorflow
from explorer.dialects.tensorflow.messages import POOL, Message
from explorer.dialects.tensorflow.other_signatures import restore_signatures
from explorer.dialects.tensorflow.records import GraphOrigin, is_op
from explorer.dialects.tensorflow.serializer import serialize
from explorer.ir.graph import Graph
from explorer.plugins.dialect import dialect_named
from explorer.support.errors import ModelError, model_errors
from explorer.support.saving import check_replaceable, replacing

_TOO_LARGE = "it is larger than 2 GB, which no GraphDef can be"


def write_file(graph: Graph, path: Path) -> None:
    named = dialects_with_suffix(path)
    if dialect_named("onnx") in named and DIALECT not in named:
        from explorer.dialects.tensorflow.canonical.to_onnx import to_onnx  # Late: it imports onnx.

        with model_errors(f"{path}: cannot be saved"):
            lowered = to_onnx(graph)
        dialect_named("onnx").write_file(lowered, path)
        return
    if DIALECT not in named:
        raise ModelError(
            f"{path}: the graph is saved as a GraphDef or, once it is canonical, as ONNX; "
            "end the name in .pb, .pbtxt or .onnx"
        )
    check_replaceable(path)
    with model_errors(f"{path}: cannot be saved"):
        data = _encoded(_wrapped(serialize(to_tensorflow(graph)).proto, graph, path), path)
        copies = _checkpoint_copies(graph, path)
    _make_room(path, copies)
    with replacing(*copies, path) as (*files, file):
        for source, target in zip(copies.values(), files, strict=True):
            with source.open("rb") as opened:
                shutil.copyfileobj(opened, target)
        file.write(data)


def _checkpoint_copies(graph: Graph, path: Path) -> dict[Path, Path]:
    """By target, the files that must go with the model for its variables and tables to keep their values."""
    origin, source = graph.header.meta, graph.header.path
    if not isinstance(origin, GraphOrigin) or source is None or origin.contents.kind == "GraphDef":
        return {}
    kind, held = origin.contents.kind, saved_files(graph)
    old, new = prefix_beside(source, kind), prefix_beside(path, kind)
    lacks_values = any(each.kind == "weights" for each in graph.problems)
    if kind != kind_for(path):
        if held or (restored_keys(graph) and not lacks_values):  # Strings and partitions are not held.
            raise ModelError(
                "it would lose the values of its variables; apply freeze_graph first, "
                f"or name the file {'saved_model.pb' if kind == 'SavedModel' else '*.meta'}"
            )
        return {}
    for file in held:
        if not file.is_at_path():
            raise ModelError(f"{file.path} has moved or changed since it was opened")
    if old.resolve() == new.resolve():
        return {}
    if lacks_values and not held and _checkpoint_of(path).exists():
        raise ModelError(f"its variables have no values, and would be paired with {_checkpoint_of(path)}")
    copies = {}
    if held or any(is_op(node, "RestoreV2") for node in graph.nodes):
        starts = f"{old.name}.index", f"{old.name}.data-"
        parts = (each for each in old.parent.glob("*") if each.name.startswith(starts))
        copies = {new.with_name(new.name + each.name.removeprefix(old.name)): each for each in parts}
    if kind == "SavedModel":
        assets = (each for each in source.parent.glob("assets/*") if each.is_file())
        copies |= {path.parent / "assets" / each.name: each for each in assets}
    return {
        target: each
        for target, each in copies.items()
        if not (target.is_file() and filecmp.cmp(target, each, shallow=False))
    }


def _make_room(path: Path, copies: dict[Path, Path]) -> None:
    for taken in filter(Path.exists, copies):
        if taken.parent != path.parent and taken.parent.is_symlink():
            raise in_use(path, taken, taken.parent.resolve().parent)
    if any(map(Path.exists, copies)):
        try:
            is_own = path.is_file() and parse_file(path).kind == kind_for(path)
        except ModelError:
            is_own = False
        check_unshared(path, _checkpoint_of(path), is_own, _checkpoint_beside)
    for target in copies:
        target.parent.mkdir(exist_ok=True)


def _checkpoint_beside(path: Path) -> Path | None:
    is_graph = DIALECT in dialects_with_suffix(path) and DIALECT.recognises(path)
    return _checkpoint_of(path) if is_graph and kind_for(path) != "GraphDef" else None


def _checkpoint_of(path: Path) -> Path:
    """Its index."""
    prefix = prefix_beside(path, kind_for(path))
    return prefix.with_name(f"{prefix.name}.index")


def _wrapped(graph_def: Message, graph: Graph, path: Path) -> Message:
    """A graph that came from a SavedModel or MetaGraph goes back into it, if the file is named like one."""
    origin = graph.header.meta
    has_wrapper = isinstance(origin, GraphOrigin) and origin.contents.meta_graph
    if not has_wrapper or origin.contents.kind != kind_for(path):
        if kind_for(path) == "MetaGraphDef":
            raise ModelError("only a graph from a MetaGraph goes back into one; end the name in .pb")
        return graph_def
    if not origin.contents.is_whole:
        raise ModelError(
            f"the text of its {origin.contents.kind} has unknown fields, which would be lost; "
            "save it as a GraphDef, under another name"
        )
    outermost = type(origin.contents.outermost)()
    outermost.CopyFrom(origin.contents.outermost)
    inner = unwrap(outermost).graph_def
    if graph_def.library.function or not inner.library.function:
        inner.CopyFrom(graph_def)
    else:  # The objects of a SavedModel name functions that the graph no longer calls.
        inner.ClearField("node")
        inner.node.extend(graph_def.node)
    shown = graph.header.properties.get("signature", "")
    restore_signatures(unwrap(outermost).meta_graph, origin.contents.graph_def, shown)
    return outermost


def _encoded(message: Message, path: Path) -> bytes:
    if path.suffix.lower() in TEXT_PROTO_SUFFIXES:
        described = type(message).FromString(binary(message))
        described.DiscardUnknownFields()
        if described.ByteSize() < message.ByteSize():
            raise ModelError("it has fields that only the binary form would keep; end the name in .pb")
        return text_format.MessageToString(message, descriptor_pool=POOL).encode()
    return binary(message)


def binary(message: Message) -> bytes:
    try:
        data: bytes = message.SerializeToString()
    except EncodeError:
        raise ModelError(_TOO_LARGE) from None
    if len(data) > MAX_PROTO_BYTES:
        raise ModelError(_TOO_LARGE)
    return data
