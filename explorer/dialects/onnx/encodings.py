"""A ModelProto to and from the encodings that ONNX files come in."""

from collections.abc import Iterator
from typing import Any

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError, Message
from onnx import ModelProto, TensorProto, numpy_helper, parser, printer, serialization

from explorer.dialects.onnx.ort_format import read_ort
from explorer.dialects.onnx.skim import DAMAGED, TOO_DEEP, skim
from explorer.dialects.onnx.sniffing import ENCODINGS, Encoding, encoding_of, read_text
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError

_TITLES = {"textproto": "protobuf text", "json": "JSON", "onnxtxt": "ONNX's text syntax"}
_TEXT_ERRORS = (ValueError, TypeError, RuntimeError, parser.ParseError, text_format.Error, json_format.Error)
# ONNX's text syntax has no place for most of these, and no runtime reads them.
_REMARKS = frozenset({"doc_string", "metadata_props", "denotation", "quantization_annotation"})


def decode(file: WeightFile) -> ModelProto:
    """The content tells the encoding. The suffix only chooses the complaint about a file that has none."""
    encoding = encoding_of(file.path) or ENCODINGS.get(file.path.suffix.lower(), "protobuf")
    try:
        if encoding == "protobuf":
            return ModelProto.FromString(skim(file))
        return read_ort(file) if encoding == "ort" else _parse(read_text(file.path), encoding)
    except DecodeError as error:
        cause = TOO_DEEP if "depth" in str(error).lower() else f"{DAMAGED}: it is not valid protobuf"
        raise ModelError(cause) from error
    except _TEXT_ERRORS as error:
        raise ModelError(f"not an ONNX model in {_TITLES[encoding]}: {_complaint(error)}") from error


def encode(model: ModelProto, encoding: Encoding) -> bytes:
    try:
        if encoding != "onnxtxt":
            return bytes(serialization.registry.get(encoding).serialize_proto(model))
        text = printer.to_text(model)
        # The printer passes over what it cannot spell, such as the defaults of a function's attributes.
        if lost := next(_differences(model, parser.parse_model(text)), None):
            raise ValueError(f"its {lost} would be lost")
        return text.encode()
    except _TEXT_ERRORS as error:
        raise ModelError(
            f"onnx cannot write it in {_TITLES.get(encoding, encoding)} ({_complaint(error)}); "
            "end the name in .onnx or .textproto"
        ) from error


def _parse(text: str, encoding: Encoding) -> ModelProto:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if encoding == "onnxtxt":
        return parser.parse_model(text)  # The registry would warn that the format is experimental.
    return serialization.registry.get(encoding).deserialize_proto(text, ModelProto())


def _complaint(error: Exception) -> str:
    said = error.args[0] if error.args and isinstance(error, parser.ParseError) else str(error)
    return " ".join((said.decode(errors="replace") if isinstance(said, bytes) else said).split())[:300]


def _differences(ours: Message, theirs: Message) -> Iterator[str]:
    """The fields that mean something else in the two."""
    if ours == theirs:
        return
    if isinstance(ours, TensorProto) and isinstance(theirs, TensorProto) and not ours.data_location:
        if _content(ours) != _content(theirs):
            yield f"tensor '{ours.name}'"
        return
    for field in {field for message in (ours, theirs) for field, _ in message.ListFields()}:
        if field.name in _REMARKS:
            continue
        a, b = getattr(ours, field.name), getattr(theirs, field.name)
        if isinstance(a, Message):
            has_same = ours.HasField(field.name) == theirs.HasField(field.name) or field.name != "shape"
            yield from _differences(a, b) if has_same else [field.name]
        elif field.message_type is not None and len(a) == len(b):
            for pair in zip(a, b, strict=True):
                yield from _differences(*pair)
        elif a != b and repr(a) != repr(b):  # A NaN is not equal to itself.
            yield field.name


def _content(tensor: TensorProto) -> tuple[Any, ...]:
    if tensor.data_type == TensorProto.STRING:
        return tensor.dims[:], tensor.string_data[:]
    array = numpy_helper.to_array(tensor).copy()
    if array.dtype.kind == "f":
        array[array != array] = float("nan")  # Text has one NaN.
    return array.shape, array.dtype, array.tobytes()
