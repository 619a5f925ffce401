"""Computing ahead of time what does not depend on the inputs."""

import math
from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array, bit_width, is_float, is_narrow_float
from explorer.ir.facts import Fact
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.tensor import SMALL_BYTES, Rearranged, Stored, Tensor
from explorer.ir.types import Type
from explorer.ops.apply import compute, op_of, output_facts, proven_fact
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import Trait, is_pure, meaning
from explorer.ops.op import is_symbolic
from explorer.ops.reshaping import permutation
from explorer.passes.base import graph_pass
from explorer.passes.library.control_flow import decide_ifs
from explorer.passes.library.precision import CASTS, MOVES_A_ROUNDING, MOVING, is_compressed
from explorer.passes.library.proofs import data, has_one_reader, result, shape_of
from explorer.passes.rewriter import Rewriter
from explorer.support.walking import reachable

# Transposed and reshaped weights above this size are worked out when read, so history holds no copy.
_LAZY_BYTES = 1 << 20
_REARRANGING = ("transpose", "reshape", "flatten", "squeeze", "unsqueeze", "identity")
_UNROUNDED = MOVING | {"select", "triangle", "negate", "abs", "minimum", "maximum"}
_NEAR = 6  # How many ops on a Floor is looked for.
_CONSTANT_INPUTS = "its inputs are constant"
_WIDENS = "it widens a compressed weight"


@graph_pass(stage="Middle", needs_shapes=True)
def fold_constants(rewriter: Rewriter, *, max_growth: int = 1 << 16) -> None:
    """Replace nodes whose results are the same in every run by those results.

    A node stays if folding it would add more than `max_growth` bytes to the model. So do random ops,
    state, quantisation, whatever widens compressed weights, and arithmetic on 16-bit floats.
    """
    # A branch that is never taken may not fit the constants, and runtimes check both when they load.
    decide_ifs.function(rewriter)
    before = len(rewriter.rewrites), len(rewriter.declined)
    held: list[NodeId] = []
    while True:
        folder = _Folder(rewriter, max_growth, held)
        folder.run()
        if not folder.disputed:
            return
        # Once their inputs are constant, the runtime would fold these itself, and get another result.
        rewriter.take_back(*before)
        held += _sources(rewriter.graph, folder.disputed, folder.sizes)


class _Folder:
    """Folds with numpy kernels as it goes, and hands what has none to the runtime in one batch a sweep."""

    def __init__(self, rewriter: Rewriter, max_growth: int, held: Collection[NodeId]) -> None:
        self._rewriter, self._graph, self._max_growth = rewriter, rewriter.graph, max_growth
        self._storage = _Storage(rewriter)
        self._seen = set(held)
        self._batch: list[Node] = []
        self._promised: set[ValueId | None] = set()  # Small results of the batch, which it may read on.
        self._widened: set[ValueId | None] = set()  # What is made of compressed weights at run time.
        self._has_other_kernels = rewriter.emit.folds_with_other_kernels
        # For such a runtime: the folded values that it would have computed at run time, and the nodes
        # that read those and stay, or for which no kernel of ours is sure.
        self.sizes: set[ValueId | None] = set()
        self.disputed: list[NodeId] = []
        for key in held:
            rewriter.decline(self._graph.nodes[key], "the runtime would compute what follows otherwise")

    def run(self) -> None:
        while self._sweep():
            pass

    def _sweep(self) -> bool:
        """Whether the runtime folded anything, which may let more be folded."""
        rewriter, graph = self._rewriter, self._graph
        self._batch, self._promised = [], set()
        for node in rewriter.nodes():
            if self._is_candidate(node) and node.id not in self._seen and is_pure(node):
                self._visit(node)
        batch = [node for node in self._batch if node.id in graph.nodes]
        computed = rewriter.evaluator(graph, batch, {}) if batch and rewriter.evaluator else {}
        for node in filter(None, map(graph.nodes.get, (each.id for each in batch))):
            # What it reads may have been computed and then left as it was.
            if not computed or all(graph.constant(value) for value in node.inputs if value is not None):
                self._fold_arrays(node, computed)
        return bool(computed)

    def _is_candidate(self, node: Node) -> bool:
        """Most nodes read something that varies and give something unknown, which is quick to see."""
        if not node.inputs or node.controls:
            return False
        graph, first = self._graph, node.inputs[0]
        if first is None or first in self._promised or graph.values[first].tensor is not None:
            return True
        for value in node.outputs:
            fact = None if value is None else graph.facts.get(value)
            if fact is not None and fact.content is None and graph.is_used(value):
                return False
        return True

    def _visit(self, node: Node) -> None:
        graph, about = self._graph, meaning(node.kind)
        if not (wanted := self._wanted(node)):
            return
        inputs = {value: graph.constant(value) for value in node.inputs if value is not None}
        facts = [proven_fact(graph, value) for value in wanted]
        if about.category != "quantize" and all(f.content is not None and not is_symbolic(f) for f in facts):
            self._fold_known(node, dict(zip(wanted, facts, strict=True)), all(inputs.values()))
            return
        if not all(tensor or value in self._promised for value, tensor in inputs.items()):
            return
        self._seen.add(node.id)
        types = [fact.type for fact in output_facts(graph, node)]
        if any(each.containers for each in types):
            return
        sizes = list(map(_stored_bytes, types))
        size, is_ready = sum(each or 0 for each in sizes), all(inputs.values())
        if about.category == "quantize":
            self._rewriter.decline(node, "folding would undo the quantisation")
        elif any(tensor and tensor.missing for tensor in inputs.values()):
            self._rewriter.decline(node, "its weights are missing")
        elif reason := self._objection(node, types, size, self._max_growth):
            self._decline(node, reason)
        elif is_ready and about.family in _REARRANGING and size > _LAZY_BYTES and len(types) == 1:
            shape = tuple(dim for dim in types[0].shape or () if isinstance(dim, int))
            order = permutation(op_of(graph, node)) if about.family == "transpose" else None
            weight = inputs[data(node)]
            assert weight is not None
            self._fold(node, {result(node): Rearranged(weight, shape, order)})
        elif is_ready and not _decides_a_step(graph, node) and (arrays := compute(graph, node)) is not None:
            self._fold_arrays(node, dict(zip(node.outputs, arrays, strict=True)))
        elif not self.sizes.isdisjoint(node.inputs):
            self.disputed.append(node.id)
        else:
            self._batch.append(node)
            if None not in sizes and size <= min(self._max_growth, SMALL_BYTES):
                self._promised.update(node.outputs)

    def _fold_known(self, node: Node, facts: Mapping[ValueId, Fact], reads_constants: bool) -> None:
        """Fold what inference has worked out, which is too small for `max_growth` to matter."""
        graph, is_measure = self._graph, meaning(node.kind).family in MEASURING
        types = [fact.type for fact in facts.values()]
        results = {value: Tensor.of(fact.content) for value, fact in facts.items()}
        if not is_measure and self._goes_on_widening(node, types):
            self._widened.update(node.outputs)
        elif not is_measure and (reason := self._objection(node, types)):
            self._decline(node, reason)
        elif reads_constants:
            self._fold(node, results)
        else:
            if self._has_other_kernels and not (is_measure and _is_static(graph, node.inputs[0])):
                self.sizes.update(results)
            self._fold(node, results, "the sizes that it reads are known")

    def _goes_on_widening(self, node: Node, types: Sequence[Type]) -> bool:
        """Sizes and conditions that are worked out from widened floats are no weights."""
        if self._widened.isdisjoint(node.inputs):
            return False
        read = (self._graph.type(key) for key in node.inputs if key is not None and key in self._widened)
        return any(map(_holds_floats, types)) or not any(map(_holds_floats, read))

    def _objection(
        self, node: Node, types: Sequence[Type], size: int | None = None, budget: int | None = None
    ) -> str | None:
        graph, family = self._graph, meaning(node.kind).family
        if family not in _UNROUNDED and family not in CASTS and any(is_narrow_float(t.dtype) for t in types):
            return MOVES_A_ROUNDING
        constants = {value: tensor for value in node.inputs if (tensor := graph.constant(value))}
        if any(map(self._rewriter.annotation, constants)):
            return "an annotation says how its input is quantised"
        reads_compressed = any(is_compressed(tensor.dtype) for tensor in constants.values())
        if size is None:
            size = sum(_stored_bytes(each) or 0 for each in types) if reads_compressed else 0
        if family in CASTS and (source := constants.get(node.inputs[0])) and types[0].dtype is not None:
            is_wider = bit_width(types[0].dtype) > bit_width(source.dtype)
            if is_wider and (is_compressed(source.dtype) or size > SMALL_BYTES):
                return _WIDENS
        if not reads_compressed and (budget is None or size <= budget):
            return None
        growth = size - self._storage.freed_with(node)
        if budget is not None and growth > budget:
            return f"the result would add {growth:,} bytes, and max_growth is {budget:,}"
        return _WIDENS if reads_compressed and growth > 0 else None

    def _decline(self, node: Node, reason: str) -> None:
        self._seen.add(node.id)
        if not self.sizes.isdisjoint(node.inputs):
            self.disputed.append(node.id)
        self._widened.update(node.outputs)
        self._rewriter.decline(node, reason)

    def _wanted(self, node: Node) -> list[ValueId]:
        return [value for value in node.results if self._graph.is_used(value)]

    def _fold_arrays(self, node: Node, arrays: Mapping[Any, Array]) -> None:
        if not (wanted := self._wanted(node)):
            return
        if not all(value in arrays for value in wanted):
            self._rewriter.decline(node, "no kernel or installed runtime could compute it")
            return
        results = {value: Tensor.of(arrays[value]) for value in wanted}
        types, size = [each.type for each in results.values()], sum(map(self._storage.size, results.values()))
        reason = self._objection(node, types, size, self._max_growth)
        if reason or _is_rounding_cast(self._graph, node, results.values()):
            self._decline(node, reason or MOVES_A_ROUNDING)
        else:
            self._fold(node, results)

    def _fold(self, node: Node, results: Mapping[ValueId, Tensor], why: str = _CONSTANT_INPUTS) -> None:
        if not self.sizes.isdisjoint(node.inputs):
            self.sizes.update(results)
        with self._rewriter.rewrite(why, node):
            # Runtimes fold this much themselves, before they look for anything to fuse.
            is_plain = why == _CONSTANT_INPUTS or _measures_fixed_shape(self._graph, node)
            if not is_plain or any(tensor.dtype.kind in "iub" for tensor in results.values()):
                self._rewriter.check_free(node, spare_fusions=not is_plain)
            self._rewriter.make_constants(results)


def _measures_fixed_shape(graph: GraphReader, node: Node) -> bool:
    shape = shape_of(graph, node.inputs[0]) if meaning(node.kind).family in MEASURING else None
    return shape is not None and shape.is_static


def _holds_floats(type_: Type) -> bool:
    return type_.dtype is None or is_float(type_.dtype)


def _is_static(graph: GraphReader, value: ValueId | None) -> bool:
    """Whether the runtime too knows the shape before it runs. The file stores what it knew."""
    shapes = () if value is None else (graph.type(value).shape, graph.values[value].declared.shape)
    return all(shape is None or shape.is_static for shape in shapes)


@np.errstate(all="ignore")
def _is_rounding_cast(graph: GraphReader, node: Node, results: Collection[Tensor]) -> bool:
    """A runtime that computes in f32 hands the next op what was there before such a cast."""
    source = graph.constant(node.inputs[0])
    if source is None or meaning(node.kind).family not in CASTS:
        return False
    narrow = (each.array() for each in results if is_narrow_float(each.dtype))
    return any(
        source.dtype.kind in "OV" or not np.array_equal(each.astype(source.dtype), source.array())
        for each in narrow
        if each.dtype != source.dtype
    )


def _decides_a_step(graph: GraphReader, node: Node) -> bool:
    """Whether the last bit, in which our kernel may differ from a runtime's, could tip a Floor near by."""
    if Trait.APPROXIMATE not in meaning(node.kind).traits or not _holds_floats(graph.type(result(node))):
        return False
    reached = [node]
    for _ in range(_NEAR):
        readers = {reader.id: reader for each in reached for reader in graph.consumers(each)}
        reached = [each for each in readers.values() if meaning(each.kind).category not in ("shape", "layer")]
        for each in reached:
            types = map(graph.type, each.results)
            if Trait.STEPPED in meaning(each.kind).traits or not all(map(_holds_floats, types)):
                return True
    return False


def _sources(graph: GraphReader, readers: Sequence[NodeId], among: Container[object]) -> list[NodeId]:
    """The nodes that give the readers these values, at any remove."""

    def givers(key: NodeId) -> list[NodeId]:
        sources = (graph.producer(value) for value in graph.nodes[key].inputs if value in among)
        return [source.id for source in sources if source is not None]

    return reachable(chain.from_iterable(map(givers, readers)), givers)


def _stored_bytes(type_: Type) -> int | None:
    """What a tensor of this type would take in a file. Each string is taken to be short."""
    size = None if type_.shape is None else dims.product(type_.shape)
    if not isinstance(size, int) or type_.dtype is None:
        return None
    return math.ceil(size * bit_width(type_.dtype) / 8)


class _Storage:
    """Counts the bytes that constants take in the model's file."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter

    def size(self, tensor: Tensor) -> int:
        if (size := self._rewriter.emit.stored_size(tensor)) is not None:
            return size
        if tensor.dtype.hasobject:  # Each has its length beside it.
            texts = tensor.array().flat
            encoded = (each.encode(errors="replace") if type(each) is str else each for each in texts)
            return sum(2 + len(each) for each in encoded)
        return _stored_bytes(tensor.type) or 0

    def freed_with(self, node: Node) -> int:
        """The bytes of the constants that only this node keeps in the file."""
        graph, total = self._rewriter.graph, 0
        for key in set(node.inputs):
            if key is None or (tensor := graph.constant(key)) is None:
                continue
            stays = not has_one_reader(graph, key) or self._rewriter.is_kept(graph.values[key])
            if not stays and (tensor.stored is None or self._holders[tensor.stored] <= 1):
                total += self.size(tensor)
        return total

    @cached_property
    def _holders(self) -> Counter[Stored | None]:
        """Several constants may lie on the same bytes."""
        return Counter(value.tensor.stored for value in self._rewriter.start.values if value.tensor)
