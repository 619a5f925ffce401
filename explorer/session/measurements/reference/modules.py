"""Measuring a graph against the eager model that it was exported from, module by module."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

import numpy as np

from explorer.ir.dtypes import Array
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape
from explorer.ops.meaning import meaning
from explorer.runtime.distance import ROUNDING, Distance
from explorer.runtime.eager import Call, Eager, Side
from explorer.runtime.errors import RunError
from explorer.runtime.executor import Executor
from explorer.runtime.inputs import Feed
from explorer.session.measurements.capture import varying_values
from explorer.session.measurements.errors import LayerError
from explorer.session.measurements.reference.blame import Blame, blame
from explorer.session.measurements.reference.borders import Borders
from explorer.session.measurements.reference.following import Follower
from explorer.session.measurements.reference.matcher import Match
from explorer.session.measurements.reference.result import ReferenceErrors
from explorer.support.walking import reachable

_BLAMED = 5  # For so many of the worst in an inference, the very node and line are looked for.
_STANDS_OUT = 10.0  # Times the usual own error.


@dataclass
class _Row:
    blame: Blame
    local: Distance = field(default_factory=Distance)
    total: Distance = field(default_factory=Distance)
    worst: float = 0.0


def measure_modules(executor: Executor, eager: Eager, feeds: Iterable[Feed]) -> ReferenceErrors:
    graph, rows, state = executor.graph, dict[ValueId, _Row](), dict[str, Array]()
    with eager.borrowed():
        for feed in feeds:
            written = _measure(executor, eager, feed, state, rows)
            state = {**state, **written} if eager.has_state else {}
    layers = []
    for node in graph.order():
        for key in filter(rows.__contains__, node.results):
            row, call = rows[key], rows[key].blame.call
            origin: dict[str, Any] = {"module": call.path, "module_class": call.class_name}
            origin |= {"source": row.blame.line, "note": row.blame.note}
            layers.append(LayerError.of(graph, row.blame.node, key, row.local, row.total, **origin))
    values = {key: row.total.error for key, row in rows.items() if row.total.count}
    computed = (key for key in graph.main.outputs if key not in graph.main.inputs and not graph.constant(key))
    unmatched = [graph.values[key].name for key in computed if key not in rows]
    if not layers:
        raise RunError(f"{graph.header.title} has no tensor like any of the reference's; is it its export?")
    return ReferenceErrors(graph, values, layers, unmatched=unmatched)


def _measure(
    executor: Executor, eager: Eager, feed: Feed, state: Mapping[str, Array], rows: dict[ValueId, _Row]
) -> Mapping[str, Array]:
    """Add one inference to the rows. Returns what the graph's variables were given."""
    graph, calls = executor.graph, list[Call]()
    inputs = {graph.values[key].name: feed[key] for key in _arguments(executor) if key in feed}

    def note_call(call: Call, side: Side, _: object) -> None:
        if side == "input":
            calls.append(call)

    eager.run(inputs, note_call)
    borders, failure, written = Borders(graph, eager.names, calls), None, dict[str, Array]()
    try:
        turn = executor.infer(feed, state, borders.watched)
        values, written = turn.values, turn.written
    except RunError as error:
        if type(error) is not RunError or executor.slots:
            raise
        values, failure = _until_failure(executor, feed, borders.watched, error)
    values = {key: each for key, each in values.items() if isinstance(each, np.ndarray)}
    follower = Follower(eager, borders, inputs, values)
    matches, misfits = follower.follow()
    misfits, spoilt = _true_misfits(follower, matches, misfits)

    worst: dict[ValueId, Match] = {}
    for match in (*matches, *misfits):
        if match not in spoilt and match.value not in graph.main.inputs and graph.producer(match.value):
            held = worst.setdefault(match.value, match)
            if match.maker.path not in borders.with_nodes and match.local.error > max(
                held.local.error, ROUNDING
            ):
                worst[match.value] = match
    ranked = sorted(worst.values(), key=lambda each: -each.local.error)
    culprits = [each for each in ranked[:_BLAMED] if not each.is_exact]
    for match, found in blame(executor, follower, matches, ranked, culprits).items():
        row = rows.setdefault(match.value, _Row(found))
        if match.local.error > row.worst:
            row.blame, row.worst = found, match.local.error
        row.local.join(match.local)
    for match in misfits:
        theirs, ours = Shape(match.shape), Shape(values[match.value].shape)
        row = rows[match.value]
        row.blame, row.total.is_broken = (
            row.blame._replace(note=f"its shape is {ours!r}, not {theirs!r}"),
            True,
        )
    if failure is not None:
        node, cause = failure
        path = (borders.modules[node.id] or ("",))[-1]
        call = next((each for each in calls if each.path == path), calls[0])
        broken = Distance(count=1, is_broken=True)
        found = Blame(node, call, follower.line_of(node) or call.line, f"the export fails here: {cause}")
        rows[node.results[0]] = _Row(found, broken, replace(broken), math.inf)
    measured = [each for each in worst.values() if each not in misfits]
    follower.replay(measured, set(measured), lambda each: rows[each.value].total, keep_state=True)
    return written


def _arguments(executor: Executor) -> list[ValueId]:
    """The inputs, but for those that only reorder state, as a beam's index does. The eager model has none."""
    graph, reads = executor.graph, {key for slot in executor.slots.values() for key in slot.reads}

    def reorders(node: Node) -> bool:
        return meaning(node.kind).family == "gather" and node.inputs[0] in reads

    return [
        key for key in graph.main.inputs if not (graph.users(key) and all(map(reorders, graph.readers(key))))
    ]


def _true_misfits(
    follower: Follower, matches: Sequence[Match], misfits: Sequence[Match]
) -> tuple[list[Match], set[Match]]:
    """Those after which the two do not agree again, and the matches that got wrong inputs from them.

    The others are shapes that an optimiser changed on the way.
    """
    graph, matched = follower.borders.graph, {each.value for each in matches}
    limit = max(ROUNDING, _STANDS_OUT * median([each.local.error for each in matches] or [0]))
    found, spoilt, downstream = [], set[Match](), set[ValueId]()

    def made_of(value: ValueId) -> list[ValueId]:
        made = (key for reader in graph.readers(value) for key in graph.lifted(reader).results)
        return [key for key in made if key not in matched]

    for misfit, after in follower.next_matches(misfits, matches).items():
        is_rearranged = math.prod(misfit.shape) == follower.values[misfit.value].size
        is_mended = any(is_rearranged or each.local.error <= limit for each in after)
        if misfit.value not in downstream and (graph.is_output(misfit.value) or not is_mended):
            found.append(misfit)
            spoilt.update(each for each in after if not each.is_exact)
            downstream.update(reachable([misfit.value], made_of))
    return found, spoilt


def _until_failure(
    executor: Executor, feed: Feed, watched: Sequence[ValueId], error: RunError
) -> tuple[Feed, tuple[Node, str]]:
    """What can be computed before the first node that fails, with that node and the runtime's words."""
    graph, wanted = executor.graph, set(watched)
    nodes = [node for node in graph.order() if node.results and node.inputs]
    known, errors = dict(feed), dict[int, RunError]()
    done = 0

    def fails(last: int) -> bool:
        nonlocal done
        part = nodes[done : last + 1]
        later = {key for node in nodes[last + 1 :] for key in graph.reads(node)}
        ends = [
            key
            for node in part
            for key in node.results
            if key in wanted or key in later or graph.is_output(key)
        ]
        try:
            known.update(executor.compute(known, [key for key in ends if key in varying]))
        except RunError as failure:
            errors[last] = failure
            return True
        done = last + 1
        return False

    varying = set(varying_values(graph))
    if (first := bisect_left(range(len(nodes)), True, key=fails)) not in errors:
        raise error
    cause = str(errors[first]).removeprefix(f"{graph.header.title} cannot be run: ")
    return {key: each for key, each in known.items() if key in wanted}, (nodes[first], cause)
