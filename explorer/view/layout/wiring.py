"""What gets a box and what joins the boxes, in one graph or in the union of two.

An item is a node's id, or a negative number for a block's input or output that is no node.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeAlias

from explorer.ir.graph import Graph
from explorer.ir.presentation import Presentation, presentation_of
from explorer.ir.records import EMPTY, BlockId, Node, NodeId, Value, ValueId
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import Trait, meaning
from explorer.runtime.weights import CONVERSIONS, UNPACKING
from explorer.support.grouping import grouped
from explorer.support.walking import postorder
from explorer.view.layout.folding import find_folds

Item: TypeAlias = int
Sides: TypeAlias = int  # Which of the two graphs hold something.
Link: TypeAlias = tuple[Item, ValueId, Sides]  # Source first.

BEFORE, AFTER, BOTH = 1, 2, 3
CONTROL: ValueId = -1  # What a control edge carries.

_BLOCK_BITS = 30


def input_item(value: ValueId) -> Item:
    return -1 - 2 * value


def source_item(value: Value) -> Item:
    return input_item(value.id) if value.producer is None else value.producer


def output_item(block: BlockId, value: ValueId) -> Item:
    return -2 - 2 * (block << _BLOCK_BITS | value)


def is_input(item: Item) -> bool:
    return item < 0 and item % 2 == 1


def item_value(item: Item) -> ValueId:
    return (-1 - item) // 2 % (1 << _BLOCK_BITS)


def reads_data(node: Node, value: ValueId | None) -> bool:
    """Whether it needs more of the value than its type."""
    about = meaning(node.kind)
    if about.family in MEASURING or Trait.READS_TYPE_ONLY in about.traits:
        return False
    return about.family != "cast_like" or node.inputs[0] == value


@dataclass(frozen=True, eq=False)
class Wiring:
    members: dict[BlockId, list[Item]]  # In dataflow order.
    links: dict[Item, list[Link]]
    inlined: dict[ValueId, ValueId]  # A value shown as a row in its readers, and the constant it comes from.
    hosted: dict[Item, list[NodeId]]  # The nodes behind an item's rows. A shared one goes to one reader.
    presentation: Presentation
    sides: dict[Item, Sides] = field(default_factory=dict)  # Only of items that one graph lacks.
    folded: dict[ValueId, ValueId] = field(default_factory=dict)  # By the codes on an edge, what they are of.


def wire(graph: Graph, folds: bool = False) -> Wiring:
    """With `folds`, what only quantises and dequantises gets no box, and goes with the box before it."""
    told, pairs = presentation_of(graph), list(find_folds(graph)) if folds else []
    inlined, hidden = find_inlined(graph, told.weights, {fold.nodes[0].id for fold in pairs})
    members: dict[BlockId, list[Item]] = {block.id: [] for block in graph.blocks}
    links: dict[Item, list[Link]] = {}
    hosted: dict[Item, list[NodeId]] = {}
    arriving: dict[ValueId | None, Link] = {}
    for value in graph.values:
        if value.id not in inlined:
            source = value.producer
            if source is None:
                source = input_item(value.id)
                members[value.block].append(source)
                links[source] = []
            arriving[value.id] = source, value.id, BOTH

    unhosted = {node.outputs[0]: node for node in hidden.values()}
    measured: list[tuple[Item, ValueId | None]] = []  # These host only what no other reader does.
    # A weight's variable goes with the op that computes with it, whatever calls lie between them.
    holders: dict[ValueId | None, ValueId | None] = {
        key: node.outputs[0]
        for key, saved in told.weights.items()
        for node in graph.readers(saved)
        if node.id not in told.aside
    }

    def host(item: Item, value: ValueId | None) -> None:
        pending = [value]
        while pending:
            if (node := unhosted.pop(pending.pop(), None)) is not None:
                hosted.setdefault(item, []).append(node.id)
                pending += node.inputs
                pending += [holders[key] for key in node.inputs if key in holders]

    def only_passes(item: Item, value: ValueId | None) -> bool:
        return item in told.aside or (value in told.weights and bool(graph.nodes[item].bodies))

    def connect(item: Item, reads: Iterable[ValueId | None]) -> None:
        links[item] = found = []
        for value in reads:
            if (link := arriving.get(value)) is not None:
                found.append(link)
            elif value in unhosted:
                if item < 0 or (reads_data(graph.nodes[item], value) and not only_passes(item, value)):
                    host(item, value)
                else:
                    measured.append((item, value))

    folded: dict[ValueId, ValueId] = {}
    for real, codes, nodes in pairs:
        if real in arriving and not any(node.id in hidden for node in nodes):
            item, folded[codes] = arriving[real][0], folded.get(arriving[real][1], real)
            for node in nodes:
                hidden[node.id], arriving[node.outputs[0]] = node, (item, codes, BOTH)
                hosted.setdefault(item, []).append(node.id)
                for parameter in node.inputs[1:]:
                    host(item, parameter)

    for block in graph.blocks:
        listed = members[block.id]
        unmarked = dict.fromkeys(key for key in block.outputs if key not in told.weights or key in arriving)
        for node in graph.order(block.id):
            if node.id in hidden:
                continue
            if node.id in told.wires and all(value in arriving for value in node.inputs):
                arriving.update(zip(node.outputs, [arriving[value] for value in node.inputs], strict=True))
                hidden[node.id] = node
                hosted.setdefault(arriving[node.inputs[0]][0], []).append(node.id)
                continue
            listed.append(node.id)
            connect(node.id, graph.reads(node) if node.bodies else node.inputs)
            if node.controls:
                links[node.id] += [(first, CONTROL, BOTH) for first in node.controls if first not in hidden]
            if node.inputs and node.inputs[0] in unmarked and meaning(node.kind).category == "interface":
                unmarked.pop(node.inputs[0])
        for returned in unmarked:
            listed.append(output_item(block.id, returned))
            connect(listed[-1], (returned,))
    for item, read in sorted(measured, key=lambda each: each[0] in told.aside):
        host(item, read)
    for key, listed in members.items():
        if _runs_backwards(listed, links):
            members[key] = _in_order(dict.fromkeys(listed), links)
    return Wiring(members, links, inlined, hosted, told, folded=folded)


def find_inlined(
    graph: Graph, weights: Mapping[ValueId, ValueId] = EMPTY, quantizers: Collection[NodeId] = ()
) -> tuple[dict[ValueId, ValueId], dict[NodeId, Node]]:
    """Constants and what only converts them, with the nodes that need no box on that account."""
    inlined = {value.id: value.id for value in graph.values if value.tensor and value.producer is None}
    inlined |= {key: saved for key, saved in weights.items() if graph.values[key].producer is None}
    hidden: dict[NodeId, Node] = {}
    read = set(chain.from_iterable(node.inputs for node in graph.nodes))
    for node in chain.from_iterable(graph.order(block.id) for block in graph.blocks):
        if node.inputs and node.inputs[0] not in inlined:
            continue
        output = node.outputs[0] if len(node.outputs) == 1 else None
        if output is None or output not in read or graph.is_output(output):
            continue
        if graph.values[output].tensor is not None:
            inlined[output], hidden[node.id] = output, node
        elif output in weights:
            inlined[output], hidden[node.id] = weights[output], node
        elif node.inputs and (first := node.inputs[0]) is not None:
            family = meaning(node.kind).family
            is_converted = inlined[first] != first and first not in weights
            converts = (
                family in CONVERSIONS or (family in UNPACKING and is_converted) or node.id in quantizers
            )
            # A number that is spread over a shape is still that number to whoever reads the picture.
            is_splat = family == "broadcast_in_dim" and _is_number(graph, inlined[first])
            if (converts or is_splat) and all(value is None or value in inlined for value in node.inputs):
                inlined[output], hidden[node.id] = inlined[first], node
    return inlined, hidden


def _is_number(graph: Graph, value: ValueId) -> bool:
    return (tensor := graph.values[value].tensor) is not None and tensor.size == 1


def _runs_backwards(order: list[Item], links: Mapping[Item, list[Link]]) -> bool:
    waiting = set(order)
    for item in order:
        for link in links[item]:
            if link[0] in waiting:
                return True
        waiting.remove(item)
    return False


def _in_order(listed: Collection[Item], links: Mapping[Item, list[Link]]) -> list[Item]:
    """A loop starts where the flow enters it, so that only its closing edge runs backwards."""
    needs = {item: [link[0] for link in links[item] if link[0] in listed] for item in listed}
    order = postorder(listed, needs.__getitem__)
    if not _runs_backwards(order, links):
        return order
    readers = grouped((source, item) for item, sources in needs.items() for source in sources)
    entries = sorted(listed, key=lambda item: bool(needs[item]))
    finished = postorder(entries, lambda item: readers.get(item, ()))
    lateness = {item: -place for place, item in enumerate(finished)}
    return postorder(listed, lambda item: [each for each in needs[item] if lateness[each] < lateness[item]])


def unite(before: Wiring, after: Wiring) -> Wiring:
    """Everything in either graph, marked with where it is."""
    sides = dict.fromkeys(before.links.keys() - after.links.keys(), BEFORE)
    sides |= dict.fromkeys(after.links.keys() - before.links.keys(), AFTER)
    links = before.links | after.links
    for item in links:
        old, new = before.links.get(item, []), after.links.get(item, [])
        if old != new:
            was, now = set(old), set(new)
            links[item] = [
                (*link[:2], (link in was) * BEFORE | (link in now) * AFTER)
                for link in dict.fromkeys(new + old)
            ]

    hosted = {item: list(nodes) for item, nodes in after.hosted.items()}
    placed = set(chain(links, *hosted.values()))
    for item, nodes in before.hosted.items():
        hosted.setdefault(item, []).extend(node for node in nodes if node not in placed)
    members = {
        block: _in_order(dict.fromkeys(before.members.get(block, []) + after.members.get(block, [])), links)
        for block in before.members | after.members
    }
    old_told, told = before.presentation, after.presentation
    aside = {key: title for key, title in old_told.aside.items() if key not in after.links} | {**told.aside}
    unplaced = old_told.unplaced | told.unplaced
    told = Presentation(told.weights, aside, {**old_told.titles, **told.titles}, unplaced)
    return Wiring(members, links, after.inlined, hosted, told, sides, before.folded | after.folded)
