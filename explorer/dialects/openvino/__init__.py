"""OpenVINO IR, versions 10 and 11."""

from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from explorer.dialects.files import imported_framework, saved_copy
from explorer.dialects.openvino.records import LayerMeta
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.provenance import Place, Provenance
from explorer.ir.quantization import Quantization
from explorer.ir.records import Node, OpKind, ValueId
from explorer.ir.variables import VariableAccess
from explorer.ops.meaning import Meaning
from explorer.passes.emitter import Emitter
from explorer.plugins.dialect import Dialect, DialectPasses, dialect_named

_WITHOUT_ID = attrgetter("attributes", "extras", "input_extras")  # Layers are numbered anew in each file.


class OpenVino(Dialect):
    suffixes = (".xml",)
    object_packages = ("openvino",)
    builder_opset = 13

    def recognises(self, path: Path) -> bool:
        from .reader import is_model

        return is_model(path)

    def read_file(self, path: Path) -> Graph:
        from .reader import read_file

        return read_file(path)

    def write_file(self, graph: Graph, path: Path) -> None:
        from .writer import write_file

        write_file(graph, path)

    def read_object(self, model: object, options: Mapping[str, Any]) -> Graph:
        from .reader import read_object

        return read_object(model)

    def to_object(self, graph: Graph) -> object:
        core = imported_framework("openvino").Core()
        core.set_property({"ENABLE_MMAP": False})
        with saved_copy(graph, "model.xml") as path:
            return core.read_model(path)

    def meaning(self, kind: OpKind) -> Meaning | None:
        from .ops import meaning

        return meaning(kind)

    def provenance(self, graph: GraphReader, node: Node) -> Provenance:
        from .notes import provenance

        return provenance(graph, node)

    def place(self, graph: GraphReader, node: Node) -> Place | None:
        from .origin import original

        made_from = original(graph, node)
        return made_from and dialect_named("onnx").place(*made_from)

    def quantization(self, graph: GraphReader, value: ValueId) -> Quantization | None:
        from .quantization import quantization_of

        return quantization_of(graph, value)

    def emitter(self) -> Emitter:
        from .emit import OpenVinoEmitter

        return OpenVinoEmitter(self)

    def passes(self) -> DialectPasses:
        from explorer.passes.edits import INTERFACE_EDITS
        from explorer.passes.half.conversion import convert_precision
        from explorer.passes.library.restoring import restore_float
        from explorer.passes.library.standard import STANDARD
        from explorer.passes.stateful import make_stateful, make_stateless

        from .low_latency import low_latency

        # OpenVINO has no functions, no Dropout and no Gemm.
        idle = ("inline_functions", "eliminate_dropout", "fuse_matmul_add")
        default = [each for each in STANDARD if each.name not in idle]
        return DialectPasses(
            default,
            (make_stateful, make_stateless, restore_float, low_latency, convert_precision, *INTERFACE_EDITS),
        )

    def variables(self) -> VariableAccess:
        from . import variables

        return variables

    def same_meta(self, old: Any, new: Any) -> bool:
        if isinstance(old, LayerMeta) and isinstance(new, LayerMeta):
            old, new = _WITHOUT_ID(old), _WITHOUT_ID(new)
        return bool(old == new)

    def meta_with_attributes(self, meta: Any, attrs: Mapping[str, Any]) -> Any:
        return meta._replace(data=meta.data._replace(decoded=attrs)) if isinstance(meta, LayerMeta) else meta


DIALECT = OpenVino("openvino", "OpenVINO IR")
