"""Rows for convolutions, pools, products, normalisations, recurrent layers and transforms."""

import math
from collections.abc import Sequence
from fractions import Fraction
from math import prod
from typing import Any

import numpy as np

from explorer.dialects.openvino.ops.rows import named_type, own, row, word
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ops import costs, linear, windows
from explorer.ops.elementwise import broadcast_shapes
from explorer.ops.meaning import Attribute, Fixed, Meaning
from explorer.ops.op import (
    EXACT_IN_FLOAT32,
    Conflict,
    Each,
    Op,
    Rule,
    Undecided,
    agree,
    normal_axis,
    unknown_dims,
)

_PADDINGS = {"notset": "explicit", "auto": "same_upper"}
_SCALE_NUDGE = np.float32(1e-6)  # OpenVINO adds this to a scale, so that 3 × (1/3) comes to 1.


def _auto_pad(op: Op) -> str:
    padding = word(op, "auto_pad", "explicit")
    return _PADDINGS.get(padding, padding)


def _backprop_pad(op: Op) -> str:
    """With no output shape to aim for, automatic padding adds none."""
    return "explicit" if _auto_pad(op) == "explicit" else "valid"


def _pool(base: Meaning) -> Meaning:
    return row(
        base.but(rule=_pooled, dtypes=(0, "index")),
        "data",
        auto_pad=_auto_pad,
        kernel_shape=Attribute("kernel"),
        rounding=lambda op: word(op, "rounding_type", "floor").replace("ceil_torch", "ceil_inside"),
        index=named_type("index_element_type", "i64"),
    )


def _pooled(op: Op) -> list[Dim]:
    kernel = op.ints("kernel_shape")
    batch, channels, spatial = windows.image(op, len(kernel))
    sizes = windows.slide(op, spatial, kernel)
    if op.param("auto_pad").startswith("same") and op.param("rounding") == "ceil":
        # A window shorter than its stride needs no padding, and is then rounded up like any other.
        for axis, (reach, stride, _, _) in enumerate(windows.windows(op, kernel)):
            if not dims.at_least(reach, stride):
                sizes[axis] = dims.ceil_divide(spatial[axis] - reach, stride) + 1
    return [batch, channels, *sizes]


def _adaptive_pool(op: Op) -> list[Dim]:
    sizes = op.dims("output_shape")
    return [*op.shape(0, len(sizes) + 2)[:2], *sizes]


def _deformable_convolution(op: Op) -> list[Dim]:
    data, weights = op.shape(0, 4), op.shape(2, 4)
    return [data[0], weights[0], *windows.slide(op, data[2:], weights[2:])]


def _patches(op: Op) -> list[Dim]:
    batch, channels, spatial = windows.image(op, 2)
    kernel = op.ints("sizes")
    return [batch, channels * prod(kernel), *windows.slide(op, spatial, kernel)]


def _scaled(op: Op, size: Dim, scale: Any) -> Dim:
    if not isinstance(scale, int | float) or not 0 < scale < math.inf:
        return dims.UNKNOWN_DIM
    if scale == 1:
        return size
    nudged = np.float32(scale) + _SCALE_NUDGE
    if isinstance(size, int):
        return int(np.float32(size) * nudged)
    meant = Fraction(scale).limit_denominator(16)
    if np.float32(float(meant)) != np.float32(scale):
        return dims.UNKNOWN_DIM
    # On a longer axis, the nudge adds up.
    excess = abs(Fraction(float(nudged)) - meant)
    if not op.assumes((int(1 / (2 * excess * meant.denominator)) if excess else EXACT_IN_FLOAT32) - size):
        return dims.UNKNOWN_DIM
    return dims.floor_divide(size * meant.numerator, meant.denominator)


def _interpolate(op: Op) -> list[Dim]:
    shape = list(op.shape())
    for side in "pads_begin", "pads_end":
        for axis, pad in enumerate(op.ints(side)[: len(shape)]):
            # Before opset 4, the core ignores pads and the CPU plugin adds them.
            shape[axis] += dims.interval(0, pad) if pad > 0 and op.node.kind.version < 4 else pad
    try:
        axes = op.axes(len(shape)) or range(len(shape))
    except Undecided:
        return unknown_dims(len(shape))
    by_scale = word(op, "shape_calculation_mode") == "scales"
    try:
        given: Sequence[Any] = op.dims("scales" if by_scale else "sizes")
    except Undecided:
        given = unknown_dims(len(axes))
    for axis, number in zip(axes, given, strict=False):
        shape[axis] = _scaled(op, shape[axis], number) if by_scale else number
    return shape


def _attention(op: Op) -> list[Dim]:
    query, key, value = op.shape(0), op.shape(1), op.shape(2)
    agree(query[-1], key[-1], "the head sizes of query and key", 0, 1)
    agree(key[-2], value[-2], "the lengths of key and value", 1, 2)
    batch = broadcast_shapes(broadcast_shapes(query[:-2], key[:-2]), value[:-2])
    if op.has(3) and not op.param("causal"):
        batch = broadcast_shapes(batch, op.shape(3)[:-2])
    return [*batch, query[-2], value[-1]]


def _hidden_size(op: Op) -> Dim:
    given = op.shape(1)[-1] if op.fact(1).type.shape else dims.UNKNOWN_DIM
    return agree(given, op.dim("hidden_size"), "the hidden sizes", 1)


_INTERPOLATE = Meaning("resize", "layer", rule=_interpolate)


def _cell(op: Op) -> list[Dim]:
    return [agree(op.shape(0, 2)[0], op.shape(1, 2)[0], "the batches", 0, 1), _hidden_size(op)]


def _sequence(op: Op) -> Each:
    batch, length, _ = op.shape(0, 3)
    for port, name in enumerate(op.meaning.inputs):
        if name in ("H", "C", "sequence_lengths") and op.has(port) and (given := op.fact(port).type.shape):
            agree(batch, given[0], "the batches", 0, port)
    state = [batch, 2 if word(op, "direction") == "bidirectional" else 1, _hidden_size(op)]
    return Each([[*state[:2], length, state[2]], state, state])


def _fourier(complex_in: bool, complex_out: bool) -> Meaning:
    """Complex numbers take a last axis of 2. A real signal's spectrum is kept only up to its middle."""

    def rule(op: Op) -> list[Dim]:
        shape = list(op.shape()[:-1] if complex_in else op.shape())
        try:
            axes = [normal_axis(axis, len(shape)) for axis in op.ints("axes")]
            sizes = op.dims("signal_size") or (-1,) * len(axes)
        except Undecided:
            return [*unknown_dims(len(shape)), *[2] * complex_out]
        if not complex_out:
            shape[axes[-1]] = 2 * (shape[axes[-1]] - 1)
        for axis, size in zip(axes, sizes, strict=True):
            shape[axis] = dims.choose(-size, shape[axis], size)
        if not complex_in:
            shape[axes[-1]] = dims.floor_divide(shape[axes[-1]], 2) + 1
        return [*shape, *[2] * complex_out]

    return own("math", rule, "data axes= signal_size=").but(flops=costs.unknown)


def _stft(op: Op) -> list[Dim]:
    *batch, length = op.shape()
    size, step = op.dim("frame_size"), op.dim("frame_step")
    if step == 0:
        raise Conflict("has a frame step of 0")
    axes = [dims.floor_divide(length - size, step) + 1, dims.floor_divide(size, 2) + 1]
    return [*batch, *(reversed(axes) if op.param("transpose_frames") else axes), 2]


def _from_yuv(op: Op) -> list[Dim]:
    batch, rows, columns, _ = op.shape(0, 4)
    return [batch, rows if len(op.operands) > 1 else dims.floor_divide(2 * rows, 3), columns, 3]


def _ctc_decode(op: Op) -> Each:
    batch, length, _ = op.shape(0, 3)
    return Each([[batch, length], [batch]])


def _recurrent(rule: Rule, ports: str) -> Meaning:
    return own("layer", rule, ports).but(flops=costs.weighted(0, *map(ports.split().index, "WR")))


def _attention_flops(op: costs.Sized) -> int:
    """The queries may be broadcast."""
    *rows, width = op.result
    return 2 * prod(rows) * (op.input(0)[-1] + width) * op.input(1)[-2]


_CONVOLUTION = row(windows.CONVOLUTION, "data weights", auto_pad=_auto_pad)
_BACKPROP = row(windows.TRANSPOSED_CONVOLUTION, "data weights output_shape=", auto_pad=_backprop_pad)
_BATCH_NORM = row(linear.BATCH_NORM, "data gamma beta mean variance")
_INDEX = named_type("index_element_type", "i64")

ROWS: dict[str, Meaning] = {
    "Convolution": _CONVOLUTION,
    "GroupConvolution": _CONVOLUTION.reading(weights=Fixed("GOI")),
    "BinaryConvolution": _CONVOLUTION.but(family=""),
    "ConvolutionBackpropData": _BACKPROP,
    "GroupConvolutionBackpropData": _BACKPROP.reading(weights=Fixed("GOI")),
    "DeformableConvolution": own(
        "layer", _deformable_convolution, "data offsets weights mask", auto_pad=_auto_pad
    ).but(flops=lambda op: 2 * prod(op.input(2)) * costs.pixels(op, op.result)),
    "MaxPool": _pool(windows.MAX_POOL),
    "AvgPool": _pool(windows.AVERAGE_POOL),
    "AdaptiveAvgPool": own("pool", _adaptive_pool, "data output_shape="),
    "AdaptiveMaxPool": own("pool", _adaptive_pool, "data output_shape=", 0, "index", index=_INDEX),
    "ExtractImagePatches": own("pool", _patches, "data", auto_pad=_auto_pad, dilations=Attribute("rates")),
    "Col2Im": row(windows.COLUMNS_TO_IMAGE, "data output_size=sizes kernel_size=kernel_shape"),
    "Interpolate": row(_INTERPOLATE, "data sizes="),
    "Interpolate-4": row(_INTERPOLATE, "data sizes= scales= axes="),
    "Interpolate-11": row(_INTERPOLATE, "data scales_or_sizes=sizes axes=", scales=lambda op: op.input(1)),
    "GridSample": row(windows.GRID_SAMPLE, "data grid"),
    "MatMul": row(linear.MATMUL, "a b"),
    "GroupedMatMul": own("layer", None, "a b offsets"),
    "Einsum": linear.EINSUM,
    "ScaledDotProductAttention": row(
        Meaning("dot_product_attention", "layer", rule=_attention, flops=_attention_flops),
        "query key value attention_mask scale sink",
    ),
    "SoftMax": row(linear.SOFTMAX.but(defaults={"axis": 1}), "data"),
    "LogSoftmax": row(linear.SOFTMAX.but(family=""), "data"),
    # The first version takes its data third.
    "BatchNormInference": _BATCH_NORM.but(
        inputs=("gamma", "beta", "data", "mean", "variance"), operands=(2, 0, 1, 3, 4)
    ),
    "BatchNormInference-5": _BATCH_NORM,
    "GroupNormalization": row(linear.NORMALIZATION, "data scale bias"),
    "GRN": row(linear.NORMALIZATION, "data"),
    **dict.fromkeys(["MVN", "LRN", "NormalizeL2"], row(linear.NORMALIZATION, "data axes")),
    "LSTMCell": _recurrent(_cell, "X H C W R B P"),
    **dict.fromkeys(["GRUCell", "RNNCell"], _recurrent(_cell, "X H W R B")),
    "LSTMSequence": _recurrent(_sequence, "X H C sequence_lengths W R B P"),
    **dict.fromkeys(["GRUSequence", "RNNSequence"], _recurrent(_sequence, "X H sequence_lengths W R B")),
    **dict.fromkeys(["DFT", "IDFT"], _fourier(complex_in=True, complex_out=True)),
    "RDFT": _fourier(complex_in=False, complex_out=True),
    "IRDFT": _fourier(complex_in=True, complex_out=False),
    "STFT": own("math", _stft, "signal window frame_size= frame_step=").but(flops=costs.unknown),
    "ISTFT": own("math", None, "data window frame_size frame_step signal_length").but(flops=costs.unknown),
    **dict.fromkeys(["NV12toRGB", "NV12toBGR"], own("data", _from_yuv, "Y UV")),
    **dict.fromkeys(["I420toRGB", "I420toBGR"], own("data", _from_yuv, "Y U V")),
    **dict.fromkeys(["RGBtoNV12", "BGRtoNV12"], own("data", None, "image")),
    "CTCGreedyDecoder": own("data", lambda op: [op.shape(0, 3)[1], op.shape(0, 3)[0], 1, 1], "data mask"),
    "CTCGreedyDecoderSeqLen": own(
        "data",
        _ctc_decode,
        "data sequence_length blank_index",
        *("classes", "lengths"),
        classes=named_type("classes_index_type", "i32"),
        lengths=named_type("sequence_length_type", "i32"),
    ),
    "CTCLoss": own(
        "reduce", lambda op: op.shape(0, 3)[:1], "logits logit_length labels label_length blank_index"
    ),
}
