"""Graphs as users see them."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from explorer.api.elements import Body, Node, Value, Variable, node_of
from explorer.api.symbols import Symbols
from explorer.dialects.files import read_model
from explorer.ir import records, text
from explorer.ir.graph import Graph as IrGraph
from explorer.ir.text import counted
from explorer.ir.variables import variable_type, variables
from explorer.plugins.dialect import dialect_named
from explorer.session.saving import Descent, save_model
from explorer.shapes.infer import infer
from explorer.shapes.report import report_text
from explorer.shapes.why import Explanation
from explorer.support.arguments import expect, listed, whole_number
from explorer.support.errors import ArgumentError, UnknownNameError
from explorer.support.frozen import FrozenDict
from explorer.view.queries import dataflow
from explorer.view.queries.regions import region
from explorer.view.queries.search import Matches, search, whereabouts

if TYPE_CHECKING:
    import graphviz
    import networkx

    from explorer.view.queries.summary import Summary

_REPR_LINES = 40
_LONGEST_PLACE = 300
_NODE = "a node is a Node or its name"


class Text(str):
    """Shows without quotes as a cell's last line."""

    __slots__ = ()
    __repr__ = str.__str__


class Hits(list[Node]):
    """What a search found. It prints as a table that says where each node lies."""

    def __init__(self, graph: IrGraph, found: Matches) -> None:
        super().__init__(Node(graph, each) for each in found.nodes)
        self._graph, self._is_aside = graph, found.is_aside

    @property
    def places(self) -> list[str]:
        """Each node's branch or body, scope and name."""
        return [self._place(node) for node in self]

    def _place(self, node: Node) -> str:
        scope, name = whereabouts(self._graph, node._record)
        return " › ".join([*scope, name])

    def __repr__(self) -> str:
        rows = [(str(at), node.op, self._place(node)) for at, node in enumerate(self[:_REPR_LINES])]
        title = counted(len(self), "node") + ", by types inferred on the side" * self._is_aside
        rest = [f"… and {len(self) - len(rows):,} more"] * (len(rows) < len(self))
        return "\n".join([title, *text.aligned(rows, _LONGEST_PLACE), *rest])


@dataclass(frozen=True, repr=False)
class Graph(Body):
    """A model, which never changes. `print(graph)` gives all of it as text.

    `ir` is the graph of ids underneath.
    """

    _descent: Descent | None = field(default=None, compare=False)  # None if it is as it was loaded.

    @property
    def dialect(self) -> str:
        """Its format, such as "onnx" or "openvino"."""
        return self.ir.header.dialect

    @property
    def name(self) -> str:
        """What the file calls it."""
        return self.ir.header.name

    @property
    def problems(self) -> tuple[records.Problem, ...]:
        """Missing weights, shape conflicts and inconsistent variables."""
        return self.ir.problems

    @property
    def functions(self) -> dict[str, Body]:
        """The model's own functions, by name."""
        return {name: Body(self.ir, block) for (_, name), block in self.ir.header.functions.items()}

    @cached_property
    def variables(self) -> Mapping[str, Variable]:
        """The state that it keeps between inferences, by id."""
        found = {}
        for name, each in variables(self.ir).items():
            known = variable_type(self.ir, each)
            readers, writers = (
                tuple(node_of(self.ir, key) for key in keys) for keys in (each.readers, each.writers)
            )
            found[name] = Variable(name, known.dtype, known.shape, each.declared, readers, writers)
        return FrozenDict(found)

    @property
    def symbols(self) -> Symbols:
        """The short names of its sizes: to read, to rename, and to state equalities between."""
        return Symbols(self.ir)

    def infer_shapes(
        self,
        inputs: Mapping[str, Any] | None = None,
        variable_rule: str | None = None,
        equal: Iterable[str] | None = None,
    ) -> "Graph":
        """A new graph with every type inferred. `inputs` gives inputs other shapes, as in {"x": [1, "n"]}.

        `equal` lists the names of dims that passes may take for one size wherever they stand.
        """
        return Graph(infer(self.ir, inputs, variable_rule, equal), _descent=self._descent or Descent(self.ir))

    def value(self, name: str) -> Value:
        """The value with this name or alias."""
        return Value(self.ir, self.ir.find_value(name).id)

    def node(self, name: str) -> Node:
        """The first node with this name, in a body or not."""
        expect(name, str, "the name of a node is text")
        record = self._first_named.get(name)
        if record is None:
            raise UnknownNameError(f"{self.ir.header.title} has no node named '{name}'")
        return Node(self.ir, record)

    def search(self, query: str) -> Hits:
        """Nodes by the widget's query: words, `op:Conv`, `class:Linear`, `strides=2`, `f32[1, 3, *]`.

        Types that the graph does not hold yet are inferred on the side.
        """
        expect(query, str, "a query is text")
        return Hits(self.ir, search(self.ir, query))

    def producers(self, node: Node | str, depth: int | None = None) -> list[Node]:
        """The node and all that it depends on, nearest first."""
        return [Node(self.ir, each) for each in dataflow.producers(self.ir, self._id(node), _depth(depth))]

    def consumers(self, node: Node | str, depth: int | None = None) -> list[Node]:
        """The node and all that depends on it, nearest first."""
        return [Node(self.ir, each) for each in dataflow.consumers(self.ir, self._id(node), _depth(depth))]

    def extract(self, nodes: Iterable[Node | str]) -> "Graph":
        """These nodes as a model. What they read from elsewhere becomes an input."""
        return Graph(region(self.ir, self._ids(nodes)))

    def why(self, value: Value | str, axis: int | None = None) -> Explanation:
        """The chain of nodes that produced a dim of this value."""
        if not isinstance(value, Value):
            return self.value(value).why(axis)
        is_here = value._graph.lineage is self.ir.lineage and value.id in self.ir.values
        return (Value(self.ir, value.id) if is_here else self.value(value.name)).why(axis)

    def shape_report(self, everything: bool = False) -> Text:
        """Conflicts and the origins of unknown dims, most affecting first; with `everything`, each value."""
        return Text(report_text(infer(self.ir), everything))

    def quantization_report(self) -> Text:
        """A table of the tensors whose quantisation is fixed: type, scale, zero point and range."""
        from explorer.view.queries.quantized import quantization_text  # Late: it needs msgspec.

        return Text(quantization_text(self.ir))

    def summary(self) -> "Summary":
        """The interface, op counts and parameters."""
        from explorer.view.queries.summary import summarize  # Late: it needs msgspec.

        return summarize(self.ir)

    def save(self, path: str | os.PathLike[str], *, check: bool = True) -> None:
        """Write the model in its own format. Saving over the source is safe.

        With `check`, a model that a runtime would refuse is not saved, unless it was loaded that way.
        """
        save_model(self.ir, self._descent or Descent(self.ir), path, check)

    def to_text(self) -> str:
        """The whole graph, with a line for each node."""
        return text.graph_text(self.ir)

    def to_networkx(self) -> "networkx.MultiDiGraph[int]":
        """The top-level nodes by id, with `name`, `op` and `node`; an edge a value read, with `value`."""
        import networkx

        result: networkx.MultiDiGraph[int] = networkx.MultiDiGraph(name=self.name)
        for node in self.nodes:
            result.add_node(node.id, name=node.name, op=node.op, node=node)
        for record in self.ir.order():
            for key in self.ir.reads(record):
                if source := self.ir.producer(key):
                    result.add_edge(source.id, record.id, value=Value(self.ir, key))
            result.add_edges_from(((control, record.id) for control in record.controls), value=None)
        return result

    def to_graphviz(self) -> "graphviz.Digraph":
        """The graph for Graphviz to draw."""
        from explorer.view.export.dot import to_graphviz

        return to_graphviz(self.ir)

    @cached_property
    def _first_named(self) -> dict[str, records.Node]:
        return {each.name: each for each in reversed(list(self.ir.walk()))}

    def _ids(self, nodes: Iterable[Node | str]) -> list[records.NodeId]:
        return [self._id(each) for each in listed(nodes, Node | str, _NODE)]

    def _id(self, node: Node | str) -> records.NodeId:
        expect(node, Node | str, _NODE)
        if isinstance(node, str):
            return self.node(node).id
        if node._graph.lineage is not self.ir.lineage or node.id not in self.ir.nodes:
            raise UnknownNameError(
                f"{self.ir.header.title} does not hold the node '{node.name}' at this step"
            )
        return node.id

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        header = self.ir.header
        title = dialect_named(header.dialect).title
        lines = [f"{header.title} · {title} · {counted(len(self.ir.order()), 'node')}"]
        lines += [f"! {problem}" for problem in self.problems[:5]]
        return "\n".join([*lines, text.graph_text(self.ir, _REPR_LINES)])


def _depth(given: int | None) -> int | None:
    return None if given is None else whole_number(given, "depth")


def load(model: object, *, args: Any = None, kwargs: Any = None, dynamic_shapes: Any = None) -> Graph:
    """Read a path, or a framework's in-memory model. Weights stay on disk and nothing is inferred.

    The keywords are for a model that is captured by running it on example inputs, as a `torch.nn.Module` is.
    """
    given = capture_options(args=args, kwargs=kwargs, dynamic_shapes=dynamic_shapes)
    if given and isinstance(model, Graph | str | os.PathLike):
        raise ArgumentError(f"{' and '.join(given)} can be given only with a module, which is to be captured")
    return model if isinstance(model, Graph) else Graph(read_model(model, **given))


def capture_options(**options: Any) -> dict[str, Any]:
    """Those that are given."""
    return {name: each for name, each in options.items() if each is not None}
