"""The edits that passes are made of.

A value keeps its id when its producer is replaced. Its readers then need no edit, diffs stay small, and
verification knows which tensors to compare. What is new inherits what the file said of the nodes that
the rewrite matched.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from types import TracebackType
from typing import Any, Self

from explorer.ir.draft import Draft, past_common_start
from explorer.ir.graph import Graph
from explorer.ir.provenance import inherit
from explorer.ir.records import EMPTY, MAIN, BlockId, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.meaning import Meaning, Trait, meaning
from explorer.passes.emitter import NodeTemplate, Operand, emitter
from explorer.passes.journal import Decline, Declined, Edit, Journal, Rewrite, Source, put

_MOST_ALIASES = 256  # Thousands of tensors merged into one would otherwise take quadratic time.
_HARMLESS = Trait.PURE | Trait.RANDOM


class Editor(Journal):
    def __init__(self, start: Graph, tick: Callable[[int], None] | None = None) -> None:
        """`tick` hears the number of rewrites so far, and may raise to stop the pass."""
        super().__init__(start)
        self.emit = emitter(start)
        self.at: Node | None = None  # The node being looked at, for error messages.
        self.matched: list[Node] = []  # The nodes of the open rewrite.
        self._tick = tick

    def rewrite(self, reason: str, *matched: Node, source: Source | None = None, prune: bool = True) -> Self:
        """`with rewriter.rewrite(why, *nodes):` groups edits into one step that a user can watch.

        With `prune`, whatever loses its last reader goes too.
        """
        assert self._edits is None, "rewrites do not nest"
        self._edits, self.matched = [], list(matched)
        self._opened = reason, source or Source.of_caller(), prune
        if matched:
            self.at = matched[0]
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        (reason, source, prune), edits, matched = self._opened, self._edits or [], self.matched
        if isinstance(error, Decline):
            self._undo(edits)
            if matched and error.args:
                self.declined.append(Declined(matched[0], str(error), source))
        elif error is None and edits:
            if prune:
                self._prune(edits)
            self.rewrites.append(Rewrite(reason, tuple([node.id for node in matched]), source, tuple(edits)))
        self._edits, self.matched = None, []
        if self._tick is not None and error is None:
            self._tick(len(self.rewrites))
        return isinstance(error, Decline)

    def adopt(self, made: Rewrite) -> None:
        """Repeat a rewrite that another journal recorded on the same graph."""
        matched = filter(None, map(self.graph.nodes.get, made.matched))
        with self.rewrite(made.reason, *matched, source=made.source, prune=False):
            for place, key, old, new in made.edits:
                self._log(place, key, old, new)
                put(self.graph, place, key, new)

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
            taken = [output for output in outputs if output is not None]
            self._detach(taken)
            for output in taken:
                self.put_value(output, graph.values[output]._replace(producer=key, tensor=None))
        ports = tuple([self.operand(each, near, f"{stem}_{port}") for port, each in enumerate(inputs)])
        block, position, inherited = near.block, near.position, self.inherited(near)
        node = Node(key, name, kind, ports, tuple(outputs), attrs, block, position, inherited=inherited)
        self.put_node(key, node)
        return node

    def build(self, family: str, inputs: Sequence[Operand], near: Node, **parameters: Any) -> ValueId:
        """The output of a new op of this family. Declines where the dialect has none."""
        template = self.spell(family, parameters)
        inputs = *inputs, *template.extra_inputs
        return self.add_node(template.kind, inputs, template.attrs, near=near).results[0]

    def replace(self, node: Node, family: str, inputs: Sequence[Operand], **parameters: Any) -> Node:
        """Put a new op of this family in the node's place, taking its name and first output."""
        kind, attrs, extra_inputs = self.spell(family, parameters)
        ports = (*inputs, *extra_inputs)
        return self.add_node(kind, ports, attrs, near=node, outputs=node.outputs[:1], name=node.name)

    def spell(self, family: str, parameters: Mapping[str, Any]) -> NodeTemplate:
        template = self.emit.spell(self.graph, family, parameters)
        if template is None:
            raise Decline(f"the model's opset has no suitable {family} op")
        return template

    def operand(self, operand: Operand, near: Node, name: str, like: ValueId | None = None) -> ValueId | None:
        """An array or tensor becomes a new constant, which may stand for the constant `like`."""
        if operand is None or isinstance(operand, int):
            return operand
        value = self._new_value(name, None, near.block)
        self._hold(value, operand if isinstance(operand, Tensor) else Tensor.of(operand), near, name, like)
        return value

    def inherited(self, near: Node, like: ValueId | None = None) -> tuple[Any, ...]:
        """For what is made in the place of `near`, or of the constant `like`."""
        if (tensor := self.graph.constant(like)) is None:
            return inherit((near, *self.matched))
        nodes = filter(None, (self.graph.producer(like), near, *self.matched))
        return inherit(nodes, tensor.meta, *tensor.inherited)

    # Changing nodes

    def update(
        self, node: Node, inputs: Sequence[Operand] | None = None, attrs: Mapping[str, Any] | None = None
    ) -> Node:
        """Give a node other inputs or attributes. It keeps its identity."""
        node = self.graph.nodes[node.id]
        if inputs is not None:
            stem, before = self._stem(node), dict(enumerate(node.inputs))
            ports = [self.operand(each, node, f"{stem}_{n}", before.get(n)) for n, each in enumerate(inputs)]
            node = node._replace(inputs=tuple(ports))
        if attrs is not None:
            node = node._replace(attrs=attrs)
        self.put_node(node.id, node)
        return node

    def make_constant(self, value: ValueId, tensor: Tensor) -> None:
        """Replace the value's producer by its result."""
        self.make_constants({value: tensor})

    def make_constants(self, results: Mapping[ValueId, Tensor]) -> None:
        producers = list(map(self.graph.producer, results))
        self._detach(results)
        for (value, tensor), producer in zip(results.items(), producers, strict=True):
            assert producer is not None
            self._hold(value, tensor, producer, producer.name, next(iter(producer.inputs), None))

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
            self.pass_names(old, new)
            self.redirect(old, new)
        elif (tensor := graph.constant(new)) is not None:
            self.make_constant(old, tensor)
        else:
            self.take_over(old, new)

    def take_over(self, old: ValueId, new: ValueId) -> None:
        """Let the producer of `new` give `old` in its stead."""
        self.take_over_all({old: new})

    def take_over_all(self, pairs: Mapping[ValueId, ValueId]) -> None:
        values = self.graph.values
        if any(values[old].block != values[new].block for old, new in pairs.items()):
            raise Decline("one of the two is inside a body that the other is not in")
        self._detach(pairs)
        self._swap_outputs({new: old for old, new in pairs.items()})
        for old, new in pairs.items():
            self.put_value(old, values[old]._replace(producer=values[new].producer, tensor=None))
            self.redirect(new, old)
            self.put_value(new, None)

    def interpose(self, value: ValueId, readers: Collection[NodeId]) -> None:
        """Part a value from its producer, which goes on feeding only these readers."""
        self.redirect(value, self._detach([value], "before")[value], readers)

    def redirect(self, old: ValueId, new: ValueId, only: Collection[NodeId] | None = None) -> None:
        """Rewire the nodes that read `old`. Blocks that return it still do."""
        for key in [key for key in self.graph.users(old) if only is None or key in only]:
            reader = self.graph.nodes[key]
            inputs = tuple([new if each == old else each for each in reader.inputs])
            self.put_node(key, reader._replace(inputs=inputs))
        self.put_value(old, self.graph.values[old])  # So that pruning looks at it even if it had no reader.

    # What the file says of values

    def pass_names(self, old: ValueId, new: ValueId) -> None:
        """Let `new` answer to the names of `old`, which it replaces, if anything goes by those."""
        was = self.graph.values[old]
        is_named = was.aliases or self.emit.is_described(was) or was.name in self._annotations
        if not (is_named and self.emit.has_aliases):
            return
        if self.can_gain_names(new) and not self.is_kept(was):
            heir = self.graph.values[new]
            names = dict.fromkeys((heir.name, *heir.aliases, was.name, *was.aliases))
            self.put_value(new, heir._replace(aliases=tuple(names)[1:]))

    def can_gain_names(self, value: ValueId) -> bool:
        """Callers know an input or output by its names, and OpenVINO tells them the first in the alphabet."""
        graph, record = self.graph, self.graph.values[value]
        is_port = graph.is_output(value) or value in graph.blocks[record.block].inputs
        return not is_port and len(record.aliases) < _MOST_ALIASES

    def annotation(self, value: ValueId | None) -> Mapping[str, str] | None:
        """By role, the names of the tensors that say how the value is to be quantised."""
        if value is None or not self._annotations:
            return None
        record = self.graph.values[value]
        return next(filter(None, map(self._annotations.get, (record.name, *record.aliases))), None)

    def is_kept(self, value: Value) -> bool:
        """Whether an annotation names the value, which must then stay even if no node reads it."""
        return value.name in self._parameter_names

    @cached_property
    def _annotations(self) -> Mapping[str, Mapping[str, str]]:
        return self.emit.annotations(self.start)

    @cached_property
    def _parameter_names(self) -> set[str]:
        values = self.start.values if self._annotations else ()
        names = (name for value in values for name in (value.name, *value.aliases))
        return {each for name in names for each in self._annotations.get(name, EMPTY).values()}

    # Removing nodes

    def remove(self, node: Node) -> None:
        """Remove a node, its bodies and the values that it still produces."""
        node = self.graph.nodes[node.id]
        doomed = [node, *self.graph.nested(node)] if node.bodies else [node]
        for each in doomed:
            self.put_node(each.id, None)
        for each in doomed:
            for value in map(self.graph.values.get, each.results):
                if value is not None and value.producer == each.id:
                    self.put_value(value.id, None)
            for body in each.bodies.values():
                self.remove_block(body)

    def remove_block(self, block: BlockId) -> None:
        """Remove a block whose nodes are gone, with its inputs and initializers."""
        for value in self.graph.sourceless(block):
            self.put_value(value, None)
        self.put_block(block, None)

    def remove_initializer(self, value: Value) -> None:
        block = self.graph.blocks.get(value.block)
        if block is not None and value.id in block.inputs:  # Early ONNX lists every initializer as an input.
            self.put_block(block.id, block._replace(inputs=tuple(v for v in block.inputs if v != value.id)))
        self.put_value(value.id, None)

    def is_dead(self, node: Node) -> bool:
        graph = self.graph
        unread = not any(map(graph.is_used, node.outputs))
        if unread and self._parameter_names:
            outputs = map(graph.values.get, node.results)
            unread = not any(map(self.is_kept, filter(None, outputs)))
        return unread and is_droppable(graph, node) and node.id not in self._awaited

    @cached_property
    def _awaited(self) -> set[NodeId]:
        if not self.emit.has_control_edges:
            return set()
        return {key for node in self.graph.nodes for key in node.controls}

    def _prune(self, edits: list[Edit]) -> None:
        """Remove what the open rewrite has left without a reader."""
        graph = self.graph
        for edit in edits:  # Removing appends edits, which may free more.
            for key in _released(edit):
                if key is None or graph.is_used(key) or (value := graph.values.get(key)) is None:
                    continue
                if value.producer is None:
                    if value.tensor is not None and not value.overridable and not self.is_kept(value):
                        self.remove_initializer(value)
                elif (node := graph.nodes.get(value.producer)) is not None and self.is_dead(node):
                    self.remove(node)

    def _stem(self, node: Node) -> str:
        return self.graph.name_of(node) or node.op

    def _new_value(self, name: str, producer: NodeId | None, block: BlockId) -> ValueId:
        key = next(self.graph.lineage.value_ids)
        self.put_value(key, Value(key, name, producer, block))
        return key

    def _hold(self, value: ValueId, tensor: Tensor, near: Node, name: str, like: ValueId | None) -> None:
        template, key, inherited = self.emit.constant(self.graph, tensor), None, self.inherited(near, like)
        if template is not None:
            key = next(self.graph.lineage.node_ids)
            kind, attrs, _ = template
            node = Node(key, name, kind, (), (value,), attrs, near.block, near.position, inherited=inherited)
            self.put_node(key, node)
        elif inherited and tensor.meta is None:
            tensor = tensor.inheriting(inherited)
        record = self.graph.values[value]
        declared = record.declared if self.graph.is_output(value) else tensor.type
        self.put_value(value, record._replace(producer=key, tensor=tensor, declared=declared))

    def _detach(self, values: Collection[ValueId], suffix: str = "unused") -> dict[ValueId, ValueId]:
        """Take values from their producers, which get spares in their place and go if nothing needs them."""
        graph, wanted, spares = self.graph, set(values), {}
        for producer in self._producers(values):
            for value in filter(wanted.__contains__, producer.results):
                record, spare = graph.values[value], next(graph.lineage.value_ids)
                name = f"{record.name}_{suffix}"
                self.put_value(spare, record._replace(id=spare, name=name, aliases=(), meta=None))
                spares[value] = spare
        self._swap_outputs(spares)
        return spares

    def _swap_outputs(self, swaps: Mapping[Any, ValueId]) -> None:
        """Each producer is edited once: once for each of a Split's outputs would be quadratic."""
        for node in self._producers(swaps):
            self.put_node(node.id, node._replace(outputs=tuple(map(swaps.get, node.outputs, node.outputs))))

    def _producers(self, values: Iterable[ValueId]) -> list[Node]:
        keys = dict.fromkeys([self.graph.values[value].producer for value in values])
        return [node for key in keys if key is not None and (node := self.graph.nodes.get(key))]


def _released(edit: Edit) -> Sequence[ValueId | None]:
    """The values that may have lost their last use through an edit."""
    place, key, old, new = edit
    if place == "value":
        return (key,)
    if place == "node" and old:
        inputs: Sequence[ValueId | None] = old.inputs
        return inputs
    if place == "block" and old:
        return past_common_start(old.outputs, new.outputs if new else ())[0]
    return ()


def is_droppable(graph: Draft, node: Node) -> bool:
    """Whether nothing but its outputs would miss it."""
    about = meaning(node.kind)
    if about.family == "input" and node.block == MAIN:  # Another node may have taken its place.
        return not any(value in graph.main.inputs for value in node.outputs)
    if not _is_harmless(about):
        return False
    if not node.bodies:
        return True
    inner = (meaning(each.kind) for each in graph.nested(node))
    return all(each.traits & _HARMLESS or each.category == "interface" for each in inner)


@cache
def _is_harmless(about: Meaning) -> bool:
    """Remembered, since flags are slow and this is asked of every node that loses a reader."""
    return bool(about.traits & _HARMLESS) and Trait.SINK not in about.traits and about.category != "interface"
