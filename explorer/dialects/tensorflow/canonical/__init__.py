"""The canonical dialect: a few ops with nothing left implicit, after those of the ONE compiler."""

from pathlib import Path

from explorer.ir.graph import Graph, GraphReader
from explorer.ir.presentation import Presentation
from explorer.ir.provenance import Provenance
from explorer.ir.records import Node, OpKind
from explorer.ops.meaning import Meaning
from explorer.passes.emitter import Emitter
from explorer.plugins.dialect import Dialect, DialectPasses, dialect_named


class Canonical(Dialect):
    def write_file(self, graph: Graph, path: Path) -> None:
        """It has no format of its own, and is saved as the TensorFlow graph that it came from would be."""
        dialect_named("tensorflow").write_file(graph, path)

    def suffix_for(self, graph: Graph) -> str:
        return ".pb"

    def meaning(self, kind: OpKind) -> Meaning | None:
        from .ops import meaning

        return meaning(kind)

    def provenance(self, graph: GraphReader, node: Node) -> Provenance | None:
        return dialect_named("tensorflow").provenance(graph, node)

    def place(self, graph: GraphReader, node: Node) -> None:
        """The name tells it."""

    def presentation(self, graph: Graph) -> Presentation | None:
        return dialect_named("tensorflow").presentation(graph)

    def emitter(self) -> Emitter:
        from .emit import CanonicalEmitter

        return CanonicalEmitter(self)

    def passes(self) -> DialectPasses:
        from .passes import DEFAULT, OTHERS

        return DialectPasses(DEFAULT, OTHERS)


DIALECT = Canonical("canonical", "Canonical")
