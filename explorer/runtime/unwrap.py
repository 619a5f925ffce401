"""Putting back the sub-graphs that a config replaced, since no runtime knows the nodes in their place."""

from typing import Any

from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ops.meaning import meaning
from explorer.ops.passthrough import BODY, keeps_sub_graph
from explorer.runtime.errors import CompileError


def unwrapped(graph: Graph) -> Graph:
    """Values outside the bodies keep their ids."""
    owners = (graph.nodes[block.owner] for block in graph.blocks if block.owner is not None)
    if not any(map(keeps_sub_graph, owners)):
        return graph
    draft = Draft(graph)
    members: dict[int, list[ValueId]] = {}
    for value in graph.values:
        members.setdefault(value.block, []).append(value.id)
    for node in graph.walk():  # Outer ones first, so that each body moves once.
        if keeps_sub_graph(node):
            _inline(draft, graph, draft.nodes[node.id], members.get(node.bodies[BODY], []))
    for node in graph.nodes:
        if node.controls and node.id in draft.nodes:
            now = draft.nodes[node.id]
            controls = tuple(key for key in now.controls if key in draft.nodes)
            draft.put_node(node.id, now._replace(controls=controls))
    return draft.freeze()


def _inline(draft: Draft, graph: Graph, node: Node, members: list[ValueId]) -> None:
    body = graph.blocks[node.bodies[BODY]]
    inner, outer = (*body.inputs, *body.outputs), (*node.inputs, *node.outputs)
    fits = (len(body.inputs), len(body.outputs)) == (len(node.inputs), len(node.outputs))
    if not fits or len(set(inner)) < len(inner) or None in outer or not set(inner) <= set(members):
        raise CompileError(f"{graph.header.title} cannot be run: {node.label} does not fit its body")
    renamed: dict[Any, Any] = dict(zip(inner, outer, strict=True))
    draft.put_node(node.id, None)
    draft.put_block(body.id, None)
    for key in members:
        value, target = graph.values[key], renamed.get(key)
        draft.put_value(key, value._replace(block=node.block) if target is None else None)
        if target is not None and key not in body.inputs:
            joined = draft.values[target]._replace(producer=value.producer, tensor=value.tensor)
            draft.put_value(target, joined)
    for stale in graph.walk(body.id):
        each = draft.nodes[stale.id]
        if each.block == body.id and meaning(each.kind).category == "interface":
            draft.put_node(each.id, None)
            continue
        inputs, outputs = (tuple(map(renamed.get, side, side)) for side in (each.inputs, each.outputs))
        if each.block == body.id:
            each = each._replace(block=node.block, controls=(*each.controls, *node.controls))
        draft.put_node(each.id, each._replace(inputs=inputs, outputs=outputs))
        for block in map(draft.blocks.__getitem__, each.bodies.values()):
            returned = tuple(renamed.get(key, key) for key in block.outputs)
            draft.put_block(block.id, block._replace(outputs=returned))
