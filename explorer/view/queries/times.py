"""What the Profile panel says of a profile."""

from msgspec import Struct

from explorer.ir.provenance import Scope
from explorer.ir.records import NodeId
from explorer.session.measurements.profiling.result import Kernel, Profile
from explorer.support.grouping import grouped

_SMALLEST = 0.002  # The least share of the time for which a module gets a bar.


class KernelRow(Struct, omit_defaults=True):
    name: str
    op: str
    place: str
    ops: str  # Those of its nodes.
    seconds: float
    spread: tuple[float, float]
    nodes: list[NodeId]
    how: str  # Its implementation, precision and provider.
    flops: int | None
    bytes: int | None
    is_overhead: bool = False
    fell_back: str = ""
    is_peak: bool = False  # The most activations are live while it runs.


class ModuleBar(Struct):
    name: str
    seconds: float
    nodes: list[NodeId]  # Those with time that are in none of its parts.
    parts: list["ModuleBar"]  # In the order in which they run.


class Apart(Struct):
    """A repeated block that did not fuse."""

    heading: str
    reason: str
    nodes: list[NodeId]
    culprit: NodeId | None


class Times(Struct):
    phase: str
    runtime: str
    seconds: float
    spread: tuple[float, float]
    runs: int
    inputs: list[str]
    verdict: str | None
    comparison: str | None
    peak_bytes: int | None
    kernels: list[KernelRow]
    modules: ModuleBar
    unfused: list[Apart]


def times(profile: Profile) -> Times:
    peak, comparison = profile.peak_kernel, profile.comparison
    return Times(
        phase=profile.phase,
        runtime=profile.runtime,
        seconds=profile.seconds,
        spread=profile.spread,
        runs=len(profile.runs),
        inputs=profile.input_texts,
        verdict=comparison and comparison.verdict,
        comparison=profile.comparison_text,
        peak_bytes=profile.peak_bytes,
        kernels=[_row(profile, each, each is peak) for each in profile.kernels],
        modules=_modules(profile),
        unfused=[
            Apart(
                f"{each.fused:,} of {each.total:,} became {each.op}",
                f"In {each.place}, {each.reason}.",
                [node.id for node in each.nodes],
                each.differences[0].node.id if each.differences else None,
            )
            for each in profile.unfused
        ],
    )


def _row(profile: Profile, kernel: Kernel, is_peak: bool) -> KernelRow:
    main = [node.id for node in profile.main_nodes(kernel)]
    nodes = [*dict.fromkeys([*main, *(node.id for node in kernel.nodes)])]
    told = kernel.implementation * (kernel.implementation != kernel.op), kernel.precision, kernel.provider
    ops = " + ".join(dict.fromkeys(node.op for node in kernel.nodes))
    return KernelRow(
        *(kernel.name, kernel.op, profile.place(kernel), ops, kernel.seconds, kernel.spread, nodes),
        *(" · ".join(filter(None, told)), kernel.flops, kernel.bytes, kernel.is_overhead, kernel.fell_back),
        is_peak,
    )


def _levels(scope: Scope) -> Scope:
    """A list is a level of its own, above its items."""
    return tuple(part for level in scope for part in level.split("."))


def _modules(profile: Profile) -> ModuleBar:
    graph, seconds = profile.graph, profile.by_node()
    scopes = [(_levels(profile.scopes[node.id]), node.id) for node in graph.walk() if node.id in seconds]
    least = _SMALLEST * profile.kernel_seconds

    def bar(name: str, members: list[tuple[Scope, NodeId]], depth: int) -> ModuleBar:
        inner = grouped((each[0][depth], each) for each in members if len(each[0]) > depth)
        large = {level: own for level, own in inner.items() if sum(seconds[key] for _, key in own) >= least}
        rest = [key for scope, key in members if len(scope) <= depth or scope[depth] not in large]
        parts = [bar(level, own, depth + 1) for level, own in large.items()]
        return ModuleBar(name, sum(seconds[key] for _, key in members), rest, parts)

    return bar("all", scopes, 0)
