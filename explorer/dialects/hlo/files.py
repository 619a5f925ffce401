"""From text, a protobuf file or a compiled function to the module's message."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from explorer.dialects.hlo.reader import read_module
from explorer.dialects.hlo.records import LEFT_OUT, Original
from explorer.dialects.hlo.schema import Message, messages
from explorer.dialects.parsing import Parser
from explorer.dialects.raw import MAX_PROTO_BYTES
from explorer.ir.graph import Graph
from explorer.support.errors import ModelError

_PARSER = Parser(Path(__file__).with_name("script.py"), "ir-explorer[mlir]")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LEFT_OUT = re.compile(r"constant\((?:\{\.\.\.\}|\([^()]*\{\.\.\.\}[^()]*\))\)")
_ENTRY = re.compile(r"^\s*ENTRY\b", re.MULTILINE)
# One that ends in a colon only announces the next.
_DIAGNOSTIC = re.compile(r"was parsing (\d+):(\d+): error: (?:Syntax error:\n)?(.*[^:\n])$", re.MULTILINE)


def read_file(path: Path) -> Graph:
    if path.stat().st_size > MAX_PROTO_BYTES:
        raise ModelError(f"{path}: it is larger than 2 GB, which no HLO module can be")
    data = path.read_bytes()
    module = _decoded(data, path) if path.suffix.lower() == ".pb" else _parsed(data, path)
    return read_module(module, path)


def read_object(model: Any) -> Graph:
    """A compiled JAX function, or jaxlib's HloModule or XlaComputation."""
    if hasattr(model, "runtime_executable"):
        model = model.runtime_executable().hlo_modules()[0]
    return read_module(messages.HloModuleProto.FromString(model.as_serialized_hlo_module_proto()), None)


def module_of(graph: Graph) -> bytes:
    """The HloModuleProto that the graph was read from, for the compiler."""
    original, title = graph.header.meta, graph.header.title
    if not isinstance(original, Original) or original.nodes() is not graph.nodes:
        raise ModelError(
            f"{title}: only a module as it was loaded can be compiled, since HLO cannot be saved"
        )
    if LEFT_OUT.encode() in original.module:
        raise ModelError(
            f"{title}: it cannot be compiled, since its large constants are printed as {{...}}; "
            "dump it again with --xla_dump_large_constants"
        )
    return original.module


def _decoded(data: bytes, path: Path) -> Message:
    """XLA's dumps wrap the module in an HloProto."""
    for kind in messages.HloProto, messages.HloModuleProto:
        with suppress(DecodeError):
            found = kind.FromString(data)
            if (module := getattr(found, "hlo_module", found)).computations:
                return module
    raise ModelError(f"{path}: not an HloModuleProto or an HloProto; the file may be cut off")


def _parsed(data: bytes, path: Path) -> Message:
    text = _COLOUR.sub("", data.decode(json.detect_encoding(data), "replace")).replace("\r\n", "\n")
    # The parser takes the last computation for the entry, if none is marked.
    if "entry_computation_layout=" in text[:4096] and not _ENTRY.search(text):
        raise ModelError(f"{path}: the file is cut off: it ends before its ENTRY computation")
    marked = _LEFT_OUT.sub(f'custom-call(), custom_call_target="{LEFT_OUT}"', text)
    try:
        return messages.HloModuleProto.FromString(_PARSER.call(path, "parse", marked))
    except ModelError as error:
        if not (found := _DIAGNOSTIC.search(str(error))):
            raise
        line, column, cause = found.groups()
        is_cut = text.lstrip().startswith("HloModule") and int(line) >= text.rstrip().count("\n") + 1
        what = "the file is cut off" if is_cut and text.rstrip()[-2:] != "\n}" else "not valid HLO text"
        raise ModelError(f"{path}: {what}: line {line}, column {column}: {cause[:300]}") from None
