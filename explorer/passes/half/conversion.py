"""The pass that converts a model to half precision."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import ml_dtypes

from explorer.ir.dtypes import HALVES, DType, dtype_name, is_named
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId
from explorer.ir.text import counted
from explorer.ops.meaning import family
from explorer.passes.base import graph_pass
from explorer.passes.half.extents import Extents
from explorer.passes.half.floats import Floats, float_types
from explorer.passes.half.retyping import Retyping
from explorer.passes.half.search import choose
from explorer.passes.half.sizes import fragile_sizing
from explorer.passes.half.trials import Reference
from explorer.passes.half.units import Units
from explorer.passes.library.control_flow import inline_functions
from explorer.passes.rewriter import Rewriter
from explorer.runtime.evaluator import WorkerEvaluator
from explorer.runtime.executor import Executor
from explorer.runtime.inputs import GivenInputs, input_sequence
from explorer.runtime.program import Settings
from explorer.runtime.runner import generated_inputs
from explorer.shapes.infer import infer
from explorer.support.errors import ExplorerError


@graph_pass(needs_shapes=True, changes_results=True, only_if_listed=True)
def convert_precision(
    rewriter: Rewriter, *, dtype: str = "f16", inputs: GivenInputs = None, tolerance: float = 1e-2
) -> None:
    """Convert to f16 or bf16, keeping in f32 the fewest nodes that hold the tolerance on the inputs.

    The error is the worst relative one of any output, with every tensor rounded. The model's inputs and
    outputs keep their types.
    """
    half = _half_named(dtype)
    if not 0 <= tolerance < math.inf:
        raise ExplorerError(f"tolerance is a relative error such as 1e-2, not {tolerance!r}")
    if rewriter.emit.spell(rewriter.graph, "cast", {"to": half}) is None:
        raise ExplorerError(f"the model's opset is too old to have {dtype_name(half)}")
    evaluator = rewriter.evaluator
    settings = evaluator.settings if isinstance(evaluator, WorkerEvaluator) else Settings()
    inferences = input_sequence(rewriter.start, inputs) or [generated_inputs(rewriter.start, settings)]
    floats = _prepared(rewriter)
    reference = Reference(floats.graph, inferences, settings)
    sizing = fragile_sizing(floats, half, settings)
    units = Units(floats, half, lambda key: rewriter.is_shown(key) or key not in rewriter.start.nodes, sizing)
    conversion = _Conversion(rewriter, units, reference, "generated" if inputs is None else "the given")
    if not units.all:
        return conversion.give_up(f"no node in f32 can compute in {dtype_name(half)}")

    @cache
    def extents() -> Extents:
        return Extents(floats).measure(inferences, settings)

    # Where rounding is spelt in arithmetic, compiling a trial that is bound to fail costs more than a look.
    is_hopeful = settings.backend(floats.graph).keeps_casts or not _troubles(units, extents())
    if is_hopeful and conversion.error({}) <= tolerance:
        return conversion.finish({})
    cannot = f"a tolerance of {tolerance:g} cannot be met in {dtype_name(half)}"
    if tolerance < (finest := reference.resolution(half)):
        raise ExplorerError(f"{cannot}: rounding an output just once makes an error of {finest:.2g}")
    troubles = _troubles(units, extents())
    suspects = [key for key in units.all if key in troubles]
    choice = choose(units, reference, suspects, tolerance, extents().elements * len(inferences))
    if choice.error > tolerance:
        raise ExplorerError(f"{cannot}: two runs in f32 already differ by {choice.error:.2g}")
    if len(choice.kept) == len(units.all):
        if half not in floats.own_halves:
            raise ExplorerError(f"{cannot}: every node would have to stay in f32")
        return conversion.give_up("the tolerance needs every node that is still in f32")
    reasons = {key: _reason(troubles.get(key), error, half) for key, error in choice.kept.items()}
    if (error := conversion.error(reasons)) > tolerance:
        raise ExplorerError(f"{cannot}: the best conversion that was found has an error of {error:.2g}")
    return conversion.finish(reasons)


class _Conversion:
    def __init__(self, rewriter: Rewriter, units: Units, reference: Reference, source: str) -> None:
        self._rewriter, self._units, self._reference, self._source = rewriter, units, reference, source
        self._error = math.nan

    def error(self, kept: Mapping[NodeId, str]) -> float:
        """Of the very graph that would be saved."""
        scratch = Rewriter(self._units.floats.graph)
        with scratch.rewrite(""):
            Retyping(scratch, self._units, kept).apply()
        with Executor(infer(scratch.graph.freeze()), self._reference.settings) as executor:
            self._error = self._reference.error(executor)
        return self._error

    def finish(self, kept: Mapping[NodeId, str]) -> None:
        """First a rewrite for each node that stays, so that every rewrite leaves a graph that runs."""
        rewriter, units, graph = self._rewriter, self._units, self._units.floats.graph
        staying = units.pinned | {key: kept[unit] for key, unit in units.unit.items() if unit in kept}
        for node in (node for node in graph.walk() if node.id in staying):
            types = float_types(node.kind.dialect)
            with rewriter.rewrite(f"it stays in f32: {staying[node.id]}", node, prune=False):
                rewriter.put_node(node.id, types.kept_wide(node) if types else node)
        count, name = len(units.ports.keys() - staying.keys()), dtype_name(units.dtype)
        reason = (
            f"{counted(count, 'node')} now in {name}, {len(staying):,} left in f32: "
            f"with every tensor rounded, the error is {self._error:.2g} on {self._source} inputs"
        )
        untried = [(node, self._untaken(node, way)) for node, way in self._reference.one_sided]
        untried = [(node, body) for node, body in untried if self._has_units(node, body)]
        if untried:
            reason += f", which leave a branch of {counted(len(untried), 'If')} untried"
        with rewriter.rewrite(reason):
            Retyping(rewriter, units, kept).apply()
        for node, body in untried:
            rewriter.decline(node, f"no input takes its {body}, so that was converted without a check")

    def give_up(self, reason: str) -> None:
        self._rewriter.take_back(0, 0)
        self._rewriter.decline(None, reason)

    def _untaken(self, node: Node, way: bool) -> str:
        return self._rewriter.emit.branch(self._units.floats.graph, node, not way).body

    def _has_units(self, node: Node, body: str) -> bool:
        return any(each.id in self._units.ports for each in self._units.floats.graph.walk(node.bodies[body]))


def _half_named(given: Any) -> DType:
    for half in HALVES.values():
        if is_named(half, given):
            return half
    raise ExplorerError(f"dtype is 'f16' or 'bf16', not {given!r}")


def _prepared(rewriter: Rewriter) -> Floats:
    """A function has no types of its own, and a cast to another tensor's type would follow that tensor."""
    inline_functions.function(rewriter)
    floats = Floats(_inferred(rewriter))
    for node in [node for node in floats.graph.walk() if family(node) == "cast_like"]:
        if (made := floats.dtype(node.outputs[0])) is not None:
            with rewriter.rewrite("it is to keep its type when the other tensor changes", node):
                rewriter.replace(node, "cast", node.inputs[:1], to=made)
    rewriter.at = None  # What fails from here on is no one node's fault.
    return Floats(_inferred(rewriter))


def _inferred(rewriter: Rewriter) -> Graph:
    return infer(rewriter.graph.freeze()) if rewriter.rewrites else rewriter.start


def _troubles(units: Units, extents: Extents) -> dict[NodeId, str]:
    """For each unit that touches a tensor which the type cannot hold, what is wrong with that."""
    graph, dtype, found = units.floats.graph, units.dtype, {}
    limits, name = ml_dtypes.finfo(dtype), dtype_name(dtype)
    for key, extent in sorted(extents.of.items(), key=lambda item: item[1].largest):
        if extent.overflows(dtype):
            how = f"reaches {extent.largest:.3g}, and {name} ends at {float(limits.max):,.5g}"
        elif extent.vanishes(dtype):
            how = f"stays below {extent.faintest:.3g}, which is 0 in {name}"
        else:
            continue
        for unit in units.touching(key):
            side = "result" if graph.values[key].producer == unit else "input"
            found[unit] = f"its {side} '{graph.values[key].name}' {how}"
    return found


def _reason(trouble: str | None, error: float | None, dtype: DType) -> str:
    if error is None:
        return trouble or "it is one of a run of nodes whose rounding adds too much error"
    effect = f"the error would be {error:.2g}" if math.isfinite(error) else "outputs would be NaN or infinite"
    return f"{trouble}; {effect}" if trouble else f"its rounding matters; in {dtype_name(dtype)}, {effect}"
