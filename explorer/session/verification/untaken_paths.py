"""Forcing the conditions that stand between a change and its effect, to check paths that no probe takes."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId, ValueId
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import family
from explorer.passes.editor import Editor
from explorer.runtime.errors import RunError
from explorer.runtime.inputs import elements
from explorer.runtime.program import Settings
from explorer.session.verification.change import Change, Region
from explorer.session.verification.flow import steering
from explorer.session.verification.local import Captured, Sides, completed
from explorer.session.verification.tolerance import Mismatch, Strain, Tolerance

_LEVELS = 3  # Conditions in a row that are forced in every combination.


def hidden_mismatch(
    change: Change,
    region: Region | None,
    wrong: Sequence[ValueId],
    captured: Captured,
    roots: Collection[ValueId],
    tolerance: Tolerance,
    settings: Settings,
) -> Mismatch | None:
    """Force the conditions between a change and its effect.

    This is for changes in bodies and functions, and for `wrong` values that no output showed.
    """
    before, after = change.before, change.after
    inner = [after.nodes.get(node.id) or node for node in (*change.new, *change.old) if node.block != MAIN]
    starts = [key for node in inner if node.id in after.nodes for key in node.results]
    blocks = {node.block for node in inner if node.block in after.blocks}
    guards, ends = _guards(after, [*starts, *wrong], blocks, to_outputs=bool(wrong))
    for key in list(guards):
        if key not in before.nodes or after.constant(after.nodes[key].inputs[0]) is not None:
            del guards[key]
    if not guards:
        return None
    with suppress(RunError):
        conditions = _conditions(before, guards)
        captured = completed(before, captured, conditions.values(), settings)
        for key, condition in conditions.items():
            seen = np.concatenate([elements(each.values[condition]).reshape(-1) for each in captured])
            if seen.any() and not seen.all():  # The probes took both paths.
                del guards[key]
    ending = steering(after, after.nodes) if guards else set()  # Forced, a loop might never end.
    for node in [after.nodes[key] for key in guards]:
        if node.block != MAIN and not ending.isdisjoint(node.outputs):
            del guards[node.id]
    pairs = [(key, key) for key in sorted(ends) if key in before.values]
    levels = sorted({level % _LEVELS for level in guards.values()})
    for choice in range(1 << len(levels)) if guards and pairs else ():
        forced = {key: bool(choice >> levels.index(level % _LEVELS) & 1) for key, level in guards.items()}
        graphs = _forced(before, forced), _forced(after, forced)
        with suppress(RunError):  # A condition often guards against sizes that the other path cannot take.
            if region is None or wrong:
                cuts = set(before.stops([key for key, _ in pairs], roots)), set(after.stops(ends, roots))
            else:
                cuts = region.borders(pairs)
            captured = completed(before, captured, cuts[0] | cuts[1], settings)
            samples = [each._replace(strain=Strain.SOME) for each in captured if each.strain < Strain.EXTREME]
            with Sides(graphs, pairs, cuts, captured, settings) as sides:
                for (old, _), how in sides.compare_made_up(samples[:3], tolerance).items():
                    return Mismatch(before.values[old].name, how)
    return None


def _guards(
    graph: Graph, starts: Sequence[ValueId], blocks: Iterable[int], to_outputs: bool
) -> tuple[dict[NodeId, int], set[ValueId]]:
    """The Ifs and selects that the values pass, each with how many came before; and where they come out."""
    guards: dict[NodeId, int] = {}
    ends: set[ValueId] = set()
    waiting, seen = deque((key, 0) for key in starts), set()

    def passes(node: Node, level: int, is_guard: bool) -> None:
        if is_guard:
            level = guards.setdefault(node.id, level) + 1
        waiting.extend((key, level) for key in node.results)

    def leave(block: int, level: int) -> None:
        for owner in graph.owners(block):
            passes(owner, level, family(owner) == "if")

    for block in blocks:
        leave(block, 0)
    while waiting:
        key, level = waiting.popleft()
        if key in seen:
            continue
        seen.add(key)
        block = graph.values[key].block
        if block == MAIN and (not to_outputs or key in graph.main.outputs):
            ends.add(key)
        if block != MAIN and key in graph.blocks[block].outputs:
            leave(block, level)
        for node in graph.readers(key) if block != MAIN or to_outputs else ():
            if family(node) not in MEASURING:
                passes(node, level, family(node) in ("select", "if") and node.inputs[0] != key)
    return guards, ends


def _conditions(graph: Graph, guards: Iterable[NodeId]) -> dict[NodeId, ValueId]:
    """Of the guards in the main block."""
    nodes = map(graph.nodes.__getitem__, guards)
    return {node.id: key for node in nodes if node.block == MAIN and (key := node.inputs[0]) is not None}


def _forced(graph: Graph, conditions: Mapping[NodeId, bool]) -> Graph:
    editor = Editor(graph)
    with editor.rewrite("forced", prune=False):
        for key, truth in conditions.items():
            node = graph.nodes[key]
            editor.update(node, [np.array(truth), *node.inputs[1:]])
    return editor.graph.freeze()
