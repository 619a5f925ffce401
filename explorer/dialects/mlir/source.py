"""What a graph was read from, for the compilers that take MLIR. A graph cannot be printed as MLIR again."""

import weakref
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from explorer.dialects.mlir.document import plain
from explorer.ir.graph import Graph
from explorer.ir.records import Node
from explorer.ir.table import Table
from explorer.support.errors import ModelError


class _Source(NamedTuple):
    content: Path | str
    nodes: "weakref.ref[Table[Node]]"  # Any edit makes another table.


def with_source(graph: Graph, content: Path | str) -> Graph:
    return replace(graph, header=graph.header._replace(meta=_Source(content, weakref.ref(graph.nodes))))


def module_of(graph: Graph) -> bytes:
    """Text or bytecode."""
    source = graph.header.meta
    if not isinstance(source, _Source) or source.nodes() is not graph.nodes:
        raise ModelError(
            f"{graph.header.title}: only a module as it was loaded can be compiled: MLIR cannot be saved"
        )
    return plain(source.content.read_bytes() if isinstance(source.content, Path) else source.content)
