"""ONNX."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from explorer.dialects import TEXT_PROTO_SUFFIXES
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.provenance import Place, Provenance
from explorer.ir.quantization import Quantization
from explorer.ir.records import Node, OpKind, ValueId
from explorer.ops.meaning import Meaning
from explorer.passes.emitter import Emitter
from explorer.plugins.dialect import Dialect, DialectPasses


class Onnx(Dialect):
    suffixes = (".onnx",)
    other_suffixes = (".ort", ".onnxtxt", ".onnxtext", ".onnxjson", ".json", ".pb", *TEXT_PROTO_SUFFIXES)
    object_packages = ("onnx",)
    builder_opset = 18

    def recognises(self, path: Path) -> bool:
        from .sniffing import encoding_of

        return path.suffix.lower().startswith((".onnx", ".ort")) or encoding_of(path) is not None

    def read_file(self, path: Path) -> Graph:
        from .reader import read_file

        return read_file(path)

    def write_file(self, graph: Graph, path: Path) -> None:
        from .writer import write_file

        write_file(graph, path)

    def named_weights(self, path: Path) -> Iterable[Path]:
        from .sniffing import data_locations

        return (path.parent / each for each in data_locations(path) if "\0" not in each and len(each) < 256)

    def read_object(self, model: object, options: Mapping[str, Any]) -> Graph:
        from .reader import read_object

        return read_object(model)

    def to_object(self, graph: Graph) -> object:
        from .writer import to_proto

        return to_proto(graph)

    def meaning(self, kind: OpKind) -> Meaning | None:
        from .ops import meaning

        return meaning(kind)

    def documentation(self, kind: OpKind) -> str | None:
        from .ops.schemas import documentation

        return documentation(kind)

    def bound_attributes(self, graph: GraphReader, call: Node, node: Node) -> Mapping[str, Any]:
        from .ops import bound_attributes

        return bound_attributes(graph, call, node)

    def provenance(self, graph: GraphReader, node: Node) -> Provenance:
        from .notes import provenance

        return provenance(node)

    def place(self, graph: GraphReader, node: Node) -> Place | None:
        from .modules import place

        return place(node)

    def quantization(self, graph: GraphReader, value: ValueId) -> Quantization | None:
        from .quantization import quantization_of

        return quantization_of(graph, value)

    def emitter(self) -> Emitter:
        from .emit import OnnxEmitter

        return OnnxEmitter(self)

    def passes(self) -> DialectPasses:
        from explorer.passes.edits import INTERFACE_EDITS
        from explorer.passes.half.conversion import convert_precision
        from explorer.passes.library.restoring import restore_float
        from explorer.passes.library.standard import STANDARD
        from explorer.passes.stateful import make_stateful, make_stateless

        from .opset import set_opset

        others = make_stateful, make_stateless, restore_float, convert_precision, set_opset, *INTERFACE_EDITS
        return DialectPasses(STANDARD, others)

    def warm_up(self) -> None:
        from . import modules, ops, reader  # noqa: F401

        self.passes()
        if conv := ops.meaning(OpKind(self.name, "Conv", "", 1)):
            len(conv.inputs)  # Port names come from a registry that fills on first use.


DIALECT = Onnx("onnx", "ONNX")
