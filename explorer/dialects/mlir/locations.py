"""What an op's location says: its name, its scope and its source lines."""

import re
from functools import cached_property
from typing import NamedTuple

from explorer.dialects.mlir.document import OWN_FILE, Location
from explorer.dialects.name_stacks import jax_scope
from explorer.ir.graph import GraphReader
from explorer.ir.provenance import Place, Provenance, SourceFrame, metas_of
from explorer.ir.records import Node

_JITTED = re.compile(r"^p?jit\([^()]*\)/(?:p?jit\(main\)/)?")
_LONGEST_NAME = 1000
_LONGEST_CODE = 300


class Listing:
    """The text of a file. An op that has no location of its own is located there."""

    def __init__(self, file: str, text: bytes) -> None:
        self.file, self._text = file, text

    @cached_property
    def _lines(self) -> list[bytes]:
        return self._text.split(b"\n")

    def frame(self, line: int) -> SourceFrame:
        code = b"".join(self._lines[line - 1 : line]).strip()[:_LONGEST_CODE]
        return SourceFrame(self.file, line, code.decode(errors="replace"))


class Origin(NamedTuple):
    """A node's `meta`."""

    location: Location
    listing: Listing | None = None
    is_aside: bool = False  # It lies in the module, beside the function that is the model.
    touches_state: bool = False  # It loads or stores a global that may change.


def name_of(location: Location) -> str:
    """JAX starts each name with the jitted function, which says nothing."""
    return _JITTED.sub("", _chosen(location).partition(";")[0])


def _chosen(location: Location) -> str:
    names = location[0]
    return next((name for name in names if "/" in name), "".join(names[:1]))[:_LONGEST_NAME]


def is_placed(node: Node) -> bool:
    """Whether its location tells its scope, if only that it has none."""
    return "/" in node.name or (isinstance(node.meta, Origin) and "/" in _chosen(node.meta.location))


def place(node: Node) -> Place | None:
    # The mark of the whole program, which the name has lost, is put back.
    return Place(jax_scope(f"jit()/{node.name}")) if node.name else None


def provenance(graph: GraphReader, node: Node) -> Provenance:
    origins = metas_of(node, Origin)
    origin = origins[0] if origins else Origin(((), ()))
    names, frames = origin.location
    source = tuple(
        origin.listing.frame(line) if file == OWN_FILE and origin.listing else SourceFrame(file, line)
        for file, line, _ in frames
        if file != OWN_FILE or origin.listing
    )
    operands, results = (
        ", ".join(str(graph.values[key].meta or graph.type(key)) for key in keys if key is not None)
        for keys in (node.inputs, node.outputs)
    )
    metadata = {"location": ", ".join(names)} if names else {}
    metadata |= {"type": f"({operands}) -> ({results})"} if operands or results else {}
    told = place(node)
    return Provenance(metadata, source, told and told.scope)
