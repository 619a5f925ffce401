"""Sizes that have to be equal for a graph to run at all, though no expression says so."""

from collections.abc import Collection, Iterator
from functools import reduce

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph
from explorer.ir.polynomial import of_atom, terms_of
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ir.types import Shape
from explorer.ops.apply import known_fact
from explorer.ops.meaning import meaning


def joined_sizes(
    graph: Graph, value: ValueId, rank: int, inputs: Collection[str]
) -> Iterator[tuple[int, Dim]]:
    """By axis, sizes in the symbols of the `inputs` that the value needs, to be concatenated as it is."""
    for node in graph.readers(value):
        along = node.attrs.get("axis")
        if meaning(node.kind).family != "concat" or node.block != MAIN or not isinstance(along, int):
            continue
        for shape in (_shape(graph, other) for other in node.inputs if other != value):
            for axis, dim in enumerate(shape if len(shape) == rank else ()):
                if axis != along % rank and dims.is_resolved(dim) and dims.symbols(dim).issubset(inputs):
                    yield axis, dim


def ties_sizes(graph: Graph, node: Node, reads: Collection[ValueId]) -> bool:
    """Whether the node may be one that forces sizes to be equal. `reads` are the values of variables."""
    family = meaning(node.kind).family
    if family in _PRODUCTS:
        return len(set(_contracted(graph, node))) > 1
    return family == "concat" and any(value in reads for value in node.inputs)


class ContractedSizes:
    """Classes of sizes that a product sums over together, such as the lengths of keys and of values."""

    def __init__(self, graph: Graph, inputs: Collection[str]) -> None:
        self._inputs = inputs
        self._plain: dict[Dim, Dim] = {}
        self._parents: dict[Dim, Dim] = {}
        products = (node for node in graph.nodes if meaning(node.kind).family in _PRODUCTS)
        for node in (node for node in products if node.block == MAIN):
            pair = _contracted(graph, node)
            if len(set(pair)) > 1 and not any(map(dims.is_anonymous, pair)):
                first, second = (self._root(self._without_broadcasts(dim)) for dim in pair)
                self._parents[first] = self._parents[second] = first

    def representative(self, dim: Dim) -> Dim:
        plain = self._without_broadcasts(dim)
        return self._root(plain) if plain in self._parents else dim

    def _root(self, dim: Dim) -> Dim:
        while (parent := self._parents.get(dim, dim)) != dim:
            dim = parent
        return dim

    def _without_broadcasts(self, dim: Dim) -> Dim:
        """Sizes of at least 1 broadcast to their maximum, which is easier to compare.

        This takes an input that is broadcast against another not to be empty while the other has size 1.
        """
        if dim not in self._plain:
            filled = {part: of_atom(part) + 1 for part in dims.symbol_atoms(dim) if part.text in self._inputs}
            maxima = {
                part: reduce(dims.maximum, map(self._without_broadcasts, part.arguments))
                for monomial in terms_of(dim)
                for part in monomial
                if part.function == "broadcast"
                and all(dims.lowest(dims.substitute(size, filled)) >= 1 for size in part.arguments)
            }
            self._plain[dim] = dims.substitute(dim, maxima)
        return self._plain[dim]


# The two inputs, and for each its axis; a transposed matrix has the other of its last two.
_PRODUCTS = {
    "matmul": ((0, -1, "transpose_a"), (1, -2, "transpose_b")),
    "dot_product_attention": ((1, -2, ""), (2, -2, "")),
}


def _contracted(graph: Graph, node: Node) -> list[Dim]:
    pair = []
    for port, axis, flag in _PRODUCTS[meaning(node.kind).family]:
        shape = _shape(graph, node.inputs[port] if port < len(node.inputs) else None)
        if len(shape) < 2:
            return []
        pair.append(shape[-3 - axis if node.attrs.get(flag) else axis])
    return pair


def _shape(graph: Graph, value: ValueId | None) -> Shape:
    return (None if value is None else known_fact(graph, value).type.shape) or Shape()
