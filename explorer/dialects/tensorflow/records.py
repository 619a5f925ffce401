"""What the reader keeps for the writer, and the names of things in a TensorFlow graph."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from explorer.dialects.tensorflow.attributes import FunctionName
from explorer.dialects.tensorflow.containers import Contents
from explorer.dialects.tensorflow.messages import Message
from explorer.ir.graph import GraphReader
from explorer.ir.provenance import SourceFrame
from explorer.ir.records import Node, OpKind, ValueId

DIALECT_NAME = "tensorflow"
FUNCTION = "function"  # The domain of a node whose op is the name of a function in the library.
CALLEE = "f"  # The body of a call.

# Kept out of `Node.attrs`: one becomes the declared types, and the other names nodes that may go.
OUTPUT_SHAPES, COLOCATION = "_output_shapes", "_class"

PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2", "_Arg"})


class NodeOrigin(NamedTuple):
    proto: Message
    attrs: Mapping[str, Any]
    inputs: tuple[ValueId, ...]
    function: str  # The one that it was read from; empty in the main graph.


class Traces:
    """A GraphDebugInfo, indexed when first asked."""

    def __init__(self, info: Message) -> None:
        self._info = info

    @cached_property
    def by_node(self) -> dict[str, Message]:
        """The keys are `node@function`. Older files leave the sign out in the main graph."""
        numbered = {entry.key: entry.value for entry in self._info.traces_by_id}
        found = {entry.key: numbered.get(entry.value) for entry in self._info.name_to_trace_id}
        return found | {e.key if "@" in str(e.key) else f"{e.key}@": e.value for e in self._info.traces}

    @cached_property
    def _frames(self) -> dict[int, Message]:
        return {entry.key: entry.value for entry in self._info.frames_by_id}

    def frames(self, trace: Message) -> tuple[SourceFrame, ...]:
        files, listed = self._info.files, trace.file_line_cols or map(self._frames.get, trace.frame_id)
        known = (each for each in listed if each is not None and 0 <= each.file_index < len(files))
        return tuple(SourceFrame(str(files[each.file_index]), each.line, str(each.code)) for each in known)


class GraphOrigin(NamedTuple):
    contents: Contents
    had_calls: bool
    traces: Traces


def op_kind(op: str, domain: str = "") -> OpKind:
    return OpKind(DIALECT_NAME, op, domain)


def is_op(node: Node | None, *ops: str) -> bool:
    """Whether it is one of TensorFlow's own ops, and of these if any are named. Canonical ops share names."""
    return node is not None and (not ops or node.op in ops) and node.kind[::2] == (DIALECT_NAME, "")


def before_identities(graph: GraphReader, key: ValueId | None) -> ValueId | None:
    """The value that this one is a copy of."""
    while (source := graph.producer(key)) and is_op(source, "Identity") and source.inputs:
        key = source.inputs[0]
    return key


def named_functions(attrs: Mapping[str, Any]) -> dict[str, str]:
    """The functions that attributes name, by the name of the body that each becomes."""
    found: dict[str, str] = {}
    for name, value in attrs.items():
        if isinstance(value, FunctionName):
            found[name] = value
        elif isinstance(value, tuple) and value and isinstance(value[0], FunctionName):
            found |= {f"{name}[{index}]": each for index, each in enumerate(value)}
    return found
