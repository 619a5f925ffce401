"""TensorFlow: GraphDef, MetaGraph and SavedModel."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from explorer.dialects import TEXT_PROTO_SUFFIXES
from explorer.dialects.files import imported_framework, saved_copy
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.presentation import Presentation
from explorer.ir.provenance import Provenance
from explorer.ir.records import Node, OpKind
from explorer.ir.variables import VariableAccess
from explorer.ops.meaning import Meaning
from explorer.passes.emitter import Emitter
from explorer.plugins.dialect import Dialect, DialectPasses
from explorer.runtime.slots import SlotFinder

_BESIDE_A_SAVED_MODEL = ("fingerprint.pb", "keras_metadata.pb")


class TensorFlow(Dialect):
    suffixes = (".pb", ".pbtxt", ".meta")
    other_suffixes = TEXT_PROTO_SUFFIXES
    object_packages = ("tensorflow",)
    has_ordered_ports = False

    def recognises(self, path: Path) -> bool:
        from .containers import starts_like_a_graph

        return path.name.lower() not in _BESIDE_A_SAVED_MODEL and starts_like_a_graph(path)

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
        message = imported_framework("tensorflow").compat.v1.GraphDef
        with saved_copy(graph, "model.pb") as path:
            return message.FromString(path.read_bytes())

    def meaning(self, kind: OpKind) -> Meaning | None:
        from .ops import meaning

        return meaning(kind)

    def provenance(self, graph: GraphReader, node: Node) -> Provenance:
        from .notes import provenance

        return provenance(graph, node)

    def place(self, graph: GraphReader, node: Node) -> None:
        """The name tells it."""

    def presentation(self, graph: Graph) -> Presentation:
        from .presentation import presentation

        return presentation(graph)

    def emitter(self) -> Emitter:
        from .emit import TensorFlowEmitter

        return TensorFlowEmitter(self)

    def passes(self) -> DialectPasses:
        from .passes import DEFAULT, OTHERS

        return DialectPasses(DEFAULT, OTHERS)

    def variables(self) -> VariableAccess:
        from . import variables

        return variables

    def slot_finder(self) -> SlotFinder:
        from . import state

        return state


DIALECT = TensorFlow("tensorflow", "TensorFlow")
