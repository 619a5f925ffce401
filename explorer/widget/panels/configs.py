"""Transformations configs: what one would match, and the entry that would match a selection."""

import json
from collections.abc import Iterator
from contextlib import suppress

from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.passes.base import Pass
from explorer.passes.config.export import entry_for
from explorer.passes.config.matching import preview
from explorer.passes.config.transformations import transformations_config
from explorer.support.errors import ExplorerError
from explorer.view.queries.listing import Row
from explorer.widget.messages import ConfigEntry
from explorer.widget.panels.pipeline import configured
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer


@request("recorded")
def next_matches(viewer: Viewer, step: int) -> list[Row]:
    """What the pass after a step would match there, if it is a config."""
    session = viewer.session
    steps = session.steps
    passes = [*(each.applied for each in steps[1:]), *session.upcoming[:1]]
    following = passes[step] if step < len(passes) else None
    return _matches(steps[step].graph, following) if following else []


@request("live")
def typed_matches(viewer: Viewer, name: str, nth: int | None, options: dict[str, str]) -> list[Row]:
    chosen = configured(viewer.session, name, nth, options).switched(True)
    if chosen.options.get("path") is None:
        raise ExplorerError("give the path of a config first")
    return _matches(viewer.session.graph, chosen)


def _matches(graph: Graph, config: Pass) -> list[Row]:
    rows: list[Row] = []
    if config.name == transformations_config.name and config.skip_reason(graph) is None:
        for entry, matches, misses in preview(graph, config.options["path"]):
            rows += [
                Row(entry.id, name=each.label, tag=f"{len(each.nodes):,} nodes", nodes=[*each.nodes])
                for each in matches
            ]
            rows += [Row(entry.id, mark="conflict", detail=miss) for miss in misses]
    return rows


@request("live")
def config_entry(
    viewer: Viewer, graph: int, nodes: list[NodeId], scope: str | None, id: str, op: str
) -> ConfigEntry:
    """For these nodes, or for those whose names start with `scope`."""
    source = viewer.graph(graph)
    if scope is not None:
        nodes = [node.id for node in source.nodes if node.name.startswith(scope)]
    entry = entry_for(source, nodes, id.strip() or "Selection", op.strip() or None)
    return ConfigEntry(json.dumps([entry], indent=2, ensure_ascii=False) + "\n", nodes)


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    for index in range(len(viewer.session.steps)):
        with suppress(ExplorerError):  # The config may be gone by now; the steps that it made are not.
            yield next_matches.record(viewer, step=index)
