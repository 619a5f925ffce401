"""StableHLO, and MHLO, which has the same ops."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dialects.mlir.ops.rows import Rows, alike, rows, stated
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import INT32, INT64
from explorer.ir.records import Node
from explorer.ops import costs, elementwise, general, indexing, linear, reshaping
from explorer.ops.elementwise import same_shape
from explorer.ops.meaning import Attribute, Meaning, Trait
from explorer.ops.op import Op, Undecided, only_if

_LAYOUTS = re.compile(r"\[(.*?)\]x\[(.*?)\]->\[(.*?)\]")


def _axis(part: int, label: str | None) -> Callable[[Op], Any]:
    """From a convolution's `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`. No label means the spatial axes."""

    def find(op: Op) -> Any:
        if not (found := _LAYOUTS.search(op.node.attrs["dimension_numbers"])):
            raise Undecided
        labels = found[part].split(", ")
        return labels.index(label) if label else tuple(labels.index(str(at)) for at in range(len(labels) - 2))

    return find


def _numbers(name: str) -> Callable[[Op], Any]:
    """Padding is a list of pairs, or a tensor if it is long."""

    def find(op: Op) -> Any:
        found = op.node.attrs.get(name)
        return None if found is None else tuple(np.ravel(found).tolist())

    return find


def _listing(meaning: Meaning, names: str) -> Meaning:
    return meaning.reading(**{name: _numbers(name) for name in names.split()})


def _of_sizes(shared: Meaning) -> Meaning:
    """Its kernel follows the arithmetic on sizes that a program of variable shape does."""
    return only_if(lambda op: op.dtype() in (INT32, INT64), shared)


def _given_shape(port: int) -> Callable[[Op], list[Dim]]:
    return lambda op: [size if dims.lowest(size) >= 0 else dims.UNKNOWN_DIM for size in op.input(port)]


def _slice(op: Op) -> list[Dim]:
    bounds = zip(op.ints("start_indices"), op.ints("limit_indices"), op.ints("strides"), strict=True)
    return [len(range(*each)) for each in bounds]


def _trips(op: costs.Sized) -> int:
    """As `scan` and `fori_loop` count: up by one, from a constant to a constant."""
    graph = op.graph

    def maker(value: int | None, name: str) -> Node:
        if (node := graph.producer(value)) is None or not node.op.endswith(f"hlo.{name}"):
            raise Undecided
        return node

    def number(value: int | None) -> int:
        if (tensor := graph.constant(value)) is None or tensor.missing:
            raise Undecided
        return int(tensor.array().item())

    condition = graph.blocks[op.node.bodies["cond"]]
    test = maker(condition.outputs[0], "compare")
    port = condition.inputs.index(test.inputs[0])
    step = maker(op.body.outputs[port], "add")
    counts = step.inputs[0] == op.body.inputs[port] and number(step.inputs[1]) == 1
    if not counts or test.attrs["comparison_direction"] != "LT":
        raise Undecided
    return max(number(test.inputs[1]) - number(op.node.inputs[port]), 0)


_CONVOLUTION = _listing(
    general.GENERAL_CONVOLUTION, "padding window_strides lhs_dilation rhs_dilation"
).reading(
    input_batch_dimension=_axis(1, "b"),
    input_feature_dimension=_axis(1, "f"),
    input_spatial_dimensions=_axis(1, None),
    kernel_input_feature_dimension=_axis(2, "i"),
    kernel_output_feature_dimension=_axis(2, "o"),
    kernel_spatial_dimensions=_axis(2, None),
    output_batch_dimension=_axis(3, "b"),
    output_feature_dimension=_axis(3, "f"),
    output_spatial_dimensions=_axis(3, None),
)
_RESHAPE = Meaning(
    "reshape",
    "layout",
    rule=lambda op: op.param("shape"),
    kernel=lambda op: op.array().reshape(op.ints("shape")),
    symbolic=True,
)

OPS: Rows = {
    "add": _of_sizes(elementwise.ADD).but(rule=alike),
    "subtract": _of_sizes(elementwise.SUBTRACT).but(rule=alike),
    "multiply": _of_sizes(elementwise.MULTIPLY).but(rule=alike),
    "dot_general": general.DOT_GENERAL,
    "dot": stated(linear.MATMUL),
    "convolution": _CONVOLUTION,
    "dynamic_conv": _CONVOLUTION.but(rule=None),
    "reduce": _listing(general.GENERAL_REDUCE, "dimensions"),
    "reduce_window": _listing(
        general.REDUCE_WINDOW, "padding window_dimensions window_strides base_dilations window_dilations"
    ),
    "broadcast_in_dim": general.BROADCAST_IN_DIM,
    "reshape": _of_sizes(_RESHAPE),
    "transpose": stated(reshaping.TRANSPOSE).reading(perm=_numbers("permutation")),
    "concatenate": _of_sizes(indexing.CONCAT).reading(axis=Attribute("dimension")),
    "slice": _listing(Meaning("", "data", rule=_slice), "start_indices limit_indices strides"),
    "get_dimension_size": Meaning(
        "size_of",
        "shape",
        rule=lambda op: (),
        kernel=lambda op: np.array(op.shape()[op.integer("dimension")], object),
        symbolic=True,
        dtypes=(INT32,),
    ),
    **rows("dynamic_reshape", "layout", rule=_given_shape(1)),
    **rows("dynamic_broadcast_in_dim", "layout", rule=_given_shape(1), family="expand"),
    **rows("dynamic_iota", "shape", rule=_given_shape(0), family="range"),
    **rows("while", "control", Trait.NONE, iterations=_trips),
    **rows("sort select_and_scatter", "data", rule=same_shape, flops=costs.unknown, iterations=costs.free),
    **rows("scatter reverse dynamic_update_slice", "data", rule=same_shape, iterations=costs.free),
    **rows("map", "control", iterations=costs.each_element),
    **rows("fft cholesky triangular_solve", "layer"),
    **rows("batch_norm_inference batch_norm_training batch_norm_grad", "normalization"),
    **rows("rng rng_bit_generator", "data", Trait.RANDOM),
    **rows("uniform_quantize uniform_dequantize", "quantize", rule=same_shape),
    **rows("bitcast_convert tuple get_tuple_element optimization_barrier set_dimension_size", "layout"),
    **rows("real_dynamic_slice dynamic_slice dynamic_pad dynamic_gather", "data"),
    **rows(
        "all_gather all_reduce all_to_all collective_broadcast collective_permute reduce_scatter send recv "
        "infeed outfeed after_all partition_id replica_id",
        "data",
        Trait.NONE,
        iterations=costs.free,
    ),
}
