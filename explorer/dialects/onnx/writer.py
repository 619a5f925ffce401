"""Saving a graph as an ONNX model. Large tensors are copied a piece at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeAlias

from google.protobuf.message import EncodeError
from onnx import GraphProto, ModelProto, TensorProto

from explorer.dialects.files import dialects_with_suffix
from explorer.dialects.onnx.data_file import DataFile, Reference, references_in_place
from explorer.dialects.onnx.encodings import encode
from explorer.dialects.onnx.serializer import serialize
from explorer.dialects.onnx.skim import RAW_DATA, field_header
from explorer.dialects.onnx.sniffing import ENCODINGS, Encoding
from explorer.dialects.onnx.tensor_writer import TensorWriter, is_external, raw_chunks, raw_size, write_data
from explorer.dialects.onnx.tensors import TypedTensor
from explorer.dialects.raw import MAX_PROTO_BYTES
from explorer.ir.graph import Graph
from explorer.ir.tensor import Tensor
from explorer.shapes.infer import infer
from explorer.support.errors import ModelError, WeightsError, model_errors
from explorer.support.saving import check_replaceable, replacing

Pending: TypeAlias = list[tuple[TensorProto, Tensor]]

_FRAMING_BYTES = 256  # More than the tags and lengths that one tensor's data adds, however deep it lies.


def to_proto(graph: Graph, place: Callable[[Tensor], Reference] | None = None) -> ModelProto:
    """The model in memory. With `place`, which says where their bytes lie, large tensors are not copied."""
    tensors = TensorWriter()
    with model_errors(f"{graph.header.title}: cannot be written as ONNX"):
        model = serialize(graph, tensors)
    for tensor in tensors.missing if place else ():
        if tensor.stored:  # A runtime would follow its reference from another folder than the model's.
            file = tensor.stored.file
            cause = f"the weight file {file.path} {file.fault}"
            raise WeightsError(f"{graph.header.title} cannot be run: {cause}")
    for proto, tensor in tensors.pending:
        if place is None:
            write_data(proto, tensor)
        else:
            _refer(proto, place(tensor))
    return model


def write_file(graph: Graph, path: Path) -> None:
    """Weights go to a second file if they came from one, or if the model would pass protobuf's 2 GB."""
    encoding = _encoding_for(path)
    check_replaceable(path)
    if graph.header.meta is None and any(graph.type(value).dtype is None for value in graph.main.outputs):
        graph = infer(graph)  # Built in code, without the output types that ONNX demands.
    tensors = TensorWriter()
    with model_errors(f"{path}: cannot be saved", EncodeError):
        model = serialize(graph, tensors)
        large = [tensor for _, tensor in tensors.pending]
        if any(map(is_external, large)) or model.ByteSize() + sum(map(_inline_size, large)) > MAX_PROTO_BYTES:
            _write_external(graph, path, model, tensors, encoding)
        else:
            with replacing(path) as (file,):
                if encoding == "protobuf":
                    _write_inline(file, model, tensors.pending)
                else:
                    for proto, tensor in tensors.pending:
                        write_data(proto, tensor)
                    file.write(encode(model, encoding))


def _encoding_for(path: Path) -> Encoding:
    encoding = ENCODINGS.get(path.suffix.lower())
    if encoding is not None and encoding != "ort":
        return encoding
    if encoding == "ort":
        cause = "only onnxruntime writes its own format"
    elif named := dialects_with_suffix(path):
        cause = f"the graph is saved as ONNX, not converted to {named[-1].title}"
    else:
        cause = "the graph is saved as ONNX, and that is not one of its suffixes"
    others = ", ".join(suffix for suffix, each in ENCODINGS.items() if suffix != ".onnx" and each != "ort")
    raise ModelError(f"{path}: {cause}; end the name in .onnx (or {others})")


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


def _write_external(
    graph: Graph, path: Path, model: ModelProto, tensors: TensorWriter, encoding: Encoding
) -> None:
    large, source = [tensor for _, tensor in tensors.pending], graph.header.path
    is_source = source is not None and source.resolve() == path.resolve()
    data = None
    references = references_in_place(path, large) if is_source else None
    if references is None:
        data = DataFile(path, large, tensors.missing)
        references = list(map(data.reference, large))
    for (proto, _), reference in zip(tensors.pending, references, strict=True):
        _refer(proto, reference)
    if model.ByteSize() > MAX_PROTO_BYTES:
        raise ModelError("it holds more than 2 GB besides its weights")
    encoded = encode(model, encoding)
    if data is not None and data.is_new:
        with replacing(data.path, path) as (weights, file):
            weights.writelines(data.chunks())
            file.write(encoded)
        data.remove_unused()
    else:
        with replacing(path) as (file,):
            file.write(encoded)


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
