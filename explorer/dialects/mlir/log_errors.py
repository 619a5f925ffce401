"""A compiler's diagnostic in a log, and the op that it is about."""

import re
from collections.abc import Callable
from typing import NamedTuple

from explorer.dialects.mlir.locations import Origin
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId

_ERROR = re.compile(r"^(?:(?P<place>\S[^\n]*?): )?error: (?P<message>[^\n]+)", re.MULTILINE)
_FRAME = re.compile(r'(?:loc\(")?(.+?)"?:(\d+):(\d+)')
_CURRENT = re.compile(r"see current operation: *\n?([^\n]*)")
_OP = re.compile(r'"(\w+(?:\.[\w$]+)+)"\(')
_QUOTED_OP = re.compile(r"'(\w+(?:\.[\w$]+)+)'")
_PRINTED_OP = re.compile(r':? (?:%\S+ = )?"\w+(?:\.[\w$]+)+"\(.*')
_CRASH = re.compile(r"^.*(?:Assertion .* failed|UNREACHABLE executed|LLVM ERROR:|Stack dump:).*", re.M)
_LONGEST_CAUSE = 1000


class Diagnostic(NamedTuple):
    place: str  # Empty if it has none.
    message: str
    operation: str = ""  # The first line of the op, if the compiler printed it.

    @property
    def cause(self) -> str:
        """Without the op, which the graph shows."""
        told = _PRINTED_OP.sub("", self.message)[:_LONGEST_CAUSE]
        return f"{told} ({self.place[-200:]})" if _FRAME.fullmatch(self.place) else told

    def find(self, graph: Graph) -> NodeId | None:
        """None unless its location, or else its op and types, single it out."""
        text = f"{self.place} {self.message} {self.operation}"
        named = _OP.search(self.operation) or _OP.search(self.message) or _QUOTED_OP.search(self.message)
        nodes = [node for node in graph.nodes if isinstance(node.meta, Origin)]
        of_op = [node for node in nodes if named and named[1] in (node.op, node.kind.domain)]
        frame = _FRAME.match(self.place)
        place = frame and (frame[1], int(frame[2]), int(frame[3]))

        def is_there(node: Node) -> bool:
            return place in node.meta.location[1]

        def is_named(node: Node) -> bool:
            return any(f'"{name}"' in text for name in node.meta.location[0])

        def has_types(node: Node) -> bool:
            types = (str(graph.values[key].meta) for key in (*node.inputs, *node.outputs) if key is not None)
            return all(each in text for each in types)

        def has_texts(node: Node) -> bool:
            words = (each for each in node.attrs.values() if isinstance(each, str) and each.isidentifier())
            return all(f'"{each}"' in text for each in words)

        found = of_op or list(filter(is_there, nodes))
        tests: tuple[Callable[[Node], bool], ...] = is_there, is_named, has_types, has_texts
        for test in tests:
            found = list(filter(test, found)) or found
        # Ops with one location were one op of the source.
        is_located = bool(found) and is_there(found[0]) and len({node.meta.location for node in found}) == 1
        return found[0].id if len(found) == 1 or is_located else None


def first_error(output: bytes) -> Diagnostic | None:
    """In what a compiler printed between its dumps."""
    if not output.strip():
        return None
    text = output.decode(errors="replace")
    if (error := _ERROR.search(text)) is None:
        return Diagnostic("", crash[0].strip()) if (crash := _CRASH.search(text)) else None
    following = _ERROR.search(text, error.end())
    current = _CURRENT.search(text, error.end(), following.start() if following else len(text))
    return Diagnostic(error["place"] or "", error["message"], current[1] if current else "")
