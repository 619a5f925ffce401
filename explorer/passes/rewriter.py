"""What a running pass holds: an editor, and the nodes that the pass is shown."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import MAIN, Node, NodeId, OpKind, ValueId
from explorer.ops.meaning import meaning
from explorer.passes.as_written import FUSED, kept_as_written
from explorer.passes.base import Pass
from explorer.passes.editor import Editor
from explorer.passes.journal import Decline

_WIDE = 256  # Inputs, or outputs.

# Runs nodes without bodies, given in order, whose inputs are constants, the given arrays or each other's
# outputs. It returns the outputs that could be computed.
Evaluator = Callable[[GraphReader, Sequence[Node], Mapping[ValueId, Array]], dict[ValueId, Array]]


class Rewriter(Editor):
    def __init__(
        self, start: Graph, evaluator: Evaluator | None = None, tick: Callable[[int], None] | None = None
    ) -> None:
        super().__init__(start, tick)
        self.evaluator = evaluator
        self.first = start  # The graph that the session began with.
        self._within: Collection[NodeId] | None = None
        self._heeds_limits = False
        # Merges that wait for the end of the pass.
        self._to_redirect: dict[ValueId, ValueId] = {}  # Old to new.
        self._to_take_over: dict[NodeId, dict[ValueId, ValueId]] = {}  # By the wide producer, new to old.

    def run(self, applied: Pass) -> Graph | None:
        """Run a pass to its end. Returns the graph that it made whole, if it works that way."""
        self._within, self._heeds_limits = applied.at, applied.built_in
        whole = applied.function(self, **applied.options)
        self._finish_merges()
        self.at = None
        return whole

    @cached_property
    def off_limits(self) -> Mapping[NodeId, str]:
        """The nodes whose meaning goes beyond dataflow, each with how. Built-in passes are not shown them."""
        return self.emit.off_limits(self.start)

    def check_free(self, *nodes: Node, spare_fusions: bool = True) -> None:
        """Inside a rewrite that changes how shapes are spelt: declines where that would do harm.

        A user who names the nodes has the last word.
        """
        for node in nodes if self._within is None else ():
            if (reason := self.as_written.get(node.id)) and (spare_fusions or reason != FUSED):
                raise Decline(reason)

    @cached_property
    def as_written(self) -> Mapping[NodeId, str]:
        return kept_as_written(self.start)

    def nodes(self, *families: str, where: Callable[[OpKind], bool] | None = None) -> Iterator[Node]:
        """Nodes of these families (or all), bodies included, in order and as they are when reached.

        Function definitions are left out: their attributes and types depend on the call.
        """
        if families or where or self._within is not None:
            listed = self._select(where or (lambda kind: not families or meaning(kind).family in families))
        else:
            listed = list((self.graph.freeze() if self.rewrites else self.start).walk())
        if listed and self._heeds_limits and self.off_limits:
            listed = [node for node in listed if node.id not in self.off_limits]
        for stale in listed:
            if (node := self.graph.nodes.get(stale.id)) is not None:
                self.at = node
                yield node

    def _select(self, wanted: Callable[[OpKind], bool]) -> list[Node]:
        graph, within = self.graph, self._within
        shown = list(graph.nodes if within is None else filter(None, map(graph.nodes.get, sorted(within))))
        kinds = set(filter(wanted, set(map(attrgetter("kind"), shown))))
        chosen = [node for node in shown if node.kind in kinds]
        if graph.header.functions:
            chosen = [node for node in chosen if MAIN in graph.enclosing(node.block)]
        return sorted(chosen, key=attrgetter("position"))

    def is_shown(self, node: NodeId | None) -> bool:
        """For a pass that does not find its nodes through `nodes`. None stands for an initializer."""
        return self._within is None or node in self._within

    def merge(self, old: ValueId, new: ValueId) -> None:
        """As `forward`, for a pass that needs nothing more of `old`.

        A node with very many ports is edited once, when the pass ends: once a port would be quadratic.
        """
        graph = self.graph
        if self._annotations:
            self._check_annotations(old, new)
        if graph.is_output(old):
            source = graph.producer(new)
            if source and len(source.outputs) >= _WIDE and self.can_forward(old, new):
                self._to_take_over.setdefault(source.id, {}).setdefault(new, old)
            else:
                self.forward(old, new)
            return
        self.pass_names(old, new)
        readers = graph.users(old)
        narrow = {key for key in readers if len(graph.nodes[key].inputs) < _WIDE}
        if len(narrow) < len(readers):
            self._to_redirect[old] = new
        if narrow or not readers:
            self.redirect(old, new, narrow)

    def _check_annotations(self, old: ValueId, new: ValueId) -> None:
        going, staying = (new, old) if self.graph.is_output(old) else (old, new)
        lost, kept = self.annotation(going), self.annotation(staying)
        if lost and lost != kept and (kept or not self.can_gain_names(staying)):
            raise Decline("the file's annotations tell the two results apart")

    def _finish_merges(self) -> None:
        graph = self.graph

        def latest(value: ValueId | None) -> ValueId | None:
            equal = None if value is None else self._to_redirect.get(value)
            return equal if equal is not None and equal in graph.values else value

        left = (old for old in self._to_redirect if old in graph.values and not graph.is_output(old))
        for key in dict.fromkeys(key for old in left for key in graph.users(old)):
            if (reader := graph.nodes.get(key)) is not None:
                with self.rewrite("many of its inputs have equals that it can read instead", reader):
                    self.update(reader, list(map(latest, reader.inputs)))
        for key, copies in self._to_take_over.items():
            pairs = {old: new for new, old in copies.items() if new in graph.values and old in graph.values}
            if pairs and (source := graph.nodes.get(key)):
                with self.rewrite("it can give by itself the outputs that equal its results", source):
                    self.take_over_all({old: new for old, new in pairs.items() if self.can_forward(old, new)})
