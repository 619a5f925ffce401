"""Changing the batch size, with the Reshape targets that have it baked in."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.apply import NO_ANSWER, known_op
from explorer.ops.meaning import family, meaning
from explorer.passes.edits import naming
from explorer.passes.edits.base import edit
from explorer.passes.edits.declared import declaring, vague_types
from explorer.passes.edits.interface import input_type, retype_input
from explorer.passes.rewriter import Rewriter
from explorer.shapes.fixed_inputs import forced_size
from explorer.shapes.infer import infer
from explorer.support.arguments import listed
from explorer.support.errors import ArgumentError, PassError

_BATCH = dims.symbol("the_batch", 1)
(_ATOM,) = dims.symbol_atoms(_BATCH)


@edit("size", only_if_listed=True)
def set_batch(
    rewriter: Rewriter, *, size: int | str | None = None, inputs: Sequence[str] | None = None
) -> None:
    """Set the batch, the first dim of the inputs, to a number or a name.

    Reshape targets that have the old batch baked in are mended. Other nodes that are held to it are named
    among the near misses. `inputs` lists those that have a batch, if not all that start as the first does.
    """
    start, new = rewriter.start, _size(size)
    keys = _batched(start, inputs)
    old = (input_type(start, keys[0]).shape or Shape())[0]
    if isinstance(old, int) and old not in (new, 0):
        _Mender(rewriter, keys, old).run()
    with rewriter.rewrite(f"the batch becomes {new}", prune=False):
        for key in start.required_inputs:
            was = input_type(start, key)
            type_ = was.with_dims(lambda dim: new if dim == old else dim) if dims.symbol_name(old) else was
            type_ = _with_batch(type_, new) if key in keys else type_
            if type_ != was:
                retype_input(rewriter, key, type_)


def _size(given: Any) -> Dim:
    number = int(given) if isinstance(given, str) and given.isdecimal() else given
    if isinstance(number, str) and number.isidentifier():
        return dims.symbol(number)
    if isinstance(number, Integral) and not isinstance(number, bool) and 0 < int(number) < 1 << 63:
        return int(number)
    raise ArgumentError(f"`size` is a number from 1 up, or a name such as 'N', not {given!r}")


def _batched(graph: Graph, names: Sequence[str] | None) -> list[ValueId]:
    shapes = {key: shape for key in graph.required_inputs if (shape := input_type(graph, key).shape)}
    if names:
        ports = [
            naming.find_port(graph, name, "input") for name in listed(names, str, "`inputs` lists names")
        ]
        for port in ports:
            if port.id not in shapes:
                raise PassError(f"the input '{port.name}' has no first dim to set")
        return [port.id for port in ports]
    if not shapes:
        raise PassError("no input has a first dim to set")
    first = next((shape for shape in shapes.values() if len(shape) > 1), next(iter(shapes.values())))
    # Beside larger inputs, a vector of one is more often a flag or a setting than a batch.
    return [
        key for key, shape in shapes.items() if shape[0] == first[0] and (shape != (1,) or shape == first)
    ]


def _with_batch(type_: Type, batch: Dim) -> Type:
    return replace(type_, shape=Shape((batch, *(type_.shape or ())[1:])))


class _Mender:
    """Follows the batch as a symbol through a copy of the graph.

    A reshape keeps the order of elements, so the samples stay apart if as many elements come before the
    batch in its result as in its source.
    """

    def __init__(self, rewriter: Rewriter, inputs: Sequence[ValueId], old: int) -> None:
        self._rewriter, self._start, self._old = rewriter, rewriter.start, old
        start = self._start
        types = vague_types(start, [value.id for value in start.values])
        types |= {key: input_type(start, key) for key in start.main.inputs}
        types |= {key: _with_batch(types[key], _BATCH) for key in inputs}
        self._graph = infer(replace(declaring(start, types), inference=None))
        # For each merged dim, the product of what was merged in before the batch. None if that varies.
        self._leading: dict[Dim, int | None] = {_BATCH: 1}

    def run(self) -> None:
        for node in self._start.walk():
            if not any(self._has_batch(key) for key in node.inputs):
                continue
            if family(node) == "reshape":
                self._mend(node)
            if reason := self._trouble(self._graph.nodes[node.id]):
                self._rewriter.decline(node, f"it still has the batch of {self._old} baked in: {reason}")

    def _has_batch(self, key: ValueId | None) -> bool:
        return key is not None and bool(_batch_axes(self._graph.type(key).shape))

    def _trouble(self, node: Node) -> str | None:
        graph = self._graph
        if conflict := forced_size(known_op(graph, node), {_ATOM: self._old}):
            return f"it {conflict}"
        about = meaning(node.kind)
        if about.category in ("shape", "interface", "state") or about.family == "shape_of":
            return None
        if about.family == "cast_like":
            return None  # Its second input gives only a type.
        shapes = [graph.type(key).shape for key in node.results]
        if shapes and all(shape is not None and not _batch_axes(shape) for shape in shapes):
            return "its result has no batch"
        for shape in filter(None, shapes):
            if any(dims.substitute(shape[axis], {_ATOM: 0}) != 0 for axis in _batch_axes(shape)):
                return "its result does not grow in step with the batch"
        return None

    def _mend(self, node: Node) -> None:
        if len(node.inputs) != 2 or (data := node.inputs[0]) is None or (given := node.inputs[1]) is None:
            return
        source, was = self._graph.type(data).shape, self._start.type(node.results[0]).shape
        content = fact.content if (fact := self._graph.facts.get(given)) else None
        if content is None and (tensor := self._start.constant(given)) is not None and not tensor.missing:
            content = tensor.array()
        if source is None or not was or len(axes := _batch_axes(source)) != 1:
            return
        if content is None or content.dtype.hasobject or content.shape != (len(was),):
            return  # It is worked out from shapes.
        if (axis := self._place(source, axes[0], was)) is None:
            return
        target = content.copy()
        if was.is_static:
            if target[axis] == -1:
                return
            target[:] = was
            target[axis] = -1
        elif self._copies_zeros(node):
            target[axis] = 0
        elif -1 not in target:
            target[axis] = -1
        if (self._has_batch(node.results[0]) and content[axis] == 0) or np.array_equal(target, content):
            return
        with self._rewriter.rewrite(f"its target {content.tolist()} had the batch baked in", node):
            mended = self._rewriter.update(node, [data, target])
        draft, key = Draft(self._graph), mended.inputs[1]
        assert key is not None
        draft.put_value(
            key, self._rewriter.graph.values[key]._replace(producer=None, tensor=Tensor.of(target))
        )
        draft.put_node(node.id, mended)
        self._graph = infer(draft.freeze())

    def _copies_zeros(self, node: Node) -> bool:
        try:
            return not known_op(self._start, node).param("allowzero")
        except NO_ANSWER:
            return False

    def _place(self, source: Shape, at: int, was: Shape) -> int | None:
        """The axis of the result that takes the batch, if that can be told."""
        if not was.is_static:
            return 0 if source[0] == _BATCH and was[0] == self._old else None
        old, sizes = self._old, [int(each) for each in was if isinstance(each, int)]
        before = [each for each in source[:at] if isinstance(each, int)]
        if len(before) < at or (leading := self._leading.get(source[at])) is None or 0 in sizes:
            return None
        outer = math.prod(before) * leading
        products = [math.prod(sizes[:axis]) for axis in range(len(sizes) + 1)]
        fits = [
            axis
            for axis in range(len(sizes))
            if outer % products[axis] == 0 and products[axis + 1] % (outer * old) == 0
        ]
        if not fits:
            return None
        own = [axis for axis in fits if products[axis] == outer and sizes[axis] == old]
        # A batch of 1 fits on both sides of a border: it joins the axis whose neighbour stays as it was.
        keeps_tail = outer > 1 and tuple(sizes[fits[0] + 1 :]) == source[at + 1 :]
        axis = own[0] if own else fits[0] if keeps_tail or outer == 1 else fits[-1]
        merged, leading = _BATCH * (sizes[axis] // old), outer // products[axis]
        if self._leading.setdefault(merged, leading) != leading:
            self._leading[merged] = None
        return axis


def _batch_axes(shape: Sequence[Dim] | None) -> list[int]:
    return [axis for axis, dim in enumerate(shape or ()) if _ATOM in dims.symbol_atoms(dim)]
