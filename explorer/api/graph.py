"""Graphs, nodes, values and diffs as users see them: objects in place of ids."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from explorer.dialects.files import read_model, write_model
from explorer.ir import diff, graph, records, text
from explorer.ir.dtypes import Array, DType
from explorer.ir.errors import ExplorerError, UnknownNameError
from explorer.ir.plugins import DIALECTS
from explorer.ir.types import Shape, Type
from explorer.ir.variables import variable_type, variables
from explorer.shapes.infer import infer

if TYPE_CHECKING:
    import networkx

_REPR_LINES = 40


class Value:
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
        return self._record.name

    @property
    def aliases(self) -> tuple[str, ...]:
        return self._record.aliases

    @property
    def type(self) -> Type:
        """The latest known type."""
        return self._graph.type(self.id)

    @property
    def dtype(self) -> DType | None:
        return self.type.dtype

    @property
    def shape(self) -> Shape | None:
        """None if the rank is unknown."""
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
    def producer(self) -> "Node | None":
        record = self._graph.producer(self.id)
        return None if record is None else Node(self._graph, record)

    @property
    def consumers(self) -> tuple["Node", ...]:
        return tuple(Node(self._graph, self._graph.nodes[key]) for key in self._graph.users(self.id))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self._record is other._record

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return text.value_text(self._graph, self.id, typed=True)


class Node:
    __slots__ = ("_graph", "_record")

    def __init__(self, owner: graph.GraphReader, record: records.Node) -> None:
        self._graph, self._record = owner, record

    @property
    def id(self) -> int:
        """The same in every step that has this node."""
        return self._record.id

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def op(self) -> str:
        """The op's name in its own format."""
        return self._record.op

    @property
    def domain(self) -> str:
        return self._record.kind.domain

    @property
    def version(self) -> int:
        return self._record.kind.version

    @property
    def dialect(self) -> str:
        return self._record.kind.dialect

    @property
    def attrs(self) -> Mapping[str, Any]:
        return MappingProxyType(self._record.attrs)

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        """An omitted input is None."""
        return self._values(self._record.inputs)

    @property
    def outputs(self) -> tuple[Value | None, ...]:
        return self._values(self._record.outputs)

    @property
    def controls(self) -> tuple["Node", ...]:
        """Nodes that must run first, though no data comes from them."""
        return tuple(Node(self._graph, self._graph.nodes[key]) for key in self._record.controls)

    @property
    def bodies(self) -> dict[str, "Body"]:
        if not isinstance(self._graph, graph.Graph):
            raise ExplorerError("a rewrite cannot list bodies; their nodes are matched like any other")
        return {name: Body(self._graph, block) for name, block in self._record.bodies.items()}

    def _values(self, keys: Sequence[records.ValueId | None]) -> tuple[Value | None, ...]:
        return tuple(None if key is None else Value(self._graph, key) for key in keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._record is other._record

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return text.node_text(self._graph, self._record)


class Variable(NamedTuple):
    """State that lasts from one inference to the next."""

    id: str
    dtype: DType | None
    shape: Shape | None  # The latest known.
    declared: Type
    readers: tuple[Node, ...]
    writers: tuple[Node, ...]

    def __repr__(self) -> str:
        return f"{self.id!r}: {Type(self.dtype, self.shape)}"


class Body:
    """The nodes and interface of a graph, a branch, a loop body or a function."""

    def __init__(self, ir: graph.Graph, block: records.BlockId = records.MAIN) -> None:
        self.ir = ir
        self._block = block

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
        return tuple(Value(self.ir, key) for key in self.ir.blocks[self._block].outputs)

    def __repr__(self) -> str:
        return f"<body of {len(self.nodes):,} nodes>"


class Graph(Body):
    """An immutable model. `ir` is the graph of ids underneath."""

    @property
    def dialect(self) -> str:
        return self.ir.header.dialect

    @property
    def name(self) -> str:
        return self.ir.header.name

    @property
    def problems(self) -> tuple[records.Problem, ...]:
        """Missing weights, shape conflicts and inconsistent variables."""
        return self.ir.problems

    @property
    def functions(self) -> dict[str, Body]:
        return {name: Body(self.ir, block) for (_, name), block in self.ir.header.functions.items()}

    @cached_property
    def variables(self) -> Mapping[str, Variable]:
        found = {}
        for name, each in variables(self.ir).items():
            known = variable_type(self.ir, each)
            readers, writers = (
                tuple(_node(self.ir, key) for key in keys) for keys in (each.readers, each.writers)
            )
            found[name] = Variable(name, known.dtype, known.shape, each.declared, readers, writers)
        return MappingProxyType(found)

    def infer_shapes(
        self, inputs: Mapping[str, Any] | None = None, variable_rule: str | None = None
    ) -> "Graph":
        """A new graph with every type inferred. `inputs` gives inputs other shapes, as in {"x": [1, "n"]}."""
        return Graph(infer(self.ir, inputs, variable_rule))

    def value(self, name: str) -> Value:
        """The value with this name or alias."""
        return Value(self.ir, self.ir.find_value(name).id)

    def node(self, name: str) -> Node:
        """The first node with this name, in a body or not."""
        record = next((each for each in self.ir.walk() if each.name == name), None)
        if record is None:
            raise UnknownNameError(f"{self.ir.header.title} has no node named '{name}'")
        return Node(self.ir, record)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model in its own format. Saving over the source is safe."""
        write_model(self.ir, path)

    def to_text(self) -> str:
        return text.graph_text(self.ir)

    def to_networkx(self) -> "networkx.MultiDiGraph[int]":
        """The top-level nodes by id, with `name`, `op` and `node`; an edge a value read, with `value`."""
        import networkx

        result: networkx.MultiDiGraph[int] = networkx.MultiDiGraph(name=self.name)
        result.add_nodes_from(
            (node.id, {"name": node.name, "op": node.op, "node": node}) for node in self.nodes
        )
        for record in self.ir.order():
            for key in (*record.inputs, *self.ir.captures(record.id)):
                if key is not None and (source := self.ir.producer(key)):
                    result.add_edge(source.id, record.id, value=Value(self.ir, key))
            result.add_edges_from(((control, record.id) for control in record.controls), value=None)
        return result

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        header = self.ir.header
        lines = [f"{header.title} · {DIALECTS[header.dialect].title} · {len(self.ir.order()):,} nodes"]
        lines += [f"! {problem}" for problem in self.problems[:5]]
        return "\n".join([*lines, text.graph_text(self.ir, _REPR_LINES)])


class Diff:
    """What differs between two steps. False when nothing does."""

    def __init__(self, ir: diff.Diff) -> None:
        self.ir = ir

    @cached_property
    def added(self) -> list[Node]:
        return [_node(self.ir.after, key) for key in self.ir.added]

    @cached_property
    def removed(self) -> list[Node]:
        return [_node(self.ir.before, key) for key in self.ir.removed]

    @cached_property
    def changed(self) -> list[tuple[Node, Node]]:
        """Before and after, for nodes whose attributes, inputs or weights differ."""
        return [(_node(self.ir.before, key), _node(self.ir.after, key)) for key in self.ir.changed]

    @cached_property
    def retyped(self) -> list[tuple[Value, Value]]:
        return [(Value(self.ir.before, key), Value(self.ir.after, key)) for key in self.ir.retyped]

    def __bool__(self) -> bool:
        return bool(self.ir)

    def __str__(self) -> str:
        return text.diff_text(self.ir)

    def __repr__(self) -> str:
        return (
            f"{text.diff_summary(self.ir)}\n{text.diff_text(self.ir, _REPR_LINES)}" if self else "no change"
        )


def load(model: object) -> Graph:
    """Read a path, or a framework's in-memory model. Weights stay on disk and nothing is inferred."""
    return model if isinstance(model, Graph) else Graph(read_model(model))


def _node(owner: graph.Graph, key: records.NodeId) -> Node:
    return Node(owner, owner.nodes[key])
