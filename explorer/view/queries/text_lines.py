"""The lines of a graph's text, or of two graphs' together, without their words.

The page asks for the words of the lines in view, so the cost of a large graph is little more than a walk.
"""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from explorer.ir.diff import Diff
from explorer.ir.text import Line, LineKind, graph_lines, line_text

LineMark: TypeAlias = Literal["", "added", "removed", "changed", "refined"]


class LineRun(Struct, array_like=True):
    """Lines that are alike, and whose ids follow one another."""

    kind: LineKind
    first: int
    count: int
    depth: int
    mark: LineMark


def line_runs(diff: Diff) -> list[LineRun]:
    runs: list[LineRun] = []
    last = LineRun("node", 0, 0, -1, "")
    for (kind, key, depth), mark in _marked_lines(diff):
        if key == last.first + last.count and (kind, depth, mark) == (last.kind, last.depth, last.mark):
            last.count += 1
        else:
            runs.append(last := LineRun(kind, key, 1, depth, mark))
    return runs


def _marked_lines(diff: Diff) -> Iterable[tuple[Line, LineMark]]:
    if diff.before is diff.after:
        return ((line, "") for line in graph_lines(diff.after))
    return _united_lines(diff)


def _united_lines(diff: Diff) -> Iterator[tuple[Line, LineMark]]:
    """A removed line comes after the nearest one above it that stays."""
    new = list(graph_lines(diff.after))
    same_lines = diff.before.nodes is diff.after.nodes and diff.before.values is diff.after.values
    old = new if same_lines and diff.before.blocks is diff.after.blocks else graph_lines(diff.before)
    marks: dict[tuple[LineKind, int], LineMark] = {(kind, key): "added" for kind, key, _ in new}
    gone: dict[tuple[LineKind, int] | None, list[Line]] = {}
    above = None
    for line in old:
        if (name := line[:2]) in marks:
            marks[name], above = "", name
        else:
            gone.setdefault(above, []).append(line)
    for name, mark in _altered(diff):
        if marks.get(name) in ("", "refined"):
            marks[name] = mark
    for line in new:
        yield line, marks[name := line[:2]]
        if name in gone:
            yield from ((each, "removed") for each in gone[name])


def _altered(diff: Diff) -> Iterator[tuple[tuple[LineKind, int], LineMark]]:
    before, after = diff.before, diff.after
    yield from ((("node", node.id), "refined") for key in diff.retyped if (node := after.producer(key)))
    yield from ((("node", key), "changed") for key in diff.changed)
    for key, was, now in before.values.changes(after.values):
        if was and now and was.tensor and now.tensor and not was.tensor.same_content(now.tensor):
            yield ("constant", key), "changed"
    kinds: tuple[LineKind, ...] = "opening", "closing"
    for block in after.blocks:
        for kind in kinds if block.id in before.blocks else ():
            if line_text(before, kind, block.id) != line_text(after, kind, block.id):
                yield (kind, block.id), "changed"
