"""The step that built the inputs' sizes into the graph, after which other sizes may no longer fit it."""

from collections.abc import Sequence
from typing import NamedTuple

from explorer.ir import dims
from explorer.ir.diff import Diff
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape
from explorer.ops.apply import known_fact
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import Trait, meaning
from explorer.session.step import Step
from explorer.shapes.infer import infer

_SIZING = (*MEASURING, "reshape", "expand", "slice", "strided_slice")


class Fixing(NamedTuple):
    step: int
    inputs: dict[str, Shape]  # Those with a size that it built in, as they were then.


def fixing_step(steps: Sequence[Step]) -> Fixing | None:
    """The first step after which a size no longer follows an input's fixed size, as it did before."""
    for index, step in enumerate(steps):
        if step.parent is not None and _rewrote_sizing(step) and (inputs := _built_in(step.diff)):
            return Fixing(index, inputs)
    return None


def _rewrote_sizing(step: Step) -> bool:
    """Whether it took away or rewrote a node whose work depends on sizes. It spares most steps the trial."""
    before = step.diff.before

    def is_sizing(node: Node) -> bool:
        about, fact = meaning(node.kind), before.facts.get(node.results[0]) if node.results else None
        if all(value is None or before.constant(value) is not None for value in node.inputs):
            return False
        reads_sizes = about.family in _SIZING or Trait.READS_TYPE_ONLY in about.traits
        return reads_sizes or (fact is not None and fact.content is not None)

    return any(is_sizing(before.nodes[key]) for key in (*step.diff.removed, *step.diff.changed))


def _built_in(diff: Diff) -> dict[str, Shape]:
    """Puts a symbol in the place of each number, and sees which are lost from one graph to the other."""
    before = infer(diff.before)
    names = {diff.after.values[value].name for value in diff.after.required_inputs}
    shapes = {before.values[value].name: before.type(value).shape for value in before.required_inputs}
    # One symbol for each size and axis, so that inputs that agreed still do.
    freed = {
        name: [
            dims.symbol(f"{dim} at {axis}") if isinstance(dim, int) else dim for axis, dim in enumerate(shape)
        ]
        for name, shape in shapes.items()
        if shape and name in names and any(isinstance(dim, int) for dim in shape)
    }
    if not freed:
        return {}
    old, new = infer(before, freed), infer(diff.after, freed)
    kept = (value.id for value in old.values if value.id in new.values)
    lost = {name for value in kept for name in _symbols(old, value) - _symbols(new, value)}
    return {
        name: shape
        for name, sizes in freed.items()
        if (shape := shapes[name])
        and any(size != dim and str(size) in lost for size, dim in zip(sizes, shape, strict=True))
    }


def _symbols(graph: Graph, value: ValueId) -> set[str]:
    type_, content, _ = known_fact(graph, value)
    sizes = [*(type_.shape or ()), *(content.flat if content is not None and content.dtype.hasobject else ())]
    return {name for dim in sizes if isinstance(dim, dims.SymbolicDim) for name in dims.symbols(dim)}
