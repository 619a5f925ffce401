"""Rules for the ops that have weights or windows."""

from collections.abc import Sequence
from itertools import chain, islice, repeat
from math import prod
from typing import Any

from explorer.dialects.tflite.records import UPDATED_INPUTS
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ops import costs, creation, linear, reshaping, windows
from explorer.ops.meaning import Attribute, Fixed, Input, Meaning, Source
from explorer.ops.op import Conflict, Each, Op, Undecided, agree

_PADDINGS = {"SAME": "same_upper", "VALID": "valid"}
_CHANNELS = "the channels of its input and its weights"
_WEIGHTED = ("input", "weights", "bias")
_GATES = ("input", "forget", "cell", "output")
_LSTM_PORTS = (
    "input",
    *(f"{source}_to_{gate}_weights" for source in ("input", "recurrent") for gate in _GATES),
    *(f"cell_to_{gate}_weights" for gate in _GATES if gate != "cell"),
    *(f"{gate}_gate_bias" for gate in _GATES),
    *("projection_weights", "projection_bias", "output_state", "cell_state"),
    *(f"{gate}_layer_norm_coefficients" for gate in _GATES),
)


def _auto_pad(op: Op) -> str:
    padding = op.node.attrs.get("padding", "SAME")
    if padding not in _PADDINGS:
        raise Conflict(f"has the padding {padding!r}")
    return _PADDINGS[padding]


def _window(axes: str) -> dict[str, Source]:
    def by_axis(pattern: str) -> Source:
        return lambda op: tuple(op.node.attrs.get(pattern.format(axis), 1) for axis in axes)

    return {
        "channels_last": Fixed(True),
        "auto_pad": _auto_pad,
        "strides": by_axis("stride_{}"),
        "dilations": by_axis("dilation_{}_factor"),
    }


def _convolution(op: Op) -> list[Dim]:
    """There are as many groups as the weights' channels go into the input's."""
    (batch, channels, spatial), (filters, *kernel, taken) = windows.image(op, 2), op.shape(1, 4)
    if isinstance(channels, int) and isinstance(taken, int) and channels % taken:
        agree(channels, taken, _CHANNELS, 0, 1)
    return [batch, *windows.slide(op, spatial, kernel), filters]


def _depthwise(op: Op) -> list[Dim]:
    (batch, channels, spatial), (_, *kernel, filters) = windows.image(op, 2), op.shape(1, 4)
    if isinstance(channels, int) and isinstance(filters, int) and filters % channels:
        agree(channels, filters, _CHANNELS, 0, 1)
    return [batch, *windows.slide(op, spatial, kernel), filters]


def _fully_connected(op: Op) -> list[Dim]:
    units, depth = op.shape(1, 2)
    if op.param("keep_num_dims"):
        agree(op.shape()[-1], depth, "the inner dims", 0, 1)
        return [*op.shape()[:-1], units]
    if (shape := op.fact().type.shape) is None:
        return [dims.UNKNOWN_DIM, units]
    if shape and dims.same(shape[-1], depth):
        return [dims.product(shape[:-1]), units]
    total = dims.product(shape)
    if isinstance(total, int) and isinstance(depth, int) and total % depth:
        raise Conflict(f"cannot divide {shape!r} into rows of {depth}", 0, 1)
    return [dims.floor_divide(total, depth), units]


def _resize(op: Op) -> list[Dim]:
    batch, _, _, channels = op.shape(0, 4)
    try:
        height, width = op.input(1)
    except Undecided:
        height = width = dims.UNKNOWN_DIM
    return [batch, height, width, channels]


def _by_block(port: int, fill: int, part: slice = slice(None)) -> Source:
    """The file lists only the axes between the batch and the channels."""
    return lambda op: (fill, *op.input(port)[part], fill)


def _with_state(op: Op, *results: Sequence[Dim]) -> Each:
    updated = op.ints(UPDATED_INPUTS)
    own = islice(chain(results, repeat(None)), len(op.node.outputs) - len(updated))
    return Each([*own, *(op.fact(port).type for port in updated)])


def _recurrent(*widths: tuple[int, int]) -> Any:
    """For each direction: the weights, and their axis, that tell the width of its result."""

    def rule(op: Op) -> Each:
        if op.param("kernel_type") == "BASIC":
            raise Undecided
        sizes = [op.shape(port, 2)[axis] for port, axis in widths]
        sizes = [sum(sizes)] if op.param("merge_outputs") else sizes
        return _with_state(op, *([*op.shape()[:-1], size] for size in sizes))

    return rule


def _svdf(op: Op) -> Each:
    return _with_state(op, [op.shape(0, 2)[0], dims.floor_divide(op.shape(1, 2)[0], op.integer("rank"))])


def _given_weights(*ports: int) -> costs.Cost:
    return lambda op: costs.weighted(0, *filter(op.has, ports))(op)


def _layer(rule: Any, flops: costs.Cost | None, inputs: Sequence[str] = ()) -> Meaning:
    return Meaning("", "layer", inputs=inputs, rule=rule, flops=flops)


_LSTM_WEIGHTS = (*range(1, 9), 16)
_LSTM = _layer(_recurrent((8, 1)), _given_weights(*_LSTM_WEIGHTS), _LSTM_PORTS)
_RNN = _layer(
    _recurrent((1, 0)), _given_weights(1, 2), ("input", "weights", "recurrent_weights", "bias", "state")
)

# These change their variable tensors in place.
RECURRENT = {
    "LSTM": _LSTM,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _LSTM,
    "BIDIRECTIONAL_SEQUENCE_LSTM": _layer(
        _recurrent((8, 1), (25, 1)), _given_weights(*_LSTM_WEIGHTS, *(at + 17 for at in _LSTM_WEIGHTS))
    ),
    "RNN": _RNN,
    "UNIDIRECTIONAL_SEQUENCE_RNN": _RNN,
    "BIDIRECTIONAL_SEQUENCE_RNN": _layer(_recurrent((1, 0), (5, 0)), _given_weights(1, 2, 5, 6)),
    "SVDF": _layer(
        _svdf, _given_weights(1, 2), ("input", "feature_weights", "time_weights", "bias", "state")
    ),
}

# They have no family, since the shared passes expect other layouts of weights.
_CONVOLUTION = windows.CONVOLUTION.reading(**_window("hw")).but(family="", inputs=_WEIGHTED)
_TRANSPOSED = _layer(
    creation.given_shape, costs.transposed_convolution, ("output_shape", "weights", "input", "bias")
)
_POOL = {
    **_window("hw"),
    "kernel_shape": lambda op: (op.node.attrs["filter_height"], op.node.attrs["filter_width"]),
}
_DEPTH: dict[str, Source] = {
    "blocksize": Attribute("block_size"),
    "channels_last": Fixed(True),
    "rank": Fixed(4),
}
_BLOCKS = {
    "blocks": _by_block(1, 1),
    "before": _by_block(2, 0, slice(0, None, 2)),
    "after": _by_block(2, 0, slice(1, None, 2)),
}

ROWS = {
    **RECURRENT,
    "CONV_2D": _CONVOLUTION.but(rule=_convolution),
    "DEPTHWISE_CONV_2D": _CONVOLUTION.but(rule=_depthwise),
    "CONV_3D": _CONVOLUTION.reading(**_window("dhw"), weights=Fixed("IO")),
    "TRANSPOSE_CONV CONV_3D_TRANSPOSE": _TRANSPOSED.reading(shape=Input(0), channels_last=Fixed(True)).but(
        operands=(2, 1)
    ),
    "FULLY_CONNECTED": _layer(_fully_connected, lambda op: 2 * prod(op.result) * op.input(1)[-1], _WEIGHTED),
    "BATCH_MATMUL": linear.MATMUL.reading(transpose_a=Attribute("adj_x"), transpose_b=Attribute("adj_y")),
    "MAX_POOL_2D": windows.MAX_POOL.reading(**_POOL),
    "AVERAGE_POOL_2D": windows.AVERAGE_POOL.reading(**_POOL),
    "L2_POOL_2D": windows.AVERAGE_POOL.reading(**_POOL).but(family=""),
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": windows.RESIZE.but(rule=_resize, inputs=("input", "size")),
    "DEPTH_TO_SPACE": reshaping.DEPTH_TO_SPACE.reading(**_DEPTH),
    "SPACE_TO_DEPTH": reshaping.SPACE_TO_DEPTH.reading(**_DEPTH),
    "SPACE_TO_BATCH_ND": reshaping.SPACE_TO_BATCH.reading(**_BLOCKS),
    "BATCH_TO_SPACE_ND": reshaping.BATCH_TO_SPACE.reading(**_BLOCKS),
}
