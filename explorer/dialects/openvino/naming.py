"""The names that a saved file gives its layers and tensors. Those from a file stay; new ones give way."""

from collections.abc import Mapping, Sequence

from explorer.dialects.names import UniqueNames
from explorer.dialects.openvino.records import PortMeta, default_name
from explorer.ir.graph import Graph
from explorer.ir.records import BlockId, Node, NodeId, ValueId


def layer_names(nodes: Sequence[Node]) -> dict[NodeId, str]:
    names = UniqueNames({node.name for node in nodes if node.meta is not None})
    return {node.id: names.claim(node.name or node.op) if node.meta is None else node.name for node in nodes}


def tensor_names(
    graph: Graph, key: BlockId, nodes: Sequence[Node], layers: Mapping[NodeId, str]
) -> dict[ValueId, tuple[str, ...]]:
    block = graph.blocks[key]
    interface = {*block.inputs, *block.outputs}
    found: dict[ValueId, tuple[str, ...]] = {}
    new: list[ValueId] = []
    for node in nodes:
        for index, output in enumerate(node.outputs):
            if output is None:
                continue
            value = graph.values[output]
            found[output] = tuple(filter(None, dict.fromkeys((value.name, *value.aliases))))
            from_file = isinstance(value.meta, PortMeta)
            if from_file and value.meta.names:
                if len(found[output]) > 1 and set(found[output]) == set(value.meta.names):
                    found[output] = value.meta.names
                continue
            if from_file and found[output] == (default_name(layers[node.id], index, len(node.outputs)),):
                found[output] = ()  # Reading the file gives it the same name again.
            elif output not in interface:
                new.append(output)
    wanted = {value: found.pop(value) for value in new}
    names = UniqueNames(
        {name for kept in found.values() for name in kept} | {graph.values[v].name for v in interface}
    )
    return found | {value: tuple(map(names.claim, aliases)) for value, aliases in wanted.items()}
