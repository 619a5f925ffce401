"""What lowering to ONNX and lowering to TensorFlow share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from explorer.dialects.tensorflow.canonical.ops import DECODES, ENCODES, is_canonical, permutation
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.tensor import Rearranged
from explorer.ir.types import Type
from explorer.ops.control import opened
from explorer.passes.editor import Editor
from explorer.passes.emitter import Operand
from explorer.support.errors import ModelError

# Takes the lowering and the node's inputs, and gives the value that equals the node's result.
Rule = Callable[..., ValueId]


class Lowering:
    """Rewrites the canonical nodes of an inferred graph into the dialect that its header names."""

    def __init__(self, graph: Graph) -> None:
        self.editor = Editor(graph)
        self.node: Node  # The one being lowered.
        self._transposes: dict[NodeId, Sequence[int]] = {}  # Those made so far, with their permutations.
        self._made: set[NodeId] = set()  # For the node being lowered.

    def run(self, rules: Mapping[str, Rule]) -> Graph:
        editor, graph = self.editor, self.editor.graph
        nodes = [node for node in opened(editor.start).walk() if is_canonical(node)]
        with editor.rewrite("the interface and the constants", prune=False):
            for stale in nodes:
                if stale.op in ("Pull", "Push", "ConstGen"):
                    self._remove_marker(stale)
        for stale in nodes:
            node = graph.nodes.get(stale.id)
            if node is None or (output := node.outputs[0]) is None:
                continue
            rule: Rule | None = _recoded if node.op in ENCODES | DECODES else rules.get(node.op)
            if rule is None:
                raise ModelError(f"{node.label} is no canonical op")
            self.node, self._made = node, set()
            with editor.rewrite("lowering", node):
                self._hand_over(output, rule(self, *node.inputs))
        return graph.freeze()

    def _hand_over(self, output: ValueId, result: ValueId) -> None:
        """A new node takes the old one's output. A rule may also answer with a value that was there."""
        editor = self.editor
        if editor.graph.values[result].producer in self._made:
            editor.take_over(output, result)
        elif editor.can_forward(output, result):
            editor.forward(output, result)
        else:
            editor.take_over(output, self.op("Identity", result))

    def _remove_marker(self, node: Node) -> None:
        """Both writers make nodes of their own for inputs and constants."""
        self.editor.put_node(node.id, None)
        for key in node.results:
            self.editor.put_value(key, self.editor.graph.values[key]._replace(producer=None))

    def attribute(self, name: str) -> Any:
        return self.node.attrs[name]

    def type(self, port: int = 0) -> Type:
        """Of one of the node's inputs."""
        key = self.editor.start.nodes[self.node.id].inputs[port]
        assert key is not None
        return self.editor.start.type(key)

    def sizes(self, port: int = 0) -> Any:
        shape = self.type(port).shape
        if shape is None:
            raise ModelError(f"{self.node.label} needs the shape of its input {port}")
        return shape

    def op(self, name: str, /, *inputs: Operand, **attrs: Any) -> ValueId:
        kind = self.editor.emit.kind(self.editor.graph, name, "")
        node = self.editor.add_node(kind, inputs, attrs, near=self.node)
        self._made.add(node.id)
        return node.results[0]

    def untransposed(self, value: ValueId) -> tuple[ValueId, Sequence[int] | None]:
        """The input and the permutation of the Transpose that lowering made for this value, if it did."""
        source = self.editor.graph.producer(value)
        if source is None or source.id not in self._transposes or source.inputs[0] is None:
            return value, None
        return source.inputs[0], self._transposes[source.id]

    def transposed(self, value: ValueId, order: Sequence[int]) -> ValueId:
        """Joins a Transpose before it, and moves the elements of a constant when they are read."""
        editor = self.editor
        value, earlier = self.untransposed(value)
        order = list(order) if earlier is None else [earlier[axis] for axis in order]
        if order == sorted(order):
            return value
        if (tensor := editor.graph.constant(value)) is not None:
            shape = tuple(tensor.shape[axis] for axis in order)
            key = editor.operand(Rearranged(tensor, shape, order), self.node, self.node.name)
            assert key is not None
            return key
        result = editor.build("transpose", [value], self.node, perm=order)
        producer = editor.graph.values[result].producer
        assert producer is not None
        self._transposes[producer] = order
        self._made.add(producer)
        return result


def without_input_nodes(graph: Graph) -> Graph:
    """The graph with inputs that no node produces. Awaiting an input means nothing, so such edges go too."""
    draft = Draft(graph)
    gone = {graph.values[key].producer for key in graph.main.inputs}
    for node in graph.nodes:
        if node.id in gone:
            draft.put_node(node.id, None)
            for key in set(node.results).difference(graph.main.inputs):
                draft.put_value(key, None)
        elif not gone.isdisjoint(node.controls):
            draft.put_node(node.id, node._replace(controls=tuple(k for k in node.controls if k not in gone)))
    for key in graph.main.inputs:
        draft.put_value(key, graph.values[key]._replace(producer=None))
    return draft.freeze()


def _recoded(lowering: Lowering, value: ValueId) -> ValueId:
    return lowering.transposed(value, permutation(lowering.node))


def renamed(op: str) -> Rule:
    return lambda lowering, *inputs: lowering.op(op, *inputs)
