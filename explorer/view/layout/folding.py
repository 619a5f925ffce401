"""The nodes that only round a tensor on its way, and so can be drawn as its edge."""

from collections.abc import Iterator
from typing import NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.meaning import family, meaning


class Fold(NamedTuple):
    source: ValueId  # In real numbers.
    codes: ValueId  # What the edge stands for, and has the quantisation.
    nodes: tuple[Node, ...]  # A quantiser and its dequantisers, or one node that does both.


def find_folds(graph: Graph) -> Iterator[Fold]:
    """In order. Codes that an integer op reads, or parameters that are computed, keep their boxes."""
    kinds = {kind for kind in {node.kind for node in graph.nodes} if meaning(kind).category == "quantize"}
    for node in (node for block in graph.blocks for node in graph.order(block.id)) if kinds else ():
        if node.kind not in kinds or family(node) == "dequantize" or not _is_plain(graph, node):
            continue
        source, codes = node.inputs[0], node.results[0]
        assert source is not None
        readers = graph.readers(codes)
        if family(node) != "quantize":
            yield Fold(source, codes, (node,))
        elif readers and not graph.is_output(codes) and all(_undoes(graph, node, each) for each in readers):
            yield Fold(source, codes, (node, *readers))


def _is_plain(graph: Graph, node: Node) -> bool:
    if len(node.outputs) != 1 or not (node.results and node.inputs) or (source := node.inputs[0]) is None:
        return False
    is_local = graph.values[source].block == node.block or graph.constant(source) is not None
    return is_local and all(key is None or _parameter(graph, key) for key in node.inputs[1:])


def _undoes(graph: Graph, first: Node, second: Node) -> bool:
    """A pair whose scales differ changes the numbers, which an edge would hide."""
    if family(second) != "dequantize" or not _is_plain(graph, second) or second.inputs[0] != first.results[0]:
        return False
    ours, theirs = (
        [_parameter(graph, key) for key in each.inputs[1:] if key is not None] for each in (first, second)
    )
    same = (a is not None and b is not None and a.same_content(b) for a, b in zip(ours, theirs, strict=True))
    is_alike = all(
        first.attrs.get(name) == second.attrs.get(name) for name in first.attrs.keys() & second.attrs.keys()
    )
    return len(ours) == len(theirs) and all(same) and is_alike


def _parameter(graph: Graph, key: ValueId) -> Tensor | None:
    """A constant, which may be stored in a narrower type."""
    node = graph.producer(key)
    return graph.constant(node.inputs[0] if node and family(node) == "cast" and node.inputs else key)
