"""Mending the nodes of a static model that have its batch baked in, so that each sample fares as before."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, combinations, islice

import numpy as np

from explorer.ir.dims import Dim
from explorer.ir.dtypes import INT64, Array
from explorer.ir.facts import Fact
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape
from explorer.ops.apply import NO_ANSWER, compute, known_op
from explorer.ops.meaning import Input, Trait, family, is_pure, meaning
from explorer.passes.edits.batch_trail import BATCH, Trail, at_batch, batch_axes
from explorer.passes.emitter import Operand
from explorer.passes.rewriter import Rewriter

# By family, the parameter that may spell out the size of the batch.
_SIZES = {"expand": "shape", "resize": "sizes", "slice": "ends", "strided_slice": "ends"}
_MOST_TRIALS = 256  # Of which axes of a node's constants stand for the batch.


class Mender:
    def __init__(self, rewriter: Rewriter, inputs: Sequence[ValueId], old: int) -> None:
        self._rewriter, self._start, self._old = rewriter, rewriter.start, old
        self._trail = Trail(rewriter.start, inputs, old)
        self._ranks = {node.id: rank for rank, node in enumerate(rewriter.start.walk())}
        self._arrays: dict[ValueId, Array | None] = {}
        self._measured: dict[ValueId, list[Dim]] = {}  # The sizes that are now worked out at run time.

    def run(self, new: Dim) -> None:
        rewriter, trail = self._rewriter, self._trail
        for node in self._start.walk():
            if node.id not in trail.graph.nodes:
                continue
            if any(map(trail.has_batch, node.inputs)):
                if family(node) == "reshape":
                    self._mend_target(node)
                reason = trail.trouble(trail.graph.nodes[node.id])
                if reason and not (
                    self._mend_size(node) or self._mend_indices(node) or self._mend_operands(node)
                ):
                    rewriter.decline(node, f"it may have a batch of {self._old} baked in: {reason}")
            # A mend may have put another node in its place.
            trail.pass_by(trail.graph.nodes.get(node.id) or trail.graph.producer(node.results[0]) or node)
        if isinstance(new, int):
            with rewriter.rewrite(f"the mended sizes are those of a batch of {new}"):
                for key, sizes in self._measured.items():
                    fixed = np.array([at_batch(each, new) for each in sizes], INT64)
                    rewriter.make_constant(key, Tensor.of(fixed))

    @contextmanager
    def _mending(self, reason: str, node: Node) -> Iterator[None]:
        rewriter, count, measured = self._rewriter, len(self._rewriter.rewrites), self._measured.copy()
        with rewriter.rewrite(reason, node):
            yield
        if len(rewriter.rewrites) > count:
            self._trail.follow(rewriter.rewrites[-1])
        else:  # The opset lacks an op, and the rewriter has named the node.
            self._measured = measured

    def _numbers(self, key: ValueId | None) -> Array | None:
        """A small tensor's elements, unless they are worked out from dynamic shapes."""
        content = fact.content if key is not None and (fact := self._trail.graph.facts.get(key)) else None
        return None if content is None or content.dtype.hasobject else content

    # Reshape

    def _mend_target(self, node: Node) -> None:
        if len(node.inputs) != 2 or (data := node.inputs[0]) is None:
            return
        source, was = self._trail.graph.type(data).shape, self._start.type(node.results[0]).shape
        content = self._numbers(node.inputs[1])
        if source is None or not was or content is None or content.shape != (len(was),):
            return
        if (axis := self._place(node, source, was)) is None or content[axis] == -1:
            return
        target = content.copy()
        if was.is_static:
            target[:] = was
            target[axis] = -1
        elif self._copies_zeros(node):
            target[axis] = 0
        elif -1 not in target:
            target[axis] = -1
        is_copied = content[axis] == 0 and self._trail.has_batch(node.results[0])
        if not (is_copied or np.array_equal(target, content)):
            with self._mending(f"its target {content.tolist()} had the batch baked in", node):
                self._rewriter.update(node, [data, target])

    def _copies_zeros(self, node: Node) -> bool:
        try:
            return not known_op(self._start, node).param("allowzero")
        except NO_ANSWER:
            return False

    def _place(self, node: Node, source: Shape, was: Shape) -> int | None:
        """The axis of the result that takes the batch, if that can be told.

        A reshape keeps the order of elements, so the samples stay apart if as many elements come before the
        batch in its result as in its source.
        """
        if not was.is_static:
            return 0 if batch_axes(source) == [0] and source[0] == BATCH and was[0] == self._old else None
        old, sizes = self._old, [int(each) for each in was if isinstance(each, int)]
        if (outer := self._trail.before_batch(source)) is None or 0 in sizes:
            return None
        products = [math.prod(sizes[:axis]) for axis in range(len(sizes) + 1)]
        fits = [
            axis
            for axis in range(len(sizes))
            if outer % products[axis] == 0 and products[axis + 1] % (outer * old) == 0
        ]
        if own := [axis for axis in fits if products[axis] == outer and sizes[axis] == old]:
            return own[0]
        # A batch of 1 fits on both sides of a border. It joins the sizes after it if those are being split.
        if outer > 1 and fits and len(sizes) - fits[0] > len(source) - batch_axes(source)[0]:
            fits.reverse()
        suited = (axis for axis in fits if len(fits) > 1 and self._suits_readers(node.results[0], axis))
        return next(suited, fits[0] if fits else None)

    def _suits_readers(self, key: ValueId, axis: int) -> bool:
        was = self._start.type(key)
        sizes = Shape(size * BATCH if at == axis else size for at, size in enumerate(was.shape or ()))
        fact = Fact(replace(was, shape=sizes))
        return all(
            self._trail.fits(reader, {port: fact for port, each in enumerate(reader.inputs) if each == key})
            for reader in self._trail.graph.readers(key)
        )

    # Sizes and ends

    def _mend_size(self, node: Node) -> bool:
        name = _SIZES.get(family(node), "")
        place, data = meaning(node.kind).sources.get(name), node.inputs[0]
        if not isinstance(place, Input) or place.port >= len(node.inputs) or data is None:
            return False
        given, shape = self._numbers(node.inputs[place.port]), self._trail.graph.type(data).shape
        if given is None or given.ndim != 1 or given.dtype.kind != "i":
            return False
        if shape is None or len(axes := batch_axes(shape)) != 1:
            return False
        dim, type_ = shape[axes[0]], known_op(self._trail.graph, node).inputs[place.port]
        assert type_ is not None
        for index in range(len(given)):
            sizes = given.astype(object)
            sizes[index] = np.iinfo(given.dtype).max if name == "ends" else dim
            is_whole = given[index] == (size := at_batch(dim, self._old))
            is_whole |= name == "ends" and isinstance(size, int) and given[index] > size
            tried = sizes.astype(given.dtype) if name == "ends" else sizes
            if is_whole and self._trail.fits(node, {place.port: Fact(type_.type, tried)}):
                with self._mending(f"its {name} {given.tolist()} had the batch baked in", node):
                    inputs: list[Operand] = list(node.inputs)
                    inputs[place.port] = tried if name == "ends" else self._measure(list(sizes), data, node)
                    self._rewriter.update(node, inputs)
                return True
        return False

    def _measure(self, sizes: list[Dim], source: ValueId, near: Node) -> ValueId:
        """A vector of numbers and one size with the batch in it, which is read off `source`."""
        build, (at,) = self._rewriter.build, batch_axes(sizes)
        axis = np.array(batch_axes(self._trail.graph.type(source).shape), INT64)
        key = build("gather", [build("shape_of", [source], near), axis], near, axis=0)
        if len(sizes) > 1:
            before, after = (
                [np.array(part, INT64)] if part else [] for part in (sizes[:at], sizes[at + 1 :])
            )
            key = build("concat", [*before, key, *after], near, axis=0)
        self._measured[key] = sizes
        return key

    # Indices

    def _mend_indices(self, node: Node) -> bool:
        """`x[arange(batch), ...]`, where every sample has the same elements picked from it."""
        op = known_op(self._trail.graph, node)
        if (
            op.meaning.family not in ("gather", "gather_nd")
            or (indices := self._array(node.inputs[1])) is None
        ):
            return False
        try:
            shape = op.shape()
            if op.meaning.family == "gather":
                indices = indices[..., None] if op.axis(len(shape)) == 0 else indices[:0]
            sizes = [int(at_batch(each, self._old)) for each in shape]  # type: ignore[arg-type]
            if op.integer("batch_dims") or indices.ndim < 2 or len(indices) != self._old:
                return False
            depth = indices.shape[-1]
            flat = np.ravel_multi_index(tuple(np.moveaxis(indices, -1, 0)), sizes[:depth], "wrap")
        except NO_ANSWER:
            return False
        if batch_axes(shape) != [0] or self._trail.before_batch(shape) != 1 or 0 in sizes:
            return False
        each = math.prod(sizes[:depth]) // self._old
        if not all(np.array_equal(row, flat[0] + sample * each) for sample, row in enumerate(flat)):
            return False
        with self._mending("its indices counted the samples, and picked the same from each", node):
            target = np.array([-1, each, *sizes[depth:]], INT64)
            apart = self._rewriter.build("reshape", [node.inputs[0], target], node)
            self._rewriter.replace(node, "gather", [apart, np.asarray(flat[0], INT64)], axis=1)
        return True

    # Class tokens, masks, ids and initial states

    def _mend_operands(self, node: Node) -> bool:
        """Operands that are the same for every sample are cut to one sample's, and broadcast."""
        trail, about = self._trail, meaning(node.kind)
        op = known_op(trail.graph, node)
        source = next(key for key in node.inputs if key is not None and trail.has_batch(key))
        shape = trail.graph.type(source).shape or Shape()
        if node.bodies or [shape[axis] for axis in batch_axes(shape)] != [BATCH]:
            return False
        if about.family in ("gather", "gather_nd") or trail.picks_samples(node):
            return False
        is_broadcast, choices = Trait.ELEMENTWISE in about.traits, []
        for port in about.pick(range(len(node.inputs))):
            if port is None or (key := node.inputs[port]) is None or key in trail.varying:
                continue
            sizes = trail.graph.type(key).shape or Shape()
            if not batch_axes(sizes):
                choices += [(port, axis) for axis, size in enumerate(sizes) if size == self._old]
        subsets = chain.from_iterable(combinations(choices, count) for count in range(1, len(choices) + 1))
        for chosen in map(dict, islice(subsets, _MOST_TRIALS)):
            changed = {}
            for port, axis in chosen.items():
                type_ = (op.inputs[port] or op.fact()).type
                sizes = Shape(BATCH if at == axis else size for at, size in enumerate(type_.shape or ()))
                changed[port] = Fact(replace(type_, shape=sizes))
            if not trail.fits(node, changed):
                continue
            singles = {port: self._single(node.inputs[port], axis) for port, axis in chosen.items()}
            if any(single is None for single in singles.values()):
                continue
            with self._mending("what it took for each sample was the same, and is broadcast", node):
                inputs: list[Operand] = list(node.inputs)
                for port, single in singles.items():
                    target = [size if size == BATCH else 1 for size in changed[port].type.shape or ()]
                    if not is_broadcast:
                        single = self._rewriter.build(
                            "expand", [single, self._measure(target, source, node)], node
                        )
                    inputs[port] = single
                self._rewriter.update(node, inputs)
            return True
        return False

    def _single(self, key: ValueId | None, axis: int) -> Operand:
        """One sample's part of a tensor, if all parts are the same."""
        if self._old == 1:
            return key
        if (array := self._array(key)) is None:
            return None
        first, *others = np.split(array, self._old, axis)
        return first.copy() if all(first.tobytes() == each.tobytes() for each in others) else None

    def _array(self, key: ValueId | None) -> Array | None:
        """The elements of a tensor that follows from constants and fixed sizes alone."""
        if key is None or key in self._trail.varying or self._trail.has_batch(key):
            return None
        if key not in self._arrays:
            self._arrays[key] = self._computed(key)
        return self._arrays[key]

    def _computed(self, key: ValueId) -> Array | None:
        start, known = self._start, {}

        def is_computed(value: ValueId, maker: Node) -> bool:
            return start.constant(value) is None and self._numbers(value) is None and is_pure(maker)

        makers = set()
        for value in start.upstream([key], is_computed):
            if (tensor := start.constant(value)) is not None and not tensor.missing:
                known[value] = tensor.array()
            elif (numbers := self._numbers(value)) is not None:
                known[value] = numbers
            elif (maker := start.producer(value)) and is_computed(value, maker):
                makers.add(maker.id)
        for node in (start.nodes[each] for each in sorted(makers, key=self._ranks.__getitem__)):
            if (results := compute(start, node, known)) is not None:
                known |= {at: each for at, each in zip(node.outputs, results, strict=True) if at is not None}
            elif self._rewriter.evaluator:
                known |= self._rewriter.evaluator(start, [node], known)
        return known.get(key)
