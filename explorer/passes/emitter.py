"""How a shared pass writes nodes in a dialect's own words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import EMPTY, BlockId, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Type
from explorer.passes.float_types import FloatTypes
from explorer.passes.journal import Decline, Journal
from explorer.plugins.dialect import Dialect, dialect_named
from explorer.support.errors import PluginError

Operand = ValueId | Array | Tensor | None  # An array or tensor becomes a new constant.


class NodeTemplate(NamedTuple):
    kind: OpKind
    attrs: Mapping[str, Any] = EMPTY
    extra_inputs: tuple[Operand, ...] = ()  # Parameters that this dialect takes as inputs.


class Branch(NamedTuple):
    body: str
    arguments: Sequence[ValueId | None]  # What the body is fed.
    results: Sequence[int]  # Its output for each of the If's.


class Emitter:
    """As it stands, it serves a format whose ops have no versions and whose constants need no node."""

    has_control_edges = True  # If not, passes spare themselves looking for any.
    has_aliases = False  # A value can answer to several names.
    rounds_by_neighbours = False  # Whether its runtime rounds a narrow float depends on the ops around it.
    folds_with_other_kernels = False  # Its runtime does not fold constants with the kernels that it runs.
    tensors_carry_scales = False  # Then an op that quantises or dequantises takes nothing but its data.
    borrows_state_from: str | None = None  # The dialect whose ops hold its variables, if it has none itself.
    float_types: FloatTypes | None = None  # Without it, half precision is neither simulated nor converted to.

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def kind(self, graph: GraphReader, op: str, domain: str) -> OpKind:
        """The op of this name, in the version that the model uses."""
        return OpKind(self.dialect.name, op, domain)

    def ops(self, graph: GraphReader) -> Iterable[str]:
        """The names to offer for a misspelt op."""
        return (node.op for node in graph.nodes)

    def attribute_examples(self, kind: OpKind) -> Mapping[str, Any] | None:
        """A value of the right type for each attribute of the op. None if the format does not list them."""
        return None

    def attribute(self, kind: OpKind, name: str, value: Any) -> Any:
        """A user's value for an attribute, as the format spells it."""
        return value

    def fault(self, graph: GraphReader, node: Node) -> str | None:
        """Why a runtime may refuse the node, by its attributes and element types. It ends a sentence."""
        return None

    def constant(self, graph: GraphReader, tensor: Tensor) -> NodeTemplate | None:
        """The node that holds a constant; None where constants need no node."""
        return None

    def spell(self, graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> NodeTemplate | None:
        """An op of a format-free family; None where the model's opset has none.

        The families "input" (with `type`) and "output" are the nodes that mark the interface. "initial_state"
        broadcasts a number to a shape, for a runtime that cannot size a variable's first value itself.
        """
        return None

    def variable_reader(self, variable: str, held: Type, version: int = 6) -> NodeTemplate:
        """The node that yields a variable. Its input, if it has one, is the initial value."""
        return self._state_lender().variable_reader(variable, held, version)

    def variable_writer(self, variable: str, version: int = 6) -> NodeTemplate:
        """The node that stores its input in a variable."""
        return self._state_lender().variable_writer(variable, version)

    def branch(self, graph: GraphReader, node: Node, taken: bool) -> Branch:
        """The body of an If that runs when its condition is `taken`."""
        raise Decline(f"the {self.dialect.name} dialect does not say how its branches are wired")

    def bind(self, journal: Journal, inner: Node, call: Node, function: BlockId) -> Node:
        """A copy of a function's node, made to stand at this call."""
        return inner._replace(attrs=self.dialect.bound_attributes(journal.graph, call, inner))

    def adopt(self, journal: Journal, host: Node, body: BlockId) -> None:
        """Hand on to the host's block what was said of an inlined body as a whole."""

    def off_limits(self, graph: Graph) -> Mapping[NodeId, str]:
        """The nodes whose meaning goes beyond dataflow, each with how."""
        return {}

    def stored_size(self, tensor: Tensor) -> int | None:
        """The bytes that a tensor takes in the file, if that does not list its elements."""
        return None

    def is_described(self, value: Value) -> bool:
        """Whether the file says something of the value that goes by its name."""
        return False

    def annotations(self, graph: GraphReader) -> Mapping[str, Mapping[str, str]]:
        """By a value's name and then by role, the names of its quantisation parameters."""
        return EMPTY

    def _state_lender(self) -> "Emitter":
        if self.borrows_state_from and (lender := dialect_named(self.borrows_state_from).emitter()):
            return lender
        raise PluginError(f"no variable can be added to a graph of the {self.dialect.name} dialect")


class _NoEmitter(Emitter):
    def kind(self, graph: GraphReader, op: str, domain: str) -> OpKind:
        raise self._refusal()

    def constant(self, graph: GraphReader, tensor: Tensor) -> NodeTemplate | None:
        raise self._refusal()

    def _refusal(self) -> PluginError:
        return PluginError(f"no node or constant can be added to a graph of the {self.dialect.name} dialect")


def emitter(graph: GraphReader) -> Emitter:
    dialect = dialect_named(graph.header.dialect)
    return dialect.emitter() or _NoEmitter(dialect)
