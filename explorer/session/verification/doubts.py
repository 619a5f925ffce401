"""Reasons to think that a step which agreed on every probe may yet differ, with clues to where."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ops.meaning import meaning
from explorer.runtime.errors import RunError
from explorer.runtime.inputs import input_names
from explorer.runtime.program import Program, Settings
from explorer.session.verification.change import Change, has_thresholds, marks_of
from explorer.session.verification.flow import COMPARISONS, LIMITS, family, is_lookup
from explorer.session.verification.probes import Clues
from explorer.session.verification.region import is_fixed
from explorer.session.verification.sides import Captured
from explorer.session.verification.tolerance import Tolerance
from explorer.session.verification.values import Mark
from explorer.shapes.infer import infer
from explorer.shapes.required import required_sizes
from explorer.support.errors import WeightsError

_LEAST_LIMIT, _NO_LIMIT = 4, 1 << 20  # A larger number stands for no limit at all.
_ROWS = 6  # Of a table, that are looked for.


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
    for node in change.neighbours(
        [
            *change.old,
            *(each for new in change.new for each in map(change.after.producer, new.inputs) if each),
        ]
    ):
        if has_thresholds(node):
            marks += marks_of(graph, node)
        if _limits_size(change, node) or family(node) in ("subtract", "divide"):
            sizes |= _limits(graph, node)
    return Clues(list(dict.fromkeys(marks))[:96], sorted(sizes))


def may_hold_elements(graph: Graph, keys: Sequence[ValueId]) -> list[ValueId]:
    """Of values that were always empty or NaN, those that need not be."""
    sources = {key: graph.producer(key) for key in keys if not is_fixed(graph, key)}
    keys = [
        key for key, node in sources.items() if node is None or graph.reads(node) or key in graph.main.inputs
    ]
    inferred = infer(graph) if keys else graph
    return [key for key in keys if 0 not in (inferred.type(key).shape or ())]


def is_made_up_for(change: Change, wrong: Sequence[ValueId]) -> bool:
    """Whether each value leads to another changed node, as when a scale or a transpose is moved along."""
    graph, changed = change.after, {node.id for node in change.new}
    feeding, waiting = set(), [key for node in change.new for key in graph.reads(node)]
    while waiting:
        if (key := waiting.pop()) not in feeding:
            feeding.add(key)
            if (node := graph.producer(key)) is not None and node.id not in changed:
                waiting += graph.reads(node)
    return feeding.issuperset(wrong)


def narrowed_inputs(before: Graph, after: Graph) -> Iterator[Doubt]:
    taken = input_names(after)
    for key in before.required_inputs:
        name, old = before.values[key].name, before.type(key)
        new = after.type(taken[name]) if name in taken else old
        if new.shape is None or new.shape == old.shape:
            continue
        shape = (
            old.shape
            if old.shape and len(old.shape) == len(new.shape)
            else [dims.UNKNOWN_DIM] * len(new.shape)
        )
        for axis, (was, now) in enumerate(zip(shape, new.shape, strict=True)):
            (least, most), (low, high) = dims.bounds(was), dims.bounds(now)
            is_narrower = low > max(least, 1) or (high is not None and (most is None or high < most))
            if is_narrower and required_sizes(before).get(dims.symbol_name(was) or f"{name}_{axis}") != now:
                clues = Clues(sizes=[high or 0])
                yield Doubt(Severity.FIRM, f"'{name}' now takes only {new}, not {old}", name, clues)


def size_limits(change: Change, captured: Captured, reach: int) -> Iterator[Doubt]:
    """A slice or comparison that only one side has may do nothing until sizes exceed its constant."""
    sides = (change.before, change.old), (change.after, change.new)
    found = [
        {
            (limit, node.id): node
            for node in nodes
            if _limits_size(change, node)
            for limit in _limits(graph, node)
        }
        for graph, nodes in sides
    ]
    for own, other in found, found[::-1]:
        shared = {limit for limit, _ in other}
        for (limit, _), node in own.items():
            if limit not in shared and reach and node.id not in change.before.nodes:
                # What it meets may be a fraction of an input's size.
                yield Doubt(Severity.STRONG, clues=Clues([limit], [limit, 4 * limit, 16 * limit]))
            if limit not in shared and _stays_below(change, node, limit, captured, reach):
                reason = f"{node.label} may act only at sizes above {limit:,}, which were not tried"
                weight = Severity.UNTRIED if limit >= reach else Severity.SLIGHT
                yield Doubt(weight, reason, clues=Clues([limit], [limit, 4 * limit]))


def _limits_size(change: Change, node: Node) -> bool:
    if family(node) in COMPARISONS or family(node) in LIMITS:
        return change.varying.isdisjoint(node.inputs)
    return family(node) in ("slice", "strided_slice", "triangle", "top_k")


def _limits(graph: Graph, node: Node) -> set[int]:
    numbers = (abs(each) for each in marks_of(graph, node) if not isinstance(each, str))
    return {int(each) for each in numbers if _LEAST_LIMIT <= each < _NO_LIMIT}


def _stays_below(change: Change, node: Node, limit: int, captured: Captured, reach: int) -> bool:
    """Whether a size that the node meets is free to vary, yet never passed the limit."""
    key = next((key for key in node.inputs if key in captured[0].values), None)
    if key is None or not all(isinstance(each.values[key], np.ndarray) for each in captured):
        return 0 < reach <= limit
    arrays = [each.values[key] for each in captured]
    if family(node) in COMPARISONS or family(node) in LIMITS:
        return (
            not any(np.any(each > limit) for each in arrays) and len({each.tobytes() for each in arrays}) > 1
        )
    if key != node.inputs[0]:
        return 0 < reach <= limit
    axes = zip(*(each.shape for each in arrays), strict=False)
    return any(len(set(sizes)) > 1 and max(sizes) <= limit for sizes in axes)


def changed_windows(change: Change) -> Iterator[Doubt]:
    """Rounding or padding that a pool or convolution does otherwise shows only at some remainders."""
    for new in change.new:
        old = change.before.nodes.get(new.id) or _old_producer(change, new)
        is_window = (
            meaning(new.kind).category == "pool" or "convolution" in family(new) or family(new) == "resize"
        )
        if old and is_window and old.inputs == new.inputs and old.attrs != new.attrs:
            yield Doubt(Severity.STRONG if _rounding(old) != _rounding(new) else Severity.SLIGHT)
            return


def _rounding(node: Node) -> object:
    return bool(node.attrs.get("ceil_mode")), node.attrs.get("rounding_type"), node.attrs.get("nearest_mode")


def changed_tables(change: Change, tolerance: Tolerance, settings: Settings) -> Iterator[Doubt]:
    """A table of which inputs pick only a part, and which differs in some rows."""
    before, after = change.before, change.after
    for new in _table_readers(change):
        old = before.nodes.get(new.id) or _old_producer(change, new)
        for was, now in zip(old.inputs if old else (), new.inputs, strict=False):
            if was is None or now is None or not (is_fixed(before, was) and is_fixed(after, now)):
                continue
            if family(new) and now != new.inputs[0]:
                continue
            with suppress(RunError, WeightsError):
                if rows := _changed_rows(change, was, now, tolerance, settings):
                    name = before.values[was].name
                    reason = (
                        f"the table '{name}' differs at index {rows[0]:,}, which no input was found to read"
                    )
                    yield Doubt(Severity.FIRM, reason, name, _row_clues(change, new, rows))


def _table_readers(change: Change) -> Iterator[Node]:
    """The look-ups and slices of constants that changed, or that read what did."""
    graph, waiting, seen = change.after, list(change.new), set()
    while waiting:
        node = waiting.pop()
        if node.id in seen:
            continue
        seen.add(node.id)
        results = [key for key in node.outputs if key is not None]
        if results and is_fixed(graph, results[0]):
            waiting += (graph.nodes[each] for key in results for each in graph.users(key))
        elif is_lookup(node) or family(node) in ("slice", "strided_slice"):
            yield node


def _old_producer(change: Change, new: Node) -> Node | None:
    """The node that made its result, or else one that is gone and read what it reads."""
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
    sources = [
        each
        for key in reader.inputs
        if key is not None and key in graph.values and (each := graph.producer(key))
    ]
    for node in change.neighbours(sources)[:16]:
        if family(node) in ("add", "subtract"):
            offsets |= {
                sign * each for each in marks_of(graph, node) if isinstance(each, int) for sign in (1, -1)
            }
    marks: list[Mark] = [row + offset for offset in sorted(offsets, key=abs)[:5] for row in rows]
    is_position = change.varying.isdisjoint(reader.inputs) or not family(reader)
    return Clues(marks, rows[:1] if is_position else ())
