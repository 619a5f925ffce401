"""The immutable graph: flat tables of nodes, values and blocks, bodies and functions included."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from weakref import WeakKeyDictionary

from explorer.ir.facts import Fact, Inference
from explorer.ir.order import order_nodes
from explorer.ir.records import MAIN, Block, BlockId, Header, Node, NodeId, Problem, Value, ValueId
from explorer.ir.table import Table
from explorer.ir.tensor import Tensor
from explorer.ir.types import Type
from explorer.support.arguments import expect
from explorer.support.errors import UnknownNameError
from explorer.support.walking import reachable


class Lineage:
    """Hands out ids to a loaded graph and all that derive from it, so that no two branches share a new id.

    Ids mean nothing across lineages.
    """

    def __init__(self, nodes: int = 0, values: int = 0, blocks: int = 0) -> None:
        self.node_ids, self.value_ids, self.block_ids = count(nodes), count(values), count(blocks)


class GraphReader:
    """What can be asked of a graph, frozen or being edited."""

    header: Header
    nodes: Table[Node]
    values: Table[Value]
    blocks: Table[Block]
    facts: Table[Fact]
    lineage: Lineage
    inference: Inference | None

    def users(self, value: ValueId) -> Collection[NodeId]:
        """The nodes, in any block, that read the value; each once."""
        raise NotImplementedError

    def is_output(self, value: ValueId) -> bool:
        """Whether any block returns the value."""
        raise NotImplementedError

    def is_used(self, value: ValueId | None) -> bool:
        return value is not None and bool(self.users(value) or self.is_output(value))

    @property
    def main(self) -> Block:
        return self.blocks[MAIN]

    @property
    def required_inputs(self) -> tuple[ValueId, ...]:
        """The inputs that a caller must feed: those with no stored default."""
        return tuple(value for value in self.main.inputs if self.values[value].tensor is None)

    def type(self, value: ValueId) -> Type:
        """The latest known type: inferred if inference has reached the value, else declared."""
        fact = self.facts.get(value)
        return self.values[value].declared if fact is None else fact.type

    def producer(self, value: ValueId | None) -> Node | None:
        producer = None if value is None else self.values[value].producer
        return None if producer is None else self.nodes[producer]

    def readers(self, value: ValueId) -> list[Node]:
        return [self.nodes[key] for key in self.users(value)]

    def consumers(self, node: Node) -> list[Node]:
        """The nodes that read its results. One that reads several is listed for each."""
        return [self.nodes[key] for value in node.outputs if value is not None for key in self.users(value)]

    def called(self, node: Node) -> BlockId | None:
        """The function of the model that the node calls."""
        return self.header.functions.get((node.kind.domain, node.kind.name))

    def owners(self, block: BlockId) -> list[Node]:
        """The node that has the block as a body, or those that call it."""
        if (owner := self.blocks[block].owner) is not None:
            return [self.nodes[owner]]
        return [node for node in self.nodes if self.called(node) == block]

    def constant(self, value: ValueId | None) -> Tensor | None:
        """The value's tensor if it is fixed in the model. Its data may be missing."""
        if value is None:
            return None
        record = self.values[value]
        return None if record.overridable else record.tensor

    def enclosing(self, block: BlockId) -> Iterator[BlockId]:
        """The block, then each block around it."""
        yield block
        while (owner := self.blocks[block].owner) is not None:
            block = self.nodes[owner].block
            yield block

    def lifted(self, node: Node, block: BlockId = MAIN) -> Node:
        """The node of `block` that stands for this one: itself, or the one in whose bodies it lies."""
        while node.block != block and (owner := self.blocks[node.block].owner) is not None:
            node = self.nodes[owner]
        return node

    def name_of(self, node: Node) -> str:
        """A nameless node goes by its first output."""
        outputs = (self.values.get(key) for key in node.outputs if key is not None)
        return node.name or next((value.name for value in outputs if value), "")

    def by_name(self, keys: Iterable[ValueId]) -> dict[str, ValueId]:
        """These values by name and alias. One's name hides another's alias."""
        values = [self.values[key] for key in keys]
        aliases = {alias: value.id for value in values for alias in value.aliases}
        return aliases | {value.name: value.id for value in values}


@dataclass(frozen=True, eq=False, repr=False)
class Graph(GraphReader):
    header: Header
    nodes: Table[Node]
    values: Table[Value]
    blocks: Table[Block]
    lineage: Lineage
    facts: Table[Fact] = field(default_factory=Table)
    problems: tuple[Problem, ...] = ()
    inference: Inference | None = None
    known_uses: Table[tuple[NodeId, ...]] | None = None  # Handed on by a Draft, to spare rebuilding it.

    @classmethod
    def build(
        cls,
        header: Header,
        nodes: Sequence[Node],
        values: Sequence[Value],
        blocks: Sequence[Block],
        problems: Sequence[Problem] = (),
    ) -> "Graph":
        """A graph of a new lineage. Each record's id is its index in its list."""
        lineage = Lineage(len(nodes), len(values), len(blocks))
        return cls(header, Table(nodes), Table(values), Table(blocks), lineage, problems=tuple(problems))

    @cached_property
    def uses(self) -> Table[tuple[NodeId, ...]]:
        if self.known_uses is not None:
            return self.known_uses
        readers: dict[ValueId | None, list[NodeId]] = {}
        for node in self.nodes:
            for value in node.inputs:
                known = readers.get(value)
                if known is None:
                    readers[value] = [node.id]
                elif known[-1] != node.id:
                    known.append(node.id)
        return Table([tuple(readers.get(value, ())) for value in range(len(self.values.flat()))])

    @property
    def uses_if_known(self) -> Table[tuple[NodeId, ...]] | None:
        """For a copy with the same nodes."""
        known: Table[tuple[NodeId, ...]] | None = self.__dict__.get("uses", self.known_uses)
        return known

    @cached_property
    def output_counts(self) -> Counter[ValueId]:
        return Counter(value for block in self.blocks for value in block.outputs)

    @cached_property
    def lacks_weights(self) -> bool:
        """Whether the data of any of its tensors is missing."""
        held = chain(
            (value.tensor for value in self.values),
            (each for node in self.nodes for each in node.attrs.values()),
        )
        return any(isinstance(each, Tensor) and each.missing for each in held)

    def users(self, value: ValueId) -> tuple[NodeId, ...]:
        return self.uses.get(value) or ()

    def is_output(self, value: ValueId) -> bool:
        return value in self.output_counts

    def order(self, block: BlockId = MAIN) -> Sequence[Node]:
        """The block's nodes in file order, moved only as far as needed to follow what they read."""
        return _indexes(self).order.get(block, ())

    def walk(self, block: BlockId = MAIN) -> Iterator[Node]:
        """The block's nodes in order, each followed by the nodes of its bodies."""
        order = _indexes(self).order
        stack = [iter(order.get(block, ()))]
        while stack:
            for node in stack[-1]:
                yield node
                if node.bodies:
                    stack.extend(iter(order.get(body, ())) for body in reversed(list(node.bodies.values())))
                    break
            else:
                stack.pop()

    def captures(self, node: NodeId) -> Collection[ValueId]:
        """Values from outside that the node's bodies read, at any depth."""
        return _indexes(self).captures.get(node, ())

    def reads(self, node: Node) -> list[ValueId]:
        """The node's inputs that are given, then what its bodies capture."""
        given = [value for value in node.inputs if value is not None]
        return [*given, *self.captures(node.id)] if node.bodies else given

    def upstream(self, ends: Iterable[ValueId], crosses: Callable[[ValueId, Node], bool]) -> list[ValueId]:
        """The values met on a walk back from `ends`, which goes on wherever it `crosses` a producer."""
        return reachable(
            ends, lambda key: self.reads(node) if (node := self.producer(key)) and crosses(key, node) else ()
        )

    def stops(self, ends: Iterable[ValueId], among: Container[ValueId]) -> list[ValueId]:
        """Those `among` that a walk back from `ends` meets first."""
        return [key for key in self.upstream(ends, lambda key, _: key not in among) if key in among]

    def find_value(self, name: str) -> Value:
        """The value with this name or alias. The main graph's values hide those of bodies."""
        expect(name, str, "the name of a value is text")
        found = _indexes(self).names.get(name)
        if found is None:
            raise UnknownNameError(f"{self.header.title} has no value named '{name}'")
        return found


class _Indexes:
    """Whole-graph look-ups, each built on first need."""

    def __init__(self, graph: Graph) -> None:
        self._nodes, self._values, self._blocks = graph.nodes, graph.values, graph.blocks

    @cached_property
    def _ordering(self) -> tuple[dict[BlockId, list[Node]], dict[NodeId, dict[ValueId, None]]]:
        return order_nodes(self._nodes, self._values, self._blocks)

    @property
    def order(self) -> dict[BlockId, list[Node]]:
        return self._ordering[0]

    @property
    def captures(self) -> dict[NodeId, dict[ValueId, None]]:
        return self._ordering[1]

    @cached_property
    def names(self) -> dict[str, Value]:
        main = self._blocks[MAIN]
        interface = [self._values[value] for value in (*main.outputs, *main.inputs)]
        values = [*sorted(self._values, key=lambda value: value.block == MAIN), *interface]
        aliases = {alias: value for value in values for alias in value.aliases}
        return aliases | {value.name: value for value in values}


# Indexes grow with the graph, not with the step, so a long history keeps only those in recent use.
_KEPT_INDEXES = 6
_recent: WeakKeyDictionary[Graph, _Indexes] = WeakKeyDictionary()
_recent_lock = threading.Lock()


def _indexes(graph: Graph) -> _Indexes:
    with _recent_lock:
        _recent[graph] = indexes = _recent.pop(graph, None) or _Indexes(graph)
        if len(_recent) > _KEPT_INDEXES:
            del _recent[next(iter(_recent))]
        return indexes
