"""The modules around the nodes of a block, as levels of the picture."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from explorer.ir.graph import Graph
from explorer.ir.provenance import Module, Place, Scope
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ops.places import told_place

_SAMPLE = 64
_DEEPEST = 24


def told_places(
    graph: Graph, nodes: Sequence[Node], inlined: Mapping[ValueId, ValueId]
) -> dict[NodeId, Place]:
    """Of the nodes whose file says more than their names do. Each level of a scope has one module."""
    sample = nodes[:: len(nodes) // _SAMPLE or 1]
    if not any(told_place(graph, node) for node in sample):
        return {}  # A large graph without metadata does not pay for the search.
    told = {node.id: place for node in nodes if (place := told_place(graph, node))}
    untold = [node for node in nodes if node.id not in told]
    stacks = dict.fromkeys(place.modules for place in told.values()) if untold else {}
    by_path = {stack[at].path: stack[: at + 1] for stack in stacks for at in range(len(stack))}
    for node in untold if by_path else ():
        if owner := _owner_of_weight(graph, node, inlined, by_path):
            told[node.id] = Place((), owner)
    return {
        key: _as_levels(place.modules) if place.modules else place
        for key, place in told.items()
        if place.modules or place.scope
    }


def _owner_of_weight(
    graph: Graph, node: Node, inlined: Mapping[ValueId, ValueId], by_path: Mapping[str, tuple[Module, ...]]
) -> tuple[Module, ...]:
    """An optimiser's new node has no metadata, but may still read `layer1.0.conv1.weight`."""
    for value in node.inputs:
        if value in inlined and value is not None and len(graph.users(value)) == 1:
            path, _, last = graph.values[inlined[value]].name.rpartition(".")
            if path and last.startswith(("weight", "bias")) and "/" not in path:
                outer = path
                while outer and outer not in by_path:
                    outer = outer.rpartition(".")[0]
                return by_path.get(outer, ()) + (Module(path),) * (outer != path)
    return ()


@lru_cache(maxsize=4096)
def _as_levels(stack: tuple[Module, ...]) -> Place:
    """A module is drawn inside the one that called it, and named from there if it belongs to that one."""
    scope: Scope = ()
    modules: tuple[Module, ...] = ()
    for module in stack[:_DEEPEST]:
        outer = modules[-1].path if modules else ""
        if module.path and module.path != outer:
            name = module.path.removeprefix(f"{outer}.")
            is_index = name != module.path and name[:1].isdigit()
            scope += (f"{scope[-1]}.{name}" if is_index else name,)
            modules += (module,)
    return Place(scope, modules)


def class_title(module: Module | None) -> str:
    """Without its package."""
    return module.class_name.rpartition(".")[2] if module else ""
