"""What the State panel says of a runner's variables and history."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId, ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.variables import variable_type, variables
from explorer.runtime.history import Exchange, Record
from explorer.runtime.runner import Runner
from explorer.runtime.samples import Sample, Store
from explorer.support.grouping import grouped
from explorer.view.labels import type_label
from explorer.view.queries.slices import Element, first_nonfinite

Side: TypeAlias = Literal["now", "read", "written", "difference"]

_MOST_POINTS = 240


class VariableInfo(Struct):
    name: str
    declared: str
    inferred: str | None
    nodes: list[tuple[NodeId, str]]
    problems: list[str]


class Holding(Struct):
    """A variable after one inference."""

    type: str
    bytes: int
    changed: bool
    nonfinite: bool
    statistics: str


class Moment(Struct):
    count: int  # Of all inferences.
    seconds: float | None
    runtime: str | None
    variables: dict[str, Holding]  # Those that hold anything.
    first_nonfinite: dict[str, int]  # Of variables and outputs.
    origin: str | None  # The first of those. JavaScript would put names such as "495" before it.
    origin_element: Element | None  # None if its values were dropped.


class Point(Struct):
    """A run of inferences: the first, and the extremes within it."""

    inference: int
    bytes: tuple[int, int]
    norm: tuple[float, float] | None
    nonfinite: bool


def variable_infos(graph: Graph) -> list[VariableInfo]:
    problems = grouped((problem.node, problem.message) for problem in graph.problems)
    infos: list[VariableInfo] = []
    for name, variable in variables(graph).items():
        nodes = (*variable.readers, *variable.writers)
        inferred = repr(variable_type(graph, variable)) if graph.inference else None
        ops = [(node, graph.nodes[node].op) for node in nodes]
        texts = list(dict.fromkeys(text for node in nodes for text in problems.get(node, ())))
        infos.append(VariableInfo(name, repr(variable.declared), inferred, ops, texts))
    return infos


def record_at(runner: Runner, inference: int | None) -> Record | None:
    """None asks for the last. So does one that a rewind has taken back."""
    found = [] if inference is None else runner.history[inference : inference + 1]
    return next(iter(found or runner.history[-1:]), None)


def moment(runner: Runner, inference: int | None) -> Moment:
    """With None, what the variables hold now: they may have been set or reset since the last inference."""
    record = record_at(runner, inference)
    exchanges = record.variables if record else {}
    held = {name: _holding(each.written, each.changed) for name, each in exchanges.items()}
    if inference is None:
        state = runner.state.items()
        held = {name: _now(array, exchanges.get(name)) for name, array in state if array is not None}
    origin = first_nonfinite_tensor(runner)
    return Moment(
        count=len(runner.history),
        seconds=record and record.seconds,
        runtime=runner.runtime,
        variables=held,
        first_nonfinite=dict(runner.history.first_nonfinite),
        origin=next(iter(runner.history.first_nonfinite), None),
        origin_element=None if origin is None or origin[2] is None else first_nonfinite(origin[2]),
    )


def first_nonfinite_tensor(runner: Runner) -> tuple[str, int, Array | None] | None:
    """The variable or output in which a NaN or an infinity began: its name, inference and values."""
    for name, inference in runner.history.first_nonfinite.items():
        record = runner.history[inference]
        sample = record.variables[name].written if name in record.variables else record.outputs[name]
        return name, inference, sample.array
    return None


def series(records: Sequence[Record], name: str) -> list[Point]:
    """The variable's size and norm over time, in few enough points to draw. No spike is lost."""
    points: list[Point] = []
    step = max(math.ceil(len(records) / _MOST_POINTS), 1)
    for start in range(0, len(records), step):
        exchanges = (each.variables.get(name) for each in records[start : start + step])
        run = [each.written for each in exchanges if each is not None]
        if run:
            sizes = [sample.nbytes for sample in run]
            norms = [norm for sample in run if (norm := sample.norm) is not None and norm < math.inf]
            norm_range = (min(norms), max(norms)) if norms else None
            nonfinite = any(sample.is_nonfinite for sample in run)
            points.append(Point(start, (min(sizes), max(sizes)), norm_range, nonfinite))
    return points


def statistics(sample: Sample) -> str:
    parts = []
    if sample.minimum is not None:
        parts += [f"{sample.minimum:.4g} to {sample.maximum:.4g}, mean {sample.mean:.3g}"]
    counts = (sample.nans, "NaN"), (sample.infinities, "infinite")
    return ", ".join(parts + [f"{count:,} {what}" for count, what in counts if count])


def last_capture(records: Sequence[Record], graph: Graph, value: ValueId) -> tuple[int, Sample] | None:
    """The latest inference of this graph that kept the value: as an input, an output, or watched.

    Those of other graphs do not count, since a pass may change what a name holds.
    """
    names = graph.values[value].name, *graph.values[value].aliases
    for record in reversed(records):
        for group in (record.watched, record.outputs, record.inputs) if record.graph is graph else ():
            for name in names:
                if name in group:
                    return record.index, group[name]
    return None


def _holding(sample: Sample, changed: bool) -> Holding:
    label = type_label(Type(sample.dtype, Shape(sample.shape)))
    return Holding(label, sample.nbytes, changed, sample.is_nonfinite, statistics(sample))


def _now(array: Array, last: Exchange | None) -> Holding:
    kept = last.written.array if last else None
    if last is not None and kept is array:
        return _holding(last.written, last.changed)
    was_set = last is None or last.written.shape != array.shape
    was_set = was_set or (kept is not None and kept.tobytes() != array.tobytes())
    return _holding(Store(0).sample(array, copy=False), was_set or bool(last and last.changed))
