"""Convolution, pooling, normalisation, sequence and detection layers."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from explorer.dialects.paddle.ops.arguments import given, is_channels_last, listed, vector
from explorer.dialects.paddle.records import PIR
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import INT32, INT64, UINT8
from explorer.ir.facts import Fact
from explorer.ir.records import Node
from explorer.ir.types import Shape, Type
from explorer.ops import costs, elementwise, linear, reshaping, windows
from explorer.ops.meaning import Attribute, Meaning, Trait
from explorer.ops.op import Conflict, Each, Op, Undecided, agree, unknown_dims
from explorer.ops.windows import image, image_shape

_AUTO_PADS = {"SAME": "same_upper", "VALID": "valid"}


def _paddings(side: int) -> Any:
    """One number for each axis, or two."""

    def get(op: Op) -> tuple[Any, ...]:
        pads = listed(op, "paddings")
        return pads[side::2] if len(pads) == 2 * len(listed(op, "strides")) else pads

    return get


def _windowed(about: Meaning) -> Meaning:
    return about.reading(
        pads_begin=_paddings(0),
        pads_end=_paddings(1),
        auto_pad=lambda op: _AUTO_PADS.get(op.node.attrs.get("padding_algorithm", "")),
        channels_last=is_channels_last,
        group=lambda op: max(op.node.attrs.get("groups", 1), 1),
    )


def _transposed_convolution(op: Op) -> Any:
    shape = windows.TRANSPOSED_CONVOLUTION.infer(op)
    if op.param("auto_pad") != "same_upper":
        return shape
    # Paddle pads as the forward convolution would, which depends on the size at hand.
    batch, _, spatial = image(op)
    return image_shape(op, batch, op.shape(1)[1] * op.integer("group"), unknown_dims(len(spatial)))


def _pool(op: Op) -> Any:
    batch, channels, spatial = image(op)
    if op.param("global_pooling"):
        return image_shape(op, batch, channels, [1] * len(spatial))
    if op.param("adaptive"):
        return image_shape(op, batch, channels, op.dims("kernel_shape"))
    if op.param("ceil_mode") and op.param("auto_pad") == "same_upper":  # It pads, and then rounds up too.
        return image_shape(op, batch, channels, unknown_dims(len(spatial)))
    return windows.MAX_POOL.infer(op)


def _scaled(op: Op, size: Dim, scale: Any) -> Dim:
    """Paddle multiplies in single or in double precision, by version and kernel."""
    single = windows.scaled(op, size, scale)
    if not (isinstance(size, int) and isinstance(scale, float)):
        return single
    return single if single == int(size * scale) == int(size * float(np.float32(scale))) else dims.UNKNOWN_DIM


def _interpolate(op: Op) -> list[Dim]:
    batch, channels, spatial = image(op)
    try:
        sizes = listed(op, "SizeTensor", "OutSize")
        scales = () if sizes else [each for each in listed(op, "Scale", "scale") if each > 0]
        if scales:
            sizes = tuple(map(partial(_scaled, op), spatial, list(scales) * len(spatial)))
        sizes = sizes or tuple(op.node.attrs[name] for name in ("out_d", "out_h", "out_w")[-len(spatial) :])
    except Undecided:
        sizes = tuple(unknown_dims(len(spatial)))
    return image_shape(op, batch, channels, sizes)


def _pad_image(op: Op) -> list[Dim]:
    batch, channels, spatial = image(op)
    try:
        pads = listed(op, "Paddings", "paddings")
    except Undecided:
        return image_shape(op, batch, channels, unknown_dims(len(spatial)))
    totals = [a + b for a, b in zip(pads[::2], pads[1::2], strict=True)]
    if len(totals) == 3:  # pad3d starts at the last axis, pad2d at the first.
        totals.reverse()
    return image_shape(op, batch, channels, [a + b for a, b in zip(spatial, totals, strict=True)])


def is_training(node: Node) -> bool:
    """Whether a batch norm takes its statistics from the batch."""
    attrs = node.attrs
    return not (
        (attrs.get("is_test") and not attrs.get("trainable_statistics")) or attrs.get("use_global_stats")
    )


def _batch_norm(op: Op) -> Each:
    return Each([*linear.BATCH_NORM.infer(op).outputs, Type()])


def _layer_norm(op: Op) -> Each:
    # Versions differ on whether the statistics are flattened.
    return Each([op.shape(), Type(), Type()])


def _flat_product(rows: str, columns: str | None) -> Any:
    """Each operand is read as a matrix, split at the axis that an attribute gives."""

    def rule(op: Op) -> list[Dim]:
        x, y = op.shape(0), op.shape(1)
        left, right = op.node.attrs.get(rows, 1), op.node.attrs.get(columns or "", 1)
        if op.param("padding_weights"):
            raise Undecided
        if not (0 < left < len(x) and 0 < right < len(y)):
            raise Conflict(f"cannot read {x!r} and {y!r} as matrices")
        agree(dims.product(x[left:]), dims.product(y[:right]), "the inner dims", 0, 1)
        return [*x[:left], *y[right:]]

    return rule


def _embedding(drops_last: bool) -> Meaning:
    def rule(op: Op) -> list[Dim]:
        ids = op.shape(0)
        return [*(ids[:-1] if drops_last else ids), op.shape(1, 2)[1]]

    return Meaning("", "layer", rule=rule, dtypes=(1,), flops=costs.free)


def _flat_product_flops(op: costs.Sized) -> int:
    leading = op.node.attrs.get("x_num_col_dims", op.node.attrs.get("in_num_col_dims", 1))
    return 2 * prod(op.result) * prod(op.input(0)[leading:])


def _rnn_flops(op: costs.Sized) -> int:
    """Its matrices are listed among states and biases, which have other ranks."""
    shapes = [op.shape(key) for key in op.node.inputs[1:] if key is not None]
    return 2 * prod(op.input(0)[:-1]) * sum(prod(shape) for shape in shapes if len(shape) == 2)


def _gated(gates: int, *results: int) -> Meaning:
    """A layer over ragged sequences, whose input already holds all gates. `results` are in units of one."""

    def rule(op: Op) -> Each:
        rows, width = op.shape(0, 2)
        return Each([[rows, dims.floor_divide(width, gates) * each] for each in results])

    return Meaning("", "layer", rule=rule, flops=costs.weighted(0, 1))


def _rnn(op: Op) -> Each:
    steps, batch, _ = op.shape(0, 3)
    directions, hidden = 2 if op.param("is_bidirec") else 1, op.integer("hidden_size")
    state = Fact(Type(op.dtype(), Shape([op.integer("num_layers") * directions, batch, hidden])))
    states = [state] * (2 if op.param("mode") == "LSTM" else 1)
    states = [vector(states)] if op.node.kind.version == PIR else states
    return Each([[steps, batch, hidden * directions], Type(), *states, Type()])


def _prior_box(op: Op) -> list[Dim]:
    ratios = [1.0]
    for ratio in op.node.attrs.get("aspect_ratios", ()):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if op.node.attrs.get("flip", True) else [ratio]
    count = len(ratios) * len(op.dims("min_sizes")) + len(op.dims("max_sizes"))
    return [*op.shape(0, 4)[2:], count, 4]


def _box_coder(op: Op) -> list[Dim]:
    if op.param("code_type") == "decode_center_size":
        return list(op.shape(2, 3))
    return [op.shape(2, 2)[0], op.shape(0, 2)[0], 4]


def _suppress(op: Op) -> Each:
    # With nothing found, early versions give one element in place of no rows.
    count, width = op.fresh(), op.shape(0, 3)[2] + 2
    return Each([[count, width], [count, 1], [dims.UNKNOWN_DIM]])


def _yolo_box(op: Op) -> Each:
    batch, _, height, width = op.shape(0, 4)
    count = height * width * (len(op.dims("anchors")) // 2)
    return Each([[batch, count, 4], [batch, count, op.integer("class_num")]])


def _decode(op: Op) -> list[Dim]:
    shape = op.shape()
    return [shape[0], 1 if len(shape) == 2 else shape[1]]


CONVOLUTION = _windowed(windows.CONVOLUTION)
TRANSPOSED_CONVOLUTION = _windowed(windows.TRANSPOSED_CONVOLUTION).reading(output_shape=given("output_size"))
TRANSPOSED_CONVOLUTION = TRANSPOSED_CONVOLUTION.but(rule=_transposed_convolution, operands=(0, 1))
POOL = _windowed(windows.MAX_POOL.but(family="", rule=_pool, dtypes=(0, INT32))).reading(
    kernel_shape=given("ksize", "kernel_size"),
    rounding=lambda op: "ceil" if op.param("ceil_mode") else "floor",
)
INTERPOLATE = Meaning("", "layer", rule=_interpolate).reading(channels_last=is_channels_last)
PAD_IMAGE = Meaning("", "data", rule=_pad_image).reading(channels_last=is_channels_last)
PIXEL_SHUFFLE = reshaping.DEPTH_TO_SPACE.reading(
    blocksize=Attribute("upscale_factor"), channels_last=is_channels_last
)
BATCH_NORM = linear.BATCH_NORM.but(rule=_batch_norm).reading(
    training=lambda op: is_training(op.node), channels_last=is_channels_last
)
NORMALIZATION = linear.NORMALIZATION.but(rule=_layer_norm)
# The shared pass takes a dropout outside training for a copy, which is so in one of Paddle's two modes.
DROPOUT = elementwise.DROPOUT.but(
    family="", rule=lambda op: Each([op.shape(), op.shape()]), dtypes=(0, UINT8), traits=Trait.RANDOM
)
MATMUL = linear.MATMUL.reading(
    transpose_a=given("transpose_X", "trans_x", "transpose_x"),
    transpose_b=given("transpose_Y", "trans_y", "transpose_y"),
)
MUL = Meaning("", "layer", rule=_flat_product("x_num_col_dims", "y_num_col_dims"), flops=_flat_product_flops)
FC = Meaning("", "layer", rule=_flat_product("in_num_col_dims", None), flops=_flat_product_flops)
EMBEDDING, OLD_EMBEDDING = _embedding(False), _embedding(True)
LSTM, GRU = _gated(4, 1, 1, 4, 1), _gated(3, 1, 3, 1, 1)
RNN = Meaning("", "layer", Trait.NONE, rule=_rnn, flops=_rnn_flops)
SEQUENCE_POOL = Meaning("", "pool", rule=lambda op: [op.fresh(), *op.shape()[1:]], dtypes=(0, INT32))
CRF_DECODING = Meaning("", "layer", rule=_decode, dtypes=(INT64,))
PRIOR_BOX = Meaning("", "layer", rule=_prior_box)
BOX_CODER = Meaning("", "layer", rule=_box_coder)
SUPPRESS = Meaning("", "layer", rule=_suppress, dtypes=(0, INT32), sized_by_data=True)
YOLO_BOX = Meaning("", "layer", rule=_yolo_box)
ROI_POOL = windows.REGION_POOL.but(dtypes=(0, INT64)).reading(
    height=Attribute("pooled_height"), width=Attribute("pooled_width")
)
QUANTIZE = Meaning("", "quantize", Trait.NONE, rule=lambda op: Each([op.shape(), *[Type()] * 3]))
