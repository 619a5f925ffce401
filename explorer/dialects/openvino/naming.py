"""The names that a saved file gives its layers and tensors. Those from a file stay; new ones give way."""

from collections.abc import Mapping, Sequence
from itertools import chain

from explorer.dialects.names import UniqueNames
from explorer.dialects.openvino.records import LayerMeta, PortMeta, default_name
from explorer.ir.graph import Graph
from explorer.ir.records import BlockId, Node, NodeId, Value, ValueId


def layer_names(nodes: Sequence[Node]) -> dict[NodeId, str]:
    kept = {node.id: node.name for node in nodes if isinstance(node.meta, LayerMeta)}
    names = UniqueNames(kept.values())
    return kept | {node.id: names.claim(node.name or node.op) for node in nodes if node.id not in kept}


def tensor_names(
    graph: Graph, key: BlockId, nodes: Sequence[Node], layers: Mapping[NodeId, str]
) -> dict[ValueId, tuple[str, ...]]:
    block = graph.blocks[key]
    interface = {*block.inputs, *block.outputs}
    kept: dict[ValueId, tuple[str, ...]] = {}
    new: dict[ValueId, tuple[str, ...]] = {}
    for node in nodes:
        for index, output in enumerate(node.outputs):
            if output is None:
                continue
            value = graph.values[output]
            names, from_file = _names_of(value), isinstance(value.meta, PortMeta)
            if from_file and value.meta.names:
                as_read = len(names) > 1 and set(names) == set(value.meta.names)
                kept[output] = value.meta.names if as_read else names  # In the file's order.
            elif from_file and names == (default_name(layers[node.id], index, len(node.outputs)),):
                kept[output] = ()  # Reading the file gives it the same name again.
            else:
                (kept if output in interface else new)[output] = names
    if not new:
        return kept
    taken = UniqueNames(chain(*kept.values(), (graph.values[value].name for value in interface)))
    return kept | {value: tuple(map(taken.claim, names)) for value, names in new.items()}


def _names_of(value: Value) -> tuple[str, ...]:
    if not value.aliases:
        return (value.name,) if value.name else ()
    return tuple(filter(None, dict.fromkeys((value.name, *value.aliases))))
