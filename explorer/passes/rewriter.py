"""The one way that passes edit a graph.

A value keeps its id when its producer is replaced. Its readers then need no edit, diffs stay small, and
verification knows which tensors to compare.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property
from operator import attrgetter
from typing import Any

from explorer.ir.draft import past_common_start
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, MAIN, BlockId, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.evaluator import Evaluator
from explorer.ops.meaning import Meaning, Trait, meaning
from explorer.passes.emitter import Operand, Spelling, emitter
from explorer.passes.journal import Decline, Journal

_DROPPABLE = Trait.PURE | Trait.RANDOM
_WIDE = 256  # Inputs.


@cache
def _may_drop(about: Meaning) -> bool:
    """Remembered, since flags are slow and this is asked of every node that loses a reader."""
    return (
        bool(about.traits & _DROPPABLE) and Trait.SINK not in about.traits and about.category != "interface"
    )


def _giving(node: Node, value: ValueId, instead_of: ValueId) -> Node:
    port = node.outputs.index(instead_of)
    return node._replace(outputs=(*node.outputs[:port], value, *node.outputs[port + 1 :]))


class Rewriter(Journal):
    def __init__(
        self,
        start: Graph,
        evaluator: Evaluator | None = None,
        tick: Callable[[int], None] | None = None,
        within: Collection[NodeId] | None = None,
    ) -> None:
        """With `within`, the pass is shown only these nodes."""
        super().__init__(start, tick)
        self.evaluator = evaluator
        self.within = within
        self.heeds_limits = False
        self.emit = emitter(start)
        self._merged: dict[ValueId, ValueId] = {}
        # Indexes that few passes need, built on first use.
        self._members: dict[BlockId, dict[NodeId, None]] | None = None
        self._loose: dict[BlockId, list[ValueId]] | None = None
        self._awaited: set[NodeId] | None = None if getattr(self.emit, "CONTROL_EDGES", True) else set()

    # Finding nodes

    @cached_property
    def off_limits(self) -> Mapping[NodeId, str]:
        """The nodes whose meaning goes beyond dataflow, each with how. Built-in passes are not shown them."""
        find = getattr(self.emit, "off_limits", None)
        return {} if find is None else find(self.start)

    def nodes(self, *families: str, where: Callable[[OpKind], bool] | None = None) -> Iterator[Node]:
        """Nodes of these families (or all), bodies included, in order and as they are when reached.

        Function definitions are left out: their attributes and types depend on the call.
        """
        graph = self.graph
        if families or where or self.within is not None:
            wanted = where or (lambda kind: not families or meaning(kind).family in families)
            chosen = self.within
            listed = list(
                graph.nodes if chosen is None else filter(None, map(graph.nodes.get, sorted(chosen)))
            )
            kinds = set(filter(wanted, set(map(attrgetter("kind"), listed))))
            listed = sorted([node for node in listed if node.kind in kinds], key=attrgetter("position"))
            if graph.header.functions:
                listed = [node for node in listed if MAIN in graph.enclosing(node.block)]
        else:
            listed = list((graph.freeze() if self.rewrites else self.start).walk())
        if listed and self.heeds_limits and self.off_limits:
            listed = [node for node in listed if node.id not in self.off_limits]
        for stale in listed:
            if (node := graph.nodes.get(stale.id)) is not None:
                self.at = node
                yield node

    def is_shown(self, node: NodeId | None) -> bool:
        """For a pass that does not find its nodes through `nodes`. None stands for an initializer."""
        return self.within is None or node in self.within

    def members(self, block: BlockId) -> list[Node]:
        """The nodes of a body, in no particular order."""
        if self._members is None:
            self._members = {}
            for node in self.graph.nodes:
                self._members.setdefault(node.block, {})[node.id] = None
        found = map(self.graph.nodes.get, self._members.get(block, ()))
        return [node for node in found if node is not None and node.block == block]

    def nested(self, node: Node) -> Iterator[Node]:
        """The nodes in a node's bodies, at any depth."""
        blocks = list(node.bodies.values())
        while blocks:
            for inner in self.members(blocks.pop()):
                blocks.extend(inner.bodies.values())
                yield inner

    def is_used(self, value: ValueId | None) -> bool:
        return value is not None and bool(self.graph.users(value) or self.graph.is_output(value))

    def is_pure(self, node: Node) -> bool:
        """Whether its results depend on its inputs alone, so that it can be folded or merged."""
        return Trait.PURE in meaning(node.kind).traits and not node.bodies

    def is_droppable(self, node: Node) -> bool:
        """Whether nothing but its outputs would miss it."""
        about = meaning(node.kind)
        if about.family == "input" and node.block == MAIN:  # Another node may have taken its place.
            return not any(value in self.graph.main.inputs for value in node.outputs)
        if not _may_drop(about):
            return False
        if not node.bodies:
            return True
        inner = (meaning(each.kind) for each in self.nested(node))
        return all(each.traits & _DROPPABLE or each.category == "interface" for each in inner)

    def is_dead(self, node: Node) -> bool:
        if any(map(self.is_used, node.outputs)) or not self.is_droppable(node):
            return False
        if self._awaited is None:
            self._awaited = {key for each in self.graph.nodes for key in each.controls}
        return node.id not in self._awaited

    # Making nodes

    def add_node(
        self,
        kind: OpKind,
        inputs: Sequence[Operand],
        attrs: Mapping[str, Any] = EMPTY,
        *,
        near: Node,
        outputs: int | Sequence[ValueId | None] = 1,
        name: str | None = None,
    ) -> Node:
        """A node in the block, place and name scope of `near`. Existing `outputs` are taken over."""
        graph = self.graph
        key = next(graph.lineage.node_ids)
        if name is None:
            name = f"{near.name}_{kind.name}" if near.name else ""
        stem = name or f"{self._stem(near)}_{kind.name}"
        if isinstance(outputs, int):
            names = [f"{stem}:{port}" if outputs > 1 else stem for port in range(outputs)]
            outputs = [self._new_value(each, key, near.block) for each in names]
        else:
            for output in outputs:
                if output is not None:
                    self._detach(output)
                    self.put_value(output, graph.values[output]._replace(producer=key, tensor=None))
        ports = tuple([self.operand(each, near, f"{stem}_{port}") for port, each in enumerate(inputs)])
        node = Node(key, name, kind, ports, tuple(outputs), attrs, near.block, near.position)
        self.put_node(key, node)
        return node

    def build(self, family: str, inputs: Sequence[Operand], near: Node, **parameters: Any) -> ValueId:
        """The output of a new op of this family. Declines where the dialect has none."""
        spelling = self.spell(family, parameters)
        node = self.add_node(spelling.kind, (*inputs, *spelling.extra_inputs), spelling.attrs, near=near)
        assert node.outputs[0] is not None
        return node.outputs[0]

    def replace(self, node: Node, family: str, inputs: Sequence[Operand], **parameters: Any) -> Node:
        """Put a new op of this family in the node's place, taking its name and first output."""
        kind, attrs, extra_inputs = self.spell(family, parameters)
        ports = (*inputs, *extra_inputs)
        return self.add_node(kind, ports, attrs, near=node, outputs=node.outputs[:1], name=node.name)

    def spell(self, family: str, parameters: Mapping[str, Any]) -> Spelling:
        spelling = self.emit.spell(self.graph, family, parameters)
        if spelling is None:
            raise Decline(f"the model's opset has no suitable {family} op")
        return spelling

    def operand(self, operand: Operand, near: Node, name: str) -> ValueId | None:
        if operand is None or isinstance(operand, int):
            return operand
        value = self._new_value(name, None, near.block)
        self._hold(value, operand if isinstance(operand, Tensor) else Tensor.of(operand), near, name)
        return value

    # Changing nodes

    def update(
        self, node: Node, inputs: Sequence[Operand] | None = None, attrs: Mapping[str, Any] | None = None
    ) -> Node:
        """Give a node other inputs or attributes. It keeps its identity."""
        node = self.graph.nodes[node.id]
        if inputs is not None:
            ports = [self.operand(each, node, f"{self._stem(node)}_{n}") for n, each in enumerate(inputs)]
            node = node._replace(inputs=tuple(ports))
        if attrs is not None:
            node = node._replace(attrs=attrs)
        self.put_node(node.id, node)
        return node

    def make_constant(self, value: ValueId, tensor: Tensor) -> None:
        """Replace the value's producer by its result."""
        producer = self.graph.producer(value)
        assert producer is not None
        self._detach(value)
        self._hold(value, tensor, producer, producer.name)

    def can_forward(self, old: ValueId, new: ValueId) -> bool:
        """An output keeps its name and type, so it needs a producer of its own."""
        graph = self.graph
        if not graph.is_output(old):
            return True
        if graph.producer(old) is None:
            return False
        if graph.constant(new) is not None:
            return graph.values[old].block == MAIN  # A body would only gain a copy of the constant.
        source = graph.producer(new)
        if source is None or graph.is_output(new) or source.block != graph.values[old].block:
            return False
        return meaning(source.kind).category != "interface"

    def forward(self, old: ValueId, new: ValueId) -> None:
        """Let every reader of `old` get `new`."""
        graph = self.graph
        if not self.can_forward(old, new):
            raise Decline("its result is an output, which needs a producer of its own")
        if not graph.is_output(old):
            self.redirect(old, new)
        elif (tensor := graph.constant(new)) is not None:
            self.make_constant(old, tensor)
        else:
            self.take_over(old, new)

    def merge(self, old: ValueId, new: ValueId) -> None:
        """As `forward`, for a pass that needs nothing more of `old`.

        Readers with very many inputs are rewired once, in `finish`: once an input would be quadratic.
        """
        graph = self.graph
        readers = graph.users(old)
        narrow = {key for key in readers if len(graph.nodes[key].inputs) < _WIDE}
        if len(narrow) == len(readers) or graph.is_output(old):
            self.forward(old, new)
            return
        if narrow:
            self.redirect(old, new, narrow)
        self._merged[old] = new

    def finish(self) -> None:
        graph = self.graph

        def latest(value: ValueId | None) -> ValueId | None:
            equal = None if value is None else self._merged.get(value)
            return equal if equal is not None and equal in graph.values else value

        left = (old for old in self._merged if old in graph.values and not graph.is_output(old))
        for key in dict.fromkeys(key for old in left for key in graph.users(old)):
            if (reader := graph.nodes.get(key)) is not None:
                with self.rewrite("many of its inputs have equals that it can read instead", reader):
                    self.update(reader, list(map(latest, reader.inputs)))

    def take_over(self, old: ValueId, new: ValueId) -> None:
        """Let the producer of `new` give `old` in its stead."""
        self._detach(old)
        source = self.graph.producer(new)
        assert source is not None
        self.put_node(source.id, _giving(source, old, instead_of=new))
        self.put_value(old, self.graph.values[old]._replace(producer=source.id, tensor=None))
        self.redirect(new, old)
        self.put_value(new, None)

    def interpose(self, value: ValueId, readers: Collection[NodeId]) -> None:
        """Part a value from its producer, which goes on feeding only these readers."""
        spare = self._detach(value, "before")
        assert spare is not None
        self.redirect(value, spare, readers)

    def redirect(self, old: ValueId, new: ValueId, only: Collection[NodeId] | None = None) -> None:
        """Rewire the nodes that read `old`. Blocks that return it still do."""
        for key in [key for key in self.graph.users(old) if only is None or key in only]:
            reader = self.graph.nodes[key]
            inputs = tuple([new if each == old else each for each in reader.inputs])
            self.put_node(key, reader._replace(inputs=inputs))
        self._edits.append(
            ("value", old, self.graph.values[old], self.graph.values[old])
        )  # Marks it to prune.

    def remove(self, node: Node) -> None:
        """Remove a node, its bodies and the values that it still produces."""
        node = self.graph.nodes[node.id]
        doomed = [node, *self.nested(node)] if node.bodies else [node]
        for each in doomed:
            self.put_node(each.id, None)
        for each in doomed:
            for output in each.outputs:
                value = None if output is None else self.graph.values.get(output)
                if value is not None and value.producer == each.id:
                    self.put_value(value.id, None)
            for body in each.bodies.values():
                self.remove_block(body)

    def remove_block(self, block: BlockId) -> None:
        """Remove a block whose nodes are gone, with its inputs and initializers."""
        for value in self.sourceless(block):
            self.put_value(value, None)
        self.put_block(block, None)

    def put_node(self, key: NodeId, node: Node | None) -> None:
        super().put_node(key, node)
        if node is not None and self._members is not None:
            self._members.setdefault(node.block, {})[key] = None

    def put_value(self, key: ValueId, value: Value | None) -> None:
        super().put_value(key, value)
        if value is not None and value.producer is None and self._loose is not None:
            self._loose.setdefault(value.block, []).append(key)

    def sourceless(self, block: BlockId) -> list[ValueId]:
        """The block's initializers, and its inputs that are no nodes."""
        if self._loose is None:
            self._loose = {}
            for value in self.graph.values:
                if value.producer is None:
                    self._loose.setdefault(value.block, []).append(value.id)
        found = map(self.graph.values.get, dict.fromkeys(self._loose.get(block, ())))
        return [value.id for value in found if value is not None and value.producer is None]

    def _stem(self, node: Node) -> str:
        named = (self.graph.values.get(each) for each in node.outputs if each is not None)
        return node.name or next((value.name for value in named if value), node.op)

    def _new_value(self, name: str, producer: NodeId | None, block: BlockId) -> ValueId:
        key = next(self.graph.lineage.value_ids)
        self.put_value(key, Value(key, name, producer, block))
        return key

    def _hold(self, value: ValueId, tensor: Tensor, near: Node, name: str) -> None:
        spelling, key = self.emit.constant(self.graph, tensor), None
        if spelling is not None:
            key = next(self.graph.lineage.node_ids)
            self.put_node(
                key, Node(key, name, spelling.kind, (), (value,), spelling.attrs, near.block, near.position)
            )
        record = self.graph.values[value]
        declared = record.declared if self.graph.is_output(value) else tensor.type
        self.put_value(value, record._replace(producer=key, tensor=tensor, declared=declared))

    def _detach(self, value: ValueId, suffix: str = "unused") -> ValueId | None:
        """Take a value from its producer, which gets a spare in its place and goes if nothing needs it."""
        record = self.graph.values[value]
        producer = None if record.producer is None else self.graph.nodes.get(record.producer)
        if producer is None or value not in producer.outputs:
            return None
        spare = next(self.graph.lineage.value_ids)
        self.put_value(
            spare, record._replace(id=spare, name=f"{record.name}_{suffix}", aliases=(), meta=None)
        )
        self.put_node(producer.id, _giving(producer, spare, instead_of=value))
        return spare

    def _settle(self, prune: bool) -> None:
        if not prune:
            return
        graph, seen = self.graph, 0
        while seen < len(self._edits):  # Pruning appends edits, which may free more.
            place, key, old, new = self._edits[seen]
            seen += 1
            if place == "value":
                freed: Sequence[ValueId | None] = (key,)
            elif old is None or place not in ("node", "block"):
                continue
            elif place == "node":
                freed = old.inputs
            else:
                freed, _ = past_common_start(old.outputs, new.outputs if new else ())
            for each in freed:
                if each is None or self.is_used(each) or (value := graph.values.get(each)) is None:
                    continue
                if value.producer is None:
                    if value.tensor is not None and not value.overridable:
                        self.remove_initializer(value)
                elif (node := graph.nodes.get(value.producer)) is not None and self.is_dead(node):
                    self.remove(node)

    def remove_initializer(self, value: Value) -> None:
        block = self.graph.blocks.get(value.block)
        if block is not None and value.id in block.inputs:  # Early ONNX lists every initializer as an input.
            self.put_block(block.id, block._replace(inputs=tuple(v for v in block.inputs if v != value.id)))
        self.put_value(value.id, None)
