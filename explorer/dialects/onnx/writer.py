"""Saving a graph as an ONNX model. Large tensors are copied a piece at a time."""

import os
from collections.abc import Callable, Hashable
from itertools import count
from pathlib import Path
from typing import BinaryIO, TypeAlias

from google.protobuf.message import EncodeError
from onnx import GraphProto, ModelProto, TensorProto

from explorer.dialects.files import dialect_of_file
from explorer.dialects.onnx.serializer import serialize
from explorer.dialects.onnx.skim import RAW_DATA, field_header, skim
from explorer.dialects.onnx.tensor_writer import TensorWriter, is_external, raw_chunks, raw_size, write_data
from explorer.dialects.onnx.tensors import TypedTensor
from explorer.dialects.raw import MAX_PROTO_BYTES
from explorer.ir.errors import ModelError
from explorer.ir.graph import Graph
from explorer.ir.saving import replacing
from explorer.ir.tensor import Tensor
from explorer.ir.weight_file import WeightFile
from explorer.shapes.infer import infer

Reference: TypeAlias = tuple[str, int, int]  # Location, offset and length.
Pending: TypeAlias = list[tuple[TensorProto, Tensor]]

# Runtimes map external data into memory, which needs large tensors to start on a page.
_PAGE, _PAGED_FROM, _CACHE_LINE = 1 << 16, 1 << 20, 64
_FRAMING_BYTES = 256  # More than the tags and lengths that one tensor's data adds, however deep it lies.


def to_proto(graph: Graph, place: Callable[[Tensor], Reference] | None = None) -> ModelProto:
    """The model in memory. With `place`, which says where their bytes lie, large tensors are not copied."""
    tensors = TensorWriter()
    try:
        model = serialize(graph, tensors)
    except ModelError as error:
        raise ModelError(f"{graph.header.title}: cannot be written as ONNX: {error}") from error
    for proto, tensor in tensors.pending:
        if place is None:
            write_data(proto, tensor)
        else:
            _refer(proto, place(tensor))
    return model


def write_file(graph: Graph, path: Path) -> None:
    """Weights go to a second file if they came from one, or if the model would pass protobuf's 2 GB."""
    if (named := dialect_of_file(path)) and named.name != "onnx":
        raise ModelError(
            f"{path}: the graph is saved as ONNX, not converted to {named.title}; end the name in .onnx"
        )
    if graph.header.meta is None and any(graph.type(value).dtype is None for value in graph.main.outputs):
        graph = infer(graph)  # Built in code, without the output types that ONNX demands.
    tensors = TensorWriter()
    try:
        model = serialize(graph, tensors)
        large = [tensor for _, tensor in tensors.pending]
        if any(map(is_external, large)) or model.ByteSize() + sum(map(_inline_size, large)) > MAX_PROTO_BYTES:
            data_path = _choose_data_path(graph, path, tensors)
            with replacing(data_path, path) as (data, file):
                _write_external(data, data_path.name, tensors.pending)
                if model.ByteSize() > MAX_PROTO_BYTES:
                    raise ModelError("it holds more than 2 GB besides its weights")
                file.write(model.SerializeToString())
        else:
            with replacing(path) as (file,):
                _write_inline(file, model, tensors.pending)
    except (ModelError, EncodeError) as error:
        raise ModelError(f"{path}: cannot be saved: {error}") from error


def append_data(file: BinaryIO, tensor: Tensor) -> tuple[int, int]:
    """Add the tensor to a file of external data. Returns its offset and length."""
    size = raw_size(tensor)
    file.write(bytes(-file.tell() % (_PAGE if size >= _PAGED_FROM else _CACHE_LINE)))
    offset = file.tell()
    file.writelines(raw_chunks(tensor))
    return offset, size


def _inline_size(tensor: Tensor) -> int:
    if isinstance(tensor, TypedTensor):
        return tensor.place.size + _FRAMING_BYTES
    if tensor.stored is None and isinstance(tensor.meta, TensorProto):
        return tensor.meta.ByteSize() + _FRAMING_BYTES
    return raw_size(tensor) + _FRAMING_BYTES


def _refer(proto: TensorProto, reference: Reference) -> None:
    proto.data_location = TensorProto.EXTERNAL
    for key, value in zip(("location", "offset", "length"), reference, strict=True):
        proto.external_data.add(key=key, value=str(value))


def _write_external(file: BinaryIO, location: str, pending: Pending) -> None:
    written: dict[Hashable, Reference] = {}
    for proto, tensor in pending:
        key = tensor.stored or tensor
        if key not in written:
            written[key] = location, *append_data(file, tensor)
        _refer(proto, written[key])


def _write_inline(file: BinaryIO, model: ModelProto, pending: Pending) -> None:
    """Fields may come in any order, so the main graph's initializers go last, straight from their source."""
    initializers = model.graph.initializer[:]
    in_main = set(map(id, initializers))
    streamed: dict[int, Tensor] = {}
    for proto, tensor in pending:
        keeps_raw_layout = not isinstance(tensor, TypedTensor) and (tensor.stored or tensor.meta is None)
        if id(proto) in in_main and keeps_raw_layout:
            streamed[id(proto)] = tensor
        else:
            write_data(proto, tensor)
    if streamed:
        _stream(file, model, [(proto, streamed.get(id(proto))) for proto in initializers])
    else:
        file.write(model.SerializeToString())


def _stream(file: BinaryIO, model: ModelProto, initializers: list[tuple[TensorProto, Tensor | None]]) -> None:
    """Write the model, where each initializer comes with the tensor that is still to be its `raw_data`."""
    parts: list[tuple[bytes, Tensor | None]] = []
    for proto, data in initializers:
        head, size = proto.SerializeToString(), 0 if data is None else raw_size(data)
        head += field_header(RAW_DATA, size) if size else b""
        parts.append((field_header(GraphProto.INITIALIZER_FIELD_NUMBER, len(head) + size) + head, data))
    model.graph.ClearField("initializer")
    parts.insert(0, (model.graph.SerializeToString(), None))
    model.ClearField("graph")
    total = sum(len(head) + (0 if data is None else raw_size(data)) for head, data in parts)
    file.write(model.SerializeToString() + field_header(ModelProto.GRAPH_FIELD_NUMBER, total))
    for head, data in parts:
        file.write(head)
        if data is not None:
            file.writelines(raw_chunks(data))


def _choose_data_path(graph: Graph, path: Path, tensors: TensorWriter) -> Path:
    """`model.onnx.data`, unless that name belongs to another model or to weights that are missing."""
    reserved = {tensor.stored.file.path.name for tensor in tensors.missing if tensor.stored}
    source = graph.header.path
    for number in count():
        candidate = path.with_name(f"{path.name}{f'.{number}' if number else ''}.data")
        if candidate.name in reserved:
            continue
        if not os.path.lexists(candidate):
            break
        needed_by_source = (
            source is not None and source.resolve() != path.resolve() and _uses(source, candidate)
        )
        if _uses(path, candidate) and not needed_by_source:
            break
    return candidate


def _uses(model: Path, data: Path) -> bool:
    """Whether the file at `model` is a model that names `data`, beside it."""
    if not model.is_file() or not model.parent.samefile(data.parent):
        return False
    try:
        return os.fsencode(data.name) in skim(WeightFile(model))
    except ModelError:
        return False
