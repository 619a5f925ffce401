"""Ops that slide a window over spatial axes, and resizing.

Their shared parameters: strides, dilations, pads_begin and pads_end, by spatial axis and empty for the
usual; auto_pad, one of "explicit", "valid", "same_upper" and "same_lower"; channels_last.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import INT64
from explorer.ops import costs
from explorer.ops.meaning import Meaning
from explorer.ops.op import EXACT_IN_FLOAT32, Conflict, Op, Undecided, agree, unknown_dims


class Image(NamedTuple):
    batch: Dim
    channels: Dim
    spatial: Sequence[Dim]


def image(op: Op, spatial_rank: int | None = None) -> Image:
    """The first operand's dims, by role."""
    shape = op.shape(0, None if spatial_rank is None else spatial_rank + 2)
    if len(shape) < 2:
        raise Conflict(f"needs a batch and channels, but has rank {len(shape)}", 0)
    if op.param("channels_last"):
        return Image(shape[0], shape[-1], shape[1:-1])
    return Image(shape[0], shape[1], shape[2:])


def image_shape(op: Op, batch: Dim, channels: Dim, spatial: Sequence[Dim]) -> list[Dim]:
    return [batch, *spatial, channels] if op.param("channels_last") else [batch, channels, *spatial]


class Window(NamedTuple):
    reach: Dim  # The kernel's size with its dilation.
    stride: int
    before: Dim
    after: Dim


def windows(op: Op, kernel: Sequence[Dim]) -> list[Window]:
    ones, zeros = (1,) * len(kernel), (0,) * len(kernel)
    explicit = op.param("auto_pad") == "explicit"
    strides, dilations = op.ints("strides") or ones, op.ints("dilations") or ones
    before, after = (explicit and op.dims("pads_begin")) or zeros, (explicit and op.dims("pads_end")) or zeros
    if {len(strides), len(dilations), len(before), len(after)} != {len(kernel)}:
        raise Conflict(f"needs strides, dilations and pads for {len(kernel)} spatial axes")
    if min(strides + dilations, default=1) < 1:
        raise Conflict("needs strides and dilations of at least 1")
    reaches = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    return list(map(Window, reaches, strides, before, after))


def slide(op: Op, sizes: Sequence[Dim], kernel: Sequence[Dim]) -> list[Dim]:
    """How many places the window takes along each axis.

    The parameter `rounding` is "floor", "ceil", or "ceil_inside" to drop a window that starts in the padding.
    """
    rounding, same = op.param("rounding"), op.param("auto_pad").startswith("same")
    result = []
    for size, (reach, stride, before, after) in zip(sizes, windows(op, kernel), strict=True):
        room = size + before + after - reach
        if same:
            count = dims.ceil_divide(size, stride)
        elif dims.highest(room) < 0:
            if op.meaning.category != "pool":
                raise Conflict(f"has a window of {reach} on an axis of {size + before + after}", 0)
            count = dims.interval(0, 1)  # Runtimes differ.
        elif rounding in (None, "floor"):
            count = dims.floor_divide(room, stride) + 1
        else:
            count = dims.ceil_divide(room, stride) + 1
            if rounding == "ceil_inside" and not dims.at_least(reach, after + stride):
                count = dims.minimum(count, dims.ceil_divide(size + before, stride))
        is_open_pool = op.meaning.category == "pool" and not same and not isinstance(room, int)
        if is_open_pool and stride > 1 and not op.assumes(room):
            count = dims.UNKNOWN_DIM  # onnxruntime may still place a window that does not fit.
        result.append(count)
    return result


def _weights(op: Op) -> tuple[Dim, Dim, Dim, Sequence[Dim]]:
    """Groups, the first and second channel dims over all groups and in one, and the kernel."""
    layout, group = op.param("weights"), op.integer("group")
    data = op.fact().type.shape
    shape = op.shape(1, None if data is None else len(data) + (layout == "GOI"))
    if layout == "GOI":
        return shape[0], shape[0] * shape[1], shape[2], shape[3:]
    if layout == "IO":
        return group, shape[-1], shape[-2], shape[:-2]
    return group, shape[0], shape[1], op.ints("kernel_shape") or shape[2:]


def _convolution(op: Op) -> list[Dim]:
    groups, outputs, inputs, kernel = _weights(op)
    batch, channels, spatial = image(op, len(kernel))
    agree(channels, inputs * groups, "the channels of its input and its weights", 0, 1)
    return image_shape(op, batch, outputs, slide(op, spatial, kernel))


def _transposed_convolution(op: Op) -> list[Dim]:
    groups, inputs, outputs, kernel = _weights(op)
    batch, channels, spatial = image(op, len(kernel))
    agree(channels, inputs, "the channels of its input and its weights", 0, 1)
    sizes = list(op.dims("output_shape")[-len(kernel) :])
    if not sizes:
        extras = op.ints("output_padding") or (0,) * len(kernel)
        axes = zip(spatial, extras, windows(op, kernel), strict=True)
        for size, extra, (reach, stride, before, after) in axes:
            if not op.param("auto_pad").startswith("same"):
                sizes.append(stride * (size - 1) + extra + reach - before - after)
            else:  # Runtimes differ on a window shorter than its stride.
                sizes.append(size * stride if dims.at_least(reach + extra, stride) else dims.UNKNOWN_DIM)
    return image_shape(op, batch, outputs * groups, sizes)


def _pool(op: Op) -> list[Dim]:
    kernel = op.ints("kernel_shape")
    batch, channels, spatial = image(op, len(kernel))
    sizes = slide(op, spatial, kernel)
    if op.param("auto_pad").startswith("same") and max(op.ints("dilations"), default=1) > 1:
        sizes = unknown_dims(len(sizes))  # onnxruntime pads for the undilated window.
    return image_shape(op, batch, channels, sizes)


def _global_pool(op: Op) -> list[Dim]:
    batch, channels, spatial = image(op)
    return image_shape(op, batch, channels, [1] * len(spatial))


def scaled(op: Op, size: Dim, scale: Any) -> Dim:
    """`floor(size * scale)` as runtimes compute it, in single precision."""
    if not isinstance(scale, int | float):
        is_whole = isinstance(scale, dims.SymbolicDim) and op.assumes(EXACT_IN_FLOAT32 - size * scale)
        return size * scale if is_whole else dims.UNKNOWN_DIM
    if not 0 < scale < math.inf:
        raise Conflict(f"has a scale of {scale}")
    if isinstance(size, int):
        return size * int(scale) if scale % 1 == 0 else int(np.float32(size) * np.float32(scale))
    meant = Fraction(scale).limit_denominator(1 << 12)
    # A scale that was rounded down, as 0.7 is, falls short of a whole product for some sizes.
    if np.float32(float(meant)) != np.float32(scale) or scale < meant:
        return dims.UNKNOWN_DIM
    if not op.assumes(EXACT_IN_FLOAT32 - size * meant.numerator):
        return dims.UNKNOWN_DIM
    return dims.floor_divide(size * meant.numerator, meant.denominator)


def _resize(op: Op) -> list[Dim]:
    shape = list(op.shape())
    axes = op.axes(len(shape)) or range(len(shape))
    try:
        sizes = op.dims("sizes")
        if not sizes:
            scales = zip(axes, op.dims("scales"), strict=True)
            sizes = tuple(scaled(op, shape[axis], scale) for axis, scale in scales)
        elif (fit := op.param("fit")) in ("not_larger", "not_smaller"):
            sizes = _keeping_aspect([shape[axis] for axis in axes], op.ints("sizes"), fit)
    except Undecided:
        sizes = tuple(unknown_dims(len(axes)))
    for axis, size in zip(axes, sizes, strict=True):
        shape[axis] = size
    return shape


def _keeping_aspect(old: Sequence[Any], wanted: Sequence[int], fit: str) -> tuple[Dim, ...]:
    if not all(isinstance(size, int) and size for size in old):
        raise Undecided
    ratios = np.array(wanted, np.float32) / np.array(old, np.float32)
    scale = ratios.min() if fit == "not_larger" else ratios.max()
    return tuple(int(float(scale * np.float32(size)) + 0.5) for size in old)


def _grid_sample(op: Op) -> list[Dim]:
    grid = op.shape(1)
    return [*op.shape(0, len(grid))[:2], *grid[1:-1]]


def _region_pool(op: Op) -> list[Dim]:
    return [op.shape(1, 2)[0], op.shape(0, 4)[1], op.dim("height"), op.dim("width")]


def _columns_to_image(op: Op) -> list[Dim]:
    *batch, columns, _ = op.shape(0, op.param("rank"))
    return [*batch, dims.floor_divide(columns, dims.product(op.dims("kernel_shape"))), *op.dims("sizes")]


_DEFAULTS = {"auto_pad": "explicit", "group": 1, "weights": "OI"}

# Operands: data, weights, bias. Parameters: group; weights, which says where the channels are in them:
# "OI" before the kernel, "GOI" the same after an axis of groups, "IO" after the kernel.
CONVOLUTION = Meaning("convolution", "layer", rule=_convolution, defaults=_DEFAULTS, flops=costs.convolution)
# The same with I and O swapped in the weights. Parameters: output_shape, output_padding.
TRANSPOSED_CONVOLUTION = CONVOLUTION.but(
    family="transposed_convolution", rule=_transposed_convolution, flops=costs.transposed_convolution
)
# Parameters: kernel_shape, rounding.
MAX_POOL = Meaning("max_pool", "pool", rule=_pool, dtypes=(0, INT64), defaults=_DEFAULTS)
AVERAGE_POOL = MAX_POOL.but(family="average_pool")
GLOBAL_POOL = Meaning("", "pool", rule=_global_pool)
# Parameters: sizes or else scales; axes; fit.
RESIZE = Meaning("resize", "layer", rule=_resize)
# Operands: data with its channels first, grid.
GRID_SAMPLE = Meaning("", "layer", rule=_grid_sample)
# Operands: data with its channels first, a row for each region. Parameters: height, width.
REGION_POOL = Meaning("", "pool", rule=_region_pool)
# Parameters: kernel_shape; sizes, of the image; rank, where the format fixes it.
COLUMNS_TO_IMAGE = Meaning("", "layout", rule=_columns_to_image)
