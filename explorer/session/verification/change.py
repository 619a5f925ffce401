"""What a step changed, node by node and in any block, and the constants at which that is likely to show."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

from explorer.ir.diff import diff_graphs
from explorer.ir.dtypes import is_float
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.meaning import Trait, meaning
from explorer.session.verification.flow import COMPARISONS, LIMITS, family, varying
from explorer.session.verification.values import Mark
from explorer.support.errors import WeightsError

_FEW = 8  # Elements of a constant that may be thresholds.
_MOST_MARKS = 64
_NEAR = 48  # Nodes around the change.


class Change:
    def __init__(self, before: Graph, after: Graph) -> None:
        """Between graphs of two lineages, none is known."""
        self.before, self.after = before, after
        self.old: list[Node] = []
        self.new: list[Node] = []
        if before.lineage is after.lineage:
            with suppress(WeightsError):  # Running the graphs will say what is wrong.
                diff = diff_graphs(before, after)
                self.old = [before.nodes[key] for key in (*diff.changed, *diff.removed)]
                self.new = [after.nodes[key] for key in (*diff.changed, *diff.added)]

    @cached_property
    def varying(self) -> set[ValueId]:
        return varying(self.before)

    @cached_property
    def marks(self) -> list[Mark]:
        """What the changed nodes and their sources compare with. Those of one side only come first."""
        old, new = (
            dict.fromkeys(thresholds(graph, [*nodes, *_sources(graph, nodes)]))
            for graph, nodes in ((self.before, self.old), (self.after, self.new))
        )
        lopsided = [mark for mark in old | new if (mark in old) != (mark in new)]
        return lopsided[:_MOST_MARKS] + [mark for mark in old if mark in new][: _FEW * 2]

    def neighbours(self, starts: Iterable[Node]) -> list[Node]:
        """The nearest nodes of the graph before, in any direction."""
        graph = self.before
        found = {node.id: graph.nodes[node.id] for node in starts if node.id in graph.nodes}
        waiting = list(found.values())[:_NEAR]
        for node in waiting:
            near = [graph.producer(key) for key in graph.reads(node)]
            near += [
                graph.nodes[each] for key in node.outputs if key is not None for each in graph.users(key)
            ]
            if (owner := graph.blocks[node.block].owner) is not None:
                near.append(graph.nodes[owner])
            for each in near:
                if each is not None and each.id not in found and len(waiting) < 2 * _NEAR:
                    found[each.id] = each
                    waiting.append(each)
        return waiting


def _sources(graph: Graph, nodes: Iterable[Node]) -> list[Node]:
    return [each for node in islice(nodes, _NEAR) for each in map(graph.producer, node.inputs) if each]


def thresholds(graph: Graph, nodes: Iterable[Node]) -> Iterator[Mark]:
    return (mark for node in nodes if has_thresholds(node) for mark in marks_of(graph, node))


def has_thresholds(node: Node) -> bool:
    about = meaning(node.kind)
    compares = about.family in COMPARISONS or about.family in LIMITS or _tests_for_specials(node)
    return compares or about.category in ("activation", "unknown") or Trait.HAS_THRESHOLDS in about.traits


def marks_of(graph: Graph, node: Node) -> Iterator[Mark]:
    """Its small constants and attributes."""
    if _tests_for_specials(node):
        yield from (math.nan, math.inf, -math.inf)
    for each in (*map(graph.constant, node.inputs), *node.attrs.values()):
        if isinstance(each, Tensor):
            if each.size <= _FEW and not each.missing and (each.dtype.kind in "iuO" or is_float(each.dtype)):
                array = each.array().reshape(-1)
                yield from (array.astype(float) if is_float(array.dtype) else array).tolist()
        elif isinstance(each, float) or (isinstance(each, tuple) and node.kind.domain):
            listed = each if isinstance(each, tuple) else (each,)
            yield from islice((mark for mark in listed if isinstance(mark, Mark)), 1 << 16)


def _tests_for_specials(node: Node) -> bool:
    return family(node) == "is_nan" or node.op.lower() in ("isinf", "isfinite")
