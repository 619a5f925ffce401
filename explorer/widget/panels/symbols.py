"""The legend of short names, and the assumption that is stated in it."""

from collections.abc import Iterator

from msgspec import Struct

from explorer.shapes.infer import inferred_aside
from explorer.view.symbols import Entry, legend, stated, symbols_of
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer

_LARGEST_ASIDE = 50_000  # Values. For a larger graph the offer waits for its inference step.


class SymbolLegend(Struct):
    entries: list[Entry]
    assumed: list[str]  # Equalities, as they are printed.
    is_own: bool  # The user wrote them, and did not take the likely ones.


@request("recorded")
def symbol_legend(viewer: Viewer, before: int, after: int) -> SymbolLegend:
    graph = viewer.graph(after)
    assumption = symbols_of(graph).assumption
    assumed = stated(inferred_aside(graph)) if assumption else []
    return SymbolLegend(legend(viewer.graph(before), graph), assumed, not isinstance(assumption, bool))


@request("live")
def likely_equalities(viewer: Viewer, graph: int) -> list[str]:
    shown = viewer.graph(graph)
    if shown.inference is None and len(shown.values.flat()) > _LARGEST_ASIDE:
        return []
    likely = symbols_of(shown).likely(shown)
    return stated(inferred_aside(shown), likely) if likely else []


@request("command")
def assume(viewer: Viewer, likely: bool) -> None:
    """Goes on to where the shapes are inferred, since until then there is nothing to see."""
    session = viewer.session
    symbols_of(session.graph).assume(session.graph, likely)
    if not likely or session.graph.inference is not None:
        return
    ours = ((at, step) for at, step in enumerate(session.steps) if at > session.index and step.applied)
    later = (at for at, step in ours if step.graph.inference)
    acting = (each.name for each in session.upcoming if each.skip_reason(session.graph) is None)
    if (index := next(later, None)) is not None:
        session.goto(index)
    elif session.index == len(session.steps) - 1 and next(acting, None) == "infer_shapes":
        while session.graph.inference is None and session.step():
            pass
    else:
        session.apply("infer_shapes")


@request("command")
def rename_size(viewer: Viewer, name: str, new: str) -> bool:
    symbols_of(viewer.session.graph).rename({name: new})
    return True


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    steps = viewer.step_pairs()
    for before, after in dict.fromkeys([*steps, (steps[-1][1], steps[-1][1])]):
        yield symbol_legend.record(viewer, before=before, after=after)
