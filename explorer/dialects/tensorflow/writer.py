"""Saving a graph as a GraphDef or, once it is canonical, as an ONNX model."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import EncodeError

from explorer.dialects.raw import MAX_PROTO_BYTES
from explorer.dialects.tensorflow.checkpoint import prefix_beside, saved_files
from explorer.dialects.tensorflow.containers import kind_for, unwrap
from explorer.dialects.tensorflow.lowering import to_tensorflow
from explorer.dialects.tensorflow.messages import Message
from explorer.dialects.tensorflow.records import GraphOrigin
from explorer.dialects.tensorflow.serializer import serialize
from explorer.ir.errors import ModelError
from explorer.ir.graph import Graph
from explorer.ir.saving import replacing

_TOO_LARGE = "it is larger than 2 GB, which no GraphDef can be"


def write_file(graph: Graph, path: Path) -> None:
    if path.suffix.lower() == ".onnx":
        _write_onnx(graph, path)
        return
    with _saving(path):
        data = _encoded(_wrapped(serialize(to_tensorflow(graph)).proto, graph, path), path)
        copies = _checkpoint_copies(graph, path)
    with replacing(*copies, path) as (*files, file):
        for source, target in zip(copies.values(), files, strict=True):
            with source.open("rb") as opened:
                shutil.copyfileobj(opened, target)
        file.write(data)


def _write_onnx(graph: Graph, path: Path) -> None:
    # Late: they import onnx.
    from explorer.dialects.canonical.to_onnx import to_onnx
    from explorer.dialects.onnx import writer as onnx_writer

    with _saving(path):
        lowered = to_onnx(graph)
    onnx_writer.write_file(lowered, path)


@contextmanager
def _saving(path: Path) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{path}: cannot be saved: {error}") from error


def _checkpoint_copies(graph: Graph, path: Path) -> dict[Path, Path]:
    """By target, the files that must go with the model for its variables to keep their values."""
    held, origin, source = saved_files(graph), graph.header.meta, graph.header.path
    if not held or not isinstance(origin, GraphOrigin) or source is None:
        return {}
    kind = origin.contents.kind
    if kind != kind_for(path):
        raise ModelError(
            "it would lose the values of its variables; apply freeze_graph first, "
            f"or name the file {'saved_model.pb' if kind == 'SavedModel' else '*.meta'}"
        )
    for file in held:
        if not file.is_at_path():
            raise ModelError(f"{file.path} has moved or changed since it was opened")
    old, new = prefix_beside(source, kind), prefix_beside(path, kind)
    if old.resolve() == new.resolve():
        return {}
    if path.parent.is_dir():
        new.parent.mkdir(exist_ok=True)
    parts = (
        each
        for each in old.parent.iterdir()
        if each.name.startswith((f"{old.name}.index", f"{old.name}.data-"))
    )
    return {new.with_name(new.name + each.name.removeprefix(old.name)): each for each in parts}


def _wrapped(graph_def: Message, graph: Graph, path: Path) -> Message:
    """A graph that came from a SavedModel or MetaGraph goes back into it, if the file is named like one."""
    origin = graph.header.meta
    if (
        not isinstance(origin, GraphOrigin)
        or origin.contents.kind != kind_for(path)
        or not origin.contents.meta_graph
    ):
        return graph_def
    outermost = type(origin.contents.outermost)()
    outermost.CopyFrom(origin.contents.outermost)
    inner = unwrap(outermost).graph_def
    if graph_def.library.function or not inner.library.function:
        inner.CopyFrom(graph_def)
    else:  # The objects of a SavedModel name functions that the graph no longer calls.
        inner.ClearField("node")
        inner.node.extend(graph_def.node)
    return outermost


def _encoded(message: Message, path: Path) -> bytes:
    if path.suffix.lower() == ".pbtxt":
        return text_format.MessageToString(message).encode()
    return binary(message)


def binary(message: Message) -> bytes:
    try:
        data: bytes = message.SerializeToString()
    except EncodeError:
        raise ModelError(_TOO_LARGE) from None
    if len(data) > MAX_PROTO_BYTES:
        raise ModelError(_TOO_LARGE)
    return data
