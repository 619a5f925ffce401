"""Finding the graph in a file: a GraphDef, a MetaGraph or a SavedModel, as binary or as text."""

import re
from io import StringIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from google.protobuf import text_format
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError

from explorer.dialects import TEXT_PROTO_SUFFIXES
from explorer.dialects.raw import MAX_PROTO_BYTES
from explorer.dialects.tensorflow.messages import POOL, Message, messages
from explorer.support.errors import ModelError
from explorer.support.wrong_files import read_head

KINDS = ("GraphDef", "MetaGraphDef", "SavedModel")
_FIRST_FIELDS = {
    **dict.fromkeys(("meta_info_def", "graph_def"), "MetaGraphDef"),
    **dict.fromkeys(("saved_model_schema_version", "meta_graphs"), "SavedModel"),
}
# Text is told by its content: `write_graph` writes text by default, whatever the file is called.
_TEXT_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+([a-z_]++)\s*+[:{<]")
_BINARY_STARTS = (b"\x0a", b"\x12", b"\x22", b"\x08\x01\x12")  # A GraphDef's fields, or a SavedModel's.
_SNIFFED_BYTES = 1 << 16
# A collection may pack a message of any type. Read as an empty one, all its fields are skipped.
_SKIP_PACKED: Any = SimpleNamespace(FindMessageTypeByName=lambda name: Empty.DESCRIPTOR)


class Contents(NamedTuple):
    outermost: Message
    meta_graph: Message | None
    graph_def: Message
    is_whole: bool = True  # False if it was text with fields that TensorFlow's schema lacks.

    @property
    def kind(self) -> str:
        return str(self.outermost.DESCRIPTOR.name)


def kind_for(path: Path) -> str:
    """What a file of this name usually holds."""
    name = path.name.lower()
    if name.startswith("saved_model."):
        return "SavedModel"
    return "MetaGraphDef" if name.endswith(".meta") else "GraphDef"


def starts_like_a_graph(path: Path) -> bool:
    """A server's `config.pbtxt`, a label map and a test's `input_0.pb` do not."""
    head = read_head(path, _SNIFFED_BYTES)
    if start := _TEXT_START.match(head):
        return start[1].decode() in {*_FIRST_FIELDS, *messages.GraphDef.DESCRIPTOR.fields_by_name}
    return kind_for(path) != "GraphDef" or head.startswith(_BINARY_STARTS)


def parse_file(path: Path) -> Contents:
    if path.stat().st_size > MAX_PROTO_BYTES:
        raise ModelError("it is larger than 2 GB, which no protobuf file can be")
    data = path.read_bytes()
    start = _TEXT_START.match(data)
    if start is None and path.suffix.lower() not in TEXT_PROTO_SUFFIXES:
        return parse_binary(data, kind_for(path))
    try:
        return _parse_text(data, _FIRST_FIELDS.get(start[1].decode() if start else "", "GraphDef"))
    except ModelError as text_error:
        try:
            return parse_binary(data, kind_for(path))
        except ModelError:
            raise text_error from None


def parse_binary(data: bytes, likeliest: str) -> Contents:
    for kind in sorted(KINDS, key=likeliest.__ne__):
        try:
            contents = unwrap(getattr(messages, kind).FromString(data))
        except (DecodeError, ModelError):
            continue
        if any(node.name and node.op for node in contents.graph_def.node):
            return contents
    raise ModelError("not a TensorFlow GraphDef, MetaGraph or SavedModel, or a damaged or empty one")


def _parse_text(data: bytes, kind: str) -> Contents:
    try:
        text = StringIO(data.decode("utf-8-sig"), newline=None).read()
        message, is_whole = getattr(messages, kind)(), True
        try:
            text_format.Parse(text, message, descriptor_pool=POOL)
        except text_format.ParseError:
            if kind == "GraphDef":
                raise
            message, is_whole = getattr(messages, kind)(), False
            text_format.Parse(text, message, descriptor_pool=_SKIP_PACKED, allow_unknown_field=True)
    except UnicodeDecodeError as error:
        raise ModelError(f"not UTF-8 text (byte {error.start}); save it as UTF-8") from None
    except (text_format.Error, ValueError) as error:
        raise ModelError(f"not a {kind} in text form: {str(error)[:300]}") from None
    except RecursionError:
        raise ModelError("its messages are nested too deeply") from None
    contents = unwrap(message)
    if not contents.graph_def.node:
        raise ModelError("the graph has no nodes")
    return contents._replace(is_whole=is_whole)


def unwrap(message: Message) -> Contents:
    kind = message.DESCRIPTOR.name
    if kind == "GraphDef":
        return Contents(message, None, message)
    meta_graph = message
    if kind == "SavedModel":
        if not message.meta_graphs:
            raise ModelError("the SavedModel holds no graph")
        meta_graph = min(message.meta_graphs, key=lambda each: list(each.meta_info_def.tags) != ["serve"])
    return Contents(message, meta_graph, meta_graph.graph_def)
