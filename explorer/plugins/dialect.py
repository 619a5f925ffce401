"""What a format provides, and finding the installed ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from explorer.plugins.discovery import Installed
from explorer.support.errors import ModelError, PluginError

if TYPE_CHECKING:
    from explorer.ir.graph import Graph, GraphReader
    from explorer.ir.presentation import Presentation
    from explorer.ir.provenance import Place, Provenance
    from explorer.ir.quantization import Quantization
    from explorer.ir.records import Node, OpKind, ValueId
    from explorer.ir.variables import VariableAccess
    from explorer.ops.meaning import Meaning
    from explorer.passes.base import Pass
    from explorer.passes.emitter import Emitter
    from explorer.plugins.dumps import Dumps
    from explorer.runtime.eager import Eager
    from explorer.runtime.slots import SlotFinder


class DialectPasses(NamedTuple):
    default: Sequence[Pass]  # The default pipeline; the passes' declarations settle the order.
    others: Sequence[Pass] = ()  # Run only when asked for.


class Dialect:
    """A format. An entry point of the group `explorer.dialects` names an instance of a subclass.

    Suffixes and `read_file` are enough to draw a model. Every installed dialect is loaded when any file is
    opened, so each method imports what it needs.
    """

    suffixes: tuple[str, ...] = ()  # Lower case; a whole file name for formats that have no extension.
    other_suffixes: tuple[str, ...] = ()  # Of its less usual encodings. Other formats may use them too.
    # How names start that are no file, but pick one series from a folder that holds several.
    dump_prefixes: tuple[str, ...] = ()
    dump_suffixes: tuple[str, ...] = ()  # Of its logs, which are mostly those of other files too.
    # A pattern for its files' first bytes. It is needed for a zip, which is otherwise refused. A file of any
    # other name that starts so is read too, if `recognises` says that it is the dialect's.
    signature: bytes | None = None
    object_packages: tuple[str, ...] = ()  # Those that define its in-memory models, or a base class of them.
    object_options: tuple[str, ...] = ()  # The keywords that `read_object` takes.
    has_ordered_ports = True  # Callers may take an input or output by its place, and not only by name.
    has_named_outputs = True  # False if their names are made up anew each time, and only their places count.
    # The types that its files store are part of the program, and so hold whatever the inputs' shapes are.
    has_binding_types = False
    # False if its values are numbered anew whenever it is printed. Two graphs are then matched by structure.
    has_lasting_names = True
    builder_opset: int | None = None  # The default of GraphBuilder, which is offered only if there is one.

    def __init__(self, name: str, title: str) -> None:
        self.name = name  # That of its entry point, which its graphs and nodes carry.
        self.title = title

    def recognises(self, path: Path) -> bool | None:
        """Whether a file with its suffix or signature is its own, even if damaged. None if it cannot tell."""
        return None

    def read_file(self, path: Path) -> Graph:
        """Never infers, and never runs code from the file."""
        raise ModelError(f"{path}: the {self.name} dialect reads no files")

    def dumps(self, path: Path) -> Dumps | None:
        """If a file or folder is a compiler's series of dumps: its passes, without parsing any model.

        It is asked of every folder, of files that have one of its suffixes or no dialect's, and of names
        with one of its `dump_prefixes`.
        """
        return None

    def write_file(self, graph: Graph, path: Path) -> None:
        raise ModelError(f"{path}: a graph of the {self.name} dialect cannot be saved")

    def suffix_for(self, graph: Graph) -> str:
        """To save it by: that of its own file where it fits, since a format's forms may not convert."""
        own = graph.header.path.suffix.lower() if graph.header.path else ""
        return own if own in self.suffixes or not self.suffixes else self.suffixes[0]

    def named_weights(self, path: Path) -> Iterable[Path]:
        """The files that this one, if it is the dialect's, names as its weights. No save replaces those."""
        return ()

    def owns(self, model: object) -> bool:
        """Whether an in-memory model is for `read_object`. Must not import the framework."""
        # Protobuf classes report a bare module name, so their schema's package counts too.
        schema = getattr(getattr(model, "DESCRIPTOR", None), "full_name", "")
        homes = (schema, *(base.__module__ for base in type(model).__mro__))
        return any(str(home).partition(".")[0] in self.object_packages for home in homes)

    def read_object(self, model: object, options: Mapping[str, Any]) -> Graph:
        raise ModelError(f"a {self.title} model is read from its file; save it first")

    def eager(self, model: object) -> Eager:
        """An in-memory model as the reference of `errors`, which looks at what its modules give."""
        raise ModelError(f"a {self.title} model cannot be a reference; use explorer.compare, or give arrays")

    def to_object(self, graph: Graph) -> object:
        """A copy of the graph as its framework's own model."""
        raise ModelError(
            f"a {self.title} model has no object to hand over; "
            "annotate the function's first parameter as explorer.Graph"
        )

    def meaning(self, kind: OpKind) -> Meaning | None:
        """What gives an op its colour, its shapes and the shared passes. Without one it is opaque."""
        return None

    def documentation(self, kind: OpKind) -> str | None:
        """What the format says of the op, as plain text or Markdown."""
        return None

    def bound_attributes(self, graph: GraphReader, call: Node, node: Node) -> Mapping[str, Any]:
        """If its functions take attributes: those of `node`, inside the function that `call` calls."""
        return node.attrs

    def provenance(self, graph: GraphReader, node: Node) -> Provenance | None:
        """From the node's `meta` and what it has inherited. Asked for one node at a time, never at load."""
        return None

    def place(self, graph: GraphReader, node: Node) -> Place | None:
        """None leaves it to the name. A picture asks this of every node, so answer it sooner if you can."""
        told = self.provenance(graph, node)
        return None if told is None else told.place

    def presentation(self, graph: Graph) -> Presentation | None:
        """For a file that holds more than one inference: what the picture shows as weights, or sets aside."""
        return None

    def quantization(self, graph: GraphReader, value: ValueId) -> Quantization | None:
        """None unless the model fixes it."""
        return None

    def emitter(self) -> Emitter | None:
        """How passes write new nodes. Without one they can only remove and reconnect."""
        return None

    def passes(self) -> DialectPasses | None:
        """Without any, the default pipeline only infers shapes."""
        return None

    def variables(self) -> VariableAccess | None:
        """Which of its ops read and write state."""
        return None

    def slot_finder(self) -> SlotFinder | None:
        """Only for variables that are not a plain pair of reader and writer."""
        return None

    def same_meta(self, old: Any, new: Any) -> bool:
        """Whether the `meta` of a node, as read from two files, says the same."""
        return bool(old == new)

    def meta_with_attributes(self, meta: Any, attrs: Mapping[str, Any]) -> Any:
        """A node's `meta` after its tensors were exchanged for equal ones, holding none of the old."""
        return meta

    def warm_up(self) -> None:
        """Called at import in a notebook, to load what a first picture needs. Only for common formats."""


DIALECTS = Installed("explorer.dialects", Dialect)


def dialect_named(name: str) -> Dialect:
    """One that is not installed has no parts, so its ops are opaque."""
    return DIALECTS[name] if name in DIALECTS else Dialect(name, name)


def installed_dialects() -> list[Dialect]:
    """Those that load: built-in ones first, then by name, but one that has no files after those that do."""
    if not DIALECTS:
        raise PluginError("no dialect is installed, not even the built-in ones; install ir-explorer with pip")
    return sorted(
        DIALECTS.working(),
        key=lambda each: (not DIALECTS.is_built_in(each.name), not each.suffixes, each.name),
    )


def dialects_where(holds: Callable[[Dialect], object]) -> Iterator[Dialect]:
    """For a question put to all. If another package's dialect raises, that must not stop other formats."""
    for dialect in installed_dialects():
        try:
            if holds(dialect):
                yield dialect
        except Exception:
            if DIALECTS.is_built_in(dialect.name):
                raise
