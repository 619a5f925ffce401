"""Rough costs, in seconds, by which to ration runs. None is measured, so that a seed gives one verdict."""

import math
from collections.abc import Mapping
from functools import cache

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Shape
from explorer.ops.meaning import meaning
from explorer.runtime.inputs import bind_sizes
from explorer.session.verification.flow import family

_UNKNOWN_SIZE = 24


class Effort:
    def __init__(self, graph: Graph, shapes: Mapping[ValueId, tuple[int, ...]]) -> None:
        """`graph` is inferred, and `shapes` are those of its inputs in an ordinary run."""
        bound = bind_sizes((graph.type(key).shape, shape) for key, shape in shapes.items())

        @cache
        def size(dim: dims.Dim) -> int:
            symbols = {name: bound.get(name, _UNKNOWN_SIZE) for name in dims.symbols(dim)}
            found = dims.evaluate(dim, symbols)
            return _UNKNOWN_SIZE if found is None else found

        @cache
        def count(shape: Shape | None) -> float:
            return float(math.prod(map(size, shape or ())))

        nodes, written, products = 0, 0.0, 0.0
        for node in graph.nodes:
            key, category = next(iter(node.outputs), None), meaning(node.kind).category
            nodes += 1
            if key is None or category == "constant":
                continue
            shape = graph.type(key).shape
            written += count(shape) if category != "quantize" and family(node) != "cast" else 0  # Of weights.
            if category == "layer":  # Exact for a product of matrices, and near for a convolution.
                operands = sorted(count(graph.type(each).shape) for each in node.inputs if each is not None)
                products += math.sqrt(math.prod(operands[-2:]) * count(shape))
        weights = sum(value.tensor.nbytes for value in graph.values if value.tensor is not None)
        self.compiling = 5e-3 + 1e-4 * nodes + 1e-9 * weights
        self._fixed = 4e-4 + 3e-6 * nodes + 1e-10 * weights
        self._growing = 1e-9 * written + 1e-10 * products
        self._open = [key for key in shapes if not (graph.type(key).shape or Shape()).is_static]
        self._usual = shapes

    def running(self, shapes: Mapping[ValueId, tuple[int, ...]]) -> float:
        growth = (math.prod(shapes[key]) / max(1, math.prod(self._usual[key])) for key in self._open)
        return self._fixed + self._growing * max(growth, default=1)
