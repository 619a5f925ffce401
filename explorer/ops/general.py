"""The general ops of compilers' IRs, whose parameters say which axis plays which part.

The result types of such IRs are always stated, so an op that would need them as a parameter has no rule.
"""

from collections.abc import Sequence
from itertools import zip_longest
from math import prod

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.types import Shape, Type
from explorer.ops import costs
from explorer.ops.meaning import UNTOLD, Meaning, Trait
from explorer.ops.op import Conflict, Each, Op, agree


def _dot_general(op: Op) -> list[Dim]:
    left, right = op.shape(0), op.shape(1)
    paired: dict[str, list[Dim]] = {}
    taken: tuple[list[int], list[int]] = [], []
    for role in "batching", "contracting":
        ours = op.axes(len(left), f"lhs_{role}_dimensions")
        theirs = op.axes(len(right), f"rhs_{role}_dimensions")
        if len(ours) != len(theirs):
            raise Conflict(f"needs as many {role} axes on both sides, not {len(ours)} and {len(theirs)}")
        pairs = zip(ours, theirs, strict=True)
        paired[role] = [agree(left[a], right[b], f"the {role} sizes", 0, 1) for a, b in pairs]
        taken[0].extend(ours)
        taken[1].extend(theirs)
    return [*paired["batching"], *_without(left, taken[0]), *_without(right, taken[1])]


def _without(shape: Sequence[Dim], axes: Sequence[int]) -> list[Dim]:
    return [dim for axis, dim in enumerate(shape) if axis not in axes]


def _dot_flops(op: costs.Sized) -> int:
    left = op.operand(0)
    return 2 * prod(op.result) * prod(left[axis] for axis in op.param("lhs_contracting_dimensions") or ())


def _slid(op: Op, sizes: Sequence[Dim], window: Sequence[Dim], base: str, own: str) -> list[Dim]:
    """How many places a window has. `base` and `own` name the dilations of the input and of the window."""
    padding = op.ints("padding") or (0, 0) * len(sizes)
    strides, spreads, gaps = (op.ints(name) or (1,) * len(sizes) for name in ("window_strides", base, own))
    places = []
    for size, width, low, high, stride, spread, gap in zip(
        sizes, window, padding[::2], padding[1::2], strides, spreads, gaps, strict=True
    ):
        room = (0 if size == 0 else (size - 1) * spread + 1) + low + high
        reach = 0 if width == 0 else (width - 1) * gap + 1
        places.append(0 if room == 0 else dims.maximum(dims.floor_divide(room - reach, stride) + 1, 0))
    return places


def _convolution(op: Op) -> list[Dim]:
    image = op.shape(0)
    rank = len(image)
    kernel = op.shape(1, rank)
    features = kernel[op.axis(rank, "kernel_input_feature_dimension")] * op.integer("feature_group_count")
    agree(image[op.axis(rank, "input_feature_dimension")], features, "the input features", 0, 1)
    sizes = [image[axis] for axis in op.axes(rank, "input_spatial_dimensions")]
    window = [kernel[axis] for axis in op.axes(rank, "kernel_spatial_dimensions")]
    places = _slid(op, sizes, window, "lhs_dilation", "rhs_dilation")
    result = dict(zip(op.axes(rank, "output_spatial_dimensions"), places, strict=True))
    batch = dims.floor_divide(image[op.axis(rank, "input_batch_dimension")], op.integer("batch_group_count"))
    result[op.axis(rank, "output_batch_dimension")] = batch
    filters = kernel[op.axis(rank, "kernel_output_feature_dimension")]
    result[op.axis(rank, "output_feature_dimension")] = filters
    return [result[axis] for axis in range(rank)]


def _convolution_flops(op: costs.Sized) -> int:
    """The holes of a dilated input cost nothing."""
    kernel = op.operand(1)
    per_result = prod(kernel) // max(kernel[op.param("kernel_output_feature_dimension")], 1)
    return 2 * prod(op.result) * per_result // prod(op.param("lhs_dilation") or ())


def _reduced(op: Op, shape: Sequence[Dim]) -> Each:
    """The body tells the element types, which may be wider than those of the inputs."""
    body = op.run_body(next(iter(op.node.bodies)), ()) if op.node.bodies else ()
    found = zip_longest(op.node.outputs, body)
    return Each([Type(fact and fact.type.dtype, Shape(shape)) for _, fact in found])


def _reduce(op: Op) -> Each:
    shape = op.shape(0)
    return _reduced(op, _without(shape, op.axes(len(shape), "dimensions")))


def _reduce_window(op: Op) -> Each:
    window = op.ints("window_dimensions")
    return _reduced(op, _slid(op, op.shape(0, len(window)), window, "base_dilations", "window_dilations"))


def _fusion(op: Op) -> Each:
    return Each(op.run_body(next(iter(op.node.bodies)), [op.fact(at) for at in range(len(op.operands))]))


# Parameters: lhs_ and rhs_batching_dimensions, lhs_ and rhs_contracting_dimensions.
# The file states the element type, since a product may be wider than its factors.
DOT_GENERAL = Meaning(
    "dot_general", "layer", inputs=("lhs", "rhs"), rule=_dot_general, dtypes=("dtype",), flops=_dot_flops
)
# Parameters: input_ and output_batch_dimension; input_, output_, kernel_input_ and
# kernel_output_feature_dimension; input_, output_ and kernel_spatial_dimensions; window_strides,
# lhs_dilation, rhs_dilation; padding, as low and high for one axis after another; the two counts of groups.
GENERAL_CONVOLUTION = Meaning(
    "general_convolution",
    "layer",
    inputs=("lhs", "rhs"),
    rule=_convolution,
    dtypes=("dtype",),
    defaults={"feature_group_count": 1, "batch_group_count": 1},
    flops=_convolution_flops,
)
# Operands: tensors, then a first value for each. Parameter: dimensions. Its own cost covers its body.
GENERAL_REDUCE = Meaning("", "reduce", rule=_reduce, dtypes=(UNTOLD,), iterations=costs.free)
# Parameters: window_dimensions, window_strides, base_dilations, window_dilations, and padding as above.
REDUCE_WINDOW = GENERAL_REDUCE.but(
    category="pool",
    rule=_reduce_window,
    flops=lambda op: prod(op.result) * prod(op.param("window_dimensions") or ()),
)
# It hands its inputs to the function that it goes by, whose ops have the cost.
CALL = Meaning("call", "control", Trait.NONE)
BROADCAST_IN_DIM = Meaning("broadcast_in_dim", "layout")
# It only runs its one body on its inputs, so an op is the same op inside it or outside.
FUSION = Meaning("fusion", "control", rule=_fusion, dtypes=(UNTOLD,))
