"""The text view."""

from collections.abc import Iterator

from explorer.ir.diff import diff_graphs
from explorer.ir.graph import Graph
from explorer.ir.text import LineKind, line_text
from explorer.support.garbage_collection import collector_paused
from explorer.support.grouping import grouped
from explorer.view.queries.text_lines import LineRun, line_runs
from explorer.view.style import shorten
from explorer.widget.panels.inspector import changes_by_step
from explorer.widget.protocol import Recorded, Table, recorder, request
from explorer.widget.viewer import Viewer

_LONGEST_LINE = 4000
_SHEET = 256  # Ids. `offline/text.ts` has the same number.
# By graph, kind of line and sheet: the lines that differ from those of the graph before, by id.
_SHEETS = Table[tuple[int, LineKind, int], dict[int, str]]("text sheets")


@request("recorded")
def text_outline(viewer: Viewer, before: int, after: int) -> list[LineRun]:
    with collector_paused():
        return line_runs(diff_graphs(viewer.graph(before), viewer.graph(after)))


@request("worked out")
def text_lines(viewer: Viewer, graph: int, lines: list[tuple[LineKind, int]]) -> list[str]:
    return [_text(viewer.graph(graph), *line) for line in lines]


def _text(graph: Graph, kind: LineKind, key: int) -> str:
    return shorten(line_text(graph, kind, key), _LONGEST_LINE)


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    known: dict[tuple[LineKind, int], str] = {}
    for graph, nodes, values in changes_by_step(viewer):
        number = viewer.number(graph)
        yield text_outline.record(viewer, before=number, after=number)
        constants = (each for each in map(graph.values.get, values) if each and each.producer is None)
        touched: dict[LineKind, list[int]] = {
            "node": [key for key in nodes if key in graph.nodes],
            "constant": [each.id for each in constants if each.tensor is not None],
            "opening": [block.id for block in graph.blocks],
            "closing": [block.id for block in graph.blocks],
        }
        for kind, keys in touched.items():
            texts = {(kind, key): _text(graph, kind, key) for key in keys}
            new = ((key, text) for (_, key), text in texts.items() if known.get((kind, key)) != text)
            for sheet, lines in grouped((line[0] // _SHEET, line) for line in new).items():
                yield _SHEETS.record((number, kind, sheet), dict(lines))
            known |= texts
    for before, after in dict.fromkeys(viewer.step_pairs()):
        if before != after:
            yield text_outline.record(viewer, before=before, after=after)
