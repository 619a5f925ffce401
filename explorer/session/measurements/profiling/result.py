"""A profile, and the ways to read it."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

from explorer.ir.graph import Graph
from explorer.ir.provenance import Scope
from explorer.ir.records import Node, NodeId
from explorer.ir.text import aligned, counted
from explorer.ops.places import place_of
from explorer.runtime.inputs import GivenInputs, listing
from explorer.session.measurements import Overlay, TableRow
from explorer.session.measurements.profiling.attribution import heaviest
from explorer.session.measurements.profiling.comparison import Comparison
from explorer.session.measurements.profiling.work import Work
from explorer.session.unfused import Fusion, Unfused, find_unfused
from explorer.support.arguments import user_path
from explorer.support.errors import ExplorerError, UnknownNameError
from explorer.support.grouping import grouped
from explorer.support.saving import replacing

_LISTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Kernel:
    name: str
    op: str
    seconds: float  # The median over the profiled runs.
    spread: tuple[float, float]  # Half of the runs lie between these.
    nodes: Sequence[Node]  # Those that it stands for; for overhead, those that caused it.
    implementation: str
    precision: str
    provider: str
    is_overhead: bool  # A reorder, a conversion or a copy that the runtime inserted.
    fell_back: str  # "CPU" or "f32", if something else was asked for.
    order: int  # Its place in a run.
    _work: Work

    @property
    def flops(self) -> int | None:
        return self._work.flops(self.order)

    @property
    def bytes(self) -> int | None:
        return self._work.bytes(self.order)

    def __repr__(self) -> str:
        return f"<kernel {self.op} '{self.name}': {duration(self.seconds)}>"


class OpTotal(NamedTuple):
    seconds: float
    kernels: Sequence[Kernel]


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    graph: Graph
    runtime: str
    phase: str  # Such as "prompt", if there are several.
    shapes: Mapping[str, tuple[int, ...]]  # Of the inputs.
    runs: Sequence[float]  # Whole inferences, with the profiler off. A profile that was read has none.
    kernels: Sequence[Kernel]  # The slowest first.
    _work: Work
    baseline: "Profile | None" = None
    comparison: Comparison | None = None
    later: Sequence["Profile"] = field(default=())  # The phases after this one.
    inputs: GivenInputs = None  # As they were given, to profile another step on.
    _convert: Callable[[Graph, NodeId], Any] | None = None

    @property
    def seconds(self) -> float:
        """One inference: the median with the profiler off, or if that is not known, the kernels' sum."""
        return quartiles(self.runs)[1] if self.runs else self.kernel_seconds

    @property
    def spread(self) -> tuple[float, float]:
        low, _, high = quartiles(self.runs or [self.seconds])
        return low, high

    @property
    def kernel_seconds(self) -> float:
        return sum(each.seconds for each in self.kernels)

    @property
    def attributed(self) -> float:
        """The share of the kernels' time that belongs to nodes of the graph."""
        return sum(each.seconds for each in self.kernels if each.nodes) / (self.kernel_seconds or 1)

    @property
    def phases(self) -> dict[str, "Profile"]:
        return {each.phase: each for each in (self, *self.later)}

    @property
    def token(self) -> "Profile":
        """For a stateful model, the inference after the prompt."""
        if not self.later:
            raise UnknownNameError(f"{self.graph.header.title} has no state, so it was profiled on one input")
        return self.later[0]

    @property
    def peak_bytes(self) -> int | None:
        """The most activations that are live at once, if no kernel works in place."""
        return self._work.peak and self._work.peak[0]

    @property
    def peak_kernel(self) -> Kernel | None:
        peak = self._work.peak
        return next((each for each in self.kernels if peak and each.order == peak[1]), None)

    @cached_property
    def unfused(self) -> list[Unfused]:
        """The places that repeat what became one kernel elsewhere, but did not."""
        own = (
            Fusion(each.op, [node.id for node in each.nodes]) for each in self.kernels if not each.is_overhead
        )
        found, convert = find_unfused(self.graph, own), self._convert
        return [each.with_nodes(partial(convert, self.graph)) for each in found] if convert else found

    @property
    def input_texts(self) -> list[str]:
        return [f"{name} {'×'.join(map(str, shape)) or 'scalar'}" for name, shape in self.shapes.items()]

    @property
    def comparison_text(self) -> str | None:
        if self.comparison is None or self.baseline is None:
            return None
        told = repr(self.comparison)
        return f"{told[0].upper()}{told[1:]}; the baseline takes {duration(self.baseline.seconds)}."

    @cached_property
    def scopes(self) -> dict[NodeId, Scope]:
        """Of the kernels' nodes. One that has none, as a quantiser's, takes that of another in its kernel."""
        found: dict[NodeId, Scope] = {}
        for kernel in sorted(self.kernels, key=lambda each: each.is_overhead):
            own = {node.id: place_of(self.graph, self.graph.nodes[node.id]).scope for node in kernel.nodes}
            shared = next(filter(None, reversed(own.values())), ())
            found |= {key: scope or shared for key, scope in own.items() if key not in found}
        return found

    def main_nodes(self, kernel: Kernel) -> list[Node]:
        """Those that take the kernel's time."""
        return heaviest([self.graph.nodes[node.id] for node in kernel.nodes])

    def place(self, kernel: Kernel) -> str:
        """The module that it is in, or else a name."""
        if not (main := self.main_nodes(kernel)):
            return kernel.name
        return "/".join(self.scopes[main[0].id]) or self.graph.name_of(main[0])

    def by_node(self) -> dict[NodeId, float]:
        """A kernel's time goes to its heaviest nodes: to a Conv, not to the ReLU that is fused with it."""
        found = defaultdict[NodeId, float](float)
        for kernel in self.kernels:
            for node in (nodes := self.main_nodes(kernel)):
                found[node.id] += kernel.seconds / len(nodes)
        return dict(found)

    def by_scope(self) -> dict[Scope, float]:
        """The slowest first. Each scope includes those inside it, and `()` is the whole."""
        found = defaultdict[Scope, float](float)
        for key, seconds in self.by_node().items():
            scope = self.scopes[key]
            for depth in range(1, len(scope) + 1):
                found[scope[:depth]] += seconds
        return {(): self.kernel_seconds} | dict(sorted(found.items(), key=lambda item: -item[1]))

    def by_op(self) -> dict[str, OpTotal]:
        """By the kernels' op, the slowest first."""
        groups = grouped((each.op, each) for each in self.kernels)
        totals = {
            op: OpTotal(sum(each.seconds for each in kernels), kernels) for op, kernels in groups.items()
        }
        return dict(sorted(totals.items(), key=lambda item: -item[1].seconds))

    def overlay(self) -> Overlay:
        return Overlay(f"Time, {self.phase}" if self.phase else "Time", self.by_node(), "s")

    def table(self) -> tuple[str, list[TableRow]]:
        rows = [
            TableRow(
                each.op, each.name, duration(each.seconds), [self.graph.nodes[node.id] for node in each.nodes]
            )
            for each in self.kernels[:_LISTED]
        ]
        return f"{self._heading()}. The slowest kernels:", rows

    def with_nodes(self, convert: Callable[[Graph, NodeId], Any]) -> Self:
        """The same, with other objects for its nodes. They must have an `id`."""
        kernels = [
            replace(each, nodes=[convert(self.graph, node.id) for node in each.nodes])
            for each in self.kernels
        ]
        baseline, later = (
            self.baseline and self.baseline.with_nodes(convert),
            [each.with_nodes(convert) for each in self.later],
        )
        return replace(self, kernels=kernels, baseline=baseline, later=later, _convert=convert)

    def to_dict(self) -> dict[str, Any]:
        """As JSON can hold it."""
        told = "runtime", "phase", "seconds", "spread", "kernel_seconds", "attributed", "peak_bytes"
        of_kernels = (
            "name", "op", "seconds", "spread", "implementation", "precision", "provider", "is_overhead",
            "fell_back", "flops", "bytes",
        )  # fmt: skip
        comparison = self.comparison and {
            key: None if each == float("inf") else each for key, each in self.comparison._asdict().items()
        }
        return {
            **{name: getattr(self, name) for name in told},
            "inputs": dict(self.shapes),
            "kernels": [
                {name: getattr(each, name) for name in of_kernels} | {"nodes": self._names(each)}
                for each in self.kernels
            ],
            "scopes": {"/".join(scope): seconds for scope, seconds in self.by_scope().items()},
            "unfused": [*map(repr, self.unfused)],
            "comparison": comparison,
            "baseline": self.baseline and self.baseline.to_dict(),
            "later": [each.to_dict() for each in self.later],
        }

    def export(self, path: str | os.PathLike[str]) -> None:
        """A Chrome trace, for Perfetto: the kernels' medians end to end, under their modules."""
        target = user_path(path)
        profiles = [*self.phases.values(), *(each.baseline for each in self.phases.values() if each.baseline)]
        events = [
            event
            for track, each in enumerate(profiles)
            for event in each._events(track, track >= len(self.phases))
        ]
        try:
            with replacing(target) as (file,):
                file.write(json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}).encode())
        except OSError as error:
            raise ExplorerError(f"{target}: cannot be written: {error.strerror or error}") from error

    def __repr__(self) -> str:
        return "\n\n".join("\n".join(each._lines()) for each in self.phases.values())

    def _heading(self) -> str:
        low, high = self.spread
        spread = f" ({duration(low)} to {duration(high)} in half of {len(self.runs):,} runs)" * (low < high)
        return f"{self.phase}: " * bool(self.phase) + f"{duration(self.seconds)}{spread} on {self.runtime}"

    def _lines(self) -> Iterator[str]:
        yield self._heading()
        if shapes := self.input_texts:
            yield f"inputs: {listing(shapes, most=4)}"
        yield from filter(None, [self.comparison_text])
        total = self.kernel_seconds or 1
        parts = {
            "overhead": [each for each in self.kernels if each.is_overhead],
            **{
                f"fell back to {to}": [each for each in self.kernels if each.fell_back == to]
                for to in ("CPU", "f32")
            },
            "not attributed": [each for each in self.kernels if not each.nodes],
        }
        shares = (
            f"; {name}: {len(part):,}, {sum(each.seconds for each in part) / total:.1%}"
            for name, part in parts.items()
            if part
        )
        yield f"{counted(len(self.kernels), 'kernel')} take {duration(self.kernel_seconds)}{''.join(shares)}"
        rows = [("time", "share", "kernel", "precision", "where")]
        rows += [
            (
                duration(each.seconds),
                f"{each.seconds / total:.1%}",
                each.op,
                each.precision,
                self._where(each),
            )
            for each in self.kernels[:_LISTED]
        ]
        yield from aligned(rows)
        yield from map(repr, self.unfused[:3])

    def _where(self, kernel: Kernel) -> str:
        place, ops = self.place(kernel), [*dict.fromkeys(node.op for node in kernel.nodes)]
        if kernel.is_overhead or not ops:
            return f"overhead of {place}" if ops else place
        return f"{place}: {' + '.join(ops[:5])}{' + …' * (len(ops) > 5)}"

    def _names(self, kernel: Kernel) -> list[str]:
        return [self.graph.name_of(self.graph.nodes[node.id]) for node in kernel.nodes]

    def _events(self, track: int, is_baseline: bool) -> Iterator[dict[str, Any]]:
        on = {"pid": 0, "tid": track}
        title = " ".join(filter(None, ("baseline" * is_baseline, self.phase))) or self.graph.header.title
        yield {**on, "ph": "M", "name": "thread_name", "args": {"name": title}}
        now, opened = 0, list[dict[str, Any]]()  # In nanoseconds, so that events nest exactly.
        for kernel in sorted(self.kernels, key=lambda each: each.order):
            scope = next((self.scopes[node.id] for node in self.main_nodes(kernel)), ())
            while [each["name"] for each in opened] != [*scope[: len(opened)]]:
                yield {**opened.pop(), "ph": "E", "ts": now / 1e3}
            for level in scope[len(opened) :]:
                opened.append({**on, "ph": "B", "cat": "module", "name": level, "ts": now / 1e3})
                yield opened[-1]
            told = {
                "kernel": kernel.name,
                "nodes": self._names(kernel),
                "implementation": kernel.implementation,
            }
            length, kind = round(kernel.seconds * 1e9), "overhead" if kernel.is_overhead else "kernel"
            yield {
                **on,
                "ph": "X",
                "cat": kind,
                "name": kernel.op,
                "ts": now / 1e3,
                "dur": length / 1e3,
                "args": told,
            }
            now += length
        yield from ({**each, "ph": "E", "ts": now / 1e3} for each in reversed(opened))


def quartiles(seconds: Sequence[float]) -> tuple[float, float, float]:
    ordered, last = sorted(seconds), len(seconds) - 1
    low, middle, high = (
        (ordered[last * part // 4] + ordered[-(-last * part // 4)]) / 2 for part in (1, 2, 3)
    )
    return low, middle, high


def duration(seconds: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 * size else f"{seconds / size:,.0f} {unit}"
    return f"{seconds * 1e6:.3g} µs"
