"""Where a node came from, as the Node panel tells it."""

import re
from collections.abc import Sequence
from functools import cache

from msgspec import Struct

from explorer.ir.graph import Graph
from explorer.ir.provenance import Module, SourceFrame
from explorer.ir.records import Node
from explorer.ops.places import provenance_of
from explorer.plugins.dialect import installed_dialects

_LONGEST_TEXT = 4000
_MOST_FRAMES = 200
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.+)")
_PYTHONS_OWN = re.compile(r".*/(?:lib/python[\d.]+t?|Lib)/.+|<(?:frozen|eval_with_key).*")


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
    stack, first_own = list[StackLine](), None
    for file, line, code in frames:
        path = file.replace("\\", "/")
        installed = _INSTALLED.fullmatch(path)
        package, in_package, _ = (installed[1] if installed else path).partition("/")
        in_framework = bool(in_package) and package in _frameworks()
        is_plumbing = in_framework or bool(not installed and _PYTHONS_OWN.fullmatch(path))
        if first_own is None and not (installed or is_plumbing):
            first_own = len(stack)
        label = installed[1] if installed else path if in_framework else path.rpartition("/")[2]
        stack.append(StackLine(file, label, line, _first_lines(code), is_plumbing))
    for launcher in stack[: first_own or 0]:
        launcher.is_plumbing = True
    return stack


@cache
def _frameworks() -> frozenset[str]:
    return frozenset(name for each in installed_dialects() for name in (each.name, *each.object_packages))
