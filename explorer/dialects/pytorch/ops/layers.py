"""Products, convolutions, pools, normalisations, attention, recurrent layers and resizing."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from explorer.dialects.pytorch.ops.arguments import (
    argument,
    axis_of,
    complex_of,
    known_dtype,
    listed,
    named,
    promoted,
    real,
    rows,
    strict,
    tensors,
    typed,
    whole,
    with_updates,
)
from explorer.dialects.pytorch.records import stem
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import FLOAT32, INT64, DType, is_narrow_float
from explorer.ir.facts import Fact
from explorer.ir.types import Shape, Type
from explorer.ops import costs, elements, linear, windows
from explorer.ops.elementwise import broadcast_shapes, same_shape
from explorer.ops.meaning import UNTOLD, Fixed, Meaning
from explorer.ops.op import Conflict, Each, Op, Rule, Undecided, agree, normal_axis, replaced


def _linear(op: Op) -> Sequence[Dim]:
    shape, weight = op.shape(), op.shape(1)
    agree(shape[-1], weight[-1], "the features of its input and its weight", 0, 1)
    return [*shape[:-1], *weight[:-1]]


def _added_product(op: Op) -> Sequence[Dim]:
    product: Sequence[Dim] = linear.MATMUL.infer(op)
    broadcast_shapes(product, op.fact(2).type.shape or ())
    return product


def _attention(op: Op) -> Sequence[Dim]:
    query, key, value = map(op.shape, range(3))
    agree(query[-1], key[-1], "the sizes of queries and keys", 0, 1)
    agree(key[-2], value[-2], "the numbers of keys and values", 1, 2)
    # Queries may share the heads of keys.
    kept = -3 if argument(op, "enable_gqa") or op.node.op.startswith("_") else -2
    batch = broadcast_shapes(query[:kept], broadcast_shapes(key[:kept], value[:kept]))
    return [*batch, *query[kept:-1], value[-1]]


def _attention_cost(op: costs.Sized) -> int:
    query, key = op.input(0), op.input(1)
    return 2 * math.prod(op.result[:-1]) * key[-2] * (query[-1] + op.result[-1])


def _spatial_rank(op: Op) -> int:
    """From a name such as `max_pool2d`, or else from the weights."""
    digits = [each for each in stem(op.node.kind) if each.isdigit()]
    return int(digits[0]) if digits else len(op.shape(1)) - 2


def _by_axis(name: str, default: int) -> Callable[[Op], tuple[Any, ...]]:
    return lambda op: listed(op, name, default, _spatial_rank(op))


def _padding_mode(op: Op) -> str:
    given = op.node.attrs.get("padding")
    return {"same": "same_upper"}.get(given, given) if isinstance(given, str) else "explicit"


def _batched(rule: Rule) -> Rule:
    """torch also takes an image that has no batch."""

    def any_rank(op: Op) -> Any:
        given = op.fact().type
        if given.shape is None or len(given.shape) != _spatial_rank(op) + 1:
            return rule(op)
        before = op.operands
        op.operands = [Fact(Type(given.dtype, Shape((1, *given.shape)))), *before[1:]]
        try:
            found: Any = rule(op)
            return found[1:]
        finally:
            op.operands = before

    return any_rank


def _windowed(base: Meaning, rule: Rule | None = None) -> Meaning:
    padding = _by_axis("padding", 0)
    return strict(base.but(rule=_batched(rule or base.infer))).reading(
        strides=_by_axis("stride", 1),
        dilations=_by_axis("dilation", 1),
        pads_begin=padding,
        pads_end=padding,
        auto_pad=_padding_mode,
        group=named("groups"),
        output_padding=_by_axis("output_padding", 0),
    )


def _either_convolution(op: Op) -> Any:
    return (windows.TRANSPOSED_CONVOLUTION if argument(op, "transposed") else windows.CONVOLUTION).infer(op)


def _convolution_cost(op: costs.Sized) -> int:
    """Every weight meets every pixel. The channels are found from the end, since there may be no batch."""
    weights, is_transposed = op.input(1), "transpose" in op.node.op or op.param("transposed")
    image = op.input(0) if is_transposed else op.result
    return 2 * math.prod(weights) * math.prod(image) // max(image[1 - len(weights)], 1)


def _pool(base: Meaning) -> Meaning:
    kernel = _by_axis("kernel_size", 1)
    return _windowed(base).reading(
        kernel_shape=kernel,
        strides=lambda op: listed(op, "stride", (), _spatial_rank(op)) or kernel(op),
        rounding=lambda op: "ceil_inside" if argument(op, "ceil_mode") else "floor",
    )


def _resized(op: Op) -> Sequence[Dim]:
    shape, rank = op.shape(), _spatial_rank(op)
    sizes = listed(op, "output_size", (), rank)
    if not sizes:
        sizes = tuple(map(_scaled, shape[-rank:], listed(op, "scale_factors", (), rank)))
    if len(sizes) != rank or len(shape) <= rank:
        raise Conflict(f"needs sizes for {rank} spatial axes of {shape!r}")
    return [*shape[:-rank], *sizes]


def _scaled(size: Dim, scale: Any) -> Dim:
    """In double precision, unlike other runtimes."""
    if isinstance(size, int) and isinstance(scale, int | float):
        return math.floor(size * scale)
    try:
        return elements.floor(elements.multiply_floats(size, scale))
    except Undecided:
        return dims.UNKNOWN_DIM


def _columns(op: Op) -> Sequence[Dim]:
    *batch, channels, height, width = op.shape()
    kernel, *rest = (listed(op, key, 1, 2) for key in ("kernel_size", "dilation", "padding", "stride"))
    axes = zip((height, width), kernel, *rest, strict=True)
    places = (
        dims.floor_divide(size + 2 * pad - gap * (k - 1) - 1, step) + 1 for size, k, gap, pad, step in axes
    )
    return [*batch, channels * dims.product(kernel), dims.product(list(places))]


def _statistics_type(op: Op, shape: Sequence[Dim]) -> Type:
    """For narrow floats it depends on the device."""
    dtype = op.dtype()
    return Type(None if is_narrow_float(dtype) else dtype, Shape(shape))


def _batch_norm(op: Op) -> Each:
    shape = op.shape()
    for port in filter(op.has, range(1, 5) if 0 not in shape else ()):
        agree(shape[1], op.shape(port, 1)[0], "the channels", 0, port)
    # Outside training, devices and versions differ on whether statistics are returned.
    saved = _statistics_type(op, [shape[1] if op.param("training") else dims.UNKNOWN_DIM])
    if "no_training" in op.node.op:
        saved = _statistics_type(op, [0])
    running = [op.fact(port).type for port in (3, 4)] if "functional" in op.node.op else []
    return with_updates(op, [shape, saved, saved, *running])


def _layer_norm(op: Op) -> Each:
    shape, normalized = op.shape(), listed(op, "normalized_shape")
    kept = len(shape) - len(normalized)
    if kept < 0:
        raise Conflict(f"cannot normalise {Shape(normalized)!r} of {shape!r}", 0)
    for size, wanted in zip(shape[kept:], normalized, strict=True):
        agree(size, wanted, "its last axes and normalized_shape", 0)
    statistics = _statistics_type(op, [*shape[:kept], *[1] * len(normalized)])
    return Each([shape, statistics, statistics])


def _group_norm(op: Op) -> Each:
    statistics = _statistics_type(op, [op.shape()[0], whole(op, "group")])
    return Each([op.shape(), statistics, statistics])


def _states(op: Op) -> list[Type]:
    """An LSTM's two come as a list."""
    ports = [port.index for port in op.node.attrs["hx"]] if "hx" in op.node.attrs else [1]
    return [op.fact(port).type for port in ports]


def _recurrent(op: Op) -> Each:
    shape, states = op.shape(0, 3), _states(op)
    if states[0].shape is None:
        raise Undecided
    agree(shape[0 if argument(op, "batch_first") else 1], states[0].shape[1], "the batches")
    return Each([[*shape[:2], states[0].shape[2] * (2 if argument(op, "bidirectional") else 1)], *states])


def _recurrent_cost(op: costs.Sized) -> int:
    shapes = [op.input(port) for port in range(1, len(op.node.inputs)) if op.has(port)]
    return 2 * math.prod(op.input(0)[:-1]) * sum(math.prod(shape) for shape in shapes if len(shape) == 2)


def _glu(op: Op) -> Sequence[Dim]:
    axis = axis_of(op, default=-1)
    return replaced(op.shape(), axis, dims.floor_divide(op.shape()[axis], 2))


def _tensordot(op: Op) -> Sequence[Dim]:
    result: list[Dim] = []
    for shape, name in (op.shape(0), "dims_self"), (op.shape(1), "dims_other"):
        summed = {normal_axis(axis, len(shape)) for axis in listed(op, name)}
        result += (dim for axis, dim in enumerate(shape) if axis not in summed)
    return result


def _fourier(length: Callable[[Dim, Any], Dim], dtype: Callable[[Any], Any]) -> Meaning:
    """Along one axis. `length` is given that axis's size and `n`."""

    def rule(op: Op) -> Sequence[Dim]:
        axis = axis_of(op, default=-1)
        return replaced(op.shape(), axis, length(op.shape()[axis], argument(op, "n")))

    return typed(Meaning("", "layer", rule=rule), lambda op: dtype(known_dtype(op)))


def _half_spectrum(op: Op) -> Sequence[Dim]:
    shape, last = op.shape(), listed(op, "dim")[-1]
    return replaced(shape, last, dims.floor_divide(shape[last], 2) + 1) if argument(op, "onesided") else shape


def _whole_signal(op: Op) -> Sequence[Dim]:
    return replaced(op.shape(), listed(op, "dim")[-1], argument(op, "last_dim_size"))


def _distances(op: Op) -> Sequence[Dim]:
    a, b = op.shape(0), op.shape(1)
    agree(a[-1], b[-1], "the features", 0, 1)
    return [*broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-2]]


def _short_time_fourier(op: Op) -> Type:
    *batch, length = op.shape()
    size = whole(op, "n_fft")
    length += 2 * (size // 2) if op.node.op == "stft.center" and argument(op, "center", True) else 0
    frames = dims.floor_divide(length - size, argument(op, "hop_length", size // 4)) + 1
    is_complex = any(known_dtype(op, port).kind == "c" for port in tensors(op))
    shape = [*batch, size // 2 + 1 if argument(op, "onesided", not is_complex) else size, frames]
    if argument(op, "return_complex", is_complex):
        return Type(complex_of(known_dtype(op)), Shape(shape))
    return Type(real(known_dtype(op)), Shape([*shape, 2]))


def _einsum_type(op: Op) -> DType | None:
    """Integers are widened or not, by the way that torch finds to sum them."""
    dtype = known_dtype(op)
    return dtype if dtype == INT64 or dtype.kind not in "iub" else None


_WEIGHTED = ("input", "weight", "bias")
_ADDED = linear.GEMM.but(rule=_added_product, operands=(1, 2, 0), inputs=("bias", "input", "weight"))
_ATTENTION = Meaning(
    "dot_product_attention",
    "layer",
    inputs=("query", "key", "value", "mask"),
    rule=_attention,
    flops=_attention_cost,
)
_CONVOLUTION = _windowed(windows.CONVOLUTION.but(inputs=_WEIGHTED, flops=_convolution_cost))
_BATCH_NORM = linear.BATCH_NORM.but(rule=_batch_norm, inputs=(*_WEIGHTED, "mean", "variance")).reading(
    epsilon=named("eps")
)
_LAYER_NORM = linear.LAYER_NORM.but(rule=_layer_norm, inputs=_WEIGHTED).reading(
    axis=lambda op: -len(listed(op, "normalized_shape")), epsilon=named("eps")
)
_ADAPTIVE = Meaning("", "pool", rule=_resized, dtypes=(0, INT64))


def _in_each_rank(names: str, row: Meaning) -> dict[str, Meaning]:
    return {name.format(rank): row for name in names.split() for rank in (1, 2, 3)}


ROWS = {
    "linear": linear.GEMM.but(rule=_linear, inputs=_WEIGHTED).reading(transpose_b=Fixed(True)),
    **rows("matmul linalg_matmul mm bmm mv dot", linear.MATMUL),
    "addmm": _ADDED,
    **rows("baddbmm addmv", _ADDED.but(family="")),
    "outer": typed(Meaning("", "math", rule=lambda op: [*op.shape(0, 1), *op.shape(1, 1)]), promoted),
    "einsum": typed(linear.EINSUM, _einsum_type),
    "tensordot": Meaning("", "layer", rule=_tensordot),
    "scaled_dot_product_attention": _ATTENTION,
    "_scaled_dot_product_flash_attention_for_cpu": _ATTENTION.but(
        rule=lambda op: Each([_attention(op), _attention(op)[:-1]]), dtypes=(0, "sum_type")
    ).reading(sum_type=lambda op: FLOAT32 if is_narrow_float(op.dtype()) else op.dtype()),
    **_in_each_rank("conv{}d", _CONVOLUTION),
    **_in_each_rank(
        "conv_transpose{}d",
        _windowed(windows.TRANSPOSED_CONVOLUTION.but(inputs=_WEIGHTED, flops=_convolution_cost)),
    ),
    **rows("convolution _convolution", _windowed(_CONVOLUTION, _either_convolution)),
    **_in_each_rank("max_pool{}d max_pool{}d_with_indices", _pool(windows.MAX_POOL)),
    **_in_each_rank("avg_pool{}d", _pool(windows.AVERAGE_POOL)),
    **_in_each_rank("adaptive_avg_pool{}d _adaptive_avg_pool{}d adaptive_max_pool{}d", _ADAPTIVE),
    **_in_each_rank("upsample_nearest{}d _upsample_nearest_exact{}d", windows.RESIZE.but(rule=_resized)),
    **rows(
        """upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d
        _upsample_bilinear2d_aa _upsample_bicubic2d_aa""",
        windows.RESIZE.but(rule=_resized),
    ),
    **rows("grid_sampler grid_sampler_2d grid_sampler_3d", windows.GRID_SAMPLE.but(flops=costs.free)),
    "im2col": Meaning("", "layout", rule=_columns),
    "col2im": windows.COLUMNS_TO_IMAGE.reading(kernel_shape=named("kernel_size"), sizes=named("output_size")),
    **rows(
        """batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training
        _native_batch_norm_legit_functional""",
        _BATCH_NORM,
    ),
    "_native_batch_norm_legit.no_stats": _BATCH_NORM.but(family=""),
    "instance_norm": linear.NORMALIZATION.but(
        rule=lambda op: with_updates(op, [op.shape()]), inputs=_WEIGHTED
    ),
    **rows("layer_norm native_layer_norm", _LAYER_NORM),
    "rms_norm": _LAYER_NORM.but(family=""),
    **rows("group_norm _weight_norm", linear.NORMALIZATION),
    "native_group_norm": linear.NORMALIZATION.but(rule=_group_norm),
    "glu": Meaning("", "activation", rule=_glu),
    **rows(
        "lstm.input gru.input rnn_tanh.input rnn_relu.input",
        linear.RECURRENT.but(rule=_recurrent, flops=_recurrent_cost),
    ),
    "lstm_cell": Meaning("", "layer", rule=lambda op: Each(_states(op)), flops=costs.weighted(0, 1, 2)),
    **rows(
        "gru_cell rnn_tanh_cell rnn_relu_cell",
        Meaning("", "layer", rule=lambda op: op.shape(1), flops=costs.weighted(0, 2, 3)),
    ),
    **rows("fft_fft fft_ifft", _fourier(lambda size, n: size if n is None else n, complex_of)),
    "fft_rfft": _fourier(lambda size, n: dims.floor_divide(size if n is None else n, 2) + 1, complex_of),
    "fft_irfft": _fourier(
        lambda size, n: 2 * (size - 1) if n is None else n, lambda each: real(complex_of(each))
    ),
    "_fft_r2c": typed(Meaning("", "layer", rule=_half_spectrum), lambda op: complex_of(known_dtype(op))),
    "_fft_c2r": typed(Meaning("", "layer", rule=_whole_signal), lambda op: real(known_dtype(op))),
    **rows("cdist _cdist_forward", Meaning("", "layer", rule=_distances, flops=costs.by_last_axis)),
    **rows("inverse linalg_inv", Meaning("", "layer", rule=same_shape)),
    "_fft_c2c": Meaning("", "layer", rule=same_shape),
    "stft": Meaning("", "layer", rule=_short_time_fourier, dtypes=(UNTOLD,)),
    **rows(
        "fake_quantize_per_tensor_affine fake_quantize_per_channel_affine",
        Meaning("", "quantize", rule=same_shape),
    ),
}
