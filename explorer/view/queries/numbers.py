"""A step's errors, as the Numbers panel shows them."""

import math
from collections.abc import Sequence

from msgspec import Struct

from explorer.ir.records import NodeId, ValueId
from explorer.ir.text import counted
from explorer.runtime.distance import ROUNDING
from explorer.session.measurements.errors import Errors, LayerError
from explorer.session.measurements.histograms import Histograms
from explorer.view.queries.listing import RECORDED_ROWS

Figure = float | str  # JSON has no infinity and no NaN.


class RankedLayer(Struct, omit_defaults=True):
    title: str
    tensor: str
    value: ValueId
    node: NodeId
    local: Figure
    total: Figure
    sqnr_db: Figure
    cosine: Figure
    parts: Sequence[NodeId] = ()
    clipped: float = 0.0
    cause: str | None = None
    detail: str = ""
    is_sound: bool = False  # It adds nothing beyond rounding.
    stands_out: bool = False


class DepthLevel(Struct):
    local: Figure
    total: Figure
    value: ValueId  # Of the layer with the worst own error.


class Spread(Struct):
    """Two histograms over one span."""

    span: tuple[float, float]
    reference: list[int]
    result: list[int]
    range: tuple[float, float] | None


class Numbers(Struct):
    outputs: list[tuple[str, Figure]]  # The worst first.
    basis: str  # What it was measured against, and on what.
    notes: Sequence[str]
    layers: list[RankedLayer]
    levels: list[DepthLevel]
    can_rerun: bool
    spreads: list[tuple[ValueId, Spread]] = []  # In an exported page, those of the worst layers.


def numbers(errors: Errors, reference: str) -> Numbers:
    jumps, runs = {(jump.node.id, jump.tensor) for jump in errors.jumps}, errors.runs
    basis = f"against {reference}"
    if runs is not None:
        basis += ", on " + ("generated inputs" if runs.inputs is None else counted(runs.count, "input"))
    return Numbers(
        [(name, _figure(error)) for name, error in errors.outputs.items()],
        basis,
        errors.remarks,
        [_ranked(each, (each.node.id, each.tensor) in jumps) for each in errors.ranked[:RECORDED_ROWS]],
        [
            DepthLevel(_figure(each.local), _figure(each.total), each.layer.value)
            for each in errors.by_depth()
        ],
        runs is not None,
    )


def spread(found: Histograms) -> Spread:
    span = float(found.edges[0]), float(found.edges[-1])
    return Spread(span, found.reference.tolist(), found.result.tolist(), found.range)


def _ranked(layer: LayerError, stands_out: bool) -> RankedLayer:
    source = layer.source and f"{layer.source.file.rpartition('/')[2]}:{layer.source.line}"
    node = None if layer.module is None else f"At {layer.node.op}"
    return RankedLayer(
        layer.module_class or layer.node.op,
        layer.module or layer.tensor,
        layer.value,
        layer.node.id,
        _figure(layer.local),
        _figure(layer.total),
        _figure(layer.sqnr_db),
        _figure(layer.cosine),
        layer.parts,
        layer.clipped,
        layer.cause,
        ", ".join(filter(None, (node, source, layer.note))),
        layer.local <= ROUNDING,
        stands_out,
    )


def _figure(number: float) -> Figure:
    if math.isfinite(number):
        return float(f"{number:.6g}")
    return "NaN" if math.isnan(number) else "∞" if number > 0 else "−∞"
