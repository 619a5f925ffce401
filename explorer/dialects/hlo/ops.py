"""What HLO's ops mean. Every type is stated, so a rule only checks it, and most ops need none."""

import json
from math import prod
from typing import Any

from explorer.dialects.hlo.records import CALL
from explorer.ir.records import Node, OpKind
from explorer.ops import costs, creation, elementwise, general, indexing, reshaping
from explorer.ops.meaning import UNTOLD, Attribute, Category, Meaning, Trait
from explorer.ops.op import Undecided


def _stated(shared: Meaning) -> Meaning:
    """XLA lets an op's element type differ from its operands', and computes in ways of its own."""
    return shared.but(dtypes=(UNTOLD,), kernel=None)


def _rows(names: str, category: Category, traits: Trait = Trait.PURE, **more: Any) -> dict[str, Meaning]:
    return dict.fromkeys(names.split(), Meaning("", category, traits, dtypes=(UNTOLD,), **more))


def _trips(op: costs.Sized) -> int:
    """As XLA has worked it out, or else as `scan` and `fori_loop` count: up by one, to a constant."""
    config = op.node.attrs.get("backend_config", "")
    if isinstance(config, str) and "known_trip_count" in config:
        return int(json.loads(config)["known_trip_count"].get("n", 0))
    graph = op.graph

    def maker(value: int | None, *ops: str) -> Node:
        if (node := graph.producer(value)) is None or node.op not in ops:
            raise Undecided
        return node

    def number(value: int | None) -> int:
        while (tensor := graph.constant(value)) is None:
            node = maker(value, "tuple", "copy")
            value = node.inputs[node.outputs.index(value)]
        return int(tensor.array().item())

    condition = graph.blocks[op.node.bodies["condition"]]
    test = maker(condition.outputs[0], "compare")
    port = condition.inputs.index(maker(test.inputs[0], "get-tuple-element").inputs[0])
    step = maker(maker(op.body.outputs[port], "tuple").inputs[port], "add")
    is_counter = maker(step.inputs[0], "get-tuple-element").inputs == (op.body.inputs[port],)
    if not is_counter or test.attrs["comparison_direction"] != "LT" or number(step.inputs[1]) != 1:
        raise Undecided
    return max(number(test.inputs[1]) - number(op.node.inputs[port]), 0)


_POINTWISE = {
    "add": elementwise.ADD, "subtract": elementwise.SUBTRACT, "multiply": elementwise.MULTIPLY,
    "divide": elementwise.DIVIDE, "power": elementwise.POWER, "minimum": elementwise.MINIMUM,
    "maximum": elementwise.MAXIMUM, "select": elementwise.SELECT, "negate": elementwise.NEGATE,
    "abs": elementwise.ABS, "sign": elementwise.SIGN, "floor": elementwise.FLOOR, "ceil": elementwise.CEIL,
    "sqrt": elementwise.SQRT, "exponential": elementwise.EXP, "log": elementwise.LOG,
    "sine": elementwise.SIN, "cosine": elementwise.COS, "erf": elementwise.ERF, "tanh": elementwise.TANH,
    "logistic": elementwise.SIGMOID, "round-nearest-even": elementwise.ROUND, "convert": elementwise.CAST,
}  # fmt: skip

_ROWS: dict[str, Meaning] = {
    **{name: _stated(each).but(rule=elementwise.broadcast_all) for name, each in _POINTWISE.items()},
    **_rows(
        "acos acosh and asin asinh atan2 atanh cbrt clamp compare complex cosh count-leading-zeros "
        "exponential-minus-one imag is-finite log-plus-one mulhi not or popcnt real reduce-precision "
        "remainder round-nearest-afz rsqrt shift-left shift-right-arithmetic shift-right-logical sinh "
        "stochastic-convert tan xor",
        "math",
        elementwise.POINTWISE,
        rule=elementwise.broadcast_all,
    ),
    "parameter": creation.INPUT,
    "constant": creation.CONSTANT,
    "dot": general.DOT_GENERAL.reading(
        lhs_batching_dimensions=Attribute("lhs_batch_dimensions"),
        rhs_batching_dimensions=Attribute("rhs_batch_dimensions"),
    ),
    "convolution": general.GENERAL_CONVOLUTION.reading(
        lhs_dilation=Attribute("base_dilations"), rhs_dilation=Attribute("window_dilations")
    ),
    "reduce": general.GENERAL_REDUCE,
    "reduce-window": general.REDUCE_WINDOW,
    "broadcast": general.BROADCAST_IN_DIM,
    "fusion": general.FUSION,
    "transpose": _stated(reshaping.TRANSPOSE).reading(perm=Attribute("dimensions")),
    "concatenate": _stated(indexing.CONCAT).reading(axis=Attribute("dimensions")),
    "while": Meaning("", "control", iterations=_trips),
    "map": Meaning("", "control", iterations=lambda op: prod(op.result)),
    **_rows("conditional async-start async-update async-done", "control"),
    **_rows("scan", "control", iterations=costs.unknown),
    **_rows("select-and-scatter", "pool", iterations=costs.free),
    **_rows("scatter", "data", iterations=costs.free),
    **_rows("sort topk", "data", iterations=costs.free),
    **_rows("batch-norm-inference batch-norm-training batch-norm-grad", "normalization"),
    **_rows("cholesky triangular-solve fft ragged-dot scaled-dot", "layer"),
    **_rows(
        "bitcast copy copy-start copy-done dynamic-reshape reshape reverse tuple get-tuple-element "
        "opt-barrier domain add-dependency after-all",
        "layout",
    ),
    **_rows("bitcast-convert slice dynamic-slice dynamic-update-slice gather pad rng-bit-generator", "data"),
    **_rows("iota get-dimension-size set-dimension-size partition-id replica-id", "shape"),
    **_rows("rng rng-get-and-update-state", "data", Trait.RANDOM),
    **_rows("all-reduce all-reduce-start reduce-scatter", "reduce", Trait.NONE, iterations=costs.free),
    **_rows(
        "all-gather all-gather-start all-gather-done all-reduce-done all-to-all ragged-all-to-all "
        "collective-broadcast collective-permute collective-permute-start collective-permute-done "
        "infeed outfeed send send-done recv recv-done",
        "data",
        Trait.NONE,
    ),
}


def meaning(kind: OpKind) -> Meaning | None:
    return general.CALL if kind.domain == CALL else _ROWS.get(kind.name)
