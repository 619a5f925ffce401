"""Rules for ops on images, and where TensorFlow keeps their parameters."""

from typing import Any

from explorer.dialects.tensorflow.signatures import attribute
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ops import linear, reshaping, windows
from explorer.ops.meaning import Attribute, Fixed, Input, Meaning, Source
from explorer.ops.op import Conflict, Each, Op, Undecided, agree, unknown_dims

_PADDINGS = {"SAME": "same_upper", "VALID": "valid", "EXPLICIT": "explicit"}


def channels_last(op: Op) -> bool:
    return not str(attribute(op.node, "data_format")).startswith("NC")


def _spatial(op: Op, by_axis: tuple[Any, ...]) -> tuple[Any, ...]:
    return by_axis[1:-1] if channels_last(op) else by_axis[2:]


def _spatial_attribute(name: str) -> Source:
    return lambda op: _spatial(op, attribute(op.node, name) or ())


def _pool_window(name: str, port: int) -> Source:
    def find(op: Op) -> tuple[Any, ...]:
        by_axis = op.input(port) or op.node.attrs[name]
        if (by_axis[0], by_axis[-1 if channels_last(op) else 1]) != (1, 1):
            raise Undecided  # It pools over the batch or the channels.
        return _spatial(op, by_axis)

    return find


def _auto_pad(op: Op) -> str:
    padding = op.node.attrs.get("padding")
    if padding not in _PADDINGS:
        raise Conflict(f"has the padding {padding!r}")
    return _PADDINGS[padding]


def _groups(op: Op) -> int:
    data, weights = op.fact().type.shape, op.fact(1).type.shape
    have, taken = (data[-1 if channels_last(op) else 1], weights[-2]) if data and weights else (None, None)
    return max(have // taken, 1) if isinstance(have, int) and isinstance(taken, int) and taken else 1


def _depthwise(op: Op) -> list[Dim]:
    (batch, channels, spatial), (*kernel, taken, multiplier) = windows.image(op, 2), op.shape(1, 4)
    channels = agree(channels, taken, "the channels of its input and its weights", 0, 1)
    return windows.image_shape(op, batch, channels * multiplier, windows.slide(op, spatial, kernel))


def _backprop_input(op: Op) -> list[Dim]:
    """The result has the shape that its first input asks for, which may be the spatial sizes alone."""
    rank = 4 if "2D" in op.node.op else 5
    asked = list(op.dims("input_sizes"))
    batch, _, _ = windows.image(op, rank - 2)
    if len(asked) != rank:
        spatial = asked if len(asked) == 2 else unknown_dims(rank - 2)
        return windows.image_shape(op, batch, dims.UNKNOWN_DIM, spatial)
    return [batch if dims.is_anonymous(asked[0]) else asked[0], *asked[1:]]


def _resize(op: Op) -> list[Dim]:
    batch, _, _, channels = op.shape(0, 4)
    return [batch, *_pair(op, 1), channels]


def _pair(op: Op, port: int) -> tuple[Dim, Dim]:
    try:
        height, width = op.input(port)
    except Undecided:
        return dims.UNKNOWN_DIM, dims.UNKNOWN_DIM
    return height, width


def _batch_norm(op: Op) -> Each:
    shape, channels = op.fact().type.shape, op.shape(1, 1)
    if shape and len(shape) > 1:
        agree(shape[-1 if channels_last(op) else 1], channels[0], "the channels", 0, 1)
    return Each([shape, channels, channels])  # What the reserved outputs hold is the kernel's own affair.


def _bias_add(op: Op) -> list[Dim]:
    shape = list(op.shape())
    axis = -1 if channels_last(op) else 1
    shape[axis] = agree(shape[axis], op.shape(1, 1)[0], "the channels and the bias", 0, 1)
    return shape


def _block_parameter(port: int, fill: int, part: slice = slice(None)) -> Source:
    """TensorFlow lists only the spatial axes that are cut into blocks."""

    def find(op: Op) -> tuple[Any, ...]:
        given = op.input(port)[part]
        return (fill, *given, *[fill] * (len(op.shape()) - 1 - len(given)))

    return find


def _kept_boxes(op: Op) -> Each:
    most = op.input(2)
    count = most if op.param("pad_to_max_output_size") else op.fresh(0, most)
    return Each([[count], [count], ()] if op.node.op.endswith("V5") else [[count], ()])


def _combined_boxes(op: Op) -> Each:
    batch, count = op.shape(0, 4)[0], dims.UNKNOWN_DIM if op.param("pad_per_class") else op.input(3)
    return Each([[batch, count, 4], [batch, count], [batch, count], [batch]])


_WINDOW: dict[str, Source] = {
    "channels_last": channels_last,
    "auto_pad": _auto_pad,
    "pads_begin": lambda op: _spatial(op, op.node.attrs["explicit_paddings"][::2]),
    "pads_end": lambda op: _spatial(op, op.node.attrs["explicit_paddings"][1::2]),
    "strides": _spatial_attribute("strides"),
    "dilations": _spatial_attribute("dilations"),
}
_POOL = {**_WINDOW, "kernel_shape": _pool_window("ksize", 1), "strides": _pool_window("strides", 2)}
_BLOCKS = {
    "blocks": _block_parameter(1, 1),
    "before": _block_parameter(2, 0, slice(0, None, 2)),
    "after": _block_parameter(2, 0, slice(1, None, 2)),
}
_DEPTH: dict[str, Source] = {
    "blocksize": Attribute("block_size"),
    "channels_last": channels_last,
    "rank": Fixed(4),
}
_CONVOLUTION = windows.CONVOLUTION.reading(**_WINDOW, weights=Fixed("IO"), group=_groups)
_DEPTHWISE = _CONVOLUTION.but(family="depthwise_convolution", rule=_depthwise)

ROWS = {
    "Conv2D Conv3D": _CONVOLUTION,
    "_FusedConv2D": _CONVOLUTION.but(family="", operands=(0, 1)),
    "DepthwiseConv2dNative": _DEPTHWISE,
    "_FusedDepthwiseConv2dNative": _DEPTHWISE.but(family=""),
    "Conv2DBackpropInput Conv3DBackpropInputV2": windows.TRANSPOSED_CONVOLUTION.reading(
        **_WINDOW, weights=Fixed("IO"), input_sizes=Input(0)
    ).but(rule=_backprop_input, operands=(2, 1)),
    "MaxPool MaxPoolV2 MaxPool3D MaxPoolWithArgmax": windows.MAX_POOL.reading(**_POOL).but(operands=(0,)),
    "AvgPool AvgPool3D": windows.AVERAGE_POOL.reading(**_POOL),
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": linear.BATCH_NORM.reading(
        channels_last=channels_last, training=lambda op: attribute(op.node, "is_training")
    ).but(rule=_batch_norm),
    "BiasAdd BiasAddV1": Meaning("bias_add", "math", rule=_bias_add).reading(channels_last=channels_last),
    "ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea": windows.RESIZE.but(rule=_resize),
    "CropAndResize": Meaning(
        "", "layer", rule=lambda op: [op.shape(1, 2)[0], *_pair(op, 3), op.shape(0, 4)[3]]
    ),
    "DepthToSpace": reshaping.DEPTH_TO_SPACE.reading(**_DEPTH),
    "SpaceToDepth": reshaping.SPACE_TO_DEPTH.reading(**_DEPTH),
    "SpaceToBatchND": reshaping.SPACE_TO_BATCH.reading(**_BLOCKS),
    "BatchToSpaceND": reshaping.BATCH_TO_SPACE.reading(**_BLOCKS),
    "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 "
    "NonMaxSuppressionV4 NonMaxSuppressionV5": Meaning("", "data", rule=_kept_boxes, sized_by_data=True),
    "CombinedNonMaxSuppression": Meaning("", "data", rule=_combined_boxes),
    "DecodeJpeg DecodePng DecodeBmp": Meaning(
        "", "data", rule=lambda op: [*unknown_dims(2), op.param("channels") or dims.UNKNOWN_DIM]
    ),
}
