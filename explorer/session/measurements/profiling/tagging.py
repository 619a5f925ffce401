"""Names that a runtime cannot confuse, for a model whose own are missing, repeated or like the runtime's."""

import re

from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.session.measurements.profiling.attribution import Names

_TAG = re.compile(r"x([nv])(\d+)x")


def tagged(graph: Graph) -> Graph:
    """Inputs and outputs keep their names, by which some runtimes find them."""
    draft, ports = Draft(graph), {*graph.main.inputs, *graph.main.outputs}
    for value in graph.values:
        if value.id not in ports and value.tensor is None:
            draft.put_value(value.id, value._replace(name=f"xv{value.id}x", aliases=()))
    for node in graph.nodes:
        if node.inputs and node.outputs:
            draft.put_node(node.id, node._replace(name=f"xn{node.id}x"))
    return draft.freeze()


def tagged_names(graph: Graph) -> Names:
    ports = graph.by_name(graph.main.outputs)
    values = ports | {f"xv{value.id}x": value.id for value in graph.values}
    kept = {node.name: node.id for node in graph.nodes if not (node.inputs and node.outputs)}
    kept |= {name: node.id for name, key in ports.items() if (node := graph.producer(key))}

    def nodes(name: str) -> list[NodeId]:
        tags = [(kind, int(key)) for kind, key in _TAG.findall(name)]
        found = [
            key if kind == "n" else graph.values[key].producer for kind, key in tags if _has(graph, kind, key)
        ]
        found += [kept.get(name.removesuffix("_nchwc").partition("/WithoutBiases")[0])] if not tags else []
        return [key for key in found if key is not None]

    return Names(nodes, values.get)


def untagged(graph: Graph, name: str) -> str:
    """A kernel's name as the runtime would have made it of the model's own."""

    def own(found: re.Match[str]) -> str:
        kind, key = found[1], int(found[2])
        if not _has(graph, kind, key):
            return found[0]
        return graph.name_of(graph.nodes[key]) if kind == "n" else graph.values[key].name

    return _TAG.sub(own, name)


def _has(graph: Graph, kind: str, key: int) -> bool:
    return key in (graph.nodes if kind == "n" else graph.values)
