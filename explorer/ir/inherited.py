"""What a node or constant that a pass made takes over from those that it stands for."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

_MOST_SOURCES = 16  # Merging a long chain link by link would otherwise take quadratic time.

T = TypeVar("T")


class Inherited(NamedTuple):
    """The `meta` of a node that came from no file.

    A writer picks from the sources what is no part of an op: doc strings, metadata, devices, scopes.
    Where they differ, the first has its way.
    """

    sources: tuple[Any, ...]  # The `meta` of nodes and tensors that were read.


def inherit(metas: Iterable[Any]) -> Inherited | None:
    sources: dict[int, Any] = {}
    for meta in metas:
        for each in meta.sources if isinstance(meta, Inherited) else (meta,):
            if each is not None and len(sources) < _MOST_SOURCES:
                sources[id(each)] = each
    return Inherited(tuple(sources.values())) if sources else None


def sources_of(meta: Any, kind: type[T]) -> list[T]:
    """Those of this kind. A node that was read has none."""
    return [each for each in meta.sources if isinstance(each, kind)] if isinstance(meta, Inherited) else []
