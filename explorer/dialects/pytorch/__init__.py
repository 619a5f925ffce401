"""PyTorch: programs of `torch.export`, from `.pt2` archives and from memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from explorer.ir.graph import Graph, GraphReader
from explorer.ir.provenance import Place, Provenance
from explorer.ir.quantization import Quantization
from explorer.ir.records import Node, OpKind, ValueId
from explorer.ops.meaning import Meaning
from explorer.passes.emitter import Emitter
from explorer.plugins.dialect import Dialect, DialectPasses
from explorer.runtime.eager import Eager
from explorer.support.errors import ModelError


class PyTorch(Dialect):
    suffixes = (".pt2",)
    signature = rb"PK\x03\x04"
    object_packages = ("torch",)
    object_options = ("args", "kwargs", "dynamic_shapes")
    builder_opset = 10
    has_named_outputs = False

    def recognises(self, path: Path) -> bool:
        if path.suffix.lower() in self.suffixes:
            return True
        from .archive import holds_program

        return holds_program(path)

    def read_file(self, path: Path) -> Graph:
        from .archive import read_archive

        return read_archive(path)

    def write_file(self, graph: Graph, path: Path) -> None:
        raise ModelError(
            f"{path}: a graph of the {self.name} dialect cannot be saved. To keep a program, use "
            "torch.export.save; to save an edited model, export it to ONNX and edit that"
        )

    def read_object(self, model: object, options: Mapping[str, Any]) -> Graph:
        from .capture import read_object

        return read_object(model, **options)

    def eager(self, model: object) -> Eager:
        from .eager import EagerModule

        return EagerModule(model)

    def meaning(self, kind: OpKind) -> Meaning | None:
        from .ops.table import meaning

        return meaning(kind)

    def documentation(self, kind: OpKind) -> str | None:
        from .records import DOCUMENTATION

        return DOCUMENTATION.get(kind)

    def provenance(self, graph: GraphReader, node: Node) -> Provenance:
        from .notes import provenance

        return provenance(node)

    def place(self, graph: GraphReader, node: Node) -> Place:
        from .notes import place

        return place(node)

    def quantization(self, graph: GraphReader, value: ValueId) -> Quantization | None:
        from .notes import quantization_of

        return quantization_of(graph, value)

    def emitter(self) -> Emitter:
        from .emit import PyTorchEmitter

        return PyTorchEmitter(self)

    def passes(self) -> DialectPasses:
        from .passes import DEFAULT

        return DialectPasses(DEFAULT)


DIALECT = PyTorch("pytorch", "PyTorch")
