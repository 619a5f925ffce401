"""Following the batch of a static model as a symbol, to find the nodes that are held to its old size."""

import math
from collections.abc import Sequence
from dataclasses import replace

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import Fact
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape, Type
from explorer.ops import indexing
from explorer.ops.apply import NO_ANSWER, apply_rule, known_op
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import family, is_source, meaning
from explorer.ops.op import Op
from explorer.passes.edits.declared import declaring, vague_types
from explorer.passes.edits.interface import input_type
from explorer.passes.journal import Rewrite, replay
from explorer.shapes.fixed_inputs import forced_size
from explorer.shapes.infer import infer

BATCH = dims.symbol("the_batch", 1)
(_ATOM,) = dims.symbol_atoms(BATCH)
_MANY = 1 << 20


def with_batch(type_: Type, batch: Dim) -> Type:
    return replace(type_, shape=Shape((batch, *(type_.shape or ())[1:])))


def batch_axes(shape: Sequence[Dim] | None) -> list[int]:
    return [axis for axis, dim in enumerate(shape or ()) if _ATOM in dims.symbol_atoms(dim)]


def at_batch(dim: Dim, size: Dim) -> Dim:
    return dims.substitute(dim, {_ATOM: size})


def _works_across(op: Op) -> bool:
    """Of the ops that keep their shape, such as a softmax."""
    if op.meaning.category not in ("activation", "normalization", "reduce"):
        return False
    try:
        shape = op.shape()
        axes = op.axes(len(shape), "axis") or op.axes(len(shape))
    except NO_ANSWER:
        return False
    if op.meaning.family == "layer_norm":
        axes = list(range(axes[0], len(shape)))
    return not set(axes).isdisjoint(batch_axes(shape))


class Trail:
    """A copy of the graph whose batch is a symbol. It is shown the nodes in order, and each mend."""

    def __init__(self, start: Graph, inputs: Sequence[ValueId], old: int) -> None:
        self._old = old
        types = vague_types(start, [value.id for value in start.values])
        types |= {key: input_type(start, key) for key in start.main.inputs}
        types |= {key: with_batch(types[key], BATCH) for key in inputs}
        self.graph = infer(replace(declaring(start, types), inference=None))
        self.varying = set(inputs)  # The values that depend on the samples, a variable or chance.
        self._numbered: set[ValueId] = set()  # Integers that come from a range over the batch.
        # For each merged dim, the product of what was merged in before the batch. None if that varies.
        self._leading: dict[Dim, int | None] = {BATCH: 1}

    def follow(self, mend: Rewrite) -> None:
        self.graph = infer(replay(self.graph, [mend]))

    def has_batch(self, key: ValueId | None) -> bool:
        return key is not None and bool(batch_axes(self.graph.type(key).shape))

    def before_batch(self, shape: Shape | None) -> int | None:
        """The product of the sizes that come before the batch, if that can be told."""
        if shape is None or len(axes := batch_axes(shape)) != 1:
            return None
        sizes = [each for each in shape[: axes[0]] if isinstance(each, int)]
        leading = self._leading.get(shape[axes[0]])
        return None if len(sizes) < axes[0] or leading is None else math.prod(sizes) * leading

    def pass_by(self, node: Node) -> None:
        """Take note of a node that is as it will stay."""
        graph, kind = self.graph, family(node)
        reads = graph.reads(node) if node.bodies else node.inputs
        if is_source(node) or (kind not in MEASURING and not self.varying.isdisjoint(reads)):
            self.varying.update(node.results)
        for key in node.results:
            type_ = graph.type(key)
            if len(axes := batch_axes(type_.shape)) != 1 or type_.shape is None:
                continue
            is_numbered = kind == "range" or not self._numbered.isdisjoint(reads)
            if is_numbered and type_.dtype is not None and type_.dtype.kind in "iu":
                self._numbered.add(key)
            if (dim := type_.shape[axes[0]]) != BATCH and node.inputs and node.inputs[0] is not None:
                self._note_merge(kind, graph.type(node.inputs[0]).shape, type_.shape[: axes[0]], dim)

    def _note_merge(self, kind: str, source: Shape | None, before: Sequence[Dim], dim: Dim) -> None:
        leading = None
        if kind in ("reshape", "flatten"):
            outer, apart = self.before_batch(source), dims.product(before)
            if outer is not None and isinstance(apart, int) and apart and outer % apart == 0:
                leading = outer // apart
        elif kind not in ("concat", "tile") or dim in (source or ()):
            return
        if self._leading.setdefault(dim, leading) != leading:
            self._leading[dim] = None

    def trouble(self, node: Node) -> str | None:
        """Why the node, which reads the batch, would not treat each sample as it treated the old ones."""
        facts = [Fact(self.graph.type(key)) for key in node.results]
        return self.picks_samples(node) or self._misfit(known_op(self.graph, node), facts)

    def fits(self, node: Node, changed: dict[int, Fact]) -> bool:
        """Whether the node would take any batch, were some of its inputs these."""
        inputs = [changed.get(port, fact) for port, fact in enumerate(known_op(self.graph, node).inputs)]
        op = Op(self.graph, node, meaning(node.kind), inputs)
        facts, conflict = apply_rule(op)
        return conflict is None and self._misfit(op, facts) is None

    def _misfit(self, op: Op, facts: Sequence[Fact]) -> str | None:
        if conflict := forced_size(op, {_ATOM: self._old}):
            return f"it {conflict}".replace(_ATOM.text, "the batch")
        about = op.meaning
        # The second input of a cast_like gives only a type.
        if about.category in ("shape", "interface", "state") or about.family == "cast_like":
            return None
        if _works_across(op):
            return "it works along the axis that holds the samples"
        shapes = [fact.type.shape for fact in facts if not fact.type.containers]
        if shapes and not any(map(batch_axes, shapes)):
            is_known = all(shape is not None and shape.is_static for shape in shapes)
            return "its result has no batch" if is_known else "the batch cannot be found in its result"
        for shape in filter(None, shapes):
            sizes = [shape[axis] for axis in batch_axes(shape)]
            if len(sizes) > 1:
                return "its result has the batch twice"
            if any(at_batch(size, _MANY) != at_batch(size, 1) * _MANY for size in sizes):
                return "its result does not grow in step with the batch"
        return None

    def picks_samples(self, node: Node) -> str | None:
        """Indices into the batch are right for every size only if they count it."""
        op = known_op(self.graph, node)
        about = op.meaning
        if about.category != "data" or len(node.inputs) < 2 or node.inputs[1] in self._numbered:
            return None
        try:
            axes = batch_axes(op.shape())
            if about.family in ("gather", "gather_elements"):
                indexed: Sequence[int] = [op.axis(len(op.shape()))]
            elif about.family == "gather_nd":
                first = op.integer("batch_dims")
                indexed = range(first, first + int(op.shape(1)[-1]))  # type: ignore[arg-type]
            elif about.rule is indexing.SCATTER.rule and not about.family and op.has(2):
                is_by_slices = about.kernel is indexing.SCATTER_SLICES.kernel
                is_aligned = op.shape(1) == op.shape(2) and batch_axes(op.shape(1)) == axes
                indexed = [op.axis(len(op.shape()))] if is_by_slices else () if is_aligned else axes
            else:
                return None
        except NO_ANSWER:
            return None
        return "its indices pick samples by number" if set(axes) & set(indexed) else None
