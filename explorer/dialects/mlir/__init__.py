"""MLIR: text and bytecode of any dialect, and JAX's lowerings from memory."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from explorer.ir.graph import Graph, GraphReader
from explorer.ir.presentation import Presentation
from explorer.ir.provenance import Place, Provenance
from explorer.ir.quantization import Quantization
from explorer.ir.records import Node, OpKind, ValueId
from explorer.ir.variables import VariableAccess
from explorer.ops.meaning import Meaning
from explorer.plugins.dialect import Dialect
from explorer.plugins.dumps import Dumps

# By the last part of its name. A compiled program is XLA's, and no longer MLIR.
_CLASSES = ("Lowered", "Traced", "Exported", "PjitFunction", "Module")


class Mlir(Dialect):
    suffixes = (".mlir", ".mlirbc")
    dump_suffixes = (".log", ".txt", ".err", ".out")
    signature = rb"ML\xefR"
    object_packages = ("jax", "jaxlib", "iree", "torch_mlir", "mlir")
    object_options = ("args", "kwargs")
    has_named_outputs = False
    has_lasting_names = False
    has_binding_types = True

    def recognises(self, path: Path) -> bool:
        return True

    def read_file(self, path: Path) -> Graph:
        from .reader import read_file
        from .source import with_source

        return with_source(read_file(path), path.absolute())

    def dumps(self, path: Path) -> Dumps | None:
        from .log_file import has_header

        # A build may print much before its first dump, but a large model must not be searched to its end.
        if not path.is_file() or not has_header(path, 1 << (26 if path.suffix in self.dump_suffixes else 20)):
            return None
        from .log import read_log

        return read_log(path)

    def owns(self, model: object) -> bool:
        return type(model).__name__ in _CLASSES and super().owns(model)

    def read_object(self, model: object, options: Mapping[str, Any]) -> Graph:
        from .lowerings import read_object

        return read_object(model, **options)

    def meaning(self, kind: OpKind) -> Meaning | None:
        from .ops.table import meaning

        return meaning(kind)

    def provenance(self, graph: GraphReader, node: Node) -> Provenance:
        from .locations import provenance

        return provenance(graph, node)

    def place(self, graph: GraphReader, node: Node) -> Place | None:
        from .locations import place

        return place(node)

    def presentation(self, graph: Graph) -> Presentation:
        from .presentation import presentation

        return presentation(graph)

    def quantization(self, graph: GraphReader, value: ValueId) -> Quantization | None:
        from .types import quantization_in

        return quantization_in(str(graph.values[value].meta))

    def variables(self) -> VariableAccess:
        from . import variables

        return variables

    def same_meta(self, old: Any, new: Any) -> bool:
        return True  # A location is no part of what an op does.

    def warm_up(self) -> None:
        """Starting the parser takes longer than drawing a small module. Only its users have it installed."""
        if find_spec("iree"):
            from .document import PARSER

            PARSER.start("warm_up")


DIALECT = Mlir("mlir", "MLIR")
