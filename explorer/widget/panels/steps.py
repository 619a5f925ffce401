"""What a step did at a glance: its patterns, its first change, what its pass printed, and how one failed."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from explorer.ir.diff import Diff, diff_graphs
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.passes.printing import Printed
from explorer.session.patterns import ChangePattern, find_patterns
from explorer.session.step import Step
from explorer.view.queries import first_change as opening
from explorer.view.queries.listing import RECORDED_ROWS, Listing, Row, listing
from explorer.view.queries.patterns import PatternCard, instance_row, pattern_card
from explorer.view.style import shorten
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer

_MOST_CARDS = 200
_RECORDED_PLACES = 1000  # Of each pattern.
_LAST_PRINTED = 20  # Lines, of a pass that failed.
_LONGEST_LINE = 2000


class PatternCards(Struct):
    cards: list[PatternCard]
    total: int


class FailedCall(Struct):
    place: str
    function: str
    line: int  # The number of the last of the lines.
    lines: list[str]


class Failure(Struct):
    message: str
    calls: list[FailedCall]
    printed: list[str]
    node: NodeId | None


@request("recorded")
def pattern_cards(viewer: Viewer, before: int, after: int) -> PatternCards:
    diff, patterns = _patterns(viewer, before, after)
    return PatternCards([pattern_card(each, diff) for each in patterns[:_MOST_CARDS]], len(patterns))


@request("listing")
def pattern_places(
    viewer: Viewer, before: int, after: int, pattern: int, text: str = "", most: int = _RECORDED_PLACES
) -> Listing:
    diff, patterns = _patterns(viewer, before, after)
    return listing(patterns[pattern].instances, lambda each: instance_row(each, diff), text, most)


@request("recorded")
def first_change(viewer: Viewer, before: int, after: int) -> opening.FirstChange | None:
    old, new = viewer.graph(before), viewer.graph(after)
    step = _step_between(viewer, old, new)
    return opening.first_change(step.diff if step else diff_graphs(old, new), step)


@request("listing")
def printed_list(viewer: Viewer, step: int, text: str = "", most: int = RECORDED_ROWS) -> Listing:
    def describe(line: Printed) -> Row:
        return Row(shorten(line.text, _LONGEST_LINE), nodes=[line.node.id] if line.node else ())

    return listing(viewer.session.steps[: step + 1][-1].printed, describe, text, most)


@request("live")
def failure(viewer: Viewer) -> Failure | None:
    if (failed := viewer.session.failure) is None:
        return None
    calls = [
        FailedCall(str(each.source), each.function, each.source.line, each.lines) for each in failed.calls
    ]
    printed = [shorten(line.text, _LONGEST_LINE) for line in failed.printed[-_LAST_PRINTED:]]
    is_there = failed.node is not None and failed.node.id in viewer.session.graph.nodes
    return Failure(str(failed), calls, printed, failed.node.id if failed.node and is_there else None)


def _step_between(viewer: Viewer, old: Graph, new: Graph) -> Step | None:
    steps = (each for each in viewer.session.at_hand(viewer.session.steps) if each.graph is new)
    return next((each for each in steps if each.parent and old in (each.parent.graph, each.before)), None)


def _patterns(viewer: Viewer, before: int, after: int) -> tuple[Diff, Sequence[ChangePattern]]:
    old, new = viewer.graph(before), viewer.graph(after)
    if (step := _step_between(viewer, old, new)) is not None:
        return step.diff, step.patterns
    return viewer.remembered(_comparer, viewer)(old, new)


def _comparer(viewer: Viewer) -> Callable[[Graph, Graph], tuple[Diff, list[ChangePattern]]]:
    """It keeps its last answer, since the user goes on to walk the places."""
    return lru_cache(1)(lambda old, new: (diff := diff_graphs(old, new), find_patterns(diff)))


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    steps = viewer.session.steps
    yield from (printed_list.record(viewer, step=at) for at in range(len(steps)))
    numbers = [viewer.number(step.graph) for step in steps]
    for before, after in dict.fromkeys([*pairwise(numbers), *viewer.step_pairs(), (numbers[0], numbers[-1])]):
        if before != after:
            yield first_change.record(viewer, before=before, after=after)
            found = pattern_cards.handle(viewer, before, after)
            yield pattern_cards.record_as(found, before=before, after=after)
            for at in range(len(found.cards)):
                yield pattern_places.record(viewer, before=before, after=after, pattern=at)
