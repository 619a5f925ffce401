"""The Changes panel."""

from collections.abc import Iterator
from itertools import pairwise, permutations
from typing import Any

from explorer.ir.diff import diff_graphs
from explorer.ir.records import NodeId
from explorer.ir.text import diff_summary
from explorer.session.step import Step
from explorer.view.queries import changes
from explorer.view.queries.listing import RECORDED_ROWS, Listing, Row, listing
from explorer.widget.protocol import Recorded, answered, recorder, request
from explorer.widget.viewer import Viewer

# An exported page compares any two graphs if it has few, and otherwise each with the first.
_FEW_GRAPHS = 14
_ROWS_OF_A_PAIR = 100


@request
def step_facts(viewer: Viewer, step: int) -> dict[str, Any]:
    shown = _step(viewer, step)
    return {
        "doc": shown.applied and shown.applied.summary,
        "rewrites": len(shown.rewrites),
        "declined": len(shown.declined),
    }


@request
def rewrite_list(viewer: Viewer, step: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    """The one that verification blames comes first. While a step is half done, so do the latest."""
    listed = _step(viewer, step)
    rewrites, blamed = listed.rewrites, listed.found.rewrite_index if listed.found else None
    places = range(len(rewrites))[:: 1 if listed.shown is None else -1]

    def describe(place: int) -> Row:
        row = changes.rewrite_row(rewrites[place], listed)
        if place == blamed:
            return row | {"mark": "conflict", "tag": f"at fault · {place + 1:,}"}
        return row | {"tag": f"{place + 1:,}"}

    return listing(sorted(places, key=lambda place: place != blamed), describe, text, most)


@request
def declined_list(viewer: Viewer, step: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    return listing(_step(viewer, step).declined, changes.declined_row, text, most)


@request
def difference_list(
    viewer: Viewer, before: int, after: int, text: str = "", most: int = RECORDED_ROWS
) -> dict[str, Any]:
    diff = diff_graphs(viewer.graph(before), viewer.graph(after))
    rows = listing(changes.differences(diff), lambda each: changes.difference_row(diff, each), text, most)
    return {**rows, "summary": diff_summary(diff)}


@request
def branch_steps(viewer: Viewer) -> list[dict[str, Any]]:
    """The steps that only other branches have."""
    seen, found = set(viewer.session.steps), []
    for branch, line in enumerate(viewer.session.branches, 1):
        found += [
            {"graph": viewer.number(step.graph), "label": f"branch {branch}, step {index}: {step.name}"}
            for index, step in enumerate(line)
            if step not in seen
        ]
        seen.update(line)
    return found


@request
def node_events(viewer: Viewer, node: NodeId) -> list[changes.Event]:
    return changes.node_events(viewer.session.steps, node).get(node, [])


def _step(viewer: Viewer, index: int) -> Step:
    """The branch may have been switched since the page asked. It then asks again."""
    return viewer.session.steps[: index + 1][-1]


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    steps = viewer.session.steps
    for index in range(len(steps)):
        yield from (answered(viewer, each, step=index) for each in (step_facts, rewrite_list, declined_list))
    for node, events in changes.node_events(steps).items():
        yield Recorded("node_events", {"node": node}, events)
    numbers = [viewer.number(step.graph) for step in steps]
    graphs = list(dict.fromkeys(numbers))
    others = permutations(graphs, 2) if len(graphs) <= _FEW_GRAPHS else ((graphs[0], each) for each in graphs)
    pairs = dict.fromkeys(others, _ROWS_OF_A_PAIR)
    pairs |= dict.fromkeys(pairwise(numbers), RECORDED_ROWS)
    for (before, after), most in pairs.items():
        answer = difference_list(viewer, before, after, most=most)
        yield Recorded("difference_list", {"before": before, "after": after}, answer)
