"""Where a node came from: its scope, its source lines and the rest that its file says of it.

Nothing here is stored. A dialect works it out when asked, from a node's `meta` and `inherited`.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from explorer.ir.records import EMPTY, Node

Scope: TypeAlias = tuple[str, ...]

T = TypeVar("T")

_MOST_INHERITED = 16  # Merging a long chain link by link would otherwise take quadratic time.
_DEEPEST = 16
_DOT_BEFORE_WORD = re.compile(r"\.(?=\D)")
_GENERATED = re.compile(r"|[\d.:]+|.*_\d.*", re.DOTALL)  # Empty, a number, or as in Gather_7832.
# OpenVINO names a layer of an ExportedProgram `linear_3/aten.linear.default/Add`, after no module.
_FX_TARGET = re.compile(r"/(?:(?:aten|prims)\.\w+\.\w+|<built-in function \w+>)$")
_TRACEBACK_ENTRY = re.compile(r'^ *File "(.*)", line (\d{1,9})\b.*(?:\n +(?! |File ")(.*))?', re.MULTILINE)


class SourceFrame(NamedTuple):
    file: str
    line: int
    code: str = ""  # Empty if the model does not quote it.


class Module(NamedTuple):
    """A module that was running when a node was recorded."""

    path: str  # As in `named_modules()`: "encoder.layer.0", and "" for the model itself.
    class_name: str = ""  # With its package, if the file gives that.
    call: int = 0  # Which of its calls this is, counted from 0, if the file tells them apart.


class Place(NamedTuple):
    """Where a node lies in its model. The part of its provenance that a picture needs of every node."""

    scope: Scope
    modules: tuple[Module, ...] = ()  # Outermost first.


class Provenance(NamedTuple):
    metadata: Mapping[str, str] = EMPTY
    source: tuple[SourceFrame, ...] = ()  # Innermost last.
    scope: Scope | None = None  # None leaves it to the modules, or without any to the node's name.
    modules: tuple[Module, ...] = ()  # Outermost first.

    @property
    def place(self) -> Place | None:
        if self.scope is not None:
            return Place(self.scope, self.modules)
        return module_place(self.modules) if self.modules else None


def module_place(modules: tuple[Module, ...]) -> Place:
    return Place(path_scope(modules[-1].path), modules)


def inherit(nodes: Iterable[Node], *first: Any) -> tuple[Any, ...]:
    """The `inherited` of what stands for these nodes, and for anything whose `meta` is in `first`."""
    metas = (*first, *(meta for node in nodes for meta in (node.meta, *node.inherited)))
    return tuple({id(meta): meta for meta in metas if meta is not None}.values())[:_MOST_INHERITED]


def metas_of(node: Node, kind: type[T]) -> list[T]:
    """Its own and the inherited ones that are of this kind. Where they differ, the first has its way."""
    return [each for each in (node.meta, *node.inherited) if isinstance(each, kind)]


def traceback_frames(text: str) -> tuple[SourceFrame, ...]:
    """From a stack as Python prints it."""
    found = _TRACEBACK_ENTRY.findall(text)
    return tuple(SourceFrame(file, int(line), code.rstrip()) for file, line, code in found)


def name_scope(name: str) -> Scope | None:
    """`/model/layers.3/mlp/Add` lies in model › layers.3 › mlp. None if the name says nothing."""
    path, slash, _ = name.rpartition("/")
    if slash:
        return None if _FX_TARGET.search(path) else path_scope(path)
    if "." in name and (dotted := _levels(name)[:-1]):
        return dotted[:_DEEPEST]
    return None if _GENERATED.fullmatch(name) else ()


@lru_cache(maxsize=1024)
def path_scope(path: str) -> Scope:
    """Slashes and dots part its levels, but an index stays with its list."""
    return sum(map(_levels, path.split("/")[:_DEEPEST]), ())[:_DEEPEST]


@lru_cache(maxsize=1024)
def _levels(part: str) -> Scope:
    if "::" in part:  # The framework op that was traced (aten::add), not a module.
        return ()
    return tuple(filter(None, _DOT_BEFORE_WORD.split(part.removeprefix("__module."))))
