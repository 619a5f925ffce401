"""The Changes panel."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, permutations

from explorer.ir.diff import diff_graphs
from explorer.ir.records import NodeId
from explorer.ir.text import diff_summary
from explorer.session.step import Step
from explorer.view.queries import changes
from explorer.view.queries.listing import RECORDED_ROWS, Listing, Row, listing
from explorer.widget.messages import NamedGraph, StepFacts
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer

# An exported page compares any two graphs if it has few, and otherwise each with the first.
_FEW_GRAPHS = 14
_ROWS_OF_A_PAIR = 100


@request("recorded")
def step_facts(viewer: Viewer, step: int) -> StepFacts:
    shown = _step(viewer, step)
    doc = shown.applied.summary if shown.applied else None
    reach = viewer.session.reach(min(step, len(viewer.session.line) - 1))
    return StepFacts(doc, len(shown.rewrites), reach, len(shown.declined))


@request("listing")
def rewrite_list(viewer: Viewer, step: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    """The one that verification blames comes first. While a step is half done, so do the latest."""
    listed = _step(viewer, step)
    rewrites, blamed = listed.rewrites, listed.found.rewrite_index if listed.found else None
    places = range(len(rewrites))[:: 1 if listed.shown is None else -1]

    def describe(place: int) -> Row:
        row = changes.rewrite_row(rewrites[place], listed)
        row.tag = f"{place + 1:,}"
        if place == blamed:
            row.mark, row.tag = "conflict", f"at fault · {row.tag}"
        return row

    ordered = places if blamed is None else sorted(places, key=lambda place: place != blamed)
    return listing(ordered, describe, text, most)


@request("listing")
def declined_list(viewer: Viewer, step: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    return listing(_step(viewer, step).declined, changes.declined_row, text, most)


@request("listing")
def difference_list(
    viewer: Viewer, before: int, after: int, text: str = "", most: int = RECORDED_ROWS
) -> Listing:
    diff = diff_graphs(viewer.graph(before), viewer.graph(after))
    describe = partial(changes.difference_row, diff)
    return listing(changes.differences(diff), describe, text, most, diff_summary(diff))


@request("live")
def branch_steps(viewer: Viewer) -> list[NamedGraph]:
    """The steps that only other branches have."""
    seen, found = set(viewer.session.line), []
    for branch, line in enumerate(viewer.session.branches, 1):
        at_hand = set(viewer.session.at_hand(line))
        found += [
            NamedGraph(viewer.number(step.graph), f"branch {branch}, step {index}: {step.name}")
            for index, step in enumerate(line)
            if step in at_hand and step not in seen
        ]
        seen.update(line)
    return found


@request("recorded")
def node_events(viewer: Viewer, node: NodeId) -> list[changes.NodeEvent]:
    return changes.node_events(viewer.session.steps, node, viewer.session.followed).get(node, [])


@request("command")
def follow_node(viewer: Viewer, node: NodeId) -> None:
    viewer.session.follow(node)


@request("command")
def compared_step(viewer: Viewer, index: int) -> NamedGraph:
    """A step that is read on demand, with the ids of the current one."""
    session = viewer.session
    viewer.compared = session.diff(index, session.index).before
    return NamedGraph(viewer.number(viewer.compared), f"step {index}: {session.step_at(index).name}")


def _step(viewer: Viewer, index: int) -> Step:
    """The branch may have been switched since the page asked. It then asks again."""
    return viewer.session.steps[: index + 1][-1]


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    steps = viewer.session.steps
    for index in range(len(steps)):
        yield from (each.record(viewer, step=index) for each in (step_facts, rewrite_list, declined_list))
    for node, events in changes.node_events(steps).items():
        yield node_events.record_as(events, node=node)
    numbers = [viewer.number(step.graph) for step in steps]
    graphs = list(dict.fromkeys(numbers))
    others = permutations(graphs, 2) if len(graphs) <= _FEW_GRAPHS else ((graphs[0], each) for each in graphs)
    pairs = dict.fromkeys(others, _ROWS_OF_A_PAIR)
    pairs |= dict.fromkeys([*pairwise(numbers), *viewer.step_pairs()[1:]], RECORDED_ROWS)
    for (before, after), most in pairs.items():
        answer = difference_list.handle(viewer, before, after, most=most)
        yield difference_list.record_as(answer, before=before, after=after)
