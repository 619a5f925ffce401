"""What can be told of an ONNX file without parsing it, or importing onnx."""

import json
import re
from pathlib import Path
from typing import BinaryIO, Literal, TypeAlias

from explorer.dialects import TEXT_PROTO_SUFFIXES
from explorer.dialects.onnx.skim import LONGEST_HEADER, read_header, skim
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ExplorerError, ModelError

# Apart from the last, these are the names that onnx's serialisation registry uses.
Encoding: TypeAlias = Literal["protobuf", "textproto", "json", "onnxtxt", "ort"]

ENCODINGS: dict[str, Encoding] = {
    ".onnx": "protobuf",
    ".pb": "protobuf",
    ".onnxtxt": "onnxtxt",
    ".onnxtext": "onnxtxt",
    ".json": "json",
    ".onnxjson": "json",
    **dict.fromkeys(TEXT_PROTO_SUFFIXES, "textproto"),
    ".ort": "ort",
}

_SNIFFED_BYTES = 1 << 16
_GRAPH_TAG = 7 << 3 | 2
_TAGS_BEFORE_GRAPH = frozenset({1 << 3, 5 << 3, *(n << 3 | 2 for n in (2, 3, 4, 6, 8, 14, 20, 25, 26))})
_MOST_FIELDS = 10_000

_BLANK = r"(?:\s|#[^\r\n]*+)*+"
_MODEL_FIELD = (
    "(?:ir_version|opset_import|producer_name|producer_version|domain|model_version|doc_string|graph"
    "|metadata_props|functions)"
)
_TEXT_STARTS: dict[Encoding, re.Pattern[str]] = {
    "textproto": re.compile(rf"{_BLANK}{_MODEL_FIELD}\s*+[:{{<]"),
    "onnxtxt": re.compile(rf"{_BLANK}<{_BLANK}{_MODEL_FIELD}\s*+:"),
    # Keys may come in any order, and a config may have one of them.
    "json": re.compile(
        r'(?s)\s*+\{(?=.*?"graph"\s*:\s*\{)'
        r'(?=.*?"(?:ir_version|irVersion|opset_import|opsetImport|op_type|opType|data_type|dataType)"\s*:)'
    ),
}
_BINARY_LOCATION = re.compile(rb"\x0a\x08location(?=\x12)")
_TEXT_LOCATION = re.compile(r'"location"[\s,:]*+(?:"?value"?\s*:\s*)?"([^"]*)"')


def encoding_of(path: Path) -> Encoding | None:
    """By content alone. None if the file does not start like an ONNX model."""
    with path.open("rb") as file:
        head = file.read(_SNIFFED_BYTES)
        if head[4:8] == b"ORTM":
            return "ort"
        if _leads_to_graph(file):
            return "protobuf"
    text = head.decode(json.detect_encoding(head), errors="replace")
    return next((encoding for encoding, start in _TEXT_STARTS.items() if start.match(text)), None)


def read_text(path: Path) -> str:
    """Raises UnicodeDecodeError."""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data))


def data_locations(path: Path) -> set[str]:
    """What a file of any name gives as its external data. Nothing, if it is no ONNX model."""
    try:
        encoding = encoding_of(path) if path.is_file() else None
        if encoding is None or encoding == "ort":
            return set()
        if encoding != "protobuf":
            return set(_TEXT_LOCATION.findall(read_text(path)))
        data = skim(WeightFile(path)) + bytes(LONGEST_HEADER)
        fields = (read_header(data, key.end()) for key in _BINARY_LOCATION.finditer(data))
        return {data[start : start + size].decode(errors="surrogateescape") for _, size, start in fields}
    except (OSError, UnicodeDecodeError, ExplorerError):
        return set()


def _leads_to_graph(file: BinaryIO) -> bool:
    """Whether the fields up to the graph are a model's. TensorFlow's messages and a lone tensor differ."""
    at = 0
    for _ in range(_MOST_FIELDS):
        file.seek(at)
        try:
            tag, size, start = read_header(file.read(LONGEST_HEADER).ljust(LONGEST_HEADER, b"\0"), 0)
        except ModelError:
            break
        if tag not in _TAGS_BEFORE_GRAPH or size >= 1 << 31:
            return tag == _GRAPH_TAG
        at += start + size
    return False
