"""Transformations configs as users see them: their matches, and the passes that consume entries."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from explorer.api.elements import Node, Value
from explorer.api.graph import Graph, load
from explorer.api.rewrite import Match
from explorer.ir.graph import GraphReader
from explorer.ir.records import EMPTY
from explorer.passes import registry
from explorer.passes.base import Definition, Pass
from explorer.passes.config.export import entry_for
from explorer.passes.config.matching import Selection, is_selectable, preview
from explorer.passes.journal import Source
from explorer.passes.pattern import Found
from explorer.passes.rewriter import Rewriter
from explorer.support.errors import ExplorerError


class Region(NamedTuple):
    """The nodes that an entry selects, and the values that cross their border."""

    label: str
    nodes: tuple[Node, ...]
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]

    def __repr__(self) -> str:
        return f"<'{self.label}': {len(self.nodes)} nodes, {list(self.inputs)} → {list(self.outputs)}>"


class EntryMatches(NamedTuple):
    id: str
    matches: list[Region]
    misses: list[str]  # For each instance that matches nothing, why.


class ConfigMatch(Match):
    """One match of an entry, and the means to replace it. A general entry matches the whole graph."""

    def __init__(self, rewriter: Rewriter, selection: Selection, attributes: Mapping[str, Any]) -> None:
        region = _region(rewriter.graph, selection)
        super().__init__(rewriter, Found({}, (rewriter.graph.nodes[selection.nodes[-1]],)))
        self.label, self.nodes, self.inputs, self.outputs = region
        self.custom_attributes = attributes

    def _replace(self, result: Any) -> None:
        results = result if isinstance(result, tuple) else (result,)
        if len(results) != len(self.outputs):
            raise ExplorerError(f"the rule returned {len(results)} values for {len(self.outputs)} outputs")
        self._root = self._root._replace(outputs=tuple(each.id for each in self.outputs))
        super()._replace(results)


def replacement(id: str) -> Callable[[Callable[[ConfigMatch], Any]], Pass]:
    """Make the pass that consumes the config entries with this id.

    The function is called once a match. It returns what replaces the match's outputs, or None.
    """

    def define(rule: Callable[[ConfigMatch], Any]) -> Pass:
        doc = inspect.getdoc(rule) or ""
        reason = doc.partition("\n")[0] or f"the entry '{id}' matched"
        source = Source(rule.__code__.co_filename, rule.__code__.co_firstlineno)

        def run(
            rewriter: Rewriter,
            *,
            matches: Sequence[Selection] | None = None,
            custom_attributes: Mapping[str, Any] = EMPTY,
        ) -> None:
            graph = rewriter.graph
            for selection in _whole_graph(rewriter) if matches is None else matches:
                if not all(key in graph.nodes for key in selection.nodes):
                    rewriter.decline(None, f"'{selection.label}' overlaps a match that is already replaced")
                    continue
                nodes = [graph.nodes[key] for key in reversed(selection.nodes)]
                # Replacing an earlier match may have given this one other inputs.
                selection = selection._replace(inputs=_current_inputs(rewriter, selection))
                with rewriter.rewrite(reason, *nodes, source=source):
                    match = ConfigMatch(rewriter, selection, custom_attributes)
                    if (result := rule(match)) is not None:
                        match._replace(result)

        made = Definition("replacement", (id,), {}, rule)
        return registry.register(
            Pass(id, run, doc, run.__kwdefaults__ or {}, needs_shapes=True, built_in=False, definition=made)
        )

    return define


def config_matches(model: object, path: str | os.PathLike[str]) -> list[EntryMatches]:
    """What each entry of a config selects in a model, without applying any."""
    graph = load(model).ir
    return [
        EntryMatches(found.entry.id, [_region(graph, each) for each in found.matches], found.misses)
        for found in preview(graph, path)
    ]


def config_entry(
    graph: Graph, nodes: Iterable[Node | str], id: str = "Selection", op: str | None = None
) -> dict[str, Any]:
    """The entry that selects exactly these nodes, ready for `json.dump`."""
    keys = [(graph.node(each) if isinstance(each, str) else each).id for each in nodes]
    return entry_for(graph.ir, keys, id, op)


def _region(graph: GraphReader, selection: Selection) -> Region:
    return Region(
        selection.label,
        tuple(Node(graph, graph.nodes[key]) for key in selection.nodes),
        tuple(Value(graph, key) for key in selection.inputs),
        tuple(Value(graph, key) for key in selection.outputs),
    )


def _whole_graph(rewriter: Rewriter) -> list[Selection]:
    graph = rewriter.start
    nodes = tuple(node.id for node in graph.order() if is_selectable(node))
    return [Selection(graph.header.title, nodes, graph.required_inputs, graph.main.outputs)] if nodes else []


def _current_inputs(rewriter: Rewriter, selection: Selection) -> tuple[int, ...]:
    now = {
        old: new
        for key in selection.nodes
        for old, new in zip(rewriter.start.nodes[key].inputs, rewriter.graph.nodes[key].inputs, strict=False)
        if new is not None
    }
    return tuple(now.get(key, key) for key in selection.inputs)
