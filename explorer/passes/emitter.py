"""How a shared pass writes nodes in a dialect's own words."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, cast

from explorer.ir.dtypes import Array
from explorer.ir.graph import GraphReader
from explorer.ir.plugins import dialect_part
from explorer.ir.records import EMPTY, BlockId, Node, OpKind, ValueId
from explorer.ir.tensor import Tensor
from explorer.passes.journal import Journal

Operand = ValueId | Array | Tensor | None  # An array or tensor becomes a new constant.


class NodeTemplate(NamedTuple):
    kind: OpKind
    attrs: Mapping[str, Any] = EMPTY
    extra_inputs: tuple[Operand, ...] = ()  # Parameters that this dialect takes as inputs.


class Emitter(Protocol):
    """A dialect's `emit` module. It may also have:

    - `CONTROL_EDGES = False`, with which passes spare themselves looking for any.
    - `ROUNDS_BY_NEIGHBOURS = True`: whether its runtime rounds a narrow float depends on the ops around it.
    - `FOLDS_OTHERWISE = True`: its runtime folds constants with other kernels than those that it runs.
    - `stored_size(tensor)`: the bytes that a tensor takes in the file, if that does not list its elements.
    - `is_described(value)`: whether the file says something of the value that goes by its name.
    - `annotations(graph)`: by a value's name and then by role, the names of its quantisation parameters.
    - `adopt(journal, host, body, copies)`, which hands on what was said of an inlined body and its host.
    """

    def kind(self, graph: GraphReader, op: str, domain: str) -> OpKind:
        """The op of this name, in the version that the model uses."""
        ...

    def constant(self, graph: GraphReader, tensor: Tensor) -> NodeTemplate | None:
        """The node that holds a constant; None where constants need no node."""
        ...

    def spell(self, graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> NodeTemplate | None:
        """An op of a format-free family; None where the model's opset has none.

        The families "input" (with `type`) and "output" are the nodes that mark the interface.
        """
        ...

    def branch(
        self, graph: GraphReader, node: Node, taken: bool
    ) -> tuple[str, Sequence[ValueId | None], Sequence[int]]:
        """Of an If: the body's name, what it is fed, and its output for each of the node's."""
        ...

    def bind(self, journal: Journal, inner: Node, call: Node, function: BlockId) -> Node:
        """For a dialect with functions: a copy of a function's node, made to stand at this call."""
        ...


def emitter(graph: GraphReader) -> Emitter:
    return cast(Emitter, dialect_part(graph.header.dialect, "emit"))
