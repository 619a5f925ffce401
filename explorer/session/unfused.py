"""Why did it not fuse? Places that repeat a fused pattern, stayed apart, and how they differ from it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId
from explorer.ir.text import attribute_text
from explorer.ops.apply import known_fact
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import meaning
from explorer.ops.places import place_of
from explorer.passes.library.precision import CASTS, MOVING
from explorer.runtime.weights import weight_of
from explorer.shapes.infer import inferred_aside
from explorer.support.grouping import grouped
from explorer.support.walking import reachable

_ALIKE = 0.75  # The share of a pattern's nodes that a place must have.
_SELF_EVIDENT = 4  # A pattern of fewer nodes turns up by chance, so its surroundings must repeat too.
_SMALL = 8  # Constants of up to so many elements are compared; larger ones are weights.
_MOST_COMPARED = 8  # Of the places that did fuse.
_MOST_DIFFERENCES = 3

_Pairs = dict[NodeId, Node]  # From a node of the pattern to its like in one place.


class Fusion(NamedTuple):
    op: str  # Of the kernel, or of the node that took their place.
    nodes: Collection[NodeId]


class Difference(NamedTuple):
    node: Node
    text: str  # As in "has axis=-2, not -1".


class Unfused(NamedTuple):
    op: str
    fused: int  # How many places became that op.
    total: int
    place: str  # This one's scope, or a node's name.
    nodes: Sequence[Node]
    differences: Sequence[Difference]  # In what all the fused places agree on.

    @property
    def reason(self) -> str:
        told = "; ".join(f"its {each.node.op} {each.text}" for each in self.differences[:_MOST_DIFFERENCES])
        return told or "the graph shows no difference"

    def with_nodes(self, convert: Callable[[NodeId], Any]) -> "Unfused":
        differences = [each._replace(node=convert(each.node.id)) for each in self.differences]
        return self._replace(nodes=[convert(node.id) for node in self.nodes], differences=differences)

    def __repr__(self) -> str:
        return f"{self.fused:,} of {self.total:,} became {self.op}. In {self.place}, {self.reason}."


def fusions_between(before: Graph, after: Graph) -> list[Fusion]:
    """Each new node of `after`, with the nodes of `before` that its results were computed by."""

    def gone(values: Iterable[int]) -> list[NodeId]:
        made = (before.producer(key) for key in values if key in before.values)
        return [node.id for node in made if node is not None and not _is_kept(node, after)]

    def sources(key: NodeId) -> list[NodeId]:
        return gone(each for each in before.reads(before.nodes[key]) if each not in after.values)

    new = (node for node in after.nodes if not _is_kept(node, before))
    return [Fusion(node.op, reachable(gone(node.results), sources)) for node in new]


def _is_kept(node: Node, other: Graph) -> bool:
    return node.id in other.nodes and other.nodes[node.id].op == node.op


def find_unfused(graph: Graph, fusions: Iterable[Fusion]) -> list[Unfused]:
    """The largest patterns first. `fusions` may have single nodes too."""
    graph = inferred_aside(graph)
    places = [(each.op, nodes) for each in fusions if len(nodes := _data_path(graph, each.nodes)) > 1]
    places = [(op, nodes) for op, nodes in places if not _only_lost_copies(op, nodes)]
    kinds = grouped(((op, tuple(sorted(node.op for node in nodes))), nodes) for op, nodes in places)
    together = {node.id: (op, at) for at, (op, nodes) in enumerate(places) for node in nodes}
    by_op, found, told = grouped((node.op, node) for node in graph.nodes), list[Unfused](), set[NodeId]()
    for (op, _), fused in sorted(kinds.items(), key=lambda item: -len(item[0][1])):
        pattern = _Pattern(graph, fused[0], by_op)
        alike, seen = list[_Pairs](), set[NodeId]()
        for anchor in pattern.anchors:
            contexts = {pattern.context(node) for nodes in fused for node in nodes if node.op == anchor.op}
            starts = [
                node for node in by_op[anchor.op] if node.id not in seen and pattern.context(node) in contexts
            ]
            alike += [pairs for node in starts if (pairs := pattern.align(anchor, node))]
            seen.update(node.id for pairs in alike for node in pairs.values())
        homes = [{together.get(node.id, ("", -node.id - 1)) for node in pairs.values()} for pairs in alike]
        whole = [
            pairs for pairs, own in zip(alike, homes, strict=True) if len(own) == 1 and min(own)[0] == op
        ]
        # A node that went into another such kernel, as a residual Add does, was not left out.
        apart = [
            pairs
            for pairs, own in zip(alike, homes, strict=True)
            if len(own) > 1
            and together.get(next(iter(pairs.values())).id, ("",))[0] != op
            and told.isdisjoint(node.id for node in pairs.values())
        ]
        for pairs in apart if whole else ():
            nodes = [*pairs.values()]
            told.update(node.id for node in nodes)
            differences = pattern.differences(whole[:_MOST_COMPARED], pairs)
            place = _common_place(graph, nodes, nodes[0])
            found.append(Unfused(op, len(whole), len(whole) + len(apart), place, nodes, differences))
    return found


def _data_path(graph: Graph, nodes: Iterable[NodeId]) -> list[Node]:
    """Without weights and the arithmetic of shapes, which places share, or which was folded."""

    def is_data(node: Node) -> bool:
        if not node.inputs or not node.results or meaning(node.kind).family == "dequantize":
            return False
        return known_fact(graph, node.results[0]).content is None and not weight_of(graph, node.results[0])

    return [node for node in map(graph.nodes.__getitem__, nodes) if is_data(node)]


def _only_lost_copies(op: str, nodes: Sequence[Node]) -> bool:
    """Whether the kernel is one of the nodes as it was, and the rest were merely dropped."""
    others = [node for node in nodes if node.op != op]
    return len(others) < len(nodes) and all(meaning(node.kind).family in {*MOVING, *CASTS} for node in others)


def _common_place(graph: Graph, nodes: Sequence[Node], anchor: Node) -> str:
    scopes = [scope for node in nodes if (scope := place_of(graph, node).scope)]
    levels = (level for level in zip(*scopes, strict=False))
    common = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    return "/".join(common) or f"the one at '{graph.name_of(anchor)}'"


class _Pattern:
    def __init__(self, graph: Graph, nodes: Sequence[Node], by_op: Mapping[str, Sequence[Node]]) -> None:
        self._graph, self._nodes = graph, {node.id: node for node in nodes}
        counts = Counter(node.op for node in nodes)
        rarest = sorted(nodes, key=lambda node: (counts[node.op], len(by_op[node.op]), node.id))
        self.anchors = rarest[: 2 if len(nodes) >= _SELF_EVIDENT else 1]  # The first may be what differs.

    def context(self, node: Node) -> object:
        """What must repeat for a place to be the same block."""
        graph = self._graph
        scope = re.sub(r"(?<![^./])\d+(?![^./])", "#", "/".join(place_of(graph, node).scope))
        if len(self._nodes) >= _SELF_EVIDENT:
            return scope
        sources, readers = filter(None, map(graph.producer, node.inputs)), graph.consumers(node)
        return scope, *(tuple(each.op for each in side if each.inputs) for side in (sources, readers))

    def align(self, anchor: Node, start: Node) -> _Pairs | None:
        """The likes of the pattern's nodes, from an anchor on. A node may be in the way, or differ."""
        graph, pairs, waiting = self._graph, {anchor.id: start}, [anchor]
        taken = {start.id}

        def pair(ours: Node | None, options: Sequence[Node | None], further: Iterable[Node | None]) -> None:
            if ours is None or ours.id not in self._nodes or ours.id in pairs:
                return
            near, far = (
                [each for each in side if each and each.id not in taken] for side in (options, further)
            )
            same = [each for each in (*near, *far) if each.op == ours.op]
            if found := same or [
                each for each in near[:1] if each.inputs and not weight_of(graph, each.results[0])
            ]:
                pairs[ours.id] = found[0]
                taken.add(found[0].id)
                waiting.append(ours)

        for ours in waiting:
            theirs = pairs[ours.id]
            sources = [graph.producer(key) for key in theirs.inputs]
            for port, key in enumerate(ours.inputs):
                near = [*sources[port : port + 1], *(sources if len(sources) == 2 else ())]
                pair(
                    graph.producer(key),
                    near,
                    (graph.producer(each.inputs[0]) for each in near[:1] if each and each.inputs),
                )
            readers = graph.consumers(theirs)
            for reader in graph.consumers(ours):
                pair(reader, readers, (later for each in readers for later in graph.consumers(each)))
        same = sum(node.op == self._nodes[key].op for key, node in pairs.items())
        return pairs if same >= _ALIKE * len(self._nodes) else None

    def differences(self, fused: Sequence[_Pairs], place: _Pairs) -> list[Difference]:
        """What the nodes are and do comes before their tensors' types, which one cause changes for many."""
        found: list[tuple[bool, Difference]] = []
        for key, node in sorted(place.items(), key=lambda item: item[1].position):
            usual = [dict(self._traits(each[key], each)) for each in fused if key in each]
            own = dict(self._traits(node, place))
            for name in {**own, **usual[0]} if usual else ():
                expected, has = {each.get(name) for each in usual}, own.get(name)
                if len(expected) == 1 and has not in expected and (has or name.endswith("=")):
                    found.append((name == "gives ", Difference(node, _told(name, has, expected.pop()))))
                    if name == "is a ":
                        break
        causes = [each for is_type, each in found if not is_type]
        return causes or [each for _, each in found[:1]]

    def _traits(self, node: Node, place: _Pairs) -> Iterator[tuple[str, str]]:
        graph, inside = self._graph, {each.id: self._nodes[key].op for key, each in place.items()}
        yield "is a ", node.op
        yield from ((f"has {name}=", attribute_text(each)) for name, each in node.attrs.items())
        for port, key in enumerate(node.inputs):
            if key is None:
                continue
            content, source = known_fact(graph, key).content, graph.producer(key)
            if (weight := weight_of(graph, key)) is not None:
                is_small = content is not None and content.size <= _SMALL
                told = (
                    str(content.tolist())
                    if is_small and content is not None
                    else f"a constant {weight.stored.type}"
                )
            elif source is not None and source.id in inside:
                told = f"the {inside[source.id]}'s result"
            elif (
                content is None
                and source
                and any(each.id in inside for each in filter(None, map(graph.producer, source.inputs)))
            ):
                told = f"the result of an extra {source.op}"
            else:
                told = "a tensor that is computed"
            yield f"has as input {port} ", told
        for key in node.results:
            others = [each.op for each in graph.readers(key) if each.id not in inside and _reads_data(each)]
            others += ["an output of the model"] * graph.is_output(key)
            if len(others) < len(graph.users(key)) + graph.is_output(key) and inside.keys() & {
                *graph.users(key)
            }:
                yield "also feeds ", " and ".join(sorted(set(others)))
            yield "gives ", repr(graph.type(key))


def _reads_data(node: Node) -> bool:
    return meaning(node.kind).family not in MEASURING


def _told(name: str, has: str | None, expected: str | None) -> str:
    if name == "is a ":
        return f"stands in the place of {expected}"
    if has is None:
        return f"lacks {name.removeprefix('has ')}{expected}"
    return f"{name}{has}, not {expected}" if expected else f"{name}{has}"
