"""Shapes that know at which sizes their expressions stop being true.

To keep dims readable, a rule may leave out a freak case, such as a pool whose window is larger than its
input. It then states what it assumed, and at sizes that break that, no number is given.
"""

from collections.abc import Collection, Mapping

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import ValueId
from explorer.ir.types import Shape, Type


class _AssumingShape(Shape):
    assumed: Collection[Dim] = ()  # None of them is negative.

    def evaluate(self, sizes: Mapping[str, int]) -> tuple[int | None, ...]:
        found = super().evaluate(sizes)
        broken = (dim for dim in self.assumed if dims.highest(dims.with_sizes(dim, sizes)) < 0)
        doubted = {name for dim in broken for name in dims.symbols(dim)}
        return tuple(
            None if doubted & dims.symbols(dim) else size for dim, size in zip(self, found, strict=True)
        )


def guarded_type(graph: GraphReader, value: ValueId) -> Type:
    """The value's type, for those who may evaluate its shape."""
    type_ = graph.type(value)
    inference = graph.inference if isinstance(graph, Graph) else None
    if inference is None or not inference.assumed or type_.shape is None or value in inference.seeds:
        return type_
    shape = _AssumingShape(type_.shape)
    shape.assumed = inference.assumed
    return Type(type_.dtype, shape, type_.containers)
