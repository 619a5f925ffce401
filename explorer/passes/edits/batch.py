"""Changing the batch size."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Shape
from explorer.passes.edits import naming
from explorer.passes.edits.base import edit
from explorer.passes.edits.batch_mending import Mender
from explorer.passes.edits.batch_trail import with_batch
from explorer.passes.edits.interface import input_type, retype_input
from explorer.passes.rewriter import Rewriter
from explorer.support.arguments import listed
from explorer.support.errors import ArgumentError, PassError


@edit("size", only_if_listed=True)
def set_batch(
    rewriter: Rewriter, *, size: int | str | None = None, inputs: Sequence[str] | None = None
) -> None:
    """Set the batch, the first dim of the inputs, to a number or a name.

    Sizes and constants that have the old batch baked in are mended. Nodes that are still held to it are named
    among the near misses. `inputs` lists those that have a batch, if not all that start as the first does.
    """
    start, new = rewriter.start, _size(size)
    keys = _batched(start, inputs)
    old = (input_type(start, keys[0]).shape or Shape())[0]
    if isinstance(old, int) and old not in (new, 0):
        Mender(rewriter, keys, old).run(new)
    with rewriter.rewrite(f"the batch becomes {new}", prune=False):
        for key in start.required_inputs:
            was = input_type(start, key)
            type_ = was.with_dims(lambda dim: new if dim == old else dim) if dims.symbol_name(old) else was
            type_ = with_batch(type_, new) if key in keys else type_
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
