"""Writing the config entry that selects a given set of nodes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId
from explorer.passes.config.entries import ConfigError, parse_entry
from explorer.passes.config.matching import Survey, common_scope, find, is_selectable


def entry_for(
    graph: Graph, nodes: Iterable[NodeId], id: str = "Selection", op: str | None = None
) -> dict[str, Any]:
    """The plainest entry that matches exactly these nodes: a scope, else points, else a list of names."""
    survey = Survey(graph)
    chosen = {key for key in nodes if key in survey.rank}
    listed = [
        node
        for node in map(graph.nodes.__getitem__, sorted(chosen, key=survey.rank.__getitem__))
        if is_selectable(node)
        and not survey.is_constant(node)
        and not any(graph.blocks[block].owner in chosen for block in graph.enclosing(node.block))
    ]
    if not listed:
        raise ConfigError("the selection holds only inputs, outputs, variables and constants")
    wanted = {node.id for node in listed}
    for fields in _candidates(survey, listed):
        entry = {"id": id, **({"op": op} if op else {}), **fields, "custom_attributes": {}}
        parsed = parse_entry(entry)
        try:
            matches = find(survey, parsed).matches
        except ConfigError:
            continue
        found = [{key for key in each.nodes if not survey.is_constant(graph.nodes[key])} for each in matches]
        if found == [wanted]:
            return entry
    raise ConfigError(
        "no entry selects just these nodes: they lie in several bodies, or share names with others"
    )


def _candidates(survey: Survey, nodes: Sequence[Node]) -> Iterator[dict[str, Any]]:
    graph = survey.graph
    names = list(map(graph.name_of, nodes))
    if not all(names):
        return
    if scope := common_scope(names):
        yield {"match_kind": "scope", "instances": [re.escape(scope)]}
    region = survey.selection("", [node.id for node in nodes])
    inputs, outputs = set(region.inputs), set(region.outputs)
    starts = [graph.name_of(node) for node in nodes if inputs.intersection(graph.reads(node))]
    ends = [graph.name_of(node) for node in nodes if outputs.intersection(node.outputs)]
    if starts and ends:
        yield {
            "match_kind": "points",
            "instances": {"start_points": starts, "end_points": ends},
            "include_inputs_to_sub_graph": True,
            "include_outputs_to_sub_graph": True,
        }
    yield {"match_kind": "scope", "instances": [f"(?:{'|'.join(map(re.escape, names))})$"]}
