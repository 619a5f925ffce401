"""Where a node came from, as the Node panel tells it."""

from collections.abc import Sequence

from msgspec import Struct

from explorer.ir.graph import Graph
from explorer.ir.provenance import Module, SourceFrame
from explorer.ir.records import Node
from explorer.ops.frames import file_label, own_frames
from explorer.ops.places import provenance_of

_LONGEST_TEXT = 4000
_MOST_FRAMES = 200


class StackLine(Struct, array_like=True):
    file: str
    label: str  # An installed file's path from its package on, or else the file's name.
    line: int
    code: str
    is_plumbing: bool  # It is in a framework, or in whatever started the user's program.


class Origin(Struct):
    modules: list[Module]  # Outermost first.
    stack: list[StackLine]  # Innermost last.
    metadata: dict[str, str]


def origin(graph: Graph, node: Node) -> Origin | None:
    """None if the file says nothing of the node but its name."""
    told = provenance_of(graph, node)
    modules = list(told.modules) or ([Module(".".join(told.scope))] if told.scope else [])
    metadata = {key: _first_lines(text) for key, text in told.metadata.items() if text}
    found = Origin(modules, _stack(told.source[-_MOST_FRAMES:]), metadata)
    return found if found.modules or found.stack or found.metadata else None


def _first_lines(text: str) -> str:
    """A cut inside a path would hide it from the export, which takes folders out."""
    if len(text) <= _LONGEST_TEXT:
        return text
    start = text[:_LONGEST_TEXT]
    return (start.rpartition("\n")[0] or start.partition("/")[0]) + " …"


def _stack(frames: Sequence[SourceFrame]) -> list[StackLine]:
    own = {*map(id, own_frames(frames))}
    return [
        StackLine(each.file, file_label(each.file), each.line, _first_lines(each.code), id(each) not in own)
        for each in frames
    ]
