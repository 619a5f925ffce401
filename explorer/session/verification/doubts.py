"""Reasons to think that a step which agreed on every probe may yet differ, with clues to where."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId, ValueId
from explorer.ops.elementwise import COMPARISONS
from explorer.ops.meaning import family, meaning
from explorer.runtime.errors import RunError
from explorer.runtime.inputs import input_names
from explorer.runtime.program import Program, Settings
from explorer.session.verification.change import Change, Region
from explorer.session.verification.flow import LIMITS, Mark, has_thresholds, is_fixed, is_lookup, marks_of
from explorer.session.verification.local import Captured, Finding
from explorer.session.verification.probes import Clues
from explorer.session.verification.tolerance import Strain, Tolerance, is_blank
from explorer.session.verification.trial import Run
from explorer.session.verification.untaken_paths import hidden_mismatch
from explorer.session.verification.wide_values import WideCheck
from explorer.shapes.infer import infer
from explorer.shapes.required import required_sizes
from explorer.support.errors import WeightsError
from explorer.support.walking import reachable

_LEAST_LIMIT, _NO_LIMIT = 4, 1 << 20  # A larger number stands for no limit at all.
_ROWS = 6  # Of a table, that are looked for.
_FEW_NODES = 64
_SLICES = "slice", "strided_slice"


class Severity(Enum):
    """What becomes of a doubt if the search finds no inputs that show a difference."""

    SLIGHT = auto()  # It is dropped after a brief one.
    STRONG = auto()  # It is dropped after a long one.
    UNTRIED = auto()  # It is dropped if the search got to try what the first probes did not.
    FIRM = auto()  # The step is undecided.


class Doubt(NamedTuple):
    severity: Severity
    reason: str = ""
    tensor: str | None = None
    clues: Clues = Clues()


@dataclass(frozen=True)
class Review:
    """Gathers the doubts about a step that was found to agree."""

    change: Change
    region: Region | None
    finding: Finding | None  # None if only whole graphs were compared.
    captured: Captured  # Of the graph before.
    runs: Sequence[Run]  # The latest of a whole graph.
    tolerance: Tolerance
    settings: Settings

    def untried(self, wide: WideCheck | None, reach: int | None) -> Iterator[Doubt]:
        """What the inputs did not bring about. `reach` is their largest size, if they were generated."""
        if all(run.outputs_are_blank for run in self.runs):
            yield Doubt(Severity.UNTRIED, "every output is empty or NaN, so there is nothing to compare")
        if self.finding is None:
            graph, turns = self.change.after, [values for run in self.runs for values in run.values]
            blank = [key for key in graph.main.outputs if all(is_blank(each[key]) for each in turns)]
        else:
            graph, blank = self.change.before, list(self.finding.blank)
        blank = _may_hold_elements(graph, blank)
        if blank and wide is not None and self.finding is not None:
            blank = wide.still_blank(blank, self.captured)
        for name in [graph.values[key].name for key in blank[:1]]:
            yield Doubt(Severity.UNTRIED, f"'{name}' is empty or NaN on all the inputs tried", name)
        if reach is not None:
            yield from _size_limits(self.change, self.captured, reach)

    def hidden(self, baseline: Graph, roots: Collection[ValueId]) -> Iterator[Doubt]:
        """Differences that these inputs cannot show, but that are there to be seen."""
        change, region = self.change, self.region
        if region is None or not region.keeps_ports:
            # A compiler may set sizes aside for some passes, and then put them back.
            narrowed = {doubt.tensor for doubt in _narrowed_inputs(change.before, change.after)}
            yield from (each for each in _narrowed_inputs(baseline, change.after) if each.tensor in narrowed)
        if found := hidden_mismatch(
            change, region, self._wrong, self.captured, roots, self.tolerance, self.settings
        ):
            yield Doubt(Severity.FIRM, f"on a path that the inputs do not take, {found}", found.tensor)

    def beyond_probes(self, wide: WideCheck | None) -> Iterator[Doubt]:
        """For generated inputs, which stand for all."""
        change, wrong = self.change, self._wrong
        yield from _changed_windows(change)
        for doubt in _changed_tables(change, replace(self.tolerance, forgives_noise=False), self.settings):
            # What follows may make up for a table that is known to differ.
            yield doubt._replace(severity=Severity.SLIGHT) if wrong else doubt
        if wide is not None and (found := wide.mismatch(self.captured)):
            reason = f"on wide values of its own, which no input was found to bring about, {found}"
            yield Doubt(Severity.FIRM, reason, found.tensor)
        # Only whole graphs were compared here, and perhaps on no wide values.
        if (self.finding is None or wrong) and not any(run.strain is Strain.EXTREME for run in self.runs):
            yield Doubt(Severity.SLIGHT)
        if self.finding is None and len(change.old + change.new) < _FEW_NODES and change.marks:
            yield Doubt(Severity.SLIGHT)
        if wrong and not _is_made_up_for(change, wrong):
            yield Doubt(Severity.STRONG)

    @property
    def _wrong(self) -> list[ValueId]:
        return [new for _, new in self.finding.wrong] if self.finding else []


def joined_clues(doubts: Iterable[Doubt]) -> Clues:
    marks, sizes = zip(*(doubt.clues for doubt in doubts), strict=True)
    return Clues(list(dict.fromkeys(chain(*marks))), list(dict.fromkeys(chain(*sizes))))


def remaining(doubts: Sequence[Doubt], again: Sequence[Doubt]) -> list[Doubt]:
    """Those that outlast a search which found no difference, and raised `again`."""
    untried = {doubt.reason for doubt in again if doubt.severity is Severity.UNTRIED}
    return [doubt for doubt in doubts if doubt.severity is not Severity.UNTRIED or doubt.reason in untried]


def nearby_clues(change: Change) -> Clues:
    """The constants in and around the change."""
    graph, marks, sizes = change.before, list(change.marks), set()
    sources = [each for new in change.new for each in map(change.after.producer, new.inputs) if each]
    for node in change.neighbours([*change.old, *sources]):
        if has_thresholds(node):
            marks += marks_of(graph, node)
        if _limits_size(change, node) or family(node) in ("subtract", "divide"):
            sizes |= _limits(graph, node)
    return Clues(list(dict.fromkeys(marks))[:96], sorted(sizes))


def _may_hold_elements(graph: Graph, keys: Sequence[ValueId]) -> list[ValueId]:
    """Of values that were always empty or NaN, those that need not be."""
    sources = {key: graph.producer(key) for key in keys if not is_fixed(graph, key)}
    keys = [key for key, node in sources.items() if not node or graph.reads(node) or key in graph.main.inputs]
    inferred = infer(graph) if keys else graph
    return [key for key in keys if 0 not in (inferred.type(key).shape or ())]


def _is_made_up_for(change: Change, wrong: Sequence[ValueId]) -> bool:
    """Whether each value leads to another changed node, as when a scale or a transpose is moved along."""
    graph, changed = change.after, {node.id for node in change.new}
    read = (key for node in change.new for key in graph.reads(node))
    return set(graph.upstream(read, lambda _, node: node.id not in changed)).issuperset(wrong)


def _narrowed_inputs(before: Graph, after: Graph) -> Iterator[Doubt]:
    taken = input_names(after)
    for key in before.required_inputs:
        name, old = before.values[key].name, before.type(key)
        new = after.type(taken[name]) if name in taken else old
        if new.shape is None or new.shape == old.shape:
            continue
        unknown = [dims.UNKNOWN_DIM] * len(new.shape)
        shape = old.shape if old.shape and len(old.shape) == len(new.shape) else unknown
        for axis, (was, now) in enumerate(zip(shape, new.shape, strict=True)):
            (least, most), (low, high) = dims.bounds(was), dims.bounds(now)
            is_narrower = low > max(least, 1) or (high is not None and (most is None or high < most))
            if is_narrower and required_sizes(before).get(dims.symbol_name(was) or f"{name}_{axis}") != now:
                clues = Clues(sizes=[high or 0])
                yield Doubt(Severity.FIRM, f"'{name}' now takes only {new}, not {old}", name, clues)


def _size_limits(change: Change, captured: Captured, reach: int) -> Iterator[Doubt]:
    """A slice or comparison that only one side has may do nothing until sizes exceed its constant."""
    old, new = (
        [(limit, node) for node in nodes if _limits_size(change, node) for limit in _limits(graph, node)]
        for graph, nodes in ((change.before, change.old), (change.after, change.new))
    )
    shared = {limit for limit, _ in old} & {limit for limit, _ in new}
    for limit, node in (each for each in old + new if each[0] not in shared):
        if reach and node.id not in change.before.nodes:  # It may meet a fraction of an input's size.
            yield Doubt(Severity.STRONG, clues=Clues([limit], [limit, 4 * limit, 16 * limit]))
        if _stays_below(node, limit, captured, reach):
            reason = f"{node.label} may act only at sizes above {limit:,}, which were not tried"
            severity = Severity.UNTRIED if limit >= reach else Severity.SLIGHT
            yield Doubt(severity, reason, clues=Clues([limit], [limit, 4 * limit]))


def _limits_size(change: Change, node: Node) -> bool:
    if family(node) in COMPARISONS or family(node) in LIMITS:
        return change.varying.isdisjoint(node.inputs)
    return family(node) in (*_SLICES, "triangle", "top_k")


def _limits(graph: Graph, node: Node) -> set[int]:
    numbers = (abs(each) for each in marks_of(graph, node) if not isinstance(each, str))
    return {int(each) for each in numbers if _LEAST_LIMIT <= each < _NO_LIMIT}


def _stays_below(node: Node, limit: int, captured: Captured, reach: int) -> bool:
    """Whether a size that the node meets is free to vary, yet never passed the limit."""
    key = next((key for key in node.inputs if key in captured[0].values), None)
    if key is None or not all(isinstance(each.values[key], np.ndarray) for each in captured):
        return 0 < reach <= limit
    arrays = [each.values[key] for each in captured]
    if family(node) in COMPARISONS or family(node) in LIMITS:
        varies = len({each.tobytes() for each in arrays}) > 1
        return varies and not any(np.any(each > limit) for each in arrays)
    if key != node.inputs[0]:
        return 0 < reach <= limit
    axes = zip(*(each.shape for each in arrays), strict=False)
    return any(len(set(sizes)) > 1 and max(sizes) <= limit for sizes in axes)


def _changed_windows(change: Change) -> Iterator[Doubt]:
    """Rounding or padding that a pool or convolution does otherwise shows only at some remainders."""
    for new in change.new:
        old, about = _counterpart(change, new), meaning(new.kind)
        is_window = about.category == "pool" or "convolution" in about.family or about.family == "resize"
        if old and is_window and old.inputs == new.inputs and old.attrs != new.attrs:
            yield Doubt(Severity.STRONG if _rounding(old) != _rounding(new) else Severity.SLIGHT)
            return


def _rounding(node: Node) -> object:
    return bool(node.attrs.get("ceil_mode")), node.attrs.get("rounding_type"), node.attrs.get("nearest_mode")


def _changed_tables(change: Change, tolerance: Tolerance, settings: Settings) -> Iterator[Doubt]:
    """A table of which inputs pick only a part, and which differs in some rows."""
    before, after = change.before, change.after
    for new in _table_readers(change):
        old = _counterpart(change, new)
        for was, now in zip(old.inputs if old else (), new.inputs, strict=False):
            if was is None or now is None or not (is_fixed(before, was) and is_fixed(after, now)):
                continue
            if family(new) and now != new.inputs[0]:
                continue
            with suppress(RunError, WeightsError):
                if rows := _changed_rows(change, was, now, tolerance, settings):
                    name = before.values[was].name
                    how = f"differs at index {rows[0]:,}, which no input was found to read"
                    yield Doubt(
                        Severity.FIRM, f"the table '{name}' {how}", name, _row_clues(change, new, rows)
                    )


def _table_readers(change: Change) -> list[Node]:
    """The look-ups and slices of constants that changed, or that read what did."""
    graph = change.after

    def is_constant(node: Node) -> bool:
        return bool(node.results) and is_fixed(graph, node.results[0])

    def readers(key: NodeId) -> list[NodeId]:
        node = graph.nodes[key]
        return [each.id for each in graph.consumers(node)] if is_constant(node) else []

    met = (graph.nodes[key] for key in reachable((node.id for node in change.new), readers))
    return [node for node in met if (is_lookup(node) or family(node) in _SLICES) and not is_constant(node)]


def _counterpart(change: Change, new: Node) -> Node | None:
    """In the graph before: itself, the node that made its result, or one that read what it reads."""
    if new.id in change.before.nodes:
        return change.before.nodes[new.id]
    key = next(iter(new.outputs), None)
    if key is not None and key in change.before.values and (old := change.before.producer(key)):
        return old if old.op == new.op else None
    read = {key for key in new.inputs if key is not None and change.after.constant(key) is None}
    return next((old for old in change.old if old.op == new.op and read.intersection(old.inputs)), None)


def _changed_rows(
    change: Change, was: ValueId, now: ValueId, tolerance: Tolerance, settings: Settings
) -> list[int]:
    """Indices, on any axis, at which some elements differ and which not all of that axis share."""
    first, second = change.before.constant(was), change.after.constant(now)
    if first is not None and second is not None and first.same_content(second):
        return []
    tables = []
    for graph, key in (change.before, was), (change.after, now):
        if (tensor := graph.constant(key)) is not None:
            tables.append(tensor.array())
        elif graph.values[key].block == MAIN:
            with Program(graph, {}, [key], settings) as program:
                tables.append(program.run({})[key])
    if len(tables) < 2 or tables[0].ndim != tables[1].ndim or tables[0].dtype != tables[1].dtype:
        return []
    old, new = tables
    rows = [size for size, had in zip(new.shape, old.shape, strict=True) if size < had]
    common = tuple(slice(min(sizes)) for sizes in zip(old.shape, new.shape, strict=True))
    wrong = np.zeros(old[common].shape, bool)
    wrong.flat[tolerance.mismatches(old[common], new[common])] = True
    for axis in range(wrong.ndim):
        counts = wrong.sum(tuple(each for each in range(wrong.ndim) if each != axis))
        if 0 < len(changed := np.flatnonzero(counts)) < len(counts):
            spread = changed[np.linspace(0, len(changed) - 1, min(_ROWS, len(changed))).astype(int)]
            rows += spread.tolist()
    return rows


def _row_clues(change: Change, reader: Node, rows: list[int]) -> Clues:
    """The index may be an input, that with something added, or a position."""
    graph, offsets = change.before, {0}
    sources = (graph.producer(key) for key in reader.inputs if key is not None and key in graph.values)
    for node in change.neighbours(filter(None, sources))[:16]:
        if family(node) in ("add", "subtract"):
            added = (each for each in marks_of(graph, node) if isinstance(each, int))
            offsets |= {sign * each for each in added for sign in (1, -1)}
    marks: list[Mark] = [row + offset for offset in sorted(offsets, key=abs)[:5] for row in rows]
    is_position = change.varying.isdisjoint(reader.inputs) or not family(reader)
    return Clues(marks, rows[:1] if is_position else ())
