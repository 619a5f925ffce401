"""TFLite: the flatbuffers that LiteRT and its relatives run."""

from pathlib import Path

from explorer.ir.graph import Graph, GraphReader
from explorer.ir.presentation import Presentation
from explorer.ir.provenance import Place, Provenance
from explorer.ir.quantization import Quantization
from explorer.ir.records import Node, OpKind, ValueId
from explorer.ir.variables import VariableAccess
from explorer.ops.meaning import Meaning
from explorer.passes.emitter import Emitter
from explorer.plugins.dialect import Dialect, DialectPasses
from explorer.runtime.slots import SlotFinder
from explorer.support.errors import ModelError
from explorer.support.wrong_files import read_head


class TFLite(Dialect):
    suffixes = (".tflite",)
    other_suffixes = (".lite",)
    signature = rb"....TFL3"
    builder_opset = 1

    def recognises(self, path: Path) -> bool | None:
        return True if read_head(path)[4:8] == b"TFL3" else None

    def read_file(self, path: Path) -> Graph:
        from .reader import read_file

        return read_file(path)

    def write_file(self, graph: Graph, path: Path) -> None:
        raise ModelError(
            f"{path}: a graph of the {self.name} dialect cannot be saved: TFLite models are only read and "
            "run here. To keep a change, make it in the model that you convert"
        )

    def meaning(self, kind: OpKind) -> Meaning | None:
        from .ops import meaning

        return meaning(kind)

    def provenance(self, graph: GraphReader, node: Node) -> Provenance:
        from .notes import provenance

        return provenance(graph, node)

    def place(self, graph: GraphReader, node: Node) -> Place | None:
        from .notes import place

        return place(graph, node)

    def presentation(self, graph: Graph) -> Presentation:
        from .notes import presentation

        return presentation(graph)

    def quantization(self, graph: GraphReader, value: ValueId) -> Quantization | None:
        from .notes import quantization_of

        return quantization_of(graph, value)

    def emitter(self) -> Emitter:
        from .emit import TFLiteEmitter

        return TFLiteEmitter(self)

    def passes(self) -> DialectPasses:
        from .passes import DEFAULT, OTHERS

        return DialectPasses(DEFAULT, OTHERS)

    def variables(self) -> VariableAccess:
        from . import variables

        return variables

    def slot_finder(self) -> SlotFinder:
        from . import variables

        return variables


DIALECT = TFLite("tflite", "TFLite")
