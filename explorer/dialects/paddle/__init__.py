"""Paddle: legacy ProgramDesc files and PIR JSON."""

from pathlib import Path

from explorer.ir.graph import Graph, GraphReader
from explorer.ir.provenance import Place, Provenance
from explorer.ir.quantization import Quantization
from explorer.ir.records import Node, OpKind, ValueId
from explorer.ops.meaning import Meaning
from explorer.passes.emitter import Emitter
from explorer.plugins.dialect import Dialect, DialectPasses
from explorer.support.wrong_files import read_head

_SNIFFED_BYTES = 512


class Paddle(Dialect):
    suffixes = (".pdmodel", "__model__", ".json")
    builder_opset = 1

    def recognises(self, path: Path) -> bool:
        if path.suffix.lower() != ".json":
            return True
        # A model's folder often holds other JSON files.
        return b'"base_code"' in read_head(path, _SNIFFED_BYTES) or path.with_suffix(".pdiparams").is_file()

    def read_file(self, path: Path) -> Graph:
        from .legacy.reading import read_program
        from .pir.reading import read_document

        read = read_document if path.suffix.lower() == ".json" else read_program
        return read(path.read_bytes(), path)

    def write_file(self, graph: Graph, path: Path) -> None:
        from .writer import write_file

        write_file(graph, path)

    def meaning(self, kind: OpKind) -> Meaning | None:
        from .ops.table import meaning

        return meaning(kind)

    def provenance(self, graph: GraphReader, node: Node) -> Provenance:
        from .notes import provenance

        return provenance(node)

    def place(self, graph: GraphReader, node: Node) -> Place | None:
        from .notes import place

        return place(node)

    def quantization(self, graph: GraphReader, value: ValueId) -> Quantization | None:
        from .notes import quantization_of

        return quantization_of(graph, value)

    def emitter(self) -> Emitter:
        from .emit import PaddleEmitter

        return PaddleEmitter(self)

    def passes(self) -> DialectPasses:
        from .passes import DEFAULT

        return DialectPasses(DEFAULT)


DIALECT = Paddle("paddle", "Paddle")
