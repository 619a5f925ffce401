"""Which nodes of the user's graph each of a runtime's kernels stands for.

Names give a kernel some of its nodes, or the tensor at which it ends. The nodes in between go by the wiring.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ops.meaning import Trait, meaning
from explorer.plugins.profiler import Timed
from explorer.runtime.weights import weight_of
from explorer.support.grouping import grouped
from explorer.support.walking import reachable

_SUFFIX = re.compile(r"[/_.:\s][^/_.:\s]*$")
_WEIGHTS = {"layer": 3, "pool": 2, "normalization": 2, "reduce": 2, "activation": 1, "math": 1}


class Names(NamedTuple):
    """What a runtime's name says of the graph."""

    nodes: Callable[[str], Iterable[NodeId]]
    value: Callable[[str], ValueId | None]  # Only if it is that very tensor.


class Share(NamedTuple):
    nodes: list[Node]  # In the order of the graph. For overhead, those that caused it.
    is_overhead: bool


def plain_names(graph: Graph) -> Names:
    """For a runtime that was given the model as it is. It adds suffixes, and numbers nameless nodes."""
    values = graph.by_name(value.id for value in graph.values)
    made = {name: [node.id] for name, key in values.items() if (node := graph.producer(key))}
    listed = (node for node in sorted(graph.order(), key=lambda node: node.position) if node.inputs)
    numbered = {f"{node.op}_{at}": [node.id] for at, node in enumerate(listed) if not node.name}
    known = numbered | made | grouped((node.name, node.id) for node in graph.nodes if node.name)

    def nodes(name: str) -> list[NodeId]:
        tables = [made, known] if name.endswith("_nchwc") else [known]
        while name and name not in tables[0]:
            name = name[: found.start()] if (found := _SUFFIX.search(name)) else ""
        return tables[0].get(name, [])

    return Names(nodes, values.get)


def heaviest(nodes: Collection[Node]) -> list[Node]:
    """Those that take a kernel's time: a Conv, and not the ReLU that is fused with it."""
    most = max(map(_weight, nodes), default=0)
    return [node for node in nodes if _weight(node) == most]


def _weight(node: Node) -> int:
    return _WEIGHTS.get(meaning(node.kind).category, 0)


def attribute(graph: Graph, kernels: Sequence[Timed], names: Names) -> list[Share]:
    """A share for each kernel, which are in the order in which they ran."""
    return _Attribution(graph, kernels, names).shares()


class _Attribution:
    def __init__(self, graph: Graph, kernels: Sequence[Timed], names: Names) -> None:
        self._graph, self._kernels = graph, kernels
        self._order = {node.id: at for at, node in enumerate(graph.walk())}
        makers = {name: at for at, each in enumerate(kernels) for name in each.outputs}
        self._sources = [[makers[name] for name in each.inputs if name in makers] for each in kernels]
        self._readers = grouped(
            (source, at) for at, sources in enumerate(self._sources) for source in sources
        )
        self._is_wired = bool(makers)
        self._ends = [[key for key in map(names.value, each.outputs) if key is not None] for each in kernels]
        self._nodes: list[dict[NodeId, None]] = [{} for _ in kernels]
        self._owner: dict[NodeId, int] = {}
        self._overhead: set[int] = set()  # With those that never ran, which only pass tensors on.
        self._varying = self._find_varying()
        for at, kernel in enumerate(kernels):
            told = [key for name in kernel.origins for key in names.nodes(name)]
            named = [*told, *names.nodes(kernel.name), *self._producers(self._ends[at])]
            own = [key for key in named if key in self._order and graph.nodes[key].inputs]
            # A reorder is named after its neighbours, and may give a tensor that another kernel computed.
            is_own = any(_is_copy(graph.nodes[key]) for key in (told or own)) and (told or not kernel.origins)
            if (kernel.may_be_overhead and not is_own) or kernel.is_idle:
                self._overhead.add(at)
            else:
                self._claim(at, own)
        for at in sorted(self._overhead, reverse=True):
            for source in self._sources[at][:1]:
                self._ends[source] += self._ends[at]
                if source not in self._overhead:
                    self._claim(
                        source, (key for key in self._producers(self._ends[at]) if key not in self._owner)
                    )

    def shares(self) -> list[Share]:
        nameless = [at for at, nodes in enumerate(self._nodes) if not nodes and at not in self._overhead]
        for at in nameless:
            self._claim(at, self._between(at))
        self._extend_forwards()
        self._extend_backwards()
        found = [
            [self._graph.nodes[key] for key in sorted(nodes, key=self._order.__getitem__)]
            for nodes in self._nodes
        ]
        return [
            Share(nodes or self._causes(at, found), at in self._overhead) for at, nodes in enumerate(found)
        ]

    def _find_varying(self) -> set[NodeId]:
        graph, found = self._graph, set[NodeId]()
        for node in graph.walk():
            sources = [graph.values[key] for key in graph.reads(node)]
            is_source = not sources and not any(map(graph.constant, node.results))
            if is_source or any(
                each.producer in found or (each.producer is None and not each.tensor) for each in sources
            ):
                found.add(node.id)
        return found

    def _claim(self, kernel: int, nodes: Iterable[NodeId]) -> None:
        for key in nodes:
            self._nodes[kernel][key] = None
            self._owner[key] = kernel

    def _producers(self, values: Iterable[ValueId]) -> list[NodeId]:
        return [node.id for node in map(self._graph.producer, values) if node is not None]

    def _before(self, key: NodeId) -> list[NodeId]:
        return self._producers(self._graph.reads(self._graph.nodes[key]))

    def _after(self, key: NodeId) -> list[NodeId]:
        return [node.id for node in self._graph.consumers(self._graph.nodes[key])]

    def _is_free(self, key: NodeId) -> bool:
        return key not in self._owner and key in self._order and bool(self._graph.nodes[key].inputs)

    def _free(self, nodes: Iterable[NodeId]) -> list[NodeId]:
        return [key for key in nodes if self._is_free(key)]

    def _neighbours(self, kernel: int, is_later: bool) -> list[int]:
        """The nearest kernels that have nodes."""

        def step(at: int) -> Sequence[int]:
            if self._is_wired:
                return self._readers.get(at, ()) if is_later else self._sources[at]
            return [each for each in [at + 1 if is_later else at - 1] if 0 <= each < len(self._kernels)]

        reached = reachable(step(kernel), lambda at: () if self._nodes[at] else step(at))
        return sorted(at for at in reached if self._nodes[at])

    def _between(self, kernel: int) -> list[NodeId]:
        """The nodes that no name has claimed, between the kernels before this one and those after it."""

        def free(is_later: bool, step: Callable[[NodeId], list[NodeId]]) -> set[NodeId] | None:
            if not (neighbours := self._neighbours(kernel, is_later)):
                return None
            starts = (each for at in neighbours for key in self._nodes[at] for each in step(key))
            return set(reachable(self._free(starts), lambda key: self._free(step(key))))

        sides = [each for each in (free(False, self._after), free(True, self._before)) if each is not None]
        found = set.intersection(*sides) & self._varying if sides else set()
        op = self._kernels[kernel].op.lower()
        alike = [key for key in found if self._graph.nodes[key].op.lower() == op]
        if alike:  # Other nameless kernels may be for the rest.
            return [min(alike, key=self._order.__getitem__)]
        return [] if op in ("reshape", "output", "result") else [*found]

    def _extend_forwards(self) -> None:
        """A kernel whose end has no name takes the elementwise ops after it, as a Conv takes its ReLU."""
        graph = self._graph
        for node in graph.walk():
            owners = [self._owner.get(key) for key in self._before(node.id) if key in self._varying]
            if not self._is_free(node.id) or not owners or None in owners or not _is_post_op(node):
                continue
            last = max(each for each in owners if each is not None)
            own = [graph.nodes[key] for key in self._nodes[last]]
            is_plain = all(each.op == self._kernels[last].op and each.op != "Conv" for each in own)
            if not self._ends[last] and not is_plain:
                self._claim(last, [node.id])

    def _extend_backwards(self) -> None:
        """What is left goes to the first kernel that needs it: fused into it, or unpacking its weights."""
        graph = self._graph

        def sources(key: NodeId) -> list[NodeId]:
            free = self._free(self._before(key))
            return [
                each
                for each in free
                if each in self._varying or weight_of(graph, graph.nodes[each].results[0])
            ]

        for at, nodes in enumerate(self._nodes):
            self._claim(at, reachable([*nodes], sources))

    def _causes(self, kernel: int, found: Sequence[list[Node]]) -> list[Node]:
        """For a kernel that the runtime added: the neighbour with the most work, and the later of equals."""
        sides = [False] if self._ends[kernel] and kernel in self._overhead else [True, False]
        options = [
            heaviest(found[at])
            for side in sides
            for at in self._neighbours(kernel, side)[:: 1 if side else -1]
        ]
        return max(options, key=lambda nodes: _weight(nodes[0]), default=[])


def _is_copy(node: Node) -> bool:
    return meaning(node.kind).family in ("transpose", "cast", "cast_like")


def _is_post_op(node: Node) -> bool:
    about = meaning(node.kind)
    if about.family == "dequantize":
        return False
    return (
        about.category in ("activation", "quantize")
        or Trait.ELEMENTWISE in about.traits
        or "batch_norm" in about.family
    )
