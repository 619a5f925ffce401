"""HLO, the IR of XLA: text, protobuf files, compiled JAX functions, and folders of dumps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from explorer.ir.graph import Graph, GraphReader
from explorer.ir.presentation import Presentation
from explorer.ir.provenance import Place, Provenance
from explorer.ir.records import Node, OpKind
from explorer.ops.meaning import Meaning
from explorer.plugins.dialect import Dialect
from explorer.plugins.dumps import Dumps


class Hlo(Dialect):
    suffixes = (".hlo", ".hlo.pb")
    dump_prefixes = ("module_",)
    # After any byte order mark, comments and colour codes. In UTF-16 there are zeros between the letters.
    signature = rb"(?:[\xef\xbb\xbf\xff\xfe\0\s]|//[^\n]*+|\x1b\[[\d;]*m)*+H\0?l\0?o\0?M\0?o\0?d\0?u\0?l\0?e"
    object_packages = ("jax", "jaxlib")
    has_named_outputs = False
    has_binding_types = True

    def recognises(self, path: Path) -> bool:
        return True

    def read_file(self, path: Path) -> Graph:
        from .files import read_file

        return read_file(path)

    def dumps(self, path: Path) -> Dumps | None:
        if path.is_file():
            return None
        from .dumps import find_dumps

        return find_dumps(path)

    def owns(self, model: object) -> bool:
        is_compiled = hasattr(model, "runtime_executable") or hasattr(model, "as_serialized_hlo_module_proto")
        return super().owns(model) and is_compiled

    def read_object(self, model: object, options: Mapping[str, Any]) -> Graph:
        from .files import read_object

        return read_object(model)

    def meaning(self, kind: OpKind) -> Meaning | None:
        from .ops import meaning

        return meaning(kind)

    def provenance(self, graph: GraphReader, node: Node) -> Provenance:
        from .notes import provenance

        return provenance(node)

    def place(self, graph: GraphReader, node: Node) -> Place:
        from .notes import place

        return place(node)

    def presentation(self, graph: Graph) -> Presentation:
        from .notes import presentation

        return presentation(graph)


DIALECT = Hlo("hlo", "HLO")
