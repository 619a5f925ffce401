"""The parts of a graph as users see them: objects in place of ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Self

from explorer.ir import graph, records, text
from explorer.ir.draft import Draft
from explorer.ir.dtypes import Array, DType
from explorer.ir.provenance import Module, Provenance, SourceFrame
from explorer.ir.quantization import Quantization
from explorer.ir.types import Shape, Type
from explorer.ops.places import place_of, provenance_of
from explorer.plugins.dialect import dialect_named
from explorer.runtime.weights import weight_of
from explorer.shapes.assumptions import guarded_type
from explorer.shapes.why import Explanation, why
from explorer.support.errors import ArgumentError
from explorer.support.frozen import FrozenDict


class Immutable:
    """A graph or a part of one. It is its own copy, and is tied to this process by its open weight files."""

    __slots__ = ()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise ArgumentError(f"a {type(self).__name__} cannot be pickled; save the graph, and pass its path")


class Value(Immutable):
    """A tensor that flows along edges."""

    __slots__ = ("_graph", "_record")

    def __init__(self, owner: graph.GraphReader, key: records.ValueId) -> None:
        self._graph, self._record = owner, owner.values[key]

    @property
    def id(self) -> int:
        """The same in every step that has this value."""
        return self._record.id

    @property
    def name(self) -> str:
        """Its name in the file."""
        return self._record.name

    @property
    def aliases(self) -> tuple[str, ...]:
        """Its other names, each of which `Graph.value` also finds."""
        return self._record.aliases

    @property
    def type(self) -> Type:
        """The latest known type."""
        return guarded_type(self._graph, self.id)

    @property
    def dtype(self) -> DType | None:
        """numpy's, or that of ml_dtypes for a narrow type. None if it is unknown."""
        return self.type.dtype

    @property
    def shape(self) -> Shape | None:
        """The latest known shape: integers and symbolic dims, or None if the rank is unknown.

        `shape.evaluate({"batch": 2})` puts sizes in place of the symbols.
        """
        return self.type.shape

    @property
    def declared(self) -> Type:
        """What the file said."""
        return self._record.declared

    @property
    def constant(self) -> Array | None:
        """A constant's data, read-only; None for any other value."""
        tensor = self._graph.constant(self.id)
        return None if tensor is None else tensor.array()

    @property
    def weight(self) -> Array | None:
        """As `constant`, but a compressed weight gives its real numbers, before or after its unpacking."""
        weight = weight_of(self._graph, self.id)
        return weight and weight.array()

    @property
    def quantization(self) -> Quantization | None:
        """How its codes stand for real numbers, where the model fixes that."""
        return dialect_named(self._graph.header.dialect).quantization(self._graph, self.id)

    @property
    def producer(self) -> "Node | None":
        """The node that gives it. None for an input, or a weight that has no node."""
        record = self._graph.producer(self.id)
        return None if record is None else Node(self._graph, record)

    @property
    def consumers(self) -> tuple["Node", ...]:
        """The nodes that read it."""
        return tuple(node_of(self._graph, key) for key in self._graph.users(self.id))

    def why(self, axis: int | None = None) -> Explanation:
        """The chain of nodes that produced a dim: by default the most obscure, or an unknown rank."""
        return why(_frozen(self._graph), self.id, axis)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self._record is other._record

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return text.value_text(self._graph, self.id, typed=True)


class Node(Immutable):
    """One use of an op in a graph."""

    __slots__ = ("_graph", "_record")

    def __init__(self, owner: graph.GraphReader, record: records.Node) -> None:
        self._graph, self._record = owner, record

    @property
    def id(self) -> int:
        """The same in every step that has this node."""
        return self._record.id

    @property
    def name(self) -> str:
        """Its name in the file."""
        return self._record.name

    @property
    def op(self) -> str:
        """The op's name in its own format."""
        return self._record.op

    @property
    def label(self) -> str:
        """How messages name it."""
        return self._record.label

    @property
    def domain(self) -> str:
        """The op's namespace, such as "com.microsoft"."""
        return self._record.kind.domain

    @property
    def version(self) -> int:
        """The opset that the op belongs to."""
        return self._record.kind.opset

    @property
    def dialect(self) -> str:
        """The format that the op belongs to."""
        return self._record.kind.dialect

    @property
    def attrs(self) -> Mapping[str, Any]:
        """Its attributes by name, read-only."""
        return FrozenDict(self._record.attrs)

    @property
    def scope(self) -> tuple[str, ...]:
        """The modules around it, outermost first: from the file's metadata, or else from its name."""
        return place_of(self._graph, self._record).scope

    @property
    def modules(self) -> tuple[Module, ...]:
        """Those that were running when it was recorded, with their paths and classes, outermost first."""
        return place_of(self._graph, self._record).modules

    @property
    def source(self) -> tuple[SourceFrame, ...]:
        """The lines of code that made it, innermost last."""
        return self._provenance().source

    @property
    def metadata(self) -> Mapping[str, str]:
        """What the file says of it besides its attributes."""
        return FrozenDict(self._provenance().metadata)

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        """An omitted input is None."""
        return self._values(self._record.inputs)

    @property
    def outputs(self) -> tuple[Value | None, ...]:
        """An omitted output is None."""
        return self._values(self._record.outputs)

    @property
    def controls(self) -> tuple["Node", ...]:
        """Nodes that must run first, though no data comes from them."""
        return tuple(node_of(self._graph, key) for key in self._record.controls)

    @property
    def bodies(self) -> dict[str, "Body"]:
        """Its branches or loop bodies, by name."""
        return {name: Body(_frozen(self._graph), block) for name, block in self._record.bodies.items()}

    def _provenance(self) -> Provenance:
        return provenance_of(self._graph, self._record)

    def _values(self, keys: Sequence[records.ValueId | None]) -> tuple[Value | None, ...]:
        return tuple(None if key is None else Value(self._graph, key) for key in keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._record is other._record

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return text.node_text(self._graph, self._record)


class Variable(NamedTuple):
    """State that lasts from one inference to the next.

    It has an `id`, a `dtype`, its latest known `shape` and its `declared` type. `readers` and `writers` are
    the nodes that read and assign it.
    """

    id: str
    dtype: DType | None
    shape: Shape | None  # The latest known.
    declared: Type
    readers: tuple[Node, ...]
    writers: tuple[Node, ...]

    def __repr__(self) -> str:
        return f"<variable {Type(self.dtype, self.shape)}>"


@dataclass(frozen=True, repr=False)
class Body(Immutable):
    """The nodes and interface of a graph, a branch, a loop body or a function."""

    ir: graph.Graph
    _block: records.BlockId = records.MAIN

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """In order, without the nodes of their bodies."""
        return tuple(Node(self.ir, record) for record in self.ir.order(self._block))

    @property
    def inputs(self) -> tuple[Value, ...]:
        """Those that must be fed: an input with a stored default is left out."""
        keys = self.ir.blocks[self._block].inputs
        return tuple(Value(self.ir, key) for key in keys if self.ir.values[key].tensor is None)

    @property
    def outputs(self) -> tuple[Value, ...]:
        """Its results, in order."""
        return tuple(Value(self.ir, key) for key in self.ir.blocks[self._block].outputs)

    def __repr__(self) -> str:
        return f"<body of {len(self.nodes):,} nodes>"


def node_of(owner: graph.GraphReader, key: records.NodeId) -> Node:
    return Node(owner, owner.nodes[key])


def _frozen(owner: graph.GraphReader) -> graph.Graph:
    """Inside a rewrite, the graph as it is at this moment."""
    frozen = owner.freeze() if isinstance(owner, Draft) else owner
    assert isinstance(frozen, graph.Graph)
    return frozen
